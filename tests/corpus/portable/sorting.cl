#include "portable.h"

KERNEL {
    FIND_ROWS;
    local ulong keys[256];
    local uchar ranks[256];
    local uint4 quads[256];
    uint n = ITEMS, me = ITEM;
    keys[me] = LOAD(ulong, in, 0);
    quads[me] = LOAD(uint4, in, 4);
    for (uint phase = 0; phase < 6; phase++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me % 2 == phase % 2 && me + 1 < n && keys[me] > keys[me + 1]) {
            ulong larger = keys[me];
            keys[me] = keys[me + 1], keys[me + 1] = larger;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    ranks[n - 1 - me] = keys[me] >> 29;
    barrier(CLK_LOCAL_MEM_FENCE);
    PUT(keys[me]);
    PUT((short2)((char)ranks[me], ranks[in[2] % n]));
    PUT(quads[n - 1 - me].xyz.zyxx);
    PUT(quads[same[0] % n] + quads[me / 2].wwyy);
    PUT(get_local_id(1) << 16 | get_group_id(2) << 8 | get_local_id(2));
}
