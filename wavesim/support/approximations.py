"""Gathers the approximate instructions that run, however deep in a function they are called."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_open: dict[object, set[str]] = {}  # the gatherings of all threads
_own: ContextVar[object] = ContextVar("gathering", default=None)


def note(mnemonics: Iterable[str]) -> None:
    """A thread that gathers nothing itself may be working for any that does, so all are told."""
    own = _open.get(_own.get())
    for found in _open.copy().values() if own is None else [own]:
        found.update(mnemonics)


@contextmanager
def gathered() -> Iterator[set[str]]:
    key = object()
    found = _open[key] = set()
    token = _own.set(key)
    try:
        yield found
    finally:
        _own.reset(token)
        del _open[key]
        if _own.get() in _open:
            note(found)
