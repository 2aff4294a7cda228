data "agecask_restore_review" "shop" {
  source = "shop"
  target = "shop"
  into   = "shop_copy"
}

resource "agecask_restore" "incident" {
  request_id = "INC-1042"
  review     = data.agecask_restore_review.shop.token
}
