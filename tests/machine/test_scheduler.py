import numpy as np
import pytest

import wavesim
from tests.llvm_tools import build
from wavesim.compiler import blocks
from wavesim.runtime import dispatch

COUNT_DOWN = """
again:
  v_add_nc_u32 v0, 3, v0
  s_sub_u32 s0, s0, 1
  s_cmp_lg_u32 s0, 0
  s_cbranch_scc1 again
  v_mul_lo_u32 v1, v0, 2
"""


def kernel(text, wave_size=32):
    module = wavesim.load(build('#include "prelude.h"\n' + text, wave_size=wave_size))
    return next(iter(module.values()))


def test_waves_that_leave_a_loop_at_different_times_each_get_their_own_result():
    trips = np.array([5, 1, 300, 2, 5, 77], np.uint32)
    wave = wavesim.Wave(batch=6)
    wave.s[0].u32 = trips
    run = wave.run(COUNT_DOWN)
    assert wave.v[1].u32[:, 7].tolist() == (trips * 6).tolist()
    assert run.instructions == 4 * trips.sum() + 6


# Each round takes one of three ways, by two bits of s1. Each way jumps back on its own.
THREE_WAYS = """
again:
  s_sub_u32 s0, s0, 1
  s_cbranch_scc1 done
  s_and_b32 s2, s1, 3
  s_lshr_b32 s1, s1, 2
  s_cmp_eq_u32 s2, 0
  s_cbranch_scc0 second
  v_add_nc_u32 v0, 1, v0
  s_branch again
second:
  s_cmp_eq_u32 s2, 1
  s_cbranch_scc0 third
  v_add_nc_u32 v0, 100, v0
  s_branch again
third:
  v_add_nc_u32 v0, 10000, v0
  s_branch again
done:
"""


def test_waves_that_jump_back_do_not_lap_those_still_in_the_loop(monkeypatch):
    paths, wave = np.random.default_rng(0).integers(0, 2**32, 512), wavesim.Wave(batch=512)
    wave.s[0].u32, wave.s[1].u32 = 16, paths.astype(np.uint32)
    runs, run = [], blocks.Block.run
    monkeypatch.setattr(blocks.Block, "run", lambda *given: runs.append(1) or run(*given))
    wave.run(THREE_WAYS)
    worth = [1, 100, 10000, 10000]
    want = [sum(worth[path >> 2 * n & 3] for n in range(16)) for path in paths.tolist()]
    assert wave.v[0].u32[:, 0].tolist() == want
    assert len(runs) <= 6 * (16 + 3)  # six blocks a round, and one group may go ahead at first


def test_the_order_of_waves_in_a_loop_is_the_same_singly_fused_and_traced(monkeypatch):
    """Each round takes a ticket from one counter."""
    ticket = "global_atomic_inc_u32 v1, v2, v3, s[4:5] glc\n v_mad_u32_u24 v4, v4, 31, v1\n"
    program = (
        THREE_WAYS.replace("  s_and_b32", ticket + "  s_and_b32") + "ds_store_b32 v2, v4\n s_endpgm"
    )
    paths, orders = np.random.default_rng(1).integers(0, 2**32, 12, np.uint32), []
    for fuse_after, trace in (1 << 30, False), (1, False), (1, True):
        monkeypatch.setattr(blocks, "FUSE_AFTER", fuse_after)
        wave = wavesim.Wave(batch=12)
        wave.s[0].u32, wave.s[1].u32, wave.v[3].u32, wave.exec = 6, paths, 1000, 1
        wave.s[4:5].u64 = wave.map(np.zeros(1, np.uint32))
        wave.load(program)
        wave._code.fragment = False  # as a kernel, whose blocks are its own and are pruned
        wave.run(trace=trace)
        orders.append(wave.lds.view(np.uint32)[:, 0].tolist())
    assert orders[0] == orders[1] == orders[2] and len(set(orders[0])) == 12


def test_waves_call_different_functions_and_return():
    wave = wavesim.Wave(batch=4)
    wave.s[4].u32 = [0, 8, 8, 0]
    wave.run("""
        s_getpc_b64 s[0:1]
      here:
        s_add_u32 s0, s0, functions - here
        s_add_u32 s0, s0, s4
        s_swappc_b64 s[2:3], s[0:1]
        v_add_nc_u32 v0, 1, v0
        s_endpgm
      functions:
        v_mov_b32 v0, 10
        s_setpc_b64 s[2:3]
        v_mov_b32 v0, 20
        s_setpc_b64 s[2:3]""")
    assert wave.v[0].u32[:, 0].tolist() == [11, 21, 21, 11]


def test_waves_at_one_address_keep_their_own_modes():
    wave = wavesim.Wave(batch=2)
    wave.mode = [wavesim.Mode(), wavesim.Mode(rounding="toward_positive")]
    wave.v[0].f32 = 2.0**-30
    wave.run("v_add_f32 v1, 1.0, v0")
    assert wave.v[1].u32[:, 0].tolist() == [0x3F800000, 0x3F800001]


def test_the_step_budget_is_exact_and_is_for_each_wave():
    wave = wavesim.Wave(batch=3)
    wave.s[0].u32 = [2, 10, 10]
    assert wave.run(COUNT_DOWN, max_steps=41).instructions == 9 + 41 + 41
    wave.s[0].u32 = [2, 10, 9]
    with pytest.raises(wavesim.StepLimitExceeded) as caught:
        wave.run(COUNT_DOWN, max_steps=40)
    assert (caught.value.wave, caught.value.max_steps) == (1, 40)


def test_a_bad_instruction_is_an_error_only_when_it_is_reached():
    wave = wavesim.Wave()
    wave.run("s_endpgm\n.long 0xffffffff")
    with pytest.raises(wavesim.DecodeError) as caught:
        wave.run("v_mov_b32 v0, 4\n.long 0xffffffff")
    assert (caught.value.location, wave.pc, wave.v[0].u32[0]) == ("0x4", 4, 4)


@pytest.mark.parametrize("jump", ["s_branch 100", "s_branch -100", "s_setpc_b64 s[0:1]"])
def test_a_jump_out_of_the_code_traps(jump):
    with pytest.raises(wavesim.Trap, match="not in its code"):
        wavesim.Wave().run(jump)


@pytest.mark.parametrize("fuse_after", [1, 10**9])
def test_a_fault_leaves_the_exact_state_at_its_instruction(fuse_after, monkeypatch):
    monkeypatch.setattr(blocks, "FUSE_AFTER", fuse_after)
    wave, data = wavesim.Wave(), np.zeros(32, np.uint32)
    wave.s[0:1].u64, wave.v[0].u32 = wave.map(data), np.arange(32, dtype=np.uint32) * 4
    program = wavesim.assemble(f"""
        v_mov_b32 v1, {fuse_after}
        global_atomic_add_u32 v0, v1, s[0:1]
        v_add_nc_u32 v2, 1, v2
        s_add_u32 s2, s2, 1
      stray:
        global_load_b32 v2, v0, s[0:1] offset:8
        v_mov_b32 v3, 1""")
    with pytest.raises(wavesim.MemoryFault) as caught:
        wave.run(program)
    assert (caught.value.lanes, caught.value.location) == ((30, 31), "stray+0x0")
    assert (wave.pc, wave.sgpr[2]) == (program.labels["stray"], 1)
    assert wave.vgpr[5, 1:4].tolist() == [fuse_after, 1, 0]
    assert data.tolist() == [fuse_after] * 32


@pytest.mark.parametrize("wave_size", [32, 64])
def test_a_barrier_does_not_wait_for_waves_that_have_ended(wave_size):
    text = """
    kernel void k(global uint *out) {
        local uint shared[128];
        uint t = get_local_id(0);
        if (t >= 128) return;
        for (uint i = 0; i < t / 64 * 500; i++) __builtin_amdgcn_s_sleep(0);
        shared[t] = t + get_group_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_group_id(0) * 128 + t] = shared[127 - t];
    }"""
    out = np.zeros((3, 128), np.uint32)
    kernel(text, wave_size).launch(3, 200, [out])
    assert out.tolist() == [[127 - t + group for t in range(128)] for group in range(3)]


def test_a_spin_lock_lets_every_wave_through():
    text = """
    kernel void k(global volatile uint *lock, global volatile uint *count) {
        if (get_local_id(0) % 32) return;
        while (__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE)) {}
        *count = *count + 1;
        __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
    }"""
    count = np.zeros(1, np.uint32)
    kernel(text).launch(10, 128, [np.zeros(1, np.uint32), count])
    assert count[0] == 40


WAIT_FOR_LAST = """
kernel void k(global volatile uint *flag, global uint *out, uint last) {
    if (get_group_id(0) == last) *flag = 7;
    while (!*flag) {}
    out[get_group_id(0)] = *flag;
}"""


def test_workgroups_can_wait_for_one_beyond_their_batch(monkeypatch):
    monkeypatch.setattr(dispatch, "BATCH_LANES", 4 * 32)
    out = np.zeros(14, np.uint32)
    kernel(WAIT_FOR_LAST).launch(14, 32, [np.zeros(1, np.uint32), out, 13])
    assert out.tolist() == [7] * 14


def test_an_endless_loop_with_a_barrier_runs_out_of_steps():
    text = "kernel void k() { for (;;) __builtin_amdgcn_s_barrier(); }"
    with pytest.raises(wavesim.StepLimitExceeded):
        kernel(text).launch(2, 128, [], max_steps=200)


def test_a_fault_names_buffer_instruction_workgroup_and_lanes():
    text = "kernel void k(global uint *out) { out[get_group_id(0) * 64 + get_local_id(0)] = 1; }"
    with pytest.raises(wavesim.MemoryFault) as caught:
        kernel(text).launch(3, 64, [np.zeros(190, np.uint32)])
    fault = caught.value
    assert (fault.workgroup, fault.wave, fault.lanes) == ((2, 0, 0), 1, (30, 31))
    assert fault.instruction.startswith("global_store_b32") and fault.location.startswith("k+0x")
    assert str(fault).startswith(
        f"2 lanes store past the end of buffer '{fault.buffer}' (760 bytes)"
    )
    assert "wrote  nothing; the lanes asked for bytes 760-767" in str(fault)


def test_numpy_error_state_is_left_as_found():
    with np.errstate(all="raise"):
        wave = wavesim.Wave()
        wave.v[0].f32 = 3e38
        wave.run("v_mul_f32 v0, v0, v0")
        assert np.geterr()["over"] == "raise"
    assert wave.v[0].f32[0] == np.inf
