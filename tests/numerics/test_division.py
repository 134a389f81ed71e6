import numpy as np
import pytest

from tests.numerics import reference as ref
from wavesim.numerics import arithmetic, division, transcendental
from wavesim.numerics.formats import FORMATS


def divide(fmt, numerator, denominator, mode):
    """The sequence that LLVM emits for a correctly rounded division."""

    def fma(a, b, c):
        return arithmetic.fma(fmt, a, b, c, mode)

    below = division.scale(fmt, denominator, denominator, numerator, mode)
    above = division.scale(fmt, numerator, denominator, numerator, mode)
    inverse = transcendental.rcp(fmt, below, mode)
    one = np.array([fmt.one], below.dtype)
    inverse = fma(fma(below ^ fmt.sign, inverse, one), inverse, inverse)
    if fmt.width == 64:  # its first reciprocal has only 24 good bits
        inverse = fma(fma(below ^ fmt.sign, inverse, one), inverse, inverse)
    quotient = arithmetic.mul(fmt, above, inverse, mode)
    if fmt.width == 32:
        quotient = fma(fma(below ^ fmt.sign, quotient, above), inverse, quotient)
    residual = fma(below ^ fmt.sign, quotient, above)
    scaled = division.scales_quotient(fmt, denominator, numerator, mode)
    quotient = division.fmas(fmt, residual, inverse, quotient, scaled, mode)
    return division.fixup(fmt, quotient, denominator, numerator, mode)


@pytest.mark.parametrize("name", ["f32", "f64"])
def test_the_macro_divides_with_one_rounding_over_the_whole_range(name):
    fmt, cases = ref.BY_NAME[name], ref.Cases(name)
    rows = [cases.operands(fmt, "div") for _ in range(3000)]
    sources = ref.columns(fmt, rows)
    want = [ref.arithmetic(fmt, "div", row, ref.DEFAULT_MODE) for row in rows]
    ref.assert_bits(divide(FORMATS[name], *sources, ref.DEFAULT_MODE), want, *sources)
    alone = [divide(FORMATS[name], *(s[i, None] for s in sources), 0x3F0) for i in range(150)]
    ref.assert_bits(alone, want[:150], *sources)
