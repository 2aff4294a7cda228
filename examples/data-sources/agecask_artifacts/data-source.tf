data "agecask_artifacts" "shop" {
  source  = "shop"
  require = "read_back"
  limit   = 10
}

output "latest_backup" {
  value = try(data.agecask_artifacts.shop.latest.id, "none yet")
}
