"""Single instructions on one wave are the plain path. Every faster way must match it."""

from random import Random
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wavesim
from tests.compiler.programs import (
    REGISTERS,
    assert_same_state,
    modelled,
    only,
    outcome,
    random_wave,
    sampler,
)
from wavesim.codegen_numpy import Expressions
from wavesim.compiler import blocks
from wavesim.isa.targets import TARGETS
from wavesim.machine.memory import strides
from wavesim.state import State

MACHINES = sorted({(t.tables, size) for t in TARGETS.values() for size in t.wave_sizes})
# What compilers emit most, and so what the optimisations look for.
COMMON = """v_mov_b32 v_add_co_u32 v_add_co_ci_u32 v_addc_co_u32 v_cndmask_b32 v_cmp_lt_u32
v_cmpx_ne_u32 v_lshlrev_b64 v_ashrrev_i32 v_mad_u64_u32 v_lshlrev_b32 v_and_b32 v_readlane_b32
s_and_saveexec_b32 s_and_saveexec_b64 s_or_b32 s_or_b64 s_and_b32 s_add_u32 s_addc_u32 s_mov_b32
s_set_vgpr_msb s_denorm_mode
v_add_f32 v_mul_f32 v_fma_f32 ds_load_b32 ds_store_b32 ds_read_b32 ds_write_b32""".split()  # noqa: SIM905


def random_program(seed, arch, wave_size):
    random, everything = Random(seed), modelled(arch, wave_size)
    draw, common = sampler(random, arch, wave_size), sorted({*COMMON} & {*everything})
    pools = [common] * random.choice([0, 1, 9]) + [everything]
    names = [random.choice(random.choice(pools)) for _ in range(random.randint(2, 16))]
    return b"".join(bytes(draw.instruction(name)) for name in names)


def check_program(seed, arch, wave_size):
    return check_fused(random_program(seed, arch, wave_size), seed, arch, wave_size)


def check_fused(program, seed, arch, wave_size):
    plain, fused = (random_wave(seed, arch, wave_size, 3) for _ in range(2))
    singles = [only(plain, index) for index in range(3)]
    with mock.patch.object(blocks.Block, "run", blocks.Block.run_singly):
        error = outcome(plain, program)
    for block in plain._code.known_blocks(plain._semantics).values():
        block.fuse()
    assert outcome(fused, program) == error
    assert_same_state(fused, plain, program)
    for index, alone in enumerate(singles * (error is None)):
        alone.run(program)
        assert_same_state(plain, alone, program, slice(index, index + 1))
    return error is None


def random_kernel(seed, arch, wave_size):
    """A loop with a branch in it. Then some registers go to LDS, and the others are dead."""
    random = Random(seed)
    parts = [random_program(random.getrandbits(32), arch, wave_size) for _ in range(4)]
    data = [".byte " + ", ".join(map(str, part)) for part in parts]
    widen = f"s_mov_b{wave_size} exec{'_lo' * (wave_size == 32)}, -1" * random.randrange(2)
    store = ({"ds_write_b32", "ds_store_b32"} & {*modelled(arch, wave_size)}).pop()
    stores = [
        f"v_xor_b32 v60, {random.choice('vvs')}{random.randrange(REGISTERS)}, v61\n"
        f"{store} v62, v60 offset:{256 * (i % 2)}\nv_mov_b32 v61, v60"
        for i in range(random.randint(1, 4))
    ]
    lines = [data[0], "again:", data[1], "s_cbranch_scc1 over", data[2], "over:", data[3]]
    lines += [
        "s_add_u32 s90, s90, 1",
        "s_cmp_lt_u32 s90, 2",
        "s_cbranch_scc1 again",
        widen,
        *stores,
    ]
    return bytes(wavesim.assemble("\n".join([*lines, "s_endpgm"]), arch=arch, wave_size=wave_size))


def check_kernel(seed, arch, wave_size):
    return check_pruned(random_kernel(seed, arch, wave_size), seed, arch, wave_size)


def check_pruned(program, seed, arch, wave_size):
    plain, pruned = waves = [random_wave(seed, arch, wave_size, 3) for _ in range(2)]
    for wave in waves:
        wave.v[62].u32 = list(range(0, 4 * wave_size, 4))
    with mock.patch.object(blocks.Block, "run", blocks.Block.run_singly):
        error = outcome(plain, program)
    pruned.load(program)
    pruned._code.fragment = False
    with mock.patch.object(blocks, "FUSE_AFTER", 1):
        assert outcome(pruned, None) == error
    assert_same_state(pruned, plain, program, names=["lds", "scratch", "offsets"])
    return error is None


@pytest.mark.thorough
@settings(max_examples=40)
@given(st.integers(0, 2**32), st.sampled_from(MACHINES))
def test_leaving_out_dead_registers_changes_no_memory(seed, machine):
    check_kernel(seed, *machine)


@settings(max_examples=100)
@given(st.integers(0, 2**32), st.sampled_from(MACHINES))
def test_fused_batched_and_lone_runs_agree(seed, machine):
    check_program(seed, *machine)


@pytest.mark.parametrize("check", [check_program, check_kernel])
def test_random_programs_do_not_all_stop_at_an_error(check):
    """One that stops early leaves little to compare."""
    assert any(check(seed, "gfx1100", 32) for seed in range(6))


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "wave_size"), MACHINES)
def test_fused_batched_and_lone_runs_agree_on_many_programs(arch, wave_size):
    for seed in range(500):
        check_program(seed, arch, wave_size)
        check_kernel(seed, arch, wave_size)


@pytest.mark.slow
def test_masks_and_strides_agree_on_many_programs():
    for seed in range(1000):
        check_nest(seed)
        check_strided_accesses(seed)
        check_fused(random_arithmetic(seed), seed, "gfx1100", 32)


def random_nest(random, depth=2):
    """Additions under masks that narrow and widen as compilers write them, or in any other way."""
    lines = []
    for _ in range(random.randint(1, 4)):
        a, b, c = (f"v{random.randrange(5)}" for _ in range(3))
        if depth and random.random() < 0.6:
            label, saved = f"over{random.getrandbits(32)}", f"s{40 + depth}"
            change = random.choice(
                [f"s_{op}_saveexec_b32 {saved}, vcc_lo" for op in ("and", "and_not1", "or", "xor")]
                + [f"s_mov_b32 {saved}, exec_lo\nv_cmpx_lt_u32 {b}, {c}"] * 2
            )
            lines += [f"v_cmp_lt_u32 vcc_lo, {a}, {b}", change, f"s_cbranch_execz {label}"]
            lines += [*random_nest(random, depth - 1), f"{label}:", f"s_mov_b32 exec_lo, {saved}"]
        else:
            lines.append(
                f"v_{random.choice(['add_nc_u32', 'xor_b32', 'mul_lo_u32'])} {a}, {b}, {c}"
            )
    return lines


def check_nest(seed):
    random = Random(seed)
    stores = [f"ds_store_b32 v62, v{n} offset:{128 * n}" for n in random.sample(range(4), 2)]
    lines = [*random_nest(random), *random_nest(random), *stores, "s_endpgm"]
    check_pruned(bytes(wavesim.assemble("\n".join(lines))), seed, "gfx1100", 32)


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_leaving_out_blends_under_narrower_masks_changes_no_memory(seed):
    check_nest(seed)


def test_waves_that_part_drop_their_dead_registers():
    with mock.patch.object(State, "keep", autospec=True, side_effect=State.keep) as keep:
        for seed in range(3):
            check_nest(seed)
    assert any(not vectors & 1 << 20 for (_, _, vectors), _ in keep.call_args_list)


def check_sliced(make, program):
    """`make` gives a wave and its buffers. Says how the run ended, and what was done to slice."""
    (plain, want), (fast, got) = make(), make()
    with mock.patch.object(blocks.Block, "run", blocks.Block.run_singly):
        error = outcome(plain, program)
    for block in plain._code.known_blocks(plain._semantics).values():
        block.fuse()
    window = strides.Strides.window
    with (
        mock.patch.object(strides, "FEWEST_LANES", 2),
        mock.patch.object(strides, "find_strides", wraps=strides.find_strides) as searches,
        mock.patch.object(strides.Strides, "window", autospec=True, side_effect=window) as slices,
    ):
        assert outcome(fast, program) == error
    assert all(map(np.array_equal, got, want))
    assert_same_state(fast, plain, bytes(wavesim.assemble(program)))
    return error, searches.call_count, slices.call_count


def check_strided_accesses(seed):
    """Regular indices, some with a lane out of step or out of range. Counts the slices."""
    rng = np.random.default_rng(seed)
    size, name = [(1, "u8"), (2, "u16"), (4, "b32"), (8, "b64"), (16, "b128")][rng.integers(5)]
    data, kind = f"v[4:{3 + max(size // 4, 1)}]", name.replace("u", "b")
    shift = rng.choice([size.bit_length() - 1] * 3 + [min(size.bit_length() - 1, 2)])
    program = f"""
        v_lshlrev_b32 v10, {shift}, v0 \n v_lshlrev_b32 v11, {shift}, v1
        global_load_{name} {data}, v10, s[0:1] \n global_store_{kind} v11, {data}, s[2:3]
        ds_store_{kind} v10, {data} \n ds_load_{name} {data}, v11 \n ds_add_u32 v12, v4
        global_atomic_add_u32 v13, v12, v4, s[0:1] glc"""
    steps = rng.choice([0, 1, 2, 8, 32, 33], (2, 3))
    steps[rng.random(2) < 0.5] = 32, 8, 1
    indices = (steps @ np.indices((4, 4, 8)).reshape(3, -1) + rng.integers(9)).astype(np.uint32)
    indices[rng.integers(2), rng.integers(128)] += rng.choice([0, 0, 0, 1, 5000])
    source, masks = rng.integers(0, 256, rng.choice([130, 500]) * size, np.uint8), [-1, 0x7FFF_FEFF]
    mask = masks[rng.integers(2)]

    def make():
        wave = wavesim.Wave(batch=4, lds_size=4096)
        buffers = source.copy(), np.zeros_like(source)
        wave.v[0].u32, wave.v[1].u32 = indices.reshape(2, 4, 32)
        wave.s[0:1].u64, wave.s[2:3].u64 = map(wave.map, buffers)
        wave.v[12].u32, wave.exec = indices[0].reshape(4, 32) % 32 * 4, mask
        return wave, buffers

    return check_sliced(make, program)[2]


def test_slices_agree_with_gathers_and_scatters():
    assert sum(check_strided_accesses(seed) >= 4 for seed in range(80)) > 10


def check_walk(seed):
    """A loop adds a number to a regular index, which may wrap or leave its buffer."""
    rng = np.random.default_rng(seed)
    source = rng.integers(0, 256, 600, np.uint8)
    start, step = rng.choice([0, 200, 400]), rng.choice([1, 70, 2**32 - 1, 2**32 - 70])

    def make():
        wave = wavesim.Wave(batch=4, lds_size=0)
        wave.v[0].u32 = np.arange(start, start + 128, dtype=np.uint32).reshape(4, 32)
        wave.s[0:1].u64, wave.s[2].u32, wave.s[3].u32 = wave.map(source), int(step), 5
        return wave, []

    return check_sliced(make, WALK)


WALK = """
again:
  global_load_u8 v1, v0, s[0:1]
  v_add_nc_u32 v0, s2, v0
  v_mad_u32_u24 v2, v2, 7, v1
  s_sub_u32 s3, s3, 1
  s_cbranch_scc0 again"""


def test_strides_follow_an_index_through_a_loop_and_are_checked_once():
    outcomes = {check_walk(seed) for seed in range(24)}
    assert {(searches, slices) for error, searches, slices in outcomes if not error} == {(1, 6)}
    assert any(error for error, _, _ in outcomes)


@pytest.mark.parametrize("strays", [[], [0], [77], [255], list(range(64, 128))])
def test_a_base_in_vgprs_is_sliced_only_if_every_lane_has_it(strays):
    """As CDNA's compilers add, since a carry leaves no room for an SGPR."""
    wave = wavesim.Wave(arch="gfx90a", batch=4)
    first, second = (
        np.arange(1024, dtype=np.uint32).reshape(2, 512).copy(),
        np.zeros((2, 512), "u4"),
    )
    second[0] = first[0] + 5000
    is_stray = np.isin(np.arange(256), strays)
    wave.v[2:3].u64 = (
        np.where(is_stray, wave.map(second), wave.map(first)).astype("u8").reshape(4, 64)
    )
    wave.v[0].u32 = np.arange(256, dtype=np.uint32).reshape(4, 64)
    with (
        mock.patch.object(blocks, "FUSE_AFTER", 1),
        mock.patch.object(strides, "FEWEST_LANES", 1),
        mock.patch.object(strides.KnownStrides, "of", autospec=True, return_value=None) as asked,
    ):
        wave.run("""
            v_lshlrev_b64 v[4:5], 2, v[0:1]
            v_add_co_u32 v4, vcc, v2, v4
            v_addc_co_u32 v5, vcc, v3, v5, vcc
            global_load_dword v6, v[4:5], off offset:8
            global_store_dword v[4:5], v6, off offset:2048""")
    expected = np.arange(2, 258) + 5000 * is_stray
    assert wave.v[6].u32.ravel().tolist() == expected.tolist()
    assert np.where(is_stray, second[1, :256], first[1, :256]).tolist() == expected.tolist()
    assert asked.called == (not strays)


def random_arithmetic(seed):
    """Chains whose operands differ by lane, by wave, by both or not at all."""
    random = Random(seed)
    names = ["add_nc_u32", "sub_nc_u32", "mul_lo_u32", "lshlrev_b32", "lshrrev_b32"]
    names += ["and_b32", "or_b32", "xor_b32"]
    lines = ["v_mov_b32 v0, 77", "v_mov_b32 v1, s0", "v_mbcnt_lo_u32_b32 v2, -1, 0", "s_branch 0"]
    for _ in range(12):
        a, b = (f"{random.choice('vvvs')}{random.randrange(6)}" for _ in range(2))
        lines.append(f"v_{random.choice(names)}_e64 v{random.randrange(4, 6)}, {a}, {b}")
    return bytes(wavesim.assemble("\n".join(lines)))


def test_overwriting_temporaries_changes_no_register():
    in_place = Expressions.in_place
    with mock.patch.object(Expressions, "in_place", autospec=True, side_effect=in_place) as spy:
        for seed in range(12):
            check_fused(random_arithmetic(seed), seed, "gfx1100", 32)
    assert spy.call_count > 12


# The words of v_mfma_f32_16x16x128_f8f6f4 v[4:7], v[8:15], v[16:23], 0, with a format of 5.
REFUSED = {
    "cbsz": (".long 0xd3ad0504, 0x02022108", wavesim.DecodeError, "f8f6f4 cannot have this value"),
    "blgp": (".long 0xd3ad0004, 0xa2022108", wavesim.DecodeError, "f8f6f4 cannot have this value"),
    "exec": (
        "ds_read_b64_tr_b16 v[4:5], v0",
        wavesim.UnsupportedInstruction,
        "all lanes are active",
    ),
}


@pytest.mark.parametrize("fuse_after", [1, 1000], ids=["fused", "singly"])
@pytest.mark.parametrize(("line", "error", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_refused_matrix_instruction_is_neither_pruned_nor_replayed(
    line, error, cause, fuse_after
):
    """Nothing reads its result, and the addition before it would show a second run."""
    wave = wavesim.Wave(arch="gfx950")
    wave.exec = 0b111
    wave.load(f"v_mov_b32 v1, 1 \n ds_add_u32 v0, v1 \n {line} \n v_mov_b32 v4, 0 \n s_endpgm")
    wave._code.fragment = False
    with mock.patch.object(blocks, "FUSE_AFTER", fuse_after), pytest.raises(error, match=cause):
        wave.run()
    assert (wave.pc, wave.lds.view("u4")[0]) == (12, 3)


def test_a_hot_block_is_fused_and_gives_the_same_result():
    wave = wavesim.Wave()
    wave.run("""
      again:
        v_add_nc_u32 v0, s0, v0
        s_add_u32 s0, s0, 1
        s_cmp_lt_u32 s0, 1000
        s_cbranch_scc1 again""")
    (block,) = wave._code.known_blocks(wave._semantics).values()
    assert (len(block.parts), wave.v[0].u32[0]) == (1, 499500)
