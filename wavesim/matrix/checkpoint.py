"""A journal of finished units: a header, then a line of JSON and its checksum for each.

A line that was cut short or damaged is passed over, so only its unit is done again.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from wavesim import __version__, limits
from wavesim.errors import UsageError
from wavesim.files import FilePath, read_file, write_files
from wavesim.matrix.references import FromManual, NumPy
from wavesim.matrix.tally import Tally
from wavesim.matrix.work import Done, Key, Plan

FORMAT, VERSION = "wavesim-matrix-checkpoint", 1


class Checkpoint:
    def __init__(self, path: FilePath, plans: Iterable[Plan]) -> None:
        self.path = os.fspath(path)
        self._header = {
            "format": FORMAT,
            "version": VERSION,
            "wavesim": __version__,
            "matrix": _fingerprint(plans),
        }

    def read(self) -> Iterator[tuple[Key, Tally]]:
        """What earlier runs finished. The file is made if there is none."""
        data = read_file(self.path, limits.CHECKPOINT_BYTES) if os.path.exists(self.path) else b""
        if not data:
            write_files({self.path: json.dumps(self._header).encode() + b"\n"})
            return
        header, *lines = data.splitlines()
        self._check_header(header)
        for line in lines:
            checksum, _, text = line.partition(b" ")
            if checksum == b"%08x" % zlib.crc32(text):
                with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
                    cell, unit, plain = json.loads(text)
                    yield (int(cell), int(unit)), Tally.from_plain(plain)

    def _check_header(self, line: bytes) -> None:
        header: Any = None
        with suppress(ValueError, RecursionError):
            header = json.loads(line)
        hint = "name another file, or delete this one to start again"
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise UsageError(f"{self.path} is not a checkpoint", hint="name another file")
        for key, problem in {
            "version": f"has the format version {header.get('version')}, and ours is {VERSION}",
            "wavesim": f"was written by wavesim {header.get('wavesim')}, not {__version__}",
            "matrix": "belongs to another matrix, or this one has changed",
        }.items():
            if header.get(key) != self._header[key]:
                raise UsageError(f"the checkpoint {self.path} {problem}", hint=hint)

    def record(self, done: Done) -> None:
        """A unit that could not run is left for the next run, which may have what it lacked."""
        texts = [json.dumps([*key, x.to_plain()]).encode() for key, x in done if not x.error]
        # Starting with the line end keeps a record apart from one that a kill has cut short.
        lines = b"".join(b"\n%08x %s" % (zlib.crc32(text), text) for text in texts)
        try:
            with open(self.path, "ab") as file:
                file.write(lines)
        except OSError as cause:
            raise UsageError(f"cannot write {self.path}: {cause.strerror}") from None


def _fingerprint(plans: Iterable[Plan]) -> str:
    digest, known = hashlib.sha256(), dict[int, str]()
    for plan in plans:
        claim = plan.claim
        digest.update(repr([claim.variant, claim.setting, claim.compare, plan.inputs]).encode())
        for part in (claim.reference, claim.where):
            if id(part) not in known:
                known[id(part)] = hashlib.sha256(ascii(_essence(part, set())).encode()).hexdigest()
            digest.update(known[id(part)].encode())
    return digest.hexdigest()


def _essence(thing: object, seen: set[int]) -> object:
    """What a reference computes with, in a form that is the same in every process.

    Of a function, that is its code, what it closes over, and the functions and numbers that it
    names in its own module.
    """
    if isinstance(thing, NumPy):
        return _essence(thing.function, seen)
    if isinstance(thing, FromManual):
        return [(name, entry.pseudocode) for name, entry in thing.manual.items()]
    if isinstance(thing, np.ndarray):
        return thing.dtype, thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()
    if isinstance(thing, partial):
        return _essence((thing.func, thing.args, *thing.keywords.items()), seen)
    if isinstance(thing, tuple):
        return [_essence(item, seen) for item in thing]
    if isinstance(thing, set | frozenset):
        return sorted(map(repr, thing))
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_names, _essence(thing.co_consts, seen)
    if isinstance(thing, FunctionType) and id(thing) not in seen:
        seen.add(id(thing))
        return _essence(tuple(_parts(thing)), seen)
    return re.sub(r" at 0x\w+", "", repr(thing))


def _parts(function: FunctionType) -> Iterator[object]:
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it has no value yet
            yield cell.cell_contents
    for value in map(function.__globals__.get, function.__code__.co_names):
        is_own = isinstance(value, FunctionType) and value.__globals__ is function.__globals__
        if is_own or isinstance(value, int | float | str | np.generic | np.ndarray):
            yield value
