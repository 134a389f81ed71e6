"""Branches, EXEC, barriers, hardware registers, traps, and what does nothing or is refused."""

import re

import numpy as np
import pytest

import wavesim
from tests.compiler.programs import random_wave, state
from tests.isa.semantics.integer_models import ANY_LOGIC, LOGIC
from tests.isa.semantics.targets import ARCHS, MACHINES, archs_with, for_each, mnemonics
from wavesim.isa.targets import TARGETS
from wavesim.toolchain.asm.examples import example_instruction

every_arch = pytest.mark.parametrize("arch", ARCHS)


def example(arch, mnemonic):
    return bytes(example_instruction(mnemonic, TARGETS[arch]))


def widest(arch, **options):
    return wavesim.Wave(arch=arch, wave_size=max(TARGETS[arch].wave_sizes), **options)


@for_each(rf"s_({ANY_LOGIC})_(save|wr)exec_b\d+")
def test_logic_on_exec_saves_the_old_mask_or_the_new(arch, mnemonic):
    name, kind, bits = re.fullmatch(r"s_(\w+)_(save|wr)exec_b(\d+)", mnemonic).groups()
    pairs = [(0xFF00FF00_0F0F0F0F, 0xF0F0F0F0_00FF00FF), (0, 0), (2**64 - 1, 0), (2**64 - 1,) * 2]
    wave, limit = widest(arch, batch=4), 2 ** int(bits)
    wave.s[2:3].u64, wave.s[4:5].u64 = map(list, zip(*pairs, strict=True))
    operands = "s0, s2" if bits == "32" else "s[0:1], s[2:3]"
    wave.run(f"s_mov_b64 exec, s[4:5]\n{mnemonic} {operands}\ns_mov_b64 s[4:5], exec")
    new = [LOGIC[name](a, old) % limit for a, old in pairs]
    assert wave.s[4:5].u64.tolist() == [
        old - old % limit + n for (_, old), n in zip(pairs, new, strict=True)
    ]
    assert wave.s[0:1].u64.tolist() == (new if kind == "wr" else [old % limit for _, old in pairs])
    assert wave.scc.tolist() == [n != 0 for n in new]


TAKEN = {"s_branch": [1, 1, 1], "scc0": [1, 0, 1], "scc1": [0, 1, 0]}
TAKEN |= {"vccz": [0, 1, 0], "vccnz": [1, 0, 1], "execz": [1, 0, 0], "execnz": [0, 1, 1]}


@for_each(r"s_branch|s_cbranch_(scc.|vccn?z|execn?z|cdbg\w+)")
def test_each_wave_branches_on_its_own_condition(arch, mnemonic):
    wave = widest(arch, batch=3)
    top = 1 << wave.wave_size - 1
    wave.scc, wave.vcc, wave.exec = [0, 1, 0], [1, 0, top], [0, top >> 23, 1]
    wave.run(f"{mnemonic} over\ns_mov_b32 s0, 1\nover:")
    assert (1 - wave.sgpr[:, 0]).tolist() == TAKEN.get(mnemonic.replace("s_cbranch_", ""), [0] * 3)


def test_wave32_branches_ignore_the_high_word_of_vcc():
    wave = wavesim.Wave()
    wave.run("s_mov_b32 vcc_hi, 1\ns_cbranch_vccz over\ns_mov_b32 s0, 1\nover:")
    assert wave.sgpr[0] == 0


@every_arch
def test_calls_save_the_address_after_them(arch):
    wave = wavesim.Wave(arch=arch)
    wave.run("""
        s_getpc_b64 s[0:1]
        s_call_b64 s[2:3], first
        s_swappc_b64 s[4:5], s[4:5]
        s_endpgm
      first:
        s_swappc_b64 s[4:5], s[2:3]
        s_mov_b32 s9, 1
        s_setpc_b64 s[4:5]""")
    assert (wave.s[2:5].u64 - wave.s[0:1].u64).tolist() == [4, 8]
    assert (wave.pc, wave.sgpr[9]) == (16, 1)


@archs_with("s_add_pc_i64")
@pytest.mark.parametrize("distance", ["8", "lit(8)", "lit64(8)", "s[2:3]"])
def test_add_pc_counts_bytes_from_the_next_instruction(arch, distance):
    wave = wavesim.Wave(arch=arch)
    wave.s[2:3].u64 = 8
    wave.run(f"s_add_pc_i64 {distance}\ns_mov_b32 s0, 1\ns_endpgm\ns_add_pc_i64 lit64(-20)")
    assert wave.sgpr[0] == 1


@for_each(r"s_endpgm\w*|s_setkill")
def test_nothing_runs_after_the_end(arch, mnemonic):
    wave = wavesim.Wave(arch=arch)
    run = wave.run(mnemonic + " 1" * (mnemonic == "s_setkill") + "\ns_mov_b32 s0, 1")
    assert (run.instructions, wave.sgpr[0], wave.done) == (1, 0, True)


NOTHING = (
    r"[sv]_nop|ds_nop|s_waitcnt\w*|s_wait_\w+|s_delay_alu|s_clause|s_setprio\w*|s_version"
    r"|s_wakeup\w*|s_monitor_sleep"
    r"|s_\w*inst_prefetch\w*|s_(inc|dec)perflevel|s_ttracedata\w*|s_[id]cache_inv|s_gl1_inv"
    r"|s_atc_probe\w*|buffer_gl._inv|v_pipeflush|v_clrexcp|s_sleep\w*|s_sethalt|s_setkill"
)


@for_each(NOTHING)
def test_waits_and_hints_change_nothing(arch, mnemonic):
    wave = random_wave(0, arch, TARGETS[arch].wave_sizes[0], 1)
    before = {name: array.copy() for name, array in state(wave).items() if name != "offsets"}
    assert wave.run(example(arch, mnemonic) * 2).instructions == 2
    assert all(np.array_equal(state(wave)[name], array) for name, array in before.items())


@for_each(r"s_trap|s_sethalt|s_sendmsghalt|s_code_end|v_illegal")
def test_traps_and_halts_raise_at_their_instruction(arch, mnemonic):
    text = mnemonic if mnemonic in ("s_code_end", "v_illegal") else f"{mnemonic} 1"
    with pytest.raises(wavesim.Trap) as caught:
        wavesim.Wave(arch=arch).run(f"s_nop 0\n{text}")
    assert (caught.value.location, caught.value.code) == ("0x4", int(text.endswith("1")))


@every_arch
def test_only_the_message_that_frees_registers_can_be_sent(arch):
    wave = wavesim.Wave(arch=arch)
    if arch.startswith(("gfx11", "gfx12")):
        assert wave.run("s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)").instructions == 1
    with pytest.raises(wavesim.UnsupportedInstruction, match="s_sendmsg"):
        wave.run("s_sendmsg sendmsg(MSG_INTERRUPT)")


@pytest.mark.parametrize(
    "mnemonic", ["image_load", "image_bvh_intersect_ray", "exp", "v_interp_p2_f32", "ds_gws_init"]
)
def test_graphics_instructions_are_refused_by_name(mnemonic):
    with pytest.raises(wavesim.UnsupportedInstruction) as caught:
        wavesim.Wave().run(example("gfx1100", mnemonic))
    assert caught.value.mnemonic == mnemonic


@every_arch
def test_setreg_changes_a_field_of_mode_at_once(arch):
    wave = wavesim.Wave(arch=arch, batch=2)
    wave.mode, wave.s[0].u32, wave.v[0].f32 = 0x0F0, [0xFD, 0], 2.0**-30
    wave.run("""
        s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s0
        v_add_f32 v1, 1.0, v0
        s_setreg_imm32_b32 hwreg(HW_REG_MODE, 5, 2), 0
        s_getreg_b32 s1, hwreg(HW_REG_MODE, 4, 4)""")
    assert wave.v[1].u32[:, 0].tolist() == [0x3F800001, 0x3F800000]
    assert (wave.mode.tolist(), wave.sgpr[:, 1].tolist()) == ([0x91, 0x90], [9, 9])


@archs_with("s_round_mode")
def test_round_and_denorm_mode_set_their_fields(arch):
    wave = wavesim.Wave(arch=arch)
    wave.mode = 0x8000F0
    wave.run("s_round_mode 9\ns_denorm_mode 3")
    assert wave.mode == 0x800039


def test_status_and_apertures_can_be_read_but_exception_flags_cannot():
    wave = wavesim.Wave()
    wave.scc = 1
    wave.run("""
        s_getreg_b32 s0, hwreg(HW_REG_STATUS, 0, 12)
        s_getreg_b32 s1, hwreg(HW_REG_SH_MEM_BASES, 16, 16)
        s_mov_b64 s[2:3], src_shared_base""")
    assert (wave.sgpr[0], int(wave.sgpr[1]) << 48) == (0x401, wave.s[2:3].u64)
    with pytest.raises(wavesim.UnsupportedInstruction, match="exception flags"):
        wave.run("s_getreg_b32 s0, hwreg(HW_REG_TRAPSTS)")


CLOCKS = {
    "s_memtime": "s[0:1]",
    "s_memrealtime": "s[0:1]",
    "s_get_shader_cycles_u64": "s[0:1]",
    "s_sendmsg_rtn_b32": "s0, sendmsg(MSG_RTN_GET_REALTIME)",
    "s_sendmsg_rtn_b64": "s[0:1], sendmsg(MSG_RTN_GET_REALTIME)",
    "s_getreg_b32": "s0, hwreg(29)",
}


@pytest.mark.parametrize(
    ("arch", "mnemonic"),
    [(a, m) for a in ARCHS for m in mnemonics(a, "|".join(CLOCKS)) if a[3] + m != "9s_getreg_b32"],
)
def test_a_clock_counts_the_instructions_of_its_wave(arch, mnemonic):
    wave = wavesim.Wave(arch=arch, batch=2)
    wave.scc = [0, 1]
    wave.run("s_nop 0")
    wave.run(f"s_cbranch_scc1 over\ns_nop 0\ns_nop 0\nover: {mnemonic} {CLOCKS[mnemonic]}")
    assert wave.sgpr[:, 0].tolist() == [4, 2]


def launch(arch, body, waves):
    """Two workgroups. s4 starts as the wave's number, and what each leaves in s5 is returned."""
    size = TARGETS[arch].wave_sizes[0]
    group = "ttmp9" if arch.startswith("gfx12") else "s2"
    text = f"""
      k:
        s_load_dwordx2 s[0:1], s[0:1], 0
        v_readfirstlane_b32 s4, v0
        s_lshr_b32 s4, s4, {size.bit_length() - 1}
        s_mul_i32 s6, {group}, {waves}
        s_add_u32 s6, s6, s4
        s_lshl_b32 s6, s6, 2
        {body}
        v_mov_b32 v1, s6
        v_mov_b32 v2, s5
        global_store_dword v1, v2, s[0:1]
        s_endpgm
      .amdhsa_kernel k
        .amdhsa_next_free_vgpr 8
        .amdhsa_next_free_sgpr 16
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_group_segment_fixed_size 4
        {".amdhsa_accum_offset 8" * TARGETS[arch].unified_vgprs}
        {".amdhsa_wavefront_size32 1" * (size == 32)}
      .end_amdhsa_kernel"""
    out = np.zeros((2, waves), np.uint32)
    wavesim.load(text.encode(), arch=arch)["k"].launch(2, waves * size, [out], max_steps=1000)
    return out.tolist()


@every_arch
def test_a_barrier_holds_a_wave_until_a_later_one_arrives(arch):
    barrier = "s_barrier_signal -1\ns_barrier_wait -1" if arch[3:5] == "12" else "s_barrier"
    body = f"""
        v_mov_b32 v3, 0
        s_cmp_eq_u32 s4, 1
        s_cbranch_scc1 writer
        {barrier}
        ds_read_b32 v3, v3
        v_readfirstlane_b32 s5, v3
        s_branch done
      writer:
        v_mov_b32 v4, s6
        ds_write_b32 v3, v4
        {barrier}
      done:"""
    assert launch(arch, body, 2) == [[4, 0], [12, 0]]


def test_one_wave_of_each_workgroup_is_first_at_a_split_barrier():
    body = "s_barrier_signal_isfirst -1\ns_cselect_b32 s5, 1, 0\ns_barrier_wait -1"
    assert [sum(group) for group in launch("gfx1201", body, 3)] == [1, 1]


def test_the_barriers_state_counts_members_and_arrivals():
    body = """
        s_cmp_eq_u32 s4, 0
        s_cbranch_scc0 late
        s_barrier_signal -1
        s_get_barrier_state s5, -1
        s_branch wait
      late:
        s_barrier_signal -1
      wait:
        s_barrier_wait -1"""
    assert launch("gfx1201", body, 3) == [[1 << 16 | 3 << 4 | 1, 0, 0]] * 2


def test_the_trap_handlers_barrier_is_ignored():
    body = "s_barrier_signal -2\ns_barrier_wait -2\ns_barrier_wait -2\ns_mov_b32 s5, 7"
    assert launch("gfx1201", body, 2) == [[7, 7]] * 2


def test_waiting_at_a_barrier_that_nobody_signals_is_a_deadlock():
    with pytest.raises(wavesim.Deadlock, match="never signal"):
        launch("gfx1201", "s_barrier_wait -1", 2)


@archs_with("s_subvector_loop_begin")
def test_a_subvector_loop_runs_once_for_each_half_that_has_lanes(arch):
    wave, masks = widest(arch, batch=4), [0, 5, 6 << 32, 7 << 32 | 9]
    wave.exec = masks
    wave.run("""
        s_subvector_loop_begin s0, done
      body:
        s_add_u32 s1, s1, 1
        v_mov_b32 v0, s1
        s_subvector_loop_end s0, body
      done:""")
    assert (wave.exec.tolist(), wave.sgpr[:, 1].tolist()) == (masks, [0, 1, 1, 2])
    assert wave.v[0].u32[3, [0, 1, 32]].tolist() == [1, 0, 2]


@for_each(r"s_cbranch_._fork")
def test_a_fork_runs_the_smaller_side_first_and_then_the_other(arch, mnemonic):
    wave, masks = widest(arch, batch=4), [0, 2**64 - 1, 1, 2**64 - 2]
    wave.s[20:21].u64 = masks
    wave.run(f"""
        s_getpc_b64 s[22:23]
      here:
        s_add_u32 s22, s22, taken - here
        s_getreg_b32 s24, hwreg(HW_REG_MODE, 29, 3)
        {mnemonic} s[20:21], {"s[22:23]" if "_g_" in mnemonic else "taken"}
        s_add_u32 s25, s25, 1
        v_mov_b32 v0, s25
        s_branch join
      taken:
        s_add_u32 s25, s25, 1
        v_add_u32 v0, s25, v1
        v_add_u32 v0, 10, v0
      join:
        s_cbranch_join s24""")
    assert wave.v[0].u32[:, :2].tolist() == [[1, 1], [11, 11], [11, 2], [1, 12]]


@archs_with("s_setvskip")
def test_vskip_skips_vector_instructions_only(arch):
    wave = widest(arch)
    wave.run("s_setvskip 2, 1\nv_mov_b32 v0, 1\ns_mov_b32 s0, 1\ns_setvskip 2, 0\nv_mov_b32 v1, 1")
    assert (wave.vgpr[0, :2].tolist(), wave.sgpr[0]) == ([0, 1], 1)


@pytest.mark.parametrize(("arch", "size"), MACHINES)
def test_scc_can_be_read_as_an_operand(arch, size):
    wave = wavesim.Wave(arch=arch, wave_size=size, batch=2)
    wave.scc = [1, 0]
    wave.run("s_mov_b32 s0, src_scc")
    assert wave.sgpr[:, 0].tolist() == [1, 0]


@every_arch
def test_a_write_to_a_trap_register_is_dropped_along_with_its_scc(arch):
    wave = widest(arch)
    wave.sgpr[:6] = 9
    mask = "ttmp[2:3]" if wave.wave_size == 64 else "ttmp2"
    wave.run(f"""
        s_or_b32 ttmp0, 5, 2
        s_cselect_b32 s0, 1, 0
        v_readfirstlane_b32 ttmp1, v0
        v_cmp_eq_u32 {mask}, v0, v0
        s_and_saveexec_b64 ttmp[14:15], 3
        s_or_b64 s[2:3], ttmp[0:1], ttmp[2:3]
        s_mov_b64 s[4:5], ttmp[14:15]""")
    assert (wave.sgpr[:6].tolist(), wave.exec) == ([0, 9, 0, 0, 0, 0], 3)
