"""A sequence for each row of the tables. The cure goes at its `@`, and a number is of wait states.

On a wave, s[4:5] and v[40:41] point to memory, s[8:11] is an empty buffer, and the rest is 0.
"""

# ruff: noqa: E501

CDNA1, CDNA2, CDNA3, CDNA4 = "gfx908", "gfx90a", "gfx942", "gfx950"
OLD, NEW = (CDNA1, CDNA2), (CDNA3, CDNA4)
CDNA, SINCE_CDNA2 = (*OLD, *NEW), (CDNA2, *NEW)
CMPX, DPP = "v_cmpx_eq_u32 vcc, v9, v9;", "v_mov_b32_dpp v2, v1 row_shr:1"
STORE4 = "global_store_dwordx4 v9, v[0:3], s[4:5];"


def each(archs, cure):
    return dict.fromkeys(archs, cure)


ORDINARY = {
    "s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s0; @ s_getreg_b32 s1, hwreg(HW_REG_MODE)": each(
        CDNA, 2
    ),
    "s_setreg_b32 hwreg(3), s0; @ s_setreg_b32 hwreg(3), s1": each(CDNA, 2),
    "s_store_dword s0, s[4:5], 0; s_waitcnt 0; @ s_endpgm": each(CDNA, "s_dcache_wb"),
    "s_setvskip 0, 0; @ s_getreg_b32 s1, hwreg(HW_REG_MODE)": each(CDNA, 2),
    "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 28, 1), 1; @ v_mov_b32 v0, 0": each(CDNA, 2),
    "v_cmp_eq_u32 vcc, v0, v1; @ v_mov_b32 v2, src_vccz": each(CDNA, 5),
    CMPX + "@ v_mov_b32 v2, src_execz": each(CDNA, 5),
    "v_readfirstlane_b32 s0, v0; @ v_readlane_b32 s1, v1, s0": each(CDNA, 4),
    "v_readfirstlane_b32 s0, v0; @ v_writelane_b32 v1, 0, s0": each(CDNA, 4),
    "v_div_scale_f32 v0, vcc, v1, v1, v2; @ v_div_fmas_f32 v3, v4, v5, v6": each(CDNA, 4),
    "v_readfirstlane_b32 s4, v40; @ global_load_dword v1, v9, s[4:5]": each(CDNA, 5),
    "v_readfirstlane_b32 s0, v0; @ buffer_load_dword v1, off, s[8:11], s0": each(CDNA, 5),
    "s_mov_b32 m0, 0; @ s_movrels_b32 s0, s1": each(CDNA, 1),
    "s_mov_b32 m0, 0; @ ds_write_addtid_b32 v0": each(CDNA, 1),
    "s_mov_b32 m0, 0; @ global_load_lds_dword v9, s[4:5]": each(NEW, 1),
    "v_mov_b32 v1, 0; @" + DPP: each(CDNA, 2),
    CMPX + "@" + DPP: each(CDNA, 5),
    STORE4 + "@ v_mov_b32 v3, 0": each(OLD, 1) | each(NEW, 2),
    "global_atomic_cmpswap_x2 v9, v[0:3], s[4:5]; @ v_mov_b32 v0, 0": each(OLD, 1) | each(NEW, 2),
    "buffer_store_dwordx3 v[0:2], off, s[8:11], s0; @ v_mov_b32 v1, 0": each(NEW, 1),
    "v_cmp_eq_u32 vcc, v0, v1; @ v_mbcnt_lo_u32_b32 v2, vcc_lo, 0": each(NEW, 2),
    CMPX + "@ v_mov_b32 v1, exec_lo": each(NEW, 2),
    CMPX + "@ v_readfirstlane_b32 s0, v1": each(NEW, 4),
    "v_mov_b32 v1, 0; @ v_readfirstlane_b32 s0, v1": each(NEW, 1),
    "v_mov_b32_sdwa v1, v0 dst_sel:BYTE_0; @ v_mov_b32 v2, v1": each(NEW, 1),
    "v_fma_f16 v1, v0, v0, v0 op_sel:[0,0,0,1]; @ v_mov_b32 v2, v1": each(NEW, 1),
    "v_fma_mixhi_f16 v1, v0, v0, v0; @ v_fma_mixlo_f16 v1, v0, v0, v0": each(NEW, 1),
    "v_cvt_sr_fp8_f32 v1, v0, v0 op_sel:[0,0,1,0]; @ v_mov_b32 v2, v1": each(NEW, 1),
    "v_cvt_scalef32_pk_fp4_f32 v1, v0, v0, v0; @ v_mov_b32 v2, v1": {CDNA4: 1},
    "v_exp_f32 v1, v0; @ v_fmac_f32 v1, v0, v0": each(NEW, 1),
    CMPX + "@ v_permlane16_swap_b32 v0, v1": {CDNA4: 4},
    "v_mov_b32 v0, 0; @ v_permlane32_swap_b32 v0, v1": {CDNA4: 2},
    "v_permlane32_swap_b32 v0, v1; @" + DPP: {CDNA4: 2},
    "v_dot4_i32_i8 v0, v1, v2, v0; @ v_dot4_i32_i8 v3, v0, v2, v3": each(SINCE_CDNA2, 3),
    "v_dot2c_f32_f16 v0, v1, v2; @ v_mov_b32 v3, v0": each(SINCE_CDNA2, 3),
}


def mfma(name, size, factors):
    def text(to=0, a="v32", addend=None):
        width = f"{a[0]}[{a[1:]}:{int(a[1:]) + factors - 1}]"
        c = to if addend is None else addend
        return f"v_mfma_{name} a[{to}:{to + size - 1}], {width}, v[36:{35 + factors}], a[{c}:{c + size - 1}];"

    return text


X2, X = mfma("f32_4x4x4f16", 4, 2), mfma("f32_16x16x16f16", 4, 2)
X16, S = mfma("f32_32x32x4f16", 32, 2), mfma("f32_16x16x4f32", 4, 1)
D4, D = mfma("f64_4x4x4f64", 2, 2), mfma("f64_16x16x4f64", 8, 2)
READ, WRITE = "v_accvgpr_read_b32 v0, a0", "v_accvgpr_write_b32 a0, 0"
STORE, LOAD = "global_store_dword v9, a0, s[4:5]", "ds_read_b32 a0, v9"
WIDE = "v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[0:{}], v[8:{}], 0 {};"
SPARSE = "v_smfmac_f32_32x32x16_f16 v[16:31], v[0:1], v[2:5], v6;"


def by_age(*counts):
    """The last of them is CDNA4's."""
    return {arch: n for arch, n in zip(CDNA[-len(counts) :], counts, strict=True) if n}


MATRIX = {
    CMPX + "@" + X(): each(CDNA, 4),
    "v_mov_b32 v32, 0; @" + X(): each(CDNA, 2),
    f"{WRITE}; @" + X(): by_age(1, 2, 2, 2),
    f"{WRITE}; @" + X(8, "a0"): by_age(3, 2, 2, 2),
    X2() + "@" + X2(): by_age(2, 2),
    X2() + "@" + X2(8, addend=2): by_age(2, 2, 3, 4),
    X() + "@" + X(8, addend=2): by_age(2, 8, 5, 6),
    X() + "@" + X2(): by_age(2, 8, 5, 6),
    X() + "@" + S(8, addend=2): by_age(2, 8, 5, 6),
    X() + "@" + D(): by_age(9, 5, 6),
    X2() + "@" + D(): by_age(3, 3, 3),
    S() + "@" + S(8, addend=2): by_age(2, 8, 8, 8),
    S() + "@" + X(8, addend=2): by_age(2, 8, 8, 0),
    D() + "@" + D(16, addend=2): by_age(9, 9, 17),
    D() + "@" + S(8, addend=2): by_age(9, 17),
    D4() + "@" + D4(): by_age(4, 4, 4),
    X() + "@" + X(8, "a0"): by_age(4, 11, 7, 8),
    S() + "@" + X(8, "a0"): by_age(4, 11, 10, 10),
    D() + "@" + X(8, "a0"): by_age(11, 11, 19),
    X2() + "@" + READ: by_age(4, 5, 5, 5),
    X() + "@" + READ: by_age(10, 11, 7, 8),
    X16() + "@" + READ: by_age(18, 19, 19, 20),
    S() + "@" + READ: by_age(10, 11, 10, 10),
    D() + "@" + READ: by_age(11, 11, 19),
    D4() + "@" + READ: by_age(6, 6, 6),
    SPARSE + "@ v_mov_b32 v0, v16": by_age(11, 12),
    WIDE.format(7, 15, "") + "@" + READ: by_age(12),
    WIDE.format(3, 11, "cbsz:4 blgp:4") + "@" + READ: by_age(8),
    **{
        first(addend=8) + "@" + second: counts
        for first, second, counts in [
            (X, WRITE, by_age(7, 11, 7, 8)),
            (S, WRITE, by_age(7, 11, 10, 10)),
            (D, WRITE, by_age(11, 11, 19)),
            (X, STORE, by_age(11, 7, 8)),
            (S, STORE, by_age(11, 10, 10)),
            (D, STORE, by_age(18, 18, 18)),
            (D4, STORE, by_age(9, 9, 9)),
            (X, LOAD, by_age(11, 7, 8)),
            (S, LOAD, by_age(11, 10, 10)),
            (D, LOAD, by_age(11, 11, 19)),
        ]
    },
    X(8, addend=0) + "@" + WRITE: by_age(5, 7, 3, 3),
    X(8, addend=0) + "@" + LOAD: by_age(7, 3, 3),
    D() + "@ v_fma_f64 v[0:1], v[2:3], v[2:3], v[2:3]": by_age(2, 2, 2),
    "v_mov_b32 v0, 0;" + D() + "@ ds_write_b32 v9, v0": {CDNA2: 1},
    "v_mov_b32 v0, 0; @ v_accvgpr_write_b32 a0, v0": {CDNA1: 2},
    CMPX + "@" + WRITE: {CDNA1: 4},
    f"{WRITE}; @ {READ}": {CDNA1: 3},
    f"{READ}; @ ds_write_b32 v9, v0": {CDNA1: 2},
    f"v_mov_b32 v0, 0; {WRITE}; @ ds_write_b32 v9, v0": {CDNA1: 1},
}

RDNA1, RDNA2, RDNA3, RDNA4, CDNA5 = "gfx1010", "gfx1030", "gfx1100", "gfx1201", "gfx1250"
WAVE64 = ("gfx1100/64", "gfx1151/64")
DEPCTR, ALU = "s_waitcnt_depctr depctr_", "s_wait_alu depctr_"
EXPERT = "s_setreg_imm32_b32 hwreg(26, 0, 2), 2;"
MASK = "v_cndmask_b32 v0, v1, v2, {0}; {1}; @ v_cndmask_b32 v0, v1, v2, {0}"
BRANCH, ARRIVE = "s_branch on; on: @", "ds_atomic_async_barrier_arrive_b64 v9;"
WMMA5 = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], 0;"
FP4 = " matrix_a_fmt:MATRIX_FMT_FP4 matrix_b_fmt:MATRIX_FMT_FP4;"


def twice(name, factor):
    return f"{name} v[0:7], v[8:{7 + factor}], v[8:{7 + factor}], 0; @ {name} v[24:31], v[0:{factor - 1}], v[8:{7 + factor}], 0"


RDNA = {
    "v_cmpx_eq_u32 v9, v9; @ v_permlanex16_b32 v1, v2, s0, s1": each((RDNA1, RDNA2), "v_mov_b32 v0, v0")
    | each((RDNA3, "gfx1151", RDNA4, CDNA5), "v_nop"),
    "global_atomic_fmax v9, v0, s[4:5]; @ s_denorm_mode 15": each((RDNA1, RDNA2), 3),
    "global_load_dword v0, v9, s[4:5]; @ s_mov_b32 s4, 0": {RDNA1: DEPCTR + "vm_vsrc(0)"},
    "ds_write_b32 v9, v0; @ s_mov_b32 exec_lo, 1": {RDNA1: DEPCTR + "vm_vsrc(0)"},
    "s_load_dword s0, s[4:5], 0; @ v_readfirstlane_b32 s4, v0": {RDNA1: "s_mov_b32 null, 0"},
    "s_mov_b32 s0, exec_lo; @ v_cmpx_eq_u32 v0, v1": {RDNA1: DEPCTR + "sa_sdst(0)"},
    f"ds_write_b32 v9, v0; {BRANCH} global_load_dword v0, v9, s[4:5]": {RDNA1: "s_waitcnt_vscnt null, 0"},
    f"global_store_dword v9, v0, s[4:5]; {BRANCH} ds_read_b32 v0, v9": {RDNA1: "s_waitcnt_vscnt null, 0"},
    twice("v_wmma_f32_16x16x16_f16", 8): each((RDNA3, "gfx1151"), "v_nop"),
    twice("v_wmma_f32_16x16x16_f16", 4): {RDNA4: "v_nop"},
    "v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[8:11], 0; @"
    "v_swmmac_f32_16x16x32_f16 v[24:31], v[8:11], v[12:19], v7": {RDNA4: "v_nop"},
    "v_rcp_f32 v1, v0;" + "v_mov_b32 v3, 0;" * 5 + "@ v_mov_b32 v2, v1": {RDNA3: DEPCTR + "va_vdst(0)"},
    "v_mov_b32 v0, 0; s_mov_b64 exec, -1; v_mov_b32 v1, 0; @ v_add_f32 v2, v0, v1": each(WAVE64, DEPCTR + "va_vdst(0)"),
    MASK.format("s[0:1]", "s_mov_b32 s1, 0"): each(WAVE64, DEPCTR + "sa_sdst(0)"),
    MASK.format("s[0:1]", "v_cmp_eq_u32 s[0:1], v0, v1"): each(WAVE64, DEPCTR + "va_sdst(0)"),
    MASK.format("vcc", "v_cmp_eq_u32 vcc, v0, v1"): each(WAVE64, DEPCTR + "va_vcc(0)"),
    "v_mov_b32 v0, s1; s_mov_b32 s0, 66; @ s_mov_b32 s2, s0": {RDNA4: ALU + "sa_sdst(0)"},
    MASK.format("s0", "v_cmp_eq_u32 s0, v0, v1"): {RDNA4: ALU + "va_sdst(0)"},
    MASK.format("vcc_lo", "v_cmp_eq_u32 vcc_lo, v0, v1"): {RDNA4: ALU + "va_vcc(0)"},
    "s_setprio 1; @ s_getreg_b32 s0, hwreg(4)": each((RDNA4, CDNA5), 1),
    EXPERT + "v_mov_b32 v0, 0; v_mov_b32 v1, 0; v_rcp_f32 v2, v3; @ ds_store_b32 v9, v0": each((RDNA4, CDNA5), ALU + "va_vdst(1)"),
    EXPERT + "ds_store_b32 v9, v0; ds_store_b32 v9, v1; @ v_mov_b32 v0, 0": each((RDNA4, CDNA5), ALU + "vm_vsrc(1)"),
    twice("v_wmma_f32_16x16x32_f16", 8): {CDNA5: "5 x v_nop"},
    twice("v_wmma_i32_16x16x64_iu8", 8): {CDNA5: "9 x v_nop"},
    twice("v_wmma_f32_16x16x64_fp8_bf8", 8): {CDNA5: "2 x v_nop"},
    twice("v_wmma_f32_16x16x4_f32", 2): {CDNA5: "v_nop"},
    WMMA5 + "@ v_mov_b32 v30, v7": {CDNA5: "4 x v_nop"},
    WMMA5 + "@ v_mov_b32 v8, 0": {CDNA5: "4 x v_nop"},
    "v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[8:15], v[16:23], 0" + FP4 + "@ v_mov_b32 v0, 0": {CDNA5: "v_nop"},
    "v_swmmac_f32_16x16x64_f16 v[0:7], v[8:15], v[16:31], v32; @ v_mov_b32 v32, 0": {CDNA5: "2 x v_nop"},
    "v_tanh_f32 v1, v0; @ v_mov_b32 v2, v1": {CDNA5: "v_nop"},
    "v_exp_f32 v1, v0; @ v_mov_b32 v0, 0": {CDNA5: "v_nop"},
    "s_setreg_b32 hwreg(1, 0, 2), s0; @ s_set_vgpr_msb 0": {CDNA5: 1},
    "v_mov_b32 v0, 0; @ s_getreg_b32 s0, hwreg(2)": {CDNA5: "s_wait_alu 0"},
    "ds_store_b32 v9, v0; @" + ARRIVE: {CDNA5: ALU + "vm_vsrc(0)"},
    ARRIVE + "@ ds_store_b32 v9, v0 offset:8": {CDNA5: ALU + "vm_vsrc(0)"},
    "s_mov_b32 s102, 0; @ s_mov_b32 s0, src_flat_scratch_base_lo": {CDNA5: ALU + "sa_sdst(0) depctr_va_sdst(0)"},
}  # fmt: skip
