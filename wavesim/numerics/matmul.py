"""Matrix instructions: which elements meet, in what order, and in which adder.

Factors are arrays of (product, block, row, column, wave), in which A has one column and B one row.
Their products are added to C in the order of the first axis.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from wavesim.numerics import adders
from wavesim.numerics.adders import Adder
from wavesim.numerics.arithmetic import fma
from wavesim.numerics.dot import accumulate, factors
from wavesim.numerics.encoding import FLOAT32, UINT32, Bits, flush_input, is_nan, magnitude, values
from wavesim.numerics.exact_sums import REACH, ExactFloatSum, ExactIntegerSum, integers
from wavesim.numerics.formats import F32, F64, FloatFormat
from wavesim.numerics.fragments import Registers, Shortcut, Wiring, apply, listed, sparse_partners
from wavesim.numerics.layouts import Shape
from wavesim.numerics.matrix_elements import Element, Scale, small_format, width
from wavesim.numerics.mode import DEFAULT, FP16_OVFL, KEEP_F32_DENORMALS, saturates
from wavesim.numerics.narrow_adders import NARROW
from wavesim.numerics.narrow_factors import XF32_MASK
from wavesim.numerics.narrow_sums import NarrowSum
from wavesim.numerics.rounding import narrow
from wavesim.numerics.wide_sums import WideSum
from wavesim.numerics.wiring import wire

Arithmetic = Callable[[Bits, Bits, Bits], Bits]


@dataclass(frozen=True)
class FloatSum:
    """The arithmetic of an adder. An f32 factor is cut to xf32."""

    adder: Adder
    a_fmt: FloatFormat
    b_fmt: FloatFormat
    result: FloatFormat
    saturate: bool
    scales: tuple[Scale, Scale] = (Scale.E8M0, Scale.E8M0)  # the formats of any that are given

    def __call__(self, a: Bits, b: Bits, c: Bits, *scales: Bits) -> Bits:
        if self.a_fmt is F32:
            a, b = a & XF32_MASK, b & XF32_MASK
        gains = [fmt.gains.take(bits) for fmt, bits in zip(self.scales, scales, strict=False)]
        x = factors(self.adder, self.a_fmt, a, *gains[:1])
        y = factors(self.adder, self.b_fmt, b, *gains[1:])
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
    wiring = wire(shape, width(factor), width(factor), width(result), high_half=bool(high_half))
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
    wiring = wire(shape, width(a_type), width(b_type), width(result), key=key)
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


def wmma_cdna5(
    a_type: Element,
    b_type: Element,
    addend: Element,
    result: Element,
    depth: int,
    a: Registers,
    b: Registers,
    c: Registers,
    neg_lo: int,
    neg_hi: int,
    clamp: int,
    mode: int,
    index: Registers | None = None,
    key: int = 0,
) -> list[Bits]:
    """With an `index`, A is sparse. Floats add as on CDNA4, in f32 whatever C and D are."""
    shape = Shape("cdna5", 32, 16, depth, sparse=index is not None)
    wiring = wire(shape, width(a_type), width(b_type), 32, key=key)
    more = [] if index is None else [index]
    if isinstance(addend, str) or isinstance(result, str):
        step = shape.stored_depth if clamp or mode & FP16_OVFL else None
        return run(wiring, IntegerSum(8, neg_lo, step), a, b, c, *more)
    c = _signed_addend(_widened(addend, c), F32, neg_lo, neg_hi)
    if a_type is F32:
        return run(wiring, partial(_fused_sum, F32, DEFAULT), a, b, c)
    add = _float_sum(_cdna_adder(a_type, b_type), a_type, b_type, F32, False)
    return _cdna5_result(result, run(wiring, add, a, b, c, *more), mode)


def wmma_small(
    rows: int,
    a_code: int,
    b_code: int,
    a: Registers,
    b: Registers,
    c: Registers,
    neg_lo: int,
    neg_hi: int,
    mode: int,
    scale_block: int = 0,
    a_choice: int = 0,
    b_choice: int = 0,
    a_scale_code: int = 0,
    b_scale_code: int = 0,
    *scales: Registers,
) -> list[Bits]:
    """CDNA5's f8f6f4 and f4 forms. Codes select formats, and choices the lanes of the scales."""
    shape = Shape("cdna5", 32, 16, 128, tiles=rows // 16, mixed=True, scale_block=scale_block)
    a_fmt, b_fmt = small_format(a_code), small_format(b_code)
    wiring = wire(shape, a_fmt.width, b_fmt.width, 32, scale_choices=(a_choice, b_choice))
    formats = Scale(a_scale_code), Scale(b_scale_code)
    add = FloatSum(_cdna_adder(a_fmt, b_fmt), a_fmt, b_fmt, F32, False, formats)
    c = _signed_addend(c, F32, neg_lo, neg_hi)
    return _cdna5_result(F32, run(wiring, add, a, b, c, *scales), mode)


def early_mfma(
    as_tree: int,
    factor: Element,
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
    """That of CDNA1 or CDNA2. Of MODE, only the denormal control of f32 counts."""
    shape, bits = Shape("cdna1", 64, size, depth, blocks), width(factor)
    wiring = wire(shape, bits, bits, max(bits, 32), broadcast=(cbsz, abid, blgp))
    add: Arithmetic
    if isinstance(factor, str):
        add = IntegerSum(8, 3, None)
    elif bits == 16:
        # A step takes the two or four factors that one lane has.
        adder = replace(
            adders.CDNA2 if as_tree else adders.CDNA1, width=size * depth * blocks // 64
        )
        add = FloatSum(adder, factor, factor, F32, False)
    else:
        add = partial(_fused_sum, factor, DEFAULT & (mode | ~KEEP_F32_DENORMALS))
    return run(wiring, add, a, b, c)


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
        return run(wire(shape, 64, 64, 64), partial(_double_sum, blgp), a, b, c)
    wiring = wire(shape, width(a_type), width(b_type), 32, broadcast=(cbsz, abid, blgp))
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
    wiring = wire(shape, width(a_type), width(b_type), 32, key=key)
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
    shape = Shape("cdna", 64, size, depth, mixed=True, scale_block=32)
    a_fmt, b_fmt = small_format(a_code), small_format(b_code)
    wiring = wire(shape, a_fmt.width, b_fmt.width, 32)
    add = FloatSum(_cdna_adder(a_fmt, b_fmt), a_fmt, b_fmt, F32, bool(mode & FP16_OVFL))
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
            found.append(ExactFloatSum(wiring, add.adder, add.a_fmt, add.b_fmt, add.scales))
        if add.adder.add is adders.add_cdna1:
            found.append(WideSum(wiring, add.a_fmt, add.adder.width, add))
        if add.adder in NARROW and set(add.scales) == {Scale.E8M0}:
            found.append(NarrowSum(wiring, add.adder, add.a_fmt, add.b_fmt))
    return found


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
    return a, _signed_addend(c, result, neg_lo, neg_hi)


def _signed_addend(c: Registers, fmt: FloatFormat, neg_lo: int, neg_hi: int) -> Registers:
    signs = np.uint32(fmt.sign | F32.sign)
    if neg_hi & 4:
        c = [register & ~signs for register in listed(c)]
    if neg_lo & 4:
        c = [register ^ signs for register in listed(c)]
    return c


def _widened(fmt: FloatFormat, c: Registers) -> Registers:
    """The registers of a C as they would be in f32."""
    if fmt is F32:
        return c
    halves = (half for register in listed(c) for half in (register & 0xFFFF, register >> 16))
    return [values(fmt, half).view(UINT32) for half in halves]


def _cdna5_result(fmt: FloatFormat, sums: list[Bits], mode: int) -> list[Bits]:
    """The registers of D, from those that it would have in f32."""
    if fmt is F32 and not mode & FP16_OVFL:
        return sums
    bits = wide = np.stack(sums)
    if fmt is not F32:
        bits = np.where(
            is_nan(F32, wide), fmt.default_nan, narrow(fmt, wide.view(FLOAT32), DEFAULT)
        )
    if mode & FP16_OVFL:
        bits = bits - (magnitude(fmt, bits) == fmt.infinity)
    return list(bits if fmt is F32 else bits[::2] | bits[1::2] << 16)


def _cdna_arithmetic(a_type: Element, b_type: Element, mode: int) -> Arithmetic:
    saturate = bool(mode & FP16_OVFL)
    if a_type is F32:
        return partial(_single_sum, mode)
    if a_type == "i8":
        return IntegerSum(8, 3, 16 if saturate else None)
    return _float_sum(_cdna_adder(a_type, b_type), a_type, b_type, F32, saturate)


def _cdna_adder(factor: Element, other: Element) -> Adder:
    if isinstance(factor, str):
        return adders.CDNA_XF32
    if factor.width == 16:
        return adders.CDNA
    if max(factor.width, width(other)) < 8:
        return adders.CDNA4_SUB_BYTES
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
    return _fused_sum(F64, DEFAULT, a, b, c)


def _fused_sum(fmt: FloatFormat, mode: int, a: Bits, b: Bits, c: Bits) -> Bits:
    for x, y in zip(a, b, strict=True):
        c = fma(fmt, x, y, c, mode)
    return c
