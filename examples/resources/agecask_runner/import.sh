terraform import agecask_runner.db db-1
