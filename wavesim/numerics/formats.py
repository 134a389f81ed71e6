"""The one table of float formats, and the encoding of single values in them."""

from __future__ import annotations

import math
from typing import Literal

# What a format reserves: infinities and NaNs as in IEEE 754; only the all-ones magnitude, for NaN;
# only the pattern of negative zero, for NaN; or nothing.
Specials = Literal["ieee", "nan", "fnuz", "none"]


class FloatFormat:
    """A binary float format. Patterns such as `largest` and `infinity` are the positive ones."""

    def __init__(
        self,
        name: str,
        dtype_name: str,
        exponent_bits: int,
        mantissa_bits: int,
        specials: Specials = "ieee",
    ) -> None:
        self.name = name
        self.dtype_name = dtype_name  # in NumPy, or else in ml_dtypes, if either has it
        self.exponent_bits = exponent_bits
        self.mantissa_bits = mantissa_bits
        self.specials = specials
        self.width = 1 + exponent_bits + mantissa_bits
        self.bias = (1 << (exponent_bits - 1)) - (specials != "fnuz")
        self.sign = 1 << (self.width - 1)
        self.magnitude_mask = self.sign - 1
        self.smallest_normal = 1 << mantissa_bits
        self.mantissa_mask = self.smallest_normal - 1
        self.exponent_mask = self.sign - self.smallest_normal
        self.quiet_bit = self.smallest_normal >> 1
        self.one = self.bias << mantissa_bits
        # `infinity` is what overflow gives: a NaN, or the largest value, where there is none.
        self.largest, self.infinity, self.default_nan = {
            "ieee": (
                self.exponent_mask - 1,
                self.exponent_mask,
                self.sign | self.exponent_mask | self.quiet_bit,
            ),
            "nan": (self.sign - 2, self.sign - 1, 2 * self.sign - 1),
            "fnuz": (self.sign - 1, self.sign, self.sign),
            "none": (self.sign - 1, self.sign - 1, self.sign - 1),
        }[specials]

    def __repr__(self) -> str:
        return self.name


F16 = FloatFormat("f16", "float16", 5, 10)
BF16 = FloatFormat("bf16", "bfloat16", 8, 7)
F32 = FloatFormat("f32", "float32", 8, 23)
F64 = FloatFormat("f64", "float64", 11, 52)

FORMATS: dict[str, FloatFormat] = {
    fmt.name: fmt
    for fmt in (
        F16,
        BF16,
        F32,
        F64,
        FloatFormat("fp8", "float8_e4m3fn", 4, 3, "nan"),
        FloatFormat("bf8", "float8_e5m2", 5, 2),
        FloatFormat("fp8fnuz", "float8_e4m3fnuz", 4, 3, "fnuz"),
        FloatFormat("bf8fnuz", "float8_e5m2fnuz", 5, 2, "fnuz"),
        FloatFormat("fp6", "float6_e2m3fn", 2, 3, "none"),
        FloatFormat("bf6", "float6_e3m2fn", 3, 2, "none"),
        FloatFormat("fp4", "float4_e2m1fn", 2, 1, "none"),
        FloatFormat("e5m3", "", 5, 3, "nan"),  # registers hold it without the sign
    )
}


def encode(fmt: FloatFormat, value: float) -> int:
    """The bits of the nearest value, ties to even. A NaN is quiet and keeps only its sign."""
    sign = fmt.sign if math.copysign(1.0, value) < 0 else 0
    if math.isnan(value):
        return sign | (fmt.default_nan if fmt.specials == "fnuz" else fmt.default_nan & ~fmt.sign)
    if math.isinf(value):
        return sign | fmt.infinity
    field = max(math.frexp(value)[1] - 1 + fmt.bias, 1) if value else 1
    units = round(math.ldexp(abs(value), fmt.mantissa_bits + fmt.bias - field))
    magnitude = ((field - 1) << fmt.mantissa_bits) + units
    if magnitude == 0 and fmt.specials == "fnuz":
        return 0
    return sign | (fmt.infinity if magnitude > fmt.largest else magnitude)


def decode(fmt: FloatFormat, bits: int) -> float:
    """The value of a pattern. A NaN keeps only its sign."""
    magnitude = bits & fmt.magnitude_mask
    if fmt.specials == "fnuz" and bits == fmt.sign:
        value = math.nan
    elif magnitude > fmt.largest:
        value = math.inf if fmt.specials == "ieee" and magnitude == fmt.infinity else math.nan
    else:
        field = max(magnitude >> fmt.mantissa_bits, 1)
        units = magnitude - ((field - 1) << fmt.mantissa_bits)
        value = math.ldexp(units, field - fmt.bias - fmt.mantissa_bits)
    return math.copysign(value, -1.0 if bits & fmt.sign else 1.0)
