#!/usr/bin/env bash
# usage: cached.sh LINK KEY COMMAND...
# Points LINK at a folder in the build cache, which `COMMAND FOLDER` fills the first time that this KEY is seen.
# KEY is text that changes whenever the folder's content should. Checkouts with the same KEY share the folder.
set -euo pipefail
link=$1
home=${TANDEM_BUILD_CACHE:?the Makefile sets it}/folders
folder=$home/$(basename "$link")-$(sha256sum <<<"$2" | cut -c1-16)
mkdir -p "$home" "$(dirname "$link")"

exec {lock}<"$home"
flock "$lock"
if [ ! -e "$folder/complete" ]; then
  echo "Making $folder"
  rm -rf "$folder"
  mkdir "$folder"
  "${@:3}" "$folder" {lock}<&-
fi
touch "$folder/complete" "$folder"
rm -rf "$link"
ln -s "$folder" "$link"

# Folders that no checkout has used for a month.
find "$home" -mindepth 1 -maxdepth 1 -name '*-????????????????' -mtime +30 -exec rm -rf {} +
