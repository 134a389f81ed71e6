"""What the HSA runtime and the command processor hand a kernel beside its own arguments."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wavesim.isa.descriptor import USER_SGPRS, Descriptor
from wavesim.isa.features import BufferDescriptor
from wavesim.isa.targets import PRIVATE_BASE, SHARED_BASE
from wavesim.machine.batch import Dim3
from wavesim.machine.host.addresses import BY_HIDDEN_ARGUMENT
from wavesim.machine.memory.space import AddressSpace
from wavesim.toolchain.loader.metadata import Parameter

if TYPE_CHECKING:
    from wavesim.runtime.printer import Printer

_PACKET = struct.Struct("<HH3H2x3IIIQQ16x")
_PACKET_HEADER = 0x1502  # a kernel dispatch, with a barrier and system-wide fences
_QUEUE = struct.pack("<64xII184x", SHARED_BASE >> 32, PRIVATE_BASE >> 32)  # only the apertures

_SWIZZLE = 1 << 31
_SCRATCH_CHANNELS = 0xFAC | (1 << 23)  # all four, and ADD_TID_ENABLE
_SCRATCH_FORMATS = {  # of 32-bit unsigned elements
    BufferDescriptor.GFX9: (4 << 12) | (4 << 15) | (1 << 19),
    BufferDescriptor.GFX10: (20 << 12) | (1 << 24) | (2 << 28),  # resource level 1, and no bounds
}
_INDEX_STRIDES = {32: 2 << 21, 64: 3 << 21}

_AXES = {"x": 0, "y": 1, "z": 2}


class Shape(NamedTuple):
    """The sizes of one launch."""

    grid: Dim3
    block: Dim3
    dimensions: int
    lds_size: int
    scratch_size: int


def map_constant(space: AddressSpace, data: bytes, name: str) -> int:
    return space.map_at(space.reserve(), np.frombuffer(data, np.uint8), name)


def hidden_value(kind: str, shape: Shape, descriptor: Descriptor, space: AddressSpace) -> int:
    """Offsets and remainders are zero, and so are the services we lack, such as enqueue."""
    match kind[:-1]:
        case "hidden_block_count_":
            return shape.grid[_AXES.get(kind[-1], 0)]
        case "hidden_group_size_":
            return shape.block[_AXES.get(kind[-1], 0)]
    match kind:
        case "hidden_grid_dims":
            return shape.dimensions
        case "hidden_dynamic_lds_size":
            return shape.lds_size - descriptor.lds_size
        case "hidden_shared_base":
            return SHARED_BASE >> 32
        case "hidden_private_base":
            return PRIVATE_BASE >> 32
        case "hidden_queue_ptr":
            return map_constant(space, _QUEUE, "the queue")
    return BY_HIDDEN_ARGUMENT.get(kind, 0)


def printer_for(hidden: tuple[Parameter, ...], formats: tuple[str, ...]) -> Printer | None:
    """None for a kernel that cannot reach the host, which then pays nothing for it."""
    if not any(parameter.kind in BY_HIDDEN_ARGUMENT for parameter in hidden):
        return None
    from wavesim.runtime.printer import Printer

    return Printer(formats)


def add_hidden_arguments(
    block: bytearray,
    hidden: tuple[Parameter, ...],
    shape: Shape,
    descriptor: Descriptor,
    space: AddressSpace,
) -> None:
    for parameter in hidden:
        if value := hidden_value(parameter.kind, shape, descriptor, space):
            start, size = parameter.offset, parameter.size
            block[start : start + size] = (value % (1 << 8 * size)).to_bytes(size, "little")


def map_packet(descriptor: Descriptor, shape: Shape, kernarg: int, space: AddressSpace) -> int:
    return map_constant(space, _packet(descriptor, shape, kernarg), "the dispatch packet")


def user_sgprs(
    descriptor: Descriptor,
    shape: Shape,
    arguments: bytes,
    space: AddressSpace,
    *,
    kernarg: int,
    packet: int,
) -> tuple[int, ...]:
    """The values from s0 upward, given the addresses of the arguments and the dispatch packet."""
    words: list[int] = []
    for field in descriptor.user_sgprs:
        match field:
            case "kernarg_segment_ptr":
                value = kernarg
            case "dispatch_ptr":
                value = packet
            case "queue_ptr":
                value = map_constant(space, _QUEUE, "the queue")
            case "private_segment_buffer":
                last = _SCRATCH_CHANNELS | _INDEX_STRIDES[descriptor.wave_size]
                last |= _SCRATCH_FORMATS.get(descriptor.target.buffer_descriptor, 0)
                value = (_SWIZZLE << 32) | (0xFFFFFFFF << 64) | (last << 96)
            case "private_segment_size":
                value = shape.scratch_size
            case _:  # the dispatch id, and the base of scratch: each wave's own starts at 0
                value = 0
        words += [(value >> (32 * word)) & 0xFFFFFFFF for word in range(USER_SGPRS[field])]
    if preload := descriptor.preload:
        words += struct.unpack_from(f"<{len(preload)}I", arguments, 4 * preload.start)
    return tuple(words)


def _packet(descriptor: Descriptor, shape: Shape, kernarg: int) -> bytes:
    items = (groups * size for groups, size in zip(shape.grid, shape.block, strict=True))
    segments = shape.scratch_size, shape.lds_size
    return _PACKET.pack(
        _PACKET_HEADER,
        shape.dimensions,
        *shape.block,
        *items,
        *segments,
        descriptor.address,
        kernarg,
    )
