"""A process whose CPU mode another library has changed gets an error, and no wrong bits."""

import ctypes
import platform
import struct
from contextlib import contextmanager

import numpy as np
import pytest

import wavesim
from tests.corpus.cases import CASES
from tests.llvm_tools import build
from wavesim.builder import Builder
from wavesim.debug import Debugger
from wavesim.matrix import Matrix, Random

pytestmark = pytest.mark.skipif(
    (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"),
    reason="sets MXCSR through glibc's fenv_t",
)
MXCSR = 28  # its offset in fenv_t
FLUSH_RESULTS, FLUSH_INPUTS, DOWN, UP = 0x8000, 0x40, 0x2000, 0x4000
SMALLEST = np.uint32(1)


@contextmanager
def cpu_mode(bits):
    libm, state = ctypes.CDLL("libm.so.6"), ctypes.create_string_buffer(32)
    libm.fegetenv(state)
    before = state.raw
    struct.pack_into("<I", state, MXCSR, struct.unpack_from("<I", state, MXCSR)[0] | bits)
    libm.fesetenv(state)
    try:
        yield
    finally:
        libm.fesetenv(before)


@pytest.mark.parametrize(
    ("bits", "cause"),
    [(bits, "flushes denormals") for bits in (FLUSH_RESULTS, FLUSH_INPUTS)]
    + [(bits, "round to nearest") for bits in (DOWN, UP, DOWN | UP)],
)
def test_an_op_is_refused_until_the_mode_is_restored(bits, cause):
    add = wavesim.op("v_add_f32")
    with cpu_mode(bits), pytest.raises(wavesim.UsageError, match=cause):
        add(SMALLEST, SMALLEST)
    assert add(SMALLEST, SMALLEST).view(np.uint32) == 2


def test_a_refused_launch_changes_nothing_and_its_debugger_can_go_on():
    saxpy = wavesim.load(build(CASES[0].source))["saxpy"]
    y = np.ones(4, np.uint32)
    args = [y.view(np.float32), np.full(4, 3, np.uint32).view(np.float32), 2.0, 4]
    debugger = Debugger(saxpy, 1, 256, args)
    for run in (lambda: saxpy.launch(1, 256, args), debugger.resume):
        with cpu_mode(FLUSH_RESULTS), pytest.raises(wavesim.UsageError, match="flushes"):
            run()
    assert y.tolist() == [1] * 4
    debugger.resume()
    assert y.tolist() == [7] * 4


def test_a_refused_wave_can_go_on():
    wave = wavesim.Wave()
    wave.load("v_add_f32 v0, 1, 2")
    with cpu_mode(FLUSH_INPUTS), pytest.raises(wavesim.UsageError, match="flushes"):
        wave.step()
    wave.step()
    assert wave.vgpr[0, 0] == 3


@pytest.mark.parametrize(
    "compute",
    [
        lambda: wavesim.assemble(".float 1e-40"),
        lambda: Builder().v_mov_b32("v0", 1e-40),
        lambda: wavesim.op("v_mul_f32 v0, 0x321, v1"),
        lambda: Matrix("v_add_f32", inputs=Random(10)).run(),
    ],
    ids=["text", "builder", "op", "matrix"],
)
def test_nothing_that_holds_a_float_is_made(compute):
    with cpu_mode(FLUSH_RESULTS), pytest.raises(wavesim.UsageError, match="flushes"):
        compute()
