"""Instructions that pick a part of a register themselves, beside the operand code that also can."""

import pytest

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
