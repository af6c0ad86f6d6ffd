#!/usr/bin/env python3
"""Runs clang-tidy on a build's sources, but not on one that has passed with the same text, headers and settings."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


@functools.cache
def digest(path: Path) -> str:
    """The checkout's own path is left out, so that other checkouts share the result."""
    return hashlib.sha256(path.read_bytes().replace(bytes(ROOT), b"")).hexdigest()


def files_read_by(entry: dict[str, str]) -> list[Path]:
    """The source and every header that it includes, as its compiler lists them."""
    command = shlex.split(entry["command"])
    output = command.index("-o")
    del command[output : output + 2]
    rule = subprocess.check_output([*command, "-M", "-w"], cwd=entry["directory"], text=True)
    return [Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]


def passes(entry: dict[str, str], tidy: list[str], settings: str, passed: Path) -> bool:
    inputs = [settings, entry["command"].replace(str(ROOT), ""), *map(digest, files_read_by(entry))]
    record = passed / hashlib.sha256("\n".join(inputs).encode()).hexdigest()
    if record.exists():
        return True
    done = subprocess.run([*tidy, entry["file"]], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        print(re.sub(r"(?m)^\d+ warnings? generated.\n", "", done.stdout), end="", flush=True)
        return False
    record.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clang_tidy")
    parser.add_argument("build", type=Path, help="a folder with compile_commands.json")
    parser.add_argument("--checks", default="", help="changes to those of .clang-tidy")
    parser.add_argument("--containing", default="", help="only the sources with a line that matches this pattern")
    arguments = parser.parse_args()

    tidy = [arguments.clang_tidy, "--quiet", "-p", str(arguments.build), f"--checks={arguments.checks}"]
    version = subprocess.check_output([arguments.clang_tidy, "--version"], text=True)
    settings = version + subprocess.check_output([*tidy, "--dump-config"], cwd=ROOT, text=True)
    passed = Path(os.environ["TANDEM_BUILD_CACHE"], "tidy")
    passed.mkdir(parents=True, exist_ok=True)

    entries = [
        entry
        for entry in json.loads((arguments.build / "compile_commands.json").read_text())
        if "/site-packages/" not in entry["file"]
        and Path(entry["file"]).name != "kernel_files.cpp"
        and re.search(arguments.containing, Path(entry["file"]).read_text(), re.MULTILINE)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: passes(entry, tidy, settings, passed), entries))
    print(f"clang-tidy: {sum(results)} of {len(results)} sources in {arguments.build} pass")
    return 0 if all(results) and (results or arguments.containing) else 1


if __name__ == "__main__":
    sys.exit(main())
