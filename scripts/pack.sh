#!/usr/bin/env bash
# usage: pack.sh BUILD_FOLDER ARCHIVE.tar.xz
# Packs the programs, the tests and their libraries into an archive that runs from wherever it is unpacked.
# The C and C++ run-time libraries stay out, since drivers need the machine's own; so do OpenBLAS, OpenCL and CUDA,
# which are opened only if they are there. The plug-in for MPI has to be built there too.
set -euo pipefail
build=$1
archive=$2
programs=(tandem tandem_tests tandem_bench)

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
folder=$stage/tandem
mkdir -p "$folder/lib"
cp -r "$build/test_data" "$folder"

for program in "${programs[@]}"; do
  cp "$build/$program" "$folder"
  ldd "$build/$program" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|pthread|stdc\+\+|gcc_s)\.so/ { print $3 }' |
    xargs cp --dereference --target-directory "$folder/lib"
  patchelf --set-rpath '$ORIGIN/lib' "$folder/$program"
done
patchelf --set-rpath '$ORIGIN' "$folder"/lib/*

tar --create --directory "$stage" tandem | xz --threads=0 -3 >"$archive"
echo "Packed $archive"
