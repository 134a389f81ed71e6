"""The three families of minimum and maximum, which differ only in what NaNs do.

All of them put -0 below +0, flush inputs as MODE says and never flush the result.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wavesim.numerics.encoding import (
    FLOAT32,
    UINT32,
    Bits,
    flush_input,
    greatest,
    has_nan,
    is_nan,
    is_signalling,
    magnitude,
    values,
)
from wavesim.numerics.formats import FloatFormat
from wavesim.numerics.mode import IEEE, SECOND_NAN

# Given the format, the winner among numbers, both operands and the mode.
NanRule = Callable[[FloatFormat, Bits, Bits, Bits, int], Bits]
Selection = Callable[[FloatFormat, Bits, Bits, int], Bits]


def _numbers_win(fmt: FloatFormat, winner: Bits, a: Bits, b: Bits) -> Bits:
    return np.where(is_nan(fmt, b), a, np.where(is_nan(fmt, a), b, winner))


def _signalling_nans_win(fmt: FloatFormat, winner: Bits, a: Bits, b: Bits, mode: int) -> Bits:
    """IEEE 754-2008, when MODE.IEEE is set."""
    result = _numbers_win(fmt, winner, *((b, a) if mode & SECOND_NAN else (a, b)))
    if mode & IEEE:
        for source in (b, a):
            result = np.where(is_signalling(fmt, source), source | fmt.quiet_bit, result)
    return result


def _nans_lose(fmt: FloatFormat, winner: Bits, a: Bits, b: Bits, mode: int) -> Bits:
    """IEEE 754-2019's minimumNumber and maximumNumber."""
    result = _numbers_win(fmt, winner, a, b)
    return np.where(is_nan(fmt, result), result | fmt.quiet_bit, result)


def _nans_win(fmt: FloatFormat, winner: Bits, a: Bits, b: Bits, mode: int) -> Bits:
    """IEEE 754-2019's minimum and maximum."""
    for source in (b, a):
        winner = np.where(is_nan(fmt, source), source | fmt.quiet_bit, winner)
    return winner


def _selection(host: np.ufunc, nan_rule: NanRule) -> Selection:
    def select(fmt: FloatFormat, a: Bits, b: Bits, mode: int) -> Bits:
        a, b = flush_input(fmt, a, mode), flush_input(fmt, b, mode)
        if fmt.width >= 32:
            x = host(values(fmt, a), values(fmt, b))
            winner, any_nan = x.view(a.dtype), has_nan(x)
        else:  # in the high bits of a float32, a narrow value keeps its place in the order
            winner = host((a << 16).view(FLOAT32), (b << 16).view(FLOAT32)).view(UINT32) >> 16
            any_nan = max(greatest(magnitude(fmt, a)), greatest(magnitude(fmt, b))) > fmt.infinity
        # The host picks either of two zeros, but the winner's sign follows from the two signs.
        if host is np.minimum:
            winner |= (a | b) & fmt.sign
        else:
            winner &= (a & b) | fmt.magnitude_mask
        result: Bits = nan_rule(fmt, winner, a, b, mode) if any_nan else winner
        return result

    return select


def _median(lower: Selection, upper: Selection) -> Callable[..., Bits]:
    def median(fmt: FloatFormat, a: Bits, b: Bits, c: Bits, mode: int) -> Bits:
        """With any NaN, the minimum of the three."""
        low = lower(fmt, a, b, mode)
        middle = upper(fmt, low, lower(fmt, upper(fmt, a, b, mode), c, mode), mode)
        if max(greatest(magnitude(fmt, x)) for x in (a, b, c)) <= fmt.infinity:
            return middle
        any_nan = is_nan(fmt, a) | is_nan(fmt, b) | is_nan(fmt, c)
        return np.where(any_nan, lower(fmt, low, c, mode), middle)

    return median


min_2008 = _selection(np.minimum, _signalling_nans_win)
max_2008 = _selection(np.maximum, _signalling_nans_win)
med3_2008 = _median(min_2008, max_2008)
min_num = _selection(np.minimum, _nans_lose)
max_num = _selection(np.maximum, _nans_lose)
med3_num = _median(min_num, max_num)
minimum = _selection(np.minimum, _nans_win)
maximum = _selection(np.maximum, _nans_win)
