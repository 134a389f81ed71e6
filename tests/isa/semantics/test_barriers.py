"""Named barriers, a cluster's barrier, and barriers in LDS."""

import numpy as np
import pytest

import wavesim
from wavesim.machine.hooks import Observer
from wavesim.runtime.dispatch import run_dispatch

with_named = pytest.mark.parametrize("arch", ["gfx1201", "gfx1250"])
SYNC = "s_barrier_signal -1; s_barrier_wait -1"
# A few turns of the scheduler, so that every other wave goes as far as it can.
DAWDLE = "s_mov_b32 s9, 40; dawdle: s_sleep 1; s_sub_co_u32 s9, s9, 1; s_cmp_lg_u32 s9, 0; "
DAWDLE += "s_cbranch_scc1 dawdle"


def kernel(body, arch="gfx1250", granules=1):
    """s4 is the wave's number and s7 its workgroup's. What each leaves in s5 is stored."""
    in_cluster = """
        s_getreg_b32 s8, hwreg(HW_REG_IB_STS2, 21, 4); s_bfe_u32 s9, ttmp6, 0x40018
        s_add_co_u32 s9, s9, 1; s_mul_i32 s7, s7, s9; s_add_co_u32 s7, s7, s8"""
    text = f"""
      k:
        s_load_b96 s[0:2], s[0:1], 0; s_wait_kmcnt 0
        s_bfe_u32 s4, ttmp8, 0x50019; s_mov_b32 s7, ttmp9; s_mov_b32 s5, 0; v_mov_b32 v3, 0
        {in_cluster * (arch == "gfx1250")}
        s_mul_i32 s6, s7, s2; s_add_co_u32 s6, s6, s4; s_lshl_b32 s6, s6, 2
        {body}
      done:
        s_wait_kmcnt 0; s_mov_b32 exec_lo, 1; v_mov_b32 v1, s6; v_mov_b32 v2, s5
        global_store_b32 v1, v2, s[0:1]
        s_endpgm
      .amdhsa_kernel k
        .amdhsa_next_free_vgpr 8; .amdhsa_next_free_sgpr 16; .amdhsa_wavefront_size32 1
        .amdhsa_user_sgpr_kernarg_segment_ptr 1; .amdhsa_group_segment_fixed_size 64
        {f".amdhsa_named_barrier_count {granules}" * (arch == "gfx1250")}
      .end_amdhsa_kernel"""
    return wavesim.load(text.replace(";", "\n").encode(), arch=arch)["k"]


def launch(body, waves, arch="gfx1250", groups=2, granules=1, **options):
    out = np.zeros((groups, waves), np.uint32)
    kernel(body, arch, granules).launch(groups, 32 * waves, [out, np.uint32(waves)], **options)
    return out.tolist()


def barrier(number, members=0):
    return f"s_mov_b32 m0, {members << 16 | number}"


def only(wave, label="done"):
    return f"s_cmp_eq_u32 s4, {wave}; s_cbranch_scc0 {label}"


READ = "ds_load_b32 v4, v3; s_wait_dscnt 0; v_readfirstlane_b32 s5, v4"
SCC = "s_wait_kmcnt 0; s_cselect_b32 s5, 1, 0"


@with_named
def test_a_named_barrier_holds_its_members_and_no_others(arch):
    body = f"""
        {barrier(2, 2)}; s_barrier_init m0; {SYNC}
        {only(0, "second")}; s_barrier_join 2; s_barrier_signal 2; s_barrier_wait 1; {READ}
        s_branch done
      second: {only(1, "third")}; s_barrier_wait 1; {READ}; s_branch done
      third: {DAWDLE}; v_add_nc_u32 v4, s7, 5; ds_store_b32 v3, v4; s_barrier_signal 2"""
    assert launch(body, 3, arch) == [[5, 0, 0], [6, 0, 0]]


@with_named
def test_pairs_of_waves_take_turns_at_their_own_barriers(arch):
    """Each adds its partner's word to its own, three times."""
    meet = "s_barrier_signal m0; s_barrier_wait 1"
    body = f"""
        s_lshr_b32 s8, s4, 1; s_add_co_u32 m0, s8, 0x20001; s_barrier_join m0; {SYNC}
        v_lshlrev_b32 v3, 2, s4; v_xor_b32 v6, 4, v3; v_mov_b32 v5, s4; s_mov_b32 s10, 3
      again:
        ds_store_b32 v3, v5; {meet}; ds_load_b32 v4, v6; s_wait_dscnt 0; {meet}
        v_add_nc_u32 v5, v5, v4
        s_bitcmp1_b32 s4, 0; s_cbranch_scc1 slow
      next:
        s_sub_co_u32 s10, s10, 1; s_cmp_lg_u32 s10, 0; s_cbranch_scc1 again
        v_readfirstlane_b32 s5, v5; s_branch done
      slow: {DAWDLE}; s_branch next"""
    assert launch(body, 8, arch) == [[4, 4, 20, 20, 36, 36, 52, 52]] * 2


def test_named_barriers_are_a_guess_where_the_manual_has_none():
    for arch, guesses in ("gfx1201", {"s_barrier_join"}), ("gfx1250", set()):
        arguments = [np.zeros(2, np.uint32), np.uint32(2)]
        run = kernel(f"s_barrier_join 1; {SYNC}", arch).launch(1, 64, arguments)
        assert run.approximate == guesses


@with_named
def test_one_signal_of_each_phase_is_the_first(arch):
    assert (
        launch(f"{barrier(1, 3)}; s_barrier_signal_isfirst m0; {SCC}", 6, arch)[1] == [1, 0, 0] * 2
    )


@with_named
def test_the_state_counts_members_and_signals(arch):
    body = f"{barrier(3, 5)}; s_barrier_signal m0; {SYNC}; s_get_barrier_state s5, 3"
    state = (arch == "gfx1250") << 24 | 2 << 16 | 5 << 4 | 1
    assert launch(body, 2, arch) == [[state] * 2] * 2


@with_named
def test_a_wave_that_leaves_is_not_waited_for_and_the_last_is_told(arch):
    body = f"""
        {barrier(1, 3)}; s_barrier_init m0; s_barrier_join m0; {SYNC}
        {only(0, "leave")}; s_barrier_signal 1; s_barrier_wait 1
      leave: s_barrier_leave; {SCC}"""
    assert launch(body, 3, arch) == [[1, 0, 0]] * 2


def test_state_priv_shows_what_a_wave_has_joined_and_could_pass():
    body = f"""{barrier(4, 2)}; s_barrier_join m0; s_barrier_signal m0; s_barrier_signal -1
        s_getreg_b32 s5, hwreg(HW_REG_WAVE_STATE_PRIV, 0, 9)"""
    assert launch(body, 2) == [[4 << 4 | 1 << 3 | 1 << 2] * 2] * 2


@pytest.mark.parametrize(
    ("number", "waves", "granules"), [(0, 2, 1), (5, 2, 1), (1, 2, 0), (1, 1, 1), (17, 2, 7)]
)
def test_a_barrier_that_does_not_exist_does_nothing(number, waves, granules):
    body = f"""{barrier(number, 9)}; s_barrier_init m0; s_barrier_join m0; s_wakeup_barrier m0
        s_cmp_eq_u32 0, 1; s_barrier_signal_isfirst m0; s_barrier_wait 1; {SCC}"""
    assert launch(body, waves, granules=granules) == [[0] * waves] * 2


@with_named
def test_a_lone_wave_keeps_scc_as_compilers_expect(arch):
    assert launch(f"s_cmp_eq_u32 0, 0; s_barrier_signal_isfirst -1; {SCC}", 1, arch) == [[1]] * 2


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("s_barrier_join 2; s_barrier_signal 2", "named barrier 2, which has no members"),
        (f"{barrier(1, 4)}; s_barrier_join m0; s_barrier_signal m0", "has 3 of the 4 signals"),
        (f"{barrier(1, 3)}; s_barrier_signal m0; s_barrier_join m0", "has 0 of the 3 signals"),
        (f"{barrier(1, 3)}; s_barrier_join m0; {only(1)}; s_barrier_signal m0", "has 1 of the 3"),
    ],
    ids=["never set up", "too many members", "joined too late", "others end without leaving"],
)
def test_a_named_barrier_that_cannot_complete_is_a_deadlock(body, message):
    with pytest.raises(wavesim.Deadlock, match=message) as caught:
        launch(f"{body}; s_barrier_wait 1; {SYNC}", 3)
    assert (caught.value.workgroup, caught.value.instruction) == ((0, 0, 0), "s_barrier_wait 1")


def test_polling_for_a_wave_that_waits_at_a_named_barrier_is_a_deadlock():
    body = f"""{only(0, "spin")}; {barrier(1, 2)}; s_barrier_join m0; s_barrier_signal m0
        s_barrier_wait 1; v_mov_b32 v4, 1; ds_store_b32 v3, v4; s_branch done
      spin: s_sleep 1; {READ}; s_cmp_eq_u32 s5, 0; s_cbranch_scc1 spin"""
    with pytest.raises(wavesim.Deadlock, match="of LDS, which nothing"):
        launch(body, 2)


def test_a_poll_that_also_signals_a_named_barrier_is_left_to_run():
    body = f"""{barrier(1, 120)}; s_barrier_join m0; {only(0, "spin")}
        s_barrier_wait 1; v_mov_b32 v4, 1; ds_store_b32 v3, v4; s_branch done
      spin: s_barrier_signal m0; .rept 4; s_sleep 1; s_branch 0; .endr
        {READ}; s_cmp_eq_u32 s5, 0; s_cbranch_scc1 spin"""
    assert launch(body, 2) == [[0, 1]] * 2


@pytest.mark.parametrize(("arch", "number"), [("gfx1201", -3), ("gfx1250", -5)])
@pytest.mark.parametrize("mnemonic", ["s_barrier_signal", "s_barrier_wait"])
def test_other_numbers_are_refused(arch, number, mnemonic):
    with pytest.raises(wavesim.UnsupportedInstruction, match="no barrier with this number"):
        launch(f"{mnemonic} {number}", 2, arch)


# Clusters

SIGNAL_CLUSTER = f"{SYNC}; {only(0, 'wait')}; s_barrier_signal -3; wait:"


def test_a_clusters_barrier_holds_every_wave_until_each_workgroup_signals():
    """The last of each four counts up late, in its second wave's word. The others read that."""
    body = f"""
        s_or_b32 s10, s7, 3; v_lshl_add_u32 v5, s10, 3, 4
        s_cmp_eq_u32 s10, s7; s_cbranch_scc0 meet
        {DAWDLE}; s_mov_b32 s5, s7; v_mov_b32 v4, s7; global_store_b32 v5, v4, s[0:1]
      meet: {SIGNAL_CLUSTER}; s_barrier_wait -3
        global_load_b32 v4, v5, s[0:1]; v_readfirstlane_b32 s5, v4"""
    assert launch(body, 2, groups=8, cluster=4) == [[3, 3]] * 4 + [[7, 7]] * 4


def test_a_workgroup_that_has_ended_is_not_waited_for():
    body = f"""s_cmp_eq_u32 s7, 1; s_cbranch_scc1 late
        {SIGNAL_CLUSTER}; s_barrier_wait -3; s_get_barrier_state s5, -3; s_branch done
      late: {DAWDLE}"""
    state = 1 << 24 | 2 << 4 | 1
    assert launch(body, 2, groups=3, cluster=3) == [[state] * 2, [0, 0], [state] * 2]


def test_one_workgroup_of_each_cluster_is_first():
    body = f"s_barrier_signal_isfirst -3; s_barrier_wait -3; {SCC}"
    assert launch(body, 1, groups=4, cluster=2) == [[1], [0]] * 2


def test_without_clusters_their_barrier_does_nothing():
    assert launch("s_barrier_wait -3; s_barrier_wait -4; s_mov_b32 s5, 1", 2) == [[1, 1]] * 2


def test_a_workgroup_that_only_waits_is_a_deadlock():
    body = "s_cmp_eq_u32 s7, 3; s_cbranch_scc1 wait; s_barrier_signal -3; wait: s_barrier_wait -3"
    with pytest.raises(wavesim.Deadlock, match="cluster's barrier, which has 1 of the 2") as caught:
        launch(body, 1, groups=4, cluster=2)
    assert caught.value.workgroup == (2, 0, 0)


def test_observers_learn_which_waves_a_barrier_joins():
    class Joins(Observer):
        def signalled(self, waves, phases):
            for slot, number in zip(waves.slots.tolist(), phases.numbers.tolist(), strict=True):
                signallers.setdefault((phases.kind, number), []).append(slot)

        def released(self, waves, phases):
            for slot, number in zip(waves.slots.tolist(), phases.numbers.tolist(), strict=True):
                joined.setdefault(slot, []).append(sorted(signallers[phases.kind, number]))

    pair = "s_barrier_signal m0; s_barrier_wait 1"
    body = f"""s_lshr_b32 s8, s4, 1; s_add_co_u32 m0, s8, 0x20001; s_barrier_join m0
        {pair}; {pair}; {SIGNAL_CLUSTER}; s_barrier_wait -3"""
    signallers, joined, loaded = {}, {}, kernel(body)
    arguments = [np.zeros(16, np.uint32), np.uint32(4)]
    dispatch, space = loaded._prepare(4, 128, arguments, None, None, 2)
    run_dispatch(dispatch, loaded._code, space, max_steps=None, observers=[Joins()])
    assert joined[1] == [[0, 1], [0, 1], [0, 1, 2, 3], [0, 4]]
    assert joined[14] == [[14, 15], [14, 15], [12, 13, 14, 15], [8, 12]]


# In LDS


def arrivals(word, counts):
    """What each finds, and what the last leaves."""
    found = []
    for count in counts:
        found.append(word)
        start, phase, pending = word >> 32 & 0xFFFF, word >> 29 & 7, word % 2**29 - count
        if pending < 0:
            phase, pending = (phase - 1) % 8, start
        word = word >> 32 << 32 | phase << 29 | pending
    return found, word


@pytest.mark.parametrize("word", [0, 4 << 32 | 4, 40 << 32 | 5 << 29 | 2, 0xAB0009 << 32 | 100])
def test_arrivals_count_down_and_change_the_phase(word):
    wave, counts = wavesim.Wave(arch="gfx1250", lds_size=64), [n % 3 for n in range(32)]
    words = wave.lds.view(np.uint64)
    words[2:4], wave.v[2].u32 = word, counts
    wave.run("""ds_atomic_barrier_arrive_rtn_b64 v[4:5], v0, v[2:3] offset:16
        s_mov_b32 exec_lo, 0x7f
        ds_atomic_async_barrier_arrive_b64 v0 offset:24""")
    assert (wave.v[4:5].u64.tolist(), words[2]) == arrivals(word, counts)
    assert words[3] == arrivals(word, [1] * 7)[1]


def test_waves_poll_for_the_phase_until_all_have_arrived():
    body = f"""
        v_mov_b32 v4, 2; v_mov_b32 v5, 2; ds_store_b64 v3, v[4:5] offset:8; {SYNC}
        s_mov_b32 exec_lo, 1; s_cmp_eq_u32 s4, 2; s_cbranch_scc0 arrive
        {DAWDLE}; v_mov_b32 v4, 9; ds_store_b32 v3, v4
      arrive: v_mov_b32 v4, 1; ds_atomic_barrier_arrive_rtn_b64 v[4:5], v3, v[4:5] offset:8
      spin: s_monitor_sleep 1; ds_load_b32 v4, v3 offset:8; v_readfirstlane_b32 s8, v4
        s_bitcmp1_b32 s8, 29; s_cbranch_scc0 spin; {READ}"""
    assert launch(body, 3) == [[9] * 3] * 2
    with pytest.raises(wavesim.Deadlock, match="of LDS, which nothing"):
        launch(body, 2)
