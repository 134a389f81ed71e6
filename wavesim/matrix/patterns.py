"""The bit patterns at which arithmetic goes wrong: lists of them, and random ones near them."""

from __future__ import annotations

from functools import cache

import numpy as np

from wavesim.matrix.datatypes import DTYPES, TYPES, Array, DType

_INTEGER_WIDTHS = (7, 8, 15, 16, 31, 32, 63, 64)


@cache
def edges(dtype: DType, extended: bool = True) -> Array:
    """Simplest first. The short list has at most 40, so that three operands can take its product.

    The extended one, of at most 256, adds the limits and ties of conversions to other dtypes.
    """
    if dtype.kind == "?":
        patterns = [0, 1]
    elif dtype.is_scale:  # 1 and its neighbours, the ends, NaN, and the ends of other formats
        patterns = [127, 128, 126, 0, 1, 2, 254, 253, 255, 63, 64, 190, 191]
        patterns += [127 + power for power in (-25, -24, -14, -10, -9, -6, 2, 3, 7, 8, 9, 15, 16)]
    elif dtype.is_float:
        magnitudes = _float_edges(dtype) + (_conversion_edges(dtype) if extended else [])
        patterns = [bits | sign for bits in magnitudes for sign in (0, dtype.sign)]
    else:
        patterns = [number % (2 * dtype.sign) for number in _integer_edges(dtype, extended)]
    array = np.array(list(dict.fromkeys(patterns)), dtype.bits)
    array.flags.writeable = False
    return array


def _held(dtype: DType, numbers: list[float]) -> list[int]:
    """The nearest patterns to those of the positive numbers that are within the range."""
    low, high = float(dtype.limits.smallest_subnormal), float(dtype.limits.max)
    inside = np.array([number for number in numbers if low <= number <= high])
    patterns: list[int] = inside.astype(dtype.numpy).view(dtype.bits).tolist()
    return patterns


def _float_edges(dtype: DType) -> list[int]:
    places = dtype.limits.nmant
    normal = 1 << places
    one, largest = _held(dtype, [1, float(dtype.limits.max)])
    ties = _held(dtype, [0.5, 1.5, 2.5, 2.0 ** -(places + 1), 2.0 ** (places + 1)])
    finite = [0, one, 1, normal - 1, normal, normal + 1, one - 1, one + 1, *ties, largest]
    if not dtype.is_ieee:
        return [*finite, dtype.sign - 1]
    infinity = largest + 1
    return [*finite, infinity, infinity | normal >> 1, infinity | 1, dtype.sign - 1]


def _conversion_edges(dtype: DType) -> list[int]:
    numbers = [2.0**width for width in _INTEGER_WIDTHS] + [2.0**dtype.limits.nmant]
    for narrow in map(TYPES.__getitem__, DTYPES):
        if narrow.is_float and narrow.width < dtype.width:
            limits = narrow.limits
            half_ulp = 2.0 ** -(limits.nmant + 1)
            overflow = float(limits.max) + half_ulp * 2.0 ** (limits.maxexp - 1)
            numbers += [1 + half_ulp, overflow, float(limits.smallest_subnormal) / 2]
            numbers += [float(limits.smallest_normal)]
    around = [bits + step for bits in _held(dtype, numbers) for step in (0, -1, 1)]
    return around + _held(dtype, [2, 3, 0.25, 0.75, 3.5, 1 / 3, 0.1, np.pi, 255.5])


def _integer_edges(dtype: DType, extended: bool) -> list[int]:
    top = dtype.sign
    numbers = [0, 1, -1, 2, -2, 3, top, top - 1, top + 1, top - 2, 2 * top // 3, 4 * top // 3]
    numbers += [4, 7, 8, 15, 16, 24, 31, 32, 33, 63, 64, 1 << dtype.width // 2]
    numbers += [(1 << dtype.width // 2) - 1]
    if extended:
        powers = [1 << n for n in (*_INTEGER_WIDTHS, 11, 23, 24, 53) if n < dtype.width]
        near = [power + step for power in powers for step in (-1, 0, 1, 3)]
        # Just past a tie of bf16, f32 or f64, by a bit that a second rounding would lose.
        near += [top // 2 + (top // 2 >> n) + 1 for n in (8, 24, 53)]
        numbers += [*near, *(-number for number in near), 5, 10, 255, 65504, 65519, 65520]
    return numbers


def uniform(dtype: DType, random: np.random.BitGenerator, count: int) -> Array:
    """NumPy promises that a bit generator's raw stream never changes, so we use nothing else."""
    words: Array = random.random_raw(count) >> 64 - dtype.width
    return words.astype(dtype.bits)


def weighted(dtype: DType, random: np.random.BitGenerator, count: int) -> Array:
    """A third are edges or their neighbours. Many others are short, so that results often tie."""
    if dtype.kind == "?":
        return uniform(dtype, random, count)
    noise, dice = random.random_raw((count, 2)).T
    noise = noise >> 64 - dtype.width
    kind, shift, pick = dice & 15, (dice >> 8 & 0xFFFF) % dtype.width, dice >> 32
    common, rare = edges(dtype, False), edges(dtype)
    near = rare[pick % len(rare)] + noise % 5 - 2
    if dtype.is_scale:
        others = [127 - spread + noise % (2 * spread + 1) for spread in (1, 2, 4, 8, 8, 16, 16, 32)]
    elif dtype.is_float:
        others = _floats(dtype, noise, shift, pick)
    else:
        small, power = noise >> shift, 1 << shift
        others = [small, ~small, noise << shift, power, power - 1, noise & 63, noise & 63, noise]
    choices = [common[pick % len(common)]] * 3 + [rare[pick % len(rare)], near, noise, noise, noise]
    chosen: Array = np.array([*choices, *others], np.uint64)[kind, np.arange(count)]
    chosen &= 2 * dtype.sign - 1
    return chosen.astype(dtype.bits)


def _floats(dtype: DType, noise: Array, shift: Array, pick: Array) -> list[Array]:
    places = dtype.limits.nmant
    fields, bias = dtype.sign >> places, 1 - dtype.limits.minexp
    sign, fraction = noise & dtype.sign, noise & (1 << places) - 1
    cut = shift % places
    short, tie = fraction >> cut << cut, (fraction >> cut | 1) << cut

    def near(field: int, spread: int) -> Array:
        exponent = np.minimum(max(field - spread, 0) + pick % (2 * spread + 1), fields - 1)
        bits: Array = sign | exponent << places
        return bits

    return [
        sign,
        sign | fraction >> cut,
        near(1, 2) | short,
        near(fields - 2, 1) | fraction,
        sign | (fields - 1) << places | fraction >> cut,
        near(bias, 2) | fraction,
        near(bias, places + 2) | short,
        near(bias, 16) | tie,
    ]
