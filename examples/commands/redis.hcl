# For Redis 7 or newer. In the daemon's environment: REDIS_URL, without a password, and
# RESTORE_DIR, an existing directory. A restore is a new directory in it, for redis-server --dir.
command "redis" {
  covers     = ["every database of a Redis server, from one snapshot"]
  leaves_out = ["its configuration and users"]

  password_env = "REDISCLI_AUTH"
  directory    = true
  dump = ["sh", "-euc", <<-SH
    redis-cli -u "$REDIS_URL" --rdb "$AGECASK_DIRECTORY/dump.rdb"
    redis-check-rdb "$AGECASK_DIRECTORY/dump.rdb"
  SH
  ]
  restore = ["sh", "-euc", <<-SH
    redis-check-rdb "$AGECASK_DIRECTORY/dump.rdb"
    mkdir -m 700 "$RESTORE_DIR/$AGECASK_INTO"
    cp "$AGECASK_DIRECTORY/dump.rdb" "$RESTORE_DIR/$AGECASK_INTO/"
  SH
  ]
  list   = ["sh", "-euc", "ls -A \"$RESTORE_DIR\""]
  remove = ["sh", "-euc", "rm -rf \"$RESTORE_DIR/$AGECASK_INTO\""]
}
