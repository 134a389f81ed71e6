"""Notices when a user's function gets something from outside Python: a file, a process, a library.

No record can show that it would get the same again, so a checkpoint does not count such work.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from wavesim.matrix.sources import is_library

# The starts of Python's audit events.
_EVENTS = (
    *("os.listdir", "os.scandir", "os.system", "os.fork", "os.posix_spawn", "os.spawn"),
    *("subprocess.", "ctypes.dl", "sqlite3.", "socket.", "builtins.input"),
)
# By matrix, for the life of the process: a function may keep what it got, and give it to others.
_seen: dict[str, list[str]] = {}
_matrix = ContextVar[list[str] | None]("what a matrix has used", default=None)
_calling = ContextVar("in a user's function", default=False)


@contextmanager
def noting(matrix: str) -> Iterator[list[str]]:
    """The list will have the first thing that any `watched` function of this matrix used."""
    _add_hook()
    token = _matrix.set(seen := _seen.setdefault(matrix, []))
    try:
        yield seen
    finally:
        _matrix.reset(token)


def watched(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: object) -> Any:
        token = _calling.set(True)
        try:
            return function(*arguments)
        finally:
            _calling.reset(token)

    return call


@cache
def _add_hook() -> None:
    """Python cannot remove it, so only runs with a checkpoint add it."""
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if not _calling.get() or (seen := _matrix.get()) != []:
        return
    if event == "open" and not isinstance(arguments[0], int) and not arguments[2] & os.O_WRONLY:
        path = os.fsdecode(arguments[0])
        use = None if is_library({"__file__": path}) else f"reads {path}"
    else:
        use = f"calls {event}" if event.startswith(_EVENTS) else None
    if use and not sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
        seen.append(use)
