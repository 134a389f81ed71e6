"""A manual that has been read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from wavesim.manual.entries import Entry, Example
from wavesim.manual.semantics import ManualSemantics

# The target that each manual describes in full.
ARCHES = {
    "RDNA3": "gfx1100",
    "RDNA3.5": "gfx1151",
    "RDNA4": "gfx1201",
    "CDNA3": "gfx942",
    "CDNA4": "gfx950",
    "CDNA5": "gfx1250",
}


class Manual(Mapping[str, Entry]):
    """A manual's entries by lower-case mnemonic. Pass it as `semantics=` to run its pseudocode."""

    def __init__(self, name: str, entries: Iterable[Entry], *, fallback: bool = True) -> None:
        self.name, self.arch = name, ARCHES[name]
        self._entries = {entry.mnemonic: entry for entry in entries}
        self.semantics = ManualSemantics(name, self._entries, fallback)

    @property
    def fallbacks(self) -> dict[str, str]:
        """Each mnemonic that has run on its built-in definition so far, with the reason."""
        return dict(self.semantics.fallbacks)

    @property
    def examples(self) -> tuple[Example, ...]:
        return tuple(example for entry in self.values() for example in entry.examples)

    def __getitem__(self, mnemonic: str) -> Entry:
        return self._entries[mnemonic]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"<the {self.name} manual: {len(self)} instructions>"
