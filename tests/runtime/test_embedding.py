"""wavesim inside someone else's program: threads, NumPy's state, warnings and caches."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wavesim
from tests.corpus import check_case
from tests.corpus.cases import CASES
from tests.llvm_tools import build
from wavesim import limits
from wavesim.compiler import blocks, steps
from wavesim.isa.semantics import built_in
from wavesim.isa.targets import TARGETS


@pytest.fixture
def busy_threads():
    """Threads that take turns very often, and that must compile everything afresh."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    steps.compiler_for.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        yield pool
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("name", ["mandelbrot", "reduce", "histogram"])
def test_launches_of_one_kernel_from_several_threads_do_not_interfere(name, busy_threads):
    case = next(case for case in CASES if case.name == name)
    module = wavesim.load(build(case.source))

    def instructions(seed):
        return check_case(case, module, seed=seed % 2, scale=1 + 15 * (seed % 2)).instructions

    counts = list(busy_threads.map(instructions, range(8)))
    assert counts == counts[:2] * 4


def test_ops_and_waves_in_several_threads_keep_their_own_modes(busy_threads):
    def last_bits(rounding):
        mode, wave = wavesim.Mode(rounding=rounding), wavesim.Wave()
        wave.mode, wave.v[0].f32 = mode, 2.0**-30
        wave.run("v_add_f32 v0, 1.0, v0")
        sums = wavesim.op("v_add_f32")(np.ones(100_000, np.float32), 2.0**-30, mode=mode)
        return {*(sums.view(np.uint32) % 2).tolist(), *(wave.v[0].u32 % 2).tolist()}

    roundings = ["toward_positive", "toward_zero"] * 6
    assert list(busy_threads.map(last_bits, roundings)) == [{1}, {0}] * 6


def test_the_callers_numpy_error_state_neither_matters_nor_changes():
    case = next(case for case in CASES if case.name == "divsqrt_f32")
    launch = case.make(np.random.default_rng(0), 1)
    kernel = wavesim.load(build(case.source))[case.kernel]
    with np.errstate(all="raise"):
        kernel.launch(launch.grid, launch.block, launch.args)
        assert wavesim.op("v_mul_f16")(1e30, [1e-7, 0]).view(np.uint16).tolist() == [0x7C00, 0xFE00]
        with pytest.raises(wavesim.MemoryFault):
            wavesim.Wave().run("global_load_b32 v0, v[0:1], off")
        assert set(np.geterr().values()) == {"raise"}


def test_the_caches_of_compiled_code_are_bounded(monkeypatch):
    monkeypatch.setattr(steps, "CACHED_INSTRUCTIONS", 10)
    wave = wavesim.Wave()
    for number in range(1000, 1030):
        wave.run(f"s_add_u32 s0, s0, {number}")
    compiler = steps.compiler_for(TARGETS["gfx1100"], 32, built_in())
    assert wave.sgpr[0] == sum(range(1000, 1030))
    assert len(compiler._steps) <= 10
    assert blocks.shared_block.cache_info().maxsize == limits.CACHED_BLOCKS


def test_a_debugger_that_is_still_paused_lets_python_exit_quietly():
    script = """if True:
        import sys, numpy as np, wavesim, wavesim.debug
        y, saxpy = np.ones(4, np.float32), wavesim.load(sys.argv[1])["saxpy"]
        debugger = wavesim.debug.Debugger(saxpy, 1, 256, [y, y, 2.0, 4])
        print(debugger.step().reason)
        sys.kept = dict(sys.modules)  # so Python empties the modules, and this one after ours"""
    command = [sys.executable, "-c", script, build(CASES[0].source)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("step\n", "")


def test_a_launch_warns_of_nothing_and_imports_no_tool():
    script = """if True:
        import sys, numpy as np, wavesim
        y = np.ones(4, np.float32)
        wavesim.load(sys.argv[1])["saxpy"].launch(1, 256, [y, np.full(4, 3e38, np.float32), 2.0, 4])
        tools = "IPython hypothesis matplotlib ml_dtypes pdfplumber rich wavesim.debug"
        tools += " wavesim.toolchain.asm wavesim.observers.checks wavesim.observers.tracing"
        tools += " wavesim.isa.syntax wavesim.machine.rehearsal wavesim.toolchain.loader.signatures"
        print(y[0], *(name for name in tools.split() if name in sys.modules))"""
    command = [sys.executable, "-W", "error", "-c", script, build(CASES[0].source)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("inf\n", "")
