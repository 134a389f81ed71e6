import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wavesim
from tests.corpus import check_results, fresh_arguments
from tests.corpus.cases import CASES
from tests.llvm_tools import build, tool
from tests.sampling import every
from wavesim import limits
from wavesim.cli import main
from wavesim.compiler import blocks

TRANSPOSE = """kernel void k(global float *out, global const float *in) {
    local float tile[32][32 + PAD];
    uint x = get_local_id(0), y = get_local_id(1);
    for (uint row = y; row < 32; row += 8) tile[row][x] = in[32 * row + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint row = y; row < 32; row += 8) out[32 * row + x] = tile[x][row]; // <b>
}"""


def transposed(pad, options=("-g",), **launch):
    kernel = wavesim.compile(TRANSPOSE, options=[*options, f"-DPAD={pad}"])["k"]
    args = [np.zeros(1024, np.float32), np.ones(1024, np.float32)]
    return kernel.launch(1, (32, 8), args, profile=True, **launch)


def column(run, name):
    return [row[name] for row in run.profile.records()]


def test_a_column_of_a_tile_conflicts_until_the_tile_is_padded():
    rows = [row for row in transposed(0).profile.records() if row["bank_conflicts"]]
    assert {row["line"] for row in rows} == {6}
    assert sum(row["bank_conflicts"] for row in rows) == 32 * 31
    assert not any(column(transposed(1), "bank_conflicts"))


def test_the_view_has_the_worst_line_first_and_the_lanes_that_meet():
    run = transposed(0)
    text, html = str(run.profile), run._repr_html_()
    assert re.findall(r"<source>:(\d):", text)[:2] == ["6", "4"]
    assert re.search(r"bank \d+ +32 turns +lanes 0-31", text)
    assert re.search(r"<details><summary>.*?ds_load.*?</summary>.*?32 turns", html, re.DOTALL)
    assert "// &lt;b&gt;" in html
    assert "Compile with -g" in str(transposed(0, ()).profile)


def test_a_long_hot_line_hides_neither_other_lines_nor_rare_accesses(monkeypatch):
    monkeypatch.setattr(limits, "SHOWN_LINES", 6)
    source = """kernel void k(global float *p) {
        local volatile float t[64];
        float a = t[get_local_id(0) % 2 * 32];
        for (int n = 0; n < p[0]; n++) a = (((((((a*a+1)*a+2)*a+3)*a+4)*a+5)*a+6)*a+7)*a+8;
        p[1] = a;
    }"""
    kernel = wavesim.compile(source, options=["-g"])["k"]
    text = str(kernel.launch(1, 32, [np.float32([20, 0])], profile=True).profile)
    assert len(re.findall(r"  0x\w+  ", text)) == 6 and "6 of " in text
    assert re.search(r"(?s)<source>:4:.*<source>:3:.*ds_load_b32.*2 turns", text)
    assert "<source>:5:" in text


def test_a_profile_survives_pickling():
    profile = transposed(0).profile
    copy = pickle.loads(pickle.dumps(profile))
    assert (copy.records(), str(copy)) == (profile.records(), str(profile))


def test_executions_and_lanes_follow_each_waves_own_path():
    wave = wavesim.Wave(batch=3)
    wave.s[0].u32 = [1, 2, 4]
    loop = "top: s_lshr_b32 exec_lo, exec_lo, 8\ns_sub_u32 s0, s0, 1\ns_cmp_lg_u32 s0, 0"
    run = wave.run(f"{loop}\ns_cbranch_scc1 top\nv_nop", profile=True)
    assert column(run, "executions") == [7, 7, 7, 7, 3]
    before, after = 32 + (32 + 24) + (32 + 24 + 16 + 8), 24 + (24 + 16) + (24 + 16 + 8)
    assert column(run, "lanes") == [before, after, after, after, 24 + 16]
    assert column(run, "line") == [1, 2, 3, 4, 5]


@settings(max_examples=60)
@given(
    st.sampled_from([("gfx1100", 128), ("gfx942", 128), ("gfx90a", 64)]),
    st.sampled_from([("ubyte v4", 1), ("dword v4", 4), ("dwordx3 v[4:6]", 12)]),
    st.sampled_from([1, 3]),
    st.integers(0, 2**32),
    st.booleans(),
)
def test_cache_lines_are_those_of_the_active_lanes_bytes(target, load, batch, seed, alike):
    (arch, line), (what, size), rng = target, load, np.random.default_rng(seed)
    wave = wavesim.Wave(arch=arch, batch=batch)
    offsets = rng.integers(0, 3000, (batch, wave.wave_size))
    masks = rng.integers(0, 1 << wave.wave_size, batch, dtype=np.uint64)
    if alike:
        offsets, masks = offsets[0] + 64 * np.arange(batch)[:, None], masks[[0] * batch]
    wave.s[0:1].u64 = base = wave.map(np.zeros(4096, np.uint8)) + 20
    wave.v[0].u32, wave.exec = np.uint32(offsets), int(masks[0]) if alike else masks
    run = wave.run(f"global_load_{what}, v0, s[0:1] offset:9", profile=True)
    lines = {
        (row, (base + 9 + int(offset) + byte) // line)
        for (row, lane), offset in np.ndenumerate(offsets)
        for byte in range(size)
        if (int(masks[row]) >> lane) & 1
    }
    assert column(run, "cache_lines") == [len(lines)]


def test_scratch_is_interleaved_by_lane_so_that_one_slot_is_one_line():
    wave = wavesim.Wave()
    wave.v[0].u32 = 4 * np.arange(32, dtype=np.uint32)
    loads = ["b32 v4, off, off offset:8", "b128 v[4:7], off, off", "b32 v4, v0, off"]
    run = wave.run("\n".join(f"scratch_load_{load}" for load in loads), profile=True)
    assert column(run, "cache_lines") == [1, 4, 32]


def test_a_flat_access_counts_each_lane_where_it_lands():
    wave = wavesim.Wave()
    wave.run("s_mov_b64 s[0:1], src_shared_base")
    bases = np.uint64([wave.s[0:1].u64, wave.map(np.zeros(4096, np.uint8))]).repeat(16)
    wave.v[0:1].u64 = bases + 128 * np.arange(32, dtype=np.uint64)
    (row,) = wave.run("flat_load_b32 v4, v[0:1]", profile=True).profile.records()
    assert (row["bank_conflicts"], row["cache_lines"]) == (15, 16)


@pytest.mark.parametrize(
    ("case", "arch"),
    every(9, [case for case in CASES if len(list(case.targets())) > 6], ["gfx1100", "gfx942"]),
    ids=lambda value: getattr(value, "name", value),
)
def test_fused_pieces_count_what_single_steps_do(case, arch, monkeypatch):
    monkeypatch.setattr(blocks, "FUSE_AFTER", 1)
    kernel = wavesim.load(build(case.source, arch))[case.kernel]
    launch = case.make(np.random.default_rng(0), 1)
    args = fresh_arguments(launch)
    fused = kernel.launch(launch.grid, launch.block, args, profile=True)
    check_results(launch, args)
    args = fresh_arguments(launch)
    single = kernel.launch(launch.grid, launch.block, args, profile=True, trace=True)
    assert fused.profile.records() == single.profile.records()
    assert sum(column(fused, "executions")) == fused.instructions


def test_a_fault_has_its_own_place_under_a_profile(monkeypatch):
    monkeypatch.setattr(blocks, "FUSE_AFTER", 1)
    wave = wavesim.Wave()
    with pytest.raises(wavesim.MemoryFault) as fault:
        wave.run("v_mov_b32 v1, 1\nv_mov_b32 v2, 2\nglobal_load_b32 v3, v1, s[0:1]", profile=True)
    assert (fault.value.pc, wave.pc, wave.v[2].u32[0]) == (8, 8, 2)


def test_a_run_without_a_profile_says_how_to_get_one():
    with pytest.raises(wavesim.UsageError, match="profile=True"):
        _ = wavesim.Wave().run("v_nop").profile
    with pytest.raises(wavesim.UsageError, match="True or False"):
        wavesim.Wave().run("v_nop", profile="out.html")


def test_the_command_prints_it_with_source_lines(tmp_path, capsys):
    tool("clang-19")
    (tmp_path / "k.cl").write_text(TRANSPOSE.replace("PAD", "0"))
    buffers = ["zeros:f32:1024", "zeros:f32:1024"]
    main(["run", str(tmp_path / "k.cl"), *buffers, "--block", "32x8", "--profile"])
    assert re.search(r"992 +\d+ +k\.cl:6: for", capsys.readouterr().out)
