# By request_id. Only a restore that succeeded can be imported.
terraform import agecask_restore.incident INC-1042
