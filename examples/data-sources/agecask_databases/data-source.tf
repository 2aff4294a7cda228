data "agecask_databases" "main" { source = "main-server" }

resource "agecask_source" "each" {
  for_each = toset(data.agecask_databases.main.names)
  name     = "main-${replace(lower(each.key), "/[^a-z0-9_-]/", "-")}"
  runner   = "db-1"
  postgres {
    host     = "db"
    database = each.key
    user     = "backup"
    password { env = "BACKUP_PASSWORD" }
  }
}
