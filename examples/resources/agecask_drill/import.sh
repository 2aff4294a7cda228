terraform import agecask_drill.shop shop
