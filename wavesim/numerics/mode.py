"""The float fields of the MODE register, and the effective mode that the numerics obey.

An effective mode is a plain int: MODE's float fields, with the bits that a generation lacks set
to how it behaves, and pseudo-bits above bit 31 for what MODE cannot say.
"""

from __future__ import annotations

from collections.abc import Callable

from wavesim.numerics.formats import BF16, F32, FloatFormat

NEAREST_EVEN, TOWARD_POSITIVE, TOWARD_NEGATIVE, TOWARD_ZERO = range(4)

ROUNDING = 0xF  # two bits for f32, then two for every other format
KEEP_DENORMALS = 0xF0  # input and output bits for f32, then for every other format
KEEP_F32_DENORMALS = 0x30
KEEP_INPUTS = 0x50
DX10_CLAMP = 1 << 8
IEEE = 1 << 9
FP16_OVFL = 1 << 23
FLOAT_FIELDS = ROUNDING | KEEP_DENORMALS | DX10_CLAMP | IEEE | FP16_OVFL

ALWAYS_OMOD = 1 << 32  # output modifiers apply whatever the other bits say
TRANSCENDENTAL = 1 << 33  # f32 output modifiers apply even where denormals are kept
NEVER_OMOD = 1 << 34  # they do not apply at all
SECOND_NAN = 1 << 35  # of two NaNs that lose, min and max give the second
SATURATE_INFINITY = 1 << 36  # FP16_OVFL makes infinity finite too, in 8-bit and stochastic f16
SATURATE_BF16 = 1 << 37  # FP16_OVFL applies to bf16 results too

DEFAULT = KEEP_DENORMALS | DX10_CLAMP | IEEE

# How an instruction can depart from MODE, for its arithmetic and its output modifiers alike.
OVERRIDES: dict[str, Callable[[int], int]] = {
    "transcendental": lambda mode: mode & ~ROUNDING | TRANSCENDENTAL,
    "flush_f32": lambda mode: mode & ~KEEP_F32_DENORMALS,
    "flush": lambda mode: mode & ~KEEP_DENORMALS,
    "flush_outputs": lambda mode: mode & (~KEEP_DENORMALS | KEEP_INPUTS),
    "keep_denormals": lambda mode: mode | KEEP_DENORMALS,
    "nearest_even": lambda mode: mode & ~ROUNDING,
    "toward_zero": lambda mode: mode | ROUNDING,
    "no_omod": lambda mode: mode | NEVER_OMOD,
    "no_fp16_ovfl": lambda mode: mode & ~FP16_OVFL,
    "bf16_ovfl": lambda mode: mode | SATURATE_BF16,
    "keep_infinity": lambda mode: mode & ~SATURATE_INFINITY,
    "first_nan": lambda mode: mode & ~SECOND_NAN,
    "ieee": lambda mode: mode | IEEE,
}


def rounding(fmt: FloatFormat, mode: int) -> int:
    return (mode if fmt is F32 else mode >> 2) & 3


def flushes_inputs(fmt: FloatFormat, mode: int) -> bool:
    return not mode & (0x10 if fmt is F32 else 0x40)


def flushes_outputs(fmt: FloatFormat, mode: int) -> bool:
    return not mode & (0x20 if fmt is F32 else 0x80)


def saturates(fmt: FloatFormat, mode: int) -> bool:
    """Whether a finite result that overflows becomes the largest finite value."""
    if not mode & FP16_OVFL:
        return False
    return bool(mode & SATURATE_BF16) if fmt is BF16 else fmt.width <= 16


def is_plain(fmt: FloatFormat, mode: int) -> bool:
    """Whether results other than NaNs are those of IEEE 754's defaults, as on the host."""
    if fmt is F32:
        return mode & 0x33 == 0x30
    return mode & 0xCC == 0xC0 and not saturates(fmt, mode)
