"""`:sramecc-` changes what a d16 load leaves in its register, so no tool may drop it."""

import numpy as np
import pytest

import wavesim
from wavesim.matrix import Arrays, Matrix, OtherTarget, Snippet, built_in
from wavesim.strategies import assert_equivalent

NO_ECC = "gfx942:sramecc-"
LOAD = "ds_read_u16_d16 v1, v0"  # of zero, into the low half
ZEROED = f"v_mov_b32 v0, 0\nds_write_b32 v0, v0\n{LOAD}"
SNIPPET = Snippet(ZEROED, inputs={"v1": "u32"}, outputs={"v1": "u32"})
CASE = Arrays([0x12345678])


def test_every_arch_gives_the_same_target_again():
    wave = wavesim.Wave(arch="GFX942:sramecc-:xnack+")
    trace = wave.run(LOAD, trace=True).trace
    things = [wave, wave.program, trace, trace.state(), wavesim.op("v_mov_b32", arch=NO_ECC)]
    assert {thing.arch for thing in things} == {NO_ECC}
    assert {cell.arch for cell in built_in(archs=NO_ECC).cells} == {NO_ECC}


def test_a_matrix_has_a_cell_with_ecc_and_one_without():
    matrix = Matrix(
        SNIPPET, archs=["gfx942", NO_ECC], reference=lambda x: x & 0xFFFF0000, inputs=CASE
    )
    assert [result.status for result in matrix.run().results] == ["fail", "pass"]


def test_the_other_target_may_differ_only_in_ecc():
    matrix = Matrix(SNIPPET, archs="gfx942", reference=OtherTarget(NO_ECC), inputs=CASE)
    (failure,) = matrix.run().results[0].failures
    assert (failure.actual.bits, failure.expected.bits) == (0, 0x12340000)


def test_a_rule_is_tried_without_ecc(monkeypatch):
    monkeypatch.setattr("wavesim.limits.RULE_CASES", 1)
    monkeypatch.setattr("wavesim.limits.CASES_PER_EXAMPLE", 20)
    rule = ZEROED, ZEROED.replace(LOAD, "v_and_b32 v1, 0xffff0000, v1")
    assert_equivalent(*rule, outputs=["v1"], arch=NO_ECC)


def test_a_wave_with_ecc_refuses_code_that_needs_none():
    text = f'.amdgcn_target "amdgcn-amd-amdhsa--{NO_ECC}"\n{LOAD}'
    for program in (text, wavesim.assemble(LOAD, arch=NO_ECC)):
        with pytest.raises(wavesim.UsageError, match=f"the program is for {NO_ECC}"):
            wavesim.Wave(arch="gfx942").run(program)


def test_a_wave_without_ecc_takes_code_that_does_not_care():
    wave = wavesim.Wave(arch=NO_ECC)
    wave.v[1].u32 = 0x12345678
    wave.run(wavesim.assemble(LOAD, arch="gfx942"))
    assert np.all(wave.v[1].u32 == 0x12340000)


@pytest.mark.parametrize("arch", ["gfx942:sram-ecc-", "gfx942:", "gfx1100:wave64"])
def test_a_misspelt_suffix_is_refused(arch):
    with pytest.raises(wavesim.UsageError, match="suffix"):
        wavesim.Wave(arch=arch)
