"""Options that change what compiled code expects of the machine."""

import pickle

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import build
from wavesim.isa.targets import find_target

PAIRS = """
    kernel void pairs(global ushort2 *out, global const ushort *in) {
        uint i = __builtin_amdgcn_workitem_id_x();
        out[i] = (ushort2)(in[i], in[100 - i]);
    }"""
RECURSIVE = """
    __attribute__((noinline)) uint fib(uint n) { return n < 2 ? n : fib(n - 1) ^ 3 * fib(n - 2); }
    kernel void k(global uint *cell) { *cell = fib(*cell); }"""


@pytest.mark.parametrize("flags", [[], ["-S"]])
@pytest.mark.parametrize("arch", ["gfx942:sramecc-", "gfx942:sramecc+:xnack-"])
def test_code_built_without_sram_ecc_may_load_a_register_by_halves(arch, flags):
    module = wavesim.load(build(PAIRS, arch, clang=22, flags=["-w", *flags]), arch="gfx942")
    out = np.zeros((64, 2), np.uint16)
    module["pairs"].launch(1, 64, [out, np.arange(101, dtype=np.uint16)], check="all")
    assert out.tolist() == [[i, 100 - i] for i in range(64)]
    assert module.arch == (arch if arch.endswith("sramecc-") else "gfx942")


@pytest.mark.parametrize(("arch", "want"), [("gfx950", 0), ("gfx950:sramecc-", 0x1234)])
def test_a_wave_keeps_the_other_half_only_without_sram_ecc(arch, want):
    wave = wavesim.Wave(arch=arch)
    wave.v[1].u32 = 0x56781234
    wave.run("ds_read_u16_d16_hi v1, v0")
    assert wave.vgpr[0, 1] == want
    assert pickle.loads(pickle.dumps(find_target(arch))) is find_target(arch)


def test_recursive_opencl_runs_in_the_stack_that_it_is_given_and_no_further():
    kernel, cell = wavesim.load(build(RECURSIVE))["k"], np.uint32([9])
    with pytest.raises(wavesim.MemoryFault, match="stack overflows"):
        kernel.launch(1, 1, [cell], stack_size=16)
    kernel.launch(1, 1, [cell], stack_size=1024)
    terms = [0, 1]
    while len(terms) < 10:
        terms.append(terms[-1] ^ 3 * terms[-2])
    assert cell[0] == terms[9]
