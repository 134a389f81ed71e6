"""Edge and random inputs for an operand of any type."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import Any

import numpy as np

from wavesim.numerics.formats import FORMATS, FloatFormat
from wavesim.numerics.lanes import Array
from wavesim.pcode.types import Type, integer


@lru_cache(maxsize=64)
def operand_words(type: Type, position: int, count: int) -> tuple[Array, ...]:
    """`count` values of an operand, a register at a time.

    At the start, positions 0 and 1 together run through every pair of edges. After that each
    element is on its own an edge, random bits, or an ordinary number.
    """
    element = type.element or type
    if element.width > 64:
        element = integer("b", 32)
    elif element.width < 16:  # few enough for random bits to cover
        element = integer("b", 8)
    random = np.random.default_rng([position, element.width, element.is_float])
    shape = (count, max(type.width, 32) // element.width)
    edges = _edges(element)
    kinds = [random.choice(edges, shape), _bits(random, element.width, shape)]
    kinds.append(_ordinary(random, element, shape))
    values = np.choose(random.choice(3, shape, p=[0.45, 0.25, 0.3]), kinds)
    if position < 2:
        pairs = np.arange(min(len(edges) ** 2, count // 2))
        values[: len(pairs), 0] = edges[pairs // len(edges) ** position % len(edges)]
    words = np.ascontiguousarray(values.astype(f"<u{element.width // 8}")).view("<u4")
    return tuple(word.astype(np.uint32) for word in words.T)


def _bits(random: np.random.Generator, width: int, shape: tuple[int, int]) -> Array:
    return random.integers(0, 1 << width, shape, np.uint64)


def _ordinary(random: np.random.Generator, type: Type, shape: tuple[int, int]) -> Any:
    """Integers of any length, or floats near 1 whose short fractions make ties and cancel."""
    bits = _bits(random, type.width, shape)
    if not type.is_float:
        return bits >> random.integers(0, type.width, shape, np.uint64)
    fmt = FORMATS[type.name]
    cut = random.integers(0, fmt.mantissa_bits + 1, shape, np.uint64)
    exponent = random.integers(fmt.bias - 6, fmt.bias + 10, shape, np.uint64)
    fraction = (bits & (1 << fmt.mantissa_bits) - 1) >> cut << cut
    return bits & fmt.sign | exponent << fmt.mantissa_bits | fraction


@cache
def _edges(type: Type) -> Array:
    if type.is_float:
        sizes = _float_edges(FORMATS[type.name])
        return np.array([*sizes, *(size | 1 << type.width - 1 for size in sizes)], np.uint64)
    ones = (1 << type.width) - 1
    powers = (1 << bit for bit in (0, 1, 3, 4, 5, 6, 7, 8, 15, 16, 23, 24, 31, 32, 63))
    near = {sign * (power - less) for power in powers for less in (0, 1) for sign in (1, -1)}
    fields = {width << 16 | start for width in (1, 8, 31, 32, 64) for start in (0, 4, 31)}
    return np.array(sorted({number & ones for number in near | fields}), np.uint64)


def _float_edges(fmt: FloatFormat) -> list[int]:
    unit, one = 1 << fmt.mantissa_bits, fmt.one
    edges = [0, 1, unit // 2, unit - 1, unit, unit + 1, fmt.largest, fmt.infinity - 2 * unit]
    edges += [fmt.infinity + payload for payload in (0, 1, unit // 4, unit // 2, unit // 2 + 5)]
    edges += [one - 2 * unit, one - unit - 1, one - unit, one - 1, one, one + 1]
    edges += [one + unit // 2, one + unit, one + unit + unit // 4, one + unit + unit // 2]
    # Where integers end, and where fractions do.
    powers = [one + unit * n for n in (7, 8, 15, 16, 31, 32, fmt.mantissa_bits) if n <= fmt.bias]
    return [*edges, *(power + step for power in powers for step in (-1, 0)), powers[-1] + 1]
