#!/usr/bin/env bash
# usage: layers_test.sh SOURCE_FOLDER
# The check of the layer rule must object to each kind of breach, and to nothing else.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir -p "$work"/{src/core,src/io,include/tandem/core,cli}
echo '#include "tandem/device/device.h"' >"$work/src/core/upward.cpp"
printf '#include "nn/fused/pass.h"\n#include "core/fail.h"\n' >"$work/src/io/sideways.cpp"
printf '#include <fmt/core.h>\n#include <vector>\n' >"$work/include/tandem/core/exposing.h"
echo '#include "core/fail.h"' >"$work/cli/private.cpp"

python3 "$1/scripts/check_layers.py" "$work" 2>"$work/output" && exit 1
diff <(cut -d: -f1,2 "$work/output" | sort) - <<END
cli/private.cpp:1
include/tandem/core/exposing.h:1
src/core/upward.cpp:1
src/io/sideways.cpp:1
END
