terraform import agecask_source.shop shop
