"""Keeps what was read from a PDF, under the file's content, so that it can be moved or replaced."""

from __future__ import annotations

import json
from dataclasses import astuple

from wavesim import __version__, limits
from wavesim.manual.entries import Entry, Example
from wavesim.support.disk_cache import DiskCache

_RELEASE = f"{__version__}\n".encode()  # another may read the same PDF better

_CACHE = DiskCache("manuals", limits.MANUAL_CACHE_BYTES)


def load(pdf: bytes) -> tuple[str, list[Entry]] | None:
    """The manual's name and entries, or None if they are missing or damaged."""
    body = _CACHE.get(_RELEASE + pdf)
    if body is None:
        return None
    name, rows = json.loads(body)
    return name, [
        Entry(mnemonic, place, code, tuple(Example(m, tuple(i), r, p) for m, i, r, p in worked))
        for mnemonic, place, code, worked in rows
    ]


def store(pdf: bytes, name: str, entries: list[Entry]) -> None:
    _CACHE.put(_RELEASE + pdf, json.dumps([name, [astuple(entry) for entry in entries]]).encode())
