#!/usr/bin/env bash
# usage: oclgrind.sh TESTS [FILTER]
# Runs the kernels' tests on Oclgrind's simulated device, which finds races and bad accesses that PoCL lets pass.
set -euo pipefail

# The simulator is about a thousand times slower than PoCL, so the largest cases stay out.
too_slow='*Larger*:*AnyLength*:*EveryForm*:*Wide*:*ManyBlocks*:*EveryShape*:*AnyNumberOf*:*Arbitrary*:*Longer*'
too_slow+=':*Streams*:*Threads*:*Progress*:*EveryRprop*:*OffsetAndScale*'
filter=${2:-"Devices/*float32-$too_slow"}

log=$(mktemp)
trap 'rm -f "$log"' EXIT
TANDEM_TEST_DEVICES=opencl:0 TANDEM_CACHE_DIR= oclgrind --data-races --check-api --local-mem-size 131072 --log "$log" \
  "$1" --gtest_filter="$filter"

# Oclgrind exits with 0 whatever it finds.
if [ -s "$log" ]; then
  head -n 100 "$log"
  exit 1
fi
