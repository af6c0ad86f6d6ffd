#!/usr/bin/env bash
# usage: test_on_arm.sh [FILTER]
# Cross-compiles for 64-bit Arm against Debian's packages, and runs the library's CPU tests under QEMU.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/arm
root=$work/root

packages=libstdc++-12-dev,libhwy-dev,libtbb-dev,libfmt-dev,libcli11-dev,nlohmann-json3-dev,libfast-float-dev,zlib1g-dev
packages+=,libzip-dev,libutf8proc-dev,opencl-c-headers,libgtest-dev,libgmock-dev,librapidcheck-dev,libnanoflann-dev
packages+=,libcfitsio10
if [ ! -d "$root/usr" ]; then
  mkdir -p "$work"
  mmdebstrap --variant=extract --arch=arm64 --include=$packages bookworm "$root"
  # Their links are absolute.
  find "$root" -type l -lname '/*' -exec sh -c 'ln -sfn "$1$(readlink "$2")" "$2"' _ "$root" {} \;
fi

PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig \
  cmake -S . -B "$work/build" -G Ninja --log-level=WARNING -DTANDEM_BUILD_TESTS=ON -DTANDEM_MPICC=OFF \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DCMAKE_SYSROOT="$root" -DCMAKE_FIND_ROOT_PATH_MODE_{PACKAGE,LIBRARY,INCLUDE}=ONLY \
  -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$root/lib/aarch64-linux-gnu:$root/usr/lib/aarch64-linux-gnu"
cmake --build "$work/build" --parallel "$(nproc)" --target tandem_tests

# The command line's tests start the program from a shell, which cannot run it.
TANDEM_TEST_DEVICES=cpu qemu-aarch64 -L "$root" "$work/build/tandem_tests" --gtest_brief=1 \
  --gtest_filter="${1:--*Cli*:QuestionsCommand.*:Mpirun.*:Mishaps.*}"
