#!/usr/bin/env bash
# Estimates galaxies' redshifts from their magnitudes, and lists unusual objects.
set -euo pipefail
python3 "$(dirname "$0")/make_data.py" galaxies

# Five networks, whose spread says how sure each estimate is.
tandem train known.csv --target redshift --ignore id --ensemble 5 --hidden 8,8 --iterations 30 -o redshift.tandem
tandem predict redshift.tandem new.csv --keep id -o redshifts.csv
tandem evaluate redshift.tandem new.csv

# A factor near 1 is ordinary.
tandem outliers new.csv --columns u,g,r,i,z --keep id -o factors.csv
sort -t, -k2 -gr factors.csv | sed -n 1,5p
