"""At -O0, HIP keeps each value in a variable, which it reaches through a flat pointer."""

import numpy as np
import pytest

import wavesim

SOURCE = """
#include <hip/hip_runtime.h>
#define GROUP __HIP_MEMORY_SCOPE_WORKGROUP
#define DEVICE __HIP_MEMORY_SCOPE_AGENT
__global__ void flag(int *p) {
    __shared__ int ready, data;
    int t = threadIdx.x, seen;
    if (t == 0) ready = 0;
    __syncthreads();
    if (t == 64) { data = 5; __hip_atomic_store(&ready, 1, __ATOMIC_RELEASE, GROUP); }
    if (t != 0) return;
    do seen = __hip_atomic_load(&ready, __ATOMIC_ACQUIRE, GROUP); while (!seen);
    *p = data;
}
__global__ void histogram(int *p) {
    int t = threadIdx.x, old = p[t % 4];
    p[t % 4] = old + 1;
}
__global__ void counter(int *p) {
    if (threadIdx.x) return;
    int old = __hip_atomic_load(p, __ATOMIC_RELAXED, DEVICE);
    __hip_atomic_store(p, old + 1, __ATOMIC_RELAXED, DEVICE);
}
__global__ void exchange(volatile int *p) {
    int t = threadIdx.x;
    p[t] = t;
    p[128 + t] = p[127 - t];
}
"""


@pytest.mark.thorough
@pytest.mark.parametrize("arch", ["gfx90a", "gfx1100", "gfx1201"])
def test_values_are_followed_through_the_variables(arch):
    module = wavesim.compile(SOURCE, arch=arch, options=["-O0"])
    module["flag"].launch(1, 128, [out := np.zeros(256, np.int32)], check="all")
    assert out[0] == 5
    for name, grid, block in [("histogram", 1, 32), ("counter", 4, 1), ("exchange", 1, 128)]:
        with pytest.raises(wavesim.CheckFailed, match="races"):
            module[name].launch(grid, block, [out], check="all")
