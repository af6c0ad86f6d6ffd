#!/usr/bin/env bash
# Finds each infrared source's optical counterpart, if it has one within an arcsecond.
set -euo pipefail
python3 "$(dirname "$0")/make_data.py" catalogues

# The radius and the distances are in degrees, and a source with no match has the row -1.
tandem neighbors optical.csv infrared.csv --columns ra,dec --metric haversine -k 1 --radius 0.000277778 \
  --keep id -o matches.csv
awk -F, 'NR > 1 && $3 >= 0 { ++matched } END { print matched " of " NR - 1 " matched" }' matches.csv
