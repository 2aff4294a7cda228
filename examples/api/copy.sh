#!/usr/bin/env bash
# copy.sh SCHEDULE NEW_NAME REQUEST_ID makes a backup, downloads it, and restores it under a new name.
set -euo pipefail

api() { # METHOD PATH [curl's options]; the token stays off the command line
  curl --silent --show-error --fail-with-body --request "$1" "$AGECASK_STORE/v1/$2" "${@:3}" \
    --header @<(printf 'Authorization: Bearer %s' "$AGECASK_TOKEN") --header 'Content-Type: application/json'
}
await() { # PATH
  local now
  while now=$(api GET "$1?wait=60s") && [[ $(jq -r .status <<<"$now") =~ queued|pending|running ]]; do :; done
  [ "$(jq -r .status <<<"$now")" = succeeded ] || { echo "$now" >&2; return 1; }
  echo "$now"
}

run=$(jq -n --arg name "$1" '{schedule: $name}' | api POST backups --data @- | jq -r .id)
id=$(await "runs/$run" | jq -r .artifact)
api GET "backups/$id/download" --output "$id.tar.gz.age"

review=$(api GET "backups/$id" | jq --arg into "$2" '{artifact: .id, target: .source, $into}' | api POST reviews --data @-)
jq -r .text <<<"$review"
jq --arg confirm "$2" --arg request_id "$3" '{review: .token, $confirm, $request_id}' <<<"$review" | api POST restores --data @- >/dev/null
await "restores/$(jq -rn --arg id "$3" '$id | @uri')" | jq -r .status
