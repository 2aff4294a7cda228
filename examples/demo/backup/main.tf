terraform {
  required_providers {
    agecask = { source = "terraform.local/agecask/agecask" }
  }
}

# The store is named by AGECASK_STORE. The first apply creates it.
provider "agecask" {}

locals {
  demo = abspath("${path.module}/..")
}

# The daemon signs each backup with this runner's key.
resource "agecask_runner" "demo" {
  name       = "demo"
  public_key = file("${local.demo}/keys/runner.key.pub")
}

# Either identity opens every backup. The second belongs in a safe.
resource "agecask_recipient" "all" {
  for_each   = toset(["ops", "offline"])
  name       = each.key
  public_key = file("${local.demo}/keys/${each.key}.recipient")
}

resource "agecask_destination" "disk" {
  name = "disk"
  directory {
    path = "${local.demo}/backups"
  }
}

resource "agecask_source" "shop" {
  name   = "shop"
  runner = agecask_runner.demo.name
  sqlite {
    path = "${local.demo}/app/shop.db"
  }
}

resource "agecask_source" "uploads" {
  name   = "uploads"
  runner = agecask_runner.demo.name
  files {
    path    = "${local.demo}/app/uploads"
    exclude = ["**/*.tmp"]
  }
}

# The first backup of a schedule is due at once.
resource "agecask_schedule" "nightly" {
  for_each     = { shop = agecask_source.shop, uploads = agecask_source.uploads }
  name         = "${each.key}-nightly"
  source       = each.value.name
  destinations = [agecask_destination.disk.name]
  recipients   = [for recipient in agecask_recipient.all : recipient.public_key]
  cron         = "30 2 * * *"
  retention {
    daily   = 14
    monthly = 12
  }
}
