#!/usr/bin/env bash
# Usage: run.sh SCRATCH_DIRECTORY PLUGIN_DIRECTORY    (make demo passes both)
# Backs up a SQLite database and a folder, restores both through a reviewed
# plan, and opens a backup without agecask.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
scratch=$1 plugins=$2

step() { printf '\n== %s\n' "$*"; }
show() { printf '\n$ %s\n' "$*" >&2; "$@"; }

# The first terraform or tofu on PATH that is 1.11 or newer.
while read -r cli; do
  if "$cli" version 2>/dev/null | grep -E '^(Terraform|OpenTofu) v(1\.(1[1-9]|[2-9][0-9])|[2-9])'; then break; fi
done < <(type -aP terraform tofu)
terraform() { "${cli:?Terraform or OpenTofu 1.11 or newer is needed}" "$@"; }

# Only a folder that an earlier demo made is emptied.
[ -e "$scratch/.agecask-demo" ] && rm -rf "$scratch"
mkdir "$scratch"
cd "$scratch"
touch .agecask-demo terraformrc
cp -R "$here/backup" "$here/restore" .
export AGECASK_STORE=$PWD/store TF_CLI_CONFIG_FILE=$PWD/terraformrc TF_IN_AUTOMATION=1 CHECKPOINT_DISABLE=1
unset AGECASK_WORKSPACE TF_PLUGIN_CACHE_DIR TF_DATA_DIR

step "1. Something to lose: a database and a folder"
mkdir -p app/uploads/invoices
sqlite3 app/shop.db "CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT);
  INSERT INTO orders (item) VALUES ('kettle'), ('teapot'), ('cups');"
echo "one kettle" >app/uploads/invoices/1.txt
echo "one teapot" >app/uploads/invoices/2.txt
show sqlite3 app/shop.db "SELECT * FROM orders"
show find app/uploads -type f

step "2. Keys: the runner's signs backups, and the identities open them"
mkdir keys
show agecask keygen runner keys/runner.key
show agecask keygen identity keys/ops.identity | tee keys/ops.recipient
show agecask keygen identity keys/offline.identity | tee keys/offline.recipient

step "3. Declare the backups (backup/main.tf)"
terraform -chdir=backup init -plugin-dir="$plugins" >/dev/null
show terraform -chdir=backup apply -auto-approve -no-color | grep -E 'complete'

step "4. The daemon makes them. It has no identity, so it cannot read them"
show agecask daemon --key keys/runner.key --once
show agecask list
show agecask status
show agecask kit >kit.txt

step "5. An accident"
cp -R app before
show sqlite3 app/shop.db "DELETE FROM orders"
show rm -r app/uploads/invoices

step "6. Review the restore in a plan (restore/main.tf)"
echo "A daemon with an identity now runs in the background, and logs to daemon.log."
agecask daemon --key keys/runner.key --identity keys/ops.identity 2>daemon.log &
daemon=$!
trap 'kill $daemon; wait $daemon' EXIT
terraform -chdir=restore init -plugin-dir="$plugins" >/dev/null
until grep -q "daemon started" daemon.log; do kill -0 $daemon; sleep 0.1; done
show terraform -chdir=restore plan -out=reviewed.tfplan -no-color

step "7. Apply exactly that plan"
show terraform -chdir=restore apply -no-color reviewed.tfplan
show sqlite3 restored/shop.db "SELECT * FROM orders"
diff <(sqlite3 before/shop.db .dump) <(sqlite3 restored/shop.db .dump)
show diff -r before/uploads restored/uploads
echo "Both are back as they were, beside the live data."
show agecask audit log --type restore

step "8. The same backup opens with ssh-keygen, sha256sum, age and tar alone"
sidecar=$(echo backups/default/shop-nightly/*.json)
show "$here/../recovery/by-hand.sh" "${sidecar%.json}" kit.txt keys/offline.identity by-hand
show sqlite3 by-hand/data/database.sqlite "SELECT * FROM orders"

step "Done. Everything is in $scratch"
