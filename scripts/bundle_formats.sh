#!/usr/bin/env bash
# usage: bundle_formats.sh WORK_FOLDER BUNDLE_FOLDER
# Puts conda-forge's matio and cfitsio, with the libraries that they need, in BUNDLE_FOLDER/formats.
#
# HDF5 and cfitsio link curl and OpenSSL for remote files, which Tandem never asks them for. A stand-in whose functions
# all abort takes the place of those two, so the wheel has no network stack. Each library is renamed, so that no other
# package in the process is given ours.
set -euo pipefail
prefix=$1/formats
bundle=$2
mkdir -p "$bundle"/{formats,licenses}
micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge 'libmatio=1.5.*' 'hdf5=1.14.*=nompi*' 'cfitsio=4.*'

bundled() { echo "libtandem_$(sed -E 's/^lib|\.so.*//g' <<<"$1").so"; }

add() {
  local copy needed
  copy=$bundle/formats/$(bundled "$1")
  [ ! -e "$copy" ] || return 0
  cp -L "$prefix/lib/$1" "$copy"
  patchelf --set-soname "$(bundled "$1")" "$copy"
  patchelf --set-rpath '$ORIGIN' "$copy"
  for needed in $(patchelf --print-needed "$copy"); do
    case $needed in
      libcurl.* | libcrypto.*) patchelf --replace-needed "$needed" libtandem_offline.so "$copy" ;;
      libhdf5.* | libsz.* | libaec.* | libbz2.*) add "$needed" && patchelf --replace-needed "$needed" "$(bundled "$needed")" "$copy" ;;
    esac
  done
}
add libmatio.so
add libcfitsio.so

names() { nm --dynamic --format=just-symbols "$@" | sed 's/@.*//' | sort -u; }
comm -12 <(names --undefined-only "$bundle"/formats/*.so) <(names --defined-only "$prefix"/lib/lib{curl,crypto}.so) |
  sed 's/.*/void &(void) { __builtin_trap(); }/' >"$prefix/offline.c"
echo 'OPENSSL_3.0.0 { global: *; };' >"$prefix/offline.map"
"${CC:-cc}" -shared -fPIC -nostdlib -o "$bundle/formats/libtandem_offline.so" "$prefix/offline.c" \
  -Wl,-soname,libtandem_offline.so,--version-script="$prefix/offline.map"

for package in libmatio hdf5 libaec cfitsio bzip2; do
  unpacked=$(python3 -c 'import json, sys; print(json.load(sys.stdin)["extracted_package_dir"])' <"$prefix/conda-meta/$package"-[0-9]*.json)
  find "$unpacked/info/licenses" -type f -exec cat {} + >"$bundle/licenses/$package"
done
