"""Every integer ALU instruction of every target, against `integer_models`."""

import random
import re

import numpy as np
import pytest

import wavesim
from tests.isa.semantics.integer_models import (
    TESTS,
    clip,
    find_model,
    join,
    split,
    value,
    with_overflow,
)
from tests.isa.semantics.targets import ARCHS, for_each, mnemonics
from tests.targets import EARLY

CASES = [(arch, m) for arch in ARCHS for m in mnemonics(arch, r"[sv]_\w+") if find_model(m)]
EDGES = [
    0,
    1,
    2,
    7,
    8,
    12,
    13,
    16,
    31,
    32,
    33,
    63,
    64,
    127,
    128,
    255,
    0x200000,
    0x400010,
    0x0B0A0908,
]


def width(operand):
    return 1 if operand.type == "bool" else operand.dtype.itemsize * 8 * int(np.prod(operand.shape))


def draw(rng, bits):
    top = 2 ** rng.choice([bits, 16, 24, 32])
    edges = [*EDGES, top - 1, top - 2, top // 2, top // 2 - 1, top // 2 + 1]
    return (
        rng.choice([rng.getrandbits(bits), rng.choice(edges), rng.getrandbits(bits) & 0x3F003F])
        % 2**bits
    )


def packed(operand, numbers):
    raw = b"".join(n.to_bytes((width(operand) + 7) // 8, "little") for n in numbers)
    return np.frombuffer(raw, operand.dtype).reshape(-1, *operand.shape)


def check(op, model, rows=None):
    rng = random.Random(op.text)
    rows = rows or [[draw(rng, width(operand)) for operand in op.inputs] for _ in range(48)]
    if len(op.inputs) > 1 and width(op.inputs[0]) == width(op.inputs[1]):
        rows += [[row[1], *row[1:]] for row in rows[:4]]
    arguments = [
        packed(x, column) for x, column in zip(op.inputs, zip(*rows, strict=True), strict=True)
    ]
    results = op(*arguments) if len(op.outputs) > 1 else (op(*arguments),)
    for i, row in enumerate(rows):
        exact = model(*row)
        exact = exact if isinstance(exact, tuple) else (exact,)
        got = [int.from_bytes(np.atleast_1d(result)[i].tobytes(), "little") for result in results]
        want = [number % 2 ** width(x) for number, x in zip(exact, op.outputs, strict=True)]
        assert got == want, f"{op.text} of {list(map(hex, row))}"


@pytest.mark.parametrize(("arch", "mnemonic"), CASES)
def test_an_integer_instruction_matches_its_model(arch, mnemonic):
    model = find_model(mnemonic)
    if arch in (*EARLY, "gfx1030") and mnemonic.startswith("s_max"):
        return check(
            wavesim.op(mnemonic, arch=arch),
            lambda a, b: (model(a, b)[0], model(a, b)[1] and a != b),
        )
    if (arch, mnemonic) == ("gfx1250", "v_lshl_add_u64"):  # a count above 4 shifts nothing
        return check(wavesim.op(mnemonic, arch=arch), lambda a, b, c: model(a, b * (b % 8 < 5), c))
    return check(wavesim.op(mnemonic, arch=arch), model)


@pytest.mark.parametrize("mnemonic", ["v_mov_b16", "v_not_b16", "v_cvt_i32_i16", "v_cvt_u32_u16"])
def test_a_16_bit_unary_instruction_is_right_on_every_input(mnemonic):
    model, got = find_model(mnemonic), wavesim.op(mnemonic)(np.arange(2**16, dtype=np.uint16))
    want = [model(n) % 256**got.itemsize for n in range(2**16)]
    assert got.view(f"u{got.itemsize}").tolist() == want


SATURATING = (
    r"v_(?!mad_u32$|mul_u64)(add|sub|subrev|addc|subb|subbrev|mad|mul|m?sad|sad_hi)(_nc|_co|_co_ci|_legacy)?"
    r"_([iu]\d+)(_[iu]\d+)?"
)


@pytest.mark.parametrize(
    ("arch", "mnemonic"), [case for case in CASES if re.fullmatch(SATURATING, case[1])]
)
def test_clamp_saturates_an_integer_result(arch, mnemonic):
    plain, model = wavesim.op(mnemonic, arch=arch), find_model(mnemonic)
    t = "u32" if "sad" in mnemonic else re.fullmatch(SATURATING, mnemonic)[3]

    def saturated(*inputs):
        exact = model(*inputs)
        return (clip(t, exact[0]), exact[1]) if isinstance(exact, tuple) else clip(t, exact)

    check(wavesim.op(f"{plain.text} clamp", arch=arch), saturated)


@for_each(r"v_pk_(add|sub|mad)_[iu]16")
def test_clamp_saturates_each_half(arch, mnemonic):
    t, half = mnemonic[-3:], find_model(mnemonic.replace("pk_", ""))
    op = wavesim.op(wavesim.op(mnemonic, arch=arch).text + " clamp", arch=arch)
    check(op, lambda *x: join(t, [clip(t, n) for n in map(half, *(split("u16", a, 2) for a in x))]))


@for_each(r"v_((pk_)?add_m(in|ax)_...|pk_m(in|ax)3_[iu]16)")
def test_clamp_turns_a_negative_minimum_or_maximum_into_zero(arch, mnemonic):
    t, model = mnemonic[-3:], find_model(mnemonic)
    op = wavesim.op(wavesim.op(mnemonic, arch=arch).text + " clamp", arch=arch)
    check(op, lambda *x: join(t, [max(n, 0) for n in split(t, model(*x), 32 // int(t[1:]))]))


@for_each(r"s_(c?movk|addk|addk_co|mulk|cmpk_\w+)_[iu]32")
@pytest.mark.parametrize("bits", [0x7FFF, 0x8001])
def test_a_16_bit_immediate_extends_as_its_instruction_says(arch, mnemonic, bits):
    name, t = mnemonic.split("_")[1], mnemonic[-3:]
    k = value(t[0] + "16", bits)
    models = {
        "movk": lambda: k,
        "cmovk": lambda old, scc: k if scc else old,
        "addk": lambda old: with_overflow(t, value(t, old) + k),
        "mulk": lambda old: old * k,
        "cmpk": lambda a: TESTS[mnemonic.split("_")[2]](value(t, a), k),
    }
    rows = {"movk": [[]], "cmpk": [[(k + n) % 2**32] for n in (-1, 0, 1, 2**31, 2**16)]}.get(name)
    check(wavesim.op(f"{mnemonic} s0, {bits:#x}", arch=arch), models[name], rows)


@pytest.mark.thorough
def test_bitop3_of_the_columns_of_a_truth_table_is_that_table():
    wave = wavesim.Wave(arch="gfx1250")
    wave.vgpr[:, :3] = 0xF0, 0xCC, 0xAA
    for table in range(256):
        wave.run(f"v_bitop3_b32 v3, v0, v1, v2 bitop3:{table}")
        assert wave.vgpr[0, 3] & 0xFF == table


@for_each(r"v_bitop3_b\d+")
@pytest.mark.parametrize("table", [0, 0x01, 0x96, 0xCA, 0xF0])
def test_bitop3_looks_each_bit_up_in_its_table(arch, mnemonic, table):
    def model(a, b, c):
        rows = zip(*(f"{x:032b}" for x in (a, b, c)), strict=True)
        return int("".join(str(table >> int("".join(row), 2) & 1) for row in rows), 2)

    check(wavesim.op(f"{mnemonic} v0, v1, v2, v3 bitop3:{table}", arch=arch), model)
