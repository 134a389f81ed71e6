"""Integer instructions in plain Python. A model gets the groups of its pattern, then the unsigned
inputs, and gives exact results, which the test wraps to the width of their registers."""

import operator
import re

MODELS = {}

TESTS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
TESTS |= {"eq": operator.eq, "ne": operator.ne, "lg": operator.ne}
TESTS |= {"t": lambda a, b: True, "f": lambda a, b: False}
LOGIC = {
    **{"and": operator.and_, "or": operator.or_, "xor": operator.xor},
    **{"nand": lambda a, b: ~a | ~b, "nor": lambda a, b: ~a & ~b, "xnor": lambda a, b: ~a ^ b},
    **dict.fromkeys(["and_not1", "andn2"], lambda a, b: a & ~b),
    **dict.fromkeys(["and_not0", "andn1"], lambda a, b: b & ~a),
    **dict.fromkeys(["or_not1", "orn2"], lambda a, b: a | ~b),
    **dict.fromkeys(["or_not0", "orn1"], lambda a, b: b | ~a),
}
SUMS = {"add": operator.add, "sub": operator.sub, "subrev": lambda a, b: b - a}
ORDER = {"min": min, "max": max, "med": lambda *x: sorted(x)[1]}
ANY_LOGIC = "|".join(LOGIC)


def model(pattern, function=None):
    def register(function):
        MODELS[re.compile(pattern)] = function

    return register(function) if function else register


def find_model(mnemonic):
    for pattern, function in MODELS.items():
        if match := pattern.fullmatch(mnemonic):
            return lambda *inputs: function(*match.groups(), *inputs)
    return None


def size(t):
    return int(t[1:])


def value(t, bits):
    bits %= 2 ** size(t)
    return bits - 2 ** size(t) if t[0] == "i" and bits >= 2 ** (size(t) - 1) else bits


def clip(t, number):
    low = -(2 ** (size(t) - 1)) if t[0] == "i" else 0
    return sorted([low, number, low + 2 ** size(t) - 1])[1]


def digits(t, bits):
    return f"{bits % 2 ** size(t):0{size(t)}b}"


def split(t, bits, count):
    return [value(t, bits >> i * size(t)) for i in range(count)]


def join(t, parts):
    return sum(part % 2 ** size(t) << i * size(t) for i, part in enumerate(parts))


def with_scc(t, result):
    return result, result % 2 ** size(t) != 0


def with_overflow(t, exact):
    return exact, clip(t, exact) != exact


def shift(name, t, count, bits):
    count %= size(t)
    return bits * 2**count if name == "lshl" else value(t, bits) // 2**count


def field(t, bits, start, count):
    text = digits(t, value(t, bits) >> start)[::-1][:count][::-1]
    return value(f"{t[0]}{len(text)}", int(text, 2)) if text else 0


def leading(t, bits):
    text = digits(t, bits)
    return text.find("0" if t[0] == "i" and text[0] == "1" else "1")


def quads(t, bits):
    return [nibble != 0 for nibble in split("u4", bits, size(t) // 4)]


def sad(a, b, masked=False, t="u8"):
    pairs = zip(split(t, a, 32 // size(t)), split(t, b, 32 // size(t)), strict=True)
    return sum(abs(x - y) for x, y in pairs if y or not masked)


# Scalar
model(r"[sv]_(?:mov_b\d+|accvgpr_\w+_b32)", lambda a: a)
model(r"s_cmov_b\d+", lambda a, old, scc: a if scc else old)
model(r"s_cselect_b\d+", lambda a, b, scc: a if scc else b)
model(
    r"s_(add|sub)(?:_co)?_([iu]32)",
    lambda o, t, a, b: with_overflow(t, SUMS[o](value(t, a), value(t, b))),
)
model(r"s_(add|sub)(?:c|b|_co_ci)_u32", lambda o, a, b, c: with_overflow("u32", SUMS[o](a, b + c)))
model(r"s_(add|sub)_nc_u64", lambda o, a, b: SUMS[o](a, b))
model(r"s_lshl(\d)_add_u32", lambda n, a, b: with_overflow("u32", a * 2 ** int(n) + b))
model(r"s_mul_i32|[sv]_mul_u64|v_mul_lo_[iu]\d+", operator.mul)
model(r"[sv]_mul_hi_(.32)", lambda t, a, b: value(t, a) * value(t, b) // 2**32)
model(r"s_min_([iu]32)", lambda t, a, b: (min(value(t, a), value(t, b)), value(t, a) < value(t, b)))
model(
    r"s_max_([iu]32)", lambda t, a, b: (max(value(t, a), value(t, b)), value(t, a) >= value(t, b))
)
model(r"s_abs_i32", lambda a: with_scc("b32", abs(value("i32", a))))
model(r"s_absdiff_i32", lambda a, b: with_scc("b32", abs(value("i32", a - b))))
model(r"s_sext_i32_(i\d+)|v_cvt_[iu]32_([iu]16)", lambda t, u, a: value(t or u, a))
model(rf"s_({ANY_LOGIC})_(b\d+)", lambda o, t, a, b: with_scc(t, LOGIC[o](a, b)))
model(r"s_not_(b\d+)", lambda t, a: with_scc(t, ~a))
model(r"s_(lshl|lshr|ashr)_(.\d+)", lambda o, t, a, b: with_scc(t, shift(o, t, b, a)))
model(r"s_bfe_(.\d+)", lambda t, a, b: with_scc(t, field(t, a, b % size(t), b // 2**16 % 128)))
model(r"[sv]_bfm_(b\d+)", lambda t, a, b: int("0" + "1" * (a % size(t)) + "0" * (b % size(t)), 2))
model(r"s_bitset0_(b\d+)", lambda t, a, old: old & ~(2 ** (a % size(t))))
model(r"s_bitset1_(b\d+)", lambda t, a, old: old | 2 ** (a % size(t)))
model(r"[sv]_bf?rev_(b\d+)", lambda t, a: int(digits(t, a)[::-1], 2))
model(r"s_bcnt(.)_i32_(b\d+)", lambda d, t, a: with_scc(t, digits(t, a).count(d)))
model(r"[sv]_(?:ctz_i32|ff1_i32|ffbl)_(b\d+)", lambda t, a: digits(t, a)[::-1].find("1"))
model(r"s_ff0_i32_(b\d+)", lambda t, a: digits(t, a)[::-1].find("0"))
model(r"[sv]_(?:cls|flbit)_i32", lambda a: leading("i32", a))
model(r"[sv]_(?:cl[sz]_i32|flbit_i32|ffbh)_(.\d+)", leading)
model(r"s_bitreplicate_b64_b32", lambda a: int("".join(d * 2 for d in digits("b32", a)), 2))
model(r"s_wqm_(b\d+)", lambda t, a: with_scc(t, join("u4", [15 * q for q in quads(t, a)])))
model(r"s_quadmask_(b\d+)", lambda t, a: with_scc(t, join("u1", quads(t, a))))
model(
    r"s_pack_(.)(.)_b32_b16",
    lambda x, y, a, b: join("u16", [a >> 16 * (x == "h"), b >> 16 * (y == "h")]),
)
model(r"[sv]_cmpx?_(\w+)_([iu]\d+)", lambda c, t, a, b: TESTS[c](value(t, a), value(t, b)))
model(r"s_bitcmp(.)_(b\d+)", lambda d, t, a, b: digits(t, a)[::-1][b % size(t)] == d)

# Vector
model(r"v_cndmask_b\d+", lambda a, b, c: b if c else a)
model(r"v_swap_b\d+", lambda a, old: (a, old))
model(r"v_(add|sub|subrev)(?:_nc)?_([iu]\d+)", lambda o, t, a, b: SUMS[o](value(t, a), value(t, b)))
model(r"v_(add|sub|subrev)_co_u32", lambda o, a, b: with_overflow("u32", SUMS[o](a, b)))
model(r"v_(?:addc_co|add_co_ci)_u32", lambda a, b, c: with_overflow("u32", a + b + c))
model(r"v_(?:subb_co|sub_co_ci)_u32", lambda a, b, c: with_overflow("u32", a - b - c))
model(r"v_(?:subbrev_co|subrev_co_ci)_u32", lambda a, b, c: with_overflow("u32", b - a - c))
model(r"v_add3_u32", lambda a, b, c: a + b + c)
model(r"v_xad_u32", lambda a, b, c: (a ^ b) + c)
model(r"v_lshl_add_u(\d+)", lambda n, a, b, c: a * 2 ** (b % (32 if n == "32" else 8)) + c)
model(r"v_add_lshl_u32", lambda a, b, c: (a + b) * 2 ** (c % 32))
model(r"v_mul_.32_(.24)", lambda t, a, b: value(t, a) * value(t, b))
model(r"v_mul_hi_.32_(.24)", lambda t, a, b: value(t, a) * value(t, b) // 2**32)
model(r"v_mad_([iu]32)_(.\d+)", lambda w, t, a, b, c: value(t, a) * value(t, b) + value(w, c))
model(r"v_mad(?:_legacy)?_([iu]16)", lambda t, a, b, c: value(t, a) * value(t, b) + value(t, c))
model(r"v_(min|max|med)3?_([iu]\d+)", lambda o, t, *x: ORDER[o](*(value(t, a) for a in x)))
model(
    r"v_(min|max)(min|max)_([iu]32)",
    lambda o, p, t, a, b, c: ORDER[p](ORDER[o](value(t, a), value(t, b)), value(t, c)),
)
model(r"v_(and|or|xor|xnor)_b\d+", lambda o, a, b: LOGIC[o](a, b))
model(r"v_not_b\d+", operator.invert)
model(r"v_(or|xor)3_b32", lambda o, a, b, c: LOGIC[o](a, LOGIC[o](b, c)))
model(r"v_and_or_b32", lambda a, b, c: a & b | c)
model(r"v_lshl_or_b32", lambda a, b, c: a * 2 ** (b % 32) | c)
model(r"v_(lshl|lshr|ashr)rev_(.\d+)", shift)
model(r"v_bfe_(.32)", lambda t, a, b, c: field(t, a, b % 32, c % 32))
model(r"v_bfi_b32", lambda a, b, c: c ^ (b ^ c) & a)
model(r"v_alignbit_b32", lambda a, b, c: (a * 2**32 + b) // 2 ** (c % 32))
model(r"v_alignbyte_b32", lambda a, b, c: (a * 2**32 + b) // 256 ** (c % 4))
model(r"v_bcnt_u32_b32", lambda a, b: a.bit_count() + b)
model(r"v_cvt_pk_(.16)_([iu]32)", lambda t, w, *x: join(t, [clip(t, value(w, a)) for a in x]))
model(r"v_sat_pk_u8_i16", lambda a: join("u8", [clip("u8", x) for x in split("i16", a, 2)]))
model(
    r"v_ashr_pk_(.8)_i32",
    lambda t, a, b, c: join(t, [clip(t, shift("ashr", "i32", c, x)) for x in (a, b)]),
)
model(r"v_(m?)sad_(u\d+)", lambda m, t, a, b, c: sad(a, b, m, t) + c)
model(r"v_sad_hi_u8", lambda a, b, c: sad(a, b) * 2**16 + c)
model(r"v_mad_u32", lambda a, b, c: a * b + c)
model(r"v_mad_nc_(.64)_(.32)", lambda w, t, a, b, c: value(t, a) * value(t, b) + value(w, c))
model(
    r"v_add_(min|max)_([iu]\d+)",
    lambda o, t, a, b, c: ORDER[o](clip(t, value(t, a) + value(t, b)), value(t, c)),
)
model(r"v_sat_pk4_(.4)_(.8)", lambda t, w, a: join(t, [clip(t, x) for x in split(w, a, 4)]))
model(r"v_pk_mov_b32", lambda a, b: join("u32", [a, b]))


@model(r"v_mad(?:_co)?_(.64)_(.32)")
def _(wide, t, a, b, c):
    exact = value(t, a) * value(t, b) + value(wide, c)
    return exact, exact // 2**64 % 2


@model(r"v_perm_b32")
def _(a, b, c):
    data = split("u8", a * 2**32 + b, 8)
    table = data + [255 * (data[i] > 127) for i in (1, 3, 5, 7)] + [0] + [255] * 243
    return join("u8", [table[selector] for selector in split("u8", c, 4)])


@model(r"v_perm_pk16_(b\d)_u4")
def _(t, a, b, c):
    table = split(t, a << (32 if t == "b4" else 64) | b, 16)
    return join(t, [table[index] for index in split("u4", c, 16)])


@model(r"v_lerp_u8")
def _(*sources):
    rows = zip(*(split("u8", source, 4) for source in sources), strict=True)
    return join("u8", [(a + b + c % 2) // 2 for a, b, c in rows])


@model(r"v_(m?)qsad(?:_pk)?_(u\d+)_u8")
def _(masked, t, a, b, c):
    return join(t, [sad(a >> 8 * i, b, masked) + x for i, x in enumerate(split(t, c, 4))])


@model(r"v_pk_(add|sub|min3?|max3?|add_min|add_max|mad|mul_lo|lshlrev|lshrrev|ashrrev)_([iub]16)")
def _(name, t, *sources):
    half = find_model(f"v_{name}_{t}")
    return join(t, map(half, *(split("u16", source, 2) for source in sources)))
