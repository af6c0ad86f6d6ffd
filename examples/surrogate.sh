#!/usr/bin/env bash
# Replaces a simulation by a surrogate: trains on a table of its runs, predicts with intervals, and calls the model from C.
set -euo pipefail
here=$(dirname "$0")
python3 "$here/make_data.py" simulations

tandem train runs.csv --columns speed,angle,height --target reach -o reach.tandem

# The second throw is far faster than any run, so it is flagged, and its interval is wide.
printf 'speed,angle,height\n20,45,2\n60,45,2\n' >throws.csv
tandem predict reach.tandem throws.csv --keep speed --interval 0.9

# This writes reach.c, reach.h and, for Fortran, reach_module.f90.
tandem export reach.tandem -o reach.c
cc -O2 -I. "$here/surrogate.c" reach.c -lm -o throw
./throw
