blocked_ranges = ["198.51.100.0/24"] # your own public addresses

workspace "shop" {
  paths          = ["/srv/shop"]
  database_hosts = ["shop-db:5432"]
  secret_files   = ["/run/secrets/shop"]
  identities     = ["age1slz0szxclv32mfvw05a534f2ahkqkky03xcnwktv08c6mrf48pcqvdygyt"]

  max_destinations = 2
  max_schedules    = 20
  max_queued_runs  = 50
}
