resource "agecask_notification" "pager" {
  name   = "pager"
  runner = "db-1"
  events = ["failure", "overdue", "damage", "stopped", "recovery"]
  webhook {
    url { env = "PAGER_URL" }
    signing_key { file = "/run/secrets/webhook-key" }
  }
}

resource "agecask_notification" "chat" {
  name   = "chat"
  runner = "db-1"
  slack {
    url { file = "/run/secrets/slack-url" }
  }
}

resource "agecask_notification" "switch" {
  name   = "switch"
  runner = "db-1"
  heartbeat {
    url { env = "HEARTBEAT_URL" }
    every = "1m"
  }
}
