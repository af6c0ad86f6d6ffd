#!/bin/bash
# Searches and learns Fashion-MNIST, and fails unless the model gets 90% of the test images right.
# Usage: demo.sh PATH_TO_TANDEM
set -euo pipefail

tandem=$(realpath "${1:?usage: demo.sh PATH_TO_TANDEM}")
data=/usr/share/datasets/fashion-mnist
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

for set in train t10k; do
  ln -s "$data/$set-images-idx3-ubyte.gz" "$set-images.gz"
  ln -s "$data/$set-labels-idx1-ubyte.gz" "$set-labels.gz"
done

run() {
  printf '\n$ tandem %s\n' "$*"
  "$tandem" "$@"
}

echo "The 5 nearest of 60,000 training images, exactly, for each of 2,000 test images:"
run neighbors train-images.gz t10k-images.gz --query-rows :2000 -k 5 -o neighbors.csv
printf '\n'
head -n 6 neighbors.csv

printf '\nA convolutional network that tells ten kinds of clothing apart, with no learning rate to choose:\n'
run train train-images.gz --labels train-labels.gz --effort quick -o clothes.tandem
run evaluate clothes.tandem t10k-images.gz --labels t10k-labels.gz | tee score.txt

if ! awk '$1 == "accuracy" && $2 >= 0.9 { good = 1 } END { exit !good }' score.txt; then
  echo "demo.sh: the accuracy is below 0.9" >&2
  exit 1
fi
printf '\nDone in %d seconds.\n' "$SECONDS"
