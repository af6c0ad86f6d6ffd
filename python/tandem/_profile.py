"""Where the time and the memory go."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import _core


class Profile:
    """What `profile()` recorded. Print it, once its `with` block has ended."""

    __module__ = "tandem"

    def __init__(self) -> None:
        self._handle: _core.Profile | None = None

    def _finished(self) -> _core.Profile:
        if self._handle is None:
            raise RuntimeError("a profile can be read only after its `with` block")
        return self._handle

    def as_dict(self) -> dict[str, Any]:
        """As `--profile-json` writes it: wall_seconds, compile_seconds, the tree `host`, and the list `device`."""
        content: dict[str, Any] = json.loads(self._finished().json())
        return content

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes a trace that Perfetto opens."""
        self._finished().save_trace(path)

    def __repr__(self) -> str:
        return "<Profile, still running>" if self._handle is None else self._handle.text()


@contextmanager
def profile(expand_graphs: bool = False) -> Iterator[Profile]:
    """Records all of Tandem's work in the process: `with tandem.profile() as p: ...`, and then `print(p)`.

    `expand_graphs` times each kernel of a CUDA graph, which is slower. There is one profile at a time.
    """
    result = Profile()
    _core.start_profile(expand_graphs)
    try:
        yield result
    finally:
        result._handle = _core.finish_profile()
