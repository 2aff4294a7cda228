variable "runner_public_key" {
  description = "The output of: agecask keygen runner runner.key"
  type        = string
}

resource "agecask_runner" "db" {
  name       = "db-1"
  public_key = var.runner_public_key
}
