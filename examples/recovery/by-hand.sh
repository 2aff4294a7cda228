#!/bin/sh
# Usage: by-hand.sh DIRECTORY/ID RUNNER_KEYS IDENTITY NEW_DIRECTORY
# Opens one backup with stock tools, and stops at the first failure.
set -eu
backup=$1 runner_keys=$2 identity=$3 out=$4

# What follows is plaintext, and the copies keep the checked bytes from changing.
umask 077
mkdir "$out"
cp "$backup.json" "$out/sidecar.json"
cp "$backup.tar.gz.age" "$out/backup.tar.gz.age"

# 1. A runner of yours signed the sidecar, and it is the sidecar of this backup.
sed -n 's/^ssh-ed25519 /runner &/p' "$runner_keys" | tr -d '\r' >"$out/allowed_signers"
ssh-keygen -Y verify -f "$out/allowed_signers" -I runner -n agecask -s "$backup.json.sig" <"$out/sidecar.json"
grep -F "\"id\": \"$(basename "$backup")\"" "$out/sidecar.json"

# 2. The object is the one that the sidecar names.
hash=$(sed -n 's/^  "sha256": "\(.*\)",$/\1/p' "$out/sidecar.json")
(cd "$out" && echo "$hash  backup.tar.gz.age" | sha256sum -c)

# 3. Decrypt all of it before using any of it.
age --decrypt --identity "$identity" --output "$out/backup.tar.gz" "$out/backup.tar.gz.age"

# 4. Unpack, and check every file.
cd "$out"
tar --xattrs --xattrs-include='*' --numeric-owner -xpzf backup.tar.gz
sha256sum --quiet -c SHA256SUMS
echo "Checked. Load $out/data as restore_by_hand in $out/manifest.json says."
