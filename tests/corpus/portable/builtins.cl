#include "portable.h"

#define B(name) __builtin_amdgcn_##name

// Moves between lanes, in a loop that lanes leave at different times. The host cannot run it.
KERNEL {
    FIND_ROWS;
    local uint cells[2];
    if (ITEM == 0) cells[0] = 0, cells[1] = 7;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint a = in[0], b = in[1], c = in[2];
    B(atomic_inc32)(cells, 12, __ATOMIC_RELAXED, "workgroup");
    B(atomic_dec32)(cells + 1, 12, __ATOMIC_RELAXED, "workgroup");
    barrier(CLK_LOCAL_MEM_FENCE);
    out[0] = cells[0], out[1] = cells[1];
    uint sum = 0;  // DPP 0x111 reads the lane before, and swizzle 0x41f the other of a pair
    for (uint i = 0; i < (c & 3); i++) {
        ulong mask = B(ballot_w64)(in[4 + i] & 1);
        sum = sum * 3 + B(mbcnt_hi)(mask >> 32, B(mbcnt_lo)(mask, 0)) + B(readfirstlane)(in[8 + i]);
        sum += B(update_dpp)(77u, in[12 + i] + a, 0x111, 15, 15, false);
        sum += B(ds_swizzle)(in[16 + i] ^ b, 0x041f);
    }
    out[2] = sum;
    out[3] = B(readlane)(a + b, same[0] & 3);
    out[4] = B(ds_bpermute)((lane_id() & 32 | c & 3) * 4, a * b);
}
