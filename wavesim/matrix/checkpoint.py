"""A journal of finished units: a header, then a checksum and a line of JSON for each.

A line that was cut short or damaged is passed over, so only its unit is done again. Lines are only
ever added, and each names its cell by a fingerprint, so cells can come and go between runs.
"""

from __future__ import annotations

import io
import json
import os
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from wavesim import __version__, limits
from wavesim.errors import UsageError
from wavesim.files import FilePath, read_file, write_files
from wavesim.matrix.fingerprints import Fingerprints
from wavesim.matrix.tally import Tally, exactly
from wavesim.matrix.work import Done, Key, Plan

FORMAT, VERSION = "wavesim-matrix-checkpoint", 1


class Checkpoint:
    def __init__(self, path: FilePath, plans: Sequence[Plan]) -> None:
        self.path, self._plans = os.fspath(path), plans
        self._fingerprints = list(map(Fingerprints().of, plans))

    def read(self) -> Iterator[tuple[Key, Tally]]:
        """What earlier runs finished, once each. The file is made if there is none."""
        cells = defaultdict(list)  # a matrix may have one twice
        for number, fingerprint in enumerate(self._fingerprints):
            cells[fingerprint].append(number)
        found, has_records = set[tuple[str, int]](), False
        for fingerprint, unit, tally in self._records():
            has_records = True
            numbers = [n for n in cells.get(fingerprint, ()) if unit < self._plans[n].count]
            if numbers and (fingerprint, unit) not in found:
                found.add((fingerprint, unit))
                yield from (((number, unit), tally) for number in numbers)
        if has_records and not found:
            raise UsageError(
                f"the checkpoint {self.path} belongs to another matrix, or this one has changed",
                hint="name another file, or delete this one to start again. Another compiler is a "
                "change, and so is another version of Python for a reference that is written in it",
            )

    def _records(self) -> Iterator[tuple[str, int, Tally]]:
        data = read_file(self.path, limits.CHECKPOINT_BYTES) if os.path.exists(self.path) else b""
        if not data:
            header = json.dumps({"format": FORMAT, "version": VERSION})
            write_files({self.path: header.encode() + b"\n"})
            return
        lines = io.BytesIO(data)
        self._check_header(lines.readline(4096))
        for line in lines:
            checksum, _, text = line.rstrip().partition(b" ")
            if text and checksum == b"%08x" % zlib.crc32(text):
                with suppress(ValueError, TypeError, KeyError, OverflowError, RecursionError):
                    yield _parsed(json.loads(text))

    def _check_header(self, line: bytes) -> None:
        header: Any = None
        with suppress(ValueError, RecursionError):
            header = json.loads(line)
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise UsageError(f"{self.path} is not a checkpoint", hint="name another file")
        if (version := header.get("version")) != VERSION:
            raise UsageError(
                f"the checkpoint {self.path} has the format version {version!r}, "
                f"and this wavesim reads {VERSION}",
                hint="upgrade wavesim, or name another file",
            )

    def record(self, done: Done) -> None:
        """A unit that could not run is left for the next run, which may have what it lacked."""
        lines = b"".join(self._line(key, tally) for key, tally in done if not tally.error)
        try:
            with open(self.path, "ab") as file:
                file.write(lines)
        except OSError as cause:
            raise UsageError(f"cannot write {self.path}: {cause.strerror}") from None

    def _line(self, key: Key, tally: Tally) -> bytes:
        cell, unit = key
        record = {"cell": self._fingerprints[cell], "unit": unit, "wavesim": __version__}
        text = json.dumps(record | tally.to_plain()).encode()
        # Starting with the line end keeps a record apart from one that a kill has cut short.
        return b"\n%08x %s" % (zlib.crc32(text), text)


def _parsed(record: Any) -> tuple[str, int, Tally]:
    tally = Tally.from_plain(record)
    tally.other_releases = {exactly(str, record["wavesim"])} - {__version__}
    return exactly(str, record["cell"]), exactly(int, record["unit"]), tally
