// The last wave feeds the first through a ring in LDS, and the waves between them leave at once.
#define LOAD(p) __scoped_atomic_load_n(p, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_WRKGRP)
#define STORE(p, x) __scoped_atomic_store_n(p, x, __ATOMIC_RELEASE, __MEMORY_SCOPE_WRKGRP)

extern "C" __global__ void pipeline(unsigned *out, const unsigned *in) {
    __shared__ unsigned ring[2][64], written, read;
    unsigned wave = threadIdx.x / warpSize, lane = __lane_id(), sum = 0;
    bool feeds = wave == blockDim.x / warpSize - 1;
    if (wave && !feeds) return;
    if (threadIdx.x == 0) written = read = 0;
    __syncthreads();
    for (unsigned step = 0; step < 5; step++) {
        if (feeds) {
            while (step - LOAD(&read) >= 2) __builtin_amdgcn_s_sleep(1);
            ring[step % 2][lane] = in[(blockIdx.x * 5 + step) * 64 + lane];
            STORE(&written, step + 1);
        } else {
            while (LOAD(&written) <= step) {}
            sum = sum * 7 + ring[step % 2][lane ^ 1];
            STORE(&read, step + 1);
        }
    }
    if (threadIdx.x < 32) out[blockIdx.x * 32 + lane] = sum;
}
