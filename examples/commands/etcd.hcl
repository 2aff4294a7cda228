# In the daemon's environment: ETCDCTL_ENDPOINTS (one member), any other ETCDCTL_ settings,
# and RESTORE_DIR, an existing directory. A restore is a new data directory in it.
command "etcd" {
  covers     = ["every key of an etcd cluster, from one snapshot"]
  leaves_out = ["the cluster's membership"]

  directory = true
  dump      = ["sh", "-c", "ETCDCTL_ENDPOINTS=$${ETCDCTL_ENDPOINTS:?} etcdctl snapshot save \"$AGECASK_DIRECTORY/snapshot.db\""]
  restore = ["sh", "-euc", <<-SH
    tool=$(command -v etcdutl || command -v etcdctl) # etcdutl came with 3.5
    "$tool" snapshot restore "$AGECASK_DIRECTORY/snapshot.db" --data-dir "$RESTORE_DIR/$AGECASK_INTO"
  SH
  ]
  list   = ["sh", "-euc", "ls -A \"$RESTORE_DIR\""]
  remove = ["sh", "-euc", "rm -rf \"$RESTORE_DIR/$AGECASK_INTO\""]
}
