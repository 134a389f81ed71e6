// Elementary functions in double precision. The float and half ones round these results.
#pragma once
#pragma clang system_header
#include "wavesim_core.h"

// Error terms vanish if sums are fused or reordered. This opens each function that has one: at file
// scope it would reach the user's code too, since clang ignores float_control's pop on this target.
#define __WS_AS_WRITTEN _Pragma("clang fp contract(off) reassociate(off) reciprocal(off)")

// A number with about twice the precision of a double.
typedef struct {
    double hi, lo;
} __ws_wide;

__WS_INLINE __ws_wide __ws_pair(double hi, double lo) {
    __ws_wide pair = {hi, lo};
    return pair;
}

__WS_INLINE __ws_wide __ws_add(__ws_wide a, __ws_wide b) {
    __WS_AS_WRITTEN
    double sum = a.hi + b.hi, part = sum - a.hi;
    double rest = (a.hi - (sum - part)) + (b.hi - part) + (a.lo + b.lo);
    double hi = sum + rest;
    return __ws_pair(hi, rest - (hi - sum));
}

__WS_INLINE __ws_wide __ws_mul(__ws_wide a, __ws_wide b) {
    __WS_AS_WRITTEN
    double hi = a.hi * b.hi;
    return __ws_pair(hi, __builtin_fma(a.hi, b.hi, -hi) + (a.hi * b.lo + a.lo * b.hi));
}

__WS_INLINE double __ws_product(__ws_wide a, __ws_wide b) {
    __WS_AS_WRITTEN
    __ws_wide product = __ws_mul(a, b);
    return product.hi + product.lo;
}

#define __WS_LN2 __ws_pair(M_LN2, __WS_DOUBLE(0x1.abc9e3b39803fp-56))
#define __WS_LN10 __ws_pair(M_LN10, -__WS_DOUBLE(0x1.f48ad494ea3e9p-53))
#define __WS_LOG2E __ws_pair(M_LOG2E, __WS_DOUBLE(0x1.777d0ffda0d24p-56))
#define __WS_LOG10E __ws_pair(M_LOG10E, __WS_DOUBLE(0x1.95355baaafad3p-57))
#define __WS_THIRD __ws_pair((double)1 / 3, __WS_DOUBLE(0x1.5555555555555p-56))
#define __WS_PI_2 __ws_pair(M_PI_2, __WS_DOUBLE(0x1.1a62633145c07p-54))

// These look at bits, so that they still work under -ffast-math.
__WS_INLINE __ws_u64 __ws_bits(double x) {
    union {
        double real;
        __ws_u64 bits;
    } both = {x};
    return both.bits;
}
__WS_INLINE bool __ws_negative(double x) { return __ws_bits(x) >> 63; }
__WS_INLINE bool __ws_finite(double x) { return __ws_bits(x) << 1 < (__ws_u64)0x7ff << 53; }
__WS_INLINE bool __ws_nan(double x) { return __ws_bits(x) << 1 > (__ws_u64)0x7ff << 53; }
__WS_INLINE bool __ws_infinite(double x) { return !__ws_finite(x) && !__ws_nan(x); }

// 1 + x/first + x^2/(first (first + 1)) + ...: the tail of e^x's series.
__WS_INLINE double __ws_exp_tail(double x, int first, int last) {
    double sum = 1;
#pragma unroll
    for (int n = last; n >= first; n--) sum = __builtin_fma(sum * x, (double)1 / n, 1.0);
    return sum;
}

// e^x times 2^scale.
__WS_INLINE double __ws_exp_scaled(__ws_wide x, int scale) {
    __WS_AS_WRITTEN
    if (!(__builtin_fabs(x.hi) < 800)) return x.hi < 0 ? 0 : x.hi * HUGE_VAL;
    double k = __builtin_rint(x.hi * M_LOG2E);
    double r = __builtin_fma(-k, M_LN2, x.hi) + __builtin_fma(-k, __WS_LN2.lo, x.lo);
    return __builtin_ldexp(__builtin_fma(r, __ws_exp_tail(r, 2, 14), 1.0), (int)k + scale);
}

__WS_INLINE double __ws_exp(double x) { return __ws_exp_scaled(__ws_pair(x, 0), 0); }

__WS_INLINE double __ws_exp2(double x) {
    __WS_AS_WRITTEN
    double k = __builtin_rint(__builtin_fmax(__builtin_fmin(x, 2000), -2000));
    return __ws_exp_scaled(__ws_mul(__ws_pair(x - k, 0), __WS_LN2), (int)k);
}

__WS_INLINE double __ws_exp10(double x) {
    return __ws_exp_scaled(__ws_mul(__ws_pair(x, 0), __WS_LN10), 0);
}

__WS_INLINE double __ws_expm1(double x) {
    return __builtin_fabs(x) < 1 ? x * __ws_exp_tail(x, 2, 19) : __ws_exp(x) - 1;
}

// ln x for a positive, finite x: with x = m 2^e and s = (m - 1) / (m + 1), e ln 2 + 2 atanh s.
__WS_INLINE __ws_wide __ws_log_wide(double x) {
    __WS_AS_WRITTEN
    double m = __builtin_amdgcn_frexp_mant(x);
    int e = __builtin_amdgcn_frexp_exp(x) - (m < M_SQRT1_2);
    m = m < M_SQRT1_2 ? 2 * m : m;
    __ws_wide below = __ws_add(__ws_pair(m, 0), __ws_pair(1, 0));
    double q = (m - 1) / below.hi;
    __ws_wide s = __ws_pair(q, (__builtin_fma(-q, below.hi, m - 1) - q * below.lo) / below.hi);
    __ws_wide square = __ws_mul(s, s);
    double tail = 0;
#pragma unroll
    for (int n = 27; n >= 5; n -= 2) tail = (tail + (double)2 / n) * square.hi;
    __ws_wide series = __ws_add(__ws_add(__WS_THIRD, __WS_THIRD), __ws_pair(tail, 0));
    series = __ws_add(__ws_pair(2, 0), __ws_mul(square, series));
    return __ws_add(__ws_mul(__ws_pair(e, 0), __WS_LN2), __ws_mul(s, series));
}

__WS_INLINE double __ws_log_times(double x, __ws_wide factor) {
    if (x > 0 && __ws_finite(x)) return __ws_product(__ws_log_wide(x), factor);
    return x == 0 ? -HUGE_VAL : x < 0 ? NAN : x;
}

__WS_INLINE double __ws_log(double x) { return __ws_log_times(x, __ws_pair(1, 0)); }
__WS_INLINE double __ws_log2(double x) { return __ws_log_times(x, __WS_LOG2E); }
__WS_INLINE double __ws_log10(double x) { return __ws_log_times(x, __WS_LOG10E); }

__WS_INLINE double __ws_log1p(double x) {
    if (x == 0 || x == HUGE_VAL) return x;
    __ws_wide sum = __ws_add(__ws_pair(1, 0), __ws_pair(x, 0));
    return __ws_log(sum.hi) + (sum.hi > 0 ? sum.lo / sum.hi : 0);
}

__WS_INLINE double __ws_pow(double x, double y) {
    double base = __builtin_fabs(x), size;
    bool whole = __builtin_rint(y) == y, odd = whole && __builtin_rint(y / 2) != y / 2;
    if (y == 0 || x == 1) return 1;
    if (__ws_nan(x) || __ws_nan(y) || (x < 0 && __ws_finite(x) && !whole)) return NAN;
    if (base == 1)
        size = 1;
    else if (base == 0 || !__ws_finite(base) || !__ws_finite(y))
        size = (base > 1) == (y > 0) ? HUGE_VAL : 0;
    else
        size = __ws_exp_scaled(__ws_mul(__ws_log_wide(base), __ws_pair(y, 0)), 0);
    return odd ? __builtin_copysign(size, x) : size;
}

// e^(y ln x), which unlike pow has no value at 0^0, inf^0 or 1^inf.
__WS_INLINE double __ws_powr(double x, double y) {
    bool open = x == 1 ? !__ws_finite(y) : y == 0 && (x == 0 || !__ws_finite(x));
    return open || x < 0 ? NAN : __ws_pow(__builtin_fabs(x), y);
}

__WS_INLINE double __ws_rootn(double x, int n) {
    __WS_AS_WRITTEN
    if (n == 0 || (x < 0 && n % 2 == 0)) return NAN;
    double size = __builtin_fabs(x), part = 1 / (double)n;
    __ws_wide power = __ws_pair(part, __builtin_fma(-part, (double)n, 1.0) / n);
    if (x != 0 && __ws_finite(x))
        size = __ws_exp_scaled(__ws_mul(__ws_log_wide(size), power), 0);
    else if (n < 0)
        size = 1 / size;
    return n % 2 ? __builtin_copysign(size, x) : size;
}

__WS_INLINE double __ws_cbrt(double x) { return __ws_rootn(x, 3); }

__WS_INLINE double __ws_rsqrt(double x) { return 1 / __builtin_sqrt(x); }

__WS_INLINE double __ws_hypot(double x, double y) {
    if (__ws_infinite(x) || __ws_infinite(y)) return HUGE_VAL;
    int e = __builtin_amdgcn_frexp_exp(__builtin_fmax(__builtin_fabs(x), __builtin_fabs(y)));
    x = __builtin_ldexp(x, -e), y = __builtin_ldexp(y, -e);
    return __builtin_ldexp(__builtin_sqrt(__builtin_fma(x, x, y * y)), e);
}

// The sine of r plus some quarter turns, for |r| up to pi/4.
__WS_INLINE double __ws_sin_near(double r, int quarters) {
    double square = r * r, sine = 1, cosine = 1;
#pragma unroll
    for (int n = 18; n >= 4; n -= 2) {
        sine = __builtin_fma(sine * square, -(double)1 / (n * (n + 1)), 1.0);
        cosine = __builtin_fma(cosine * square, -(double)1 / (n * (n - 1)), 1.0);
    }
    sine = r == 0 ? r : __builtin_fma(r, sine * square * (-(double)1 / 6), r);
    cosine = __builtin_fma(cosine * square, -0.5, 1.0);
    double value = quarters & 1 ? cosine : sine;
    return quarters & 2 ? -value : value;
}

// The bits of 2/pi, after 64 zeros.
__WS_TABLE __ws_u64 __ws_two_over_pi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
    0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
    0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
};

__WS_INLINE __ws_u64 __ws_two_over_pi_at(int bit) {
    __ws_u64 first = __ws_two_over_pi[bit >> 6], second = __ws_two_over_pi[(bit >> 6) + 1];
    return first << (bit & 63) | second >> 1 >> (63 - (bit & 63));
}

typedef struct {
    double rest;
    int quarters;
} __ws_angle;

// Payne and Hanek's reduction: the bits of 2/pi that only add whole turns are left out.
__WS_INLINE __ws_angle __ws_reduce_large(double x) {
    __ws_u64 m = (__ws_u64)__builtin_ldexp(__builtin_amdgcn_frexp_mant(__builtin_fabs(x)), 53);
    int bit = __builtin_amdgcn_frexp_exp(x) - 53 - 2 + 64;
    unsigned __int128 turns = (unsigned __int128)m * __ws_two_over_pi_at(bit + 128) >> 64;
    turns += (unsigned __int128)m * __ws_two_over_pi_at(bit + 64);
    turns += (unsigned __int128)(m * __ws_two_over_pi_at(bit)) << 64;
    __ws_i64 high = (__ws_i64)(turns >> 62);  // the fraction of a quarter, from -1/2 to 1/2
    __ws_wide part = {__builtin_ldexp(high >> 11, -53), __builtin_ldexp(high & 2047, -64)};
    part = __ws_add(part, __ws_pair(__builtin_ldexp((__ws_u64)turns << 2, -128), 0));
    __ws_angle angle = {__ws_product(part, __WS_PI_2), (int)(turns >> 126) + (high < 0)};
    if (x < 0) angle.rest = -angle.rest, angle.quarters = -angle.quarters;
    return angle;
}

__WS_INLINE __ws_angle __ws_reduce(double x) {
    __WS_AS_WRITTEN
    if (__builtin_fabs(x) >= 0x1p20 && __ws_finite(x)) return __ws_reduce_large(x);
    double k = __ws_finite(x) ? __builtin_rint(x * M_2_PI) : 0;
    double r = __builtin_fma(-k, __WS_PI_2.lo, __builtin_fma(-k, M_PI_2, x));
    r = __builtin_fma(k, __WS_DOUBLE(0x1.f1976b7ed8fbcp-110), r);
    __ws_angle angle = {k == 0 ? x : r, (int)k};
    if (!__ws_finite(x)) angle.rest = NAN;
    return angle;
}

// The same for an angle of x half turns.
__WS_INLINE __ws_angle __ws_reduce_half_turns(double x) {
    __WS_AS_WRITTEN
    x -= 2 * __builtin_rint(x / 2);
    double k = __ws_finite(x) ? __builtin_rint(2 * x) : 0;
    __ws_angle angle = {__ws_product(__ws_pair(2 * x - k, 0), __WS_PI_2), (int)k};
    return angle;
}

__WS_INLINE double __ws_sine(__ws_angle a, int quarters) {
    return __ws_sin_near(a.rest, a.quarters + quarters);
}
__WS_INLINE double __ws_sin(double x) { return __ws_sine(__ws_reduce(x), 0); }
__WS_INLINE double __ws_cos(double x) { return __ws_sine(__ws_reduce(x), 1); }
__WS_INLINE double __ws_tan(double x) {
    __ws_angle angle = __ws_reduce(x);
    return __ws_sine(angle, 0) / __ws_sine(angle, 1);
}
__WS_INLINE double __ws_sinpi(double x) {
    double value = __ws_sine(__ws_reduce_half_turns(x), 0);
    return value == 0 ? __builtin_copysign(0, x) : value;
}
__WS_INLINE double __ws_cospi(double x) { return __ws_sine(__ws_reduce_half_turns(x), 1) + 0.0; }

__WS_INLINE double __ws_atan2(double y, double x) {
    if (__ws_nan(x) || __ws_nan(y)) return NAN;
    double across = __builtin_fabs(x), up = __builtin_fabs(y);
    double t = __builtin_fmin(across, up) / __builtin_fmax(across, up);
    if (across == up) t = up == 0 ? 0 : 1;
    // The angle is some eighths of a turn, and atan t for a t small enough for its series.
    double eighths = t > 0.5 ? 1 : 0;
    if (t > 0.5) t = (t - 1) / (t + 1);
    if (up > across) eighths = 2 - eighths, t = -t;
    if (__ws_negative(x)) eighths = 4 - eighths, t = -t;
    double tail = 0;
#pragma unroll
    for (int n = 53; n >= 3; n -= 2) tail = ((double)1 / n - tail) * (t * t);
    double small = t + __builtin_fma(-t, tail, eighths / 2 * __WS_PI_2.lo);
    return __builtin_copysign(__builtin_fma(eighths, M_PI_4, small), y);
}

__WS_INLINE double __ws_other_side(double x) { return __builtin_sqrt(__builtin_fma(-x, x, 1.0)); }
__WS_INLINE double __ws_atan(double x) { return __ws_atan2(x, 1); }
__WS_INLINE double __ws_asin(double x) { return __ws_atan2(x, __ws_other_side(x)); }
__WS_INLINE double __ws_acos(double x) { return __ws_atan2(__ws_other_side(x), x); }

__WS_INLINE double __ws_cosh(double x) {
    double part = __ws_exp_scaled(__ws_pair(__builtin_fabs(x), 0), -1);
    return part + 0.25 / part;
}

__WS_INLINE double __ws_sinh(double x) {
    double size = __builtin_fabs(x);
    if (size > 20) return __builtin_copysign(__ws_exp_scaled(__ws_pair(size, 0), -1), x);
    double t = __ws_expm1(size);
    return __builtin_copysign((t + t / (t + 1)) / 2, x);
}

__WS_INLINE double __ws_tanh(double x) {
    double t = __ws_expm1(2 * __builtin_fabs(x));
    return __builtin_copysign(t > 0x1p60 ? 1 : t / (t + 2), x);
}

__WS_INLINE double __ws_asinh(double x) {
    double a = __builtin_fabs(x);
    if (a > 0x1p30) return __builtin_copysign(__ws_log(a) + M_LN2, x);
    return __builtin_copysign(__ws_log1p(a + a * a / (1 + __builtin_sqrt(a * a + 1))), x);
}

__WS_INLINE double __ws_acosh(double x) {
    __WS_AS_WRITTEN
    if (x < 1) return NAN;
    if (x > 0x1p30) return __ws_log(x) + M_LN2;
    return __ws_log1p((x - 1) + __builtin_sqrt(__builtin_fma(x, x, -1.0)));
}

__WS_INLINE double __ws_atanh(double x) {
    double a = __builtin_fabs(x);
    return a > 1 ? NAN : __builtin_copysign(__ws_log1p(2 * a / (1 - a)) / 2, x);
}

// Exact: each step takes off at most 50 bits' worth of y, which one fused multiply-add can do.
__WS_INLINE double __ws_fmod(double x, double y) {
    __WS_AS_WRITTEN
    if (y == 0 || __ws_nan(y) || !__ws_finite(x)) return NAN;
    double rest = __builtin_fabs(x), unit = __builtin_fabs(y);
    while (rest >= unit) {
        int gap = __builtin_amdgcn_frexp_exp(rest) - __builtin_amdgcn_frexp_exp(unit);
        double step = __builtin_ldexp(unit, gap > 50 ? gap - 50 : 0);
        rest = __builtin_fma(-__builtin_trunc(rest / step), step, rest);
        if (rest < 0) rest += step;
    }
    return __builtin_copysign(rest, x);
}

__WS_INLINE double __ws_remainder(double x, double y) {
    __WS_AS_WRITTEN
    double unit = __builtin_fabs(y), rest = __ws_fmod(__builtin_fabs(x), 2 * unit);
    bool odd = rest >= unit;
    if (odd) rest -= unit;
    if (rest > unit - rest || (odd && rest == unit - rest)) rest -= unit;
    return __ws_negative(x) ? -rest : rest;
}

// The sign and the last seven bits of the quotient that remainder rounds to.
__WS_INLINE int __ws_low_quotient(double x, double y) {
    __WS_AS_WRITTEN
    double unit = __builtin_fabs(y), rest = __ws_fmod(__builtin_fabs(x), 128 * unit);
    double steps = __builtin_rint(rest / unit - __ws_remainder(rest, unit) / unit);
    int low = __ws_finite(steps) ? (int)steps & 127 : 0;
    return __ws_negative(x) == __ws_negative(y) ? low : -low;
}

__WS_INLINE double __ws_fdim(double x, double y) { return x <= y ? 0 : x - y; }

__WS_INLINE double __ws_logb(double x) {
    if (x == 0) return -HUGE_VAL;
    return __ws_finite(x) ? __builtin_amdgcn_frexp_exp(x) - 1 : __builtin_fabs(x);
}

__WS_INLINE int __ws_ilogb(double x) {
    return x == 0 ? FP_ILOGB0 : __ws_finite(x) ? (int)__ws_logb(x) : INT_MAX;
}

#include "wavesim_math_special.h"

// `cast(T, bits)` reinterprets, and I is the integer of T's size.
#define __WS_NEXT_AFTER(cast, T, I, x, y)               \
    (x != x || y != y ? x + y                           \
     : x == y         ? y                               \
     : x == 0         ? (y < 0 ? -cast(T, (I)1) : cast(T, (I)1)) \
                      : cast(T, (I)(cast(I, x) + ((x < y) == (x > 0) ? 1 : -1))))

// X(name) for each function of one argument above, and of two.
#define __WS_UNARY_MATH(X)                                                                      \
    X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p) X(logb) X(cbrt) X(sin) X(cos)      \
    X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) X(erf)    \
    X(erfc) X(lgamma) X(tgamma)
#define __WS_EXTRA_MATH(X) X(exp10) X(rsqrt) X(sinpi) X(cospi)  // those that C++ lacks
#define __WS_BINARY_MATH(X) X(pow) X(atan2) X(hypot) X(fmod) X(remainder) X(fdim)

// Single instructions, or nearly, on floats.
__WS_INLINE float __ws_fast_exp2(float x) { return __builtin_amdgcn_exp2f(x); }
__WS_INLINE float __ws_fast_exp(float x) { return __ws_fast_exp2(x * (float)M_LOG2E); }
__WS_INLINE float __ws_fast_exp10(float x) { return __ws_fast_exp2(x * (float)(M_LN10 / M_LN2)); }
__WS_INLINE float __ws_fast_sin(float x) { return __builtin_amdgcn_sinf(x * (float)(M_1_PI / 2)); }
__WS_INLINE float __ws_fast_cos(float x) { return __builtin_amdgcn_cosf(x * (float)(M_1_PI / 2)); }
__WS_INLINE float __ws_fast_tan(float x) {
    return __ws_fast_sin(x) * __builtin_amdgcn_rcpf(__ws_fast_cos(x));
}
