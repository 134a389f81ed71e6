"""Rules for the float instructions of all generations. A target has only some of these names."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from wavesim.isa.targets import Target
from wavesim.matrix.comparison import Compare
from wavesim.matrix.datatypes import TYPES, Array, find_dtype
from wavesim.matrix.exact.division import division_rules
from wavesim.matrix.exact.dots import dot_rules
from wavesim.matrix.exact.floats import TOWARD_ZERO, Floats, floats_of
from wavesim.matrix.exact.operations import (
    COMPARISONS,
    OF_FLOATS,
    Operation,
    arithmetic,
    cast,
    on_reals,
    saturated,
    select,
    signals,
    with_truth,
)
from wavesim.matrix.exact.rules import ANY_NAN, Entries, Rule, Rules, alike
from wavesim.matrix.exact.small_conversions import small_conversion_rules
from wavesim.matrix.exact.transcendentals import transcendental_rules

_FLOATS = ("f16", "f32", "f64")
_KEEP_DENORMALS = 0xF0  # a MODE
_FAMILIES = {"min max": "signal", "min_num max_num": "lose", "minimum maximum": "win"}


def float_rules(target: Target) -> Rules:
    entries = (
        *_arithmetic(),
        *_bf16_arithmetic(),
        *_choices(target.register_halves),
        *_choices_of_three(),
        *_parts(),
        *division_rules(),
        *dot_rules(target),
        *transcendental_rules(),
        *_conversions(),
        *small_conversion_rules(target),
    )
    return {name: rule for names, rule in entries for name in names.split()}


def _arithmetic() -> Entries:
    sub = OF_FLOATS["sub"][1]
    for type in _FLOATS:
        for name in ("add", "mul", "fma", "sub"):
            count, function = OF_FLOATS[name][0], with_truth(name)
            compare = ANY_NAN if name == "sub" else Compare()
            names = f"v_{name}_{type}" + f" v_fmac_{type}" * (name == "fma")
            yield names, Rule(alike(type, count), function, compare)
            yield f"v_pk_{name}_{type}", Rule(alike(f"{type}x2", count), function, compare)
        yield f"v_mad_{type} v_mac_{type}", Rule(alike(type, 3), _unfused, ANY_NAN)
        yield f"v_subrev_{type}", Rule(alike(type, 2), lambda m, a, b: sub(m, b, a), ANY_NAN)
    for name, scalar in (("add", "add"), ("sub", "sub"), ("mul", "mul"), ("fma", "fmac")):
        count, function = OF_FLOATS[name][0], with_truth(name)
        for type in ("f16", "f32"):
            yield f"s_{scalar}_{type}", Rule(alike(type, count), function, ANY_NAN)


def _unfused(mode: int, a: Array, b: Array, c: Array) -> Array:
    floats = floats_of(a, mode & ~_KEEP_DENORMALS)
    return floats.add(floats.mul(a, b), c)


def _in_bf16(name: str, mode: int, *operands: Array) -> Array:
    floats = Floats(TYPES["bf16"], saturates=Floats.under(TYPES["f16"], mode).saturates)
    result: Array = getattr(floats, name)(*operands)
    return result


def _bf16_arithmetic() -> Entries:
    """It rounds to nearest and keeps denormals, whatever MODE says."""
    for name, count in (("add", 2), ("mul", 2), ("fma", 3)):
        yield f"v_pk_{name}_bf16", Rule(alike("bf16x2", count), partial(_in_bf16, name), ANY_NAN)
    for greater, name in enumerate(("min", "max")):
        pick = partial(select(bool(greater), "lose"), _KEEP_DENORMALS)
        rule = Rule(alike("bf16x2", 2), lambda mode, a, b, pick=pick: pick(a, b), ANY_NAN)
        yield f"v_pk_{name}_num_bf16", rule


def _negated(function: Operation) -> Operation:
    return lambda x, y: ~function(x, y)


def _in_class(mode: int, a: Array, classes: Array) -> Array:
    x, tiny = a.astype(np.float64), float(find_dtype(a.dtype).limits.smallest_normal)
    size = np.select([x == 0, np.abs(x) < tiny, np.isfinite(x)], [0, 1, 2], 3)
    place = np.where(np.isnan(x), ~signals(a), np.where(np.signbit(x), 5 - size, 6 + size))
    found: Array = classes.astype(np.int64) >> place & 1 == 1
    return found


def _choices(has_halves: bool) -> Entries:
    conditions: dict[str, Operation] = {
        **{name: test for name, test in COMPARISONS.items() if name != "ne"},
        "lg": lambda x, y: (x < y) | (x > y),
        "o": lambda x, y: ~np.isnan(x) & ~np.isnan(y),
    }
    conditions |= {"u" if c == "o" else f"n{c}": _negated(test) for c, test in conditions.items()}
    for type in _FLOATS:
        for name, test in conditions.items():
            names = f"v_cmp_{name}_{type} s_cmp_{name}_{type}"
            yield names, Rule(alike(type, 2, "bool"), on_reals(test))
        classes = "u16" if type == "f16" and has_halves else "u32"
        yield f"v_cmp_class_{type}", Rule(f"{type} {classes} -> bool", _in_class)
        for pair, nans in _FAMILIES.items():
            for greater, name in enumerate(pair.split()):
                pick = select(bool(greater), nans)
                yield f"v_{name}_{type} s_{name}_{type}", Rule(alike(type, 2), pick, ANY_NAN)
                yield f"v_pk_{name}_{type}", Rule(alike(f"{type}x2", 2), pick, ANY_NAN)


def _chained(first: Operation, second: Operation) -> Operation:
    return lambda mode, a, b, c: second(mode, first(mode, a, b), c)


def _choices_of_three() -> Entries:
    for pair, nans in _FAMILIES.items():
        low, high = pair.replace("_num", "").split()
        suffix = "_num" * ("_num" in pair)
        least, most = select(False, nans), select(True, nans)
        orders = {
            f"{low}3": (least, least),
            f"{high}3": (most, most),
            low + high: (least, most),
            high + low: (most, least),
        }
        for name, steps in orders.items():
            for type in ("f16", "f32"):
                yield f"v_{name}{suffix}_{type}", Rule(alike(type, 3), _chained(*steps), ANY_NAN)
            yield f"v_pk_{name}{suffix}_f16", Rule(alike("f16x2", 3), _chained(*steps), ANY_NAN)


def _fract(mode: int, a: Array) -> Array:
    floats = floats_of(a, mode)
    x = floats.read(a)
    difference = floats.sub(a, np.floor(x).astype(a.dtype))
    below_one = np.nextafter(a.dtype.type(1), a.dtype.type(0))
    result: Array = np.abs(np.minimum(difference, below_one))
    return result


def _mantissa(mode: int, a: Array) -> Array:
    fraction: Array = np.frexp(floats_of(a, mode).read(a))[0]
    return fraction.astype(a.dtype)


def _parts() -> Entries:
    exponent = on_reals(lambda x: np.where(np.isfinite(x), np.frexp(x)[1], 0))
    for type in _FLOATS:
        integer = "i16" if type == "f16" else "i32"
        for name in ("floor", "ceil", "trunc", "rndne"):
            function = OF_FLOATS[name.replace("rndne", "rint")][1]
            yield f"v_{name}_{type} s_{name}_{type}", Rule(alike(type, 1), function, ANY_NAN)
        yield f"v_fract_{type}", Rule(alike(type, 1), _fract, ANY_NAN)
        yield f"v_frexp_mant_{type}", Rule(alike(type, 1), _mantissa, ANY_NAN)
        yield f"v_frexp_exp_{integer}_{type}", Rule(f"{type} -> {integer}", exponent)
        yield f"v_ldexp_{type}", Rule(f"{type} {integer} -> {type}", arithmetic("ldexp"), ANY_NAN)


def _cast_to(type: str) -> Operation:
    return lambda mode, a: cast(mode, a, TYPES[type])


def _truncated_pair(mode: int, *two: Array) -> Array:
    halves = replace(Floats.under(TYPES["f16"], mode), rounding=TOWARD_ZERO)
    return halves.convert(np.stack(two, 1), floats_of(two[0], mode))


def _conversions() -> Entries:
    pairs = "f16:f32 f32:f64 f16:i16 f16:u16 f32:i32 f32:u32 f64:i32 f64:u32"
    for pair in pairs.split():
        for new, old in (pair.split(":"), pair.split(":")[::-1]):
            names = f"v_cvt_{new}_{old}" + f" s_cvt_{new}_{old}"
            compare = ANY_NAN if new[0] == old[0] else Compare()
            yield names, Rule(f"{old} -> {new}", _cast_to(new), compare)
    yield "v_cvt_f32_bf16", Rule("bf16 -> f32", lambda mode, a: a.astype(np.float32), ANY_NAN)
    for n in range(4):
        byte = Rule("u8x4 -> f32", lambda mode, a, n=n: a[:, n].astype(np.float32))
        yield f"v_cvt_f32_ubyte{n}", byte
    names = "v_cvt_pk_rtz_f16_f32 v_cvt_pkrtz_f16_f32 s_cvt_pk_rtz_f16_f32"
    yield names, Rule("f32 f32 -> f16x2", _truncated_pair, ANY_NAN)
    for type in ("i16", "u16"):
        whole = on_reals(lambda *two, t=TYPES[type]: saturated(np.trunc(np.stack(two, 1)), t))
        yield f"v_cvt_pk_{type}_f32", Rule(f"f32 f32 -> {type}x2", whole)
