"""The global address space: the caller's arrays, in place, with unmapped gaps between them."""

from __future__ import annotations

from collections.abc import Callable
from math import gcd
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavesim.errors import UsageError, UsageTypeError
from wavesim.support.intervals import Intervals

# No 32-bit index into 8-byte elements can reach the next buffer. Past a thousand buffers the gaps
# shrink, so that addresses keep fitting the 48 bits of a buffer descriptor.
_WIDE_GAP, _NARROW_GAP, _WIDE_REGIONS = 1 << 36, 1 << 20, 1024
_BASE = attrgetter("base")
_Placed = tuple[int, int, int, bool, "Name"]  # address, offset in a block, size, writable, name


class LateName:
    """A name that is slow to find out, and that only an error needs."""

    def __init__(self, find: Callable[[], str]) -> None:
        self._find = find

    def __str__(self) -> str:
        return self._find()


Name = str | LateName


class Region:
    """Contiguous bytes at an address."""

    __slots__ = ("base", "data", "end", "host", "name", "views", "writable")

    def __init__(self, base: int, data: NDArray[np.uint8], name: Name) -> None:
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


class _Layer:
    """Regions by their addresses, and by the host's."""

    def __init__(self) -> None:
        self.by_base: Intervals[Region] = Intervals()
        self.by_host: Intervals[Region] = Intervals()

    def add(self, region: Region) -> None:
        self.by_base.add(region.base, region.end, region)
        self.by_host.add(region.host, region.host + region.data.size, region)


class AddressSpace:
    """Copies share the regions that have settled, so a launch does not pay for its module's."""

    def __init__(self) -> None:
        self._own, self._settled = _Layer(), _Layer()
        self._top = 0

    @property
    def regions(self) -> list[Region]:
        return sorted(self._settled.by_base.items + self._own.by_base.items, key=_BASE)

    def copy(self) -> AddressSpace:
        """A space with the same mappings, whose new ones stay its own."""
        other = AddressSpace()
        other._settled, other._top = self._settled, self._top
        for region in self._own.by_base.items:
            other._own.add(region)
        return other

    def settle(self) -> None:
        """Make later copies cheap."""
        layer, old = _Layer(), self._settled
        layer.by_base, layer.by_host = old.by_base.copy(), old.by_host.copy()
        for region in self._own.by_base.items:
            layer.add(region)
        self._settled, self._own = layer, _Layer()

    def detached(self) -> AddressSpace:
        """A space with the same addresses, and bytes of its own."""
        other = AddressSpace()
        other.__setstate__(self._blocks(lambda name: name))  # a late name stays late
        return other

    def __getstate__(self) -> list[tuple[bytearray, list[_Placed]]]:
        return self._blocks(str)

    def _blocks(self, kept: Callable[[Name], Name]) -> list[tuple[bytearray, list[_Placed]]]:
        """Copies of the bytes. Regions that alias are kept as parts of one block."""
        blocks: list[tuple[bytearray, list[_Placed]]] = []
        start = 0
        for region in sorted(self.regions, key=attrgetter("host")):
            if not blocks or region.host >= start + len(blocks[-1][0]):
                start = region.host
                blocks.append((bytearray(), []))
            (block, places), offset = blocks[-1], region.host - start
            block.extend(region.data[len(block) - offset :].data)
            places.append(
                (region.base, offset, region.data.size, region.writable, kept(region.name))
            )
        return blocks

    def __setstate__(self, blocks: list[tuple[bytearray, list[_Placed]]]) -> None:
        AddressSpace.__init__(self)
        for block, places in blocks:
            for base, offset, size, writable, name in places:
                data = np.frombuffer(block, np.uint8)[offset : offset + size]
                data.flags.writeable = writable
                self.map_at(base, data, name)

    def reserve(self) -> int:
        """An address with nothing mapped above it or near it, for `map_at`."""
        count = len(self._own.by_base.items) + len(self._settled.by_base.items)
        gap = _WIDE_GAP if count < _WIDE_REGIONS else _NARROW_GAP
        return (self._top + 2 * gap - 1) // gap * gap

    def map(self, array: NDArray[Any], name: Name) -> int:
        """Map an array and give its address. Arrays that overlap keep their distance if they can.

        They alias even where they cannot, since the bytes are shared.
        """
        data = _bytes_of(array, name)
        host: int = data.__array_interface__["data"][0]
        layers, end = (self._settled, self._own), host + data.size
        overlapping = [other for layer in layers for other in layer.by_host.meeting(host, end)]
        for other in sorted(overlapping, key=_BASE):
            base = other.base + host - other.host
            if (base - host) % _alignment_needed(array):
                continue
            same = (base, base + data.size) == (other.base, other.end)
            if same and other.writable == data.flags.writeable:
                return base
            if self._has_room(base, host, data.size):
                return self._add(Region(base, data, name))
        return self._add(Region(self.reserve(), data, name))

    def _has_room(self, base: int, host: int, size: int) -> bool:
        """Whether every region that these addresses meet has the same bytes there."""
        return all(
            other.base - other.host == base - host
            for layer in (self._settled, self._own)
            for other in layer.by_base.meeting(base, base + size)
        )

    def map_at(self, address: int, array: NDArray[Any], name: Name) -> int:
        return self._add(Region(address, _bytes_of(array, name), name))

    def map_at_host(self, array: NDArray[Any], name: str) -> int:
        """Map an array at the address that it has in this process."""
        region = Region(array.__array_interface__["data"][0], _bytes_of(array, name), name)
        if not self._has_room(region.base, region.host, region.data.size):
            raise UsageError(f"the address of {name}, {region.host:#x}, is taken on the device")
        if region.base < _WIDE_GAP * _WIDE_REGIONS:
            return self._add(region)
        self._own.add(region)  # `reserve` stays below it, since above there may be no room
        return region.base

    def _add(self, region: Region) -> int:
        self._own.add(region)
        self._top = max(self._top, region.end)
        return region.base

    def find(self, address: int, size: int = 1, write: bool = False) -> Region | None:
        """A region that holds all of the bytes, and may be written if that is asked for."""
        for layer in (self._own, self._settled):
            for region in layer.by_base.spanning(address, address + size):
                if region.writable or not write:
                    return region
        return None

    def read(self, address: int, size: int) -> NDArray[np.uint8] | None:
        """The bytes of a scalar load."""
        region = self.find(address, size)
        return None if region is None else region.data[address - region.base :][:size]

    def all_regions(self) -> list[Region]:
        return self.regions

    def nearest(self, address: int) -> Region | None:
        """The region that a stray address was probably meant for, unless it is nearer to null."""

        def distance(region: Region) -> int:
            return max(region.base - address, address - region.end + 1, 0)

        region = min(self.all_regions(), key=distance, default=None)
        return region if region and distance(region) <= min(_WIDE_GAP // 2, address) else None


def host_alignment(value: object) -> int:
    """An array's, up to 16. Map the best aligned first, and overlapping ones all keep theirs."""
    return gcd(value.__array_interface__["data"][0] if isinstance(value, np.ndarray) else 0, 16)


def _alignment_needed(array: NDArray[Any]) -> int:
    """Scalar loads drop an address's two low bits, and atomics must be aligned."""
    return min(host_alignment(array), max(array.dtype.alignment, 4))


def _bytes_of(array: NDArray[Any], name: Name) -> NDArray[np.uint8]:
    if not isinstance(array, np.ndarray):
        raise UsageTypeError(f"{name} must be a NumPy array, not {type(array).__name__}")
    if array.dtype.hasobject:
        raise UsageTypeError(f"{name} holds Python objects, which a kernel cannot read")
    if array.dtype.newbyteorder("<") != array.dtype:
        hint = "convert it with array.astype(array.dtype.newbyteorder('<'))"
        raise UsageError(f"{name} is big-endian, and GPUs are little-endian", hint=hint)
    if not array.flags.c_contiguous:
        hint = "pass np.ascontiguousarray(array) or tensor.contiguous(), and copy results back"
        raise UsageError(f"{name} is not C-contiguous, so it cannot be used in place", hint=hint)
    return np.asarray(array).reshape(-1).view(np.uint8)
