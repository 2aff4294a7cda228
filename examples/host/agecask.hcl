# agecask daemon --key runner.key --config agecask.hcl
# Every setting is optional.

staging_dir = "/var/tmp"
tool_dirs   = ["/opt/postgresql-18/bin"]

concurrency            = 2
concurrency_per_server = 1
shutdown_grace         = "1m"
restore_timeout        = "12h"
