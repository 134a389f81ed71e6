"""Instructions and modifiers that move data between lanes, halves and numbered registers."""

import numpy as np
import pytest

import wavesim
from tests.isa.semantics.integer_models import value
from tests.isa.semantics.targets import (
    ARCHS,
    MACHINES,
    archs_with,
    for_each,
    mnemonics,
)
from tests.targets import BEFORE_RDNA3, GFX10
from wavesim.isa.targets import TARGETS

MASK = 0xF7FF_0FF0_BEEF_7D96
machines = pytest.mark.parametrize(("arch", "size"), MACHINES)


def numbered(arch, size=None, mask=MASK):
    """Register r holds 1000 r + its lane. Gives the wave, its lanes, and which are active."""
    wave = wavesim.Wave(arch=arch, wave_size=size)
    lanes = range(wave.wave_size)
    wave.vgpr[:, :16] = np.add.outer(lanes, np.arange(16) * 1000)
    wave.exec = mask % 2**wave.wave_size
    return wave, lanes, [bool(mask >> n & 1) for n in lanes]


def column(wave, register):
    return wave.v[register].u32.tolist()


@machines
@pytest.mark.parametrize(("mask", "first"), [(MASK, 1), (0, 0), (1 << 31, 31)])
def test_single_lanes_are_read_and_written_whatever_exec_says(arch, size, mask, first):
    wave, lanes, _ = numbered(arch, size, mask)
    wave.sgpr[0] = wave.m0 = 64 + 35
    wave.run("v_readlane_b32 s1, v1, s0\nv_readfirstlane_b32 s2, v2\nv_writelane_b32 v3, 7, m0")
    assert wave.sgpr[1:3].tolist() == [1000 + 35 % size, 2000 + first]
    assert column(wave, 3) == [7 if n == 35 % size else 3000 + n for n in lanes]


@machines
def test_mbcnt_counts_the_bits_below_each_lane(arch, size):
    wave, lanes, _ = numbered(arch, size, -1)
    wave.s[0:1].u64 = MASK
    wave.run("v_mbcnt_lo_u32_b32 v0, s0, 5\nv_mbcnt_hi_u32_b32 v0, s1, v0")
    assert column(wave, 0) == [5 + (MASK % 2**n).bit_count() for n in lanes]


def fetched(active, source, fetch_inactive, read_zero, old, register=1):
    if source is not None and (fetch_inactive or active[source]):
        return register * 1000 + source
    return 0 if read_zero else old


@for_each(r"v_permlanex?16(_var)?_b32")
@pytest.mark.parametrize(("fi", "zero", "size"), [(0, 0, 32), (0, 1, 64), (1, 0, 64)])
def test_permlane16_gathers_within_a_row_or_from_its_neighbour(arch, mnemonic, fi, zero, size):
    wave, lanes, active = numbered(arch, min(size, max(TARGETS[arch].wave_sizes)))
    picks = [(7 * n + 3) % 16 for n in range(16)]
    wave.s[0:1].u64 = sum(pick << 4 * n for n, pick in enumerate(picks))
    wave.v[2].u32 = [picks[n % 16] + 32 for n in lanes]
    wave.run(f"{mnemonic} v0, v1, {'v2' if 'var' in mnemonic else 's0, s1'} op_sel:[{fi},{zero}]")
    sources = [(n // 16 ^ ("x" in mnemonic)) * 16 + picks[n % 16] for n in lanes]
    assert column(wave, 0) == [
        fetched(active, sources[n], fi, zero, n) if active[n] else n for n in lanes
    ]


@pytest.mark.parametrize(
    ("arch", "size"), [x for x in MACHINES if mnemonics(x[0], "v_permlane64_b32")]
)
def test_permlane64_swaps_the_halves_of_a_wave64(arch, size):
    wave, lanes, active = numbered(arch, size)
    wave.run("v_permlane64_b32 v0, v1")
    assert column(wave, 0) == [
        1000 + (n + 32) % 64 if active[n] and size == 64 else n for n in lanes
    ]


@for_each(r"v_permlane\d+_swap_b32")
def test_permlane_swap_exchanges_rows_between_two_registers(arch, mnemonic):
    wave, _, _ = numbered(arch, mask=-1)
    before = wave.vgpr[:, 1:3].T.reshape(2, -1, 2, int(mnemonic[10:12])).copy()
    wave.run(f"{mnemonic} v1, v2")
    assert np.array_equal(wave.vgpr[:, 1:3].T.reshape(before.shape), before.transpose(2, 1, 0, 3))


def test_gfx1250_swaps_with_inactive_lanes_too():
    wave, lanes, active = numbered("gfx1250")
    wave.run("v_permlane16_swap_b32 v1, v2")
    assert column(wave, 1) == [1984 + n if active[n] and n > 15 else 1000 + n for n in lanes]
    assert column(wave, 2) == [1016 + n if active[n] and n < 16 else 2000 + n for n in lanes]


IN_GROUPS = {  # of a group's lanes, what each reads
    "bcast": lambda group, k: [group[k % len(group)]] * len(group),
    "up": lambda group, k: group[:k] + group[: max(len(group) - k, 0)],
    "down": lambda group, k: group[k:] + group[max(len(group) - k, 0) :],
    "xor": lambda group, k: [n ^ k if n ^ k <= group[-1] else n for n in group],
}


@pytest.mark.parametrize("name", IN_GROUPS)
@pytest.mark.parametrize("width", [1, 4, 16, 32])
def test_a_permute_within_groups_reads_any_lane(name, width):
    for k in (0, 1, 3, 6, 17, 32, 65, 2**32 - 1):
        wave, lanes, active = numbered("gfx1250")
        wave.sgpr[:2] = k, width
        wave.run(f"v_permlane_{name}_b32 v0, v1, s0, s1")
        groups = (list(lanes[first : first + width]) for first in lanes[::width])
        sources = [n for group in groups for n in IN_GROUPS[name](group, k)]
        assert column(wave, 0) == [1000 + sources[n] if active[n] else n for n in lanes]


def test_idx_gen_gives_the_address_of_a_lane_in_the_same_group():
    wave, lanes, _ = numbered("gfx1250", mask=-1)
    wave.v[1].u32 = [3 * n + 64 for n in lanes]
    wave.run("v_permlane_idx_gen_b32 v0, v1, 8")
    assert column(wave, 0) == [4 * (n // 8 * 8 + 3 * n % 8) for n in lanes]


def in_row(lane, place):
    return lane // 16 * 16 + place if 0 <= place < 16 else None


DPP = {
    "quad_perm:[2,0,3,3]": lambda n: n // 4 * 4 + [2, 0, 3, 3][n % 4],
    "row_shl:3": lambda n: in_row(n, n % 16 + 3),
    "row_shr:15": lambda n: in_row(n, n % 16 - 15),
    "row_ror:5": lambda n: in_row(n, (n + 11) % 16),
    "row_mirror": lambda n: in_row(n, 15 - n % 16),
    "row_half_mirror": lambda n: n // 8 * 8 + 7 - n % 8,
}
RDNA_DPP = {"row_share:9": lambda n: in_row(n, 9), "row_xmask:6": lambda n: n ^ 6}
CDNA_DPP = {
    "wave_shl:1": lambda n: n + 1 if n < 63 else None,
    "wave_rol:1": lambda n: (n + 1) % 64,
    "wave_shr:1": lambda n: n - 1 if n else None,
    "wave_ror:1": lambda n: (n + 63) % 64,
    "row_bcast:15": lambda n: [None, 15, 31, 47][n // 16],
    "row_bcast:31": lambda n: [None, 31][n // 32],
    "row_newbcast:2": lambda n: in_row(n, 2),
}


@pytest.mark.parametrize(
    ("arch", "size", "control", "fi"),
    [("gfx1100", size, c, fi) for size in (32, 64) for c in DPP | RDNA_DPP for fi in (0, 1)]
    + [("gfx942", 64, c, 0) for c in DPP | CDNA_DPP],
)
@pytest.mark.parametrize("zero", [0, 1])
def test_dpp_moves_src0_and_gates_the_write(arch, size, control, fi, zero):
    wave, lanes, active = numbered(arch, size)
    source = (DPP | RDNA_DPP | CDNA_DPP)[control]
    options = " bound_ctrl:1" * zero + " fi:1" * fi
    wave.run(f"v_mov_b32 v0, v1 {control} row_mask:0xb bank_mask:0xd{options}")
    writes = [active[n] and n // 16 != 2 and n % 16 // 4 != 1 for n in lanes]
    assert column(wave, 0) == [
        fetched(active, source(n), fi, zero, n) if writes[n] else n for n in lanes
    ]


@for_each(r"v_subb?rev_(\w+_)?u(16|32)")
def test_dpp_moves_the_second_source_of_a_reversed_integer_subtraction(arch, mnemonic):
    if arch in GFX10 and mnemonic == "v_subrev_co_u32":
        pytest.skip("it has only a VOP3 form, which cannot have DPP there")
    wave, lanes, _ = numbered(arch, mask=-1)
    vcc = "vcc" if wave.wave_size == 64 else "vcc_lo"
    carry_out = f"{vcc}, " * ("_co_" in mnemonic)
    carry_in = f", {vcc}" * ("_ci_" in mnemonic or "subb" in mnemonic)
    wave.run(f"{mnemonic} v0, {carry_out}v1, v3{carry_in} row_mirror row_mask:0xf bank_mask:0xf")
    assert column(wave, 0) == [(3000 + (n ^ 15)) - (1000 + n) for n in lanes]


@pytest.mark.parametrize("arch", ARCHS)
def test_dpp_moves_the_count_of_a_shift_since_rdna3_and_before_that_the_value(arch):
    wave, lanes, _ = numbered(arch, mask=-1)
    wave.run("v_lshlrev_b32 v2, v0, v1 quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0xf")
    moves_value = arch in BEFORE_RDNA3
    pairs = [(n, 1000 + (n ^ 1)) if moves_value else (n ^ 1, 1000 + n) for n in lanes]
    assert column(wave, 2) == [(x << count % 32) % 2**32 for count, x in pairs]


@pytest.mark.parametrize("arch", ARCHS)
def test_dpp_moves_the_first_source_of_a_reversed_float_subtraction(arch):
    wave, lanes, _ = numbered(arch, mask=-1)  # denormals, which subtract as their bits do
    wave.run("v_subrev_f32 v0, v1, v3 row_mirror row_mask:0xf bank_mask:0xf")
    assert column(wave, 0) == [(3000 + n) - (1000 + (n ^ 15)) for n in lanes]


@pytest.mark.parametrize("fi", [0, 1])
def test_dpp8_reads_zero_from_an_inactive_lane(fi):
    (wave, lanes, active), picks = numbered("gfx1100"), [7, 0, 0, 3, 5, 2, 6, 1]
    wave.run(f"v_add_nc_u32 v0, v1, v0 dpp8:{picks}" + " fi:1" * fi)
    moved = [fetched(active, n // 8 * 8 + picks[n % 8], fi, True, 0) for n in lanes]
    assert column(wave, 0) == [n + moved[n] * active[n] for n in lanes]


FIELDS = {
    "BYTE_0": (0, 8),
    "BYTE_2": (16, 8),
    "WORD_0": (0, 16),
    "WORD_1": (16, 16),
    "DWORD": (0, 32),
}


@pytest.mark.parametrize("arch", ["gfx942", "gfx1030"])
@pytest.mark.parametrize(("source", "result"), [*zip(FIELDS, [*FIELDS][::-1], strict=True)])
@pytest.mark.parametrize("unused", ["PAD", "SEXT", "PRESERVE"])
def test_sdwa_selects_fields_of_sources_and_result(arch, source, result, unused):
    wave, old, a, b = wavesim.Wave(arch=arch), 0x11223344, 0x80F0A5C3, 0x7E81F00F
    wave.v[0:2].u32 = [old, a, b]
    selects = f"dst_sel:{result} dst_unused:UNUSED_{unused} src0_sel:{source} src1_sel:BYTE_1"
    wave.run(f"v_xor_b32_sdwa v0, sext(v1), v2 {selects}")
    (start, bits), (low, size) = FIELDS[source], FIELDS[result]
    field = value(f"{'i' if unused == 'SEXT' else 'u'}{size}", value(f"i{bits}", a >> start) ^ 0xF0)
    kept = old & ~(2**size - 1 << low) if unused == "PRESERVE" else 0
    assert wave.v[0].u32[0] == (kept | field << low) % 2**32


@pytest.mark.parametrize(
    ("arch", "text", "expected"),
    [
        ("gfx1100", "v_add_nc_u16 v0.h, v1.h, v1.l", 0x00033344),
        ("gfx1100", "v_mov_b16 v0.l, v1.h", 0x11220002),
        ("gfx1201", "v_add_nc_u16 v0.l, v1.l, v1.l", 0x11220002),
        ("gfx1030", "v_add_nc_u16 v0, v1, v1", 0x11220002),
        ("gfx942", "v_add_u16 v0, v1, v1", 0x00000002),
        ("gfx942", "v_mad_legacy_u16 v0, v1, v1, v1", 0x00000002),
        ("gfx942", "v_mad_u16 v0, v1, v1, v1 op_sel:[1,0,0,0]", 0x11220003),
        ("gfx1100", "v_pk_sub_u16 v0, v1, v1 op_sel:[1,0] op_sel_hi:[0,1]", 0xFFFF0001),
    ],
)
def test_a_16_bit_result_goes_to_its_half(arch, text, expected):
    wave = wavesim.Wave(arch=arch)
    wave.v[0:1].u32 = [0x11223344, 0x00020001]
    wave.run(text)
    assert wave.v[0].u32[0] == expected


@archs_with("v_dual_mov_b32")
def test_both_halves_of_a_pair_read_before_either_writes(arch):
    wave, lanes, _ = numbered(arch, mask=-1)
    wave.vcc = 0xF
    masked = " :: v_dual_and_b32 v5, 7, v4"
    if arch == "gfx1250":
        masked = ", vcc_lo :: v_dual_bitop2_b32 v5, 7, v4 bitop3:0x40"
    wave.run(f"""
        v_dual_mov_b32 v0, v1 :: v_dual_add_nc_u32 v1, v0, v2
        v_dual_cndmask_b32 v4, v5, v6{masked}
        v_dual_mov_b32 v8, v9 :: v_dual_lshlrev_b32 v9, 2, v8""")
    assert wave.vgpr[:, [0, 1, 4, 5, 8, 9]].tolist() == [
        [1000 + n, 2000 + 2 * n, n + (6000 if n < 4 else 5000), n % 8, 9000 + n, 32000 + 4 * n]
        for n in lanes
    ]


RELATIVE = {  # with M0 = 0x30002, or 2 for those that use all of it: {destination: source}
    "movrels": {1: 6},
    "movreld": {3: 4},
    "movrelsd": {3: 6},
    "movrelsd_2": {4: 6},
    "swaprel": {4: 6, 6: 4},
}


@for_each(r"v_(movrel\w+|swaprel)_b32")
def test_m0_offsets_vector_registers_in_active_lanes(arch, mnemonic):
    wave, lanes, active = numbered(arch)
    moves = RELATIVE[mnemonic[2:-4]]
    wave.m0 = 0x30002 if 4 in moves else 2
    wave.run(f"{mnemonic} v1, v4")
    for r in range(8):
        assert column(wave, r) == [1000 * (moves.get(r, r) if active[n] else r) + n for n in lanes]


@for_each(r"v_movrel\w+")
def test_dpp_acts_on_the_registers_that_m0_picks(arch, mnemonic):
    wave, lanes, active = numbered(arch)
    ((to, source),) = RELATIVE[mnemonic[2:-4]].items()
    wave.m0, expected = 0x30002 if "_2_" in mnemonic else 2, wave.vgpr.copy()
    wave.run(f"{mnemonic}_dpp v1, v4 row_shr:1 row_mask:0xf bank_mask:0x7")
    for n in lanes:
        if active[n] and 0 < n % 16 < 12 and active[n - 1]:
            expected[n, to] = 1000 * source + n - 1
    assert np.array_equal(wave.vgpr, expected)


@pytest.mark.parametrize("name", ["movrels", "movreld", "movrelsd", "movrelsd_2"])
def test_sdwa_acts_on_the_registers_that_m0_picks(name):
    wave, ((to, source),) = wavesim.Wave(arch="gfx1030"), RELATIVE[name].items()
    wave.m0 = 0x30002 if "_2" in name else 2
    wave.v[source].u32, wave.v[to].u32 = 0x11223344, 0xAABBCCDD
    wave.run(f"v_{name}_b32_sdwa v1, v4 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_2")
    assert wave.vgpr[0, to] == 0xAABB22DD


@for_each(r"s_movrel\w+")
def test_m0_offsets_scalar_registers_in_each_wave(arch, mnemonic):
    wave, words = wavesim.Wave(arch=arch, batch=2), int(mnemonic[-2:]) // 32
    wave.sgpr[:, :20], wave.m0 = range(20), [0x30003 if "_2" in mnemonic else 3, 0]
    wave.run(f"{mnemonic} " + ("s0, s10" if words == 1 else "s[0:1], s[10:11]"))
    for row, offset in zip(wave.sgpr[:, :20].tolist(), (4 - words, 0), strict=True):
        to, source = offset * ("d" in mnemonic), 10 + offset * ("rels" in mnemonic)
        assert row == [*range(to), *range(source, source + words), *range(to + words, 20)]


@pytest.mark.parametrize("mnemonic", ["v_movrels_b32", "v_movrelsd_b32", "v_movrelsd_2_b32"])
@pytest.mark.parametrize(("bit", "expected"), [(61, 0x80000005), (8, 5)], ids=["neg", "abs"])
def test_neg_and_abs_act_on_a_relative_source(mnemonic, bit, expected):
    wave = wavesim.Wave()
    wave.v[1].u32 = expected ^ 1 << 31
    # The manual allows them, but LLVM's syntax does not.
    word = int.from_bytes(bytes(wavesim.assemble(f"{mnemonic}_e64 v0, v1")), "little")
    wave.run((word | 1 << bit).to_bytes(8, "little"))
    assert wave.vgpr[0, 0] == expected


def test_a_vector_registers_index_is_unsigned():
    wave, lanes, _ = numbered("gfx1100", mask=-1)
    wave.m0, before = 2**32 - 1, wave.vgpr[:, 2:].copy()
    wave.run("v_movrels_b32 v1, v4\nv_movreld_b32 v3, v4\nv_movrelsd_b32 v3, v5")
    assert column(wave, 1) == list(lanes)
    assert np.array_equal(wave.vgpr[:, 2:], before)


def test_a_relative_source_out_of_range_is_register_0_and_a_destination_is_dropped():
    wave, lanes, _ = numbered("gfx1100", mask=-1)
    wave.m0, wave.sgpr[0] = 300, 9
    before = wave.vgpr[:, 2:].copy()
    wave.run("v_movrels_b32 v1, v4\nv_movreld_b32 v2, v4\ns_movrels_b32 s1, s4")
    assert (column(wave, 1), wave.sgpr[1]) == (list(lanes), 9)
    assert np.array_equal(wave.vgpr[:, 2:], before)


@archs_with("v_swaprel_b32")
@pytest.mark.parametrize(("register", "shift"), [(2, 0), (1, 16)])
def test_a_relative_swap_does_nothing_if_either_register_is_out_of_range(arch, register, shift):
    wave, _, _ = numbered(arch, mask=-1)
    wave.m0, before = TARGETS[arch].vgpr_count - register << shift, wave.vgpr.copy()
    wave.run("v_swaprel_b32 v1, v2")
    assert np.array_equal(wave.vgpr, before)


@archs_with("s_set_gpr_idx_on")
def test_index_mode_offsets_the_operands_that_m0_picks(arch):
    wave, _, _ = numbered(arch, mask=-1)
    wave.sgpr[0] = 2
    wave.run("""
        s_set_gpr_idx_on s0, gpr_idx(SRC1)
        v_add_u32 v0, v1, v1
        s_set_gpr_idx_idx 4
        s_set_gpr_idx_mode gpr_idx(SRC0,DST)
        v_mov_b32 v1, v8
        v_writelane_b32 v0, 7, 0
        s_set_gpr_idx_off
        v_mov_b32 v2, v8""")
    assert wave.vgpr[0, :6].tolist() == [4000, 1000, 8000, 3000, 7, 12000]


@machines
def test_a_compare_writes_zero_for_inactive_lanes_and_cmpx_revives_none(arch, size):
    wave, _, _ = numbered(arch, size)
    vcc, cdna = "vcc" if size == 64 else "vcc_lo", bool(mnemonics(arch, "s_setvskip"))
    wave.s[106:107].i64 = -1
    wave.run(f"v_cmp_ne_u32 {vcc}, 2, v0")
    assert (wave.vcc, wave.s[107].i32 == -1) == ((MASK - 4) % 2**size, size == 32)
    wave.run(f"v_cmpx_gt_u32 {'vcc, ' * cdna}8, v0")
    assert (wave.exec, wave.vcc) == (0x96, 0x96 if cdna else (MASK - 4) % 2**size)


def test_gpr_indexing_that_picks_no_operand_leaves_a_scaled_product_as_it_is():
    product = "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[8:15], v[8:15], 0, v16, v16"
    wave = wavesim.Wave(arch="gfx950")
    wave.vgpr[:, 8:16], wave.v[16].u32 = 0x3838_3838, 128  # ones in fp8, and a scale of 2
    wave.run(f"s_set_gpr_idx_on 1, gpr_idx() \n {product}")
    assert (wave.v[0:3].f32 == 128 * 2 * 2).all()
