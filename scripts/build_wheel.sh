#!/usr/bin/env bash
# usage: build_wheel.sh PYTHON
# Builds a wheel in build/wheel/dist that needs none of our system packages. PYTHON has scripts/tools.txt installed.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$(realpath --no-symlinks "$1")
work=$PWD/build/wheel

# Nothing is kept here, so a wheel never holds a stale file. ccache makes that cheap.
rm -rf "$work"
recipe=$(
  cat scripts/{wheel_dependencies.sh,bundle_formats.sh,tools.txt}
  dpkg-query --show libc6 libcli11-dev libfast-float-dev libfmt-dev libhwy-dev libtbb-dev libutf8proc-dev \
    libzip-dev nlohmann-json3-dev
  command -v micromamba || true
)
scripts/cached.sh "$work/dependencies" "$recipe" scripts/wheel_dependencies.sh "$python"
source "$work/dependencies/environment"
prefix=$(realpath "$work/dependencies/prefix")

PKG_CONFIG_PATH=$prefix/lib/pkgconfig LDFLAGS='-static-libstdc++ -static-libgcc' CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) \
  "$python" -m pip wheel . --quiet --no-deps --no-build-isolation --wheel-dir "$work/unchecked" \
  --config-settings=build-dir="$work/cmake" --config-settings=cmake.define.CMAKE_PREFIX_PATH="$prefix" \
  --config-settings=cmake.define.TANDEM_BUNDLE="$work/dependencies/bundle" \
  --config-settings=cmake.define.CMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache)"
PATH=$(dirname "$python"):$PATH "$python" -m auditwheel repair --plat "manylinux_${floor/./_}_$(uname -m)" --only-plat \
  --wheel-dir "$work/dist" "$work"/unchecked/*.whl
