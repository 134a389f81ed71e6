"""A flag orders data only with the waits, write-backs and invalidations that a target needs.

What each needs is what clang emits for a fence, so these tests take that out, a piece at a time.
"""

import re
from functools import cache

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import build
from tests.observers.checks.kernels import blamed, findings
from tests.targets import ARCHS

SOURCE = """
#include "prelude.h"
#define FENCE(order, scope) __builtin_amdgcn_fence(__ATOMIC_##order, scope)
#define LOAD(p) __scoped_atomic_load_n(p, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)
#define STORE(p, v) __scoped_atomic_store_n(p, v, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)
#define NOTHING __asm volatile("" ::: "memory")
#define RELEASE FENCE(RELEASE, "agent")
#define ACQUIRE FENCE(ACQUIRE, "agent")
#define KERNEL(name, ...) kernel void name(global uint *p) { \\
    local uint l[128]; uint t = get_local_id(0), g = get_group_id(0), n = get_num_groups(0); \\
    global uint *data = p + 1024, *out = p + 2048; __VA_ARGS__; }

#define MESSAGE(release, send, receive, acquire) \\
    if (g == 0) { data[t] = t + 1; release; barrier(0); if (t == 0) send; } \\
    else { while (!receive); acquire; out[g * 128 + t] = data[127 - t]; }
#define LONE(release, acquire) \\
    if (t == 0 && g == 0) { *data = 1; release; STORE(p, 1); } \\
    if (t == 0 && g == 1) { while (!LOAD(p)); acquire; *out = data[get_local_id(1)]; }
KERNEL(lone, LONE(RELEASE, ACQUIRE))
KERNEL(wrong_lone_narrow_acquire, LONE(RELEASE, FENCE(ACQUIRE, "workgroup")))
KERNEL(wrong_lone_swapped_fences, LONE(NOTHING, RELEASE))
KERNEL(stored, MESSAGE(RELEASE, STORE(p, 1), LOAD(p), ACQUIRE))
KERNEL(updated, MESSAGE(RELEASE, atomic_add(p, 1u), atomic_add(p, 0u), ACQUIRE))
KERNEL(wrong_no_acquire, MESSAGE(RELEASE, atomic_add(p, 1u), LOAD(p), NOTHING))
KERNEL(wrong_other_flag, if (g == 0 && t == 0) STORE(p + 1, 1);
    MESSAGE(RELEASE, STORE(p, 1), LOAD(p + 1), ACQUIRE))
KERNEL(wrong_narrow_flag, if (g == 0) STORE(p, 1); NOTHING;
    while (!__scoped_atomic_load_n(p + get_local_id(1), __ATOMIC_RELAXED, __MEMORY_SCOPE_WVFRNT)))
KERNEL(wrong_no_barrier_before_the_flag,
    if (g == 0) { data[t] = 1; RELEASE; if (t == 0) STORE(p, 1); }
    else { while (!LOAD(p)); ACQUIRE; out[g * 128 + t] = data[t]; })

#define LOCKED(inside, before_unlocking) \\
    if (t == 0) { while (atomic_cmpxchg(p, 0, 1)); ACQUIRE; } \\
    inside; data[t] += 1; before_unlocking; \\
    if (t == 0) { RELEASE; STORE(p, 0); }
KERNEL(lock, LOCKED(barrier(0), barrier(0)))
KERNEL(wrong_lock_entered_early, LOCKED(NOTHING, barrier(0)))
KERNEL(wrong_lock_left_early, LOCKED(barrier(0), NOTHING))
KERNEL(lock_tried_between_barriers, for (int i = 0; i < 3; i++) {
    do {
        barrier(0);
        if (t == 0) { l[0] = atomic_cmpxchg(p, 0, 1); ACQUIRE; }
        barrier(0);
    } while (l[0]);
    data[t] += 1; RELEASE; barrier(0);
    if (t == 0) atomic_xchg(p, 0); })

#define LAST(publish, release, read) \\
    if (t == 0) { publish; release; l[0] = atomic_add(p, 1u) == n - 1; ACQUIRE; } \\
    barrier(0); \\
    if (l[0] && t < n) { out[t] = read; if (t == 0) *p = 0; }
KERNEL(last_block, LAST(data[g] = g, RELEASE, data[t]))
KERNEL(last_block_of_atomics, LAST(atomic_add(data, g), RELEASE, *data))
KERNEL(wrong_last_block, LAST(data[g] = g, NOTHING, data[t]))
KERNEL(wrong_last_block_of_atomics, LAST(STORE(data + g, g), NOTHING, LOAD(data + t)))

KERNEL(look_back, if (t == 0) {
    data[2 * g] = g; RELEASE; STORE(p + g, 1);
    uint sum = 0;
    for (int i = g - 1; i >= 0; i--) {
        uint state;
        while (!(state = LOAD(p + i))) __builtin_amdgcn_s_sleep(1);
        ACQUIRE; sum += data[2 * i + state - 1];
        if (state == 2) break;
    }
    data[2 * g + 1] = sum + g; RELEASE; STORE(p + g, 2); })
KERNEL(packed_look_back, if (t == 0) {
    uint before = 1;
    while (g && !(before = LOAD(p + g - 1)));
    STORE(p + g, before + 1); })
KERNEL(relay, if (t == 0) {
    data[g] = g;
    while (g && !LOAD(p + g - 1));
    FENCE(ACQ_REL, "agent"); STORE(p + g, 1); out[g] = data[get_local_id(1)]; })
KERNEL(grid_barriers, for (uint round = 1; round < 4; round++) {
    data[(round & 1) * 512 + g * 128 + t] = data[(~round & 1) * 512 + (g + 1) % n * 128 + t] + 1;
    barrier(0);
    if (t == 0) {
        RELEASE;
        if (atomic_add(p, 1u) == round * n - 1) { FENCE(ACQ_REL, "agent"); STORE(p + 1, round); }
        while (LOAD(p + 1) < round);
        ACQUIRE;
    }
    barrier(0); })

KERNEL(same_value, if (data[t] == 0) *p = 1)
KERNEL(same_value_in_places, if (data[t] == 0) *p = 1; NOTHING; if (data[t + 1] == 0) *p = 1)
KERNEL(different_barriers, l[t] = t;
    if (t < 64) { barrier(0); out[g * 128 + t] = l[t + 64]; NOTHING; }
    else { NOTHING; barrier(0); data[g * 128 + t] = l[t - 64]; })
KERNEL(early_return, l[t] = t; if (t >= 64) return; barrier(0); out[g * 64 + t] = l[t + 64])
KERNEL(lds_flag, if (t == 0) l[0] = 0; barrier(0);
    if (t == 64) { l[1] = 5; FENCE(RELEASE, "workgroup"); STORE(l, 1); }
    __builtin_amdgcn_wave_barrier();
    if (t == 0) {
        while (!LOAD(l)) __builtin_amdgcn_s_sleep(1);
        FENCE(ACQUIRE, "workgroup"); out[g] = l[1];
    })
KERNEL(wrong_neighbours, data[g * 128 + t] = data[g * 128 + t + 128] + 1)
KERNEL(wrong_counter, if (t == 0) *p += 1)
KERNEL(wrong_volatile_counter, if (t == 0) *(volatile global uint *)p += 1)
KERNEL(wrong_cleared_late, if (t + g == 0) *p = 0; NOTHING; atomic_add(p, 1u))
KERNEL(wrong_read_early, atomic_add(p, 1u); barrier(0); out[g * 128 + t] = *p)
KERNEL(wrong_histogram, if (g == 0 && t < 32) p[t % 4] += 1)
KERNEL(wrong_uniform_counter, if (g == 0 && t < 32) *p += 1)
KERNEL(wrong_maximum, if (g == 0 && t < 32 && t > p[get_local_id(1)]) *p = t)
KERNEL(wrong_scatter, if (t < 32) out[g * 32 + t / 2] = t)
KERNEL(wrong_no_leader, l[t / 64] = t % 32; barrier(0); out[g * 128 + t] = l[0])
KERNEL(wrong_counter_reset_early, if (t == 0) l[0] = 0; barrier(0);
    if (t % 64 == 0) out[g * 128 + t] = atomic_add(l, 1u);
    NOTHING; if (t % 64 == 0) l[0] = 0; barrier(0); data[g * 128 + t] = l[0])
KERNEL(wrong_ordered_by_a_counter, if (t == 0) l[127] = 0; barrier(0);
    if (t % 64 == 0) l[t / 64] = t; FENCE(ACQ_REL, "workgroup");
    uint place = atomic_add(l + 127, 1u); FENCE(ACQ_REL, "workgroup");
    out[g * 128 + place] = l[0])
KERNEL(last_block_by_a_stored_count, if (t == 0) {
    data[g] = g; RELEASE; out[g] = atomic_add(p, 1u); ACQUIRE;
    if (LOAD(out + g) == n - 1) out[n] = data[get_local_id(1)]; })
KERNEL(compaction, if (t & 1) out[atomic_add(p, 1u)] = t)

#define VOLATILE(p) (*(volatile global uint *)(p))
#define EXCHANGE(between, other) \\
    VOLATILE(data + g * 128 + t) = t; between; out[g * 128 + t] = VOLATILE(data + other)
KERNEL(volatile_exchange, EXCHANGE(barrier(0), g * 128 + 127 - t))
KERNEL(wrong_volatile_exchange, EXCHANGE(NOTHING, g * 128 + 127 - t))
KERNEL(wrong_volatile_neighbours, EXCHANGE(barrier(0), (g ^ 1) * 128 + t))
KERNEL(wrong_volatile_stores, VOLATILE(data + t) = g)
KERNEL(volatile_last_block, LAST(VOLATILE(data + g) = g, RELEASE, VOLATILE(data + t)))
KERNEL(volatile_flag, MESSAGE(RELEASE, VOLATILE(p) = 1, VOLATILE(p), ACQUIRE))
KERNEL(volatile_flag_through_lds, if (g == 0 && t == 0) VOLATILE(p) = 1;
    do { barrier(0); if (t == 0) l[0] = VOLATILE(p); barrier(0); } while (!l[0]))
KERNEL(atomics_as_data, if (t == 0) { STORE(p + g, 1); out[g] = LOAD(p + (g ^ 1)); })
KERNEL(wrong_volatile, volatile uint *v = l; v[t] = t; out[g * 128 + t] = v[127 - t])
"""
NAMES = re.findall(r"^KERNEL\((\w+)", SOURCE, re.MULTILINE)
QUICK = ("gfx1100", "gfx942")
TARGETS = [pytest.param(a, marks=() if a in QUICK else pytest.mark.thorough) for a in ARCHS]


@cache
def module(arch, clang=22, flags=()):
    return wavesim.load(build(SOURCE, arch, clang=clang, flags=flags))


def found(kernel, grid=4, check="all"):
    try:
        kernel.launch(grid, 128, [np.zeros(4096, np.uint32)], check=check)
    except wavesim.CheckFailed as failure:
        return failure.findings
    return ()


def judge(kernels, name):
    kinds = {finding.kind for finding in found(kernels[name])}
    assert kinds <= {"races", "waits"} and bool(kinds) == name.startswith("wrong")


@pytest.mark.thorough
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("arch", TARGETS)
def test_sound_idioms_are_clean_and_broken_ones_are_found(arch, name):
    judge(module(arch), name)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("arch", "flag"), [("gfx1100", "-mcumode"), ("gfx1201", "-mcumode"), ("gfx942", "-mtgsplit")]
)
def test_the_verdicts_hold_however_a_workgroup_is_placed(arch, flag):
    kernels = module(arch, 19, (flag,))
    for name in NAMES:
        if flag == "-mtgsplit" and name in ("lock", "grid_barriers"):
            # The barrier has waited for all stores, so clang drops the wait for the write-back.
            assert all("write-back of" in finding.message for finding in found(kernels[name]))
        else:
            judge(kernels, name)


@pytest.mark.parametrize(("name", "is_sound"), [("lock", True), ("wrong_lock_left_early", False)])
def test_long_waits_for_a_lock_change_no_verdict(name, is_sound):
    assert bool(found(module("gfx942")[name], grid=12)) != is_sound


def without(arch, pattern, replacement=""):
    """The findings in `lone`, less the first instructions that match."""
    text = build(SOURCE[: SOURCE.index("KERNEL(wrong_lone")], arch, clang=22, flags=["-S"])
    text, count = re.subn(pattern, replacement, text.read_text(), count=1)
    assert count
    return found(wavesim.load(text)["lone"], grid=2, check="races")


@pytest.mark.parametrize(
    ("arch", "pattern", "message", "cure"),
    [
        ("gfx942", "buffer_wbl2 sc1", "not written back", "buffer_wbl2 sc1"),
        ("gfx942", r"(?<=buffer_wbl2 sc1)\s+s_waitcnt.*", "not waited for", "vmcnt(0)"),
        ("gfx942", "(?<=buffer_inv) sc1", "not invalidated", "put buffer_inv sc1 between"),
        ("gfx1100", "buffer_gl0_inv", "not invalidated", "put buffer_gl0_inv between"),
        ("gfx1100", "buffer_gl1_inv", "not invalidated", "put buffer_gl1_inv between"),
        ("gfx1100", "s_waitcnt_vscnt.*", "not waited for before the flag", "vscnt(0)"),
        ("gfx1100", " glc", "load does not reach", "scope of the device"),
        ("gfx1201", "global_inv.*", "not invalidated", "put global_inv scope:SCOPE_DEV between"),
        ("gfx1201", "s_wait_storecnt.*", "not waited for", "storecnt(0)"),
    ],
)
def test_a_finding_says_what_is_missing(arch, pattern, message, cure):
    (finding,) = without(arch, pattern)
    assert message in finding.message and cure in finding.hint


def test_a_write_back_must_itself_be_waited_for():
    (finding,) = without("gfx942", r"(buffer_wbl2 sc1)\s+(s_waitcnt.*)", r"\2\n\1")
    assert "write-back of" in finding.message and "vmcnt(0) after buffer_wbl2" in finding.hint


def test_a_lock_passes_between_workgroups_that_are_never_resident_together():
    """Only the first and the last take it."""
    text = """s_and_b32 s6, s2, 0x1fff; s_cmp_eq_u32 s6, 0; s_cbranch_scc0 on; v_mov_b32 v2, s2;
        global_atomic_add_u32 v3, v1, v0, s[4:5] glc; s_waitcnt vmcnt(0);
        global_store_b32 v1, v2, s[4:5] offset:4; {}; global_atomic_add_u32 v1, v0, s[4:5]; on:"""
    assert not blamed(text.format("s_waitcnt_vscnt null, 0"), grid=0x2001, block=1)
    assert blamed(text.format(""), grid=0x2001, block=1)[0][0] == "waits"


def test_a_store_need_not_land_before_its_waves_atomic_on_the_same_address():
    text = """v_mov_b32 v3, 0; s_cmp_eq_u32 s2, 0; s_cbranch_scc0 on;
        global_store_b32 v3, v0, s[4:5] offset:{0}; global_atomic_swap_b32 v2, v3, v0, s[4:5] glc;
        s_endpgm; on: global_load_b32 v2, v3, s[4:5] glc; s_waitcnt vmcnt(0);
        global_load_b32 v4, v3, s[4:5] offset:{0} glc"""
    assert not blamed(text.format(0), grid=2, block=1)
    assert blamed(text.format(64), grid=2, block=1)


EXCHANGE = """v_xor_b32 v3, 128, v1; global_load_b32 v2, v3, s[4:5]; s_waitcnt 0; s_barrier;
    global_store_b32 v1, v0, s[4:5]; s_waitcnt_vscnt null, 0; s_barrier; {}; {}"""


def test_waves_on_two_compute_units_must_invalidate_after_a_barrier():
    load = "global_load_b32 v2, v3, s[4:5]"
    (finding,) = findings(EXCHANGE.format("", load), block=64)
    assert "buffer_gl0_inv between the barrier and the load" in finding.hint
    assert not findings(EXCHANGE.format("buffer_gl0_inv", load), block=64)
    assert not findings(EXCHANGE.format("", load + " glc"), block=64)
    assert not findings(EXCHANGE.format("", load), block=64, workgroup_processor_mode=0)


def test_the_scalar_cache_needs_its_own_invalidation():
    load = "v_readfirstlane_b32 s6, v3; s_load_b32 s7, s[4:5], s6"
    (finding,) = findings(EXCHANGE.format("buffer_gl0_inv", load), "races", block=64)
    assert "s_dcache_inv" in finding.hint
    assert not findings(EXCHANGE.format("s_dcache_inv", load), "races", block=64)


def test_a_load_from_lds_must_be_complete_before_the_barrier_that_lets_another_wave_store():
    text = "v_xor_b32 v3, 128, v1; ds_load_b32 v2, v3; {}; s_barrier; ds_store_b32 v1, v0"
    assert blamed(text.format(""), block=64) == [("waits", "ds_store_b32", "ds_load_b32")]
    assert not blamed(text.format("s_waitcnt lgkmcnt(0)"), block=64)


COPIES = """v_and_b32 v3, 124, v1; global_load_b32 v2, v3, s[4:5]; s_waitcnt 0;
    v_add_nc_u32 v2, 1, v2; {}; v_cmpx_gt_u32 {}, v0; global_store_b32 v3, v2, s[4:5]"""


def test_all_waves_may_load_an_element_that_one_changes_if_the_others_drop_it():
    assert not blamed(COPIES.format("", 32), block=64)
    assert blamed(COPIES.format("", 64), block=64)
    assert blamed(COPIES.format("global_store_b32 v1, v2, s[4:5] offset:512", 32), block=64)


def test_lanes_may_store_one_value_together_unless_each_made_it_from_the_old_one():
    text = "v_and_b32 v3, 12, v1; ds_load_b32 v2, v3; s_waitcnt 0; {}; ds_store_b32 v3, v4"
    (finding,) = findings(text.format("v_add_nc_u32 v4, 1, v2"), "races")
    assert (finding.lanes, finding.address) == (tuple(range(0, 32, 4)), 0)
    assert not findings(text.format("v_mov_b32 v4, 1"), "races")
    assert not findings(text.format("v_readfirstlane_b32 s6, v2; v_mov_b32 v4, s6"), "races")


@pytest.mark.parametrize(
    ("address", "value", "store", "lanes"),
    [
        ("v_and_b32 v3, 12, v1", "v_mov_b32 v5, v0", "b32 v3, v5", (0, *range(4, 32, 4))),
        ("v_and_b32 v3, 12, v1", "v_and_b32 v5, 3, v0", "b32 v3, v5", ()),
        ("v_and_b32 v3, 120, v1", "v_mov_b32 v4, 0; v_mov_b32 v5, v0", "b64 v3, v[4:5]", (0, 1)),
        ("v_mov_b32 v3, 0", "v_lshlrev_b32 v5, 8, v0", "b8 v3, v5", ()),
        ("v_mov_b32 v3, 0", "v_mov_b32 v5, v0; s_mov_b32 exec_lo, 0x90", "b8 v3, v5", (4, 7)),
        ("v_and_b32 v3, 12, v1", "v_mov_b32 v5, v0; s_mov_b32 exec_lo, 0x3c", "b32 v3, v5", ()),
    ],
)
def test_the_active_lanes_that_store_to_one_place_must_agree(address, value, store, lanes):
    found = findings(f"{address}; {value}; ds_store_{store}", "races")
    assert [x.other.lanes + x.lanes for x in found] == [lanes] * bool(lanes)


def test_lanes_are_compared_in_each_wave_by_its_own_addresses_and_exec():
    """Only in the last workgroup do two lanes meet, and only if it has as many."""
    text = "v_mov_b32 v3, s2; v_sub_nc_u32 v3, 32, v3; v_min_u32 v3, v3, v0;"
    text += "v_lshlrev_b32 v3, 2, v3; v_add_nc_u32 v4, s2, v0; v_cmpx_gt_u32 {}, v4;"
    (finding,) = findings(text.format(34) + "ds_store_b32 v3, v0", "races", grid=3)
    assert (finding.workgroup, finding.other.lanes, finding.lanes) == ((2, 0, 0), (30,), (31,))
    assert not findings(text.format(33) + "ds_store_b32 v3, v0", "races", grid=3)
