variable "ops_recipient" {
  description = "The output of: agecask keygen identity ops.identity"
  type        = string
}

resource "agecask_recipient" "ops" {
  name       = "ops"
  public_key = var.ops_recipient
}
