#include "portable.h"
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable

typedef struct { uchar tag; short parts[5]; ulong total; uint more[17]; } Record;
typedef struct __attribute__((packed)) { uchar a; uint b; ushort c; ulong d; } Packed;

NOINLINE uint first(uint a, uint *p) { return *p += a * 3; }
NOINLINE uint second(uint a, uint *p) { return a > 5 ? second(a >> 7, p) + (*p ^= a) : a; }
NOINLINE uint third(uint a, uint *p) { while (a & 3) a = a * 5 + 1 >> 1 & 0xff0 | (a & 3) - 1; return a - *p; }
NOINLINE Record changed(Record r, uint n) { r.parts[n % 5] = r.tag; r.more[n % 17] = r.total += n; return r; }

KERNEL {
    FIND_ROWS;
    local uint cells[256];
    local Packed packed[256];
    uint own = in[0];
    cells[ITEM] = in[1];
    uint *p = in[2] % 3 == 0 ? (uint *)&own : in[2] % 3 == 1 ? (uint *)&cells[ITEM] : (uint *)(out + 127);
    uint (*table[3])(uint, uint *) = {first, second, third};
    PUT(table[in[3] % 3](in[4], p));
    PUT(table[same[0] % 3](in[5], p));
    PUT(own + cells[ITEM]);
    Record r = changed(changed(LOAD(Record, in, 8), in[6]), same[1]);
    PUT(r.total);
    PUT(r.parts[in[7] % 5]);
    __builtin_memcpy(out, r.more, sizeof r.more);
    packed[ITEM] = *(const global Packed *)((const global char *)in + in[8] % 64);
    barrier(CLK_LOCAL_MEM_FENCE);
    *(global Packed *)((global char *)(out + 20) + in[9] % 16) = packed[in[10] % ITEMS];
    __builtin_memset((global char *)(out + 30) + in[11] % 4, in[12], in[13] % 19);
    __builtin_memmove((global char *)(out + 40) + in[14] % 4, (const global char *)in + 3, in[15] % 41);
}
