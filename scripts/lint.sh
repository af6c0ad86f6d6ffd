#!/usr/bin/env bash
# usage: lint.sh [CLANG_TIDY]
# Runs every linter. Needs build/compile_commands.json, with the tests in it.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() { find bench cli examples include python src tests -name "$1"; }

python3 scripts/check_layers.py
{ sources '*.h'; sources '*.cpp'; sources '*.cl'; sources '*.c'; } | xargs clang-format-19 --dry-run --Werror
ruff check --quiet
ruff format --quiet --diff
mypy
sources '*.cpp' | xargs -n 1 -P "$(nproc)" "${1:-clang-tidy-19}" -p build --quiet 2> >(grep -v 'warnings\? generated' >&2)
# Open MPI's handles are macros that cast through void*.
sources '*.c' | xargs -I{} "${1:-clang-tidy-19}" --quiet --checks=-bugprone-casting-through-void {} -- \
  $(pkg-config --cflags mpi-c) 2> >(grep -v 'warnings\? generated' >&2)
