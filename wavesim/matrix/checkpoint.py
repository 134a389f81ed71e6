"""A journal of finished units: a header, then a checksum and a line of JSON for each.

A line that was cut short or damaged is passed over, so only its unit is done again. Lines are only
ever added, so cells can come and go between runs. A line counts only if its cell's definition, its
machine code and the software that ran it are all shown to be as they were.
"""

from __future__ import annotations

import hashlib
import io
import json
import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

from wavesim import __version__, limits
from wavesim.errors import UsageError
from wavesim.matrix.checking import Checker
from wavesim.matrix.fingerprints import Opaque, fingerprints
from wavesim.matrix.results import cell_id
from wavesim.matrix.sources import Present, Source, loaded
from wavesim.matrix.tally import Tally, exactly
from wavesim.matrix.work import Done, Key, Plan
from wavesim.support.files import FilePath, read_file, write_files

FORMAT, VERSION = "wavesim-matrix-checkpoint", 1


class _Record(NamedTuple):
    fingerprint: str
    cell_id: str
    unit: int
    release: str
    software: str  # the name of a list of sources, which some records hold; none before 0.2.0
    tally: Tally


class Checkpoint:
    def __init__(self, path: FilePath, plans: Sequence[Plan]) -> None:
        self.path, self._plans = os.fspath(path), plans
        self.stale: dict[Key, str] = {}  # after `read`: why a unit's record did not count
        self._fingerprints = list(fingerprints(plans))
        self.matrix = hashlib.sha256(repr(self._fingerprints).encode()).hexdigest()
        self._ids = list(map(_id_of, plans))
        self._present, self._software = Present(), dict[str, frozenset[Source]]()
        self._uses = Counter[str]()
        self._code_of, self._change_in = cache(self._built), cache(self._change)

    def read(self) -> Iterator[tuple[Key, Tally]]:
        """What earlier runs finished and is current, once each. The file is made if need be."""
        cells = defaultdict(list)  # several may share an id
        for number, name in enumerate(self._ids):
            cells[name].append(number)
        records, found = list(self._records()), set[Key]()
        if releases := sorted({record.release for record in records if not record.software}):
            reason = f"wavesim {releases[-1]} did not record what its work rested on"
            self.stale = {(number, 0): reason for number in range(len(self._plans))}
        known = set(self._fingerprints)
        for record in records:
            for number in cells.get(record.cell_id, ()):
                key = number, record.unit
                fingerprint = record.fingerprint
                is_others = fingerprint in known and fingerprint != self._fingerprints[number]
                if key in found or is_others or record.unit >= self._plans[number].count:
                    continue
                if objection := self._objection(record, number):
                    self.stale[key] = objection
                else:
                    found.add(key)
                    yield key, record.tally

    def _objection(self, record: _Record, cell: int) -> str | None:
        if isinstance(opaque := self._fingerprints[cell], Opaque):
            return f"its subject, reference or `where` {opaque}"
        if record.tally.outside:
            return f"a subject, reference or `where` {record.tally.outside}, which may have changed"
        if change := self._change_in(record.software):
            return change
        if record.fingerprint != self._fingerprints[cell]:
            return "its definition, or a value that one of its Python functions uses, has changed"
        return None if record.tally.code == self._code_of(cell) else "its machine code has changed"

    def _change(self, software: str) -> str | None:
        if software not in self._software:
            return "the record of its software is damaged"
        changes = map(self._present.change, sorted(self._software[software]))
        return next(filter(None, changes), None)

    def _built(self, cell: int) -> str | None:
        with suppress(Exception):  # running it will report that
            return Checker(self._plans[cell].claim).code
        return None

    def _records(self) -> Iterator[_Record]:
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
                    yield self._parsed(json.loads(text))

    def _parsed(self, plain: Any) -> _Record:
        tally = Tally.from_plain(plain)
        if "sources" in plain:
            rows = ((exactly(str, x) for x in row) for row in plain["sources"])
            sources = frozenset(Source(*row) for row in rows)
            self._software[_name_of(sources)] = sources
        return _Record(
            fingerprint=exactly(str, plain["cell"]),
            cell_id=exactly(str, plain.get("id", "")),
            unit=exactly(int, plain["unit"]),
            release=exactly(str, plain["wavesim"]),
            software=exactly(str, plain.get("software", "")),
            tally=tally,
        )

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
        ours = loaded(with_script=True)
        finished = ((key, tally) for key, tally in done if not tally.error)
        lines = b"".join(self._line(key, tally, ours | tally.sources) for key, tally in finished)
        try:
            with open(self.path, "ab") as file:
                file.write(lines)
        except OSError as cause:
            raise UsageError(f"cannot write {self.path}: {cause.strerror}") from None

    def _line(self, key: Key, tally: Tally, sources: frozenset[Source]) -> bytes:
        (cell, unit), software = key, _name_of(sources)
        name = "" if isinstance(self._fingerprints[cell], Opaque) else self._fingerprints[cell]
        record: dict[str, Any] = {"cell": name, "id": self._ids[cell]}
        record |= {"unit": unit, "wavesim": __version__, "software": software}
        self._uses[software] += 1
        # The list is long, so only its 1st, 2nd, 4th... record has it: enough to outlast damage.
        if self._uses[software].bit_count() == 1:
            record["sources"] = sorted(sources)
        text = json.dumps(record | tally.to_plain()).encode()
        # Starting with the line end keeps a record apart from one that a kill has cut short.
        return b"\n%08x %s" % (zlib.crc32(text), text)


@lru_cache(maxsize=8)
def _name_of(sources: frozenset[Source]) -> str:
    return hashlib.sha256(json.dumps(sorted(sources)).encode()).hexdigest()[:32]


def _id_of(plan: Plan) -> str:
    variant, setting = plan.claim.variant, plan.claim.setting
    build = variant.level, variant.compiler, variant.selector
    return cell_id(variant.name, variant.dtype, build, setting.arch, setting.mode)
