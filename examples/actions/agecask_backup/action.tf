action "agecask_backup" "shop" {
  config {
    schedule = "shop-nightly"
    timeout  = "2h"
  }
}

# The migration runs only if the backup has succeeded.
resource "terraform_data" "migration" {
  input = "2027-01-add-orders"

  lifecycle {
    action_trigger {
      events  = [before_create, before_update]
      actions = [action.agecask_backup.shop]
    }
  }
}
