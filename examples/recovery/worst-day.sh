#!/bin/sh
# Usage: worst-day.sh DESTINATION KIT IDENTITY NEW_DIRECTORY NEW_DATABASE_URL
# Brings back the schedules "uploads" (files) and "shop" (PostgreSQL) without a
# store. S3 takes the usual AWS_* variables, and PostgreSQL takes PGPASSWORD.
set -eu
from=$1 kit=$2 identity=$3 new_directory=$4 new_database=$5

# See what is there. Compare the sizes: the newest may be from after the damage.
agecask list --from "$from" --signer "$kit"
newest() { agecask list --from "$from" --signer "$kit" --schedule "$1" --limit 1 | awk 'NR == 2 { print $1 }'; }
files=$(newest uploads)
database=$(newest shop)

agecask verify "$files" --from "$from" --signer "$kit" --identity "$identity"
agecask restore "$files" --from "$from" --signer "$kit" --identity "$identity" --into "$new_directory" --yes

agecask verify "$database" --from "$from" --signer "$kit" --identity "$identity"
agecask restore "$database" --from "$from" --signer "$kit" --identity "$identity" --into "$new_database" --yes
