# One folder, as it was in the last backup before noon.
data "agecask_restore_review" "invoices" {
  source    = "uploads"
  before    = "2027-01-02T12:00:00Z"
  target    = "uploads"
  into      = "/srv/shop/recovered"
  only      = ["invoices"]
  valid_for = "1h"
}

output "why_not" {
  value = data.agecask_restore_review.invoices.reason
}
