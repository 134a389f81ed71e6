import copy
import pickle
from unittest import mock

import ml_dtypes
import numpy as np
import pytest

import wavesim
from wavesim.builder import v, v_add_f32


def test_a_new_wave_is_zeroed_with_exec_full():
    wave = wavesim.Wave(wave_size=64)
    assert (wave.vgpr.shape, wave.vgpr.dtype, wave.lds.shape) == ((64, 256), np.uint32, (65536,))
    assert not (wave.vgpr.any() or wave.sgpr.any() or wave.lds.any())
    assert (wave.exec, wave.vcc, wave.scc, wave.m0, wave.mode) == (2**64 - 1, 0, 0, 0, 0x3F0)


def test_arrays_taken_before_a_run_stay_live():
    wave = wavesim.Wave()
    vgpr, sgpr, lds, typed = wave.vgpr, wave.sgpr, wave.lds, wave.v[1].f32
    for value in (5, 6):
        vgpr[:, 0], sgpr[3] = 4, value
        wave.run("v_mov_b32 v1, s3\ns_mov_b32 s4, s3\nds_store_b8 v0, v1")
        assert (vgpr[9, 1], sgpr[4], lds[4], typed.view(np.uint32)[0]) == (value,) * 4


def test_registers_that_were_copied_do_not_share_memory_afterwards():
    wave = wavesim.Wave()
    wave.v[0].u32, wave.v[1].u32 = 1, 2
    wave.run("v_swap_b32 v0, v1\nv_mov_b32 v2, v0")
    wave.v[2].u32[3] = 9
    assert wave.vgpr[3, :3].tolist() == [2, 1, 9]


def test_a_typed_accessor_writes_through_or_is_read_only():
    wave = wavesim.Wave()
    wave.v[0].f32[2] = 1.0
    wave.v[1].f16x2[2, 1] = 1.0
    assert wave.vgpr[2, :2].tolist() == [0x3F800000, 0x3C000000]
    wave.v[2:3].f64 = 1.5
    assert wave.vgpr[0, 2:4].tolist() == [0, 0x3FF80000]
    with pytest.raises(ValueError, match="read-only"):
        wave.v[2:3].f64[0] = 2.0


def test_a_narrow_type_is_the_low_bits_and_a_long_range_gains_an_axis():
    wave = wavesim.Wave()
    wave.v[0].u32 = 0xAAAAAAAA
    wave.v[0].bf16 = np.array(1.0, ml_dtypes.bfloat16)
    wave.s[4].i32, wave.s[6:7].i64 = -2, -3
    wave.v[4:7].u32 = [1, 2, 3, 4]
    assert (wave.vgpr[0, 0], wave.s[4].i32, wave.s[4].u16) == (0xAAAA3F80, -2, 0xFFFE)
    assert wave.sgpr[6:8].tolist() == [0xFFFFFFFD, 0xFFFFFFFF]
    assert wave.v[4:7].u64[0].tolist() == [2 << 32 | 1, 4 << 32 | 3]


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (lambda w: setattr(w.v[0], "f32", np.arange(32.0)), TypeError),
        (lambda w: setattr(w.v[0], "u32", np.arange(32)), TypeError),
        (lambda w: setattr(w.v[0], "u32", 1.5), TypeError),
        (lambda w: setattr(w.v[0], "u8", 256), ValueError),
        (lambda w: setattr(w.v[0], "f32", [1.0, 2.0]), ValueError),
        (lambda w: setattr(w.v[0], "f64", 1.0), AttributeError),
        (lambda w: setattr(w.v[0], "float", 1.0), AttributeError),
        (lambda w: w.v.__setitem__(0, 1), TypeError),
        (lambda w: w.v[256], IndexError),
        (lambda w: w.v[3:2], IndexError),
        (lambda w: setattr(w, "exec", 1 << 32), ValueError),
        (lambda w: setattr(w, "scc", 2), ValueError),
        (lambda w: w.step(), ValueError),
        (lambda w: w.run("s_nop 0", max_steps=0), ValueError),
        (lambda w: w.run(wavesim.assemble("s_nop 0", wave_size=64)), ValueError),
        (lambda w: wavesim.Wave(batch=0), ValueError),
        (lambda w: wavesim.Wave(lds_size=1 << 20), ValueError),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(action, error):
    wave = wavesim.Wave()
    with pytest.raises(error) as caught:
        action(wave)
    assert isinstance(caught.value, wavesim.WavesimError)
    assert not wave.vgpr.any() and (wave.exec, wave.scc) == (0xFFFFFFFF, 0)


def test_a_misspelt_register_is_not_a_new_attribute():
    with pytest.raises(AttributeError):
        wavesim.Wave().exce = 1


def test_a_mask_is_a_number_or_a_bool_for_each_lane():
    wave = wavesim.Wave(wave_size=64)
    wave.exec, wave.vcc = np.arange(64) % 32 == 1, -1
    assert (wave.exec, wave.vcc) == (1 << 33 | 2, 2**64 - 1)


@pytest.mark.parametrize(
    "form", [str, wavesim.assemble, lambda text: bytes(wavesim.assemble(text)), None]
)
def test_text_programs_bytes_and_built_instructions_all_run(form):
    wave = wavesim.Wave()
    wave.v[1].f32 = np.arange(32, dtype=np.float32)
    run = wave.run(form("v_add_f32 v0, v1, v1") if form else [v_add_f32(v[0], v[1], v[1])])
    assert (wave.v[0].f32.tolist(), run.instructions) == ([2.0 * n for n in range(32)], 1)


def test_stepping_executes_one_instruction_at_a_time():
    wave, seen = wavesim.Wave(), []
    wave.load(
        "s_mov_b32 s0, 0x1234\ns_branch over\ns_mov_b32 s0, 1\nover: s_mov_b32 s0, 2\ns_endpgm"
    )
    while not wave.done:
        wave.step()
        seen.append((wave.pc, int(wave.sgpr[0])))
    assert seen == [(8, 0x1234), (16, 0x1234), (20, 2), (24, 2)]
    assert wave.step().instructions == 0


def test_a_barrier_signal_lasts_from_one_step_to_the_next():
    wave = wavesim.Wave(arch="gfx1201")
    wave.load("s_barrier_signal -1\ns_barrier_wait -1\ns_mov_b32 s0, 1\ns_barrier_wait -1")
    for _ in range(3):
        wave.step()
    assert wave.sgpr[0] == 1
    with pytest.raises(wavesim.Deadlock):
        wave.step()


def test_states_of_a_batch_step_along_their_own_paths():
    wave = wavesim.Wave(batch=2)
    wave.scc = [0, 1]
    wave.load("s_cbranch_scc1 1\ns_add_u32 s0, s0, 1\ns_add_u32 s0, s0, 2")
    wave.step(2)
    assert (wave.pc.tolist(), wave.sgpr[:, 0].tolist()) == ([8, 12], [1, 2])
    wave.run()
    assert (wave.pc, wave.sgpr[:, 0].tolist()) == (12, [3, 2])


def test_a_batch_has_its_own_lds_and_scratch_but_shares_mapped_arrays():
    wave, total = wavesim.Wave(batch=3, lds_size=4), np.zeros(1, np.uint32)
    wave.s[0:1].u64, wave.exec, wave.m0 = wave.map(total), [1, 3, 7], 5
    wave.run("""
        v_mov_b32 v1, 1
        ds_add_u32 v0, v1
        global_atomic_add_u32 v0, v1, s[0:1]
        v_mov_b32 v1, exec_lo
        scratch_store_b32 off, v1, off""")
    wave.run("scratch_load_b32 v2, off, off")
    assert (wave.lds[:, 0].tolist(), total[0], wave.m0.tolist()) == ([1, 2, 3], 6, [5] * 3)
    assert wave.vgpr.shape == (3, 32, 256) and wave.vgpr[:, 0, 2].tolist() == [1, 3, 7]


def test_mode_fields_have_the_registers_bits():
    assert wavesim.Mode() == 0x3F0
    assert wavesim.Mode(rounding="toward_zero") == 0x3FF
    assert wavesim.Mode(rounding_f32="toward_negative", denormals_f32="flush") == 0x3C2
    assert wavesim.Mode(0, denormals_f16_f64="flush_outputs", fp16_overflow=True) == 1 << 23 | 0x40
    assert wavesim.Mode(ieee=False, dx10_clamp=False) == 0x0F0
    with pytest.raises(wavesim.UsageError, match="toward_zero"):
        wavesim.Mode(rounding="truncate")


@pytest.mark.parametrize("bits", [0x3F0, 0x3FF, 0x0C1, 0x8003F0, 0x13F0])
def test_a_mode_prints_as_the_call_that_makes_it(bits):
    assert eval(repr(wavesim.Mode(bits)), {"Mode": wavesim.Mode}) == bits


def test_one_bool_sets_every_lane_of_a_mask():
    wave = wavesim.Wave()
    wave.exec, wave.vcc = False, True
    assert (wave.exec, wave.vcc) == (0, 0xFFFFFFFF)


def test_a_target_without_accumulation_registers_refuses_them():
    with pytest.raises(wavesim.UsageError, match="no accumulation registers"):
        wavesim.Wave().agpr = 1
    with pytest.raises(IndexError, match="has none"):
        wavesim.Wave().a[0]


@pytest.mark.parametrize(
    ("duplicate", "shares_arrays"),
    [(copy.copy, True), (copy.deepcopy, False), (lambda x: pickle.loads(pickle.dumps(x)), False)],
    ids=["copy", "deepcopy", "pickle"],
)
def test_a_copy_of_a_wave_goes_on_by_itself_with_its_arrays_still_aliased(duplicate, shares_arrays):
    wave, data = wavesim.Wave(), np.arange(6, dtype=np.uint32)
    wave.s[0:1].u64, wave.s[2:3].u64 = wave.map(data[:4]), wave.map(data[2:])
    wave.s[6:7].u64 = wave.map(np.frombuffer(bytes(4), np.uint8))
    wave.load("""
        global_load_b32 v1, v0, s[0:1] offset:4
        v_add_nc_u32 v1, 8, v1
        global_store_b32 v0, v1, s[0:1] offset:8
        global_load_u8 v2, v0, s[2:3]
        global_load_b32 v3, v0, s[2:3] offset:12""")
    wave.step()
    other = duplicate(wave)
    other.run()
    assert (other.vgpr[0, 1:4].tolist(), wave.vgpr[0, 1:4].tolist()) == ([9, 9, 5], [1, 0, 0])
    assert (other.done, wave.pc, data[2]) == (True, 8, 9 if shares_arrays else 2)
    with pytest.raises(wavesim.MemoryFault, match="read-only"):
        other.run("global_store_b32 v0, v1, s[6:7]")


def test_an_interrupted_wave_does_not_run_instructions_twice_unasked():
    wave = wavesim.Wave()
    interrupt = mock.patch("wavesim.machine.waves.Waves.load", side_effect=KeyboardInterrupt)
    with interrupt, pytest.raises(KeyboardInterrupt):
        wave.run("s_add_u32 s0, s0, 1\nds_load_b32 v0, v0")
    with pytest.raises(wavesim.UsageError, match="interrupted"):
        wave.step()
    wave.pc = 4
    wave.run()
    assert (wave.sgpr[0], wave.done) == (1, True)


def test_by_default_a_wave_has_all_the_lds_of_its_target():
    wave = wavesim.Wave(arch="gfx950")
    wave.v[0].u32 = 160 * 1024 - 4
    wave.run("ds_write_b32 v0, v0\nds_read_b32 v1, v0")
    assert wave.vgpr[0, 1] == 160 * 1024 - 4


def test_passing_the_default_scratch_is_a_fault_and_passing_a_given_size_is_not():
    text = "s_mov_b32 s0, 4096\nscratch_store_b32 off, v0, s0"
    with pytest.raises(wavesim.MemoryFault, match="larger scratch_size"):
        wavesim.Wave().run(text)
    assert wavesim.Wave(scratch_size=4096).run(text).instructions == 2
