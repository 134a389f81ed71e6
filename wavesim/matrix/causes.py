"""The likely cause of one wrong result, told from its bits and those of its inputs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wavesim.matrix.datatypes import Array, DType, Port, Value
from wavesim.matrix.exact.floats import Floats

_Element = tuple[DType, Array]


def explain(inputs: Sequence[Value], actual: Value, expected: Value) -> str:
    """Of a packed result, the first element that differs is explained."""
    ours, theirs = np.atleast_1d(actual.value), np.atleast_1d(expected.value)
    dtype = Port.parse("", actual.type).dtype
    index = int(np.argmax(ours.view(dtype.bits) != theirs.view(dtype.bits)))
    sources = [_element(value, index) for value in inputs]
    got, wanted = _element(actual, index)[1], _element(expected, index)[1]
    with np.errstate(all="ignore"):
        if dtype.is_float:
            return _of_floats(dtype, sources, got, wanted)
        return _of_integers(dtype, sources, int(got[0]), int(wanted[0]))


def _element(value: Value, index: int) -> _Element:
    dtype, elements = Port.parse("", value.type).dtype, np.atleast_1d(value.value)
    return dtype, elements.view(dtype.bits)[[index % len(elements)]]


def _of_floats(dtype: DType, sources: list[_Element], got: Array, wanted: Array) -> str:
    x, y = dtype.reals(got)[0], dtype.reals(wanted)[0]
    if np.isnan(x) and np.isnan(y):
        quiet_bit = 1 << dtype.limits.nmant - 1
        if dtype.is_ieee and got ^ wanted == quiet_bit:
            return f"a signalling NaN was {'' if got & quiet_bit else 'not '}quieted"
        return "the NaNs differ in sign or payload; nans='any' allows that"
    if _is_unfused(dtype, sources, got, wanted):
        return "the product was rounded before the sum: this multiply-add is not fused"
    if _is_unfused(dtype, sources, wanted, got):
        return "the product was not rounded before the sum: this multiply-add is fused"
    if x == y:
        return "the zeros differ in sign; zeros='any' allows that"
    if x == 0 and dtype.is_denormal(wanted):
        return "a denormal was flushed to zero"
    if y == 0 and dtype.is_denormal(got):
        return "a denormal was kept where it should be flushed to zero"
    ulps = abs(int(dtype.ranks(got)[0]) - int(dtype.ranks(wanted)[0]))
    if np.isnan(x) or np.isnan(y):
        found = "a NaN for a number" if np.isnan(x) else "a number for a NaN"
    elif np.isinf(x) != np.isinf(y):
        found = "an infinity for a number" if np.isinf(x) else "a number for an infinity"
    else:
        found = "the sign is wrong" if x == -y else f"off by {ulps:,} ULP"
    return found + _denormal_note(sources)


def _denormal_note(sources: list[_Element]) -> str:
    found = any(dtype.is_float and dtype.is_denormal(bits) for dtype, bits in sources)
    return "; an input is denormal, and one side may have flushed it" if found else ""


def _is_unfused(dtype: DType, sources: list[_Element], unfused: Array, fused: Array) -> bool:
    """Whether some product of two inputs and sum with the third gives these two results."""
    operands = [bits.view(dtype.numpy) for kind, bits in sources if kind == dtype]
    if len(operands) != 3:
        return False
    floats = Floats(dtype)
    for turn in range(3):
        a, b, c = operands[turn:] + operands[:turn]
        twice = floats.add(floats.mul(a, b), c)
        if twice.view(dtype.bits) == unfused and floats.fma(a, b, c).view(dtype.bits) == fused:
            return True
    return False


def _of_integers(dtype: DType, sources: list[_Element], got: int, wanted: int) -> str:
    if dtype.kind == "?":
        return "the condition is wrong" + _denormal_note(sources)
    difference = got ^ wanted
    top_run = difference + (difference & -difference) == 2 * dtype.sign
    shifted = min(got, wanted) << difference.bit_count()
    came_from_input = any(
        kind.width == dtype.width and int(bits[0]) >> difference.bit_count() == min(got, wanted)
        for kind, bits in sources
    )
    if top_run and dtype.sign <= shifted < 2 * dtype.sign:
        how = "shift" if came_from_input else "shift or widening"
        if got > wanted:
            return f"the sign bit was copied into the high bits: a signed {how} for an unsigned one"
        return f"the high bits were filled with zeros: an unsigned {how} for a signed one"
    return f"the bits {difference:#x} differ" + _denormal_note(sources)
