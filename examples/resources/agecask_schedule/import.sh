terraform import agecask_schedule.nightly shop-nightly
