"""Results kept in the user's cache folder. Any trouble with it only means doing the work again."""

from __future__ import annotations

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from wavesim.errors import WavesimError
from wavesim.support.files import read_file, write_files


class DiskCache:
    """Bytes by key, checksummed, of which the newest `capacity` bytes are kept."""

    def __init__(self, name: str, capacity: int) -> None:
        self.name, self.capacity = name, capacity

    def get(self, key: bytes) -> bytes | None:
        path = self._path(key)
        try:
            checksum, _, body = read_file(path, self.capacity).partition(b"\n")
        except WavesimError:
            return None
        return body if checksum == _checksum(path, body) else None

    def put(self, key: bytes, body: bytes) -> None:
        path = self._path(key)
        entry = _checksum(path, body) + b"\n" + body
        if len(entry) <= self.capacity:  # or it would push out all the others, and then itself
            with suppress(OSError, WavesimError):
                path.parent.mkdir(parents=True, exist_ok=True)
                write_files({str(path): entry})
                self._trim(path.parent)

    def _trim(self, folder: Path) -> None:
        """Other processes may be doing the same. One that was killed may have left a part."""
        entries = []
        for path in folder.iterdir():
            if path.suffix in (".cache", ".part"):
                with suppress(OSError):
                    entries.append((path.stat(), path))
        room = self.capacity
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            if (room := room - status.st_size) < 0:
                with suppress(OSError):
                    path.unlink()

    def _path(self, key: bytes) -> Path:
        folder = os.environ.get("WAVESIM_CACHE") or user_cache_path("wavesim")
        return Path(folder, self.name, f"{sha256(key).hexdigest()[:32]}.cache")


def _checksum(path: Path, body: bytes) -> bytes:
    return sha256(path.name.encode() + body).hexdigest().encode()
