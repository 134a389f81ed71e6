#include "portable.h"

#define INDEX(T, N, p, index)                                        \
    {                                                                \
        T##N v = LOAD(T##N, p, 0);                                   \
        v[index[40] % N] += v[index[41] % N];                        \
        for (uint i = 0; i < index[42] % 4; i++) v[index[43 + i] % N] ^= v[i] + 1; \
        PUT(v.lo + v.hi);                                            \
    }

KERNEL {
    FIND_ROWS;
    INDEX(uint, 16, in, in) INDEX(uint, 16, in, same) INDEX(uint, 16, same, same) INDEX(uint, 16, same, in)
    INDEX(ulong, 8, in, same) INDEX(ulong, 16, in, in) INDEX(ulong, 8, same, same)
    INDEX(ushort, 8, in, in) INDEX(uchar, 16, in, same) INDEX(uchar, 8, same, in)
    uchar bytes[70];
    ushort halves[5][7];
    for (uint i = 0; i < 35; i++) bytes[i] = in[i], bytes[69 - i] = i, halves[i % 5][i / 5] = in[i] >> 9;
    for (uint i = 0; i < 5; i++) bytes[in[i] % 70] += halves[same[i] % 5][in[i + 5] % 7]--;
    ulong unaligned;
    __builtin_memcpy(&unaligned, bytes + in[9] % 62, 8);
    PUT(unaligned);
    PUT((ushort2)(halves[in[1] % 5][3], bytes[same[2] % 70]));
}
