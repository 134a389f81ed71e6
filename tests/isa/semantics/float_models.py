"""What each float instruction does to one lane, by its mnemonic. It shares no code with wavesim."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from gmpy2 import mpfr

from tests.numerics import reference as ref
from tests.numerics import reference_functions as fn
from tests.numerics.reference import BF16, BY_NAME, F16, F32

F = "(f16|f32|f64)"
INT = "([iu](?:16|32))"
SECOND_NAN = ("gfx908", "gfx90a", "gfx942")


@dataclass
class Model:
    """Types are a format or integer, `xN` for N of them, `mask`, or `K` before a literal's type.

    `lane` takes the sources' bits, the mode, then the old destination or VCC if `reads` says so.
    """

    result: str
    sources: list[str]
    lane: Callable
    reads: str = ""
    writes_carry: bool = False
    modifiers: str = ""


RULES = []


def rule(pattern):
    def register(build):
        RULES.append((re.compile(pattern), build))
        return build

    return register


def find_model(mnemonic, arch):
    name = re.sub("^(v_dual|v_s|v|s)_", "", mnemonic)
    for pattern, build in RULES:
        if match := pattern.fullmatch(name):
            return build(arch, *match.groups())
    raise LookupError(f"no model of {mnemonic}")


def width(type_name):
    element, _, count = type_name.lstrip("K").partition("x")
    return int(re.search(r"\d+", element)[0]) * int(count or 1)


def split(bits, size, count):
    return [bits >> size * i & (2**size - 1) for i in range(count)]


def join(parts, size):
    return sum(part << size * i for i, part in enumerate(parts))


def insert(old, low, size, part):
    return old & ~((2**size - 1) << low) | part << low


def integer(bits, name):
    size = int(name[1:])
    return bits % 2**size - (2**size if name[0] == "i" and bits >> (size - 1) & 1 else 0)


# Arithmetic


@rule(f"(add|sub|mul|fma)_(?:legacy_(?=f16))?{F}")
def _arithmetic(arch, name, f):
    def lane(*args):
        return ref.arithmetic(BY_NAME[f], name, args[:-1], args[-1])

    return Model(f, [f] * (3 if name == "fma" else 2), lane)


@rule(f"subrev_{F}")
def _subrev(arch, f):
    fmt = BY_NAME[f]
    return Model(f, [f, f], lambda a, b, mode: ref.arithmetic(fmt, "add", (a ^ fmt.sign, b), mode))


def _multiply_add(f, form, compute):
    if form == "c":
        return Model(f, [f, f], lambda a, b, mode, c: compute(a, b, c, mode), reads="old")
    types = {"": [f, f, f], "ak": [f, f, "K" + f], "mk": [f, "K" + f, f]}[form]
    return Model(f, types, compute)


@rule(f"fma(c|ak|mk)_{F}")
def _fma_forms(arch, form, f):
    return _multiply_add(f, form, _arithmetic(arch, "fma", f).lane)


@rule("ma(?:d|(?=c))(|c|ak|mk)_(legacy_)?(f16|f32)")
def _mad(arch, form, legacy, f):
    def lane(a, b, c, mode):
        product = ref.arithmetic(BY_NAME[f], "mul", (a, b), mode & ~0xF0)
        if legacy and f == "f32":
            product = _dx9_mul(a, b, mode & ~0xF0)
        return ref.arithmetic(BY_NAME[f], "add", (product, c), mode & ~0xF0)

    return _multiply_add(f, form, lane)


def _dx9_mul(a, b, mode):
    zero = 0 in (F32.read(a, mode), F32.read(b, mode))
    return 0 if zero else ref.arithmetic(F32, "mul", (a, b), mode)


@rule("mul_(?:dx9_zero|legacy)_f32")
def _mul_dx9(arch):
    return Model("f32", ["f32"] * 2, _dx9_mul)


@rule("fma(c?)_(?:dx9_zero|legacy)_f32")
def _fma_dx9(arch, form):
    def lane(a, b, c, mode):
        if 0 in (F32.read(a, 0), F32.read(b, 0)):
            return ref.arithmetic(F32, "add", (0, c), mode & ~0x30)
        return ref.arithmetic(F32, "fma", (a, b, c), mode & ~0x30)

    return _multiply_add("f32", form, lane)


@rule("mullit_f32")
def _mullit(arch):
    def lane(a, b, c, mode):
        dark = b in (0xFF7FFFFF, 0xFF800000) or F32.is_nan(b) or not F32.read(c, mode) > 0
        return 0xFF7FFFFF if dark else _dx9_mul(a, b, mode)

    return Model("f32", ["f32"] * 3, lane)


@rule("pk_((?:add|mul|fma|min|max).*)_(b?f16|f32)")
def _packed(arch, name, f):
    single, size = find_model(f"v_{name}_{f}", arch), width(f)

    def lane(*args):
        mode = args[len(single.sources)]
        halves = [
            [mode] * 2 if i == len(single.sources) else split(x, size, 2)
            for i, x in enumerate(args)
        ]
        return join(map(single.lane, *halves), size)

    return Model(f + "x2", [f + "x2"] * len(single.sources), lane, reads=single.reads)


def saturated_bf16(code, sources, mode):
    overflowed = code & 0x7FFF == 0x7F80 and all(map(math.isfinite, sources))
    return code - 1 if overflowed and mode & ref.FP16_OVFL else code


@rule("(add|mul|fma|min_num|max_num)_bf16")
def _bf16_arithmetic(arch, name):
    def lane(*args):
        *sources, mode = args
        if "num" in name:
            return fn.select(BF16, min if "min" in name else max, "num", *sources, ref.DEFAULT_MODE)
        code = ref.arithmetic(BF16, name, sources, ref.DEFAULT_MODE)
        return saturated_bf16(code, map(BF16.value, sources), mode)

    return Model("bf16", ["bf16"] * (3 if name == "fma" else 2), lane)


@rule("fma_mix(lo|hi|)_(?:f32_)?bf16")
def _mix_bf16(arch, half):
    def lane(a, b, c, mode, old):
        sources = a & 0xFFFF0000, b, c % 2**16 << 16
        if not half:
            return fn.mixed_fma(F32, *sources, mode)
        code = saturated_bf16(fn.mixed_fma(BF16, *sources, mode), map(F32.value, sources), mode)
        return insert(old, 16 * (half == "hi"), 16, code)

    selects = "op_sel:[1,0,0] op_sel_hi:[1,0,1]"
    return Model("b32", ["bf16x2", "f32", "bf16x2"], lane, reads="old", modifiers=selects)


@rule("fma_mix(lo|hi|)_(f16|f32)")
def _mix(arch, half, f):
    def lane(a, b, c, mode, old):
        a, c = ref.convert(F32, F16, a >> 16, mode), ref.convert(F32, F16, c % 2**16, mode)
        result = fn.mixed_fma(BY_NAME[f], a, b, c, mode)
        return insert(old, 16 * (half == "hi"), width(f), result)

    selects = "op_sel:[1,0,0] op_sel_hi:[1,0,1]"
    return Model("b32", ["f16x2", "f32", "f16x2"], lane, reads="old", modifiers=selects)


# Functions of one value


@rule(f"(floor|ceil|trunc|rndne)_{F}")
def _whole(arch, name, f):
    return Model(f, [f], lambda a, mode: fn.whole(BY_NAME[f], name, a, mode))


@rule(f"fract_{F}")
def _fract(arch, f):
    return Model(f, [f], lambda a, mode: fn.fract(BY_NAME[f], a, mode))


@rule(f"frexp_mant_{F}")
def _frexp_mant(arch, f):
    return Model(f, [f], lambda a, mode: fn.frexp(BY_NAME[f], a, mode)[0])


@rule(f"frexp_exp_{INT}_{F}")
def _frexp_exp(arch, i, f):
    return Model(i, [f], lambda a, mode: fn.frexp(BY_NAME[f], a, mode)[1] % 2 ** width(i))


@rule(f"ldexp_{F}")
def _ldexp(arch, f):
    i = "i16" if f == "f16" else "i32"
    return Model(f, [f, i], lambda a, n, mode: fn.ldexp(BY_NAME[f], a, integer(n, i), mode))


@rule(f"(rcp|rsq|sqrt|exp|log|sin|cos)_(?:iflag_|legacy_)?{F}")
def _transcendental(arch, name, f):
    return Model(f, [f], lambda a, mode: fn.transcendental(BY_NAME[f], name, a, mode))


@rule("(rcp|rsq|sqrt|exp|log|sin|cos)_bf16")
def _bf16_transcendental(arch, name):
    return Model("bf16", ["bf16"], lambda a, mode: fn.transcendental(BF16, name, a, mode | 0xC0))


@rule("tanh_(b?f16|f32)")
def _tanh(arch, f):
    return Model(f, [f], lambda a, mode: fn.tanh(BY_NAME[f], a, mode | 0xC0 * (f == "bf16")))


@rule("trig_preop_f64")
def _trig_preop(arch):
    return Model("f64", ["f64", "u32"], fn.trig_preop)


# Division and cubes


@rule(f"div_scale_{F}")
def _div_scale(arch, f):
    def lane(a, b, c, mode):
        return fn.div_scale(BY_NAME[f], a, b, c, mode & ~ref.IEEE if arch == "gfx1030" else mode)

    return Model(f, [f] * 3, lane, writes_carry=True)


@rule(f"div_fmas_{F}")
def _div_fmas(arch, f):
    def lane(a, b, c, mode, vcc):
        return fn.div_fmas(BY_NAME[f], a, b, c, vcc, mode)

    return Model(f, [f] * 3, lane, reads="vcc")


@rule(f"div_fixup_(?:legacy_)?{F}")
def _div_fixup(arch, f):
    return Model(f, [f] * 3, lambda *args: fn.div_fixup(BY_NAME[f], *args))


@rule("cube(id|sc|tc|ma)_f32")
def _cube(arch, name):
    def lane(x, y, z, mode):
        ax, ay, az = (abs(F32.read(bits, 0)) for bits in (x, y, z))
        axis = 2 if az >= ax and az >= ay else 1 if ay >= ax else 0
        major = (x, y, z)[axis]
        face = 2 * axis + (F32.read(major, 0) < 0)
        minus_x, minus_y, minus_z = (bits ^ F32.sign for bits in (x, y, z))
        if name == "ma":
            if F32.read(major, 0) == 0:
                return major & F32.sign if mode & 3 == 2 else 0
            return ref.arithmetic(F32, "add", (major, major), mode)
        faces = {
            "id": [F32.bits(float(i)) for i in range(6)],
            "sc": [minus_z, z, x, x, x, minus_x],
            "tc": [minus_y, minus_y, z, minus_z, minus_y, minus_y],
        }
        return F32.quieted(faces[name][face], mode)

    return Model("f32", ["f32"] * 3, lane)


# Comparing and choosing

# For each condition, the orders that satisfy it: less, equal, greater and unordered.
CONDITIONS = {
    **{"f": "", "lt": "l", "eq": "e", "le": "le", "gt": "g", "lg": "lg", "ge": "ge", "o": "leg"},
    **{"u": "u", "nge": "lu", "nlg": "eu", "ngt": "leu", "nle": "gu", "neq": "lgu", "nlt": "egu"},
    **{"t": "legu", "tru": "legu"},
}


@rule(f"cmpx?_class_{F}")
def _class(arch, f):
    types = [f, "u16" if f == "f16" else "u32"]
    return Model("mask", types, lambda a, classes, mode: classes >> fn.class_bit(BY_NAME[f], a) & 1)


@rule(f"cmpx?_([a-z]+)_{F}")
def _compare(arch, condition, f):
    def lane(a, b, mode):
        x, y = BY_NAME[f].read(a, mode), BY_NAME[f].read(b, mode)
        order = "l" if x < y else "e" if x == y else "g" if x > y else "u"
        return int(order in CONDITIONS[condition])

    return Model("mask", [f, f], lane)


@rule(f"(min|max)(imum)?(3|min|max)?(?:imum)?(_num)?_{F}")
def _extreme(arch, first, imum, second, num, f):
    family = "imum" if imum else "num" if num else "2008"
    second_nan = arch in SECOND_NAN or (arch == "gfx950" and f != "f16" and not second)

    def pick(name, a, b, mode):
        choose = min if name == "min" else max
        return fn.select(BY_NAME[f], choose, family, a, b, mode, second_nan=second_nan)

    def of_three(a, b, c, mode):
        return pick(first if second == "3" else second, pick(first, a, b, mode), c, mode)

    return Model(f, [f] * 3, of_three) if second else Model(f, [f, f], lambda *x: pick(first, *x))


@rule(f"med3(_num)?_{F}")
def _median(arch, num, f):
    family, second_nan = "num" if num else "2008", arch in SECOND_NAN
    return Model(f, [f] * 3, lambda *x: fn.median(BY_NAME[f], family, *x, second_nan=second_nan))


# Conversions


def _pair(result, f, one):
    return Model(result, [f, f], lambda a, b, mode: one(a, mode) | one(b, mode) << 16)


@rule(f"cvt_{F}_{F}")
def _convert(arch, to, f):
    return Model(to, [f], lambda a, mode: ref.convert(BY_NAME[to], BY_NAME[f], a, mode))


@rule("cvt_hi_f32_f16")
def _convert_high(arch):
    return Model("f32", ["f16x2"], lambda a, mode: ref.convert(F32, F16, a >> 16, mode))


@rule("cvt_f32_bf16")
def _from_bf16(arch):
    return Model("f32", ["bf16"], lambda a, mode: a << 16)


@rule("cvt_pk_?(rtz_)?(b?f16)_f32")
def _convert_pair(arch, rtz, to):
    def one(a, mode):
        if to == "f16":
            mode &= ~0xF if arch == "gfx1250" else ~0
            return ref.convert(F16, F32, a, mode | 0xF if rtz else mode)
        return saturated_bf16(ref.convert(BF16, F32, a, mode & ~0xF), [F32.value(a)], mode)

    return _pair(to + "x2", "f32", one)


@rule("pack_b32_f16")
def _pack(arch):
    return _pair("f16x2", "f16", lambda a, mode: F16.quieted(F16.flushed(a, mode), mode))


@rule(f"cvt_{F}_{INT}")
def _from_integer(arch, f, i):
    return Model(f, [i], lambda a, mode: BY_NAME[f].round(mpfr(integer(a, i)), mode))


@rule("cvt_f32_ubyte([0-3])")
def _from_byte(arch, n):
    return Model("f32", ["b32"], lambda a, mode: F32.bits(float(split(a, 8, 4)[int(n)])))


@rule("cvt_off_f32_i4")
def _offset(arch):
    return Model("f32", ["b32"], lambda a, mode: F32.bits(integer(a, "i4") / 16))


@rule(f"cvt_(pk_)?{INT}_{F}")
def _to_integer(arch, packed, i, f):
    def one(a, mode):
        return ref.to_integer(BY_NAME[f].value(a), width(i), i[0] == "i")

    return _pair("b32", f, one) if packed else Model(i, [f], one)


@rule("cvt_(floor|flr|nearest|rpi)_i32_f32")
def _rounded_integer(arch, name):
    half = Fraction(name in ("nearest", "rpi"), 2)

    def lane(a, mode):
        if F32.is_nan(a):
            return 0x7FFFFFFF + (a >> 31)
        x = F32.value(F32.flushed(a, mode))
        return ref.to_integer(x, 32, True, lambda x: math.floor(Fraction(x) + half))

    return Model("i32", ["f32"], lane)


@rule("cvt_pk(accum)?_u8_f32")
def _to_byte(arch, accumulates):
    def lane(a, position, word, mode):
        whole = (round, math.ceil, math.floor, math.trunc)[mode & 3]
        byte = ref.to_integer(F32.value(F32.flushed(a, mode)), 8, False, whole)
        return insert(word, 8 * (position % 4), 8, byte)

    if accumulates:
        return Model("b32", ["f32", "b32"], lambda a, n, mode, old: lane(a, n, old, mode), "old")
    return Model("b32", ["f32", "b32", "b32"], lane)


@rule(f"cvt_(pk_?)?norm_{INT}_{F}")
def _norm(arch, packed, i, f):
    def one(a, mode):
        return fn.norm(BY_NAME[f], BY_NAME[f].flushed(a, mode), i[0] == "i")

    return _pair("b32", f, one) if packed else Model(i, [f], one)
