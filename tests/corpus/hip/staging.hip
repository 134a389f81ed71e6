// Loads straight into LDS where the target has them, then stacks whose size each call picks.
#define IN(space) (__attribute__((address_space(space))) unsigned *)

__device__ __noinline__ unsigned folded(const unsigned *values, unsigned count) {
// Clang 19 has no dynamic alloca, and on RDNA2 LLVM takes the wave's stack pointer for a lane's.
#if defined(__GFX10__) || __clang_major__ < 20
    volatile unsigned copy[64];
#else
    volatile unsigned *copy = (unsigned *)__builtin_alloca(4 * __builtin_amdgcn_readfirstlane(count));
#endif
    for (unsigned i = 0; i < count; i++) copy[i] = values[i] + threadIdx.x;
    unsigned rest = count > 1 ? folded(values + 1, count / 2) : 0;
    return copy[threadIdx.x % count] + 3 * rest;
}

extern "C" __global__ void staging(unsigned *out, unsigned *in) {
    __shared__ unsigned tile[128];
    unsigned i = threadIdx.x, *from = in + blockIdx.x * 128 + (i ^ 5);
#if (defined(__GFX9__) || defined(__GFX10__)) && __clang_major__ > 20
    __builtin_amdgcn_global_load_lds(IN(1) from, IN(3) tile + (i & -warpSize), 4, 0, 0);
    __builtin_amdgcn_s_waitcnt(0);
#else
    tile[i] = *from;
#endif
    __syncthreads();
    out[blockIdx.x * 128 + i] = folded(tile + 60, 9 + blockIdx.x);
}
