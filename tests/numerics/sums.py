"""Exact-rational models of each generation's dot product, one scalar at a time.

Factors and accumulators are bit patterns. A format is one of the names in `FIELDS`.
"""

import math
from fractions import Fraction
from typing import NamedTuple

# Exponent bits, fraction bits and bias.
FIELDS = {
    "f64": (11, 52, 1023),
    "f32": (8, 23, 127),
    "xf32": (8, 23, 127),
    "f16": (5, 10, 15),
    "bf16": (8, 7, 127),
    "fp8": (4, 3, 7),
    "bf8": (5, 2, 15),
    "fp8fnuz": (4, 3, 8),
    "bf8fnuz": (5, 2, 16),
    "fp6": (2, 3, 1),
    "bf6": (3, 2, 3),
    "fp4": (2, 1, 1),
}
FACTOR_NAN = {"f32": 0xFFC00A3D, "f16": 0xFE3D, "bf16": 0xFFFD}
DEFAULT_NAN = {"f32": 0xFFC00000, "f16": 0xFE00, "bf16": 0xFFC0}
NO_EXPONENT = -2000


class Number(NamedTuple):
    value: Fraction | float  # a float only if infinite or NaN
    negative: bool
    exponent: int

    def __mul__(self, other):
        value = self.value * other.value
        exponent = self.exponent + other.exponent if value else NO_EXPONENT
        return Number(value, self.negative != other.negative, exponent)


def two(exponent):
    return Fraction(2) ** exponent


def width(name):
    return 1 + sum(FIELDS[name][:2])


def number(name, bits, flush=False):
    e, m, bias = FIELDS[name]
    negative, field, fraction = bool(bits >> e + m), (bits >> m) % 2**e, bits % 2**m
    if name == "xf32":
        fraction -= fraction % 2**13
    if name.endswith("fnuz") or name == "fp8":
        if (bits % 128 == 127) if name == "fp8" else (bits == 128):
            return Number(math.nan, negative, 0)
    elif e + m >= 7 and field == 2**e - 1:
        return Number(math.nan if fraction else -math.inf if negative else math.inf, negative, 0)
    exponent = max(field, 1) - bias
    significand = fraction + 2**m if field else 0 if flush and e == 8 else fraction
    return Number((-1) ** negative * significand * two(exponent - m), negative, exponent)


def leading_exponent(value):
    if not value:
        return NO_EXPONENT
    guess = value.numerator.bit_length() - value.denominator.bit_length()
    return guess - (abs(value) < two(guess))


def nearest(name, value, saturate=False):
    e, m, bias = FIELDS[name]
    exponent = max(leading_exponent(value), 1 - bias)
    size = ((exponent + bias - 1) << m) + round(abs(value) / two(exponent - m))
    return (value < 0) << e + m | min(size, (2**e - 1 << m) - saturate)


def cut(value, exponent, how=math.floor):
    return how(value / two(exponent)) * two(exponent)


def special(name, pairs, products, c, invalid, tagged=True):
    """The result if any term is not finite, else None."""
    accumulator = number(name, c).value
    dot = sum(p.value for p in products if isinstance(p.value, float))
    total = dot + accumulator if isinstance(accumulator, float) else dot
    e, m, _ = FIELDS[name]
    if tagged and any(x.value != x.value for pair in pairs for x in pair):
        return FACTOR_NAN[name]
    if tagged and dot == dot and accumulator != accumulator:
        return c | 1 << m - 1
    if total != total:
        return invalid
    return (total < 0) << e + m | 2**e - 1 << m if total else None


def rdna_result(name, total, saturate):
    wide = "f16" if name == "f16" else "f32"
    bits = nearest(wide, total, saturate and name == "f16")
    return 0 if bits == 1 << width(wide) - 1 else bits >> width(wide) - width(name)


def flushed(total):
    """Zero, if rounding to 24 bits leaves less than the smallest normal f32."""
    return total if abs(cut(total, leading_exponent(total) - 23, round)) >= two(-126) else 0 * total


def rdna3_step(pairs, name, c, saturate):
    products = [a * b for a, b in pairs]
    if (result := special(name, pairs, products, c, DEFAULT_NAN[name])) is not None:
        return result
    terms = [number(name, c, flush=True), *products]
    leads = [leading_exponent(term.value) for term in terms] + [-14] * (name == "f16")
    unit = two(max(*(p.exponent - 24 for p in products), max(leads) - 26))
    counts = [(abs(term.value) // unit, term.negative == terms[0].negative) for term in terms]
    total = sum(m if same else -m - 1 for m, same in counts) * unit * (-1) ** terms[0].negative
    return rdna_result(name, flushed(total), saturate)


def aligned(terms, how, bits=24):
    exponent = max(term.exponent for term in terms)
    return Number(sum(cut(term.value, exponent - bits, how) for term in terms), False, exponent)


def rdna4_step(pairs, name, c, saturate, group):
    products = [a * b for a, b in pairs]
    invalid = (FACTOR_NAN if group == 4 else DEFAULT_NAN)[name]
    if (result := special(name, pairs, products, c, invalid)) is not None:
        return result
    sums = [aligned(products[k : k + group], math.floor) for k in range(0, len(pairs), group)]
    accumulator, lowest = number(name, c), 1 - FIELDS[name][2]
    grid = max(*(s.exponent - 24 for s in sums), accumulator.exponent - 26)
    lost = abs(accumulator.value) < two(grid) and grid > lowest
    terms = sums if lost else [*sums, accumulator]
    return rdna_result(name, sum(cut(term.value, grid) for term in terms), saturate)


def cdna_products(model, small, products):
    """Their sum, before it meets C."""
    if not small:
        return aligned(products, math.trunc)
    if model == "cdna3":
        return aligned([aligned(products[odd::2], math.trunc) for odd in (0, 1)], math.floor)
    total = aligned(products[:8], math.trunc, 13)
    for k in range(8, len(products), 8):
        total = aligned([total, aligned(products[k : k + 8], math.trunc, 13)], math.floor)
    return total


def cdna_step(model, small, pairs, c, saturate):
    products = [a * b for a, b in pairs]
    if not small:
        huge = [abs(p.value) >= 2**128 for p in products]
        infinities = [p._replace(value=-math.inf if p.negative else math.inf) for p in products]
        products = [i if h else p for p, i, h in zip(products, infinities, huge, strict=True)]
    result = special("f32", pairs, products, c, 0xFFC00000, tagged=False)
    if result is None:
        dot, accumulator = cdna_products(model, small, products), number("f32", c)
        top = max(dot.exponent, accumulator.exponent)
        total = cut(dot.value, top - 32)
        if not (small and accumulator.exponent < top - 25):
            total += cut(accumulator.value, top - 24)
        result = nearest("f32", cut(total, max(leading_exponent(total), -126) - 31))
    cleaned = {0xFFC00000: 0, 0x7F800000: 0x7F7FFFFF, 0xFF800000: 0xFF7FFFFF} if saturate else {}
    return (cleaned | {0x80000000: 0}).get(result, result)


def f32_flushed(value):
    """Rounded to an f32, as CDNA2 keeps it. Floats are infinite or NaN."""
    if not isinstance(value, float):
        value = number("f32", nearest("f32", value), flush=True).value
    return value


def early_dot(model, factor, a, b, c, step):
    """CDNA1 rounds each step's exact sum, and CDNA2 each sum of two and each product."""
    kept = f32_flushed if model == "cdna2" else lambda value: value

    def value(name, bits):
        x = number(name, bits).value
        return 0 * x if model == "cdna2" and abs(x) < two(1 - FIELDS[name][2]) else x

    def tree(terms):
        half = len(terms) // 2
        return kept(tree(terms[:half]) + tree(terms[half:]) if half else terms[0])

    products = [value(factor, x) * value(factor, y) for x, y in zip(a, b, strict=True)]
    for k in range(0, len(products), step):
        total = value("f32", c) + tree(products[k : k + step])
        if isinstance(total, float):
            c = 0xFFC00000 if total != total else 0x7F800000 | (total < 0) << 31
        else:
            c = nearest("f32", total) if kept(total) else (total < 0) << 31
    return c


def converted(source, name, bits):
    """To another format, rounding to nearest."""
    value, negative, _ = number(source, bits)
    e, m, _ = FIELDS[name]
    if value != value:
        return DEFAULT_NAN[name]
    size = 2**e - 1 << m if isinstance(value, float) else nearest(name, abs(value))
    return negative << e + m | size


def cdna5_dot(types, a, b, c, saturate=False, gains=None):
    """`types` are those of a, b, c and the result."""
    wide = dot("cdna4", (*types[:2], "f32"), a, b, converted(types[2], "f32", c), gains=gains)
    result = converted("f32", types[3], wide)
    return result - (saturate and abs(number(types[3], result).value) == math.inf)


def scale(name, byte):
    if name == "e4m3":
        value = number("fp8", byte).value
    elif byte == 255:
        value = math.nan
    elif name == "e8m0":
        value = two(byte - 127)
    else:
        value = (8 + byte % 8) * two(byte // 8 - 18) if byte >= 8 else byte * two(-17)
    return Number(value, value < 0, 0 if value != value else leading_exponent(value))


def dot(model, types, a, b, c, saturate=False, gains=None):
    """`types` are those of a, b and c. `gains` has a `Number` for each product."""
    flush = model == "rdna3"
    pairs = [
        (number(types[0], x, flush), number(types[1], y, flush)) for x, y in zip(a, b, strict=True)
    ]
    if gains is not None:
        pairs = [(x * gain, y) for (x, y), gain in zip(pairs, gains, strict=True)]
    widest = max(map(width, types[:2]))
    small = widest <= 8
    cdna = 32 if widest < 8 else 128 // widest
    step = {"rdna3": 2, "rdna4": 8 if small else 4, "cdna3": cdna, "cdna4": cdna}[model]
    for k in range(0, len(pairs), step):
        some = pairs[k : k + step]
        if model == "rdna3":
            c = rdna3_step(some, types[2], c, saturate)
        elif model == "rdna4":
            c = rdna4_step(some, types[2], c, saturate, step // 2)
        else:
            c = cdna_step(model, small, some, c, saturate)
    return c


def awkward(rng, name, count, specials=0.02):
    """Runs of 16 patterns with close exponents, so that low bits matter and terms cancel."""
    e, m, bias = FIELDS[name]
    patterns = []
    while len(patterns) < count:
        centre = rng.choice([0, 2, bias // 2, bias, bias, bias, bias, bias * 3 // 2, 2**e - 2])
        spread = rng.choice([0, 1, 3, 14])
        for _ in range(16):
            field = min(max(centre + rng.randint(-spread, spread), 0), 2**e - 2)
            fraction = rng.choice([0, 1, 2**m - 1, *[rng.getrandbits(m)] * 3])
            if rng.random() < 0.05 and not name.endswith("fnuz"):
                field = fraction = 0
            if rng.random() < specials:
                field = 2**e - 1
            patterns.append((rng.getrandbits(1) << e | field) << m | fraction)
    return patterns[:count]
