"""Rules for conversions to and from the small floats, as docs/reference/arithmetic.md states them.

A value times or over a scale is exact in float64, so each is rounded once.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from wavesim.isa.targets import Target
from wavesim.matrix.datatypes import TYPES, Array, DType, find_dtype
from wavesim.matrix.exact.floats import Floats
from wavesim.matrix.exact.rules import ANY_NAN, Entries, Rule

_FP16_OVFL = 1 << 23
_WIDE = ("f32", "f16", "bf16")
_PACKINGS = {"fp8": 2, "bf8": 2, "fp4": 2, "fp6": 32, "bf6": 32}


@dataclass(frozen=True)
class _Conversion:
    """Of `count` elements. They come in one source, or alternate between two."""

    old: DType
    new: DType
    count: int = 1
    sources: int = 1
    is_stochastic: bool = False
    is_scaled: bool = False
    saturates_infinity: bool = False
    halves_seeds: bool = False  # each two elements have the halves of one
    has_no_infinity: bool = False  # with FP16_OVFL, an 8-bit result of it is a NaN

    def rule(self) -> Rule:
        values = [_packed(self.old, self.count // self.sources)] * self.sources
        types = [*values, *["u32"] * self.is_stochastic, *["f32"] * self.is_scaled]
        return Rule(f"{' '.join(types)} -> {_packed(self.new, self.count)}", self, ANY_NAN)

    def __call__(self, mode: int, *operands: Array) -> Array:
        a = np.stack(operands[: self.sources], -1).reshape(-1, self.count)
        x = _under(self.old, mode).read(a)
        scale = _scale(operands[-1])[:, None] if self.is_scaled else 1.0
        floats = _under(self.new, mode)
        if self.new.width > self.old.width:
            saturates = floats.saturates and self.new.name == "f16"
            result = Floats(self.new, saturates=saturates).round(x * scale)
        else:
            x = x / scale
            if self.is_stochastic:
                seeds = _seeds(operands[self.sources], self.count)
                if self.halves_seeds:
                    seeds = np.stack([seeds % 2**16, seeds >> 16], -1).reshape(len(x), -1) << 16
                x = _stochastic(x, floats, seeds[:, : self.count])
            result = floats.round(self._within(x, floats))
        return result if self.count > 1 else result[:, 0]

    def _within(self, x: Array, floats: Floats) -> Array:
        largest = float(self.new.limits.max)
        if self.new.is_sub_byte:
            return np.where(np.isnan(x), largest, x.clip(-largest, largest))
        if floats.saturates and self.has_no_infinity:
            return np.where(np.isinf(x), np.nan, x)
        if floats.saturates and self.saturates_infinity and self.new.name != "bf16":
            return x.clip(-largest, largest)
        return x


def _packed(dtype: DType, count: int) -> str:
    return f"{dtype.name}x{count}" if count > 1 else dtype.name


def _under(dtype: DType, mode: int) -> Floats:
    """Nothing here obeys MODE's rounding, and bf16 has the denormal control of f16."""
    floats = Floats(dtype, saturates=bool(mode & _FP16_OVFL))
    if dtype.width <= 8:
        return floats
    control = Floats.under(TYPES["f32" if dtype.width == 32 else "f16"], mode)
    return replace(floats, flush_inputs=control.flush_inputs, flush_outputs=control.flush_outputs)


def _scale(a: Array) -> Array:
    """An f32's exponent field is an e8m0."""
    return TYPES["e8m0"].reals((a.view(np.uint32) >> 23).astype(np.uint8))


def _seeds(seed: Array, count: int) -> Array:
    """Each element's is the one before it times x, modulo x^32 + x^7 + x^6 + x^2 + 1."""
    seeds = [seed.astype(np.int64)]
    while len(seeds) < count:
        doubled = 2 * seeds[-1]
        seeds.append(np.minimum(doubled, doubled ^ 0x1_0000_00C5))
    return np.stack(seeds, -1)


def _stochastic(x: Array, floats: Floats, seeds: Array) -> Array:
    """Away from zero if the seed's top bits carry, as many as an f32 has beyond the result's."""
    limits = floats.dtype.limits
    spare = find_dtype("f32").limits.nmant - limits.nmant
    # Whether a result is flushed is decided with no floor to the exponent.
    exponent = np.frexp(x)[1] - 1
    unit = 2.0 ** (np.maximum(exponent, limits.minexp - floats.flush_outputs) - limits.nmant)
    part, whole = np.modf(np.abs(x) / unit)
    carries = np.floor(part * 2**spare) + (seeds >> 32 - spare) >= 2**spare
    rounded: Array = np.copysign((whole + carries) * unit, x)
    return rounded


def small_conversion_rules(target: Target) -> Entries:
    for name, conversion in (*_plain(target), *_scaled()):
        yield name, replace(conversion, saturates_infinity=target.saturates_infinity).rule()
    for name, conversion in _blocks():
        yield name, conversion.rule()


def _plain(target: Target) -> list[tuple[str, _Conversion]]:
    f32, found = TYPES["f32"], {}
    for name, other in product(("fp8", "bf8"), ("f32", "f16")):
        small, wide = TYPES[name + "fnuz" * target.fnuz_fp8], TYPES[other]
        found[f"v_cvt_{other}_{name}"] = _Conversion(small, wide)
        found[f"v_cvt_pk_{other}_{name}"] = _Conversion(small, wide, 2)
        found[f"v_cvt_pk_{name}_{other}"] = _Conversion(wide, small, 2, sources=wide.width // 16)
        found[f"v_cvt_sr_{name}_{other}"] = _Conversion(wide, small, is_stochastic=True)
    for name in ("f16", "bf16"):
        found[f"v_cvt_sr_{name}_f32"] = _Conversion(f32, TYPES[name], is_stochastic=True)
    found["v_cvt_pk_bf16_f32"] = _Conversion(f32, TYPES["bf16"], 2, sources=2)
    return list(found.items())


def _scaled() -> list[tuple[str, _Conversion]]:
    found = {}
    for name, count in _PACKINGS.items():
        small, packing = TYPES[name], {2: "pk", 32: "pk32"}[count]
        for other in _WIDE:
            widened = _Conversion(small, TYPES[other], count, is_scaled=True)
            narrowed = _Conversion(TYPES[other], small, count, is_scaled=True)
            stochastic = replace(narrowed, is_stochastic=True)
            found[f"{packing}_{other}_{name}"] = widened
            if small.is_sub_byte:
                found[f"sr_{packing}_{name}_{other}"] = stochastic
            else:
                found[f"{other}_{name}"] = replace(widened, count=1)
                found[f"sr_{name}_{other}"] = replace(stochastic, count=1)
            if other == "f32":
                pairs = {2: "pk", 32: "2xpk16"}[count]
                found[f"{pairs}_{name}_f32"] = replace(narrowed, sources=2)
            else:
                found[f"{packing}_{name}_{other}"] = narrowed
    return [(f"v_cvt_scalef32_{name}", conversion) for name, conversion in found.items()]


def _blocks() -> list[tuple[str, _Conversion]]:
    """CDNA5's. Those that widen read another lane's scale, so they are no function of one lane."""
    found = {}
    for name, other in product(_PACKINGS, _WIDE):
        small = TYPES[name]
        count = 16 if small.width == 6 else 8
        nearest = _Conversion(TYPES[other], small, count, is_scaled=True, has_no_infinity=True)
        stochastic = replace(nearest, is_stochastic=True, halves_seeds=True)
        found[f"v_cvt_scalef32_pk{count}_{name}_{other}"] = nearest
        found[f"v_cvt_scalef32_sr_pk{count}_{name}_{other}"] = stochastic
    for name in ("f16", "bf16"):
        pair = _Conversion(TYPES["f32"], TYPES[name], 2, 2, is_stochastic=True, halves_seeds=True)
        found[f"v_cvt_sr_pk_{name}_f32"] = pair
    return list(found.items())
