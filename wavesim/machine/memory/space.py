"""The global address space: the caller's arrays, in place, with unmapped gaps between them."""

from __future__ import annotations

from bisect import bisect_right, insort
from math import gcd
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavesim.errors import UsageError, UsageTypeError

# No 32-bit index into 8-byte elements can reach the next buffer. Past a thousand buffers the gaps
# shrink, so that addresses keep fitting the 48 bits of a buffer descriptor.
_WIDE_GAP, _NARROW_GAP, _WIDE_REGIONS = 1 << 36, 1 << 20, 1024
_BASE, _END = attrgetter("base"), attrgetter("end")
_Placed = tuple[int, int, int, bool, str]  # address, offset in a block, size, writable, name


class Region:
    """Contiguous bytes at an address."""

    __slots__ = ("base", "data", "end", "host", "name", "views", "writable")

    def __init__(self, base: int, data: NDArray[np.uint8], name: str) -> None:
        self.base, self.end, self.data, self.name = base, base + data.size, data, name
        self.host: int = data.__array_interface__["data"][0]
        self.writable = data.flags.writeable
        self.views: dict[int, NDArray[Any]] = {1: data}

    def view(self, size: int) -> NDArray[Any]:
        """The bytes as unsigned elements of `size` bytes."""
        view = self.views.get(size)
        if view is None:
            view = self.views[size] = self.data[: self.data.size // size * size].view(f"<u{size}")
        return view


class AddressSpace:
    def __init__(self) -> None:
        self.regions: list[Region] = []

    def copy(self) -> AddressSpace:
        """A space with the same mappings, whose new ones stay its own."""
        other = AddressSpace()
        other.regions = self.regions.copy()
        return other

    def __getstate__(self) -> list[tuple[bytearray, list[_Placed]]]:
        """Copies of the bytes. Regions that alias are kept as parts of one block."""
        blocks: list[tuple[bytearray, list[_Placed]]] = []
        start = 0
        for region in sorted(self.regions, key=attrgetter("host")):
            if not blocks or region.host >= start + len(blocks[-1][0]):
                start = region.host
                blocks.append((bytearray(), []))
            (block, places), offset = blocks[-1], region.host - start
            block.extend(region.data[len(block) - offset :].data)
            places.append((region.base, offset, region.data.size, region.writable, region.name))
        return blocks

    def __setstate__(self, blocks: list[tuple[bytearray, list[_Placed]]]) -> None:
        self.regions = []
        for block, places in blocks:
            for base, offset, size, writable, name in places:
                data = np.frombuffer(block, np.uint8)[offset : offset + size]
                data.flags.writeable = writable
                self.map_at(base, data, name)

    def reserve(self) -> int:
        """An address with nothing mapped above it or near it, for `map_at`."""
        gap = _WIDE_GAP if len(self.regions) < _WIDE_REGIONS else _NARROW_GAP
        top: int = max(map(_END, self.regions), default=0)
        return (top + 2 * gap - 1) // gap * gap

    def map(self, array: NDArray[Any], name: str) -> int:
        """Map an array and give its address. Arrays that overlap keep their distance if they can.

        They alias even where they cannot, since the bytes are shared.
        """
        data = _bytes_of(array, name)
        host: int = data.__array_interface__["data"][0]
        for other in self.regions:
            if host < other.host + other.data.size and other.host < host + data.size:
                base = other.base + host - other.host
                if (base - host) % _alignment_needed(array):
                    continue
                same = (base, base + data.size) == (other.base, other.end)
                if same and other.writable == data.flags.writeable:
                    return base
                if self._has_room(base, host, data.size):
                    return self.map_at(base, data, name)
        return self.map_at(self.reserve(), data, name)

    def _has_room(self, base: int, host: int, size: int) -> bool:
        """Whether every region that these addresses meet has the same bytes there."""
        met = (other for other in self.regions if base < other.end and other.base < base + size)
        return all(other.base - other.host == base - host for other in met)

    def map_at(self, address: int, array: NDArray[Any], name: str) -> int:
        insort(self.regions, Region(address, _bytes_of(array, name), name), key=_BASE)
        return address

    def find(self, address: int, size: int = 1, write: bool = False) -> Region | None:
        """A region that holds all of the bytes, and may be written if that is asked for."""
        regions = self.regions
        for index in range(bisect_right(regions, address, key=_BASE) - 1, -1, -1):
            region = regions[index]
            if address + size <= region.end and (region.writable or not write):
                return region
        return None

    def read(self, address: int, size: int) -> NDArray[np.uint8] | None:
        """The bytes of a scalar load."""
        region = self.find(address, size)
        return None if region is None else region.data[address - region.base :][:size]

    def all_regions(self) -> list[Region]:
        return self.regions

    def nearest(self, address: int) -> Region | None:
        """The region that a stray address was probably meant for."""

        def distance(region: Region) -> int:
            return max(region.base - address, address - region.end + 1, 0)

        region = min(self.all_regions(), key=distance, default=None)
        return region if region and distance(region) <= _WIDE_GAP // 2 else None


def host_alignment(value: object) -> int:
    """An array's, up to 16. Map the best aligned first, and overlapping ones all keep theirs."""
    return gcd(value.__array_interface__["data"][0] if isinstance(value, np.ndarray) else 0, 16)


def _alignment_needed(array: NDArray[Any]) -> int:
    """Scalar loads drop an address's two low bits, and atomics must be aligned."""
    return min(host_alignment(array), max(array.dtype.alignment, 4))


def _bytes_of(array: NDArray[Any], name: str) -> NDArray[np.uint8]:
    if not isinstance(array, np.ndarray):
        raise UsageTypeError(f"{name} must be a NumPy array, not {type(array).__name__}")
    if array.dtype.hasobject:
        raise UsageTypeError(f"{name} holds Python objects, which a kernel cannot read")
    if array.dtype.newbyteorder("<") != array.dtype:
        hint = "convert it with array.astype(array.dtype.newbyteorder('<'))"
        raise UsageError(f"{name} is big-endian, and GPUs are little-endian", hint=hint)
    if not array.flags.c_contiguous:
        hint = "pass np.ascontiguousarray(array), and copy results back from it"
        raise UsageError(f"{name} is not C-contiguous, so it cannot be used in place", hint=hint)
    return np.asarray(array).reshape(-1).view(np.uint8)
