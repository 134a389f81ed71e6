"""The transcendental unit on one ordinary value, in exact fractions. Only the table is shared."""

import math
import tomllib
from fractions import Fraction
from importlib.resources import files

TABLES = tomllib.loads(files("wavesim.numerics.cubics").joinpath("coefficients.toml").read_text())
TWO = Fraction(2)


def rne(x, bits):
    return round(x / TWO**bits)


def multiplier(p):
    return rne(p, 23) if abs(p) < 2**47 else 2 * rne(p, 24)


def binade(x):
    return math.frexp(x)[1] - 1


def single(x, whole=round):
    """To 24 bits, with an unbounded exponent."""
    unit = TWO ** (binade(x) - 23)
    return whole(x / unit) * unit


def nibbles(n, width):
    return max(width - n.bit_length(), 0) // 4 * 4


def root(name, x, double):
    """rcp, rsq or sqrt of a positive number."""
    e, segments = binade(x), 16 if name == "sqrt" else 32
    fraction = x / TWO**e - 1
    segment, u = divmod(math.floor(fraction * segments * 2**24), 2**24)
    odd = name != "rcp" and e % 2
    power = TWO ** {"rcp": -e, "rsq": -(e // 2), "sqrt": e // 2}[name]
    c0, c1, c2, c3 = TABLES[name][segment + segments * odd]
    gain, drop = {"rcp": (2**8, 12), "rsq": (2**9, 11), "sqrt": (2**8, 11)}[name]
    q = multiplier((gain * c2 - rne(c3 * (u // 16 + 1), drop)) * ((u >> 7) ** 2 >> 10))
    if not double:
        linear = {
            "rcp": math.ceil(multiplier(8 * c1 * u) / 2),
            "rsq": math.ceil(multiplier(16 * c1 * u) / 4),
            "sqrt": multiplier(4 * c1 * u) // 2,
        }[name]
    else:
        step = max(power / 2**53, TWO**-1074)
        if name != "sqrt" and not odd and segment == u == 0:
            return power - step if fraction and power < 2**1024 else power
        if name == "rcp" and fraction == 1 - TWO**-52:
            return power / 2 + step
        c0 += Fraction(segment != (15 if name == "sqrt" else 0), 2)
        p = c1 * (u & ~48 if name == "rsq" and segment == 31 else u)
        linear = {
            "rcp": rne(p, 21) if p >= 2**44 else p + 0x17FFFF >> 21,
            "rsq": p + (0x17FFFF if p >= 2**43 else 0x1BFFFF) >> 21,
            "sqrt": rne(p, 22) if p >= 2**45 else p + 2**20 >> 22,
        }[name]
    value = {
        "rcp": (2**9 * c0 - 64 * linear + q) / TWO**35,
        "rsq": (2**10 * c0 - 128 * linear + q) / TWO**36,
        "sqrt": 1 + (2**10 * c0 + 128 * linear - q) / TWO**35,
    }[name]
    return power * (value if double else single(value))


def exp(x):
    if abs(x) < TWO**-24:
        return Fraction(1)
    size = math.floor(abs(x) * 2**29)
    exponent, fraction = divmod(~size if x < 0 else size, 2**29)
    row, u = divmod(fraction, 2**24)
    (c0, c1, c2, c3), t = TABLES["exp"][row], u >> 6
    total = 2**8 * (c0 + multiplier(c1 * u) // 2) + multiplier(
        rne(128 * c2 + c3 * t, 7) * (t * t >> 12)
    )
    return rne(total, 13) * TWO ** (exponent - 23)


def log(x):
    if 1 - TWO**-6 <= x < 1:
        k = int((1 - x) * 2**24)
        (c0, c1, c2, c3), up = TABLES["log_below_one"][k >= 2**17], nibbles(k, 18)
        inner = rne(c2 * 2**22 + c3 * (k - 1), 22)
        total = (c1 * k << up >> 13) + math.ceil(inner * (k * k << up >> 12) / TWO**26) - c0
        return -single(total / TWO ** (34 + up), math.ceil)
    e = binade(x)
    row, f = divmod(int((x / TWO**e - 1) * 2**23), 2**18)
    near = e == row == 0
    if near:
        c0, c1, c2, c3 = TABLES["log_above_one"][(f >= 2**16) + (f >= 2**17)]
    else:
        c0, c1, c2, c3 = TABLES["log"][32 if row == 1 and f >= 2**17 else row]
    up = nibbles(f, 18) if near else 0
    q = multiplier(rne(c2 * 2**22 - c3 * (2 * f + 1), 22) * (f * f << up >> 12))
    if near:
        total = c0 + 4 * (c1 * f << up >> 13) - q
        return single(total / TWO ** (35 + up), lambda units: math.floor(units) + 1)
    return single(e + (32 * (c0 + (c1 * f >> 16)) - q) / TWO**35, math.floor)


def turns(name, x):
    if name == "sin" and abs(x) < 3 * TWO**-13:
        return x * 0xC90FD5 / 2**21  # for the caller to round, since it can be a denormal
    octant, angle = divmod(math.floor(abs(x) * 2**31) + 2**29 * (name == "cos"), 2**28)
    mirrored, cosine = octant % 2, octant % 4 in (1, 2)
    sign = (-1) ** (octant // 4 + (name == "sin" and x < 0))
    angle = 2**28 - 1 - angle if mirrored else angle
    if cosine and angle < 46592:
        return Fraction(sign)
    row, u = divmod(angle, 2**24)
    c0, c1, c2, c3 = TABLES["sin_cos"][16 * cosine + row]
    inner = rne(-c2 * 2**18 - c3 * (u // 64 + cosine), 11)
    up = nibbles(u + mirrored, 24) if row == 0 and not cosine else 0
    q = multiplier(inner * ((u >> 7) ** 2 << up >> 10))
    if cosine or row > 1:
        linear = multiplier(64 * c1 * min(u + 8 >> 4, 2**20 - 1))
        total = (8 * c0 + linear - 2 * math.ceil(q / 64)) / TWO**29
    elif row == 1:
        argument = min(u + 2 >> 2, u >> 2 | 2**20 - 1)
        total = (2**8 * c0 + 16 * (c1 * argument >> 18) - q) / TWO**34
    else:
        u += mirrored
        argument = u - Fraction(mirrored and (u << up) % 2**20 == 0, 2 ** nibbles(u, 25))
        total = (4 * math.floor(c1 * argument * TWO ** (up - 18)) - q) / TWO ** (34 + up)
    return sign * single(total, math.floor)
