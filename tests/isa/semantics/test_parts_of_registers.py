"""Instructions that pick a part of a register themselves, beside the operand code that also can."""

import pytest

from tests.targets import ARCHS, BEFORE_RDNA3
from wavesim import Wave

# From the lowest byte: 1, 2, 4 and 8 as CDNA4's fp8.
POWERS = 0x50484038


def run(arch, text, **registers):
    wave = Wave(arch=arch)
    for name, value in registers.items():
        wave.vgpr[:, int(name[1:])] = value
    wave.run(text)
    return wave


@pytest.mark.parametrize(
    ("selector", "single", "pair"),
    [
        ("BYTE_0", 1, [1, 2]),
        ("BYTE_1", 2, [4, 8]),
        ("BYTE_2", 4, [1, 2]),
        ("BYTE_3", 8, [1, 2]),
        ("WORD_0", 1, [1, 2]),
        ("WORD_1", 1, [4, 8]),
        ("DWORD", 1, [1, 2]),
    ],
)
def test_sdwa_picks_small_floats_and_the_result_fills_its_registers(selector, single, pair):
    text = f"""v_cvt_f32_fp8_sdwa v1, v0 src0_sel:{selector}
               v_cvt_pk_f32_fp8_sdwa v[2:3], v0 src0_sel:{selector}"""
    wave = run("gfx950", text, v0=POWERS)
    assert [wave.v[i].f32[0] for i in (1, 2, 3)] == [single, *pair]


@pytest.mark.parametrize(("half", "expected"), [("l", 0xAAAA4038), ("h", 0x4038BBBB)])
def test_a_pair_of_small_floats_goes_to_the_half_that_is_named(half, expected):
    wave = run("gfx1201", f"v_cvt_pk_fp8_f32 v0.{half}, 1.0, 2.0", v0=0xAAAABBBB)
    assert wave.vgpr[0, 0] == expected


def test_a_packed_accumulation_reads_both_halves_of_its_second_source():
    wave = run("gfx1100", "v_pk_fmac_f16 v0, v1, v2", v1=0x40004000, v2=0x44003C00)
    assert wave.vgpr[0, 0] == 0x48004000  # 2 x 4 and 2 x 1


@pytest.mark.parametrize("arch", ARCHS)
def test_since_rdna3_an_inline_constant_fills_both_halves_of_a_packed_accumulation(arch):
    # v_pk_fmac_f16 v0, 2.0, v1. As text, LLVM makes 2.0 a literal where the constant repeats.
    wave = run(arch, bytes.fromhex("f4020078"), v1=0x44003C00)
    assert wave.vgpr[0, 0] == (0x00004000 if arch in BEFORE_RDNA3 else 0x48004000)


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("v_pk_add_u16 v0, v1, v2 neg_lo:[1,0]", 0x00068004),
        ("v_pk_max_i16 v0, v1, v2 neg_hi:[0,1]", 0x00020003),
        ("v_pk_sub_u16 v0, v2, v1 op_sel:[1,0] neg_lo:[1,0] clamp", 0x00028003),
    ],
)
def test_neg_flips_the_top_bit_of_a_packed_integer(arch, line, expected):
    assert run(arch, line, v1=0x00020001, v2=0x00040003).vgpr[0, 0] == expected


@pytest.mark.parametrize("arch", BEFORE_RDNA3)
@pytest.mark.parametrize("byte", range(4))
@pytest.mark.parametrize(("name", "unit"), [("alignbit", 1), ("alignbyte", 8)])
def test_before_rdna3_op_sel_picks_a_byte_of_a_funnel_shifts_count(arch, byte, name, unit):
    line = f"v_{name}_b32 v0, v1, v2, v3 op_sel:[{byte & 1},{byte >> 1},0,0]"
    wave = run(arch, line, v1=0x11223344, v2=0x55667788, v3=0x03020100)
    assert wave.vgpr[0, 0] == (0x1122334455667788 >> byte * unit) % 2**32
