# Backs up one database every night, for a runner, destinations and recipients that are declared already.

terraform {
  required_version = ">= 1.11"
  required_providers {
    agecask = { source = "terraform.local/agecask/agecask" }
  }
}

variable "database" {
  type        = string
  description = "The database to back up."
}

variable "engine" {
  type        = string
  default     = "postgres"
  description = "postgres, or mysql for MySQL and MariaDB."

  validation {
    condition     = contains(["postgres", "mysql"], var.engine)
    error_message = "engine takes postgres or mysql."
  }
}

variable "name" {
  type        = string
  default     = null
  description = "The name of the source and of the schedule. Defaults to the database's."
}

variable "host" {
  type        = string
  description = "The server, as the runner reaches it."
}

variable "port" {
  type        = number
  default     = null
  description = "Defaults to the engine's usual one."
}

variable "user" {
  type        = string
  default     = "backup"
  description = "A user who can read all of the database."
}

variable "password_env" {
  type        = string
  default     = null
  description = "The daemon's environment variable that holds the password."
}

variable "sslrootcert" {
  type        = string
  default     = null
  description = "A PEM file, on the runner's host, of the authorities that vouch for the server."
}

variable "runner" {
  type        = string
  description = "The name of the runner that makes the backups."
}

variable "destinations" {
  type        = list(string)
  description = "The names of the destinations."
}

variable "recipients" {
  type        = list(string)
  description = "The public keys that the backups are encrypted to."
}

variable "cron" {
  type        = string
  default     = "30 2 * * *"
  description = "When to back up, in UTC."
}

variable "keep" {
  type        = map(number)
  default     = { daily = 14, weekly = 8, monthly = 12 }
  description = "Counts by last, hourly, daily, weekly, monthly and yearly."

  validation {
    condition     = length(setsubtract(keys(var.keep), ["last", "hourly", "daily", "weekly", "monthly", "yearly"])) == 0
    error_message = "keep takes last, hourly, daily, weekly, monthly and yearly."
  }
}

resource "agecask_source" "this" {
  name   = coalesce(var.name, var.database)
  runner = var.runner
  dynamic "postgres" {
    for_each = var.engine == "postgres" ? [1] : []
    content {
      host        = var.host
      port        = var.port
      database    = var.database
      user        = var.user
      sslrootcert = var.sslrootcert
      dynamic "password" {
        for_each = var.password_env[*]
        content {
          env = password.value
        }
      }
    }
  }
  dynamic "mysql" {
    for_each = var.engine == "mysql" ? [1] : []
    content {
      host        = var.host
      port        = var.port
      database    = var.database
      user        = var.user
      sslrootcert = var.sslrootcert
      dynamic "password" {
        for_each = var.password_env[*]
        content {
          env = password.value
        }
      }
    }
  }
}

resource "agecask_schedule" "this" {
  name         = agecask_source.this.name
  source       = agecask_source.this.name
  destinations = var.destinations
  recipients   = var.recipients
  cron         = var.cron
  retention {
    last    = lookup(var.keep, "last", null)
    hourly  = lookup(var.keep, "hourly", null)
    daily   = lookup(var.keep, "daily", null)
    weekly  = lookup(var.keep, "weekly", null)
    monthly = lookup(var.keep, "monthly", null)
    yearly  = lookup(var.keep, "yearly", null)
  }
}

output "name" {
  value       = agecask_schedule.this.name
  description = "The name of the source and of the schedule, for drills and restores."
}
