"""Keeps what was read from a PDF in the user's cache folder. Any trouble means reading it again."""

from __future__ import annotations

import json
import os
import tempfile
from contextlib import suppress
from dataclasses import astuple
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from wavesim import limits
from wavesim.isa.manual.entries import Entry, Example

VERSION = 1  # rises whenever the format changes, or what the reader makes of a PDF


def path_for(data: bytes) -> Path:
    """A manual is known by its content, so that it can be moved, and a new edition is read anew."""
    folder = os.environ.get("WAVESIM_CACHE") or user_cache_path("wavesim")
    return Path(folder, "manuals", f"{sha256(data).hexdigest()[:32]}-{VERSION}.cache")


def load(path: Path) -> tuple[str, list[Entry]] | None:
    """The manual's name and entries, or None if they are missing or damaged."""
    try:
        with path.open("rb") as file:
            checksum, _, body = file.read(limits.MANUAL_BYTES).partition(b"\n")
        if checksum != _checksum(path, body):
            return None
        name, rows = json.loads(body)
        return name, [
            Entry(mnemonic, place, code, tuple(Example(m, tuple(i), r, p) for m, i, r, p in worked))
            for mnemonic, place, code, worked in rows
        ]
    except (OSError, ValueError, TypeError):
        return None


def store(path: Path, name: str, entries: list[Entry]) -> None:
    body = json.dumps([name, [astuple(entry) for entry in entries]]).encode()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            whole = Path(scratch, path.name)
            whole.write_bytes(_checksum(path, body) + b"\n" + body)
            whole.replace(path)
        oldest_first = sorted(path.parent.glob("*.cache"), key=os.path.getmtime)
        for stale in oldest_first[: -limits.CACHED_MANUALS]:
            stale.unlink()


def _checksum(path: Path, body: bytes) -> bytes:
    return sha256(path.name.encode() + body).hexdigest().encode()
