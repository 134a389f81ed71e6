"""Waves that are recorded together must get the traces that each would get alone, step by step."""

from itertools import islice

import numpy as np
import pytest

import wavesim
from tests.compiler.programs import only, random_wave
from tests.compiler.test_equivalence import random_kernel
from wavesim import limits
from wavesim.observers.tracing import recorder

TABLES = ("addresses", "exec", "vector_writes", "scalar_writes", "accesses")
FIELDS = ("vgpr", "agpr", "sgpr", "lds", "exec", "vcc", "scc", "m0", "pc", "mode", "step", "done")


def assert_same_trace(got, want):
    for name in TABLES:
        assert getattr(got, name).tobytes() == getattr(want, name).tobytes(), name
    for step in (0, len(want) // 2, -1):
        first, second = got.state(step), want.state(step)
        assert first._marks == second._marks
        for name in FIELDS:
            assert np.array_equal(getattr(first, name), getattr(second, name)), name


def check_program(program, batch, monkeypatch):
    singles = [only(batch, index) for index in range(4)]
    try:
        together = batch.run(program, trace=[3, 0, 2]).traces
    except wavesim.ExecutionError:
        return False
    with monkeypatch.context() as patch:
        patch.setattr(recorder, "_MOST_WAITING", 0)  # nothing piles up
        for index, trace in zip([3, 0, 2], together, strict=True):
            assert_same_trace(trace, singles[index].run(program, trace=True).trace)
    return True


@pytest.mark.parametrize("count", [2, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("arch", "wave_size"), [("gfx1100", 32), ("gfx942", 64)])
def test_random_programs_are_traced_alike_together_and_alone(arch, wave_size, count, monkeypatch):
    ended = (
        check_program(
            random_kernel(seed, arch, wave_size), random_wave(seed, arch, wave_size, 4), monkeypatch
        )
        for seed in range(20 * count)
    )
    assert sum(islice(filter(None, ended), count)) == count  # many stop at an error


def test_waves_that_part_and_choose_their_own_registers_are_traced_alike(monkeypatch):
    batch = random_wave(0, "gfx1100", 32, 4)
    batch.s[0].u32, batch.m0, batch.exec = [3, 9, 1, 2], [0, 1, 2, 0], [0, 1, 0xF0F0, 0xFFFFFFFF]
    program = """
      again:
        v_movreld_b32 v20, v1
        s_movreld_b32 s20, s0
        v_writelane_b32 v2, s0, m0
        v_add_nc_u32 v3, v3, v1 row_shr:1
        ds_store_b64 v60, v[2:3]
        s_sub_u32 s0, s0, 1
        s_cbranch_scc0 again
        v_mov_b32 v4, s0"""
    assert check_program(program, batch, monkeypatch)


def test_the_bound_counts_every_wave_and_cuts_them_at_one_step(monkeypatch):
    monkeypatch.setattr(limits, "TRACE_BYTES", 10 * (4 * 20 + 3 * (14 + 4 * 32)))
    wave = wavesim.Wave(batch=4)
    wave.exec = [1, 0, 1, 1]  # one writes no register
    traces = wave.run("v_add_nc_u32 v0, 1, v0\n" * 50, trace=range(4)).traces
    assert [(len(trace), trace.truncated) for trace in traces] == [(10, True)] * 4
    assert [len(trace.vector_writes) for trace in traces] == [10, 0, 10, 10]
