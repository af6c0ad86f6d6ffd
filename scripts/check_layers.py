#!/usr/bin/env python3
"""Checks the rules on files that docs/architecture.md states, and prints each breach."""

import ast
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The layers from the bottom up, and the folders of each in the same order. "." stands for the layer's own files.
# A folder that is not listed, such as cpu/ within staged/, has the place of the one around it.
LAYERS: dict[str, list[str]] = {
    "core": [".", "profile"],
    "device": ["dialect", "runtime", "memory", "cuda", "opencl", "hardware", "."],
    "matrix": [".", "cpu", "gpu", "operations"],
    "distributed": ["."],
    "optim": [".", "cpu", "gpu", "run", "minimize"],
    "neighbors": [".", "tree", "query", "cpu", "gpu", "batches", "metric", "execute", "builder", "index", "estimates"],
    "spatial": [".", "gpu", "pairs", "match", "places", "dbscan", "spanning_tree", "hdbscan"],
    "nn": ["layers", "fused", "coded", "embed", "staged", "curvature", ".", "pack", "normalized"],
    "io": ["bytes", "cells", "storage", "csv", "arrow", "formats", "table", "result", "."],
    "model": ["preprocess", "store", "index", "error_bars", ".", "export", "train"],
    "report": [".", "compare", "bench", "html"],
    "cli": ["process", "options", "output", "input", "commands", "."],
}
# Lower layers that a layer must nevertheless know nothing of.
UNKNOWN_TO: dict[str, set[str]] = {
    "neighbors": {"optim"},
    "spatial": {"optim"},
    "nn": {"neighbors", "spatial"},
    "io": {"optim", "neighbors", "spatial", "nn"},
}
FRONT_ENDS = ("cli", "examples", "bench", "python")
BACK_ENDS = {"cpu", "gpu"}

INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)', re.MULTILINE)
PRIVATE_PART = re.compile(r"^namespace \{$.*?^\}  // namespace$", re.MULTILINE | re.DOTALL)
# clang-format starts a definition in the first column. This finds a function's name, or a method's class.
DEFINITION = re.compile(
    r"^(?!static|template|using|const\w+ )(?:[\w\[][^=(\n]*?[ &*])??(\w+)(?:::[\w:~]+)?\(", re.MULTILINE
)


class Tree:
    """The C++ files and kernels of a checkout, by their paths from its root."""

    def __init__(self, root: Path) -> None:
        paths = (path for top in ("src", "include", *FRONT_ENDS) for path in sorted((root / top).rglob("*")))
        self.texts = {p.relative_to(root): p.read_text() for p in paths if p.suffix in (".h", ".cpp", ".cl")}

    def includes(self, file: Path) -> Iterator[tuple[int, str, Path | None]]:
        """Each one's line, its text, and its file if that is ours."""
        text = self.texts[file]
        for match in INCLUDE.finditer(text):
            places = (Path(folder, match[2]) for folder in (file.parent, "include", "src", "cli"))
            yield text.count("\n", 0, match.end()) + 1, match[2], next((p for p in places if p in self.texts), None)

    def headers_of(self, source: Path) -> list[Path]:
        """Those of its name, private or public; or else those of its folder's name."""
        layer = "cluster" if layer_of(source) == "distributed" else layer_of(source)
        for path in (source, source.parent):
            folders = (path.parent, Path("include/tandem", layer), Path("include/tandem", layer, "internal"))
            if found := [header for folder in folders if (header := folder / f"{path.stem}.h") in self.texts]:
                return found
        return []

    def modules(self) -> dict[Path, Path]:
        """For each file, the source that stands for it. A header and its sources are one module."""
        module = {file: file for file in self.texts}
        sources = {source: self.headers_of(source) for source in filter(has_header_rule, self.texts)}
        for source in sorted(sources, key=lambda s: all(header.stem != s.stem for header in sources[s])):
            first = next((module[header] for header in sources[source] if module[header] != header), source)
            module.update(dict.fromkeys([source, *sources[source]], first))
        return module


def layer_of(file: Path) -> str:
    name = file.parts[{"src": 1, "include": 2}.get(file.parts[0], 0)]
    return "distributed" if name == "cluster" else name


def folder_of(file: Path) -> str:
    below_layer = file.parts[2 if file.parts[0] == "src" else 1 : -1]
    return below_layer[0] if below_layer else "."


def has_header_rule(file: Path) -> bool:
    """A back end implements the interfaces above it, so its sources need no header of their own."""
    is_source = file.suffix == ".cpp" and file.parts[0] in ("src", "cli") and file.name != "main.cpp"
    return is_source and not BACK_ENDS & set(file.parts)


def objection(file: Path, used: Path) -> str | None:
    """Why `file` may not include `used`. Each is a module's source, or a header that has none."""
    layer, other = layer_of(file), layer_of(used)
    if layer not in LAYERS:
        return None if file.parts[0] in FRONT_ENDS else f"{layer} is not a layer"
    if (
        other not in LAYERS
        or list(LAYERS).index(other) > list(LAYERS).index(layer)
        or other in UNKNOWN_TO.get(layer, ())
    ):
        return f"{layer} must know nothing of {other}"
    if other != layer or "include" in (file.parts[0], used.parts[0]):
        return None
    order, own, needed = LAYERS[layer], folder_of(file), folder_of(used)
    if own not in order or needed not in order:
        return f"the folders of {layer} are {', '.join(order)}"
    return f"{layer}/{own} must know nothing of {layer}/{needed}" if order.index(needed) > order.index(own) else None


def wrong_includes(tree: Tree) -> Iterator[str]:
    module = tree.modules()
    for file in tree.texts:
        top = file.parts[0]
        for line, name, used in tree.includes(file):
            why = None
            if used is None:
                if top == "include" and not re.fullmatch(r"[a-z_]+", name):
                    why = "a public header exposes a third party's"
            elif top != "src" and used.parts[0] == "src":
                why = "only the public headers may be used here"
            elif top == "include" and "internal" in used.parts and "internal" not in file.parts:
                why = "an installed header needs one that is not installed"
            else:
                why = objection(module[file], module[used])
            if why:
                yield f"{file}:{line}: {name}: {why}"


def stray_definitions(tree: Tree) -> Iterator[str]:
    for source in filter(has_header_rule, tree.texts):
        declared = set(re.findall(r"\w+", "".join(tree.texts[header] for header in tree.headers_of(source))))
        text = PRIVATE_PART.sub(lambda part: "\n" * part[0].count("\n"), tree.texts[source])
        for match in DEFINITION.finditer(text):
            if match[1] not in declared and not match[1].isupper():
                line = text.count("\n", 0, match.start()) + 1
                yield f"{source}:{line}: {match[1]}: it is not declared in the header of this file's or folder's name"


def circles(needs: dict[Path, set[Path]]) -> Iterator[str]:
    while True:
        try:
            graphlib.TopologicalSorter(needs).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield f"{circle[0]}:1: these need each other in a circle: {' -> '.join(map(str, circle))}"
            needs[circle[0]].remove(circle[1])


def needs_in_cpp(tree: Tree) -> dict[Path, set[Path]]:
    module = tree.modules()
    needs: dict[Path, set[Path]] = {file: set() for file in module.values()}
    for file in tree.texts:
        needs[module[file]] |= {module[used] for _, _, used in tree.includes(file) if used} - {module[file]}
    return needs


def needs_in_python(root: Path) -> dict[Path, set[Path]]:
    """Imports within functions count too."""
    needs = {}
    for path in sorted((root / "python/tandem").glob("*.py")):
        file = path.relative_to(root)
        imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        names = {node.module or alias.name for node in imports if node.level == 1 for alias in node.names}
        needs[file] = {file.with_stem(name) for name in names}
    return needs


def breaches(root: Path) -> Iterator[str]:
    tree = Tree(root)
    yield from wrong_includes(tree)
    yield from stray_definitions(tree)
    yield from circles(needs_in_cpp(tree))
    yield from circles(needs_in_python(root))


if __name__ == "__main__":
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    sys.exit("\n".join(breaches(root)) or None)
