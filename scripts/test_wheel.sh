#!/usr/bin/env bash
# usage: test_wheel.sh WHEEL PACKAGES [PYTEST_ARGUMENTS...]
# Installs the wheel in an environment of its own, and runs the Python tests from outside the checkout.
# The virtual environment PACKAGES lends it the other packages, and must have all that the wheel asks for.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
wheel=$(realpath "$1")
packages=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

site_packages() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }
"$packages/bin/python" -m venv --without-pip environment
site_packages "$packages" >"$(site_packages environment)/lent.pth"
export PATH=$work/environment/bin:$PATH
python -m pip install --quiet --no-index "$wheel[test]"
TANDEM_TEST_WHEEL=1 python -m pytest -p no:cacheprovider -q "$root/tests/python" "${@:3}"
