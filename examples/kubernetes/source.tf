resource "agecask_source" "orders" {
  name   = "orders"
  runner = "cluster"
  postgres {
    database = "orders"
    user     = "backup"
    password {
      env = "ORDERS_PASSWORD" # the daemon's variable, not the pod's
    }
    kubernetes {
      namespace = "shop"
      owner     = "statefulset/db"
      selector  = "role=primary"
    }
  }
}
