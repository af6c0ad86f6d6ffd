#!/usr/bin/env bash
# usage: python_environment.sh LINK REQUIREMENTS
# Points LINK at a cached virtual environment with the packages that the text REQUIREMENTS lists, a line each.
set -euo pipefail
requirements=${2:?there are no requirements}
python=$(python3 -c 'import sys; print(sys.base_prefix, sys.version)')
"$(dirname "$0")/cached.sh" "$1" "$python $requirements" bash -c \
  'python3 -m venv "$2" && echo "$1" >"$2/requirements.txt" && "$2/bin/pip" install --quiet -r "$2/requirements.txt"' \
  _ "$requirements"
