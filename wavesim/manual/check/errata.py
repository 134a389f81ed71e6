"""Which differences each erratum explains. docs/reference/errata.md gives the evidence.

A function picks its cases by their inputs and, where that is cheap, also demands the right result
of ours, worked out here with plain NumPy. So a bug of ours does not pass as the manual's.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

from wavesim.isa.dtypes import numpy_dtype
from wavesim.manual.check.cases import Cases, Column, Number
from wavesim.manual.check.erratum import Erratum, erratum
from wavesim.numerics.formats import decode
from wavesim.numerics.mode import IEEE

RDNA3 = "RDNA3, RDNA3.5"
RDNA = f"{RDNA3}, RDNA4"
CDNA = "CDNA3, CDNA4"
LIKE_RDNA = f"{RDNA}, CDNA5"
ALL = f"{RDNA}, {CDNA}, CDNA5"


def _any(masks: list[Column]) -> Column:
    return reduce(np.logical_or, masks)


def _is(number: Number, value: Column) -> Column:
    """Whether it is this float, with the same sign."""
    return (number.value == value) & (np.signbit(number.value) == np.signbit(value))


def _rounded(value: Column, like: Number) -> Column:
    return value.astype(numpy_dtype(like.type)).astype(np.float64)


def _results(c: Cases, type_name: str) -> list[tuple[Number, Number]]:
    """Ours and the manual's, for each part of a register."""
    count = 32 // c.ours.part(type_name).type.width
    return [(c.ours.part(type_name, i), c.manuals.part(type_name, i)) for i in range(count)]


def _each(c: Cases, type_name: str, allowed: list[Column]) -> Column:
    """Whether each part of the result is either the same in both, or allowed to differ."""
    pairs = zip(_results(c, type_name), allowed, strict=True)
    return ~_any([(ours.bits != manuals.bits) & ~may for (ours, manuals), may in pairs])


# Slips that a later manual corrects


@erratum("Scalar maximum of equal values", "RDNA3", "s_max_i32, s_max_u32", "SCC")
def scalar_maximum_tie(c: Cases) -> Column:
    return (c["S0"].bits == c["S1"].bits) & (c.ours.bits == 1)


@erratum("Borrow of the reversed subtraction", "RDNA3", "v_subrev_co_ci_u32", "D1")
def reversed_borrow(c: Cases) -> Column:
    return c.ours.bits == (c["S0"].bits + c["S2"].bits > c["S1"].bits)


@erratum("Arithmetic shift of 16 bits", "RDNA3", "v_ashrrev_i16")
def unsigned_shift(c: Cases) -> Column:
    value = c["S1"].part("i16").value
    return (value < 0) & (c.ours.part("i16").value == value >> c["S0"].part("u4").value)


@erratum("Class of a double", "RDNA3", "v_cmp_class_f64, v_cmpx_class_f64", "D0, EXEC")
def class_exponent(c: Cases) -> Column:
    x = c["S0"].value
    outer = np.isinf(x)
    bit = np.where(x < 0, 3 - outer, 8 + outer)
    return (outer | (c["S0"].exponent == 1023)) & (c.ours.bits == c["S1"].value >> bit & 1)


@erratum("Rounding toward zero", "RDNA3", "v_cvt_pk_rtz_f16_f32")
def rounds_to_nearest(c: Cases) -> Column:
    halves = zip(_results(c, "f16"), c.sources, strict=True)
    rounded_up = [
        (ours.distance(manuals) == 1)
        & (abs(ours.value) < abs(x.value))
        & (abs(x.value) < abs(manuals.value))
        for (ours, manuals), x in halves
    ]
    return _each(c, "f16", rounded_up)


# Rules that only the prose has


@erratum("Jumps to unaligned addresses", ALL, "s_set*pc_?64, s_swap*pc_?64", "PC")
def unaligned_jump(c: Cases) -> Column:
    return c.ours.bits == c["S0"].bits >> 2 << 2


@erratum(
    "Relative moves of register pairs", ALL, "s_movrels_b64, s_movreld_b64", "D0, another register"
)
def odd_register_pair(c: Cases) -> Column:
    return c["M0"].bits & 1 == 1


@erratum("Permuting from an inactive lane", LIKE_RDNA, "v_permlane*16_b32, v_permlane*16_var_b32")
def inactive_source(c: Cases) -> Column:
    column = c["S1"].bits & 15
    if len(c.sources) == 3:  # a table for all lanes
        table = c["S2"].bits << 32 | c["S1"].bits
        column = table >> (4 * (c.lane & 15)).astype(np.uint64) & 15
    row = c.lane & ~15 ^ 16 * ("x16" in c.instruction.mnemonic)
    return ~c.is_active(row | column.astype(np.int64)) & (c.ours.bits == c["D0"].bits)


@erratum("Swapping with an inactive lane", "CDNA4", "v_permlane??_swap_b32", "D0, S0")
def inactive_partner(c: Cases) -> Column:
    partner = c.lane ^ (16 if "16" in c.instruction.mnemonic else 32)
    return ~(c.is_active(c.lane) & c.is_active(partner)) & (c.ours.bits == c[c.result].bits)


@erratum("Fractions stay below one", ALL, "v_fract_f*")
def fraction_of_one(c: Cases) -> Column:
    return (c.manuals.value == 1) & (c.ours.bits == c.manuals.bits - 1)


@erratum("Reciprocals flush denormals", ALL, "v_rcp_f32, v_rcp_iflag_f32, v_s_rcp_f32")
def reciprocal_flush(c: Cases) -> Column:
    x = c["S0"]
    flushed = np.copysign(np.where(x.is_denormal, np.inf, 0), x.value)
    return (x.is_denormal | c.manuals.is_denormal) & _is(c.ours, flushed)


@erratum("Zero times infinity in lighting", LIKE_RDNA, "v_mullit_f32")
def lighting_zero(c: Cases) -> Column:
    return ((c["S0"].value == 0) | (c["S1"].value == 0)) & (c.ours.bits == 0)


@erratum("The unfused multiply-add flushes", CDNA, "v_ma[cd]*_f16")
def unfused_flush(c: Cases) -> Column:
    operands = [x.part("f16") for x in (*c.sources, c["D0"])][:3]
    if "mk" in c.instruction.mnemonic:
        operands[1:] = operands[2], operands[1]

    def flushed(value: Column) -> Column:
        # From this tie on, 11 bits round up to the smallest normal number.
        return np.where(abs(value) < 2.0**-14 - 2.0**-26, value * 0, _rounded(value, operands[0]))

    a, b, addend = (flushed(x.value) for x in operands)
    expected = flushed(flushed(a * b) + addend)
    halves = [ours for ours, _ in _results(c, "f16")]
    return _each(c, "f16", [_is(x, expected) | (x.is_nan & np.isnan(expected)) for x in halves])


@erratum("A scaled half float fills half a register", "CDNA4", "v_cvt_scalef32_f16_?[fp]8")
def half_result(c: Cases) -> Column:
    half = c.instruction.modifier("op_sel") >> 3
    kept = c.ours.part("b16", 1 - half).bits == c["D0"].part("b16", 1 - half).bits
    return kept & (c.ours.part("b16", half).bits == c.manuals.part("b16").bits)


@erratum("A packed shift zeroes the high half", "CDNA4, CDNA5", "v_ashr_pk_?8_i32")
def packed_shift(c: Cases) -> Column:
    return c.ours.bits == c.manuals.part("b16").bits


@erratum("A sum saturates before it is compared", "CDNA5", "v_*add_min_*, v_*add_max_*")
def saturated_sum(c: Cases) -> Column:
    type_name, mnemonic = c.instruction.mnemonic[-3:], c.instruction.mnemonic
    pick, right = np.minimum if "min" in mnemonic else np.maximum, []
    for i, (ours, _) in enumerate(_results(c, type_name)):
        a, b, third = (x.part(type_name, i).value for x in c.sources)
        limits = np.iinfo(numpy_dtype(ours.type))
        right.append(ours.value == pick((a + b).clip(limits.min, limits.max), third))
    return _each(c, type_name, right)


@erratum("A block's scale is in another lane", "CDNA5", "v_cvt_scale_pk*")
def shared_scale(c: Cases) -> Column:
    wide, small = c.instruction.mnemonic.split("_")[-2:]
    select, upper = c.instruction.modifier("scale_sel"), c.lane // 16
    half = select & 1
    if "8" not in small:
        byte = (upper, 2 + upper, 2 * upper, 1 + 2 * upper)[select >> 1 & 3]
    elif select < 8:
        byte = 0 * upper + (0, 2, 1, 3)[select >> 1]
    else:
        half, byte = select >> 1 & 1, (select & 2) + upper
    scales = c.trial.value("S1", {})[c.wave, c.lane % 16 + 16 * half].astype(np.int64)
    field = scales >> 8 * byte & 255
    scale, right = np.where(field == 255, np.nan, 2.0 ** (field - 127)), []
    for i, (ours, _) in enumerate(_results(c, wide)):
        expected = _rounded(c["S0"].part(small, i).value * scale, ours)
        right.append(_is(ours, expected) | (ours.is_nan & np.isnan(expected)))
    return reduce(np.logical_and, right)


@erratum("Stochastic rounding of a pair", "CDNA5", "v_cvt_sr_pk_*")
def stochastic_pair(c: Cases) -> Column:
    half, right = c.instruction.mnemonic.split("_")[-2], []
    for i, (ours, _) in enumerate(_results(c, half)):
        right.append(_is_stochastic(ours, c[f"S{i}"].value, c["S2"].part("u16", i).bits << 16))
    return _each(c, half, right)


@erratum("The hyperbolic tangent keeps every sign", "CDNA5", "v_tanh_*")
def tanh_sign(c: Cases) -> Column:
    x = c["S0"]
    return ((x.value == 0) | x.is_nan) & (c.ours.bits == c.manuals.bits | x.bits & x.format.sign)


# Formulas that hold for real numbers, and not for floats


@erratum("Adding a half to round", ALL, "?_rndne_f*")
def nearest_even(c: Cases) -> Column:
    return _is(c.ours, np.rint(c["S0"].value))


@erratum("Adding a half to convert", ALL, "v_cvt_nearest_i32_f32, v_cvt_rpi_i32_f32")
def nearest_up(c: Cases) -> Column:
    return c.ours.part("i32").value == np.floor(c["S0"].value + 0.5)


@erratum("Powers of two out of range", ALL, "v_ldexp_f*")
def power_out_of_range(c: Cases) -> Column:
    x = c["S0"]
    n = c["S1"].part("i16" if x.type.width == 16 else "i32").value
    power = _rounded(np.ldexp(1.0, n), x)
    return ((power == 0) | np.isinf(power)) & _is(c.ours, _rounded(np.ldexp(x.value, n), x))


@erratum("Exponents of zeros and denormals", ALL, "v_frexp_exp_*")
def small_exponent(c: Cases) -> Column:
    ours = c.ours.part(f"i{c.ours.type.width}").value
    return (c["S0"].exponent == 0) & (ours == np.frexp(c["S0"].value)[1])


@erratum("The reciprocal square root rounds once", ALL, "v_*rsq_*f16")
def reciprocal_root(c: Cases) -> Column:
    nearest = _rounded(1 / np.sqrt(c["S0"].value), c["S0"])
    return (c.ours.distance(c.manuals) == 1) & _is(c.ours, nearest)


_CUBICS = ", ".join(
    f"v_{s}{name}_f32" for name in ("rcp", "rsq", "sqrt", "exp", "log") for s in ("", "s_")
)


@erratum(
    "Transcendentals are cubics",
    ALL,
    f"{_CUBICS}, v_rcp_iflag_f32, v_rcp_f64, v_rsq_f64, v_sqrt_f64",
)
def cubics(c: Cases) -> Column:
    if c.ours.type.width == 64:
        return c.ours.distance(c.manuals) <= 1 << 28
    # The pseudocode of rsq rounds twice, and so can be a unit off itself.
    return c.ours.distance(c.manuals) <= 1 + ("rsq" in c.instruction.mnemonic)


@erratum("Sines and cosines take turns", ALL, "v_sin_*, v_cos_*")
def turns(c: Cases) -> Column:
    x = c["S0"].value
    function = np.sin if "sin" in c.instruction.mnemonic else np.cos
    exact = function(2 * np.pi * (x - np.rint(x)))
    zero = (abs(exact) < 1e-15) & (x * 4 == np.rint(x * 4))
    passed_on = c["S0"].is_signalling & (c.ours.bits == c["S0"].bits) & (not c.mode & IEEE)
    unit = np.spacing(abs(exact).astype(numpy_dtype(c.ours.type)))
    near = abs(c.ours.value - _rounded(exact, c.ours)) <= unit * (10 if unit.itemsize == 4 else 1)
    return passed_on | np.where(zero, c.ours.bits == 0, near)


@erratum("The median of zeros", ALL, "v_med3_*f*")
def median_zero(c: Cases) -> Column:
    negative = sum(np.signbit(x.value).astype(int) for x in c.sources)
    return (c.manuals.value == 0) & _is(c.ours, np.where(negative >= 2, -0.0, 0.0))


# Measurements of silicon


@erratum("Signalling NaNs are quieted", ALL, "v_frexp_mant_f*, v_cubesc_f32, v_cubetc_f32")
def quieted(c: Cases) -> Column:
    quiet = c.manuals.bits | c.manuals.format.quiet_bit
    return c.manuals.is_signalling & (c.ours.bits == quiet) & bool(c.mode & IEEE)


@erratum("Packing is a float operation", ALL, "v_pack_b32_f16")
def packing_quiets(c: Cases) -> Column:
    halves = _results(c, "f16")
    quiet = [x.is_signalling & (ours.bits == x.bits | x.format.quiet_bit) for ours, x in halves]
    return _each(c, "f16", quiet) & bool(c.mode & IEEE)


@erratum("Cube maps flush denormals", ALL, "v_cubeid_f32, v_cubesc_f32, v_cubetc_f32, v_cubema_f32")
def cube_flush(c: Cases) -> Column:
    # A denormal matters only where it would be compared with a zero or another denormal.
    tiny = sum((x.exponent == 0).astype(int) for x in c.sources)
    nan = _any([x.is_nan for x in c.sources])
    matters = _any([x.is_denormal for x in c.sources]) & ((tiny >= 2) | nan)
    return matters | (
        (c.manuals.value == 0) & (c.ours.bits == 0) & ("ma_" in c.instruction.mnemonic)
    )


@erratum("The Direct3D 9 multiply-add", LIKE_RDNA, "v_fma*_dx9_zero_f32")
def dx9_multiply_add(c: Cases) -> Column:
    a, b, addend = (*c.sources, c["D0"])[:3]
    flushes = _any([x.is_denormal for x in (a, b, addend)]) | (c.manuals.magnitude <= 1 << 23)
    vanishes = (a.value == 0) | (b.value == 0)
    added = np.where(addend.is_nan, addend.bits | addend.format.quiet_bit, 0)
    special = addend.is_signalling | (addend.value == 0)
    return (flushes & ~c.ours.is_denormal) | (vanishes & special & (c.ours.bits == added))


@erratum("Mixed precision rounds once", LIKE_RDNA, "v_fma_mixlo_*, v_fma_mixhi_*")
def mixed_rounding(c: Cases) -> Column:
    modifier, sources = c.instruction.modifier, []
    half = c.instruction.mnemonic.rpartition("_")[2]
    for i in range(3):
        whole = c[f"S{i}"]
        narrow = whole.part(half, modifier("op_sel") >> i & 1)
        sources.append((narrow if modifier("op_sel_hi") >> i & 1 else whole.part("f32")).value)
    single = _rounded(sources[0] * sources[1] + sources[2], c.ours.part("f32"))
    halves = _results(c, half)
    overflow = 65520 if half == "f16" else 511 * 2.0**119
    # The f32 in between lies exactly halfway, or just at the overflow.
    ties = [
        (ours.distance(x) == 1)
        & ((single == (ours.value + x.value) / 2) | (abs(single) == overflow))
        for ours, x in halves
    ]
    return _each(c, half, ties)


@erratum("Converting to a byte rounds", ALL, "v_cvt_pk_u8_f32, v_cvt_pkaccum_u8_f32")
def byte_rounding(c: Cases) -> Column:
    nearest = np.rint(c["S0"].value)
    parts = _results(c, "u8")
    return _each(c, "u8", [(ours.value == nearest) & (x.value == nearest - 1) for ours, x in parts])


@erratum("Converting a NaN", ALL, "v_cvt_floor_*, v_cvt_nearest_*, v_cvt_flr_*, v_cvt_rpi_*")
def nan_saturates(c: Cases) -> Column:
    return c["S0"].is_nan & (c.ours.bits == 0x7FFFFFFF + (c["S0"].bits >> 31))


@erratum("The first NaN wins", "RDNA4, CDNA5", "*_minimum*, *_maximum*")
def first_nan(c: Cases) -> Column:
    allowed = []
    for ours, *sources in zip(*(x.elements() for x in (c.ours, *c.sources)), strict=True):
        first = np.select([x.is_nan for x in sources], [x.bits for x in sources])
        signals = _any([x.is_signalling for x in sources[1:]])
        allowed.append(signals & (ours.bits == first | ours.format.quiet_bit))
    pairs = zip(c.ours.elements(), c.manuals.elements(), allowed, strict=True)
    return ~_any([(ours.bits != manuals.bits) & ~may for ours, manuals, may in pairs])


@erratum("Of two NaNs, the first", "CDNA4", "v_*min_f16, v_*max_f16, v_m??3_f16, v_m??3_f32")
def first_of_losing_nans(c: Cases) -> Column:
    allowed = []
    parts = (x.elements() for x in (c.ours, c.manuals, *c.sources[:-1]))
    for ours, manuals, *earlier in zip(*parts, strict=True):
        quiet = ours.format.quiet_bit
        is_earlier = _any([x.is_nan & (x.bits | quiet == ours.bits | quiet) for x in earlier])
        allowed.append((ours.bits == manuals.bits) | (manuals.is_nan & is_earlier))
    return reduce(np.logical_and, allowed)


@erratum("A reversed subtraction negates its first source", ALL, "v_*subrev_f*")
def reversed_nans(c: Cases) -> Column:
    first, second = c.sources
    quiet = first.format.quiet_bit
    negated = (c.ours.bits | quiet) == (first.bits ^ first.format.sign | quiet)
    return first.is_nan & second.is_nan & negated


def _is_stochastic(ours: Number, x: Column, seed: Column) -> Column:
    """Whether it is `x`, truncated after the seed's top bits are added below its last place."""
    fmt, size = ours.format, abs(x)
    unit = np.ldexp(1.0, np.maximum(np.frexp(size)[1] - 1, 1 - fmt.bias) - fmt.mantissa_bits)
    noise = seed >> 9 + fmt.mantissa_bits
    expected = np.floor(size / unit + noise * 2.0 ** (fmt.mantissa_bits - 23)) * unit
    overflows = ~(expected <= decode(fmt, fmt.largest)) & ~np.isfinite(ours.value)
    return (ours.value == np.copysign(expected, x)) | overflows


@erratum("Stochastic rounding truncates", f"RDNA4, {CDNA}, CDNA5", "v_cvt_sr_fp8_*, v_cvt_sr_bf8_*")
def stochastic_rounding(c: Cases) -> Column:
    small = ("fp8" if "fp8" in c.instruction.mnemonic else "bf8") + "fnuz" * c.trial.target.fnuz_fp8
    parts = _results(c, small)
    return _each(c, small, [_is_stochastic(x, c["S0"].value, c["S1"].bits) for x, _ in parts])


@erratum("Float dot products", ALL, "v_*dot2*f16, v_dot4_f32_*")
def dot_products(c: Cases) -> Column:
    a, b, addend = (*c.sources, c["D0"])[:3]
    pairs = list(zip(a.elements(), b.elements(), strict=True))
    terms = [addend.value, *(x.value * y.value for x, y in pairs)]
    tiny = [addend.is_denormal, *(x.is_denormal | y.is_denormal for x, y in pairs)]
    fmt, exact = c.ours.format, sum(terms)
    slack = sum(
        abs(t) * np.where(flushed, 1, len(terms) * 2.0**-fmt.mantissa_bits)
        for t, flushed in zip(terms, tiny, strict=True)
    )
    near = abs(c.ours.value - exact) <= slack + 2.0 ** (1 - fmt.bias)
    overflows = np.isinf(c.ours.value) & (np.sign(c.ours.value) * exact >= 2.0**fmt.bias * 1.99)
    invalid = np.isnan(exact) | (np.isinf(exact) & _any(tiny[1:]))
    return np.where(np.isfinite(exact), near, False) | overflows | (invalid & c.ours.is_nan)


@erratum("Scaling for a division", ALL, "v_div_scale_f*", "D0, D1")
def division_scale(c: Cases) -> Column:
    x, below, above = c.sources
    extreme, tiny = (96, 24) if x.type.width == 32 else (768, 53)
    gap = above.exponent - below.exponent
    if c.result == "D1":
        return c.ours.bits == (abs(gap) >= extreme)
    unassigned = (c.manuals.bits == c["D0"].bits) & (c.ours.bits == x.bits)
    unassigned |= (
        (c.manuals.bits == c["D0"].bits)
        & x.is_signalling
        & (c.ours.bits == x.bits | x.format.quiet_bit)
    )
    # Where the manual asks whether a quotient is a denormal, silicon looks at exponent fields.
    rules_differ = (
        (gap <= -extreme) | (below.exponent >= 2 * x.format.bias - 1) | (above.exponent == tiny)
    )
    return unassigned | rules_differ | (x.is_nan & (x.bits == below.bits))


@erratum("Unscaling a quotient", ALL, "v_div_fmas_f*")
def division_unscale(c: Cases) -> Column:
    a, b, addend = c.sources
    step = 2 * a.type.width * np.where(addend.exponent > a.format.bias, 1, -1)
    product = a.value * b.value
    expected = _rounded(np.ldexp(product + addend.value, step), a)
    slack = np.ldexp(abs(product) + abs(addend.value), step - a.format.mantissa_bits)
    near = abs(c.ours.value - expected) <= slack + 2.0 ** (
        1 - a.format.bias - a.format.mantissa_bits
    )
    beyond_float64 = (np.isinf(product + addend.value) | (abs(product) < 1e-300)) & (
        a.type.width == 64
    )
    return (c["VCC"].bits == 1) & (near | (c.ours.value == expected) | beyond_float64)


@erratum("Quotients that are not finite", ALL, "v_div_fixup*")
def division_overflow(c: Cases) -> Column:
    quotient, below, above = c.sources
    return quotient.is_nan & _is(c.ours, np.copysign(np.inf, below.value) * np.sign(above.value))


ERRATA = tuple(value for value in globals().values() if isinstance(value, Erratum))
