"""Finding kernels and variables by the names they have in C++ source."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TypeVar

from wavesim.errors import UnknownName

T = TypeVar("T")

_COMPONENT = re.compile(r"L?(\d{1,5})")
_ABI_TAG = re.compile(r"B(\d{1,5})")
_LISTED = 8
_SCOPES = 16  # the most parts of a name that is given without its outer namespaces


def plain_name(symbol: str) -> str:
    """`ns::scale` for `_ZN2ns5scaleIfEEvPT_`: no template arguments and no parameters."""
    if not symbol.startswith("_Z"):
        return symbol.partition("#")[0]
    nested = symbol.startswith("_ZN")
    parts: list[str] = []
    at = 2 + nested
    while (nested or not parts) and (match := _COMPONENT.match(symbol, at)):
        at = match.end() + int(match[1])
        parts.append(symbol[match.end() : at])
        while tag := _ABI_TAG.match(symbol, at):
            at = tag.end() + int(tag[1])
    return "::".join(part for part in parts if not part.startswith("_GLOBAL__N")) or symbol


class Names(Mapping[str, T]):
    """Things by symbol name. A plain name finds one too, if it is the only one so named."""

    def __init__(self, noun: str, items: Iterable[tuple[str, T]]) -> None:
        self._noun = noun
        self._items: dict[str, T] = {}
        counts: dict[str, int] = {}
        for symbol, item in items:
            # Two source files of one program may each have a static kernel of the same name.
            count = counts[symbol] = counts.get(symbol, 0) + 1
            self._items[symbol if count == 1 else f"{symbol}#{count}"] = item

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return f"<{self._noun}s: {_listed(list(self))}>"

    def __getitem__(self, name: str) -> T:
        if not isinstance(name, str):
            raise UnknownName(f"a {self._noun} is found by its name, not by {name!r}")
        if name in self._items:
            return self._items[name]
        found = self._by_plain_name.get(name) or self._by_ending.get(name, [])
        if len(found) == 1:
            return self._items[found[0]]
        if found:
            message = f"{len(found)} {self._noun}s are named {name!r}"
            raise UnknownName(message, hint=f"use one of their symbols: {_listed(found)}")
        raise UnknownName(f"there is no {self._noun} {name!r}", hint=self._hint(name))

    @cached_property
    def _by_plain_name(self) -> dict[str, list[str]]:
        symbols: dict[str, list[str]] = {}
        for symbol in self._items:
            symbols.setdefault(plain_name(symbol), []).append(symbol)
        return symbols

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        """`a::b::c` is also `b::c` and `c`."""
        symbols: dict[str, list[str]] = {}
        for name, found in self._by_plain_name.items():
            parts = name.rsplit("::", _SCOPES)
            for start in range(1, len(parts)):
                symbols.setdefault("::".join(parts[start:]), []).extend(found)
        return symbols

    def _hint(self, name: str) -> str:
        from difflib import get_close_matches

        known = list(self._by_plain_name)
        if close := get_close_matches(name, known, n=1):
            return f"did you mean {close[0]!r}?"
        return f"the module has {_listed(known)}"


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more or "none"
