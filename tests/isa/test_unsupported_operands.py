"""Bytes that no assembler would make, and that a card does not support, do not run."""

import pytest

import wavesim

# A valid instruction, the bits that spoil it, and the rule.
CASES = [
    ("gfx1100", "v_fma_f32 v0, s0, s1, s1", 2 << 50, "3 different scalar values"),
    ("gfx1201", "v_fma_f32 v0, s0, 0x1234, s0", 2 << 50, "3 different scalar values"),
    ("gfx1030", "v_lshlrev_b64 v[0:1], s0, v[2:3]", 256 << 41, "the constant bus carries 1"),
    ("gfx942", "v_add_f32_e64 v0, s0, s0", 1 << 41, "the constant bus carries 1"),
    ("gfx1100", "v_dual_mov_b32 v0, v4 :: v_dual_mov_b32 v1, v9", 1 << 32, "same VGPR bank"),
    ("gfx942", "v_add_f64 v[0:1], v[2:3], v[4:5]", 1 << 32, "multiple of 2"),
    ("gfx1100", "s_mov_b64 s[0:1], s[2:3]", 1, "multiple of 2"),
]


@pytest.mark.parametrize(("arch", "text", "flip", "rule"), CASES)
def test_only_a_wave_that_reaches_them_is_refused(arch, text, flip, rule):
    good = bytes(wavesim.assemble(text, arch=arch))
    bad = (int.from_bytes(good, "little") ^ flip).to_bytes(len(good), "little")
    with pytest.raises(wavesim.DecodeError, match=rule) as caught:
        wavesim.Wave(arch=arch).run(good + bad)
    assert caught.value.pc == len(good)
    end = bytes(wavesim.assemble("s_endpgm", arch=arch))
    assert wavesim.Wave(arch=arch).run(good + end + bad).instructions == 2


def test_both_halves_of_a_dual_issue_may_read_one_vgpr_on_rdna4():
    """RDNA4's manual allows it and Triton emits it, though LLVM 22's assembler refuses it."""
    wave = wavesim.Wave(arch="gfx1201")
    wave.v[4].f32, wave.v[5].f32 = 3, 5
    wave.run("v_dual_add_f32 v0, v4, v5 :: v_dual_mul_f32 v1, v4, v5")
    assert (wave.v[0].f32[0], wave.v[1].f32[0]) == (8, 15)
