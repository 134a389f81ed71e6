"""Kernels that the tests of traces, the debugger and the views share."""

from functools import cache

import pytest

import wavesim
from tests.llvm_tools import need_any_clang
from tests.targets import ARCHS

# Compiling is slow, so the default run leaves out the targets that are like others here.
SAMPLE = [
    pytest.param(arch, marks=() if arch in ("gfx1100", "gfx942") else pytest.mark.slow)
    for arch in ARCHS
]

REVERSE = """kernel void reverse(global uint *out, uint n) {
    local uint shared[128];
    uint i = get_local_id(0), group = get_group_id(0);
    shared[i] = 1000 * group + i;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (128 * group + i < n)
        out[128 * group + i] = shared[127 - i];
}"""

DESCRIPTOR = """
.rodata
.amdhsa_kernel NAME
  .amdhsa_next_free_vgpr 8
  .amdhsa_next_free_sgpr 8
  .amdhsa_wavefront_size32 1
.end_amdhsa_kernel
"""

COUNT = """
count:
  s_mov_b32 s4, 0
again:
  v_add_nc_u32 v1, s4, v1
  s_add_u32 s4, s4, 1
  s_cmp_lt_u32 s4, 3
  s_cbranch_scc1 again
  s_endpgm
"""


@cache
def reverse(arch="gfx1100"):
    need_any_clang()
    return wavesim.compile(REVERSE, arch=arch, options=["-g"])["reverse"]


def assembled(text, name="count"):
    return wavesim.load(text + DESCRIPTOR.replace("NAME", name))[name]
