"""Triton's ways to share memory raise no alarm."""

from importlib import import_module

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import need_module

pytestmark = [
    pytest.mark.clients,
    pytest.mark.parametrize("arch", ["gfx942", "gfx1100", "gfx1250"]),
]


def launch(name, programs, *arguments, **options):
    need_module("triton")
    kernel = getattr(import_module("tests.triton.sharing_kernels"), name)
    wavesim.triton.launch(kernel, (programs,), *arguments, check="all", **options)


def test_a_lock_orders_a_sum_only_if_it_is_released(arch):
    x, total = np.arange(6 * 128, dtype=np.int32).reshape(6, 128), np.zeros(128, np.int32)
    launch("locked_sum", 6, total, np.zeros(2, np.int32), x, N=128, BARRIER=True, arch=arch)
    assert total.tolist() == x.sum(axis=0).tolist()
    with pytest.raises(wavesim.CheckFailed, match=r"flag|nothing to order"):
        launch("locked_sum", 6, total, np.zeros(2, np.int32), x, N=128, BARRIER=False, arch=arch)


def test_elements_that_all_waves_load_may_be_changed_in_place(arch):
    x, one = np.ones(48, np.float32), np.ones(3, np.float32)
    launch("double_in_place", 3, x, one, N=16, arch=arch)
    assert (x == 2).all() and (one == 2).all()


def test_each_program_may_wait_for_the_one_before(arch):
    x, (sums, ready) = np.arange(9, dtype=np.int32), np.zeros((2, 9), np.int32)
    launch("running_total", 9, sums, ready, x, arch=arch)
    assert sums.tolist() == np.cumsum(x).tolist()
