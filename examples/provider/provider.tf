provider "agecask" {
  store = "/var/lib/agecask"

  # With a daemon running: fail the apply if it cannot use a source or destination.
  wait_for_probe = true
}
