"""The tensor descriptor that Triton's launcher makes for a GPU with a tensor data mover."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from wavesim.runtime.triton.tensors import Pointer

# The lowest bit of each field, in the four groups end to end. Axes count from the innermost.
_ENABLED, _ADDRESS, _TYPE, _ELEMENT, _PADDED, _INTERVAL, _PAD = 0, 64, 126, 144, 148, 150, 153
_EXTENTS, _STRIDES = (176, 208, 384, 416, 560), (288, 336, 448, 512)
_TILE = (240, 256, 272, 496, 592)


class Descriptor(NamedTuple):
    """All of its `bits` but the address. Up to two axes need only two groups."""

    pointer: Pointer
    bits: int
    size: int

    def at(self, address: int) -> np.void:
        return np.void((self.bits | address << _ADDRESS).to_bytes(self.size, "little"))


def describe(tensor: Any, pointer: Pointer, layout: Mapping[str, Any], waves: int) -> Descriptor:
    """`layout` is what the compiler chose for the tensor's tiles in LDS."""
    element = layout["elem_bits"] // 8
    fields = {_ENABLED: 1, _TYPE: 2, _ELEMENT: element.bit_length() - 1}
    for interval, pad in layout.get("interval_padding_pairs", ()):
        interval, pad = interval * element // 4, pad * element // 4
        if interval and pad:
            fields |= {_PADDED: 1, _INTERVAL: interval.bit_length() - 2, _PAD: pad - 1}
    strides = [stride % (1 << 48) for stride in tensor.strides[-2::-1]]
    fields |= zip(_STRIDES, strides, strict=False)
    fields |= zip(_EXTENTS, tensor.shape[::-1], strict=False)
    fields |= zip(_TILE, _share(layout["block_size"], waves)[::-1], strict=False)
    bits = sum(int(value) << low for low, value in fields.items())
    return Descriptor(pointer, bits, 80 if len(tensor.shape) > 2 else 48)


def _share(block: Sequence[int], waves: int) -> list[int]:
    """A wave's part of a block, whose outer axes are divided first. All are powers of two."""
    shape = []
    for length in block:
        parts = min(length, waves)
        shape.append(length // parts)
        waves //= parts
    return shape
