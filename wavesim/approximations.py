"""Gathers the approximate instructions that run, however deep in a function they are called."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_found: ContextVar[set[str] | None] = ContextVar("approximate", default=None)


def note(mnemonics: Iterable[str]) -> None:
    if (found := _found.get()) is not None:
        found.update(mnemonics)


@contextmanager
def gathered() -> Iterator[set[str]]:
    found = set[str]()
    token = _found.set(found)
    try:
        yield found
    finally:
        _found.reset(token)
