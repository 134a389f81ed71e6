"""Which of these peephole rules may a compiler use?

They are rewrites of the kind that LLVM's AMDGPU back end and Mesa's ACO make. Three leave out a
condition that the compilers check, and are refuted.
Run it with `python examples/peephole_rules.py`.
"""

from textwrap import indent

from wavesim.matrix import Compare
from wavesim.strategies import assert_equivalent

FLOATS = {
    "inputs": {"v0": "f32", "v1": "f32", "v2": "f32"},
    "outputs": {"v3": "f32"},
    "compare": Compare(nans="any"),
}
RULES = {
    "a shift and an add fuse": (
        "v_lshlrev_b32 v3, 2, v0 \n v_add_nc_u32 v3, v3, v1",
        "v_lshl_add_u32 v3, v0, 2, v1",
        {},
    ),
    "a shift and a mask are a bit field": (
        "v_lshrrev_b32 v3, 8, v0 \n v_and_b32 v3, 0xfff, v3",
        "v_bfe_u32 v3, v0, 8, 12",
        {},
    ),
    "two shifts are a rotation": (
        "v_lshrrev_b32 v3, 7, v0 \n v_lshl_or_b32 v3, v0, 25, v3",
        "v_alignbit_b32 v3, v0, v0, 7",
        {},
    ),
    "a clamp to constants is a median": (
        "v_max_i32 v3, -16, v0 \n v_min_i32 v3, 63, v3",
        "v_med3_i32 v3, v0, -16, 63",
        {},
    ),
    "small factors take the 24-bit multiplier": (
        "v_mul_lo_u32 v3, v0, v1",
        "v_mul_u32_u24 v3, v0, v1",
        {"assume": "v_max_u32 v4, v0, v1 \n v_cmp_gt_u32 vcc_lo, 0x1000000, v4"},
    ),
    "a division by 14 may halve first, and so needs no correction": (
        """v_mul_hi_u32 v3, v0, 0x24924925
           v_sub_nc_u32 v4, v0, v3
           v_lshrrev_b32 v4, 1, v4
           v_add_nc_u32 v3, v3, v4
           v_lshrrev_b32 v3, 3, v3""",
        "v_lshrrev_b32 v3, 1, v0 \n v_mul_hi_u32 v3, v3, 0x92492493 \n v_lshrrev_b32 v3, 2, v3",
        {"outputs": ["v3"]},
    ),
    "a negated comparison is its opposite, NaNs included": (
        "v_cmp_lt_f32 vcc, v0, v1 \n s_andn2_b64 vcc, exec, vcc",
        "v_cmp_nlt_f32 vcc, v0, v1",
        {"arch": "gfx942", "outputs": ["vcc"]},
    ),
    "SDWA picks a half for free": (
        "v_lshrrev_b32 v3, 16, v0 \n v_add_u32 v3, v3, v1",
        "v_add_u32_sdwa v3, v0, v1 src0_sel:WORD_1",
        {"arch": "gfx942"},
    ),
    "a DPP move folds into its user": (
        "v_mov_b32_dpp v3, v0 row_shr:1 bound_ctrl:1 \n v_add_f32 v3, v3, v1",
        "v_add_f32_dpp v3, v0, v1 row_shr:1 bound_ctrl:1",
        {},
    ),
    "a median with 0 and 1 is the clamp modifier": (
        "v_add_f32 v3, v0, v1 \n v_med3_f32 v3, v3, 0, 1.0",
        "v_add_f32 v3, v0, v1 clamp",
        {},
    ),
    "x + 0.0 is x": ("v_add_f32 v3, 0, v0", "v_mov_b32 v3, v0", FLOATS),
    "a multiply and an add fuse": (
        "v_mul_f32 v3, v0, v1 \n v_add_f32 v3, v3, v2",
        "v_fma_f32 v3, v0, v1, v2",
        FLOATS,
    ),
    "a scalar multiply by 4 is a shift": ("s_mul_i32 s1, s0, 4", "s_lshl_b32 s1, s0, 2", {}),
    "a short block needs no branch around it": (
        "s_cbranch_execz skip \n v_add_nc_u32 v3, v0, v1 \n skip:",
        "v_add_nc_u32 v3, v0, v1",
        {},
    ),
}

for name, (original, replacement, options) in RULES.items():
    try:
        verdict = assert_equivalent(original, replacement, **options)
    except AssertionError as counterexample:
        print(f"refuted  {name}\n{indent(str(counterexample), ' ' * 9)}")
    else:
        print(f"proved   {name}" if verdict.proved else f"sampled  {name}\n{' ' * 9}{verdict}")
