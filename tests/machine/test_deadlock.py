"""Waves that only poll what nothing can change raise `Deadlock`, and no others do."""

import numpy as np
import pytest

import wavesim
from wavesim.debug import Debugger
from wavesim.runtime import dispatch

pytestmark = pytest.mark.thorough

PRELUDE = """#include <hip/hip_runtime.h>
#define LOAD(p) __hip_atomic_load(p, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)
#define SLEEP __builtin_amdgcn_s_sleep(1)
"""
GRID_BARRIER = """__syncthreads();
    if (threadIdx.x == 0) { atomicAdd(p, 1); while (LOAD(p) < gridDim.x) SLEEP; }
    __syncthreads(); p[1] = 1;"""
STUCK = {
    "load": "while (!LOAD(p));",
    "volatile": "while (!*(volatile int *)p);",
    "add-nothing": "while (!atomicAdd(p, 0));",
    "compare-and-swap": "while (atomicCAS(p, 1, 2) != 1);",
    "lock-held-by-a-lane": "while (atomicExch(p, 1)); atomicExch(p, 0);",
    "counted": "int n = 0; while (!LOAD(p)) n++; p[1] = n;",
    "back-off": """for (int n = 1; !LOAD(p); n = min(2 * n, 16))
        for (int i = 0; i < n + blockIdx.x; i++) SLEEP;""",
    "others-at-a-barrier": "if (threadIdx.x == 0) while (!LOAD(p)); __syncthreads(); p[0] = 1;",
    "barrier-in-the-loop": """__shared__ int seen;
        do { __syncthreads(); if (threadIdx.x == 0) seen = LOAD(p); __syncthreads(); }
        while (!seen);""",
}
ENDING = {
    "bounded": "for (int i = 0; i < 400 && !LOAD(p); i++);",
    "bounded-by-lane": "for (int i = 0; i < 7 * threadIdx.x && !LOAD(p); i++);",
    "time-out": "for (long start = clock64(); !LOAD(p) && clock64() - start < 9000;);",
    "coarse-time-out": "while (!LOAD(p) && clock64() >> 13 == 0);",
    "count-in-memory": "while (atomicAdd(p, 1) < 40000);",
    "late-setter": """if (blockIdx.x == 1) { for (int i = 0; i < 700; i++) SLEEP;
        atomicExch(p, 1); } while (!LOAD(p));""",
    "setter-behind-barriers": """if (blockIdx.x == 1) { for (int i = 0; i < 300; i++) {
        if (threadIdx.x == 0) LOAD(p); __syncthreads(); } atomicExch(p, 1); } while (!LOAD(p));""",
}


def compiled(body, arch="gfx1100", level="-O2"):
    source = f"{PRELUDE}__global__ void k(int *p) {{ {body} }}"
    return wavesim.compile(source, arch=arch, options=[level])["k"]


def flags():
    return [np.zeros(2, np.int32)]


@pytest.fixture
def small_card(monkeypatch):
    monkeypatch.setattr(dispatch, "BATCH_LANES", 4 * 32)
    monkeypatch.setattr(dispatch, "RESIDENT_WAVES", 8)


@pytest.mark.parametrize(
    ("name", "arch", "level"),
    [(name, arch, "-O2") for name in STUCK for arch in ("gfx1100", "gfx942")]
    + [(name, "gfx1201", "-O0") for name in STUCK if name not in ("counted", "back-off")],
)
def test_polling_what_nobody_changes_is_a_deadlock(name, arch, level):
    with pytest.raises(wavesim.Deadlock, match="nothing will change") as caught:
        compiled(STUCK[name], arch, level).launch(3, 128, flags(), max_steps=100_000)
    assert "byte 0 of" in caught.value.message


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("name", ENDING)
def test_a_poll_that_would_end_is_left_to_run(name, level):
    kernel = compiled(ENDING[name] + "p[1] = 1;", level=level)
    kernel.launch(2, 64, args := flags())
    assert args[0][1] == 1
    with pytest.raises(wavesim.StepLimitExceeded, match="raise max_steps"):
        kernel.launch(2, 64, flags(), max_steps=500)


@pytest.mark.usefixtures("small_card")
@pytest.mark.parametrize("max_steps", [None, 1500])
def test_a_grid_barrier_must_fit_among_the_resident_waves(max_steps):
    kernel = compiled(GRID_BARRIER)
    kernel.launch(4, 64, args := flags(), max_steps=max_steps)
    assert args[0].tolist() == [4, 1]
    with pytest.raises(wavesim.Deadlock, match=r"8 resident waves .* 3 more workgroups"):
        kernel.launch(7, 64, flags(), max_steps=max_steps)


@pytest.mark.usefixtures("small_card")
def test_running_out_of_steps_before_all_are_admitted_names_the_resident_limit():
    with pytest.raises(wavesim.StepLimitExceeded, match=r"5 workgroups .* at most 8"):
        compiled(GRID_BARRIER).launch(7, 64, flags(), max_steps=100)


def test_running_out_of_steps_in_a_deadlock_says_deadlock():
    with pytest.raises(wavesim.Deadlock) as caught:
        compiled(STUCK["load"]).launch(1, 32, flags(), max_steps=50)
    assert isinstance(caught.value, wavesim.StepLimitExceeded) and caught.value.max_steps == 50
    assert "max_steps" not in caught.value.hint


def test_a_flag_in_lds_that_nobody_sets_is_a_deadlock_on_a_wave():
    text = "again: ds_load_b32 v1, v0 offset:8\nv_cmp_eq_u32 vcc_lo, 0, v1\ns_cbranch_vccnz again"
    with pytest.raises(wavesim.Deadlock, match="byte 8 of LDS"):
        wavesim.Wave().run(text, max_steps=None)


def test_a_deadlock_has_the_state_of_its_wave_and_no_false_findings():
    with pytest.raises(wavesim.Deadlock) as caught:
        compiled(STUCK["others-at-a-barrier"]).launch(2, 64, flags(), trace=True, check="all")
    error = caught.value
    assert (error.workgroup, error.wave, error.findings) == ((0, 0, 0), 0, ())
    assert error.state.pc == error.pc


def test_a_debugger_may_set_the_flag_at_a_stop():
    debugger = Debugger(compiled(STUCK["load"]), 1, 32, args := flags())
    debugger.break_at("global_load*")
    assert {debugger.resume().reason for _ in range(400)} == {"breakpoint"}
    args[0][0] = 1
    assert debugger.resume().reason == "finished"
