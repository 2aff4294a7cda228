terraform {
  required_providers {
    agecask = { source = "terraform.local/agecask/agecask" }
  }
}

provider "agecask" {}

locals {
  demo = abspath("${path.module}/..")
  into = { shop = "${local.demo}/restored/shop.db", uploads = "${local.demo}/restored/uploads" }
}

# Read when you plan: it picks the latest proven backup, and pins it.
data "agecask_restore_review" "latest" {
  for_each = local.into
  source   = each.key
  target   = each.key
  into     = each.value
}

# Runs that review, at most once for each request_id.
resource "agecask_restore" "incident" {
  for_each   = local.into
  request_id = "INC-1-${each.key}"
  review     = data.agecask_restore_review.latest[each.key].token
}
