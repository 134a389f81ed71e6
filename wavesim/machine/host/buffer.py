"""The printf buffer of OpenCL, and of HIP with -mprintf-kind=buffered.

It starts with the count of bytes in use and its size. A lane claims a record by compare-and-swap
on the count, which would take as many rounds as there are lanes. Here the count reads as zero, a
swap from zero fails and tells each lane a place of its own, and a swap from that place succeeds.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from wavesim import limits
from wavesim.machine.host.printf import Arguments, padded_arguments, string_arguments
from wavesim.machine.host.transcript import Transcript, Turn
from wavesim.machine.memory.access import Atomic, Reach, Words
from wavesim.machine.memory.global_memory import GlobalMemory
from wavesim.machine.memory.space import AddressSpace
from wavesim.numerics.lanes import Array

_HEADER = 8
_HASHED = 2  # in the first word of HIP's record: the format's hash stands in for its text
_ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "v": "\v", "72": ":"}
_ESCAPE = re.compile(r"\\([abfnrv]|72)")


class Formats:
    """The entries of amdhsa.printf. One that is damaged is left out."""

    def __init__(self, entries: Sequence[str]) -> None:
        self.by_hash: dict[int, bytes] = {}  # HIP's
        self.by_number: dict[int, tuple[bytes, list[int]]] = {}  # OpenCL's, with their sizes
        for entry in entries:
            with suppress(ValueError):
                self._add(entry)

    def _add(self, entry: str) -> None:
        number, _, rest = entry.split(":", 2)
        if int(number) == 0:
            digest, _, template = rest.partition(",")
            self.by_hash[int(digest, 16)] = template.encode()
            return
        *sizes, template = rest.split(":")
        template = _ESCAPE.sub(lambda match: _ESCAPES[match[1]], template)
        self.by_number[int(number)] = template.encode(), list(map(int, sizes))


class Record(NamedTuple):
    turn: Turn
    start: int
    end: int


class PrintfBuffer:
    """Its accesses give addresses from its start."""

    def __init__(self, formats: Formats, transcript: Transcript) -> None:
        self._formats, self._transcript = formats, transcript
        self.size = limits.PRINTF_ARGUMENT_BYTES
        self._data = np.zeros(self.size, np.uint8)
        self._data.view("<u4")[1] = self.size
        self._memory = GlobalMemory(AddressSpace())
        self._memory.space.map_at(0, self._data, "the printf buffer")
        self._written = np.zeros(self.size // 4, bool)  # for each dword
        self._records: list[Record] = []
        self._used = _HEADER  # anything but zero

    def load(self, at: Reach) -> Words:
        return self._memory.load(at)

    def store(self, at: Reach, words: Words) -> None:
        self._memory.store(at, words)
        starts = at.picked().take(at.offset)
        for offset in {*range(0, at.size, 4), at.size - 1}:
            self._written[(starts + offset) // 4] = True

    def atomic(self, at: Reach, atomic: Atomic) -> Array:
        picked = at.picked()
        if len(atomic.operands) != 2 or picked.take(at.offset).any():
            return self._memory.atomic(at, atomic)
        # The new count is the greater, whichever order the target gives them in.
        first, second = (picked.take(operand).astype(np.int64) for operand in atomic.operands)
        found, wanted = np.minimum(first, second), np.maximum(first, second)
        if (asks := found == 0).any():
            slots = picked.take(at.owner.slots[:, None])[asks]
            lanes = picked.take(np.arange(at.active.wave_size)[None])[asks]
            found[asks] = self._allot(slots, lanes, wanted[asks])
        return picked.put(found.astype(f"u{at.size}"))

    def _allot(self, slots: Array, lanes: Array, sizes: Array) -> Array:
        """Each lane's place. One that does not fit gets the buffer's end, and gives up."""
        ends = self._used + np.cumsum(sizes + -sizes % 4)
        starts: Array = ends - (sizes + -sizes % 4)
        count = int(np.searchsorted(ends, self.size - _HEADER, "right"))
        if self._transcript.is_full:
            count = 0
        if count:
            turns = self._transcript.turns(slots[:count].tolist(), lanes[:count].tolist())
            spans = (edge[:count] + _HEADER for edge in (starts, starts + sizes))
            self._records += map(Record, turns, *(span.tolist() for span in spans))
            self._used = int(ends[count - 1])
        self._transcript.allowance.has_dropped |= count < len(sizes)
        starts[count:] = self.size
        return starts

    def drain(self, all_ended: bool) -> None:
        """Print the records. While waves run, those that they have yet to fill in stay."""
        unfinished = []
        for record in self._records:
            if self._transcript.is_full:
                break
            try:
                self._transcript.print(record.turn, *self._read(record, all_ended))
            except _Unfilled:
                unfinished.append(record)
        self._records = unfinished

    def _read(self, record: Record, is_filled: bool) -> tuple[bytes, Arguments]:
        data = self._data[record.start : record.end].tobytes()
        written = self._written[record.start // 4 : -(-record.end // 4)].tolist()
        first = int.from_bytes(data[:4], "little")
        if not written[0]:
            raise _Unfilled
        if not self._formats.by_hash:
            template, sizes = self._formats.by_number.get(first, (b"", []))
            edges = _edges(data, sizes, string_arguments(template), written)
            return template, _sized_arguments(data, edges, written, is_filled)
        if not (is_filled or all(written[1::2])):  # the others may be padding
            raise _Unfilled
        arguments = padded_arguments(data[4:])
        template = arguments(not first & _HASHED) or b""
        if first & _HASHED:
            template = self._formats.by_hash.get(int.from_bytes(template, "little"), b"")
        return template, arguments


class _Unfilled(Exception):
    """A lane has claimed a record, but has not stored all of it."""


def _edges(
    data: bytes, sizes: list[int], strings: frozenset[int], written: list[bool]
) -> list[int]:
    """Where each of OpenCL's arguments starts, and where the last ends.

    LLVM counts the NUL after a string of 4n characters, but leaves no room for it, so all that
    follows is a dword early. We take the shortest reading that covers what the lane wrote.
    """
    readings = {4: [4]}  # by their ends
    for position, size in enumerate(sizes):
        longer: dict[int, list[int]] = {}
        for start, edges in readings.items():
            ends = [start + size]
            if position in strings and size > 4:
                last = start + size - 4
                if last > len(data) or 0 in data[start:last]:
                    continue
                ends = [last, *ends] if data[last + 3 : last + 4] == b"\0" else [last]
            for end in ends:
                longer.setdefault(end, [*edges, end])
        readings = longer
    used = 4 * (len(written) - written[::-1].index(True))
    covering = [end for end in readings if end >= used]
    return readings[min(covering)] if covering else list(accumulate(sizes, initial=4))


def _sized_arguments(
    data: bytes, edges: list[int], written: list[bool], is_filled: bool
) -> Arguments:
    spans = pairwise(edges)

    def take(is_string: bool) -> bytes | None:
        start, end = next(spans, (0, 0))
        if not 0 < start < min(end, len(data)):
            return None
        if not (is_filled or written[start // 4]):
            raise _Unfilled
        return data[start:end]

    return take
