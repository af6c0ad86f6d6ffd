#!/bin/bash
# Redraws docs/clusters.png: the map on the page that examples/earthquakes.sh writes. It needs Chromium and `tandem`.
set -euo pipefail

root=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$root/examples/earthquakes.sh"
echo '<style>body{padding:0 8px}body>:not(.map),figcaption{display:none}.map text{font-size:12px}</style>' >> zones.html
chromium --headless --no-sandbox --disable-gpu --disable-background-networking --hide-scrollbars \
  --user-data-dir=profile --window-size=640,510 --screenshot="$root/docs/clusters.png" zones.html
