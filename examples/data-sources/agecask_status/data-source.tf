check "backups" {
  data "agecask_status" "all" {}

  assert {
    condition     = data.agecask_status.all.healthy
    error_message = join("\n", data.agecask_status.all.problems)
  }
}
