"""Whole matrix instructions against GPUs. `captured_sums` says who measured these."""

import numpy as np
import pytest

import wavesim
from tests.isa.semantics import matrix_machine as machine
from tests.numerics.captured_sums import CDNA_SUMS, RDNA4_WMMA, words
from tests.numerics.placement import describe

# The captures keep A in v0, B in v8, C in v16, D in v24 and sparse indices in v32.
INTEGER_C = words("0 1 ffffffff 7fffffff 80000000 7ffff000 80001000 12345678")
FLOAT_C = words("0 1 80000000 3f800001 bf800001 43800001 c3800001 80000001")
FINITE = {"f16": (16, 0x7C00), "fp8": (8, 0x7F), "bf8": (8, 0x7C)}

# Target, wave size, inputs, the instruction's two words, and words of D by register * lanes + lane.
SEEDED = [
    (
        "gfx1100 32 integer cc44c018 7c421100",
        "0:80003f12 1:ffffaab0 4:800025b4 7:7fffe382 10:80000693 14:7ffffb04 63:7fffffff"
        " 127:80000000 160:7ffff74e 224:80002be5 255:7fffb2ae",
    ),
    ("gfx1201 64 integer cc44c018 7c421100", "0:12335e33 32:7fffb643 63:ffffe324 255:80000000"),
    ("gfx1201 32 integer cc4ac018 7c421100", "0:8000009f 32:8000003d 63:7fffefcd 255:7fffffff"),
    ("gfx1201 64 integer cc4ac018 7c421100", "0:1234560c 31:0000010b 32:7fffffcb 255:80000fe8"),
    ("gfx1201 64 integer cc54d81d 7c821100", "0:ffff1a17 31:00005c69 128:ffff9cf7 255:ecce839d"),
    ("gfx1201 32 integer cc56c018 7c821100", "0:1b 1:7fffffff 7:80000fbd 14:80000000 254:7fffef74"),
    ("gfx1201 32 integer cc55c818 7c821100", "0:ffffffcb 63:80000000 128:7fffefe9 255:fffffff6"),
    (
        "gfx1201 64 f16 cc50401d 1c821100",
        "0:4babaedf 1:c99a6a3e 5:4622cf1e 14:3fcd1b4e 31:4b1e663a 32:4953a408 63:464eefd2"
        " 95:ce5ab34a 128:cb0977a9 191:c6c8e9ca 255:d8948ed9",
    ),
    ("gfx1201 64 f16 cc505018 1c821100", "0:cc879066 255:47832038"),
    (
        "gfx1201 64 fp8 cc464000 1c421100",
        "0:c69085f6 1:c74056e1 4:45204c13 9:c5e3756c 31:460115a6 32:c32b5cc0 63:c3f0c9bc"
        " 95:45c136e6 160:c63a2e02 255:c3260a6a",
    ),
    (
        "gfx1201 32 bf8 cc494008 1c421100",
        "0:49d2ff7e 1:4a48145d 3:cb0d3ac1 6:c98cbe4d 12:cbeffcd5 31:cb0c3c82 63:4c23b99b"
        " 127:cca807a8 191:497cb718 255:4a201f5f",
    ),
]

# Target, wave size, the instruction, then A, B, C, D and the indices, the same in all lanes, and
# what every word of D became.
UNIFORM = """
    gfx1100 32 cc424018 1c421100 bc003c00 42004000 c0003c00 13579bdf 0 1357c700
    gfx1100 32 cc426018 1c421100 bc003c00 42004000 c0003c00 13579bdf 0 c9009bdf
    gfx1100 64 cc424018 1a061100 0 0 c500c500 56781234 0 56780001
    gfx1100 32 cc426018 1b421100 0 0 c500c500 56781234 0 fff01234
    gfx1100 64 cc426018 1be21100 0 0 c500c500 56781234 0 31181234
    gfx1100 32 cc424518 9c421100 40003c00 44004200 c500c500 56781234 0 5678d1a0
    gfx1100 32 cc426318 5c421100 40003c00 44004200 c500c500 56781234 0 50601234
    gfx1100 32 cc420818 04421100 40003c00 44004200 c500c500 56781234 0 56785530
    gfx1201 64 cc424018 1a061100 0 0 c500c500 56781234 0 00010001
    gfx1201 32 cc424018 1b421100 0 0 c500c500 56781234 0 fff0fff0
    gfx1201 64 cc424018 1be21100 0 0 c500c500 56781234 0 31183118
    gfx1201 32 cc424518 9c421100 40003c00 44004200 c500c500 56781234 0 d1a0d1a0
    gfx1201 64 cc434018 1c421100 0 0 00010001 13579bdf 0 00010001
    gfx1201 32 cc414018 1c421100 bf803f80 40404000 bf000000 13579bdf 0 c1080000
    gfx1201 32 cc474018 1c421100 013840b8 407b3c01 bf000000 13579bdf 0 486001e0
    gfx1201 64 cc484018 1c421100 013c40bc 407e3801 bf000000 13579bdf 0 44e0efc1
    gfx1201 32 cc494018 1c421100 7c7c7c7c 0 ffc54321 13579bdf 0 ffc00a3d
    gfx1201 64 cc494018 1c421100 7c7c7c7c 3c3c3c3c ff800000 0 0 ffc00a3d
    gfx1201 32 cc464018 9c421100 38383838 38383838 3f800000 0 0 41880000
    gfx1201 32 cc504a18 1c821100 bc003c00 42004000 bf000000 bf000000 eeddc988 422e0000
    gfx1201 32 cc534818 1c821100 3f003f00 3f003f00 0 43804380 44444444 43804380
    gfx1201 32 cc584018 1c821100 013840b8 407b3c01 bf000000 bf000000 eeddc988 48e01bb0
    gfx1201 64 cc575818 1c821100 013840b8 407e3801 bf000000 bf000000 eeddc988 41784000
"""


def xorshift(state):
    while True:
        for shift in (13, -17, 5):
            state ^= state << shift & 0xFFFFFFFF if shift > 0 else state >> -shift
        yield state


def seeded_word(kind, register, noise):
    if register == 32:
        return sum((4, 8, 12, 9, 13, 14)[(noise >> n & 15) % 6] << n for n in range(0, 32, 4))
    if register >= 16:
        return (INTEGER_C if kind == "integer" else FLOAT_C)[noise >> 24 & 7]
    if kind == "integer":
        return noise
    bits, limit = FINITE[kind]
    parts = ((n, divmod(noise >> n & 2**bits - 1, 2 ** (bits - 1))) for n in range(0, 32, bits))
    return sum((sign << bits - 1 | size % limit) << n for n, (sign, size) in parts)


def run(wave, first, second):
    """Give the words of the destination."""
    wave.run(np.array([first, second], "<u4").tobytes())
    return wave.vgpr[:, first & 255 :].T.ravel()


@pytest.mark.parametrize(("setting", "expected"), SEEDED)
def test_random_operands_give_the_measured_words(setting, expected):
    arch, lanes, kind, code = setting.split(maxsplit=3)
    wave = wavesim.Wave(arch=arch, wave_size=int(lanes))
    noise = xorshift(0x12056101 if kind == "integer" else 0x12056F10)
    for register in range(33):
        wave.vgpr[:, register] = [
            seeded_word(kind, register, next(noise)) for _ in range(int(lanes))
        ]
    if arch == "gfx1100":
        wave.vgpr[16:, :16] = wave.vgpr[:16, :16]
    found = run(wave, *words(code))
    samples = {int(at): int(bits, 16) for at, bits in (x.split(":") for x in expected.split())}
    assert {at: found[at] for at in samples} == samples


@pytest.mark.parametrize("row", UNIFORM.strip().splitlines(), ids=str.strip)
def test_uniform_operands_give_the_measured_words(row):
    arch, lanes, rest = row.split(maxsplit=2)
    first, second, *operands, expected = words(rest)
    wave = wavesim.Wave(arch=arch, wave_size=int(lanes))
    wave.vgpr[:, :40] = np.repeat(operands, 8)
    assert set(run(wave, first, second)[:128].tolist()) == {expected}


@pytest.mark.parametrize("lanes", [32, 64])
@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_rdna3_misses_small_integers_as_measured(name, lanes):
    n = np.arange(256).reshape(16, 16)
    a, b, c = (np.float32(x) for x in (n * 7 % 17 - 8, n * 11 % 17 - 8, n * 13 % 129 - 64))
    a, b = (x.astype("f2").view("u2") if name == "f16" else x.view("u4") >> 16 for x in (a, b))
    case = describe("gfx1100", lanes, f"v_wmma_f32_16x16x16_{name}")
    found = machine.multiply(case, a, b, c.view("u4"))[0]
    assert found[0, :8].tolist() == words(
        "bfffffc0 c277fffe c1a00002 c2c20000 c217ffff 42f60000 c2f80000 42580000"
    )
    assert found[15, 8:].tolist() == words(
        "434e0000 c2ac0000 c2e20000 414ffffe c1f7fffe 42740003 41880000 42b80000"
    )


@pytest.mark.parametrize("lanes", [32, 64])
@pytest.mark.parametrize(("name", "a", "b", "c", "wave32", "wave64"), RDNA4_WMMA)
def test_rdna4_rounds_by_wave_size_as_measured(name, a, b, c, wave32, wave64, lanes):
    wave = wavesim.Wave(arch="gfx1201", wave_size=lanes)
    for first, halves in ((0, a), (8, b)):
        shares = np.array(halves, np.uint16).view(np.uint32).reshape(lanes // 16, -1)
        wave.vgpr[:, first : first + 128 // lanes] = shares.repeat(16, axis=0)
    wave.vgpr[:, 16:24] = c
    found = run(wave, 0xCC404000 | (name == "bf16") << 16, 0x1C421100)  # D overwrites A
    assert set(found[:256].tolist()) == {wave32 if lanes == 32 else wave64}


@pytest.mark.parametrize(("setting", "row", "column", "outcome"), CDNA_SUMS)
def test_cdna_gives_the_sums_that_were_measured(setting, row, column, outcome):
    arch, mnemonic = setting.split()
    case, (c, *expected) = describe(arch, 64, mnemonic), words(outcome)
    a, b = (np.pad(words(text), (0, case.depth - len(text.split()))) for text in (row, column))
    for mode, result in zip((0x3F0, 1 << 23 | 0x3F0), expected, strict=False):
        assert (machine.multiply(case, a, b[:, None], c, mode=mode) == result).all()
