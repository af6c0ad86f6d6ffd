#!/usr/bin/env bash
# Trains a convolutional network by Newton-CG, from files like simpleNN's.
set -euo pipefail
python3 "$(dirname "$0")/make_data.py" digits

cat >layer3.config <<'END'
L = 3;
LC = 2;
LF = 1;
ht_input = 8;
wd_input = 8;
ch_input = [1,16,32];
wd_pad_added = [1,1];
wd_filter = [3,3];
strides = [1,1];
wd_subimage_pool = [2,2];
full_neurons = [10];
END

tandem train digits.mat --net-file layer3.config --solver newton -C 1 --curvature-rows 200 --iterations 30 \
  --test digits.t.mat --log newton.csv -o digits.tandem
