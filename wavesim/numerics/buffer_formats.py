"""The data formats of buffers: elements in memory to and from 32- or 16-bit components.

A format is coded as on gfx9: the layout in bits 3:0 and the kind of number in bits 6:4. It can
differ between waves. No conversion depends on MODE.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import accumulate

import numpy as np

from wavesim.numerics.convert import convert, saturate, widen
from wavesim.numerics.encoding import FLOAT32, INT32, UINT32, Bits, doubles, is_nan
from wavesim.numerics.formats import F16, F32
from wavesim.numerics.lanes import frozen
from wavesim.numerics.mode import DEFAULT, ROUNDING

UNORM, SNORM, USCALED, SSCALED, UINT, SINT, _, FLOAT = range(8)

_FIXED = (UNORM, SNORM, USCALED, SSCALED, UINT, SINT)
_WORDS = (UINT, SINT, FLOAT)
_ALL = (*_FIXED, FLOAT)
# For each layout from 1 up: the widths of its channels from the low bits, and its kinds.
_LAYOUTS: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...] = (
    ((8,), _FIXED),
    ((16,), _ALL),
    ((8, 8), _FIXED),
    ((32,), _WORDS),
    ((16, 16), _ALL),
    ((11, 11, 10), _ALL),
    ((10, 11, 11), _ALL),
    ((2, 10, 10, 10), _FIXED),
    ((10, 10, 10, 2), _FIXED),
    ((8, 8, 8, 8), _FIXED),
    ((32, 32), _WORDS),
    ((16, 16, 16, 16), _ALL),
    ((32, 32, 32), _WORDS),
    ((32, 32, 32, 32), _WORDS),
)
_WIDTHS = {
    layout | kind << 4: widths
    for layout, (widths, kinds) in enumerate(_LAYOUTS, 1)
    for kind in kinds
}
# RDNA numbers these formats in order, but from RDNA3 on has fewer kinds of three layouts.
_RDNA_KINDS = {6: (FLOAT,), 7: (FLOAT,), 8: (UNORM, SNORM, UINT, SINT)}


@cache
def _numbering(has_all: bool) -> Bits:
    kept = (code for code in _WIDTHS if has_all or code >> 4 in _RDNA_KINDS.get(code & 15, _ALL))
    codes = [0, *kept]
    return frozen(np.array(codes + [0] * (128 - len(codes)), UINT32))


def from_unified(number: Bits, has_all: int) -> Bits:
    """The format with one of RDNA's numbers, or 0."""
    return _numbering(bool(has_all)).take(number)


@cache
def _measures(measure: Callable[[tuple[int, ...]], int]) -> Bits:
    return frozen(np.array([measure(_WIDTHS.get(code, ())) for code in range(128)], UINT32))


def element_size(code: Bits) -> Bits:
    """In bytes. It is 0 if there is no such format."""
    return _measures(sum).take(code) // 8


def channel_count(code: Bits) -> Bits:
    return _measures(len).take(code)


def unpack(code: Bits, words: list[Bits], half: int) -> list[Bits]:
    """The four channels of elements. Those that the format lacks are zero."""
    return _for_each_format(_unpack, code, words, bool(half))


def pack(code: Bits, components: list[Bits], half: int) -> list[Bits]:
    """The four words of elements."""
    return _for_each_format(_pack, code, components, bool(half))


def _for_each_format(
    function: Callable[[int, list[Bits], bool], list[Bits]],
    code: Bits,
    words: list[Bits],
    half: bool,
) -> list[Bits]:
    results = [np.zeros((1, 1), UINT32)] * 4
    for one in filter(_WIDTHS.__contains__, np.unique(code).tolist()):
        for number, word in enumerate(function(one, words, half)):
            results[number] = np.where(code == one, word, results[number])
    return results


def _fields(code: int) -> list[tuple[int, int]]:
    """The lowest bit and the width of each channel. None crosses a word."""
    return list(zip(accumulate(_WIDTHS[code], initial=0), _WIDTHS[code], strict=False))


def _unpack(code: int, words: list[Bits], half: bool) -> list[Bits]:
    kind, channels = code >> 4, []
    for low, width in _fields(code):
        value = _expanded(words[low // 32] >> low % 32 & _ones(width), width, kind)
        if half and kind in (UINT, SINT):
            value = _clamped(value, 16, kind == SINT)
        elif half:
            value = convert(F16, F32, value, DEFAULT | ROUNDING * (width == 32))
        channels.append(value)
    return channels


def _pack(code: int, components: list[Bits], half: bool) -> list[Bits]:
    kind = code >> 4
    words: list[Bits] = [np.zeros((1, 1), UINT32)] * 4
    for (low, width), value in zip(_fields(code), components, strict=False):
        if half and kind in (UINT, SINT):
            value = _expanded(value, 16, kind)
        elif half:
            value = widen(F32, F16, value)
        words[low // 32] = words[low // 32] | _narrowed(value, width, kind) << low % 32
    return words


def _ones(width: int) -> int:
    return (1 << width) - 1


def _expanded(field: Bits, width: int, kind: int) -> Bits:
    if kind == FLOAT:
        # The 10- and 11-bit floats are halves without the sign and the lowest bits.
        return field if width == 32 else widen(F32, F16, field << max(15 - width, 0))
    signed = kind in (SNORM, SSCALED, SINT)
    number: Bits = (field << 32 - width).view(INT32) >> 32 - width if signed else field
    if kind in (UINT, SINT):
        return number.view(UINT32)
    real = number.astype(FLOAT32)
    if kind in (UNORM, SNORM):
        real = np.maximum(real / np.float32(_ones(width - signed)), -1)
    return real.view(UINT32)


def _clamped(value: Bits, width: int, signed: bool) -> Bits:
    top = _ones(width - signed)
    kept: Bits = np.clip(value.view(INT32), -top - 1, top) if signed else np.minimum(value, top)
    return kept.view(UINT32) & _ones(width)


def _narrowed(value: Bits, width: int, kind: int) -> Bits:
    if width == 32:
        return value
    if kind in (UINT, SINT):
        return _clamped(value, width, kind == SINT)
    if kind == FLOAT:
        return _truncated(value, width)
    # Hardware stores the scaled kinds as it does the normalised ones.
    signed = kind in (SNORM, SSCALED)
    real = np.clip(doubles(F32, value), -signed, 1) * _ones(width - signed)
    if signed and width == 2:  # here alone, a tie goes away from zero
        real = np.trunc(real + np.copysign(0.5, real))
    return saturate(np.rint(real), width, signed)


def _truncated(value: Bits, width: int) -> Bits:
    """A half, or one without its sign and lowest bits. A NaN is not quieted."""
    nan = is_nan(F32, value)
    half = convert(F16, F32, value, DEFAULT | ROUNDING)
    half = np.where(nan, half & F16.sign | F16.infinity | value >> 13 & F16.mantissa_mask, half)
    dropped = max(15 - width, 0)
    if dropped:
        half = np.where(nan | (half < F16.sign), half & F16.magnitude_mask, 0) >> dropped
    has_no_payload = half & F16.mantissa_mask >> dropped == 0
    stored: Bits = half | (nan & has_no_payload)
    return stored
