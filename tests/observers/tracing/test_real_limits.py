"""Traces, checks and the player at their real limits, each under a cap on memory."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wavesim
from tests.observers.checks.kernels import findings
from wavesim import limits
from wavesim.notebook.player import page
from wavesim.notebook.tape import part_around, tape

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits"),
]

CAPPED = """
import resource
from tests.observers.tracing.test_real_limits import {name}
resource.setrlimit(resource.RLIMIT_AS, (3 << 29, 3 << 29))
resource.setrlimit(resource.RLIMIT_CPU, (600, 600))  # only a guard against a hang
{name}()
"""


def repeated(body, count):
    return f"s_mov_b32 s6, {count - 1}; top: {body}; s_sub_u32 s6, s6, 1; s_cbranch_scc0 top"


def a_full_trace():
    wave = wavesim.Wave(wave_size=64)
    program = repeated("ds_load_b128 v[4:7], v0; v_add_nc_u32 v1, 1, v1", 35_000)
    trace = wave.run(program.replace(";", "\n"), trace=True).trace
    kept = trace.vector_writes.nbytes + trace.accesses.nbytes
    assert trace.truncated and 0.9 * limits.TRACE_BYTES < kept <= limits.TRACE_BYTES
    assert wave.v[1].u32[0] == 35_000 and trace.state(80_001).v[1].u32[0] == 20_000
    assert len(page(trace)) < limits.TRACE_BYTES
    for step in (0, 50_000, len(trace)):
        assert len(str(tape(trace, part_around(trace, step)))) < limits.PLAYED_BYTES


def the_most_waves():
    count = limits.TRACED_WAVES
    wave = wavesim.Wave(arch="gfx950", batch=count, lds_size=160 << 10)
    wave.s[0].u32 = np.arange(count, dtype=np.uint32)
    traces = wave.run("v_mov_b32 v1, s0 \n ds_write_b32 v0, v1", trace=range(count)).traces
    assert [trace.state().lds.view(np.uint32)[0] for trace in traces] == list(range(count))


def a_long_program_played():
    program = "s_nop 0 \n" * (limits.PLAYED_STEPS + 100)
    trace = wavesim.Wave().run(program, trace=True).trace
    data = tape(trace, part_around(trace, 0))
    assert len(data["forms"]) == len(data["lines"]) == limits.PLAYED_STEPS + 1


def full_histories_of_races():
    """Every lane's access is contested. The first load is not, so the search never ends early."""
    body = "ds_load_b32 v9, v1 offset:2048; v_add_nc_u32 v0, 1, v0; v_and_b32 v3, 124, v1;"
    body += "ds_store_b32 v3, v0; ds_load_b32 v2, v3; s_waitcnt 0"
    for grid, block, count in [(256, 256, 70), (1, 1024, 4200)]:
        options = {"grid": grid, "block": block, "group_segment_fixed_size": 8192}
        found = findings(repeated(body, count), "races", **options)
        assert [f.instruction for f in found] == ["ds_store_b32 v3, v0", "ds_load_b32 v2, v3"]


@pytest.mark.parametrize(
    "case", [a_full_trace, the_most_waves, a_long_program_played, full_histories_of_races]
)
def test_a_run_at_a_limit_stays_within_its_memory(case, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves address space
    command = [sys.executable, "-c", CAPPED.format(name=case.__name__)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[3])
    assert done.returncode == 0, done.stderr
