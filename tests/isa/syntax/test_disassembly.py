"""The public disassembler, and the spellings that it shares with the assembler."""

import re
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from hypothesis import example, given, reject, settings
from hypothesis import strategies as st

import wavesim
from tests.targets import ARCHS
from wavesim import AssemblyError, DecodeError, UsageError
from wavesim.isa.encoding.decode import decode
from wavesim.isa.encoding.sampling import Sampler
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import Literal
from wavesim.isa.targets import TARGETS

# Each line is as llvm-mc 22 prints it.
LINES = {
    "gfx1100": """
        s_waitcnt vmcnt(3) lgkmcnt(0)
        s_waitcnt vmcnt(63) expcnt(7) lgkmcnt(63)
        s_waitcnt_depctr depctr_sa_sdst(0)
        s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(SALU_CYCLE_1)
        s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)
        s_sendmsg sendmsg(51, 0, 0)
        s_getreg_b32 s0, hwreg(HW_REG_MODE, 4, 4)
        s_setreg_imm32_b32 hwreg(60, 3, 4), 0x100
        s_endpgm
        s_branch 65535
        s_load_b64 vcc, ttmp[2:3], -0x4 glc
        s_load_b32 s0, s[0:1], s4 offset:0x10
        s_load_b32 s0, s[0:1], null
        v_add_f32_e64 v0, neg(1), -|v1| clamp div:2
        v_add_f32_e32 v0, lit(0x3f800000), v1
        v_add_f64 v[0:1], 0.15915494309189532, src_shared_base
        v_add_f16_e64 v0.h, v1.l, v200.h op_sel:[0,1,1]
        v_pk_add_f16 v0, v1, 0.15915494 op_sel_hi:[1,0] neg_lo:[0,1]
        v_mov_b32_dpp v0, v1 quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0x3 bound_ctrl:1 fi:1
        v_mov_b32_dpp v0, v1 dpp8:[7,6,5,4,3,2,1,0]
        v_dual_fmaak_f32 v0, v1, v2, 0x40490fdb :: v_dual_mov_b32 v1, s3
        ds_swizzle_b32 v0, v1 offset:swizzle(BITMASK_PERM,"01pip")
        ds_swizzle_b32 v0, v1 offset:swizzle(BROADCAST,8,2)
        tbuffer_load_format_x v0, v1, s[0:3], 0 format:[BUF_FMT_32_FLOAT] offen offset:4
        image_sample v[0:2], [v4, v9], s[0:7], s[8:11] dmask:0x7 dim:SQ_RSRC_IMG_2D
        exp pos0 v0, v1, off, off done
        lds_param_load v0, attr3.y wait_vdst:15
    """,
    "gfx1201": """
        global_load_b32 v0, v1, s[2:3] offset:-8 th:TH_LOAD_BYPASS scope:SCOPE_SYS
        global_load_b32 v0, v1, s[2:3] th:TH_LOAD_LU
        global_atomic_add_u32 v0, v1, v2, s[2:3] th:TH_ATOMIC_RETURN scope:SCOPE_DEV
        s_prefetch_data s[0:1], -0x40, null, 7
        v_cvt_f32_fp8_e64 v0, v1 byte_sel:1
    """,
    "gfx950": """
        v_mov_b32_sdwa v0, sext(s1) dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_0
        v_mov_b32_dpp v0, v1 row_bcast:15 row_mask:0xa bank_mask:0xf
        v_accvgpr_read_b32 v0, a16
        v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[0:5], a[8:11], 0 cbsz:2 blgp:4
        v_bitop3_b32 v0, v1, v2, v3 bitop3:0x96
        s_set_gpr_idx_on s0, gpr_idx(SRC0,DST)
        s_load_dword s0, flat_scratch, 0x0
        tbuffer_load_format_x v0, off, s[0:3], 0 format:[BUF_DATA_FORMAT_32,BUF_NUM_FORMAT_FLOAT]
    """,
    "gfx1030": """
        s_sendmsg sendmsg(MSG_GS, GS_OP_EMIT, 1)
        v_interp_mov_f32_e32 v0, p10, attr0.x
        exp mrt0 v1, v1, v2, v2 done compr vm
    """,
}


@pytest.mark.parametrize("arch", LINES)
def test_text_in_llvms_own_spelling_comes_back_unchanged(arch):
    text = "".join(line.strip() + "\n" for line in LINES[arch].strip().splitlines())
    assert wavesim.disassemble(wavesim.assemble(text, arch=arch), arch=arch) == text


@pytest.mark.parametrize(
    ("digits", "line"),
    [
        ("ffff89bf", "s_waitcnt 0xffff"),  # a spare bit is set
        ("ff0f87bf", "s_delay_alu 0xfff"),
        ("23c1d4d8 01000000", "ds_swizzle_b32 v0, v1 offset:49443"),
        ("000003d7 f2020200", "v_add_nc_u16 v0.l, 1.0, v1.l"),  # 0x3c00 would be a literal
        ("000027d7 ff020220 0000f83f", "v_add_f64 v[0:1], neg(1.5), v[1:2]"),
    ],
)
def test_text_says_every_bit_where_llvms_would_not(digits, line):
    assert wavesim.disassemble(bytes.fromhex(digits)) == line + "\n"
    assert bytes(wavesim.assemble(line)) == bytes.fromhex(digits)


@pytest.mark.parametrize(
    ("arch", "line", "complaint"),
    [
        ("gfx1100", "s_waitcnt vmcnt(64)", "vmcnt must be from 0 to 63"),
        ("gfx942", "s_waitcnt lgkmcnt(16)", "lgkmcnt must be from 0 to 15"),
        ("gfx1100", "s_getreg_b32 s0, hwreg(HW_REG_MOD)", "did you mean HW_REG_MODE"),
        ("gfx1100", "s_getreg_b32 s0, hwreg(1, 0, 33)", "size must be from 1 to 32"),
        ("gfx1030", "s_sendmsg sendmsg(MSG_GS)", "does not take this operation"),
        ("gfx1100", "s_delay_alu instid0(VALU_DEP_9)", "no instid value"),
        ("gfx1100", "s_cmpk_eq_u32 s0, -1", "from 0 to 65535"),
        ("gfx1100", "ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,3)", "power of two"),
        ("gfx1100", "v_mov_b32 v0, v1 row_bcast:15", "no modifier 'row_bcast:15'"),
        ("gfx1100", "v_mov_b32 v0, v1 quad_perm:[0,1,2]", "4 lanes, not 3"),
        ("gfx1100", "v_dot4_i32_iu8 v0, v1, v2, v3 op_sel:[1,0,0]", "cannot have op_sel"),
        ("gfx1201", "global_load_b32 v0, v[0:1], off th:TH_LOAD_BYPASS", "cannot go with SCOPE_CU"),
        ("gfx1100", "v_fma_f32 v0, s0, s1, s2", "3 different scalar values"),
        ("gfx1100", "v_lshlrev_b64 v[0:1], s0, s[2:3]", "constant bus carries 1"),
        ("gfx942", "v_add_f32 v0, s0, s1", "constant bus carries 1"),
        ("gfx1100", "v_dual_mov_b32 v0, v4 :: v_dual_mov_b32 v1, v8", "same VGPR bank"),
        ("gfx1201", "v_dual_add_f32 v0, v4, v5 :: v_dual_mul_f32 v1, v8, v6", "same VGPR bank"),
        ("gfx1100", "v_dual_add_f32 v0, v4, v5 :: v_dual_mul_f32 v1, v4, v6", "same VGPR bank"),
        ("gfx942", "v_mfma_f32_16x16x1_4b_f32 a[0:15], v0, v1, a[2:17]", "not overlap"),
        ("gfx1100", "image_gather4 v[0:3], v4, s[0:7], s[8:11] dmask:3 dim:1D", "dmask"),
    ],
)
def test_a_bad_spelling_or_combination_is_refused_with_its_reason(arch, line, complaint):
    with pytest.raises(AssemblyError, match=complaint):
        wavesim.assemble(line, arch=arch)


# What the hardware decodes, but assembly cannot say.
UNSAYABLE = re.compile(
    r"constant bus|VGPR bank|not overlap|must be even|16-bit operand|inline\("
    r"|cannot have (neg|abs|op_sel)|src[034] cannot be|export target|attribute|no slot|index mode"
)


@st.composite
def damaged_instructions(draw):
    arch = draw(st.sampled_from(ARCHS))
    random = Random(draw(st.integers(0, 2**32)))
    code = Sampler(load_tables(TARGETS[arch]), random).instruction().code
    word = int.from_bytes(code + random.randbytes(8), "little")
    for bit in draw(st.sets(st.integers(0, 8 * len(code) - 1), max_size=3)):
        word ^= 1 << bit
    return arch, word.to_bytes(28, "little")


def meaning(instruction):
    """All but the bits that the hardware ignores."""
    operands = [
        replace(each, value=Literal(each.value.word & 0xFFFF))
        if isinstance(each.value, Literal) and each.type in ("b16", "f16", "bf16")
        else each
        for each in instruction.operands
    ]
    partner = instruction.partner and meaning(instruction.partner)
    return replace(instruction, code=len(instruction.code), operands=operands, partner=partner)


@settings(max_examples=300)
@given(damaged_instructions())
@example(("gfx1201", bytes.fromhex("f7785978"))).via("an inline float that only a literal can say")
def test_text_assembles_to_the_same_instruction_or_is_refused(case):
    arch, data = case
    try:
        instruction = decode(data, 0, TARGETS[arch], TARGETS[arch].wave_size())
    except DecodeError:
        reject()
    text = wavesim.disassemble(instruction.code, arch=arch)
    try:
        assert meaning(wavesim.assemble(text, arch=arch).instructions[0]) == meaning(instruction)
    except AssemblyError as error:
        assert UNSAYABLE.search(error.message), text


def test_masks_are_written_for_the_wave_size():
    code = bytes.fromhex("0105227c")
    assert wavesim.disassemble(code) == "v_cmp_lt_f32_e32 vcc_lo, v1, v2\n"
    assert wavesim.disassemble(code, wave_size=64) == "v_cmp_lt_f32_e32 vcc, v1, v2\n"


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, lambda b: np.frombuffer(b, "<u4")])
def test_code_can_be_any_buffer(wrap):
    assert wavesim.disassemble(wrap(bytes.fromhex("000080bf 0000b0bf"))) == "s_nop 0\ns_endpgm\n"


@pytest.mark.parametrize("code", ["000080bf", 4, None, [0xBF800000]])
def test_other_things_are_not_taken_for_code(code):
    with pytest.raises(TypeError, match="code must be bytes"):
        wavesim.disassemble(code)


def test_a_program_is_read_for_its_own_target():
    program = wavesim.assemble("v_cmp_lt_f32 vcc, v1, v2", arch="gfx942")
    assert wavesim.disassemble(program) == "v_cmp_lt_f32_e32 vcc, v1, v2\n"


def test_an_unknown_target_is_refused_with_those_we_have():
    with pytest.raises(UsageError, match="gfx1201"):
        wavesim.disassemble(b"", arch="gfx803")


def test_data_is_an_error_or_on_request_directives_that_assemble_to_it():
    code = bytes.fromhex("000080bf ffffffff 0000b0bf 0102")
    with pytest.raises(DecodeError) as caught:
        wavesim.disassemble(code)
    assert caught.value.offset == 4
    text = wavesim.disassemble(code, strict=False)
    assert text == "s_nop 0\n.long 0xffffffff\ns_endpgm\n.byte 0x1, 0x2\n"
    assert bytes(wavesim.assemble(text)).startswith(code)
