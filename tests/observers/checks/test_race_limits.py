"""The race check forgets nothing, and its memory follows the addresses that are touched."""

import mmap
import tracemalloc

import numpy as np
import pytest

import wavesim
from tests.observers.checks.kernels import blamed, findings
from wavesim import limits

# Each work-item touches its opposite number's place, does much else, and then writes its own.
LONG_GAP = """
kernel void k(global uint *g, global const uint *table, uint rounds) {
    local uint l[256];
    uint t = get_local_id(0), sum = 0;
    SPACE uint *p = PLACE;
    p[t] = t;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    FIRST;
    for (uint i = 0; i < rounds; i++) sum += table[(t + i + sum) % 512];
    MEND;
    p[t] = sum;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    g[get_global_id(0)] = p[t] + l[0] * (rounds == 0);
}"""
PLACES = {"local": "l", "global": "g + get_group_id(0) * 256"}


@pytest.mark.thorough
@pytest.mark.parametrize("space", PLACES)
@pytest.mark.parametrize("first", ["sum = p[255 - t]", "p[255 - t] = 1"])
def test_a_race_is_found_across_any_number_of_accesses(space, first, monkeypatch):
    monkeypatch.setattr(limits, "CHECK_QUEUE_BYTES", 1 << 16)

    def launch(mend):
        names = {"SPACE": space, "PLACE": PLACES[space], "FIRST": first, "MEND": mend}
        macros = "".join(f"#define {name} {text}\n" for name, text in names.items())
        args = [np.zeros(1024, np.uint32), np.ones(512, np.uint32), 100]
        wavesim.compile(macros + LONG_GAP)["k"].launch(4, 256, args, check="races")

    launch("barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)")
    with pytest.raises(wavesim.CheckFailed, match="with no barrier between"):
        launch("")


def test_a_race_is_found_across_many_accesses_to_the_same_buffer(monkeypatch):
    """So many that the log is thinned out."""
    monkeypatch.setattr(limits, "CHECK_QUEUE_BYTES", 1 << 18)
    text = """v_xor_b32 v3, 128, v1; ds_store_b32 v3, v0; s_mov_b32 s6, 100;
        again: ds_store_b32 v1, v0 offset:256; s_sub_u32 s6, s6, 1; s_cmp_eq_u32 s6, 0;
        s_cbranch_scc0 again; ds_load_b32 v2, v1"""
    (finding,) = findings(text, "races", grid=64, block=64, group_segment_fixed_size=512)
    assert (finding.instruction, finding.other.instruction) == (
        "ds_load_b32 v2, v1",
        "ds_store_b32 v3, v0",
    )
    assert (finding.wave, finding.other.wave, finding.other.lanes) == (0, 1, tuple(range(32)))


@pytest.mark.parametrize(("grid", "block"), [(1, 64), (2, 32)])
def test_a_check_that_runs_out_of_room_fails_and_says_so(grid, block, monkeypatch):
    monkeypatch.setattr(limits, "CHECK_QUEUE_BYTES", 0)
    monkeypatch.setattr(limits, "CHECK_STATE_BYTES", 100)
    kernel = wavesim.compile("kernel void k(global uint *o) { o[get_global_id(0)] = 3; }")["k"]
    with pytest.raises(wavesim.CheckFailed, match="checks are incomplete") as failure:
        kernel.launch(grid, block, [out := np.zeros(64, np.uint32)], check="races")
    assert "CHECK_STATE_BYTES" in failure.value.findings[0].message
    assert (out == 3).all()


def test_a_write_among_reads_that_were_not_kept_makes_the_check_incomplete(monkeypatch):
    monkeypatch.setattr(limits, "CHECK_INPUT_BYTES", -1)
    text = "global_load_b32 v2, v1, s[4:5]; global_store_b32 v1, v0, s[4:5] offset:{}"
    (finding,) = findings(text.format(252), "races", block=64)
    assert "incomplete" in finding.message and "CHECK_INPUT_BYTES" in finding.message
    assert not blamed(text.format(256), "races", block=64)


def test_a_barrier_makes_up_for_reads_of_lds_that_were_not_kept(monkeypatch):
    monkeypatch.setattr(limits, "CHECK_INPUT_BYTES", -1)
    text = "ds_load_b32 v2, v1; s_waitcnt 0; {}; ds_store_b32 v1, v0"
    assert not blamed(text.format("s_barrier"), "races", block=64)
    assert "incomplete" in findings(text.format(""), "races", block=64)[0].message


@pytest.mark.parametrize("races", [False, True])
def test_a_few_bytes_of_a_huge_buffer_take_little_memory(races):
    kernel = wavesim.compile("""kernel void k(global uchar *o, uint mask) {
        uint wave = get_global_id(0) / 32;
        if (get_local_id(0) % 32 == 0) o[(ulong)(wave & mask) << 29 | 1] = wave; }""")["k"]
    args = [np.frombuffer(mmap.mmap(-1, 4 << 30), np.uint8), 6 if races else 7]
    kernel.launch(2, 128, args)
    tracemalloc.start()
    try:
        kernel.launch(2, 128, args, check="races")
        assert not races
    except wavesim.CheckFailed as failure:
        assert races and "byte 1 of buffer" in failure.findings[0].message
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 16 << 20
