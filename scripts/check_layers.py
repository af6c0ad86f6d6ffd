#!/usr/bin/env python3
"""Checks the include rules of docs/architecture.md, and prints each line that breaks one."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each layer, with the earlier ones that it must know nothing of.
LAYERS: dict[str, set[str]] = {
    "core": set(),
    "device": set(),
    "matrix": set(),
    "cluster": set(),
    "optim": set(),
    "neighbors": {"optim"},
    "nn": {"neighbors"},
    "io": {"optim", "neighbors", "nn"},
    "model": set(),
    "report": set(),
}
PUBLIC_ONLY = ("include", "cli", "examples", "bench", "python")
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def objection(file: Path, included: str, is_ours: bool) -> str | None:
    """Why `file`, relative to the root, may not include `included`."""
    top = file.parts[0]
    if not is_ours:
        is_standard = re.fullmatch(r"[a-z_]+", included)
        return "a public header exposes a third party's" if top == "include" and not is_standard else None

    is_public = included.startswith("tandem/")
    if included.endswith(".inc"):  # Made by the build.
        return None
    if top in PUBLIC_ONLY and not is_public and "/" in included:
        return "only the public headers may be used here"
    if top not in ("src", "include"):
        return None

    layer = file.parts[2 if top == "include" else 1]
    used = included.removeprefix("tandem/").split("/")[0]
    if layer not in LAYERS or used not in LAYERS:
        return "the folder is not a layer"
    order = list(LAYERS)
    if order.index(used) > order.index(layer) or used in LAYERS[layer]:
        return f"{layer} must know nothing of {used}"
    return None


def violations(root: Path) -> Iterator[str]:
    for folder in ("src", *PUBLIC_ONLY):
        for path in sorted((root / folder).rglob("*")):
            if path.suffix not in (".h", ".cpp", ".cl"):
                continue
            file = path.relative_to(root)
            for number, line in enumerate(path.read_text().splitlines(), 1):
                match = INCLUDE.match(line)
                if match and (why := objection(file, match[2], match[1] == '"' or match[2].startswith("tandem/"))):
                    yield f"{file}:{number}: {match[2]}: {why}"


if __name__ == "__main__":
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    sys.exit("\n".join(violations(root)) or None)
