#!/usr/bin/env bash
# usage: package_test.sh SOURCE_FOLDER BUILD_FOLDER
# Installs Tandem, moves the installation, and builds the examples against it as an outside project would.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cmake --install "$2" --prefix "$work/installed" >/dev/null
mv "$work/installed" "$work/moved"
cp -r "$1/examples" "$work/project"
cmake -S "$work/project" -B "$work/build" -G Ninja -DCMAKE_PREFIX_PATH="$work/moved"
cmake --build "$work/build"

"$work/build/both_jobs" | tee "$work/output"
grep -q 'nearest rows: 500 499 501' "$work/output"
grep -q 'fell below the target' "$work/output"

# Each exported symbol is a function, a class or a member that an installed header names.
nm --dynamic --defined-only --demangle "$work"/moved/lib*/libtandem.so | cut -d' ' -f3- |
  sed -E 's/^(typeinfo name|typeinfo|vtable) for //; s/operator.*/operator/; s/[[(<].*//' >"$work/exported"
grep -q '^tandem::read_table$' "$work/exported"
cat "$work"/moved/include/tandem/*/*.h | sed 's|//.*||' | grep -oE '\w+' | sort -u >"$work/declared"
grep -oE '\w+' "$work/exported" | sort -u | comm -23 - "$work/declared" | diff /dev/null -

# It starts with no OpenCL driver and no CUDA toolkit, and says what is missing.
OCL_ICD_VENDORS=$work/none TANDEM_CUDA_PATH=$work/none "$work/moved/bin/tandem" devices 2>&1 | tee "$work/output"
grep -q 'pocl-opencl-icd' "$work/output"
