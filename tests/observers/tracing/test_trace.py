from contextlib import suppress
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings

import wavesim
from tests.observers.tracing.kernels import COUNT, SAMPLE, assembled, reverse
from wavesim import limits, strategies
from wavesim.errors import UsageError
from wavesim.isa.coverage import coverage
from wavesim.isa.encoding.sampling import Sampler
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.targets import find_target


def registers(wave):
    arrays = [wave.vgpr, wave.agpr, wave.sgpr, wave.lds]
    numbers = [wave.exec, wave.vcc, wave.scc, wave.m0, int(wave.mode), wave.pc, wave.done]
    return [array.tobytes() for array in arrays], numbers


def assert_replays(make_wave, program):
    """Stepping a second wave, with no observer, gives the expected states."""
    traced, stepped = make_wave(), make_wave()
    trace = traced.run(program, trace=True).trace
    stepped.load(program)
    for step in range(len(trace)):
        assert registers(trace.state(step)) == registers(stepped)
        assert (trace.addresses[step], trace.exec[step]) == (stepped.pc, stepped.exec)
        stepped.step()
    assert registers(trace.state()) == registers(stepped) == registers(traced)


@pytest.mark.parametrize("arch", SAMPLE)
def test_every_state_of_a_random_program_is_that_of_stepping(arch):
    @settings(max_examples=8)
    @given(strategies.wave_states(arch=arch), strategies.programs(arch=arch, max_size=8))
    def check(state, program):
        assert_replays(state.wave, program)

    check()


@pytest.mark.parametrize("wave_size", [32, 64])
def test_branches_lds_mode_and_indexed_registers_replay(wave_size):
    def make_wave():
        wave = wavesim.Wave(wave_size=wave_size, lds_size=1022)
        wave.v[0].u32, wave.lds[-3:] = 4 * np.arange(wave_size, dtype=np.uint32), 9
        return wave

    program = """
    again:
      v_add_nc_u32 v1, 7, v1
      ds_store_b32 v0, v1
      s_round_mode 3
      s_add_u32 m0, m0, 1
      v_movreld_b32 v4, v1
      s_movreld_b32 s4, m0
      s_lshr_b32 exec_lo, exec_lo, 3
      s_cmp_lt_u32 m0, 3
      s_cbranch_scc1 again
      s_branch end
      s_trap 1
    end:"""
    assert_replays(make_wave, program)


def test_the_last_write_is_by_lane_and_counts_one_that_changes_nothing():
    program = "v_mov_b32 v1, 5 \n s_mov_b32 exec_lo, 6 \n v_mov_b32 v1, 5 \n v_mov_b32 v2, 0"
    trace = wavesim.Wave().run(program, trace=True).trace
    assert [trace.last_write("v1", lane=lane).step for lane in range(4)] == [0, 2, 2, 0]
    assert trace.last_write("v1", lane=1, before=2).step == 0
    assert trace.last_write("v2", lane=0) is None
    write = trace.last_write("v[1:2]")
    assert (write.pc, write.instruction, write.source.line) == (12, "v_mov_b32_e32 v2, 0", 4)
    assert (trace.last_write("exec").step, trace.last_write("vcc")) == (1, None)


@pytest.mark.parametrize(
    ("arch", "line", "register", "lanes"),
    [
        ("gfx1100", "v_mov_b32 v1, v0 row_shr:1", 1, 0x00FE_00FE),
        ("gfx1100", "v_mov_b32 v1, v0 row_shr:1 row_mask:1 bound_ctrl:1", 1, 0xFF),
        ("gfx1100", "v_writelane_b32 v2, s0, 9", 2, 1 << 9),
        ("gfx1100", "v_dual_mov_b32 v0, v2 :: v_dual_mov_b32 v1, v3", 1, 0x00FF_00FF),
        ("gfx1201", "v_wmma_f32_16x16x16_f16 v[8:15], v[0:3], v[4:7], 0", 15, 2**32 - 1),
        ("gfx942", "v_writelane_b32 v2, s0, 41", 2, 1 << 41),
        ("gfx950", "v_accvgpr_write_b32 a3, v0", 256 + 3, 0x00FF_00FF),
    ],
)
def test_written_lanes_need_not_be_those_of_exec(arch, line, register, lanes):
    wave = wavesim.Wave(arch=arch)
    wave.exec = 0x00FF_00FF
    writes = wave.run(line, trace=True).trace.vector_writes
    assert writes["lanes"][writes["register"] == register].tolist() == [lanes]


@pytest.mark.parametrize("arch", SAMPLE)
def test_a_traced_launch_gives_the_same_result_and_the_chosen_waves_accesses(arch):
    kernel = reverse(arch)
    plain, traced = np.zeros((2, 384), np.uint32)
    run = kernel.launch(3, 128, [traced, 380], trace=[(2, 1), 0])
    assert run == kernel.launch(3, 128, [plain, 380]) and (plain == traced).all()
    assert [(trace.workgroup, trace.wave) for trace in run.traces] == [
        ((2, 0, 0), 1),
        ((0, 0, 0), 0),
    ]
    accesses, size = run.trace.accesses, kernel.wave_size
    (store,) = accesses[(accesses["kind"] == "store") & (accesses["space"] == "global")]
    items = np.arange(size, min(2 * size, 124))
    assert store["lanes"] == 2 ** len(items) - 1
    assert store["values"][: len(items)].tolist() == (2000 + 127 - items).tolist()
    assert (store["addresses"][: len(items)] % 4096).tolist() == (4 * (256 + items)).tolist()
    at_store = run.trace.state(int(store["step"]))
    assert at_store.lds.view(np.uint32)[:128].tolist() == list(range(2000, 2128))
    assert at_store.source[1::2] == (7, "out[128 * group + i] = shared[127 - i];")
    assert not run.trace.state(0).lds.any()


def test_wide_flat_and_atomic_accesses_are_listed_by_dword():
    wave, data = wavesim.Wave(), np.arange(8, dtype=np.uint32)
    wave.exec, wave.v[0:1].u64, wave.v[6:7].u64 = 1, wave.map(data), 5 << 32 | 7
    program = "flat_load_b64 v[2:3], v[0:1] offset:8 \n global_atomic_add_u64 v[0:1], v[6:7], off"
    rows = wave.run(program, trace=True).trace.accesses
    assert rows[["step", "kind", "space", "size"]].tolist() == [
        *[(0, "load", "global", 4)] * 2,
        *[(1, "atomic", "global", 4)] * 2,
    ]
    assert (rows["addresses"][:, 0] - wave.map(data)).tolist() == [8, 12, 0, 4]
    assert rows["values"][:, 0].tolist() == [2, 3, 7, 5]


def test_states_of_a_batch_are_traced_apart():
    wave = wavesim.Wave(batch=3, lds_size=0)
    wave.s[0].u32 = [1, 3, 2]
    program = "again: s_sub_u32 s0, s0, 1 \n s_cmp_eq_u32 s0, 0 \n s_cbranch_scc0 again"
    traces = wave.run(program, trace=range(3)).traces
    assert [(trace.wave, len(trace)) for trace in traces] == [(0, 3), (1, 9), (2, 6)]
    assert traces[1].mix == {"s_sub_u32": 3, "s_cmp_eq_u32": 3, "s_cbranch_scc0": 3}


def test_a_wave_of_a_later_batch_is_found():
    trace = assembled(COUNT).launch((40, 30), 64, trace=((39, 29), 1)).trace
    assert (trace.workgroup, trace.wave, len(trace)) == ((39, 29, 0), 1, 14)
    assert trace.state(0).v[0].u32.tolist() == list(range(32, 64))


def test_a_fault_keeps_the_traces_and_the_wave_that_faulted():
    with pytest.raises(wavesim.MemoryFault) as caught:
        reverse().launch(2, 128, [np.zeros(200, np.uint32), 256], trace=True)
    error, state = caught.value, caught.value.state
    assert (state.workgroup, state.wave) == (error.workgroup, error.wave) == ((1, 0, 0), 2)
    assert (state.location, state.instruction) == (error.location, error.instruction)
    assert list(range(1063, 1031, -1)) in state.vgpr.T.tolist()
    assert not error.traces[0].state().done


@pytest.mark.parametrize("program", ["s_nop 0 \n .long 0xffffffff", "s_nop 0 \n x: s_branch x"])
def test_an_error_between_instructions_keeps_the_wave_too(program):
    with pytest.raises((wavesim.DecodeError, wavesim.StepLimitExceeded)) as caught:
        wavesim.Wave().run(program, trace=True, max_steps=5)
    assert caught.value.state.pc == caught.value.traces[0].state().pc == 4


def test_recording_stops_at_the_bound_and_the_run_goes_on(monkeypatch):
    monkeypatch.setattr(limits, "TRACE_BYTES", 1000)
    wave = wavesim.Wave()
    trace = wave.run("v_add_nc_u32 v0, 1, v0\n" * 50, trace=True).trace
    assert trace.truncated and 0 < len(trace) < 10 and wave.v[0].u32[0] == 50
    assert trace.state().v[0].u32[0] == len(trace) and not trace.state().done
    assert trace.last_write("v0", before=len(trace)).step == len(trace) - 1
    with pytest.raises(UsageError, match="truncated"):
        trace.last_write("v0")


@pytest.mark.parametrize(
    "chosen", [4, -1, "all", 1.0, (2, 0), (0, 2), (0, 0, 0), ((0, 1), 0), [True], range(10**30)]
)
def test_a_wave_that_is_not_in_the_launch_is_refused(chosen):
    with pytest.raises(UsageError):
        assembled(COUNT).launch(2, 64, trace=chosen)


def test_wrong_questions_are_refused_and_history_is_read_only():
    wave = wavesim.Wave()
    trace = wave.run("v_mov_b32 v0, 1", trace=True).trace
    for register in ("v256", "a0", "s106", "v[3:2]", "pc", 3):
        with pytest.raises(UsageError, match="not a register"):
            trace.last_write(register)
    with pytest.raises(UsageError, match="lane must be"):
        trace.last_write("v0", lane=32)
    with pytest.raises(UsageError, match="step must be"):
        trace.state(2)
    with pytest.raises(UsageError, match="trace=True"):
        _ = wave.run("s_nop 0", trace=False).trace
    assert not (trace.exec.flags.writeable or trace.state().vgpr.flags.writeable)


@pytest.mark.parametrize(
    ("arch", "program", "register"),
    [
        ("gfx1100", "v_movreld_b32 v1, 0", "v4"),
        ("gfx1100", "s_movreld_b32 s1, 0", "s4"),
        ("gfx942", "s_set_gpr_idx_on m0, gpr_idx(DST) \n v_mov_b32 v1, 0", "v4"),
    ],
)
def test_a_write_that_m0_selects_counts_though_it_changes_nothing(arch, program, register):
    wave = wavesim.Wave(arch=arch)
    wave.m0, wave.exec = 3, 0b10
    trace = wave.run(program, trace=True).trace
    assert trace.last_write(register, lane=1).step == len(trace) - 1
    assert trace.last_write(register[0] + "1") is trace.last_write("v4", lane=0) is None


def test_first_states_do_not_use_up_the_bound(monkeypatch):
    monkeypatch.setattr(limits, "TRACE_BYTES", 1000)
    traces = wavesim.Wave(batch=3).run("s_nop 0", trace=range(3)).traces
    assert [(len(trace), trace.truncated) for trace in traces] == [(1, False)] * 3


def test_setting_a_state_is_refused_rather_than_ignored():
    state = wavesim.Wave().run("s_nop 0", trace=True).trace.state()
    for owner, name in [(state, "exec"), (state.v[0], "u32"), (state.v[0:1], "u64")]:
        with pytest.raises(UsageError, match="read-only"):
            setattr(owner, name, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arch", "setup"),
    [
        ("gfx1030", ""),
        ("gfx1151", ""),
        ("gfx1201", ""),
        ("gfx950", ""),
        ("gfx950", "s_set_gpr_idx_on 3, gpr_idx(SRC0,SRC2,DST)"),
    ],
)
def test_a_trace_sees_all_that_each_instruction_writes(arch, setup):
    target, rng, ran = find_target(arch), np.random.default_rng(0), 0
    sampler = Sampler(load_tables(target, target.wave_size()), Random(arch), "vsai", 40)
    for mnemonic in sorted(coverage(target).all_modelled()):
        wave = wavesim.Wave(arch=arch, lds_size=1024)
        for state in wave.vgpr, wave.agpr, wave.sgpr:
            state[...] = rng.integers(0, 1000, state.shape, np.uint32)
        wave.m0, wave.exec = 0x2_0004, int(rng.integers(1 << wave.wave_size - 1))
        code = bytes(wavesim.assemble(setup, arch=arch)) + sampler.instruction(mnemonic).code
        with suppress(wavesim.ExecutionError):  # random operands often fault
            trace = wave.run(code, trace=True, max_steps=3).trace
            assert registers(trace.state()) == registers(wave), mnemonic
            ran += 1
    assert ran > 600
