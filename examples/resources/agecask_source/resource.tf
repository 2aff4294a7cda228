resource "agecask_source" "uploads" {
  name   = "uploads"
  runner = "db-1"
  files {
    path    = "/srv/shop/uploads"
    exclude = ["cache", "**/*.tmp"]
  }
}

resource "agecask_source" "wiki" {
  name   = "wiki"
  runner = "db-1"
  sqlite {
    path = "/srv/wiki/wiki.db"
  }
}

resource "agecask_source" "shop" {
  name   = "shop"
  runner = "db-1"
  postgres {
    host        = "db.example.com"
    database    = "shop"
    user        = "backup"
    sslrootcert = "/etc/agecask/db-ca.pem"
    password {
      env = "SHOP_PASSWORD"
    }
  }
}
