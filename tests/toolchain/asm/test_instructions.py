"""Ways to write an instruction that LLVM reads but never prints, and what it refuses."""

import re
import subprocess

import pytest

import wavesim
from tests.llvm_tools import tool
from tests.targets import ARCHS
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import Register
from wavesim.isa.syntax.disassembly import format_instruction
from wavesim.isa.targets import find_target
from wavesim.toolchain.asm.examples import example_instruction


def llvm_codes(lines, arch, features):
    """The bytes of each line; None where llvm-mc refuses it or warns."""
    command = [tool("llvm-mc-22"), "-triple=amdgcn", f"-mcpu={arch}", f"-mattr={features}"]
    text = "".join(f"line{number}:\n{line}\n" for number, line in enumerate(lines))
    done = subprocess.run([*command, "-show-encoding"], input=text, text=True, capture_output=True)
    codes = [None] * len(lines)
    for number, code in re.findall(r"^line(\d+):\n.*encoding: \[(.*)\]", done.stdout, re.MULTILINE):
        codes[int(number)] = bytes(int(byte, 16) for byte in code.split(","))
    for number in re.findall(r"<stdin>:(\d+):", done.stderr):
        codes[(int(number) - 1) // 2] = None
    return codes


def our_code(line, arch):
    try:
        return bytes(wavesim.assemble(line, arch=arch))
    except wavesim.AssemblyError:
        return None


def differences(lines, arch, features=""):
    pairs = zip(lines, llvm_codes(lines, arch, features), strict=True)
    return [(line, ours, code) for line, code in pairs if (ours := our_code(line, arch)) != code]


NUMBERS = """
    1.0 0.0 -0.0 1.5 0.1 -4.0 .5 2. 1e0 0x1p1 0.15915494 0.15915494309189532 0.1592 1.0001 1e-45
    1e-7 65504.0 65520.0 1e10 1e39 5.9604644775390625e-08 0 64 65 -16 -17 0x3c00 0x3f80 0x3118
    0x3e22 0xfff0 0xffff 0x10000 -32768 -32769 0x3c003c00 0x3f800000 0x3ff00000 0xfffffff0
    0xffffffff 0x100000000 -0x80000001 0x3ff0000000000000 0x4024000000000000 0x3fc45f306dc9c882
    lit(1) lit(-1) neg(1.0) -|2.0| abs(-1.5) 1+2*3
""".split()  # noqa: SIM905
TYPED_OPERANDS = {
    "b32": "v_mov_b32 v0, {}",
    "f32": "v_floor_f32 v0, {}",
    "f32 with modifier bits": "v_floor_f32_e64 v0, {}",
    "f64": "v_floor_f64 v[0:1], {}",
    "b64": "s_mov_b64 s[0:1], {}",
    "f16": "v_floor_f16 v0.l, {}",
    "b16": "v_add_nc_u16 v0.l, {}, v0.l",
    "bf16": "v_dot2_bf16_bf16 v0.l, v0, v0, {}",
    "f16x2": "v_pk_add_f16 v0, {}, v0",
    "b16x2": "v_pk_add_u16 v0, {}, v0",
    "bf16x2": "v_dot2_f32_bf16 v0, {}, v0, v0",
    "f16 constant": "v_fmaak_f16 v0.l, v0.l, v0.l, {}",
    "f32 constant": "v_fmamk_f32 v0, v0, {}, v0",
}


@pytest.mark.parametrize("template", TYPED_OPERANDS.values(), ids=TYPED_OPERANDS)
def test_numbers_become_the_constants_that_llvm_makes(template):
    # LLVM holds a lone bf16 to the range of f16; we hold it to its own.
    beyond_f16 = ("1e-7", "65520.0", "1e10") if template == TYPED_OPERANDS["bf16"] else ()
    lines = [template.format(number) for number in NUMBERS if number not in beyond_f16]
    assert differences(lines, "gfx1100", "+real-true16") == []


ACCEPTED = {
    ("gfx1100", "+real-true16"): """
        v_add_f32 v0, v1, s2
        v_add_f32 v0 v1 v2
        v_add_f32 v[0], neg(abs(v[1+1])), v[3:3] mul:1
        v_add_f16 v127.h, v1.l, v2.h
        v_add_f16 v128.h, v1.l, v2.h
        v_fma_f32_e64 v0, 0x1234, 0x1234, s0
        v_cndmask_b32 v0, v1, v2
        v_cndmask_b32 v0, v1, v2, s0
        v_cmp_lt_f32 v0, v1
        v_cmp_lt_f32_dpp vcc_lo, v0, v1 row_shl:1
        v_add_co_ci_u32 v0, vcc_lo, v1, v2, vcc_lo
        v_add_co_u32 v0, null, v1, v2
        v_mov_b32 v0, v1 row_mirror bound_ctrl:0
        v_mov_b32 v0, v1 dpp8:[7,6,5,4,3,2,1,0] fi:0
        v_mov_b32 v0, v1 dpp8:[7,6,5,4,3,2,1,0] fi:1
        v_add_f32 v0, v1, v2 clamp row_shr:1+1
        v_dual_fmaak_f32 v0, v1, v2, 1.5 :: v_dual_mov_b32 v3, 0x3fc00000
        s_mov_b64 [s2,s3], ttmp[4:5]
        s_mov_b64 exec, [vcc_lo,vcc_hi]
        s_load_dword s0, s[0:1]
        s_load_b64 s[0:1], vcc, -4 glc
        s_load_b32 s0, s[0:1], m0 offset:4*4
        s_waitcnt vmcnt(0) & lgkmcnt(1), expcnt_sat(99)
        s_waitcnt 0
        s_waitcnt vmcnt(((1+2)*(2)))lgkmcnt(max(1,2))
        s_getreg_b32 s0, hwreg(1, max(1,2), 3)
        v_mov_b32 v0, v1 quad_perm:[max(0,1),0,2,2]
        global_load_b32 v0, v0, s[0:1] inst_offset:4
        s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(SALU_CYCLE_1)
        s_setreg_imm32_b32 hwreg(1, 4, 2), 3
        s_getreg_b32 s0, {id: 1, size: 4}
        s_branch -1
        s_endpgm 1
        ds_read_b32 v0, v1 offset:16
        ds_swizzle_b32 v0, v1 offset:swizzle(BITMASK_PERM, "01pip")
        global_atomic_add_u32 v[0:1], v2, off noglc
        tbuffer_load_format_x v0, off, s[0:3], format:22, s4
        tbuffer_load_format_x v0, off, s[0:3], 0 format:[BUF_DATA_FORMAT_32,BUF_NUM_FORMAT_FLOAT]
        image_load v[0:3], [v4, v5], s[0:7] dmask:0xf dim:2D
        image_load v0, [v4], s[0:7] dmask:1 dim:2D a16
        image_sample_d v0, v[0:7], s[0:7], s[0:3] dmask:1 dim:2D
        image_bvh_intersect_ray v[0:3], [v4, v5, v[6:8], v[9:11], v[12:14]], s[0:3]
        exp mrt0 v0, off, v2, off done
    """,
    ("gfx1100", "-real-true16"): """
        v_add_f16 v0, v1, v2
        v_add_f16 v0, v200, v2
        v_mad_u16 v0, v1, v2, v3 op_sel:[1,0,0,1]
    """,
    ("gfx1201", "+real-true16"): """
        s_load_b32 s0, s[0:1], 0x10 th:TH_LOAD_NT scope:SCOPE_SYS
        s_add_u32 s0, s1, s2
        s_waitcnt vmcnt(0)
        s_barrier_signal -1
        global_atomic_add_u32 v0, v[2:3], v1, off th:TH_ATOMIC_RETURN
        global_store_dword v0, v1, s[0:1] offset:-8388608
        image_load v0, [v4, v5], s[0:7] dmask:1 dim:2D
        v_max_f32 v0, v1, v2
        s_cmp_ge_f16 0x3c00, 28
        global_atomic_add_u32 v0, v[2:3], v1, off th:TH_ATOMIC_RT_RETURN scope:1
    """,
    ("gfx942", ""): """
        v_add_f32 v0, v1, v2 src0_sel:WORD_1
        v_add_u32 v0, sext(v1), s2 dst_sel:BYTE_0
        v_add_co_u32 v0, vcc, v1, v2
        v_mov_b32 v0, v1 row_bcast:15 bound_ctrl:0
        v_mov_b32 v0, v1 wave_shl:1
        v_pk_add_f32 v[0:1], 1.0, s[0:1]
        v_accvgpr_write a0, 1
        v_mov_b32_sdwa v0, v1 dst_sel:1
        v_smfmac_f32_16x16x32f16 a[0:3], v[0:1], v[2:5], v7 cbsz:1 abid:1
        v_mfma_f32_32x32x2_f32 acc[0:15], v0, a1, 1.0 cbsz:1 abid:1 blgp:2
        v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, v1, 0
        v_mfma_f32_4x4x1f32 v[0:3], v0, v1, v[0:3]
        global_load_dword a0, v[0:1], off sc0 nt
        s_load_dword s0, s[0:1]
        s_load_dword s0, s[0:1], s2
        s_load_dword s0, s[0:1], s2 offset:4
        s_load_dword s0, s[0:1], 16
        tbuffer_load_format_x v0, off, s[0:3], dfmt:4, nfmt:7, s4
    """,
    ("gfx950", ""): """
        v_mfma_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[12:19], 0 cbsz:0 blgp:0
        v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[4:7], v[12:17], 0 cbsz:4 blgp:2
        v_bitop3_b32 v0, v1, v2, v3 bitop3:0xf0&0xcc
    """,
    ("gfx1030", ""): """
        v_add_f16 v0, -v1, |v2| dst_sel:WORD_1 dst_unused:UNUSED_PAD
        v_cmp_lt_f32 s0, v1, v2 src1_sel:BYTE_1
        v_mov_b32 v0, v1 row_xmask:1 bound_ctrl:0
        buffer_load_dword v0, v1, s[0:3], 0 offen offset:4
        s_waitcnt_vscnt null, 0
    """,
}


@pytest.mark.parametrize(("arch", "features"), ACCEPTED)
def test_other_spellings_give_llvms_bytes(arch, features):
    lines = [line.strip() for line in ACCEPTED[arch, features].strip().splitlines()]
    assert [line for line in lines if our_code(line, arch) is None] == []
    assert differences(lines, arch, features) == []


# ^ marks where the caret must point.
REFUSED = {
    "v_mov_b32 ^v256, 0": "v0 to v255",
    "s_mov_b32 ^s106, 0": "s0 to s105",
    "s_mov_b64 ^s[1:2], 0": "multiple of 2",
    "s_load_b128 ^s[2:5], s[0:1], 0": "multiple of 4",
    "v_mov_b32 v0, ^v[2:1]": "lowest to its highest",
    "v_add_f64 v[0:1], ^v2, v[4:5]": "2 registers, not 1",
    "v_cmp_lt_f32 ^vcc, v0, v1": "1 register in wave32",
    "s_mov_b64 s[0:1], ^[s2,s4]": "follow one another",
    "v_add_f32 v0, 1.5, ^2.5": "only one literal",
    "v_add_f32_e32 v0, v1, ^s2": "cannot be an SGPR",
    "^v_fma_f32 v0, s0, s1, s2": "constant bus",
    "^v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v5": "same VGPR bank",
    "v_dual_mov_b32 v0, v1 :: ^v_dual_mov_b32 v2, v2": "even and one odd",
    "v_dual_mov_b32 v0, 99 :: ^v_dual_mov_b32 v1, 98": "only one literal",
    "v_dual_mov_b32 v0, v1^": "second half",
    "^v_dual_and_b32 v0, v1, v2 :: v_dual_mov_b32 v1, v2": "only be the second",
    "v_add_f32 v0, v1^": "too few operands",
    "v_mov_b32 v0, v1, ^v2": "too many operands",
    "v_and_b32 v0, ^-v1, v2": "cannot have neg",
    "v_add_f32 v0, ^v1.h, v2": r"\.l or \.h",
    "v_add_f16_e32 ^v128.l, v0.l, v0.l": "v0 to v127",
    "v_add_f16 v0.l, ^1e6, v0.l": "too large for f16",
    "v_mov_b32 v0, ^0x100000000": "32-bit",
    "v_add_f32 v0, v1, v2 ^clmap": "did you mean clamp",
    "v_add_f32 v0, v1, v2 clamp ^clamp": "twice",
    "v_add_f32 v0, v1, v2 mul:2 ^div:2": "cannot go with",
    "v_mov_b32_dpp v0, v1^": "needs a lane pattern",
    "global_load_b32 v0, v[0:1], off ^offset:4096": "-4096 to 4095",
    "global_atomic_add_u32 v0, v[0:1], v2, off^": "needs glc",
    "s_waitcnt ^vmcnt(64)": "0 to 63",
    "s_getreg_b32 s0, ^hwreg(HW_REG_MOD)": "did you mean HW_REG_MODE",
    "v_mov_b32 ^x, v0": "neither a register nor a symbol",
    "^v_fma_f23 v0, v1, v2, v3": "did you mean v_fma_f32",
    "^v_fma_f32_sdwa v0, v1, v2, v3": "no _sdwa encoding",
    "^s_add_f32 s0, s1, s2": "exists on gfx115",
    "^v_mfma_f32_4x4x1_16b_f32 v[0:3], v0, v1, 0": "exists on gfx942, gfx950",
}


@pytest.mark.parametrize(("marked", "message"), REFUSED.items(), ids=list(REFUSED))
def test_a_refusal_points_at_its_cause(marked, message):
    text = marked.replace("^", "")
    with pytest.raises(wavesim.AssemblyError, match=message) as caught:
        wavesim.assemble(f"s_nop 0\n\t{text} ; comment")
    assert (caught.value.line, caught.value.column) == (2, marked.index("^") + 2)


def test_llvm_refuses_those_lines_too():
    lines = [marked.replace("^", "") for marked in REFUSED]
    assert llvm_codes(lines, "gfx1100", "+real-true16") == [None] * len(lines)


def test_an_f64_literal_that_would_lose_bits_is_refused_with_one_that_fits():
    with pytest.raises(wavesim.AssemblyError, match=r"write 0\.0999999642") as caught:
        wavesim.assemble("v_floor_f64 v[0:1], 0.1")
    fitting = caught.value.hint.split()[1].rstrip(",")
    assert bytes(wavesim.assemble(f"v_floor_f64 v[0:1], {fitting}"))[4:].hex() == "9999b93f"


@pytest.mark.thorough
@pytest.mark.parametrize("arch", ARCHS)
def test_every_mnemonic_has_an_example_whose_registers_are_distinct(arch):
    target = find_target(arch)
    for mnemonic in load_tables(target).mnemonics:
        example = example_instruction(mnemonic, target)
        assert mnemonic in (example.mnemonic, example.partner and example.partner.mnemonic)
        assert our_code(format_instruction(example, target), arch) == example.code, mnemonic
        registers = [o.value for o in example.operands if isinstance(o.value, Register)]
        used = [(r.file, r.index + n) for r in registers if r.index < 106 for n in range(r.count)]
        assert len(set(used)) == len(used), mnemonic
