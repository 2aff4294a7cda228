resource "agecask_hold" "migration" {
  name     = "before-migration"
  artifact = "20270102T023000Z-9f2c41d07be3a856"
  reason   = "The last backup with the old schema"
}
