"""A slip past a private array is a fault, unless the launch asks for what a card does."""

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import build
from wavesim.debug import Debugger

SOURCE = """
kernel void fill(global int *out, int count) {
    volatile int a[16];
    for (int i = 0; i < count; i++) a[i] = i + 1;
    *out = a[15];
}
kernel void peek(global int *out, int index) {
    volatile int a[16];
    for (int i = 0; i < 16; i++) a[i] = 7;
    *out = a[index];
}
"""


@pytest.fixture(params=["gfx1030", "gfx1100", "gfx1201", "gfx908", "gfx942"])
def module(request):
    return wavesim.load(build(SOURCE, request.param))


def result(kernel, number, **options):
    out = np.full(1, -1, np.int32)
    kernel.launch(1, 2, [out, number], **options)
    return out[0]


def test_a_store_past_fixed_scratch_faults(module):
    assert result(module["fill"], 16) == 16
    with pytest.raises(wavesim.MemoryFault, match="write to scratch is past") as caught:
        result(module["fill"], 32)
    fault = caught.value
    assert (fault.access, fault.buffer, fault.lanes) == ("store", "scratch", (0, 1))
    assert 64 <= fault.address <= 80 and "stack_size=0" in fault.hint


def test_the_debugger_stops_at_that_fault(module):
    stop = Debugger(module["fill"], 1, 1, [np.zeros(1, np.int32), 32]).resume()
    assert (stop.reason, stop.error.buffer) == ("fault", "scratch")


def test_with_a_stack_size_of_zero_the_store_vanishes(module):
    assert result(module["fill"], 32, stack_size=0) == 16


def test_a_load_past_fixed_scratch_gives_zero(module):
    assert (result(module["peek"], 15), result(module["peek"], 31)) == (7, 0)


def test_the_bounds_check_reports_the_store_instead(module):
    with pytest.raises(wavesim.CheckFailed) as caught:
        result(module["fill"], 32, check="bounds")
    assert {(found.kind, found.space) for found in caught.value.findings} == {("bounds", "scratch")}
