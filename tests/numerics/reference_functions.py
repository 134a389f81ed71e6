"""More of the reference: everything beyond arithmetic and plain conversion, a value at a time."""

import bisect
import math
from fractions import Fraction
from functools import cache

import gmpy2
import ml_dtypes
import numpy as np
from gmpy2 import mpfr

from tests.numerics import reference as ref
from tests.numerics import reference_cubics as cubics
from tests.numerics.reference import EXACT, F16, F32, F64, FP16_OVFL, IEEE

WIDE = gmpy2.context(precision=160)


def rank(fmt, bits):
    return fmt.value(bits), not bits & fmt.sign


def select(fmt, pick, family, a, b, mode, *, second_nan=False):
    """`pick` is min or max; `family` is 2008, num or imum."""
    a, b = fmt.flushed(a, mode), fmt.flushed(b, mode)
    numbers = [x for x in (a, b) if not fmt.is_nan(x)]
    signalling = [x for x in (a, b) if fmt.is_signalling(x)]
    if family == "imum" and len(numbers) < 2:
        return fmt.first_nan((a, b), IEEE)
    if family == "2008" and signalling and mode & IEEE:
        return signalling[0] | fmt.quiet
    if numbers:
        return pick(numbers, key=lambda x: rank(fmt, x))
    return a | fmt.quiet if family == "num" else b if second_nan else a


def median(fmt, family, a, b, c, mode, **options):
    if any(map(fmt.is_nan, (a, b, c))):
        low = select(fmt, min, family, a, b, mode, **options)
        return select(fmt, min, family, low, c, mode, **options)
    return sorted((fmt.flushed(x, mode) for x in (a, b, c)), key=lambda x: rank(fmt, x))[1]


def class_bit(fmt, bits):
    size = abs(fmt.value(bits))
    if fmt.is_nan(bits):
        return 0 if fmt.is_signalling(bits) else 1
    step = 0 if size == 0 else 1 if size < 2.0 ** (1 - fmt.bias) else 2 if size < math.inf else 3
    return 5 - step if bits & fmt.sign else 6 + step


WHOLE = {"floor": math.floor, "ceil": math.ceil, "trunc": math.trunc, "rndne": round}


def whole(fmt, name, bits, mode):
    x = fmt.value(fmt.flushed(bits, mode))
    if not math.isfinite(x):
        return fmt.quieted(bits, mode)
    return fmt.bits(math.copysign(WHOLE[name](x), x))


def fract(fmt, bits, mode):
    x = fmt.value(fmt.flushed(bits, mode))
    if not math.isfinite(x):
        return fmt.first_nan([bits], mode) or fmt.nan
    if x == math.floor(x):
        return 0
    return min(fmt.compute("sub", (mpfr(x), mpfr(math.floor(x))), mode), fmt.one - 1)


def frexp(fmt, bits, mode):
    x = fmt.value(fmt.flushed(bits, mode))
    if not math.isfinite(x):
        return fmt.quieted(bits, mode), 0
    mantissa, exponent = math.frexp(x)
    return fmt.bits(mantissa), exponent


def ldexp(fmt, bits, exponent, mode):
    factor = EXACT.exp2(min(max(exponent, -9999), 9999))
    return fmt.first_nan([bits], mode) or fmt.compute("mul", (fmt.read(bits, mode), factor), mode)


def _turns(name, x):
    if not gmpy2.is_finite(x):
        return mpfr("nan")
    if x == 0 and name == "sin":
        return x
    quarters = Fraction(float(x)) * 4 + (name == "cos")
    if quarters.denominator == 1:
        return mpfr((0, 1, 0, -1)[quarters.numerator % 4])
    return getattr(WIDE, name)(WIDE.mul(WIDE.mul(WIDE.const_pi(), 2), x))


def _from_cubics(fmt, name, x, true_value):
    if name in ("sin", "cos"):
        value = cubics.turns(name, x)
        value = cubics.single(value) if fmt.width == 16 else value
    elif name == "exp":
        if not -126 <= x < 128:
            return true_value
        value = cubics.exp(x)
    elif name == "log":
        value = cubics.log(x)
    else:
        value = cubics.root(name, abs(x), fmt is F64) * (1 if x > 0 else -1)
    return WIDE.div(value.numerator, value.denominator)


def transcendental(fmt, name, bits, mode):
    mode &= ~0x0F if name in ("sin", "cos") else ~0x3F
    if fmt.is_nan(bits):
        return fmt.quieted(bits, mode)
    x = fmt.read(bits, mode)
    if name in ("sin", "cos"):
        value = _turns(name, x)
    elif name == "rcp" or (name == "rsq" and x == 0):
        value = WIDE.div(1, x)
    else:
        value = getattr(WIDE, {"rsq": "rec_sqrt", "exp": "exp2", "log": "log2"}.get(name, name))(x)
    ordinary = gmpy2.is_regular(x) and gmpy2.is_regular(value)
    if ordinary and (fmt.width > 16 or name in ("sin", "cos")):
        value = _from_cubics(fmt, name, Fraction(float(x)), value)
    result = fmt.round(value, mode)
    saturating = fmt is F16 and mode & FP16_OVFL and gmpy2.is_finite(x)
    return result - 1 if saturating and result & 0x7FFF == fmt.inf else result


def tanh(fmt, bits, mode):
    if fmt.is_nan(bits):
        return fmt.quieted(bits, mode)
    x = fmt.read(bits, mode)
    if abs(x) >= 2.0**-10:
        x = mpfr(gmpy2.sign(x)) if abs(x) >= 8 else F32.bounded[0].tanh(x)
    return fmt.round(x, mode & ~0xF)


def field(fmt, bits):
    return (bits & fmt.inf) // fmt.normal


def div_scale(fmt, a, denominator, numerator, mode):
    far, step, tiny = (96, 64, 24) if fmt is F32 else (768, 128, 53)
    a, denominator, numerator = (fmt.flushed(x, mode) for x in (a, denominator, numerator))
    gap = field(fmt, numerator) - field(fmt, denominator)
    if 0 in (fmt.value(denominator), fmt.value(numerator)):
        return fmt.nan, abs(gap) >= far
    if gap >= far:
        exponent = step if a == denominator else 0
    elif field(fmt, denominator) == 0:
        exponent = step
    elif field(fmt, denominator) >= (253 if fmt is F32 else 2045):
        exponent = 0 if gap <= -far and a != denominator else -step
    elif gap <= -far:
        exponent = 0 if a == denominator else step
    else:
        exponent = step if field(fmt, numerator) <= tiny else 0
    return ldexp(fmt, a, exponent, mode), abs(gap) >= far


def div_fmas(fmt, a, b, c, scaled, mode):
    mode |= 0x50
    unscaled = ref.arithmetic(fmt, "fma", (a, b, c), mode)
    if not scaled or fmt.is_nan(unscaled):
        return unscaled
    step = 64 if fmt is F32 else 128
    factor = EXACT.exp2(step if abs(fmt.value(c)) >= 2 else -step)
    x, y, z = (fmt.read(bits, mode) for bits in (a, b, c))
    return fmt.compute("fma", (EXACT.mul(x, factor), y, EXACT.mul(z, factor)), mode)


def div_fixup(fmt, quotient, denominator, numerator, mode):
    if nan := fmt.first_nan((numerator, denominator), IEEE):
        return nan
    below, above = fmt.read(denominator, mode), fmt.read(numerator, mode)
    if not (gmpy2.is_regular(below) and gmpy2.is_regular(above)):
        return fmt.bits(above / below)
    sign = (denominator ^ numerator) & fmt.sign
    gap = field(fmt, numerator) - field(fmt, denominator)
    if fmt is not F16 and gap < (-150 if fmt is F32 else -1075):
        return fmt.round(EXACT.exp2(-9999) * (-1 if sign else 1), mode)
    if quotient & fmt.inf == fmt.inf:
        return fmt.round(EXACT.exp2(9999) * (-1 if sign else 1), mode)
    return quotient & ~fmt.sign | sign


@cache
def _two_over_pi():
    return int(EXACT.mul_2exp(EXACT.div(2, EXACT.const_pi()), 1300)).__format__("b")[:1201]


def trig_preop(bits, segment, mode):
    skip = 53 * (segment % 32) + max(field(F64, bits) - 1077, 0)
    digits = int(_two_over_pi()[skip : skip + 53].ljust(53, "0"), 2)
    exponent = -53 - skip + (128 if field(F64, bits) >= 1968 else 0)
    return F64.compute("mul", (mpfr(digits), EXACT.exp2(exponent)), mode | 0xF)


def mixed_fma(to, a, b, c, mode):
    single = ref.arithmetic(F32, "fma", (a, b, c), mode)
    if to is F32:
        return single
    if F32.is_nan(single):
        return ref.convert(to, F32, single, mode)
    return to.compute("fma", [F32.read(x, mode) for x in (a, b, c)], mode)


def norm(fmt, bits, signed):
    x = fmt.value(bits)
    if x != x:
        return 0
    x = Fraction(min(max(x, -1 if signed else 0), 1))
    return round(x * (32767 if signed else 65535)) % 65536


class Small:
    """A format known only by the list of its values, which ml_dtypes supplies."""

    def __init__(self, dtype, width, nan, overflow):
        self.dtype, self.width, self.nan, self.overflow = dtype, width, nan, overflow
        self.sign = 1 << (width - 1)
        codes = np.arange(2 * self.sign, dtype=np.uint8 if width <= 8 else np.uint16)
        with np.errstate(invalid="ignore"):
            self.values = codes.view(dtype).astype(float).tolist()
        self.sizes = [x for x in self.values[: self.sign] if math.isfinite(x)]
        self.largest = len(self.sizes) - 1
        self.sizes.append(2 * self.sizes[-1] - self.sizes[-2])
        self.random_bits = 23 - ml_dtypes.finfo(dtype).nmant

    def encode(self, x, *, random=None, saturate=False, saturate_infinity=False):
        if x != x:
            return self.nan
        code = bisect.bisect_right(self.sizes, abs(x)) - 1
        if code <= self.largest:
            low, high = self.sizes[code : code + 2]
            part = (Fraction(abs(x)) - Fraction(low)) / Fraction(high - low)
            if random is None:
                code = round(code + part)
            else:
                code += part + Fraction(random >> (32 - self.random_bits), 2**self.random_bits) >= 1
        if code > self.largest:
            saturate = saturate and (saturate_infinity or math.isfinite(x))
            code = self.largest if saturate else self.overflow
        negative = math.copysign(1, x) < 0 and (code or self.nan != self.sign)
        return code | self.sign if negative else code


SMALL = {
    "fp8": Small(ml_dtypes.float8_e4m3fn, 8, nan=0xFF, overflow=0x7F),
    "bf8": Small(ml_dtypes.float8_e5m2, 8, nan=0xFE, overflow=0x7C),
    "fp8fnuz": Small(ml_dtypes.float8_e4m3fnuz, 8, nan=0x80, overflow=0x80),
    "bf8fnuz": Small(ml_dtypes.float8_e5m2fnuz, 8, nan=0x80, overflow=0x80),
    "fp6": Small(ml_dtypes.float6_e2m3fn, 6, nan=0x1F, overflow=0x1F),
    "bf6": Small(ml_dtypes.float6_e3m2fn, 6, nan=0x1F, overflow=0x1F),
    "fp4": Small(ml_dtypes.float4_e2m1fn, 4, nan=0x7, overflow=0x7),
    "f16": Small(np.float16, 16, nan=0xFE00, overflow=0x7C00),
    "bf16": Small(ml_dtypes.bfloat16, 16, nan=0xFFC0, overflow=0x7F80),
}


def scale_factor(scale):
    return math.nan if field(F32, scale) == 255 else 2.0 ** (field(F32, scale) - 127)


def quantize(to, source, bits, scale, mode, **options):
    x = source.value(source.flushed(bits, mode)) / scale_factor(scale)
    return to.encode(x, saturate=mode & FP16_OVFL, **options)


def dequantize(to, source, code, scale, mode):
    return to.round(mpfr(source.values[code] * scale_factor(scale)), mode & ~0xF | 0xF0)
