"""The GPU's float rules for one value at a time, on MPFR. It shares no code with wavesim."""

import math
import random
from dataclasses import dataclass

import gmpy2
import numpy as np
from gmpy2 import mpfr

DIRECTIONS = (gmpy2.RoundToNearest, gmpy2.RoundUp, gmpy2.RoundDown, gmpy2.RoundToZero)
# Enough bits for any sum of a product of doubles and a double.
EXACT = gmpy2.context(precision=4400)
IEEE, DX10_CLAMP, FP16_OVFL = 1 << 9, 1 << 8, 1 << 23
DEFAULT_MODE = 0x3F0
ROUNDING_MODES = [DEFAULT_MODE | 5 * direction for direction in range(4)]
# Between them, these set and clear every field, with f32's fields unlike the others'.
ODD_MODES = [0x300, 0x0F0, 0x360, 0x390, 0x251, 0x0A6, 0x30B, 0x00D, 0x8003F0, 0x80000A, 0x354]


@dataclass(frozen=True)
class Format:
    name: str
    exponent_bits: int
    fraction_bits: int

    def __post_init__(self):
        m = self.fraction_bits
        sign = 1 << (self.exponent_bits + m)
        bias = (1 << (self.exponent_bits - 1)) - 1
        vars(self).update(
            sign=sign,
            bias=bias,
            width=sign.bit_length(),
            normal=1 << m,
            inf=sign - (1 << m),
            quiet=1 << (m - 1),
            nan=2 * sign - (1 << (m - 1)),
            one=bias << m,
            dtype=np.uint64 if m > 32 else np.uint32,
            field_shift=0 if self.name == "f32" else 2,
            unbounded=[gmpy2.context(precision=m + 1, round=d) for d in DIRECTIONS],
            bounded=[
                gmpy2.context(
                    precision=m + 1, round=d, emin=2 - bias - m, emax=bias + 1, subnormalize=True
                )
                for d in DIRECTIONS
            ],
        )

    def direction(self, mode):
        return mode >> self.field_shift & 3

    def keeps_inputs(self, mode):
        return mode >> (4 + self.field_shift) & 1

    def keeps_outputs(self, mode):
        return mode >> (5 + self.field_shift) & 1

    def is_nan(self, bits):
        return bits & (self.sign - 1) > self.inf

    def is_signalling(self, bits):
        return self.is_nan(bits) and not bits & self.quiet

    def flushed(self, bits, mode):
        return bits if bits & self.inf or self.keeps_inputs(mode) else bits & self.sign

    def quieted(self, bits, mode):
        return bits | self.quiet if mode & IEEE and self.is_nan(bits) else bits

    def value(self, bits):
        """As a Python float, which holds every value of every format."""
        field, fraction = divmod(bits & (self.sign - 1), self.normal)
        if bits & self.inf == self.inf:
            size = float("nan" if fraction else "inf")
        else:
            units = fraction + self.normal if field else fraction
            size = units * 2.0**-self.fraction_bits * 2.0 ** (max(field, 1) - self.bias)
        return -size if bits & self.sign else size

    def read(self, bits, mode):
        return mpfr(self.value(self.flushed(bits, mode)), 53)

    def bits(self, value):
        """Of a value that the format holds exactly."""
        value = mpfr(value, 53) if not isinstance(value, mpfr) else value
        sign = self.sign if gmpy2.is_signed(value) else 0
        if gmpy2.is_nan(value):
            return self.nan
        if gmpy2.is_infinite(value):
            return sign | self.inf
        if value == 0:
            return sign
        field = max(gmpy2.get_exp(value) - 1 + self.bias, 1)
        shift = self.fraction_bits + self.bias - field
        units = EXACT.mul_2exp(value, shift) if shift >= 0 else EXACT.div_2exp(value, -shift)
        assert gmpy2.is_integer(units)
        return sign | ((field - 1) * self.normal + abs(int(units)))

    def compute(self, operation, operands, mode):
        """An MPFR operation, by its name, rounded as MODE says."""
        direction = self.direction(mode)
        result = self.bits(getattr(self.bounded[direction], operation)(*operands))
        size = result & (self.sign - 1)
        if size <= self.normal and not self.keeps_outputs(mode):
            precise = getattr(self.unbounded[direction], operation)(*operands)
            if abs(precise) < 2.0 ** (1 - self.bias):
                return result & self.sign
        if size == self.inf and self.name == "f16" and mode & FP16_OVFL:
            return result - gmpy2.is_finite(
                getattr(self.unbounded[direction], operation)(*operands)
            )
        return result

    def round(self, value, mode):
        return self.compute("mul", (value, mpfr(1)), mode)

    def first_nan(self, sources, mode):
        return next((self.quieted(x, mode) for x in sources if self.is_nan(x)), None)


F16, BF16 = Format("f16", 5, 10), Format("bf16", 8, 7)
F32, F64 = Format("f32", 8, 23), Format("f64", 11, 52)
BY_NAME = {fmt.name: fmt for fmt in (F16, BF16, F32, F64)}


def arithmetic(fmt, operation, sources, mode):
    operands = [fmt.read(x, mode) for x in sources]
    if operation == "fma" and {abs(x) for x in operands[:2]} == {0, math.inf}:
        return fmt.nan
    if operation == "sub":  # a NaN that is subtracted changes its sign
        sources = sources[0], sources[1] ^ fmt.sign
    return fmt.first_nan(sources, mode) or fmt.compute(operation, operands, mode)


def convert(to, source, bits, mode):
    if not source.is_nan(bits):
        return to.round(source.read(bits, mode), mode)
    payload = bits % source.normal * to.normal // source.normal
    nan = (to.sign if bits & source.sign else 0) | to.inf | payload
    return nan | to.quiet if mode & IEEE or to.normal < source.normal else nan


def to_integer(value, width, signed, to_whole=int):
    low, high = (-(2 ** (width - 1)), 2 ** (width - 1) - 1) if signed else (0, 2**width - 1)
    return 0 if value != value else to_whole(min(max(value, low), high)) % 2**width


def omod(fmt, bits, code, mode):
    """Where MODE lets it apply."""
    if bits & fmt.inf == fmt.inf:
        return bits
    if not bits & fmt.inf:
        return 0
    factor = mpfr({1: 2, 2: 4, 3: 0.5}[code])
    return fmt.compute("mul", (fmt.read(bits, mode), factor), mode & ~0xF0)


def clamp(fmt, bits, mode):
    if fmt.is_nan(bits):
        return 0 if mode & DX10_CLAMP else bits
    return fmt.bits(min(max(0.0, fmt.value(bits)), 1.0))


def edges(fmt):
    sizes = [0, 1, 2, fmt.normal - 1, fmt.normal, fmt.normal + 1, fmt.one - fmt.normal, fmt.one - 1]
    sizes += [fmt.one, fmt.one + 1, fmt.one + fmt.quiet, fmt.inf - 1, fmt.inf, fmt.inf + 5]
    sizes += [fmt.inf + fmt.quiet + 9]
    return [size | sign for size in sizes for sign in (0, fmt.sign)]


class Cases(random.Random):
    """Operands aimed at ties, cancellation and both ends of the range."""

    def fraction(self, fmt):
        m = fmt.fraction_bits
        kind = self.randrange(6)
        if kind == 0:  # a run of ones
            return abs((1 << self.randint(0, m)) - (1 << self.randint(0, m)))
        if kind == 1:
            return self.choice((0, 1, 2, 3, fmt.normal - 1, fmt.normal - 2, fmt.quiet))
        if kind == 2:  # few leading bits, so that products are exact or ties
            return self.getrandbits(m) & -(1 << self.randint(0, m))
        if kind == 3:
            return 1 << self.randrange(m) | 1 << self.randrange(m)
        return self.getrandbits(m)

    def near(self, fmt, field):
        """A value with this exponent field; below 1, a denormal of that size."""
        size = fmt.normal | self.fraction(fmt)
        field = min(field, 2 * fmt.bias)
        size = size >> (1 - field) if field < 1 else size + (field - 1) * fmt.normal
        return size | fmt.sign * self.getrandbits(1)

    def field(self, fmt):
        reach = fmt.fraction_bits + 2
        return self.choice(
            (
                self.randint(-reach, 2),
                self.randint(-1, 2),
                2 * fmt.bias + self.randint(-2, 1),
                fmt.bias + self.randint(-8, 33),
                self.randint(1, 2 * fmt.bias),
            )
        )

    def single(self, fmt):
        if self.randrange(12) == 0:
            return self.choice(edges(fmt))
        return self.near(fmt, self.field(fmt))

    def around(self, fmt, narrower):
        """A value of `fmt` aimed at the boundaries of another format."""
        if self.randrange(8) == 0:
            return self.single(fmt)
        return self.near(fmt, self.field(narrower) - narrower.bias + fmt.bias)

    def integer(self, width):
        bits = self.fraction(F64) << 12 >> self.randint(64 - width, 63) ^ self.getrandbits(1)
        return self.choice((bits, -bits % 2**width))

    def addend(self, fmt, field):
        m = fmt.fraction_bits
        gap = self.choice((0, 1, m, m + 1, m + 2, 2 * m + 2, self.randrange(3 * m)))
        return self.near(fmt, field + self.choice((gap, -gap)))

    def operands(self, fmt, operation):
        count = 3 if operation == "fma" else 2
        if self.randrange(6) == 0:
            return [self.single(fmt) for _ in range(count)]
        result = self.field(fmt)
        if operation in ("add", "sub"):
            return self.sample([self.near(fmt, result), self.addend(fmt, result)], 2)
        field = self.randint(
            min(max(result - fmt.bias, -3), 2 * fmt.bias), min(result + fmt.bias, 2 * fmt.bias)
        )
        if operation == "div":
            return [self.near(fmt, field), self.near(fmt, field - result + fmt.bias)]
        a, b = self.near(fmt, field), self.near(fmt, result - field + fmt.bias)
        if self.randrange(4) == 0:  # (1 + e)(1 - e), a hair below a power of two
            e = self.randint(1, 9)
            a, b = a & -fmt.normal | e, (b | (fmt.normal - 1)) - (2 * e - 1)
        if operation == "mul":
            return [a, b]
        if self.randrange(4) == 0:
            product = fmt.compute("mul", (fmt.read(a, 0xF0), fmt.read(b, 0xF0)), 0xF0)
            return [a, b, ((product ^ fmt.sign) + self.randint(-2, 2)) % (2 * fmt.sign)]
        return [a, b, self.addend(fmt, result)]


def columns(fmt, rows):
    return [np.array(column, fmt.dtype) for column in zip(*rows, strict=True)]


def assert_bits(got, want, *sources):
    got, want = [int(x) for x in np.array(got, object).ravel()], [int(x) for x in want]
    wrong = [i for i, (g, w) in enumerate(zip(got, want, strict=True)) if g != w]
    assert not wrong, f"{len(wrong)} of {len(got)} differ: " + "; ".join(
        f"{[hex(int(s[i])) for s in sources]} gave {got[i]:#x}, not {want[i]:#x}" for i in wrong[:4]
    )
