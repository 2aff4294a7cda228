resource "agecask_drill" "shop" {
  name     = "shop"
  schedule = "shop-nightly"
  target   = "scratch-server"
  cron     = "0 6 * * 1"

  check {
    name  = "recent orders"
    query = "SELECT count(*) FROM orders WHERE placed > now() - interval '2 days'"
  }
}
