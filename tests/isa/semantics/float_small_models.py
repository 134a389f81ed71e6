"""Models of the conversions that involve small formats, scales or stochastic rounding.

Each one asks for a byte or half other than the lowest, so that the selection is tested too.
"""

import math

from tests.isa.semantics.float_models import (
    Model,
    insert,
    join,
    rule,
    saturated_bf16,
    split,
    width,
)
from tests.numerics import reference as ref
from tests.numerics import reference_functions as fn
from tests.numerics.reference import BY_NAME, F32
from tests.targets import CDNA

WIDE = "(f32|f16|bf16)"
EIGHT = "(fp8|bf8)"


def _small(name, arch):
    return fn.SMALL[name + "fnuz" if arch == "gfx942" else name]


def _next_random(seed, mode=None):
    return (2 * seed ^ 197 * (seed >> 31)) % 2**32


def _randoms(seed, by_halves):
    while True:
        yield from [x << 16 for x in split(seed, 16, 2)] if seed and by_halves else [seed]
        seed = seed and _next_random(seed)


def _encoder(arch, name, f):
    """Packs the elements of `bits`, each with its own random number if there is a seed."""
    small, size = _small(name, arch), width(f)

    def encode(bits, count, scale, mode, seed=None):
        codes, is_wide = [], arch == "gfx1250" and count >= 8
        for element, random in zip(split(bits, size, count), _randoms(seed, is_wide), strict=False):
            options = {"random": random, "saturate_infinity": arch in (*CDNA, "gfx1250")}
            code = fn.quantize(small, BY_NAME[f], element, scale, mode, **options)
            is_nan = is_wide and mode & ref.FP16_OVFL and math.isinf(BY_NAME[f].value(element))
            codes.append(small.nan if is_nan and small.width == 8 else code)
        return join(codes, small.width)

    return encode


def _decoder(arch, name, f):
    small = _small(name, arch)

    def decode(bits, count, scale, mode):
        codes = split(bits, small.width, count)
        return join([fn.dequantize(BY_NAME[f], small, x, scale, mode) for x in codes], width(f))

    return decode


def _times(f, count):
    return f if count == 1 else f"{f}x{count}"


@rule("prng_b32")
def _prng(arch):
    return Model("b32", ["b32"], _next_random)


@rule(f"cvt_(pk_)?(f32|f16)_{EIGHT}")
def _from_eight(arch, packed, f, name):
    decode, count = _decoder(arch, name, f), 2 if packed else 1
    if arch in CDNA:
        select = "src0_sel:WORD_1" if packed else "src0_sel:BYTE_2"
    else:
        select = "op_sel:[1,0]" if packed else "byte_sel:2"

    if packed and f == "f16":  # its source is half of a register
        return Model("f16x2", ["b16"], lambda a, mode: decode(a, 2, F32.one, mode))

    def lane(a, mode):
        return decode(a >> 16, count, F32.one, mode)

    return Model(_times(f, count), ["b32"], lane, modifiers=select)


@rule(f"cvt_pk_{EIGHT}_f32")
def _to_eight(arch, name):
    def lane(a, b, mode, old):
        return insert(old, 16, 16, _encoder(arch, name, "f32")(b << 32 | a, 2, F32.one, mode))

    return Model("b32", ["f32"] * 2, lane, reads="old", modifiers="op_sel:[0,0,1]")


@rule(f"cvt_pk_{EIGHT}_f16")
def _halves_to_eight(arch, name):
    def lane(a, mode, old):
        return insert(old, 16, 16, _encoder(arch, name, "f16")(a, 2, F32.one, mode))

    return Model("b32", ["f16x2"], lane, reads="old", modifiers="op_sel:[0,1]")


@rule(f"cvt_sr_{EIGHT}_(f32|f16)")
def _to_eight_stochastic(arch, name, f):
    def lane(a, random, mode, old):
        return insert(old, 16, 8, _encoder(arch, name, f)(a, 1, F32.one, mode, random))

    select = "op_sel:[0,0,0,1]" if arch in CDNA else "byte_sel:2"
    return Model("b32", [f, "b32"], lane, reads="old", modifiers=select)


@rule("cvt_sr_(b?f16)_f32")
def _to_half_stochastic(arch, name):
    to = BY_NAME[name]

    def lane(a, random, mode, old):
        code = fn.SMALL[name].encode(
            float(F32.read(a, mode)),
            random=random,
            saturate=mode & ref.FP16_OVFL,
            saturate_infinity=name == "f16" and arch == "gfx950",
        )
        if not to.keeps_outputs(mode):
            code = to.flushed(code, 0)
        return insert(old, 16, 16, ref.convert(to, F32, a, mode) if F32.is_nan(a) else code)

    return Model("b32", ["f32", "b32"], lane, reads="old", modifiers="op_sel:[0,0,1]")


@rule("cvt_sr_pk_(b?f16)_f32")
def _to_halves_stochastic(arch, name):
    one = _to_half_stochastic(arch, name).lane

    def lane(a, b, seed, mode):
        return one(a, seed % 2**16 << 16, mode, 0) >> 16 | one(b, seed & 0xFFFF0000, mode, 0)

    return Model(name + "x2", ["f32", "f32", "b32"], lane)


@rule(f"cvt_scale_pk(8|16)_{WIDE}_(fp8|bf8|fp6|bf6|fp4)")
def _block_from(arch, count, f, name):
    """With one scale in every byte. test_shared_scales.py has the choice among them."""
    small, count = _small(name, arch), int(count)

    def lane(a, scales, mode):
        scale, codes = scales % 256 << 23, split(a, small.width, count)
        results = [fn.dequantize(BY_NAME[f], small, x, scale, mode) for x in codes]
        if f == "bf16":
            results = map(
                saturated_bf16, results, [[small.values[x]] for x in codes], [mode] * count
            )
        return join(results, width(f))

    return Model(_times(f, count), [f"b{small.width * count}", "Kscales32"], lane)


@rule(f"cvt_scalef32_(sr_)?pk(8|16)_(fp8|bf8|fp6|bf6|fp4)_{WIDE}")
def _block_to(arch, stochastic, count, name, f):
    def lane(a, *others):
        *seed, scale, mode = others
        return _encoder(arch, name, f)(a, int(count), scale, mode, *seed)

    sources = [f"{f}x{count}", *["b32"] * bool(stochastic), "scale32"]
    return Model(f"b{width(name) * int(count)}", sources, lane)


@rule(f"cvt_scalef32_(pk_|pk32_|){WIDE}_(fp8|bf8|fp6|bf6|fp4)")
def _scaled_from(arch, packing, f, name):
    decode, count = _decoder(arch, name, f), {"": 1, "pk_": 2, "pk32_": 32}[packing]
    if count == 32:
        return Model(_times(f, 32), ["b192", "scale32"], lambda a, s, mode: decode(a, 32, s, mode))
    low = width(name) * count  # the second byte, or the second half
    if (f, count) == ("f16", 1):
        return Model(
            "b32",
            ["b32", "scale32"],
            lambda a, s, mode, old: insert(old, 16, 16, decode(a >> 8, 1, s, mode)),
            reads="old",
            modifiers="op_sel:[1,0,1]",
        )
    return Model(
        _times(f, count),
        ["b32", "scale32"],
        lambda a, s, mode: decode(a >> low, count, s, mode),
        modifiers="op_sel:[1,0,0]",
    )


@rule(f"cvt_scalef32_(sr_)?(pk_|pk32_|)(fp8|bf8|fp6|bf6|fp4)_{WIDE}")
def _scaled_to(arch, stochastic, packing, name, f):
    encode, count = _encoder(arch, name, f), {"": 1, "pk_": 2, "pk32_": 32}[packing]
    apart = (f, count, stochastic) == ("f32", 2, None)
    types = [f, f] if apart else [_times(f, count), *["b32"] * bool(stochastic)]

    def lane(*args):
        *sources, scale, mode, old = args
        bits = join(sources, 32) if apart else sources[0]
        codes = encode(bits, count, scale, mode, sources[1] if stochastic else None)
        return codes if count == 32 else insert(old, 16, count * width(name), codes)

    if count == 32:
        return Model("b192", [*types, "scale32"], lane, reads="old")
    has_three = len(types) == 2 or name == "fp4"
    select = "op_sel:[0,0,0,1]" if has_three else "op_sel:[0,0,1]"
    return Model("b32", [*types, "scale32"], lane, reads="old", modifiers=select)


@rule("cvt_scalef32_2xpk16_(fp6|bf6)_f32")
def _interleaved(arch, name):
    def lane(a, b, scale, mode):
        pairs = zip(split(a, 32, 16), split(b, 32, 16), strict=True)
        elements = join([x for pair in pairs for x in pair], 32)
        return _encoder(arch, name, "f32")(elements, 32, scale, mode)

    return Model("b192", ["f32x16", "f32x16", "scale32"], lane)
