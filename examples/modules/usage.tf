module "shop" {
  source       = "./database"
  database     = "shop"
  host         = "db.example.com"
  port         = 5432
  password_env = "SHOP_PASSWORD"
  runner       = agecask_runner.main.name
  destinations = [agecask_destination.disk.name]
  recipients   = [agecask_recipient.ops.public_key, agecask_recipient.offline.public_key]
}
