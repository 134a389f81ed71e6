// OpenCL C's math, common, integer, geometric and relational functions.
#pragma clang system_header
#include "wavesim_math.h"

// name(x), name(x, y) or name(x, y, z) on scalars of type T giving R, and on all their vectors.
#define __WS_MAP1(n, R, T, name) \
    __WS_FUNCTION R##n name(T##n x) __WS_EACH(R##n, n, name((T)x[i]))
#define __WS_MAP2(n, R, T, U, name) \
    __WS_FUNCTION R##n name(T##n x, U##n y) __WS_EACH(R##n, n, name((T)x[i], (U)y[i]))
#define __WS_MAP3(n, T, name) \
    __WS_FUNCTION T##n name(T##n x, T##n y, T##n z) __WS_EACH(T##n, n, name(x[i], y[i], z[i]))
#define __WS_DEFINE1(R, T, name, value)            \
    __WS_FUNCTION R name(T x) { return value; }    \
    __WS_WIDTHS(__WS_MAP1, R, T, name)
#define __WS_DEFINE2(R, T, U, name, value)           \
    __WS_FUNCTION R name(T x, U y) { return value; } \
    __WS_WIDTHS(__WS_MAP2, R, T, U, name)
#define __WS_UNARY(T, name, value) __WS_DEFINE1(T, T, name, value)
#define __WS_BINARY(T, name, value) __WS_DEFINE2(T, T, T, name, value)
#define __WS_TERNARY(T, name, value)                      \
    __WS_FUNCTION T name(T x, T y, T z) { return value; } \
    __WS_WIDTHS(__WS_MAP3, T, name)

#define __WS_VIA_DOUBLE1(name) __WS_REALS(__WS_UNARY, name, __ws_##name(x))
#define __WS_VIA_DOUBLE2(name) __WS_REALS(__WS_BINARY, name, __ws_##name(x, y))
__WS_UNARY_MATH(__WS_VIA_DOUBLE1)
__WS_EXTRA_MATH(__WS_VIA_DOUBLE1)
__WS_BINARY_MATH(__WS_VIA_DOUBLE2)

__WS_REALS(__WS_UNARY, fabs, __builtin_elementwise_abs(x))
__WS_REALS(__WS_UNARY, floor, __builtin_elementwise_floor(x))
__WS_REALS(__WS_UNARY, ceil, __builtin_elementwise_ceil(x))
__WS_REALS(__WS_UNARY, trunc, __builtin_elementwise_trunc(x))
__WS_REALS(__WS_UNARY, rint, __builtin_elementwise_rint(x))
__WS_REALS(__WS_UNARY, round, __builtin_elementwise_round(x))
__WS_REALS(__WS_UNARY, sqrt, __builtin_elementwise_sqrt(x))
__WS_REALS(__WS_UNARY, tanpi, __ws_sinpi(x) / __ws_cospi(x))
__WS_REALS(__WS_UNARY, asinpi, __ws_asin(x) / M_PI)
__WS_REALS(__WS_UNARY, acospi, __ws_acos(x) / M_PI)
__WS_REALS(__WS_UNARY, atanpi, __ws_atan(x) / M_PI)
__WS_REALS(__WS_UNARY, degrees, x * (180 / M_PI))
__WS_REALS(__WS_UNARY, radians, x * (M_PI / 180))
__WS_REALS(__WS_UNARY, sign, x > 0 ? 1 : x < 0 ? -1 : x == 0 ? x : 0)
__WS_REALS(__WS_BINARY, fmin, __builtin_elementwise_min(x, y))
__WS_REALS(__WS_BINARY, fmax, __builtin_elementwise_max(x, y))
__WS_REALS(__WS_BINARY, min, fmin(x, y))
__WS_REALS(__WS_BINARY, max, fmax(x, y))
__WS_REALS(__WS_BINARY, minmag, fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y))
__WS_REALS(__WS_BINARY, maxmag, fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y))
__WS_REALS(__WS_BINARY, copysign, __builtin_elementwise_copysign(x, y))
__WS_REALS(__WS_BINARY, powr, __ws_powr(x, y))
__WS_REALS(__WS_BINARY, atan2pi, __ws_atan2(x, y) / M_PI)
__WS_REALS(__WS_BINARY, step, y < x ? 0 : 1)
__WS_REALS(__WS_TERNARY, fma, __builtin_elementwise_fma(x, y, z))
__WS_REALS(__WS_TERNARY, mad, x * y + z)
__WS_REALS(__WS_TERNARY, mix, x + (y - x) * z)
__WS_REALS(__WS_TERNARY, clamp, fmin(fmax(x, y), z))
__WS_REALS(__WS_TERNARY, smoothstep, ({
               __typeof__(x + x) t = (z - x) / (y - x);
               t = t > 1 ? 1 : t > 0 ? t : 0;
               t * t * (3 - 2 * t);
           }))

// half_ functions promise 8192 ulp, which not all of the native_ ones keep.
#define __WS_FAST(name, value) \
    __WS_UNARY(float, native_##name, value) __WS_UNARY(float, half_##name, value)
#define __WS_ROUGH(name) \
    __WS_UNARY(float, native_##name, __ws_fast_##name(x)) __WS_UNARY(float, half_##name, name(x))
__WS_FAST(exp, __ws_fast_exp(x)) __WS_FAST(exp2, __ws_fast_exp2(x))
__WS_FAST(exp10, __ws_fast_exp10(x)) __WS_FAST(log2, __builtin_log2f(x))
__WS_FAST(log, native_log2(x) * M_LN2_F) __WS_FAST(log10, native_log2(x) * (float)(M_LN2 / M_LN10))
__WS_FAST(sqrt, sqrt(x)) __WS_FAST(recip, 1 / x)
__WS_FAST(rsqrt,
          x < FLT_MIN ? __builtin_amdgcn_rsqf(x * 0x1p24f) * 0x1p12f : __builtin_amdgcn_rsqf(x))
__WS_ROUGH(sin) __WS_ROUGH(cos) __WS_ROUGH(tan)
__WS_BINARY(float, native_divide, x * native_recip(y)) __WS_BINARY(float, half_divide, x / y)
__WS_BINARY(float, native_powr, native_exp2(y * native_log2(x)))
__WS_BINARY(float, half_powr, powr(x, y))

// Functions with an integer operand or a second result. `below_one` is the largest fraction.
#define __WS_TWO_RESULTS(n, space, T, below_one)                                              \
    __WS_FUNCTION T##n sincos(T##n x, space T##n *cosine) { return *cosine = cos(x), sin(x); } \
    __WS_FUNCTION T##n modf(T##n x, space T##n *whole) {                                      \
        return *whole = trunc(x), copysign(x == trunc(x) ? (T##n)0 : x - trunc(x), x);        \
    }                                                                                         \
    __WS_FUNCTION T##n fract(T##n x, space T##n *whole) {                                     \
        T##n part = x == (T)0 || fabs(x) == (T)INFINITY ? copysign((T##n)0, x) : x - floor(x); \
        return *whole = floor(x), part == (T)1 ? (T##n)below_one : part;                      \
    }                                                                                         \
    __WS_FUNCTION T##n frexp(T##n x, space int##n *e) {                                       \
        return *e = __ws_exponent(x), ldexp(x, -__ws_exponent(x));                            \
    }                                                                                         \
    __WS_FUNCTION T##n lgamma_r(T##n x, space int##n *sign) {                                 \
        return *sign = __ws_gamma_sign(x), lgamma(x);                                         \
    }                                                                                         \
    __WS_FUNCTION T##n remquo(T##n x, T##n y, space int##n *quotient) {                       \
        return *quotient = __ws_quotient(x, y), remainder(x, y);                              \
    }
#define __WS_TWO_RESULTS_IN(space, ...) \
    __WS_TWO_RESULTS(, space, __VA_ARGS__) __WS_WIDTHS(__WS_TWO_RESULTS, space, __VA_ARGS__)
#define __WS_MIXED(T, below_one)                                                             \
    __WS_DEFINE2(T, T, int, ldexp, __builtin_ldexp(x, y))                                    \
    __WS_DEFINE2(T, T, int, pown, __ws_pow(x, y))                                            \
    __WS_DEFINE1(int, T, __ws_exponent, __builtin_amdgcn_frexp_exp(x))                       \
    __WS_DEFINE2(T, T, int, rootn, __ws_rootn(x, y))                                         \
    __WS_DEFINE2(int, T, T, __ws_quotient, __ws_low_quotient(x, y))                          \
    __WS_DEFINE1(int, T, __ws_gamma_sign, x > 0 ? 1 : (int)sign(__ws_sinpi(x)))              \
    __WS_DEFINE1(int, T, ilogb, __ws_ilogb(x))                                               \
    __WS_SPACES(__WS_TWO_RESULTS_IN, T, (T)below_one)
__WS_MIXED(half, 0x1.ffcp-1f)
__WS_MIXED(float, 0x1.fffffep-1f)
__WS_MIXED(double, __WS_DOUBLE(0x1.fffffffffffffp-1))

// normalize first scales by a power of two, so that the length neither overflows nor underflows.
#define __WS_GEOMETRY(n, T, squares)                                                          \
    __WS_FUNCTION T dot(T##n x, T##n y) { return squares(x, y); }                             \
    __WS_FUNCTION T length(T##n x) { return __ws_nan(dot(x, x)) ? NAN : __ws_length(x); }     \
    __WS_FUNCTION T distance(T##n x, T##n y) { return length(x - y); }                        \
    __WS_FUNCTION T##n normalize(T##n x) {                                                    \
        T largest = __ws_largest(fabs(x));                                                    \
        if (largest == (T)INFINITY) x = fabs(x) == largest ? sign(x) : x * (T)0;              \
        x = ldexp(x, largest == (T)INFINITY ? 0 : 1 - __ws_exponent(largest));                \
        return length(x) == 0 ? x : x / length(x);                                            \
    }                                                                                         \
    __WS_FUNCTION T fast_length(T##n x) { return sqrt(dot(x, x)); }                           \
    __WS_FUNCTION T fast_distance(T##n x, T##n y) { return fast_length(x - y); }              \
    __WS_FUNCTION T##n fast_normalize(T##n x) {                                               \
        return dot(x, x) == 0 ? x : x * rsqrt(dot(x, x));                                     \
    }
#define __WS_DOT1(a, b) a * b
#define __WS_DOT2(a, b) mad(a.y, b.y, a.x * b.x)
#define __WS_DOT3(a, b) mad(a.z, b.z, __WS_DOT2(a, b))
#define __WS_DOT4(a, b) mad(a.w, b.w, __WS_DOT3(a, b))
#define __WS_GEOMETRIES(T, _)                                                                 \
    __WS_FUNCTION double __ws_length(T x) { return fabs(x); }                                 \
    __WS_FUNCTION double __ws_length(T##2 v) { return __ws_hypot(v.x, v.y); }                 \
    __WS_FUNCTION double __ws_length(T##3 v) { return __ws_hypot(__ws_length(v.xy), v.z); }   \
    __WS_FUNCTION double __ws_length(T##4 v) { return __ws_hypot(__ws_length(v.xyz), v.w); }  \
    __WS_FUNCTION T __ws_largest(T x) { return x; }                                           \
    __WS_FUNCTION T __ws_largest(T##2 v) { return fmax(v.x, v.y); }                           \
    __WS_FUNCTION T __ws_largest(T##3 v) { return fmax(__ws_largest(v.xy), v.z); }            \
    __WS_FUNCTION T __ws_largest(T##4 v) { return fmax(__ws_largest(v.xyz), v.w); }           \
    __WS_GEOMETRY(, T, __WS_DOT1) __WS_GEOMETRY(2, T, __WS_DOT2)                              \
    __WS_GEOMETRY(3, T, __WS_DOT3) __WS_GEOMETRY(4, T, __WS_DOT4)                             \
    __WS_FUNCTION T##3 cross(T##3 a, T##3 b) { return mad(a.yzx, b.zxy, -a.zxy * b.yzx); }    \
    __WS_FUNCTION T##4 cross(T##4 a, T##4 b) { return (T##4)(cross(a.xyz, b.xyz), (T)0); }
__WS_REALS(__WS_GEOMETRIES, )

// Integers. U is T without its sign, and W holds any product of two of them.
#define __WS_BITS(T) (8 * (int)sizeof(T))
#define __WS_INTEGER(T, U, W, lowest, highest)                                               \
    __WS_FUNCTION T __ws_saturate_##T(W x) {                                                 \
        return x > (W)highest ? highest : x < (W)lowest ? lowest : x;                        \
    }                                                                                        \
    __WS_DEFINE1(U, T, abs, x < 0 ? -(U)x : (U)x)                                            \
    __WS_DEFINE2(U, T, T, abs_diff, x > y ? (U)x - (U)y : (U)y - (U)x)                       \
    __WS_UNARY(T, popcount, __builtin_popcountg((U)x))                                       \
    __WS_UNARY(T, clz, __builtin_clzg((U)x, __WS_BITS(T)))                                   \
    __WS_UNARY(T, ctz, __builtin_ctzg((U)x, __WS_BITS(T)))                                   \
    __WS_BINARY(T, min, y < x ? y : x)                                                       \
    __WS_BINARY(T, max, x < y ? y : x)                                                       \
    __WS_BINARY(T, add_sat, __ws_saturate_##T((W)x + y))                                     \
    __WS_BINARY(T, sub_sat, lowest == 0 && x < y ? 0 : __ws_saturate_##T((W)x - y))          \
    __WS_BINARY(T, hadd, (x >> 1) + (y >> 1) + (x & y & 1))                                  \
    __WS_BINARY(T, rhadd, (x >> 1) + (y >> 1) + ((x | y) & 1))                               \
    __WS_BINARY(T, mul_hi, (W)x * y >> __WS_BITS(T))                                         \
    __WS_BINARY(T, rotate, (U)x << (y & __WS_BITS(T) - 1) | (U)x >> (-(U)y & __WS_BITS(T) - 1)) \
    __WS_TERNARY(T, clamp, min(max(x, y), z))                                                \
    __WS_TERNARY(T, mad_hi, (U)mul_hi(x, y) + (U)z)                                          \
    __WS_TERNARY(T, mad_sat, __ws_saturate_##T((W)x * y + z))                                \
    __WS_TERNARY(T, bitselect, (x & ~z) | (y & z))
__WS_INTEGER(char, uchar, int, CHAR_MIN, CHAR_MAX)
__WS_INTEGER(uchar, uchar, uint, 0, UCHAR_MAX)
__WS_INTEGER(short, ushort, int, SHRT_MIN, SHRT_MAX)
__WS_INTEGER(ushort, ushort, uint, 0, USHRT_MAX)
__WS_INTEGER(int, uint, long, INT_MIN, INT_MAX)
__WS_INTEGER(uint, uint, ulong, 0, UINT_MAX)
__WS_INTEGER(long, ulong, __int128, LONG_MIN, LONG_MAX)
__WS_INTEGER(ulong, ulong, unsigned __int128, 0, ULONG_MAX)

__WS_BINARY(int, mul24, (uint)((int)((uint)x << 8) >> 8) * ((int)((uint)y << 8) >> 8))
__WS_BINARY(uint, mul24, (x & 0xffffff) * (y & 0xffffff))
__WS_TERNARY(int, mad24, (uint)mul24(x, y) + z)
__WS_TERNARY(uint, mad24, mul24(x, y) + z)

#define __WS_UPSAMPLE(R, T, U) __WS_DEFINE2(R, T, U, upsample, (ulong)x << __WS_BITS(T) | y)
__WS_UPSAMPLE(short, char, uchar) __WS_UPSAMPLE(ushort, uchar, uchar)
__WS_UPSAMPLE(int, short, ushort) __WS_UPSAMPLE(uint, ushort, ushort)
__WS_UPSAMPLE(long, int, uint) __WS_UPSAMPLE(ulong, uint, uint)

// Tests give 1 for true on scalars and -1 on vectors, as the operators do. I is T's integer.
#define __WS_TEST(n, R, T, name, value) __WS_FUNCTION R name(T##n x) { return value; }
#define __WS_COMPARISON(n, R, T, name, value) __WS_FUNCTION R name(T##n x, T##n y) { return value; }
#define __WS_RELATIONS(n, R, T, I, smallest)                                                  \
    __WS_TEST(n, R, T, isnan, x != x)                                                         \
    __WS_TEST(n, R, T, isinf, fabs(x) == (T)INFINITY)                                         \
    __WS_TEST(n, R, T, isfinite, fabs(x) < (T)INFINITY)                                       \
    __WS_TEST(n, R, T, isnormal, isfinite(x) && fabs(x) >= smallest)                          \
    __WS_TEST(n, R, T, signbit, __builtin_astype(x, I##n) < (I)0)                             \
    __WS_COMPARISON(n, R, T, isequal, x == y)                                                 \
    __WS_COMPARISON(n, R, T, isnotequal, x != y)                                              \
    __WS_COMPARISON(n, R, T, isgreater, x > y)                                                \
    __WS_COMPARISON(n, R, T, isgreaterequal, x >= y)                                          \
    __WS_COMPARISON(n, R, T, isless, x < y)                                                   \
    __WS_COMPARISON(n, R, T, islessequal, x <= y)                                             \
    __WS_COMPARISON(n, R, T, islessgreater, x < y || x > y)                                   \
    __WS_COMPARISON(n, R, T, isordered, x == x && y == y)                                     \
    __WS_COMPARISON(n, R, T, isunordered, x != x || y != y)
#define __WS_VECTOR_RELATIONS(n, T, I, smallest) __WS_RELATIONS(n, I##n, T, I, smallest)
#define __WS_AS(T, x) __builtin_astype((x), T)
#define __WS_REAL_BITS(T, I, smallest)                                                        \
    __WS_RELATIONS(, int, T, I, smallest)                                                     \
    __WS_WIDTHS(__WS_VECTOR_RELATIONS, T, I, smallest)                                        \
    __WS_TERNARY(T, bitselect, __WS_AS(T, bitselect(__WS_AS(I, x), __WS_AS(I, y), __WS_AS(I, z)))) \
    __WS_DEFINE1(T, u##I, nan, __WS_AS(T, (I)(__WS_AS(I, (T)NAN) | x & (u##I)-1 >> 1)))       \
    __WS_BINARY(T, nextafter, __WS_NEXT_AFTER(__WS_AS, T, I, x, y))
__WS_REAL_BITS(half, short, HALF_MIN)
__WS_REAL_BITS(float, int, FLT_MIN)
__WS_REAL_BITS(double, long, DBL_MIN)

// A scalar selects by being nonzero, and a vector's elements by their top bits.
#define __WS_SELECT(n, T, I)                                                    \
    __WS_FUNCTION T##n select(T##n x, T##n y, I##n z) { return z ? y : x; }     \
    __WS_FUNCTION T##n select(T##n x, T##n y, u##I##n z) { return z ? y : x; }
#define __WS_SELECTS(T, I) __WS_SELECT(, T, I) __WS_WIDTHS(__WS_SELECT, T, I)
__WS_SELECTS(char, char) __WS_SELECTS(uchar, char)
__WS_SELECTS(short, short) __WS_SELECTS(ushort, short) __WS_SELECTS(half, short)
__WS_SELECTS(int, int) __WS_SELECTS(uint, int) __WS_SELECTS(float, int)
__WS_SELECTS(long, long) __WS_SELECTS(ulong, long) __WS_SELECTS(double, long)

#define __WS_VOTE(n, T)                                                    \
    __WS_FUNCTION int any(T##n x) { return __builtin_reduce_or(x) < 0; }   \
    __WS_FUNCTION int all(T##n x) { return __builtin_reduce_and(x) < 0; }
#define __WS_VOTES(T)                               \
    __WS_FUNCTION int any(T x) { return x < 0; }    \
    __WS_FUNCTION int all(T x) { return x < 0; }    \
    __WS_WIDTHS(__WS_VOTE, T)
__WS_VOTES(char) __WS_VOTES(short) __WS_VOTES(int) __WS_VOTES(long)
