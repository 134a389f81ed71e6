"""What only gfx1250's text has: 64-bit literals, VOPD3, and VGPRs past v255.

The bytes are those that llvm-mc 22 gives, unless a test says otherwise.
"""

import re

import pytest

import wavesim
from tests.llvm_tools import assemble_with_llvm, build, run_tool
from tests.toolchain.asm.test_compiled import clang_object, linked
from wavesim import AssemblyError, DecodeError
from wavesim.builder import Builder, dual, lit64, s, v
from wavesim.toolchain.asm.code_object import assemble_code_object

ARCH = "gfx1250"


def code(text, arch=ARCH):
    return bytes(wavesim.assemble(text, arch=arch))


def lines(data, arch=ARCH):
    return wavesim.disassemble(data, arch=arch).splitlines()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("s_mov_b64 s[0:1], 0x7fffffff", "ff0180be ffffff7f"),
        ("s_mov_b64 s[0:1], 0x80000000", "fe0180be 00000080 00000000"),
        ("s_mov_b64 s[0:1], -17", "fe0180be efffffff ffffffff"),
        ("s_mov_b64 s[0:1], lit64(1)", "fe0180be 01000000 00000000"),
        ("s_mov_b64 s[0:1], 0x3ff0000000000000", "f20180be"),
        ("s_mov_b32 s0, lit64(0x1234)", "ff0080be 34120000"),
        ("v_add_f64 v[0:1], 1.5, v[2:3]", "ff040004 0000f83f"),
        ("v_add_f64 v[0:1], 0x3ff8000000000000, v[2:3]", "ff040004 0000f83f"),
        ("v_add_f64 v[0:1], -|1.1|, v[2:3]", "fe040004 9a999999 9999f1bf"),
        ("v_add_f64 v[0:1], lit64(0x1234), v[2:3]", "fe040004 34120000 00000000"),
        ("v_add_nc_u64_e64 v[0:1], -17, v[2:3]", "000028d5 ff040200 efffffff"),
        ("v_fmaak_f64 v[0:1], v[2:3], v[4:5], 1", "02090048 00000000 01000000"),
        ("v_fmaak_f64 v[0:1], 0x1234, v[4:5], 0x1234", "fe080048 00000000 34120000"),
        ("v_dual_add_f32 v0, v1, v2 :: v_dual_mov_b32 v3, v4", "010510c9 04010200"),
        ("v_dual_add_f32 v0, v1, v2 :: v_dual_mov_b32 v2, v4", "018110cf 04010200 00000002"),
        (
            "v_dual_cndmask_b32 v0, -v1, v2, s4 :: v_dual_bitop2_b32 v3, v6, v7 bitop3:0x14",
            "012125cf 06030204 00071403",
        ),
        ("global_load_b128 v[254:257], v0, s[0:1]", "00c005ee fe000000 00000000"),
        ("flat_load_b32 v1, v2, s[2:3] offset:4 scale_offset", "020005ec 01000100 02040000"),
        ("tensor_load_to_lds s[0:3], s[4:11]", "010071d0 0000007c 00047c7c"),
        ("v_cvt_pk_f16_fp8 v0, v130.h", "0008f5d5 82010000"),
    ],
)
def test_a_line_has_its_bytes_and_its_listing_gives_them_back(text, encoding):
    assert code(text) == bytes.fromhex(encoding) == code("\n".join(lines(code(text))))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("v_add_nc_u64 v[0:1], v[2:3], 0x123456789", "does not fit in a 32-bit literal"),
        ("v_add_f64_e64 v[0:1], 1.1, v[2:3]", "only the high 32 bits"),
        ("v_add_f64_e64 v[0:1], lit64(1.5), v[2:3]", "cannot be a 64-bit literal"),
        ("s_mov_b32 s0, lit64(0x123456789)", "does not fit"),
        ("s_lshl_b64 s[0:1], 0x80000000, 0x80000000", "only one literal"),
        ("v_fmaak_f64 v[0:1], 1.1, v[4:5], 1.2", "only one literal"),
        ("v_add_f64 v[1:2], v[2:3], v[4:5]", "multiple of 2"),
        ("v_mov_b32 v300, 0", "write v44, and give it 1 with s_set_vgpr_msb"),
        ("v_pk_add_f32 v[0:1], v[2:3], s[0:1]", "op_sel_hi must be 0"),
        ("v_dual_add_f64 v[0:1], v[2:3], v[4:5] :: v_dual_mov_b32 v1, s0", "must not overlap"),
        ("v_dual_add_f64 v[0:1], v[2:3], v[4:5] :: v_dual_mov_b32 v8, v7", "same VGPR bank"),
        ("v_dual_fma_f32 v0, v1, v2, v3 :: v_dual_fmac_f32 v7, v4, v5", "src2 operands v3 and v7"),
        ("v_dual_add_f32 v0, v1, v2 :: v_dual_mov_b32 v3, v5", "same VGPR bank"),
        ("v_dual_add_f32 v0, 0x1234, v2 :: v_dual_mov_b32 v2, v5", "one even and one odd"),
        ("v_dual_mov_b32 v0, v1 :: v_dual_add_f64 v[2:3], v[4:5], v[6:7]", "cannot be second"),
        ("v_dual_cndmask_b32 v0, s0, v1, s1 :: v_dual_mov_b32 v2, s2", "constant bus"),
        ("v_mov_b64 v[0:1], v[2:3] row_share:1", "cannot have row_share"),
    ],
)
def test_what_the_hardware_cannot_do_is_refused(text, reason):
    with pytest.raises(AssemblyError, match=re.escape(reason)):
        code(text)


def test_older_targets_have_no_wide_literals():
    with pytest.raises(AssemblyError, match="gfx1201 has no 64-bit literals"):
        code("s_mov_b64 s[0:1], lit64(1)", "gfx1201")
    with pytest.raises(DecodeError, match="reserved operand code 254"):
        lines(code("s_mov_b64 s[0:1], lit64(1)"), "gfx1201")


def test_gfx1251_has_dpp_on_64_bits():
    text = "v_mov_b64_dpp v[0:1], v[2:3] row_share:1 row_mask:0xf bank_mask:0xf"
    assert lines(code(text, "gfx1251"), "gfx1251") == [text]


@pytest.mark.parametrize(
    ("encoding", "reason"),
    [("fe0180be 89674523", "ends inside"), ("feff8084 00000080 00000000", "two sizes")],
)
def test_a_wide_literal_must_be_whole_and_alone(encoding, reason):
    with pytest.raises(DecodeError, match=reason):
        lines(bytes.fromhex(encoding))


@pytest.mark.parametrize("unused", ["04", "02"], ids=["llvm-22", "triton"])
def test_a_scaled_wmma_decodes_whatever_its_unused_source_holds(unused):
    assert lines(bytes.fromhex(f"000035cc 860903{unused} 600033cc 40610202")) == [
        "v_wmma_scale_f32_16x16x128_f8f6f4 v[96:103], v[64:79], v[48:63], 0, v134, v132"
    ]


def test_what_loads_scales_stands_alone_before_any_other_instruction():
    text = ["v_wmma_ld_scale_paired_b32 v1, v2", "v_pk_add_f16 v0, v1, v2"]
    assert lines(code("\n".join(text))) == text


def test_wide_literals_reach_their_operands():
    wave = wavesim.Wave(arch=ARCH)
    narrow = ".long 0xbe8400fe, 0x04030201, 0x08070605"  # s_mov_b32 s4 takes the low half
    text = f"s_mov_b64 s[0:1], 0x123456789\ns_mov_b64 s[2:3], 0x98765432100\n{narrow}\n"
    wave.run(wavesim.assemble(text + "v_add_f64 v[0:1], 0.1, v[0:1]", arch=ARCH))
    assert [wave.s[n].u32 for n in range(5)] == [0x23456789, 1, 0x65432100, 0x987, 0x04030201]
    assert (wave.v[0].u32[0], wave.v[1].u32[0]) == (0x9999999A, 0x3FB99999)


def test_a_symbol_in_a_64_bit_operand_links_as_llvms_does(tmp_path):
    text = f"""
        .amdgcn_target "amdgcn-amd-amdhsa--{ARCH}"
        .hidden table
        .globl table
        f:  s_add_nc_u64 s[0:1], s[0:1], table@rel64+4
            s_add_nc_u64 s[0:1], s[0:1], table@gotpcrel+4
            s_add_nc_u64 s[0:1], s[0:1], table
            s_add_pc_i64 f - end
        end: s_endpgm
        .rodata
        table: .long 1
    """
    theirs = assemble_with_llvm(text, ARCH)
    assert linked(assemble_code_object(text), tmp_path) == linked(theirs, tmp_path)


def test_clangs_text_with_calls_doubles_and_high_vgprs_links_to_its_bytes(tmp_path):
    source = """
        global double table[4];
        __attribute__((noinline)) double f(double x, long n) { return x * 0.1 + table[n & 3]; }
        kernel __attribute__((reqd_work_group_size(32, 1, 1))) void k(global volatile float16 *p) {
            float16 kept[20];
            #pragma unroll
            for (int i = 0; i < 20; i++) kept[i] = p[i + __builtin_amdgcn_workitem_id_x()];
            #pragma unroll
            for (int i = 0; i < 20; i++) p[i] = kept[i] * kept[19 - i];
            table[0] = f(table[1], (long)p ^ 0x123456789);
        }
    """
    text = build(source, ARCH, clang=22, flags=["-S"]).read_text()
    assert all(word in text for word in ("s_set_vgpr_msb", "/*v[", "0x3fb999999999999a", "64+4"))
    theirs = clang_object(text, ARCH, 32, 22)
    assert linked(assemble_code_object(text), tmp_path) == linked(theirs, tmp_path)


HIGH = """
    s_set_vgpr_msb 0x79
    v_fma_f64 v[254:255], -|v[2:3]|, v[4:5], s[0:1]
    v_fmamk_f32 v0, v1, 0x1234, v2
    v_dual_fma_f32 v0, v1, v2, v3 :: v_dual_add_f32 v4, v6, v7
    global_load_b128 v[254:257], v1, s[0:1]
    global_store_b32 v1, v2, s[0:1]
    global_load_async_to_lds_b32 v1, v2, s[0:1]
    global_store_async_from_lds_b32 v1, v2, s[0:1]
    buffer_store_b32 v1, v2, s[0:3], null offen
    ds_store_2addr_b32 v1, v2, v3
    v_wmma_scale_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], v[0:15], v1, v2
    s_set_vgpr_msb 0x7900
    v_mov_b32 v0, v1
"""


def objdump(data, folder):
    path = folder / "code.o"
    path.write_bytes(data)
    return run_tool("llvm-objdump-22", "-d", f"--mcpu={ARCH}", path).decode()


def test_a_listing_names_the_real_vgprs_as_llvms_does(tmp_path):
    listed = objdump(assemble_with_llvm(HIGH, ARCH), tmp_path)
    theirs = [line.rpartition("//")[0].strip() for line in listed.splitlines() if "//" in line]
    assert lines(code(HIGH)) == theirs
    assert "v[254:257] /*v[510:513]*/" in theirs[4]
    assert code(listed) == code(HIGH)


@pytest.mark.parametrize(
    ("before", "real"),
    [
        ("s_set_vgpr_msb 0x80\ns_cbranch_scc0 0", "v512"),
        ("s_set_vgpr_msb 0x80\ns_branch 2\ns_set_vgpr_msb 0x40\ns_endpgm", "v512"),
        ("s_set_vgpr_msb 0x80\ns_endpgm", None),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE), 0x3000", "v768"),
        ("s_set_vgpr_msb 0x80\ns_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4), 0x1000", "v256"),
    ],
)
def test_a_listing_follows_the_msbs_through_control_flow(before, real):
    comment = f" /*{real}*/" if real else ""
    assert lines(code(before + "\nv_mov_b32 v0, 0"))[-1] == f"v_mov_b32_e32 v0{comment}, 0"


def test_llvms_listing_keeps_the_sizes_that_its_text_hides(tmp_path):
    text = """
        .long 0xbe8001ff, 0xffffffef  // s_mov_b64 with 32 bits, which the text would widen
        .long 0x040004fe, 0, 0x3ff80000  // v_add_f64 with 64, which it would narrow
        .long 0xcf108101, 0x00020104, 0x03000000  // a VOPD3 that fits in a VOPD
    """
    assert code(objdump(assemble_with_llvm(text, ARCH), tmp_path)) == code(text)


def test_the_builder_gives_what_the_text_does():
    b = Builder(arch=ARCH)
    built = [
        b.s_mov_b64(s[0:1], lit64(1)),
        b.v_add_f64(v[0:1], 0.1, v[2:3]),
        dual(
            b.v_dual_fma_f32(v[0], -v[1], v[2], v[3]), b.v_dual_bitop2_b32(v[2], 1, v[3], bitop3=9)
        ),
        b.v_wmma_f32_16x16x128_f8f6f4(v[0:7], v[8:15], v[16:31], 0, matrix_a_fmt="MATRIX_FMT_FP4"),
    ]
    text = """
        s_mov_b64 s[0:1], lit64(1)
        v_add_f64 v[0:1], 0.1, v[2:3]
        v_dual_fma_f32 v0, -v1, v2, v3 :: v_dual_bitop2_b32 v2, 1, v3 bitop3:9
        v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[8:15], v[16:31], 0 matrix_a_fmt:MATRIX_FMT_FP4
    """
    assert code(built) == code(text)
