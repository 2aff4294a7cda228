resource "agecask_source" "events" {
  name   = "events"
  runner = "db-1"
  clickhouse {
    url      = "https://clickhouse-1.example.com:8443"
    database = "events"
    user     = "backup"
    password {
      env = "EVENTS_PASSWORD"
    }
    staging {
      bucket = "clickhouse-staging"
      region = "eu-west-1"
      access_key_id {
        env = "STAGING_KEY_ID"
      }
      secret_access_key {
        file = "/run/secrets/staging"
      }
    }
  }
}
