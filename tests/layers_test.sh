#!/usr/bin/env bash
# usage: layers_test.sh SOURCE_FOLDER
# The check of the layer rules must object to each kind of breach, and to nothing else.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

write() {
  mkdir -p "$work/$(dirname "$1")"
  printf '%s\n' "${@:2}" >"$work/$1"
}

write include/tandem/device/device.h
write include/tandem/core/internal/hidden.h
write src/core/fail.h
write src/nn/fused/pass.h
write src/io/csv/dialect.h 'int sniff();'
write src/io/csv/dialect.cpp '#include "io/csv/dialect.h"' 'namespace {' 'int helper() {}' '}  // namespace' 'int sniff() {}'

write src/core/upward.cpp '#include "tandem/device/device.h"'
write src/io/sideways.cpp '#include "nn/fused/pass.h"' '#include "core/fail.h"'
write src/io/bytes/later_folder.cpp '#include "io/csv/dialect.h"'
write src/io/csv/stray.cpp '#include "io/csv/dialect.h"' 'int sniff() {}'
write include/tandem/core/exposing.h '#include <fmt/core.h>' '#include <vector>' '#include "tandem/core/internal/hidden.h"'
write cli/private.cpp '#include "core/fail.h"'
write src/matrix/ping.h
write src/matrix/ping.cpp '#include "matrix/pong.h"'
write src/matrix/pong.h '#include "matrix/ping.h"'
write python/tandem/_ping.py 'def late():' '    from ._pong import name'
write python/tandem/_pong.py 'from . import _ping'

python3 "$1/scripts/check_layers.py" "$work" 2>"$work/output" && exit 1
diff <(cut -d: -f1,2 "$work/output" | sed -E 's/p[io]ng.*/circle/' | sort) - <<END
cli/private.cpp:1
include/tandem/core/exposing.h:1
include/tandem/core/exposing.h:3
python/tandem/_circle
src/core/upward.cpp:1
src/io/bytes/later_folder.cpp:1
src/io/csv/stray.cpp:2
src/io/sideways.cpp:1
src/matrix/circle
END
