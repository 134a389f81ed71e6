"""Waves must not touch what others change, unless a barrier or atomics order them."""

from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wavesim
from tests.llvm_tools import build
from tests.observers.checks.kernels import blamed, findings, kernel

SWAP, BARRIER = "v_xor_b32 v3, 128, v1;", "s_waitcnt 0; s_waitcnt_vscnt null, 0; s_barrier;"
OWN = {"store": "ds_store_b32 v1, v0", "load": "ds_load_b32 v2, v1", "atomic": "ds_add_u32 v1, v0"}
GLOBAL = {
    "store": "global_store_b32 v1, v0, s[4:5]",
    "load": "global_load_b32 v2, v1, s[4:5]",
    "atomic": "global_atomic_add_u32 v1, v0, s[4:5]",
}


@pytest.fixture(autouse=True, scope="module", params=[-1 << 30, 64 << 20], ids=["thinned", "kept"])
def queue_bytes(request):
    """No verdict may depend on when the log is thinned out."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wavesim.limits, "CHECK_QUEUE_BYTES", request.param)
        yield


@pytest.mark.parametrize("forms", [OWN, GLOBAL], ids=["lds", "global"])
@pytest.mark.parametrize("first", OWN)
@pytest.mark.parametrize("second", OWN)
def test_two_waves_conflict_unless_both_load_or_both_are_atomic(forms, first, second):
    a, b = forms[first], forms[second].replace("v1", "v3")
    race = [] if first == second != "store" else [("races", b.split()[0], a.split()[0])]
    assert blamed(f"{SWAP}{a};{b}", "races", block=64) == race
    assert not blamed(f"{SWAP}{a};{BARRIER}{b}", "races", block=64)
    assert not blamed(f"{a};{forms[second]}", "races", block=64)


def test_a_race_names_both_waves_their_lanes_and_the_address():
    text = "ds_store_b32 v1, v0; ds_load_b32 v2, v1 offset:8"
    (finding,) = findings(text, "races", grid=3, block=64)
    assert (finding.workgroup, finding.wave, finding.lanes) == ((0, 0, 0), 0, (30, 31))
    assert (finding.other.wave, finding.other.lanes) == (1, (0, 1))
    assert (finding.space, finding.address) == ("lds", 128)


def test_one_instruction_may_store_one_value_from_several_waves():
    start, store = "v_mov_b32 v3, 0; v_lshrrev_b32 v4, 5, v0;", "ds_store_b32 v3, v{};"
    assert not blamed(start + store.format(3), block=64)
    assert blamed(start + store.format(4), block=64)


def test_two_instructions_may_store_one_value_only_if_it_is_a_constant():
    text = "v_mov_b32 v3, 0; {}; ds_store_b32 v3, v4; ds_store_b32 v3, v4"
    assert not blamed(text.format("v_mov_b32 v4, 0"), block=64)
    assert blamed(text.format("v_lshrrev_b32 v4, 8, v0"), block=64)
    assert blamed(text.format("ds_load_b32 v4, v3 offset:8; s_waitcnt 0"), "races", block=64)


def test_a_load_that_starts_a_compare_and_swap_is_part_of_it():
    start, load = "v_mov_b32 v3, 0;", "ds_load_b32 v2, v3; s_waitcnt 0;"
    swap = "ds_cmpstore_rtn_b32 v4, v3, v0, v2;"
    assert not blamed(start + load + swap, "races", block=64)
    assert blamed(start + swap + load, "races", block=64)


def test_a_counter_must_be_set_before_other_waves_update_it():
    setting = "v_mov_b32 v3, 0; v_cmpx_eq_u32 0, v0; ds_store_b32 v3, v3; s_mov_b32 exec_lo, -1;"
    assert blamed(setting + "ds_add_rtn_u32 v2, v3, v0", "races", block=64)


def test_work_between_the_halves_of_a_split_barrier_is_not_ordered():
    signal, wait = "s_wait_dscnt 0; s_barrier_signal -1;", "s_barrier_wait -1;"
    store, load = SWAP + "ds_store_b32 v1, v0;", "ds_load_b32 v2, v3;"
    options = {"check": "races", "arch": "gfx1201", "block": 64}
    assert not blamed(store + signal + wait + load, **options)
    assert blamed(store + signal + load + wait, **options)
    assert blamed(signal + store + wait + load, **options)


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.booleans(), st.sampled_from([1, 2, 4, 8]), st.integers(0, 20), st.integers(0, 20)
        )
        | st.none(),
        max_size=6,
    )
)
def test_races_are_those_that_comparing_every_pair_of_bytes_finds(program):
    """Each item is a barrier, or whether it stores, its size and each wave's address."""
    text = "v_cmp_lt_u32 vcc_lo, 31, v0; v_cndmask_b32 v4, 0, -1, vcc_lo; v_mov_b32 v5, v4;"
    interval, expected = [], False
    for item in program:
        if item is None:
            text, interval = text + BARRIER, []
            continue
        stores, size, *starts = item
        text += f"v_cndmask_b32 v3, {starts[0]}, {starts[1]}, vcc_lo;"
        first = 4 if stores else 6
        data = f"v[{first}:{first + 1}]" if size == 8 else f"v{first}"
        kind = "u" if size < 4 and not stores else "b"
        text += (
            f"ds_store_b{8 * size} v3, {data};"
            if stores
            else f"ds_load_{kind}{8 * size} {data}, v3;"
        )
        interval += [(wave, stores, {*range(at, at + size)}) for wave, at in enumerate(starts)]
        expected |= any(a != b and s and x & y for a, s, x in interval for b, _, y in interval)
    assert bool(blamed(text, "races", block=64)) == expected


def test_workgroups_may_write_one_address_only_with_one_value():
    text = "v_mov_b32 v2, {}; global_store_b32 v1, v2, s[4:5]"
    assert not blamed(text.format(7), grid=3)
    (finding,) = findings(text.format("s2"), grid=2)
    assert finding.kind == "races" and "byte 0 of buffer" in finding.message
    assert {finding.workgroup, finding.other.workgroup} == {(0, 0, 0), (1, 0, 0)}


def test_workgroups_may_share_a_dword_but_not_a_byte():
    text = "v_mov_b32 v2, s2; global_store_b32 v1, v1, s[4:5] offset:64;"
    text += "global_store_b{} v2, v2, s[4:5]"
    assert not blamed(text.format(8), grid=4)
    assert blamed(text.format(16), grid=4)


def test_workgroups_that_are_never_resident_together_are_compared():
    text = "s_and_b32 s6, s2, 0x1fff; s_cmp_eq_u32 s6, 0; s_cbranch_scc0 on; v_mov_b32 v2, s2;"
    (finding,) = findings(text + "global_store_b32 v1, v2, s[4:5]; on:", grid=0x2001)
    assert (finding.workgroup, finding.other.workgroup) == ((0x2000, 0, 0), (0, 0, 0))


SYNCHRONISED = """
#include "prelude.h"
#define SCOPE __MEMORY_SCOPE_DEVICE
#define LOCKED(lock, unlock, work) for (bool done = false; !done;) \\
    if (!__scoped_atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE, SCOPE)) \\
        { work; unlock; done = true; }
#define FLAGGED(flag, data) \\
    if (t == 32) { *(data) = 5; __scoped_atomic_store_n(flag, 1, __ATOMIC_RELEASE, SCOPE); } \\
    __builtin_amdgcn_wave_barrier(); \\
    if (t == 0) { while (!__scoped_atomic_load_n(flag, __ATOMIC_ACQUIRE, SCOPE)); g[2] = *(data); }
#define KEEP(value) barrier(0); if (t == 0) g[2] = value
#define KERNEL(name, body) kernel void name(global uint *g) { \\
    local uint l[8]; uint t = get_local_id(0); \\
    if (t < 8) l[t] = 0; \\
    barrier(0); body; }

KERNEL(global_lock, if (t % 32 == 0)
    LOCKED(g, __scoped_atomic_store_n(g, 0, __ATOMIC_RELEASE, SCOPE), g[1] += 1))
KERNEL(lds_lock, if (t % 32 == 0)
    LOCKED(l, __scoped_atomic_store_n(l, 0, __ATOMIC_RELEASE, SCOPE), l[1] += 1); KEEP(l[1]))
KERNEL(global_flag, FLAGGED(g, g + 1))
KERNEL(lds_flag, FLAGGED(l, l + 1))
KERNEL(last_wave, if (t % 32 == 0) {
    l[1 + t / 32] = t;
    if (__scoped_atomic_fetch_add(l, 1, __ATOMIC_ACQ_REL, SCOPE) == 2) g[2] = l[1] + l[2] + l[3]; })
KERNEL(own_locks, if (t % 32 == 0)
    LOCKED(g + 4 + t / 32, atomic_xchg(g + 4 + t / 32, 0), g[1] += 1))
"""


def launch(name, arch, grid=1):
    kernel = wavesim.load(build(SYNCHRONISED, arch))[name]
    kernel.launch(grid, 96, [out := np.zeros(8, np.uint32)], check="all")
    return out


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_accesses_that_atomics_order_are_not_races(arch):
    assert launch("global_lock", arch, grid=3)[1] == 9
    assert launch("lds_lock", arch)[2] == 3
    assert launch("global_flag", arch)[2] == launch("lds_flag", arch)[2] == 5
    assert launch("last_wave", arch)[2] == 96


def test_a_flag_in_lds_orders_accesses_with_an_invalidation_in_its_loop():
    kernel = wavesim.load(build(SYNCHRONISED, "gfx1201", clang=22))["lds_flag"]
    out = np.zeros(8, np.uint32)
    kernel.launch(1, 96, [out], check="races")
    assert out[2] == 5


def test_flat_accesses_that_are_marked_as_atomic_are_so_in_lds_too():
    text = "s_mov_b64 s[6:7], src_shared_base; v_mov_b32 v2, 0; v_mov_b32 v3, s7;"
    text += "flat_store_dword v[2:3], v0 {0}; flat_load_dword v4, v[2:3] {0}"
    assert not blamed(text.format("sc0"), "races", arch="gfx942", block=128)
    assert blamed(text.format(""), "races", arch="gfx942", block=128)


def test_atomics_on_different_addresses_order_nothing():
    with pytest.raises(wavesim.CheckFailed, match="races"):
        launch("own_locks", "gfx1100")


REPEATED = (
    SYNCHRONISED[: SYNCHRONISED.index("KERNEL(global_lock")]
    + """
KERNEL(locks, if (t % 32 == 0) for (int i = 0; i < 12; i++)
    LOCKED(l, __scoped_atomic_store_n(l, 0, __ATOMIC_RELEASE, SCOPE), l[1] += 1); KEEP(l[1]))
KERNEL(swaps, if (t % 32 == 0) for (int i = 0; i < 12; i++) {
    uint seen = *(volatile local uint *)l; uint guess;
    do guess = seen; while ((seen = atomic_cmpxchg(l, guess, guess + 1)) != guess);
    if (seen == 35) g[2] = 36; })
"""
)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["locks", "swaps"])
def test_a_queue_that_fills_in_a_lock_gives_no_false_alarm(name):
    kernel = wavesim.load(build(REPEATED))[name]
    kernel.launch(1, 96, [out := np.zeros(8, np.uint32)], check="races")
    assert out[2] == 36


def test_a_race_is_found_among_stores_that_repeat_each_other():
    """Every workgroup's waves store the same values, but only the last one's load them."""
    text = "v_and_b32 v3, 124, v1; ds_store_b32 v3, v3; s_cmp_eq_u32 s2, 6; s_cbranch_scc0 on;"
    (finding,) = findings(text + "ds_load_b32 v2, v3; on:", "races", grid=7, block=64)
    assert (finding.workgroup, finding.instruction) == ((6, 0, 0), "ds_load_b32 v2, v3")


def test_a_store_that_repeats_anothers_last_still_races_with_the_one_before():
    """Wave 0 stores 0 and then 1, and only then does wave 1 store 1, with the same instruction."""
    text = """v_lshrrev_b32 v4, 5, v0; v_readfirstlane_b32 s6, v4; v_mov_b32 v3, 0;
        s_cmp_eq_u32 s6, 1; s_cbranch_scc1 late;
        again: v_mov_b32 v4, s6; ds_store_b32 v3, v4; s_add_u32 s6, s6, 1;
        s_cmp_eq_u32 s6, 2; s_cbranch_scc0 again; s_endpgm; late: s_branch again"""
    assert blamed(text, "races", block=64) == [("races", "ds_store_b32", "ds_store_b32")]


@pytest.mark.parametrize("last", [0, 1, 2])
def test_a_store_that_workgroups_repeat_is_remembered_for_more_than_one(last):
    text = f"""v_mov_b32 v2, 7; global_store_b32 v1, v2, s[4:5]; s_cmp_eq_u32 s2, {last};
        s_cbranch_scc0 on; global_store_b32 v1, v1, s[4:5]; on:"""
    (finding,) = findings(text, "races", grid=3)
    assert finding.workgroup == (last, 0, 0) != finding.other.workgroup


def test_an_update_does_not_excuse_a_load_before_it():
    text = "v_mov_b32 v3, 0; ds_add_u32 v3, v0; ds_load_b32 v2, v3; s_waitcnt 0;"
    assert not blamed(text + "ds_cmpstore_rtn_b32 v4, v3, v0, v2", "races", block=64)
    assert blamed(text + "ds_add_rtn_u32 v4, v3, v2", "races", block=64)


@pytest.mark.thorough
@pytest.mark.parametrize("grid", [100, 4097, 9000])
@pytest.mark.parametrize("first", ["v += c[g]", "v += atomic_inc(c + g)", "v += !atomic_inc(c)"])
def test_atomics_that_do_not_join_two_workgroups_excuse_nothing(grid, first):
    source = f"""kernel void k(global int *o, volatile global int *c, global int *after) {{
        int g = get_group_id(0), v = 2 * g; {first};
        o[g == get_num_groups(0) - 1 ? 0 : g] = v; after[g] = v; }}"""
    args = [np.zeros(grid, np.int32) for _ in range(3)]
    with pytest.raises(wavesim.CheckFailed, match="two workgroups write different values"):
        wavesim.compile(source)["k"].launch(grid, 1, args, check="races")


ACCESSES = st.tuples(
    st.booleans(),
    st.sampled_from([1, 2, 4, 8]),
    st.sampled_from([0, 2, 8, 256, 512]),
    st.sampled_from([8, 8, 16]),
    st.sampled_from([0, 0, 32, 64]),
    st.sampled_from([1, 1000, 1100, 1 << 20]),
)


@pytest.mark.thorough
@settings(max_examples=50)
@given(st.lists(ACCESSES | st.none(), max_size=5))
def test_races_in_a_grid_are_those_that_comparing_every_byte_finds(program):
    """Each item is a barrier, or whether it stores, its size, offset and stride, what its lanes
    flip in their number, and how many take part. Each runs twice, and no two stores agree."""
    ids, text = np.arange(20 * 64), "v_lshl_add_u32 v8, s2, 6, v0; s_mov_b32 s6, 2; again:"
    for number, item in enumerate(program):
        if item is None:
            text += BARRIER + "buffer_gl0_inv;"
            continue
        stores, size, offset, stride, flip, count = item
        text += f"""v_xor_b32 v3, {flip}, v8; v_mul_u32_u24 v3, {stride}, v3;
            v_bfe_u32 v4, v8, 5, 3; v_lshl_or_b32 v4, s6, 3, v4; v_or_b32 v4, {number << 5}, v4;
            v_mul_lo_u32 v4, 0x1010101, v4; v_mov_b32 v5, v4; v_cmpx_gt_u32 {count}, v8;"""
        data = f"v[{4 if stores else 6}:{(4 if stores else 6) + (size == 8)}]"
        name = f"{'u' if size < 4 and not stores else 'b'}{8 * size}"
        text += f"global_store_{name} v3, {data}" if stores else f"global_load_{name} {data}, v3"
        text += f", s[4:5] offset:{offset}; s_mov_b32 exec_lo, -1;"
    text += "s_sub_u32 s6, s6, 1; s_cmp_eq_u32 s6, 0; s_cbranch_scc0 again"
    touches, barriers, expected = defaultdict(set), 0, False
    for item in program * 2:
        barriers += item is None
        stores, size, offset, stride, flip, count = item or (False, 0, 0, 0, 0, 0)
        for item_id, byte in product(ids[:count].tolist(), range(size)):
            touches[(item_id ^ flip) * stride + offset + byte].add((item_id >> 5, barriers, stores))
    for each in set(map(frozenset, touches.values())):
        for (a, before, stores), (b, after, _) in product(each, each):
            expected |= stores and a != b and (a // 2 != b // 2 or before == after)
    try:
        kernel(text).launch(20, 64, [np.zeros(1 << 13, np.uint32)], check="races")
    except wavesim.CheckFailed:
        assert expected
    else:
        assert not expected
