"""A function's return ends a `Wave`'s run, and a snippet."""

import numpy as np
import pytest

import wavesim
from wavesim.errors import Trap
from wavesim.matrix import Matrix, Random, Snippet

DOUBLE = "v_add_f32 v0, v0, v0 \n s_setpc_b64 s[30:31] \n v_mov_b32 v0, 0"


@pytest.mark.parametrize("arch", ["gfx1030", "gfx1100", "gfx1201", "gfx942"])
@pytest.mark.parametrize("options", [{}, {"trace": True}, {"check": "all"}])
def test_a_return_ends_the_run(arch, options):
    wave = wavesim.Wave(arch=arch)
    wave.v[0].f32 = 3
    assert wave.run(DOUBLE, **options).instructions == 2
    assert wave.done and (wave.v[0].f32 == 6).all() and not wave.sgpr.any()


def test_a_return_to_a_caller_in_the_program_goes_on():
    wave = wavesim.Wave()
    wave.run(f"s_call_b64 s[30:31], f \n v_mov_b32 v1, 7 \n s_endpgm \n f: {DOUBLE}")
    assert (wave.v[1].u32 == 7).all()


@pytest.mark.parametrize("text", ["s_mov_b32 s30, 8 \n s_setpc_b64 s[30:31]", "s_setpc_b64 s[0:1]"])
def test_any_other_jump_out_of_the_code_traps(text):
    with pytest.raises(Trap):
        wavesim.Wave().run(text)


def test_a_snippet_may_be_a_function_with_a_stack():
    def run(text):
        snippet = Snippet(text, inputs={"v0": "u32"}, outputs={"v1": "u32"})
        return Matrix(snippet, reference=np.positive, inputs=Random(64)).run()

    body = "scratch_store_b32 off, v0, s32 \n scratch_load_b32 v1, off, s32 \n s_waitcnt vmcnt(0)"
    assert run(f"{body} \n s_setpc_b64 s[30:31] \n v_mov_b32 v1, 0").ok
    assert not run(f"{body} \n s_mov_b32 s31, 0 \n s_setpc_b64 s[30:31]").ok
