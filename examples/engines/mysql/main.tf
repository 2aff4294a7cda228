resource "agecask_source" "blog" {
  name   = "blog"
  runner = "db-1"
  mysql {
    host        = "db.example.com"
    database    = "blog"
    user        = "backup"
    sslrootcert = "/etc/agecask/db-ca.pem"
    password {
      env = "BLOG_PASSWORD"
    }
  }
}
