"""Snippets with no lanes, which run as columns of words, and once where the code allows it."""

import numpy as np
import pytest

import wavesim
from wavesim.errors import UsageError
from wavesim.matrix import Matrix, Random, Snippet
from wavesim.matrix.subjects import Setting, only_variant


def snippet(text, argument="u32"):
    return Snippet(text.replace(";", "\n"), inputs={"s0": argument}, outputs={"s1": "u32"})


def runs_once(subject):
    setting = Setting("gfx1100")
    return not only_variant(subject, None, setting).build(setting).sees_lanes


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("text", "argument"),
    [
        ("s_add_u32 s1, s0, s2", "u32"),
        ("s_addc_u32 s1, s0, 0", "u32"),
        ("s_or_b32 s1, s0, vcc_hi", "u32"),
        ("s_cmp_lg_u32 s0, 77; s_cmov_b32 s1, s0", "u32"),
        ("s_cmp_eq_u32 s0, 77; s_cbranch_scc1 end; s_mov_b32 s1, s0; end:", "u32"),
        ("s_cmp_lg_u32 s0, 77; s_cbranch_scc1 on; s_endpgm; on: s_mov_b32 s1, s0", "u32"),
        ("s_mov_b32 s1, s0; s_cmp_eq_u32 s5, 1234; s_cselect_b32 s1, 0, s1", "u32"),
        ("s_movrels_b32 s1, s0", "u32"),
        ("s_mov_b32 s1, s0", "u16"),
    ],
)
def test_what_nothing_has_set_still_fails(text, argument):
    subject = snippet(text, argument)
    assert not runs_once(subject)
    assert not Matrix(subject, reference=lambda a: a).run().ok


def test_a_loop_of_its_own_registers_runs_once():
    bits = snippet(
        "s_mov_b32 s1, 0; again: s_and_b32 s2, s0, 1; s_add_u32 s1, s1, s2;"
        "s_lshr_b32 s0, s0, 1; s_cbranch_scc1 again"
    )
    assert runs_once(bits)
    values = [0, 1, 0xFFFFFFFF, 0x80000001, 0x1234]
    assert bits(np.uint32(values)).tolist() == [value.bit_count() for value in values]
    assert not Matrix(bits, reference=lambda a: a & 31, inputs=Random(100)).run().ok


@pytest.mark.parametrize("arch", ["gfx1100", "gfx942"])
def test_wide_packed_and_special_registers(arch):
    text = "s_addc_u32 s4, s2, m0 \n s_mov_b32 s5, s3 \n s_mov_b32 s6, exec_hi"
    inputs = {"s[2:3]": "u64", "m0": "u32", "scc": "bool"}
    outputs = {"s[4:5]": "u16x4", "scc": "bool", "s6": "u32"}
    halves, carry, high = Snippet(text, inputs=inputs, outputs=outputs)(
        np.uint64([0x0007_0005_FFFF_FFFF, 1]), np.uint32([0, 2]), [True, False], arch=arch
    )
    assert halves.tolist() == [[0, 0, 5, 7], [3, 0, 0, 0]] and carry.tolist() == [True, False]
    assert high.tolist() == [0xFFFFFFFF * (wavesim.Wave(arch=arch).wave_size == 64)] * 2


def test_a_register_that_the_target_lacks_is_refused():
    with pytest.raises(UsageError, match="gfx942 has no s104"):
        Snippet("s_mov_b32 s1, 0", inputs={"s104": "u32"}, outputs=["s1"])(1, arch="gfx942")
