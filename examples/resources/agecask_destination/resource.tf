resource "agecask_destination" "disk" {
  name = "disk"
  directory {
    path = "/mnt/backups/agecask"
  }
}

resource "agecask_destination" "offsite" {
  name        = "offsite"
  scrub_every = "30d"
  s3 {
    bucket = "example-backups"
    prefix = "prod"
    region = "eu-west-1"
    object_lock {
      mode     = "GOVERNANCE"
      duration = "14d"
    }

    # Both are read on the runner's host.
    access_key_id {
      env = "BACKUP_KEY_ID"
    }
    secret_access_key {
      file = "/run/secrets/backup-key"
    }
  }
}
