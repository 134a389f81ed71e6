"""A manual that has been read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from wavesim.manual.entries import Entry, Example

# The target that each manual describes in full.
ARCHES = {
    "RDNA3": "gfx1100",
    "RDNA3.5": "gfx1151",
    "RDNA4": "gfx1201",
    "CDNA3": "gfx942",
    "CDNA4": "gfx950",
}


class Manual(Mapping[str, Entry]):
    """A manual's entries by lower-case mnemonic."""

    def __init__(self, name: str, entries: Iterable[Entry], *, fallback: bool = True) -> None:
        self.name, self.arch, self.fallback = name, ARCHES[name], fallback
        self._entries = {entry.mnemonic: entry for entry in entries}

    @property
    def examples(self) -> tuple[Example, ...]:
        return tuple(example for entry in self.values() for example in entry.examples)

    def __getitem__(self, mnemonic: str) -> Entry:
        return self._entries[mnemonic]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
