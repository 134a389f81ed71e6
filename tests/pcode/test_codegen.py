"""Random expressions, simplified and compiled to NumPy, against Python's own integers.

Operands come from constants, shared scalars, scalars of each wave and lanes, since the generated
code differs for each.
"""

import operator
import random

import numpy as np
import pytest

import wavesim
from tests.pcode.support import semantics_with

WIDTHS = (1, 3, 8, 16, 24, 31, 32, 33, 48, 64, 65, 96)
EDGES = (0, 1, 2, 31, 32, 0x7F, 0x80, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)
BINARY = {"+": operator.add, "-": operator.sub, "*": operator.mul}
BINARY |= {"&": operator.and_, "|": operator.or_, "^": operator.xor}
TESTS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
}
SOURCES = ("S0.u32", "S1.u32", "S2.u32", "VGPR[laneId][4].u32")


def wrap(value, kind, width):
    value %= 1 << width
    return value - (1 << width) if kind == "i" and value >> width - 1 else value


def truncated_quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def expression(rng, kind, width, depth):
    """Pseudocode of a type, and a function that gives its value from the sources'."""

    def child(child_kind=kind, child_width=width):
        return expression(rng, child_kind, child_width, depth - 1)

    def typed(text, value):
        return f"{kind}{width}({text})", lambda sources: wrap(value(sources), kind, width)

    other = rng.choice("ui"), rng.choice(WIDTHS)
    match rng.randrange(12) if depth else rng.choice([0, 1, 1]):
        case 0:
            number = rng.choice([*EDGES, -1, rng.getrandbits(width)])
            return typed(number, lambda _: number)
        case 1:
            index = rng.randrange(len(SOURCES))
            return typed(SOURCES[index], lambda sources: sources[index])
        case 2 | 3:
            (a, f), (b, g), symbol = child(), child(), rng.choice(list(BINARY))
            return typed(f"{a} {symbol} {b}", lambda s: BINARY[symbol](f(s), g(s)))
        case 4:
            (a, f), (b, g) = child(), child("u", rng.choice([3, 5, 7, 32, 64]))
            if rng.random() < 0.5:
                return typed(f"{a} >> {b}", lambda s: f(s) >> g(s))
            return typed(f"{a} << {b}", lambda s: f(s) << min(g(s), 200))
        case 5:
            (a, f), (b, g), symbol = child(*other), child(*other), rng.choice(list(TESTS))
            (c, h), (d, k) = child(), child()
            return typed(
                f"{a} {symbol} {b} ? {c} : {d}",
                lambda s: (h if TESTS[symbol](f(s), g(s)) else k)(s),
            )
        case 6:
            return typed(*child(*other))
        case 7:
            (a, f), low = child(*other), rng.randrange(other[1])
            size = rng.randint(1, other[1] - low)
            return typed(f"{a}[{low} +: {size}]", lambda s: f(s) >> low & (1 << size) - 1)
        case 8:
            (a, f), (b, g) = child("u", rng.choice(WIDTHS)), child("u", other[1])
            return typed(f"{{ {a}, {b} }}", lambda s: f(s) << other[1] | g(s))
        case 9:
            (a, f), (b, g), pick = child(), child(), rng.choice([min, max])
            return typed(f"{pick.__name__}({a}, {b})", lambda s: pick(f(s), g(s)))
        case 10:
            (a, f), (b, g) = child(), child()
            return typed(f"{a} / {b}", lambda s: truncated_quotient(f(s), g(s)))
    (a, f), symbol = child(), rng.choice("-~")
    return typed(f"{symbol}{a}", lambda s: -f(s) - (symbol == "~"))


def check_expression(seed):
    rng = random.Random(seed)
    text, value = expression(rng, rng.choice("ui"), rng.choice(WIDTHS), rng.randint(1, 4))

    def words(*shape):
        drawn = [rng.choice([*EDGES, rng.getrandbits(32)]) for _ in range(int(np.prod(shape)))]
        return np.array(drawn, np.uint32).reshape(shape)

    wave = wavesim.Wave(batch=3, semantics=semantics_with(f"D0 = {text}", "v_mad_u64_u32"))
    sources = [words(1, 1), words(3, 1), words(3, 32), words(3, 32)]
    wave.s[1].u32, wave.s[2].u32 = sources[0][0], sources[1][:, 0]
    wave.v[2].u32, wave.v[4].u32 = sources[2:]
    wave.run("v_mad_u64_u32 v[0:1], null, s1, s2, v[2:3]")
    lanes = np.stack(np.broadcast_arrays(*sources), -1).reshape(-1, 4).tolist()
    assert wave.v[0:1].u64.ravel().tolist() == [value(lane) % 2**64 for lane in lanes], text


@pytest.mark.parametrize("batch", range(4))
def test_expressions_have_their_exact_values(batch):
    for seed in range(batch * 150, batch * 150 + 150):
        check_expression(seed)


@pytest.mark.slow
def test_many_more_expressions_have_their_exact_values():
    for seed in range(1000, 20000):
        check_expression(seed)
