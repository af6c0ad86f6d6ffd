"""Prints the packages that Tandem and its tests need, a line each."""

from pathlib import Path

import tomllib

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
others = (package for package in extras["test"] if package != "tandem-ml[files]")
print(*project["dependencies"], *extras["files"], *others, sep="\n")
