#include "portable.h"

NOINLINE uint stir(uint a) { return a * 0x9e3779b9 ^ a >> 15; }

#ifdef __AMDGCN__
__attribute__((amdgpu_num_vgpr(48), amdgpu_num_sgpr(48)))
#endif
KERNEL {
    FIND_ROWS;
    uint v[56], s[48];
#pragma unroll
    for (uint i = 0; i < 56; i++) v[i] = in[i], s[i % 48] = same[i % 48];
    for (uint round = 0; round < same[60] % 3 + 1; round++) {
#pragma unroll
        for (uint i = 0; i < 48; i++) s[i] += s[(i + 7) % 48] >> 3;
        if (v[round & 1] & 4) continue;
#pragma unroll
        for (uint i = 0; i < 56; i++) v[i] += v[(i + 11) % 56] ^ s[i % 48];
        if (v[3] & 1) v[5] = stir(v[9]);
    }
#pragma unroll
    for (uint i = 0; i < 56; i++) out[i] = v[i], out[64 + i] = s[i % 48];
}
