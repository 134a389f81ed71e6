#include "portable.h"

INLINE void wide(global uint *out, ulong a, ulong b, ulong c) {
    long x = a, y = b;
    ulong sum;
    PUT(a * b + c);
    PUT(a - b - c);
    PUT(a << (b & 63));
    PUT(a >> (c & 63));
    PUT(x >> (b & 63));
    PUT(a / (b >> (c & 63) | 1));
    PUT((x >> 1) % (y >> (c & 63) | 1));
    PUT(x / 1000003);
    PUT(EACH(add_sat)(x, y));
    PUT(EACH(sub_sat)(a, b));
    PUT(EACH(min)(x, y) ^ EACH(max)(a, c));
    PUT(__builtin_rotateleft64(a, c));
    PUT(__builtin_bswap64(a) + __builtin_bitreverse64(b));
    PUT((a ? __builtin_clzl(a) : 64) | (b ? __builtin_ctzl(b) : 64) << 8 | __builtin_popcountl(c) << 16);
    PUT(__builtin_mul_overflow(a, b, &sum) + 2 * __builtin_add_overflow(a, c, &sum) + 4 * (x < -77777));
    PUT((ulong)((unsigned __int128)a * b >> 64));
    PUT((long)(int)a * (int)b + y);
    PUT((ulong)(((__int128)x * 3 + y - c) >> (c & 127)));
    PUT((a & 0xffffffff80000000) + 0xffffffffffff0000 ^ (b | 0x80000000) - 0xfffffff0);
    PUT((float)x);
    PUT((float)b);
    PUT((double)y);
    PUT((double)a);
    PUT((long)((double)(y >> 2) * 1.25));
    PUT((ulong)(float)(a >> 1));
}

KERNEL {
    FIND_ROWS;
    wide(out, LOAD(ulong, in, 0), LOAD(ulong, in, 2), LOAD(ulong, in, 4));
    wide(out + 64, LOAD(ulong, same, 0), LOAD(ulong, same, 2), LOAD(ulong, same, 4));
}
