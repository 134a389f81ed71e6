import pickle

import numpy as np
import pytest

import wavesim
from wavesim import builder as b
from wavesim.builder import Builder, Label, a, dual, exec_lo, lit, off, s, sext, v, vcc, vcc_lo

CALLS = {
    "v_add_f32 v0, -|v1|, 1.0": lambda: b.v_add_f32(v[0], -abs(v[1]), 1.0),
    "v_add_f32 v0, |v1|, v2 clamp mul:2": lambda: b.v_add_f32(
        v[0], abs(-v[1]), v[2], clamp=True, mul=2
    ),
    "v_add_f32_e64 v0, 1, v2": lambda: b.v_add_f32_e64(v[0], 1, v[2], clamp=False),
    "v_add_f16 v0.h, -v1.l, 0.1": lambda: b.v_add_f16(v[0].h, -v[1].l, 0.1),
    "v_mul_f32 v3, 0x3dcccccd, v1": lambda: b.v_mul_f32(v[np.int8(3)], np.float32(0.1), v[1]),
    "v_mov_b32 v0, 0x80000000": lambda: b.v_mov_b32(v[0], -0.0),
    "v_cmp_lt_f64 vcc_lo, s[2:3], v[4:5]": lambda: b.v_cmp_lt_f64(vcc_lo, s[2:3], v[4:5]),
    "s_mov_b32 exec_lo, lit(-1)": lambda: b.s_mov_b32(exec_lo, lit(-1)),
    "s_load_b32 s0, s[0:1], 8": lambda: b.s_load_dword(s[0], s[0:1], 8),
    "s_waitcnt vmcnt(0)": lambda: b.s_waitcnt("vmcnt(0)"),
    "s_endpgm": lambda: b.s_endpgm(),
    "global_load_b32 v0, v[2:3], off offset:-4 glc": lambda: b.global_load_b32(
        v[0], v[2:3], off, glc=True, offset=-4
    ),
    "v_pk_add_f16 v0, v1, v2 op_sel:[1,0]": lambda: b.v_pk_add_f16(v[0], v[1], v[2], op_sel=[1, 0]),
    "v_mov_b32 v0, v1 quad_perm:[1,0,3,2] bound_ctrl:1": lambda: b.v_mov_b32(
        v[0], v[1], quad_perm=(1, 0, 3, 2), bound_ctrl=True
    ),
    "v_dual_mov_b32 v0, 1 :: v_dual_add_f32 v1, v2, v3": lambda: dual(
        b.v_dual_mov_b32(v[0], 1), b.v_dual_add_f32(v[1], v[2], v[3])
    ),
}


@pytest.mark.parametrize("text", CALLS)
def test_a_call_gives_the_same_instruction_as_its_text(text):
    assert CALLS[text]() == wavesim.assemble(text).instructions[0]


def test_a_list_of_instructions_labels_and_text_is_a_program():
    top, out = Label("top"), Label("v1")
    items = [top, b.s_cbranch_scc1(out), b.s_nop(0), "s_nop 1", b.s_branch(top), out]
    program = wavesim.assemble(iter(items))
    assert program == wavesim.assemble("s_cbranch_scc1 3\ns_nop 0\ns_nop 1\ns_branch -4")
    assert program.labels == {"top": 0, "v1": 16}
    assert program.lines[4] == (3, "s_nop 0")


def test_a_builder_has_another_targets_instructions():
    cdna = Builder(arch="gfx942")
    items = [
        cdna.v_accvgpr_write_b32(a[0], v[1]),
        cdna.v_add_u32(v[0], sext(v[1]), v[2], src0_sel="BYTE_1"),
        cdna.v_mov_b32(v[0], v[1], row_shl=1, bound_ctrl=0),
    ]
    text = """v_accvgpr_write_b32 a0, v1
        v_add_u32_sdwa v0, sext(v1), v2 src0_sel:BYTE_1
        v_mov_b32_dpp v0, v1 row_shl:1"""
    assert wavesim.assemble(items, arch="gfx942") == wavesim.assemble(text, arch="gfx942")


def test_an_instruction_for_another_target_or_wave_size_is_refused():
    with pytest.raises(wavesim.AssemblyError, match="not built for gfx942"):
        wavesim.assemble([b.v_add_f32(v[0], v[1], v[2])], arch="gfx942")
    with pytest.raises(wavesim.AssemblyError, match="not built for gfx1100 in wave32"):
        wavesim.assemble([Builder(wave_size=64).v_cmp_lt_f32(vcc, v[0], v[1])])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: b.v_add_f23, AttributeError, "did you mean v_add_f32"),
        (lambda: b.v_mov_b32(v[256], 0), wavesim.AssemblyError, "out of range"),
        (lambda: b.v_mov_b32(v[-1], 0), wavesim.AssemblyError, "out of range"),
        (lambda: b.v_mov_b32(v[0], float("inf")), wavesim.AssemblyError, "0x7f800000"),
        (lambda: b.s_branch("top"), wavesim.AssemblyError, "cannot refer to a symbol"),
        (lambda: b.v_mov_b32(v[0], None), TypeError, "cannot be an operand"),
        (lambda: v[2:], TypeError, "first:last"),
        (lambda: dual(b.s_nop(0), b.s_nop(0)), TypeError, "two v_dual_"),
        (lambda: wavesim.assemble([b.v_dual_mov_b32(v[0], 0)]), TypeError, "paired with dual"),
        (lambda: Label("a b"), wavesim.UsageError, "cannot be a label"),
    ],
)
def test_a_bad_call_says_what_is_wrong(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_builder_can_be_sent_to_another_process():
    builder = pickle.loads(pickle.dumps(Builder(arch="gfx942")))
    assert bytes(builder.s_endpgm()) == bytes.fromhex("000081bf")
