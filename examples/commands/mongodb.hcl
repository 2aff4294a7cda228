# The source sets database, and its password is the whole mongodb:// URI, without a database.
# A restore is a new database on that server.
command "mongodb" {
  covers     = ["the collections and indexes of one MongoDB database"]
  leaves_out = ["users and roles", "consistency between documents that are written meanwhile"]

  password_env = "MONGODB_URI"
  dump = ["bash", "-euc", <<-SH
    # mongodump would succeed on a database that is not there.
    mongosh --nodb --quiet --eval 'if (!connect(process.env.MONGODB_URI).getSiblingDB(process.env.AGECASK_DATABASE).getCollectionNames().length) throw Error("no such database")' >&2
    mongodump --config=<(printf 'uri: %s\n' "$MONGODB_URI") --db="$AGECASK_DATABASE" --archive
  SH
  ]
  restore = ["bash", "-euc", <<-SH
    mongorestore --config=<(printf 'uri: %s\n' "$MONGODB_URI") --archive --stopOnError \
      --nsFrom="$AGECASK_DATABASE.*" --nsTo="$AGECASK_INTO.*"
  SH
  ]
  list   = ["mongosh", "--nodb", "--quiet", "--eval", "connect(process.env.MONGODB_URI).getMongo().getDBNames().join('\\n')"]
  remove = ["mongosh", "--nodb", "--quiet", "--eval", "connect(process.env.MONGODB_URI).getSiblingDB(process.env.AGECASK_INTO).dropDatabase()"]
}
