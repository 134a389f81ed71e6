"""The variables that a cell magic sets. One that it fails to set must not pass for its result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from wavesim.debug import Trace

Namespace = dict[str, Any]


class Results:
    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self._given: Namespace = {}  # tells an earlier cell's result from the user's own value
        self._owed: set[str] = set()

    def promise(self, names: Iterable[str | None], *, inputs: Iterable[str] = ()) -> None:
        """Say what this cell is about to set. An input is never deleted."""
        self._owed.update(filter(None, names))
        for name in self._owed.intersection(inputs):
            self._given.pop(name, None)

    def give(self, name: str | None, value: object) -> None:
        if name:
            self.namespace[name] = self._given[name] = value
            self._owed.discard(name)

    def is_earlier_result(self, name: str) -> bool:
        value = self.namespace.get(name)
        return isinstance(value, Trace) or (name in self._given and self._given[name] is value)

    def release(self) -> None:
        """Let go of the values that the user has deleted or replaced."""
        self._given = {n: v for n, v in self._given.items() if self.namespace.get(n) is v}

    @contextmanager
    def of_cell(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            for note in self._settle():
                error.add_note(note)
            raise
        for note in self._settle():
            print(note)

    def _settle(self) -> list[str]:
        notes = []
        for name in sorted(self._owed & self.namespace.keys()):
            if self.is_earlier_result(name):
                del self.namespace[name]
                notes.append(f"this cell did not set {name}, so its earlier result was deleted")
            else:
                notes.append(f"this cell did not set {name}, which keeps its earlier value")
        self._owed.clear()
        return notes
