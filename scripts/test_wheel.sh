#!/usr/bin/env bash
# usage: test_wheel.sh WHEEL [PYTEST_ARGUMENTS...]
# Installs the wheel in an environment of its own, and runs the Python tests from outside the checkout.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
wheel=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

python3 -m venv environment
environment/bin/pip install --quiet --no-compile "$wheel[test]"
PATH=$work/environment/bin:$PATH TANDEM_CACHE_DIR=$root/build/kernel_cache TANDEM_TEST_WHEEL=1 \
  pytest -p no:cacheprovider -q "$root/tests/python" "${@:2}"
