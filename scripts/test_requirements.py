"""Prints the packages that Tandem and its tests need, a line each."""

from pathlib import Path

import tomllib

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
print(*project["dependencies"], *project["optional-dependencies"]["test"], sep="\n")
