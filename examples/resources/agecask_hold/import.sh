terraform import agecask_hold.migration before-migration
