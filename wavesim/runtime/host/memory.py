"""Host memory as an address space. Only what is known to be mapped is ever touched."""

from __future__ import annotations

import ctypes
import mmap
import operator
import os
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavesim.errors import UsageError, UsageTypeError
from wavesim.machine.memory.space import AddressSpace, Region

_MAPS = "/proc/self/maps"


class Span(NamedTuple):
    start: int
    end: int
    writable: bool


def host_bytes(start: int, end: int) -> ctypes.Array[ctypes.c_char]:
    return (ctypes.c_char * (end - start)).from_address(start)


class HostSpace(AddressSpace):
    """Regions are made when they are first used, since a process has hundreds of mappings."""

    def __init__(self, spans: Iterable[Span]) -> None:
        super().__init__()
        self.spans = _merged(spans)
        self._starts = [span.start for span in self.spans]
        self._made: dict[Span, Region] = {}

    def _region(self, span: Span) -> Region:
        if span not in self._made:
            data = np.frombuffer(memoryview(host_bytes(span.start, span.end)), np.uint8)
            data.flags.writeable = span.writable
            self._made[span] = Region(span.start, data, f"memory at {span.start:#x}")
        return self._made[span]

    def find(self, address: int, size: int = 1, write: bool = False) -> Region | None:
        span = self.spans[bisect_right(self._starts, address) - 1] if self.spans else None
        if span and span.start <= address <= span.end - size and (span.writable or not write):
            return self._region(span)
        return None

    def read(self, address: int, size: int) -> NDArray[np.uint8] | None:
        """LLVM rounds a wide scalar load up to a power of two, and ignores the extra words."""
        region = self.find(address, size // 2 + 1 if size >= 16 else size)
        if region is None:
            return None
        data = region.data[address - region.base :][:size]
        return data if data.size == size else np.pad(data, (0, size - data.size))

    def all_regions(self) -> list[Region]:
        return list(map(self._region, self.spans))


def _merged(spans: Iterable[Span]) -> list[Span]:
    """An array, or one access, may straddle neighbours."""
    merged: list[Span] = []
    for span in sorted(spans):
        last = merged[-1] if merged else None
        if last and span.start <= last.end and span.writable == last.writable:
            merged[-1] = last._replace(end=max(last.end, span.end))
        elif span.start < span.end:
            merged.append(span)
    return merged


def given_space(ranges: Iterable[tuple[int, int]]) -> HostSpace:
    """The caller vouches for these (address, size) pairs."""
    try:
        return _given_space(frozenset(map(tuple, ranges)))
    except (TypeError, ValueError):
        raise UsageTypeError("valid_mem_ranges must be (address, size) pairs of integers") from None


@lru_cache(maxsize=4)
def _given_space(ranges: frozenset[tuple[int, ...]]) -> HostSpace:
    pairs = [(operator.index(address), operator.index(size)) for address, size in ranges]
    if any(address <= 0 or size < 0 or address + size > 1 << 63 for address, size in pairs if size):
        raise ValueError(ranges)
    return HostSpace(Span(address, address + size, True) for address, size in pairs)


def process_space() -> HostSpace:
    """The process's mappings as they are now."""
    try:
        with open(_MAPS, "rb") as file:
            lines = file.read().splitlines()
    except OSError:
        hint = "pass valid_mem_ranges, with the code, the arguments and every buffer"
        raise UsageError("this system does not list a process's mappings", hint=hint) from None
    return HostSpace(filter(None, map(_readable, lines)))


@lru_cache(maxsize=8192)
def _readable(line: bytes) -> Span | None:
    addresses, permissions, offset, _, _, *name = line.split(maxsplit=5)
    path = name[0] if name else b""
    if permissions[:1] != b"r" or path.startswith(b"[v"):  # reading [vvar] can raise SIGBUS
        return None
    start, end = (int(address, 16) for address in addresses.split(b"-"))
    if path.startswith(b"/") and not path.startswith(b"/dev/"):
        with suppress(OSError):  # and so does a page past the end of a file
            size = os.stat(path).st_size - int(offset, 16)
            end = min(end, start + size + -size % mmap.PAGESIZE)
    return Span(start, end, permissions[1:2] == b"w")
