"""Rules for the integer instructions of all generations. A target has only some of these names."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from wavesim.matrix.datatypes import Array
from wavesim.matrix.exact.operations import COMPARISONS
from wavesim.matrix.exact.rules import Rule, Rules, alike

Function = Callable[..., Any]
Entries = Iterator[tuple[str, str, Function]]  # mnemonics, signature, function

_BITWISE: dict[str, Function] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "and_not1": lambda a, b: a & ~b,
    "andn2": lambda a, b: a & ~b,
    "or_not1": lambda a, b: a | ~b,
    "orn2": lambda a, b: a | ~b,
}


def integer_rules() -> Rules:
    entries = (*_sums(), *_products(), *_choices(), *_bits(), *_fields(), *_scalars())
    return {
        name: Rule(signature, _without_mode(function))
        for names, signature, function in entries
        for name in names.split()
    }


def _without_mode(function: Function) -> Function:
    return lambda mode, *operands: function(*operands)


def _long(a: Array) -> Array:
    return a.astype(np.int64)


def _width(a: Array) -> int:
    return 8 * a.itemsize


def _count(count: Array, a: Array) -> Array:
    """A shift count, of which only the low bits matter."""
    return (count % _width(a)).astype(a.dtype)


def _bit_list(a: Array) -> Array:
    """Lowest first, along a new last axis."""
    return np.unpackbits(np.ascontiguousarray(a)[..., None].view(np.uint8), -1, bitorder="little")


def _reversed(a: Array) -> Array:
    return np.packbits(_bit_list(a), -1, bitorder="big")[..., ::-1].copy().view(a.dtype)[..., 0]


def _trailing_zeros(a: Array) -> Array:
    return np.where(a == 0, -1, _bit_list(a).argmax(-1))


def _leading_zeros(a: Array) -> Array:
    return _trailing_zeros(_reversed(a))


def _leading_signs(a: Array) -> Array:
    return _leading_zeros(np.where(a < 0, ~a, a))


def _carrying(total: Array) -> tuple[Array, Array]:
    return total, total >> 32 != 0


def _low24(a: Array) -> Array:
    return _long(a << 8 >> 8)


def _sums() -> Entries:
    for name, function in (("add", np.add), ("sub", np.subtract), ("subrev", lambda a, b: b - a)):
        for type in ("u16", "i16", "u32", "i32"):
            yield f"v_{name}_nc_{type} v_{name}_{type}", alike(type, 2), function
            yield f"v_pk_{name}_{type}", alike(f"{type}x2", 2), function
        carry = -1 if name != "add" else 1
        yield (
            f"v_{name}_co_u32 s_{name}_u32 s_{name}_co_u32",
            "u32 u32 -> u32 bool",
            lambda a, b, f=function: _carrying(f(_long(a), _long(b))),
        )
        short = {"add": "addc", "sub": "subb", "subrev": "subbrev"}[name]
        yield (
            f"v_{name}_co_ci_u32 v_{short}_co_u32 s_{short}_u32 s_{name}_co_ci_u32",
            "u32 u32 bool -> u32 bool",
            lambda a, b, c, f=function, k=carry: _carrying(f(_long(a), _long(b)) + k * _long(c)),
        )
        yield (
            f"s_{name}_i32 s_{name}_co_i32",
            "i32 i32 -> i32 bool",
            lambda a, b, f=function: (f(a, b), f(_long(a), _long(b)) != f(a, b)),
        )
        yield f"s_{name}_nc_u64 v_{name}_nc_u64", alike("u64", 2), function
    three = alike("u32", 3)
    yield "v_add3_u32", three, lambda a, b, c: a + b + c
    yield "v_xad_u32", three, lambda a, b, c: (a ^ b) + c
    yield "v_lshl_add_u32", three, lambda a, b, c: (a << b % 32) + c
    yield "v_add_lshl_u32", three, lambda a, b, c: a + b << c % 32
    yield "v_sad_u32", three, lambda a, b, c: abs(_long(a) - b) + c
    for type in ("u8x4", "u16x2"):
        signature = f"{type} {type} u32 -> u32"
        yield f"v_sad_{type[:-2]}", signature, lambda a, b, c: abs(_long(a) - b).sum(-1) + c
    yield "v_lerp_u8", alike("u8x4", 3), lambda a, b, c: (_long(a) + b + c % 2) // 2


def _products() -> Entries:
    def mad(a: Array, b: Array, c: Array) -> Any:
        return _long(a) * b + c

    yield "v_mul_lo_u16", alike("u16", 2), np.multiply
    yield "v_pk_mul_lo_u16", alike("u16x2", 2), np.multiply
    yield "v_mul_lo_i32", alike("i32", 2), np.multiply
    yield "v_mul_lo_u32 s_mul_i32", alike("u32", 2), np.multiply
    yield "s_mul_u64 v_mul_u64", alike("u64", 2), np.multiply
    yield "v_mad_u32", alike("u32", 3), mad
    for k in "ui":
        two, three = alike(f"{k}32", 2), alike(f"{k}32", 3)
        yield f"v_mul_hi_{k}32 s_mul_hi_{k}32", two, lambda a, b: _long(a) * b >> 32
        yield f"v_mul_{k}32_{k}24", two, lambda a, b: _low24(a) * _low24(b)
        yield f"v_mul_hi_{k}32_{k}24", two, lambda a, b: _low24(a) * _low24(b) >> 32
        yield f"v_mad_{k}32_{k}24", three, lambda a, b, c: _low24(a) * _low24(b) + c
        yield f"v_mad_{k}16", alike(f"{k}16", 3), mad
        yield f"v_pk_mad_{k}16", alike(f"{k}16x2", 3), mad
        yield f"v_mad_nc_{k}64_{k}32", f"{k}32 {k}32 {k}64 -> {k}64", _long_mad
        yield f"v_mad_{k}32_{k}16", f"{k}16 {k}16 {k}32 -> {k}32", mad
    yield "v_mad_u64_u32 v_mad_co_u64_u32", "u32 u32 u64 -> u64 bool", _wide_mad
    for type in ("u8x4", "i8x4", "u16x2", "i16x2"):
        element, _, count = type.partition("x")
        total = f"{type[0]}32"
        names = f"v_dot{count}_{total}_{element} v_dot{count}c_{total}_{element}"
        yield names, f"{type} {type} {total} -> {total}", _dot
    for k in "ui":
        names = f"v_dot8_{k}32_{k}4 v_dot8c_{k}32_{k}4"
        yield names, alike(f"{k}32", 3), lambda a, b, c: _dot(_nibbles(a), _nibbles(b), c)


def _dot(a: Array, b: Array, c: Array) -> Any:
    return (_long(a) * b).sum(-1) + c


def _nibbles(a: Array) -> Array:
    """Signed, if the whole is."""
    nibbles: Array = a[:, None] << np.arange(0, 32, 4, dtype=a.dtype) >> 28
    return nibbles


def _long_mad(a: Array, b: Array, c: Array) -> Any:
    return a.astype(c.dtype) * b + c


def _wide_mad(a: Array, b: Array, c: Array) -> tuple[Array, Array]:
    total = _long_mad(a, b, c)
    return total, total < c


def _saturated_sum(a: Array, b: Array) -> Any:
    return (_long(a) + b).clip(np.iinfo(a.dtype).min, np.iinfo(a.dtype).max)


def _choices() -> Entries:
    for type in ("u16", "i16", "u32", "i32", "u64", "i64"):
        two, three = alike(type, 2), alike(type, 3)
        for name, function in {**COMPARISONS, "lg": operator.ne}.items():
            yield f"v_cmp_{name}_{type} s_cmp_{name}_{type}", alike(type, 2, "bool"), function
        for name, pick in (("min", np.minimum), ("max", np.maximum)):
            yield f"v_{name}_{type}", two, pick
            yield f"v_pk_{name}_{type}", alike(f"{type}x2", 2), pick
            for unit, signature in (("v", three), ("v_pk", alike(f"{type}x2", 3))):
                yield f"{unit}_{name}3_{type}", signature, lambda *all, f=pick: reduce(f, all)
                added = f"{unit}_add_{name}_{type}"
                yield added, signature, lambda a, b, c, f=pick: f(_saturated_sum(a, b), c)
        yield f"v_med3_{type}", three, lambda *all: np.sort(all, 0)[1]
        yield f"v_minmax_{type}", three, lambda a, b, c: np.maximum(np.minimum(a, b), c)
        yield f"v_maxmin_{type}", three, lambda a, b, c: np.minimum(np.maximum(a, b), c)
    for bits in (16, 32, 64):
        signature = f"u{bits} u{bits} bool -> u{bits}"
        yield f"v_cndmask_b{bits}", signature, lambda a, b, c: np.where(c, b, a)
        yield f"s_cselect_b{bits}", signature, lambda a, b, c: np.where(c, a, b)


def _bits() -> Entries:
    for bits in (16, 32, 64):
        u, count = f"u{bits}", f"u{min(bits, 32)}"
        for name, function in _BITWISE.items():
            yield f"v_{name}_b{bits}", alike(u, 2), function
        yield f"v_not_b{bits}", alike(u, 1), np.invert
        yield f"v_mov_b{bits} s_mov_b{bits}", alike(u, 1), np.copy
        yield f"v_bfrev_b{bits} s_brev_b{bits}", alike(u, 1), _reversed
        for name, type, shift in _shifts(bits):
            for prefix, axis in (("v", ""), ("v_pk", "x2")):
                yield (
                    f"{prefix}_{name.replace('_', 'rev_')}",
                    f"{count}{axis} {type}{axis} -> {type}{axis}",
                    lambda n, a, f=shift: f(a, _count(n, a)),
                )
    three = alike("u32", 3)
    yield "v_or3_b32", three, lambda a, b, c: a | b | c
    yield "v_xor3_b32", three, lambda a, b, c: a ^ b ^ c
    yield "v_and_or_b32", three, lambda a, b, c: a & b | c
    yield "v_lshl_or_b32", three, lambda a, b, c: a << b % 32 | c
    yield "v_bcnt_u32_b32", alike("u32", 2), lambda a, b: _long(_bit_list(a).sum(-1)) + b
    for unit, bits in (("v", 32), ("s", 32), ("s", 64)):
        old = {"v": ("ffbh_u32", "ffbl_b32", "ffbh_i32")}.get(unit) or (
            f"flbit_i32_b{bits}",
            f"ff1_i32_b{bits}",
            "flbit_i32" + "_i64" * (bits == 64),
        )
        new = (f"clz_i32_u{bits}", f"ctz_i32_b{bits}", "cls_i32" + "_i64" * (bits == 64))
        counts = (_leading_zeros, _trailing_zeros, _leading_signs)
        for first, second, kind, function in zip(old, new, "uui", counts, strict=True):
            yield f"{unit}_{first} {unit}_{second}", f"{kind}{bits} -> i32", function


def _shifts(bits: int) -> Iterator[tuple[str, str, Function]]:
    yield f"lshl_b{bits}", f"u{bits}", operator.lshift
    yield f"lshr_b{bits}", f"u{bits}", operator.rshift
    yield f"ashr_i{bits}", f"i{bits}", operator.rshift


def _field(a: Array, start: Array, size: Array) -> Array:
    size = _long(size % 32)
    field = _long(a) >> _long(start % 32) & (1 << size) - 1
    sign = (1 << size) >> 1 if a.dtype.kind == "i" else 0
    extended: Array = (field ^ sign) - sign
    return extended


def _joined(high: Array, low: Array) -> Array:
    pair: Array = high.astype(np.uint64) << 32 | low
    return pair


def _permuted(high: Array, low: Array, selectors: Array) -> Array:
    octets = _joined(high, low)[:, None].view(np.uint8)
    signs = (octets[:, 1::2] >> 7) * 255
    zero = np.zeros_like(octets[:, :1])
    return np.take_along_axis(np.hstack([octets, signs, zero, ~zero]), np.minimum(selectors, 13), 1)


def _looked_up(width: int, high: Array, low: Array, digits: Array) -> Array:
    table = np.hstack([_bit_list(low), _bit_list(high)]).reshape(-1, 16, width)
    indices = _long(digits[:, None] >> np.arange(0, 64, 4, dtype=np.uint64) & 15)
    entries = np.take_along_axis(table, indices[..., None], 1).reshape(len(table), -1)
    octets = np.packbits(entries, -1, "little")
    return octets.view(np.uint64)[:, 0] if width == 4 else octets.view(np.uint32)


def _saturated_nibbles(a: Array) -> Array:
    fields = a.clip(-8, 7) if a.dtype.kind == "i" else a.clip(0, 15)
    word: Array = ((_long(fields) & 15) << np.arange(0, 16, 4)).sum(-1)
    return word


def _fields() -> Entries:
    three = alike("u32", 3)
    yield "v_bfe_u32", three, _field
    yield "v_bfe_i32", "i32 u32 u32 -> i32", _field
    yield "v_bfi_b32", three, lambda mask, a, b: mask & a | ~mask & b
    yield "v_bfm_b32 s_bfm_b32", alike("u32", 2), lambda a, b: (1 << a % 32) - 1 << b % 32
    yield "v_alignbit_b32", three, lambda a, b, c: _joined(a, b) >> c % 32
    yield "v_alignbyte_b32", three, lambda a, b, c: _joined(a, b) >> c % 4 * 8
    yield "v_perm_b32", "u32 u32 u8x4 -> u8x4", _permuted
    yield "v_perm_pk16_b4_u4", "u32 u32 u64 -> u64", partial(_looked_up, 4)
    yield "v_perm_pk16_b6_u4", "u32 u64 u64 -> u32x3", partial(_looked_up, 6)
    yield "v_perm_pk16_b8_u4", "u64 u64 u64 -> u32x4", partial(_looked_up, 8)
    for k in "ui":
        yield f"v_sat_pk4_{k}4_{k}8", f"{k}8x4 -> u16", _saturated_nibbles
    yield "v_cvt_i32_i16", "i16 -> i32", np.copy
    yield "v_cvt_u32_u16", "u16 -> u32", np.copy
    yield "v_cvt_pk_u16_u32", "u32 u32 -> u16x2", lambda *two: np.stack(two, 1).clip(0, 65535)
    yield "v_cvt_pk_i16_i32", "i32 i32 -> i16x2", lambda *two: np.stack(two, 1).clip(-32768, 32767)


def _nonzero(function: Function) -> Function:
    """SCC says whether the result is not zero."""
    return lambda *operands: (result := function(*operands), result != 0)


def _scalars() -> Entries:
    for bits in (32, 64):
        u = f"u{bits}"
        for name, function in _BITWISE.items():
            yield f"s_{name}_b{bits}", alike(u, 2, f"{u} bool"), _nonzero(function)
        yield f"s_not_b{bits}", alike(u, 1, f"{u} bool"), _nonzero(np.invert)
        for name, type, shift in _shifts(bits):
            shifted = _nonzero(lambda a, n, f=shift: f(a, _count(n, a)))
            yield f"s_{name}", f"{type} u32 -> {type} bool", shifted
        for digit in (0, 1):
            counted = _nonzero(lambda a, digit=digit: (_bit_list(a) == digit).sum(-1))
            yield f"s_bcnt{digit}_i32_b{bits}", f"{u} -> i32 bool", counted
    yield "s_abs_i32", "i32 -> i32 bool", _nonzero(np.abs)
    yield "s_sext_i32_i8", "i32 -> i32", lambda a: a.astype(np.int8)
    yield "s_sext_i32_i16", "i32 -> i32", lambda a: a.astype(np.int16)
    for type in ("u32", "i32"):
        yield (
            f"s_min_{type}",
            alike(type, 2, f"{type} bool"),
            lambda a, b: (np.minimum(a, b), a < b),
        )
