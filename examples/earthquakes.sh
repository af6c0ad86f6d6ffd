#!/usr/bin/env bash
# Finds faults and swarms in a catalogue of earthquakes, and assigns later events to them.
set -euo pipefail
python3 "$(dirname "$0")/make_data.py" earthquakes

# DBSCAN: an event is in a dense place if ten lie within 15 km. The unit says that lat and lon are the features.
tandem cluster earthquakes.csv --radius 15km --min-samples 10 --keep id -o zones.csv --report zones.html

# HDBSCAN needs no radius, and can place new rows.
tandem cluster earthquakes.csv --columns lat,lon --min-size 50 -o groups.csv --save groups.tandem
tandem predict groups.tandem later.csv --keep id -o assigned.csv
