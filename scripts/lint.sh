#!/usr/bin/env bash
# usage: lint.sh [CLANG_TIDY]
# Runs every linter. Needs the compile commands of all targets: united in build, and one by one in build/lint.
set -euo pipefail
cd "$(dirname "$0")/.."
clang_tidy=${1:-clang-tidy-19}

sources() { find bench cli examples include python src tests -name "$1"; }

python3 scripts/check_layers.py
{ sources '*.h'; sources '*.cpp'; sources '*.cl'; sources '*.c'; } | xargs clang-format-19 --dry-run --Werror
ruff check --quiet
ruff format --quiet --diff
mypy

# clang-tidy spends its time on headers, so it reads a layer at once.
scripts/tidy.py "$clang_tidy" build
# These checks need a source on its own, so those that look suspect are read again.
unused_using='using [\w:]+::(\w+);(?![\s\S]*[^:\w]\1\b)'
unused_alias='namespace (\w+) =(?![\s\S]*\b\2::)'
repeated_condition='#\s*if\w* (.+)$(?=[\s\S]*#\s*if\w* \3$)'
scripts/tidy.py "$clang_tidy" build/lint \
  --checks='-*,misc-unused-*-decls,readability-redundant-preprocessor' \
  --containing="^\s*(?:$unused_using|$unused_alias|$repeated_condition)"
# An example includes the header of an exported model with three inputs.
seq 12 | awk '{ print $1 % 3, $1 % 4, $1 % 5, $1 % 3 + $1 % 4 }' >build/lint/runs.txt
build/tandem train build/lint/runs.txt --target -1 --effort quick --device cpu --quiet -o build/lint/reach.tandem >/dev/null
build/tandem export build/lint/reach.tandem --quiet -o build/lint/reach.c >/dev/null
# Open MPI's handles are macros that cast through void*.
sources '*.c' | xargs -I{} "$clang_tidy" --quiet --checks=-bugprone-casting-through-void {} -- \
  -isystem build/lint $(pkg-config --cflags mpi-c) 2> >(grep -v 'warnings\? generated' >&2)
