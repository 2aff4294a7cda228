resource "agecask_source" "state" {
  name   = "state"
  runner = agecask_runner.main.name
  store {}
}
