#include "portable.h"

#define MIX(T, I, p, scale)                                                                   \
    {                                                                                         \
        T a = CONVERT(LOAD(I, p, 0), T) * scale, b = CONVERT(LOAD(I, p, 4) | (I)1, T) * scale; \
        T c = CONVERT(LOAD(I, p, 8), T) * scale;                                              \
        PUT(a * b.yx - c); PUT(EACH(fma)((T)-a, (T)EACH(abs)(b), (T)c.yy)); PUT(a * (T)(2, -4) + (T)1); \
        PUT(EACH(min)(EACH(max)((T)b, (T)0), (T)1)); PUT(a < c ? -b : b * (T)0.5f);              \
        PUT(EACH(floor)(a) + EACH(rint)(b) - EACH(trunc)(c) * EACH(ceil)(b));                 \
        PUT(EACH(copysign)((T)a, (T)b)); PUT(CONVERT(a * c, I));                                    \
    }

KERNEL {
    FIND_ROWS;
    MIX(half2, short2, in, (half)0x1p-12f) MIX(half2, short2, same, (half)0x1p-12f)
    MIX(float2, int2, in, 0x1p-27f) MIX(float2, int2, same, 0x1p-27f) MIX(double2, long2, in, 0x1p-59)
    half h = (short)in[0] * 0x1p-9f, g = (short)(same[1] | 1) * 0x1p-9f;
    float f = (int)in[2] * 0x1p-24f;
    double d = (int)(in[3] | 1) * 0x1p-20;
    PUT(__builtin_fmaf(h, g, f));
    PUT((half2)((half)f, (half)-g));
    PUT((float)(d * d));
    PUT(f / d);
    PUT(__builtin_sqrt(__builtin_fabs(d)));
    PUT(__builtin_ldexpf(f, (int)in[5] >> 24));
    PUT((half2)(h + (half)0.15915494f, h * (half)3.5f));
    PUT(d * 0.15915494309189532 + 1e10);
    PUT(__builtin_isnormal(as_float(in[6])) + 2 * __builtin_isinf(as_half2(in[6]).y) +
        4 * __builtin_isnan(LOAD(double, in, 6)) + 8 * (as_float(same[6]) < as_float(same[7])));
}
