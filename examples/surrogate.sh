#!/usr/bin/env bash
# Fits a network to a simulation's results, and calls it from C.
set -euo pipefail
here=$(dirname "$0")
python3 "$here/make_data.py" simulations

tandem train runs.csv --columns speed,angle,height --target reach -o reach.tandem
tandem export reach.tandem -o reach.c
cc -O2 "$here/surrogate.c" reach.c -lm -o throw
./throw
