"""Models of the conversions that involve small formats, scales or stochastic rounding.

Each one asks for a byte or half other than the lowest, so that the selection is tested too.
"""

from tests.isa.semantics.float_models import CDNA, Model, insert, join, rule, split, width
from tests.numerics import reference as ref
from tests.numerics import reference_functions as fn
from tests.numerics.reference import BY_NAME, F32

WIDE = "(f32|f16|bf16)"
EIGHT = "(fp8|bf8)"


def _small(name, arch):
    return fn.SMALL[name + "fnuz" if arch == "gfx942" else name]


def _next_random(seed, mode=None):
    return (2 * seed ^ 197 * (seed >> 31)) % 2**32


def _encoder(arch, name, f):
    """Packs the elements of `bits`, each with the next random number if there is one."""
    small, size = _small(name, arch), width(f)

    def encode(bits, count, scale, mode, random=None):
        codes = []
        for element in split(bits, size, count):
            options = {"random": random, "saturate_infinity": arch in CDNA}
            codes.append(fn.quantize(small, BY_NAME[f], element, scale, mode, **options))
            random = random and _next_random(random)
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


@rule(f"cvt_(pk_)?f32_{EIGHT}")
def _from_eight(arch, packed, name):
    decode, count = _decoder(arch, name, "f32"), 2 if packed else 1
    if arch in CDNA:
        select = "src0_sel:WORD_1" if packed else "src0_sel:BYTE_2"
    else:
        select = "op_sel:[1,0]" if packed else "byte_sel:2"

    def lane(a, mode):
        return decode(a >> 16, count, F32.one, mode)

    return Model(_times("f32", count), ["b32"], lane, modifiers=select)


@rule(f"cvt_pk_{EIGHT}_f32")
def _to_eight(arch, name):
    def lane(a, b, mode, old):
        return insert(old, 16, 16, _encoder(arch, name, "f32")(b << 32 | a, 2, F32.one, mode))

    return Model("b32", ["f32"] * 2, lane, reads="old", modifiers="op_sel:[0,0,1]")


@rule(f"cvt_sr_{EIGHT}_f32")
def _to_eight_stochastic(arch, name):
    def lane(a, random, mode, old):
        return insert(old, 16, 8, _encoder(arch, name, "f32")(a, 1, F32.one, mode, random))

    select = "op_sel:[0,0,0,1]" if arch in CDNA else "byte_sel:2"
    return Model("b32", ["f32", "b32"], lane, reads="old", modifiers=select)


@rule("cvt_sr_(b?f16)_f32")
def _to_half_stochastic(arch, name):
    to = BY_NAME[name]

    def lane(a, random, mode, old):
        code = fn.SMALL[name].encode(
            float(F32.read(a, mode)),
            random=random,
            saturate=mode & ref.FP16_OVFL,
            saturate_infinity=name == "f16",
        )
        if not to.keeps_outputs(mode):
            code = to.flushed(code, 0)
        return insert(old, 16, 16, ref.convert(to, F32, a, mode) if F32.is_nan(a) else code)

    return Model("b32", ["f32", "b32"], lane, reads="old", modifiers="op_sel:[0,0,1]")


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
