"""Rules for the steps of compiled division, as docs/reference/arithmetic.md states them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wavesim.matrix.datatypes import Array, find_dtype
from wavesim.matrix.exact.floats import floats_of
from wavesim.matrix.exact.rules import ANY_NAN, Entries, Rule, alike

# By width: the power of two that scales, the gap that needs it, and a tiny numerator's field.
_SCALING = {32: (64, 96, 24), 64: (128, 768, 53)}
_UNDERFLOW_GAP = {32: -150, 64: -1075}


def division_rules() -> Entries:
    for type in ("f32", "f64"):
        three = f"{type} {type} {type}"
        yield f"v_div_scale_{type}", Rule(f"{three} -> {type} bool", _scale, ANY_NAN)
        yield f"v_div_fmas_{type}", Rule(f"{three} bool -> {type}", _fmas, ANY_NAN)
    for type in ("f16", "f32", "f64"):
        yield f"v_div_fixup_{type}", Rule(alike(type, 3), _fixup, ANY_NAN)


def _field(a: Array) -> Array:
    dtype = find_dtype(a.dtype)
    field: Array = (a.view(dtype.bits) & dtype.sign - 1) >> dtype.limits.nmant
    return field.astype(np.int64)


def _scale(mode: int, a: Array, denominator: Array, numerator: Array) -> tuple[Array, Array]:
    floats = floats_of(a, mode)
    power, wide_gap, tiny = _SCALING[floats.dtype.width]
    x, bottom, top = map(floats.read, (a, denominator, numerator))
    gap = _field(numerator) - _field(denominator)
    huge = _field(denominator) >= 2 * floats.dtype.limits.maxexp - 3
    directions = [
        (gap >= wide_gap, x == bottom),
        (_field(denominator) == 0, 1),
        (huge & (gap <= -wide_gap), -1 * (x == bottom)),
        (huge, -1),
        (gap <= -wide_gap, x != bottom),
        (_field(numerator) <= tiny, 1),
    ]
    conditions, choices = zip(*directions, strict=True)
    scaled = floats.ldexp(a, power * np.select(conditions, choices, 0))
    return np.where((bottom == 0) | (top == 0), np.nan, scaled), np.abs(gap) >= wide_gap


def _fmas(mode: int, a: Array, b: Array, c: Array, scales: Array) -> Array:
    floats = replace(floats_of(a, mode), flush_inputs=False)
    power = _SCALING[floats.dtype.width][0]
    return floats.scaled_fma(a, b, c, scales * np.where(np.abs(c) >= 2, power, -power))


def _fixup(mode: int, quotient: Array, denominator: Array, numerator: Array) -> Array:
    floats = floats_of(quotient, mode)
    x, bottom, top = quotient.astype(np.float64), floats.read(denominator), floats.read(numerator)
    negative = np.signbit(bottom) != np.signbit(top)
    signs = np.where(negative, -1, 1).astype(object)
    overflow, underflow = (np.abs(floats.round_integers(signs, power)) for power in (9999, -9999))
    gap = _field(numerator) - _field(denominator)
    ordinary = np.isfinite(bottom) & np.isfinite(top) & (bottom != 0) & (top != 0)
    size = np.select(
        [~ordinary, gap < _UNDERFLOW_GAP.get(floats.dtype.width, -np.inf), ~np.isfinite(x)],
        [np.abs(top / bottom), underflow, overflow],
        np.abs(x),
    )
    return np.where(negative, -size, size)
