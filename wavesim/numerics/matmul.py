"""Matrix instructions: which elements meet, in what order, and in which adder.

Factors are arrays of (product, block, row, column, wave), in which A has one column and B one row.
Their products are added to C in the order of the first axis.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from wavesim.errors import UnsupportedInstruction
from wavesim.numerics import adders, layouts
from wavesim.numerics.adders import Adder
from wavesim.numerics.arithmetic import fma
from wavesim.numerics.dot import accumulate, factors
from wavesim.numerics.encoding import Bits, Floats, flush_input
from wavesim.numerics.exact_sums import REACH, ExactFloatSum, ExactIntegerSum, integers
from wavesim.numerics.formats import F32, F64, FORMATS, FloatFormat
from wavesim.numerics.fragments import (
    Fragment,
    Registers,
    Shortcut,
    Wiring,
    apply,
    listed,
    sparse_partners,
)
from wavesim.numerics.layouts import Indices, Layout, Shape
from wavesim.numerics.mode import DEFAULT, FP16_OVFL, saturates
from wavesim.numerics.narrow_adders import NARROW
from wavesim.numerics.narrow_factors import XF32_MASK
from wavesim.numerics.narrow_sums import NarrowSum

# A float format, or one of the names below. Modifiers say whether iu8 and iu4 are signed.
Element = FloatFormat | str
Arithmetic = Callable[[Bits, Bits, Bits], Bits]

_WIDTHS = {"xf32": 32, "i32": 32, "i8": 8, "iu8": 8, "iu4": 4}
_SMALL_FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")  # as cbsz and blgp number them


@dataclass(frozen=True)
class FloatSum:
    """The arithmetic of an adder. An f32 factor is cut to xf32."""

    adder: Adder
    a_fmt: FloatFormat
    b_fmt: FloatFormat
    result: FloatFormat
    saturate: bool

    def __call__(
        self, a: Bits, b: Bits, c: Bits, a_scale: Bits | None = None, b_scale: Bits | None = None
    ) -> Bits:
        if self.a_fmt is F32:
            a, b = a & XF32_MASK, b & XF32_MASK
        x = factors(self.adder, self.a_fmt, a, _gain(a_scale))
        y = factors(self.adder, self.b_fmt, b, _gain(b_scale))
        return accumulate(self.adder, x, y, self.result, c, self.saturate)


@dataclass(frozen=True)
class IntegerSum:
    """`signed` has a bit for A and one for B. The sum saturates every `step` products, or wraps."""

    bits: int
    signed: int
    step: int | None

    @property
    def signs(self) -> tuple[bool, bool]:
        return bool(self.signed & 1), bool(self.signed & 2)

    def __call__(self, a: Bits, b: Bits, c: Bits) -> Bits:
        x, y = map(integers, (a, b), (self.bits, self.bits), self.signs)
        total, step = c.view(np.int32).astype(np.int64), self.step or len(x)
        for start in range(0, len(x), step):
            total += np.einsum("k...,k...->...", x[start : start + step], y[start : start + step])
            if self.step:
                np.clip(total, -(2**31), 2**31 - 1, out=total)
        return total.astype(np.uint32)


def width(element: Element) -> int:
    return _WIDTHS[element] if isinstance(element, str) else element.width


def small_format(code: int) -> FloatFormat:
    """The format that cbsz or blgp selects in an f8f6f4 instruction."""
    if not 0 <= code < len(_SMALL_FORMATS):
        choices = ", ".join(f"{n} is {name}" for n, name in enumerate(_SMALL_FORMATS))
        raise UnsupportedInstruction(f"{code} selects no matrix format", hint=choices)
    return FORMATS[_SMALL_FORMATS[code]]


def wmma_rdna3(
    factor: Element,
    result: Element,
    lanes: int,
    a: Registers,
    b: Registers,
    c: Registers,
    high_half: int,
    neg_lo: int,
    neg_hi: int,
    clamp: int,
    mode: int,
) -> list[Bits]:
    """A 16-bit result leaves zeros in the other half of its registers."""
    shape = Shape("rdna3", lanes, 16, 16)
    wiring = _wire(shape, width(factor), width(factor), width(result), high_half=bool(high_half))
    if isinstance(result, str):
        step = 16 // width(factor) if clamp else None
        return run(wiring, IntegerSum(width(factor), neg_lo, step), a, b, c)
    add = _float_sum(adders.RDNA3, factor, factor, result, saturates(result, mode))
    a, c = _negated(a, c, result, neg_lo, neg_hi)
    return run(wiring, add, a, b, c)


def copies_differ(a: Sequence[Bits], b: Sequence[Bits]) -> Bits:
    """Whether, in any wave, some 16 lanes do not repeat the first 16."""
    by_lane = [register for register in (*a, *b) if register.ndim == 2 and register.shape[1] > 1]
    rows = np.concatenate(by_lane) if by_lane else np.zeros((1, 16), np.uint32)
    return np.full((1, 1), (rows[:, 16:] != rows[:, :-16]).any(), np.uint32)


def wmma_rdna4(
    a_type: Element,
    b_type: Element,
    result: Element,
    depth: int,
    lanes: int,
    a: Registers,
    b: Registers,
    c: Registers,
    neg_lo: int,
    neg_hi: int,
    clamp: int,
    mode: int,
    index: Bits | None = None,
    key: int = 0,
) -> list[Bits]:
    """With an `index` register, A is sparse."""
    shape = Shape("rdna4", lanes, 16, depth, sparse=index is not None)
    wiring = _wire(shape, width(a_type), width(b_type), width(result), key=key)
    add: Arithmetic
    if isinstance(result, str):
        step = shape.stored_depth // 2 if clamp else None
        add = IntegerSum(width(a_type), neg_lo, step)
    elif width(a_type) == 8:
        add = _float_sum(adders.RDNA4_BYTES, a_type, b_type, result, False)
    else:
        add = _float_sum(adders.RDNA4, a_type, b_type, result, saturates(result, mode))
        a, c = _negated(a, c, result, neg_lo, neg_hi)
    return run(wiring, add, a, b, c, *([] if index is None else [index]))


def mfma(
    a_type: Element,
    b_type: Element,
    size: int,
    depth: int,
    blocks: int,
    a: Registers,
    b: Registers,
    c: Registers,
    cbsz: int,
    abid: int,
    blgp: int,
    mode: int,
) -> list[Bits]:
    shape = Shape("cdna", 64, size, depth, blocks)
    if a_type is F64:
        return run(_wire(shape, 64, 64, 64), partial(_double_sum, blgp), a, b, c)
    wiring = _wire(shape, width(a_type), width(b_type), 32, broadcast=(cbsz, abid, blgp))
    return run(wiring, _cdna_arithmetic(a_type, b_type, mode), a, b, c)


def smfmac(
    a_type: Element,
    b_type: Element,
    size: int,
    depth: int,
    a: Registers,
    b: Registers,
    c: Registers,
    index: Bits,
    key: int,
    mode: int,
) -> list[Bits]:
    shape = Shape("cdna", 64, size, depth, sparse=True)
    wiring = _wire(shape, width(a_type), width(b_type), 32, key=key)
    return run(wiring, _cdna_arithmetic(a_type, b_type, mode), a, b, c, index)


def mfma_scaled(
    size: int,
    depth: int,
    a: Registers,
    b: Registers,
    c: Registers,
    a_code: int,
    b_code: int,
    a_scale: Bits,
    b_scale: Bits,
    mode: int,
) -> list[Bits]:
    """Each scale is an exponent in the low byte, biased by 127."""
    shape = Shape("cdna", 64, size, depth)
    a_fmt, b_fmt = small_format(a_code), small_format(b_code)
    wiring = _wire(shape, a_fmt.width, b_fmt.width, 32, scaled=True)
    adder = adders.CDNA4_BYTES if 8 in (a_fmt.width, b_fmt.width) else adders.CDNA4_SUB_BYTES
    add = FloatSum(adder, a_fmt, b_fmt, F32, bool(mode & FP16_OVFL))
    return run(wiring, add, a, b, c, a_scale, b_scale)


def run(wiring: Wiring, add: Arithmetic, *operands: Registers) -> list[Bits]:
    """D's registers, from those of A, B and C, and then of the index or the scales."""
    inputs = zip(wiring.inputs, operands, strict=True)
    compute = partial(_sparse, add) if wiring.index else add
    shortcuts = _shortcuts(wiring, add) if isinstance(add, FloatSum | IntegerSum) else ()
    return apply(compute, wiring.d, *inputs, shortcuts=shortcuts)


@lru_cache(maxsize=256)
def _shortcuts(wiring: Wiring, add: FloatSum | IntegerSum) -> Sequence[Shortcut]:
    """The fast paths that may apply, fastest first."""
    is_dense = wiring.index is None
    found: list[Shortcut] = []
    if isinstance(add, IntegerSum):
        if is_dense:
            found.append(ExactIntegerSum(wiring, *add.signs, saturates=add.step is not None))
    elif add.result is F32:
        if is_dense and add.adder in REACH:
            found.append(ExactFloatSum(wiring, add.adder, add.a_fmt, add.b_fmt))
        if add.adder in NARROW:
            found.append(NarrowSum(wiring, add.adder, add.a_fmt, add.b_fmt))
    return found


@lru_cache(maxsize=256)
def _wire(
    shape: Shape,
    a_bits: int,
    b_bits: int,
    d_bits: int,
    *,
    high_half: bool = False,
    key: int = 0,
    broadcast: tuple[int, int, int] = (0, 0, 0),
    scaled: bool = False,
) -> Wiring:
    a, b = layouts.routed_factors(shape, a_bits, b_bits, *broadcast)
    d = layouts.result_layout(shape, d_bits, high_half)
    if shape.family == "rdna3":
        # Each 16 lanes compute their own rows from their own copy, as if they were a block.
        rows = np.arange(16).reshape(-1, shape.lanes // 16).T
        a, d = _pick(a, (rows % len(rows), rows)), _pick(d, (0, rows))
    index = _a_fragment(layouts.index_layout(shape, a_bits, key), shape) if shape.sparse else None
    scales = _scale_fragments(shape) if scaled else None
    return Wiring(
        _a_fragment(a, shape), _b_fragment(b, shape), Fragment(d, shape.lanes), index, scales
    )


def _scale_fragments(shape: Shape) -> tuple[Fragment, Fragment]:
    scales = layouts.scale_layout(shape, 0)
    each = _pick(scales, (..., np.arange(shape.depth) // layouts.SCALE_BLOCK))
    return _a_fragment(each, shape), _b_fragment(each.transposed(), shape)


def _rearranged(layout: Layout, move: Callable[[Indices], Indices]) -> Layout:
    return replace(layout, lane=move(layout.lane), offset=move(layout.offset))


def _pick(layout: Layout, index: Any) -> Layout:
    return _rearranged(layout, lambda places: places[index])


def _a_fragment(a: Layout, shape: Shape) -> Fragment:
    return Fragment(
        _rearranged(a, lambda places: places.transpose(2, 0, 1)[..., None]), shape.lanes
    )


def _b_fragment(b: Layout, shape: Shape) -> Fragment:
    return Fragment(_rearranged(b, lambda places: places.swapaxes(0, 1)[:, :, None]), shape.lanes)


def _sparse(add: Arithmetic, a: Bits, b: Bits, c: Bits, index: Bits) -> Bits:
    return add(a, b.take(sparse_partners(index, 0, b.shape)), c)


def _float_sum(
    adder: Adder, a_type: Element, b_type: Element, result: FloatFormat, saturate: bool
) -> FloatSum:
    a_fmt, b_fmt = (F32 if isinstance(each, str) else each for each in (a_type, b_type))
    return FloatSum(adder, a_fmt, b_fmt, result, saturate)


def _negated(
    a: Registers, c: Registers, result: FloatFormat, neg_lo: int, neg_hi: int
) -> tuple[Registers, Registers]:
    """The low bits negate even products and the high bits odd ones. For C they are neg and abs.

    The even elements of a 16-bit A are the low halves of its registers.
    """
    even, odd = ((bits ^ bits >> 1) & 1 for bits in (neg_lo, neg_hi))
    if even or odd:
        a = [register ^ np.uint32(even << 15 | odd << 31) for register in listed(a)]
    signs = np.uint32(result.sign | F32.sign)
    if neg_hi & 4:
        c = [register & ~signs for register in listed(c)]
    if neg_lo & 4:
        c = [register ^ signs for register in listed(c)]
    return a, c


def _cdna_arithmetic(a_type: Element, b_type: Element, mode: int) -> Arithmetic:
    saturate = bool(mode & FP16_OVFL)
    if a_type is F32:
        return partial(_single_sum, mode)
    if a_type == "i8":
        return IntegerSum(8, 3, 16 if saturate else None)
    return _float_sum(_cdna_adder(a_type), a_type, b_type, F32, saturate)


def _cdna_adder(factor: Element) -> Adder:
    if isinstance(factor, str):
        return adders.CDNA_XF32
    if factor.width == 16:
        return adders.CDNA
    # Each generation has 8-bit formats of its own.
    return adders.CDNA3_BYTES if factor.specials == "fnuz" else adders.CDNA4_BYTES


def _single_sum(mode: int, a: Bits, b: Bits, c: Bits) -> Bits:
    """A chain of fused multiply-adds. Only the factors obey MODE's denormal control."""
    for x, y in zip(flush_input(F32, a, mode), flush_input(F32, b, mode), strict=True):
        total = fma(F32, x, y, c, DEFAULT)
        if mode & FP16_OVFL:
            finite = np.isfinite(np.stack(np.broadcast_arrays(x, y, c)).view(np.float32)).all(0)
            total = total - (finite & (total & F32.magnitude_mask == F32.infinity))
        c = total
    return c


def _double_sum(negate: int, a: Bits, b: Bits, c: Bits) -> Bits:
    a, b, c = (x ^ F64.sign if negate >> n & 1 else x for n, x in enumerate((a, b, c)))
    for x, y in zip(a, b, strict=True):
        c = fma(F64, x, y, c, DEFAULT)
    return c


def _gain(scale: Bits | None) -> Floats | None:
    if scale is None:
        return None
    return np.where(scale == 255, np.nan, np.ldexp(1.0, scale.view(np.int32) - 127))
