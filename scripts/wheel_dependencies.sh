#!/usr/bin/env bash
# usage: wheel_dependencies.sh PYTHON FOLDER
# Fills an empty FOLDER with what a wheel is built from: `prefix` has the libraries to link, `bundle` the files to carry,
# and `environment` is a script that names the compiler and the oldest glibc.
#
# fmt, Highway, libzip, oneTBB and utf8proc are compiled from the distribution's sources and linked in, like the C++ library.
# libzip is built without encryption, which would bring a TLS library. OpenBLAS is SciPy's build, opened on first use.
# zlib is the system's, as it is for Python itself.
# With micromamba, conda-forge's compiler targets glibc 2.28, and matio and cfitsio are bundled. Without it the floor is
# this machine's glibc, and those two are the system's.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1
work=$2
prefix=$work/prefix
bundle=$work/bundle

if command -v micromamba >/dev/null; then
  floor=2.28
  micromamba create --quiet --yes --prefix "$work/toolchain" --channel conda-forge gxx_linux-64=13 sysroot_linux-64=$floor
  export CC=$work/toolchain/bin/$(uname -m)-conda-linux-gnu-gcc
  export CXX=${CC%gcc}g++
  declare -p floor CC CXX >"$work/environment"
else
  floor=$(getconf GNU_LIBC_VERSION | cut -d' ' -f2)
  declare -p floor >"$work/environment"
fi

fetch_sources() {
  mkdir -p lists/partial
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' | grep -E 'debian|ubuntu' | sort -u >sources.list
  local apt=(apt-get -qq -oAPT::Sandbox::User="$(id -un)" -oDir::Etc::SourceList="$PWD/sources.list"
    -oDir::Etc::SourceParts=- -oDir::State::Lists="$PWD/lists" -oDir::Cache="$PWD/cache")
  "${apt[@]}" update
  "${apt[@]}" source fmtlib highway libzip onetbb utf8proc >/dev/null
}

build_static() {
  cmake -S "$work/sources/$1"-*/ -B "$work/sources/build_$1" -G Ninja -Wno-dev --no-warn-unused-cli --log-level=ERROR \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_PREFIX_PATH="$prefix" \
    -DBUILD_SHARED_LIBS=OFF -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DBUILD_TESTING=OFF "${@:2}" >"$work/$1.log"
  cmake --build "$work/sources/build_$1" --parallel "$(nproc)" --target install >>"$work/$1.log" ||
    { tail -n 40 "$work/$1.log"; exit 1; }
}

mkdir -p "$work/sources" "$prefix"/{include,lib} "$bundle"/{licenses,openblas}
(cd "$work/sources" && fetch_sources)
cp /usr/include/{zlib,zconf}.h "$prefix/include"
ln -s "$(pkg-config --variable=libdir zlib)/libz.so" "$prefix/lib"
build_static fmtlib -DFMT_{DOC,TEST}=OFF
build_static highway -DHWY_ENABLE_{CONTRIB,EXAMPLES,TESTS}=OFF
build_static onetbb -DTBB_{TEST,STRICT,ENABLE_IPO}=OFF -DTBBMALLOC_BUILD=OFF -DTBB_DISABLE_HWLOC_AUTOMATIC_SEARCH=ON
build_static utf8proc
build_static libzip -DENABLE_{COMMONCRYPTO,GNUTLS,MBEDTLS,OPENSSL,BZIP2,LZMA,ZSTD}=OFF -DBUILD_{TOOLS,REGRESS,EXAMPLES,DOC}=OFF
# Header-only libraries are copied, since /usr/include would bring this machine's C library with it.
cp -r /usr/include/{CL,CLI,fast_float,nlohmann} "$prefix/include"
mkdir -p "$prefix/share/cmake"
find /usr/{lib,share}/cmake -maxdepth 1 -regextype egrep -regex '.*/(CLI11|FastFloat|OpenCLHeaders|nlohmann_json)' \
  -exec cp -r {} "$prefix/share/cmake" \;

"$python" -m pip install --quiet --target "$work/sources/openblas" scipy-openblas32
cp "$work"/sources/openblas/scipy_openblas32/lib/*.so* "$bundle/openblas"
find "$work"/sources/openblas/*.dist-info -iname 'LICENSE*' -type f -exec cat {} + >"$bundle/licenses/openblas"
for package in libhwy-dev libtbb-dev libutf8proc-dev libzip-dev libfmt-dev libcli11-dev nlohmann-json3-dev libfast-float-dev; do
  cp "/usr/share/doc/$package/copyright" "$bundle/licenses/${package%-dev}"
done
cp /usr/share/common-licenses/Apache-2.0 "$bundle/licenses"
find "$("$python" -m nanobind --include_dir)"/../../nanobind-*.dist-info -name 'LICENSE*' -exec cat {} + >"$bundle/licenses/nanobind"
if command -v micromamba >/dev/null; then
  PATH=$(dirname "$python"):$PATH scripts/bundle_formats.sh "$work/sources" "$bundle"
fi
rm -rf "$work/sources"
