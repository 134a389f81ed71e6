"""An operand of any type, filled with the patterns that matrices draw."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from wavesim.matrix.datatypes import find_dtype
from wavesim.matrix.patterns import edges, weighted
from wavesim.numerics.lanes import Array
from wavesim.pcode.types import Type


@lru_cache(maxsize=64)
def operand_words(type: Type, position: int, count: int) -> tuple[Array, ...]:
    """`count` values of an operand, a register at a time.

    At the start, positions 0 and 1 together run through every pair of the common edges, and then
    each through all the edges. The rest is random, and weighted towards them.
    """
    element = type.element or type
    if element.width > 64:
        dtype = find_dtype("b32")
    elif element.width < 16:  # few enough for random bits to cover
        dtype = find_dtype("b8")
    else:
        dtype = find_dtype(element.name)
    random = np.random.PCG64([position, dtype.width, dtype.is_float])
    values = weighted(dtype, random, count * (max(type.width, 32) // dtype.width))
    values = values.reshape(count, -1)
    if position < 2:
        common = edges(dtype, extended=False)
        pairs = np.meshgrid(common, common)[position].ravel()
        first = np.concatenate([pairs, edges(dtype)])[: count // 2]
        values[: len(first), 0] = first
    return tuple(word.copy() for word in values.view(np.uint32).T)
