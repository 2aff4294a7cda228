variable "recipients" {
  description = "Public keys, each also declared as an agecask_recipient."
  type        = list(string)
}

resource "agecask_schedule" "nightly" {
  name         = "shop-nightly"
  source       = "shop"
  destinations = ["disk", "offsite"]
  recipients   = var.recipients
  cron         = "30 2 * * *"
  timezone     = "Europe/Berlin"
  retention {
    daily   = 14
    weekly  = 8
    monthly = 12
  }
}
