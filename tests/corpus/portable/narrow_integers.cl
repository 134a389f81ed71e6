#include "portable.h"

#define MIX(T, p)                                                                         \
    {                                                                                     \
        T a = LOAD(T, p, 0), b = LOAD(T, p, 4), c = LOAD(T, p, 8);                        \
        PUT(EACH(add_sat)(a, b) ^ EACH(sub_sat)(b, c));                                   \
        PUT((a >> b) + (c << a) - (a >> 3) + (T)7);                                       \
        PUT(EACH(min)(EACH(max)(a, b), c) + (a < b ? c : a * c + b));                     \
        PUT((a >> 1) / (b | (T)1) + EACH(max)(EACH(min)(c, (T)100), (T)3));               \
    }

KERNEL {
    FIND_ROWS;
    MIX(char4, in) MIX(uchar4, in) MIX(short2, in) MIX(ushort4, in) MIX(short4, same) MIX(uchar8, same)
    const global short *s = (const global short *)in;
    const global uchar *u = (const global uchar *)in;
    const global char *c = (const global char *)same;
    PUT((short)(s[1] * s[2] + s[5]));
    PUT((ushort)((ushort)s[3] >> (u[1] & 15)));
    PUT((short2)(s[7], s[0]) - (short2)(1, -2));
    PUT((short2)(c[3], u[9]) * (short2)(15360, 64));
    PUT(u[0] * u[5] + u[2] * u[7] + u[3] * u[6] + u[1] * u[4] + in[3]);
    PUT(c[1] * s[9] + c[2]);
    PUT(CONVERT(EACH(min)(EACH(max)(LOAD(int4, in, 12) >> 22, (int4)0), (int4)255), uchar4));
    PUT(CONVERT(EACH(min)(EACH(max)(LOAD(int2, in, 16) >> 14, (int2)-32768), (int2)32767), short2));
    PUT(CONVERT(LOAD(char4, in, 20), int4));
    PUT(CONVERT(LOAD(uchar4, in, 21), float4));
    PUT(LOAD(uchar8, in, 22).s72510364);
    PUT(__builtin_bswap16(s[4]));
    PUT(EACH(abs)(LOAD(short2, in, 3) >> 1));
    PUT((u[3] > u[8] ? u[3] - u[8] : u[8] - u[3]) + in[7]);
    PUT(EACH(add_sat)((int)in[1], (int)same[1]));
    PUT(EACH(sub_sat)((int)same[2], (int)same[3]));
    PUT(((int)in[2] << 8 >> 8) * (long)((int)in[3] << 8 >> 8));
    PUT(in[4] & in[5] | ~in[4] & in[6] ^ in[7]);
}
