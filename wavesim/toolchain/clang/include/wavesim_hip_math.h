// HIP's math functions, casts and bit tricks.
#pragma clang system_header
#include "wavesim_math.h"

// As in <cmath>: namef takes floats, and name keeps floats as floats and makes doubles of the rest.
template <class...> struct __ws_real {
    using type = double;
};
template <> struct __ws_real<> {
    using type = float;
};
template <class... Rest> struct __ws_real<float, Rest...> : __ws_real<Rest...> {};
template <class... Rest> struct __ws_real<_Float16, Rest...> : __ws_real<Rest...> {};
template <class... Rest> struct __ws_real<__half, Rest...> : __ws_real<Rest...> {};

template <class Real> __WS_INLINE Real __ws_next_after(Real x, Real y) {
    using Bits = _BitInt(8 * sizeof x);
    return __WS_NEXT_AFTER(__builtin_bit_cast, Real, Bits, x, y);
}

#define __WS_OVERLOADS(name, parameters, value, on_floats)                                     \
    template <class Real> __WS_INLINE Real __ws_of_##name parameters { return value; }         \
    template <class... Numbers>                                                                \
    __WS_INLINE auto name(Numbers... numbers)                                                  \
        -> decltype(__ws_of_##name<typename __ws_real<Numbers...>::type>(numbers...)) {        \
        return __ws_of_##name<typename __ws_real<Numbers...>::type>(numbers...);               \
    }                                                                                          \
    template <class Real = float> __WS_INLINE float name##f on_floats                          \
    namespace std {                                                                            \
    using ::name, ::name##f;                                                                   \
    }
#define __WS_UNARY(name, value) \
    __WS_OVERLOADS(name, (Real x), value, (float x) { return __ws_of_##name(x); })
#define __WS_BINARY(name, value)                  \
    __WS_OVERLOADS(name, (Real x, Real y), value, \
                   (float x, float y) { return __ws_of_##name(x, y); })
#define __WS_VIA_DOUBLE1(name) __WS_UNARY(name, __ws_##name(x))
#define __WS_VIA_DOUBLE2(name) __WS_BINARY(name, __ws_##name(x, y))
__WS_UNARY_MATH(__WS_VIA_DOUBLE1)
__WS_BINARY_MATH(__WS_VIA_DOUBLE2)

__WS_UNARY(fabs, __builtin_elementwise_abs(x))
__WS_UNARY(floor, __builtin_elementwise_floor(x))
__WS_UNARY(ceil, __builtin_elementwise_ceil(x))
__WS_UNARY(trunc, __builtin_elementwise_trunc(x))
__WS_UNARY(rint, __builtin_elementwise_rint(x))
__WS_UNARY(nearbyint, __builtin_elementwise_rint(x))
__WS_UNARY(round, __builtin_elementwise_round(x))
__WS_UNARY(sqrt, __builtin_elementwise_sqrt(x))
__WS_BINARY(nextafter, __ws_next_after(x, y))
__WS_BINARY(fmin, __builtin_elementwise_min(x, y))
__WS_BINARY(fmax, __builtin_elementwise_max(x, y))
__WS_BINARY(copysign, __builtin_elementwise_copysign(x, y))
__WS_OVERLOADS(fma, (Real x, Real y, Real z), __builtin_elementwise_fma(x, y, z),
               (float x, float y, float z) { return __ws_of_fma(x, y, z); })

// What C++ lacks has no overload for floats: rsqrt of a float is a double.
#define __WS_EXTRA(name, value, ...)                                        \
    template <int = 0> __WS_INLINE double name(__VA_ARGS__) { return value; } \
    template <class... Numbers>                                               \
    __WS_INLINE auto name##f(Numbers... numbers) -> decltype((float)name(numbers...)) { \
        return name<>((double)(float)numbers...);                             \
    }
#define __WS_EXTRA1(name) __WS_EXTRA(name, __ws_##name(x), double x)
__WS_EXTRA_MATH(__WS_EXTRA1) __WS_EXTRA1(normcdf) __WS_EXTRA1(erfinv)
__WS_EXTRA(rcbrt, __ws_rootn(x, -3), double x)

__WS_INLINE double __ws_inverse_norm(double x, double y, double z) {
    double scale = fabs(x) + fabs(y) + fabs(z) > 0x1p1000 ? 0.25 : 1;  // or the norm could overflow
    return scale / __ws_hypot(__ws_hypot(x * scale, y * scale), z * scale);
}
__WS_EXTRA(rhypot, __ws_inverse_norm(x, y, 0), double x, double y)
__WS_EXTRA(rnorm3d, __ws_inverse_norm(x, y, z), double x, double y, double z)
__WS_EXTRA(norm3d, __ws_hypot(__ws_hypot(x, y), z), double x, double y, double z)

// Unlike <cmath>'s, HIP's pow keeps a float a float when the exponent is an int.
template <class Real, class Int, __ws_if<__is_same(Real, float) && __is_same(Int, int)> = 0>
__WS_INLINE float pow(Real x, Int n) {
    return __ws_pow(x, n);
}

#define __WS_MIXED(Real, f)                                                                    \
    __WS_INLINE Real ldexp##f(Real x, int e) { return __builtin_ldexp(x, e); }                 \
    __WS_INLINE Real scalbn##f(Real x, int e) { return __builtin_ldexp(x, e); }                \
    __WS_INLINE long lrint##f(Real x) { return rint(x); }                                      \
    __WS_INLINE long lround##f(Real x) { return round(x); }                                    \
    __WS_INLINE long long llrint##f(Real x) { return rint(x); }                                \
    __WS_INLINE long long llround##f(Real x) { return round(x); }                              \
    __WS_INLINE int ilogb##f(Real x) { return __ws_ilogb(x); }                                 \
    __WS_INLINE Real remquo##f(Real x, Real y, int *quotient) {                                \
        return *quotient = __ws_low_quotient(x, y), remainder(x, y);                           \
    }                                                                                          \
    __WS_INLINE void sincospi##f(Real x, Real *sine, Real *cosine) {                           \
        *sine = sinpi(x), *cosine = cospi(x);                                                  \
    }                                                                                          \
    __WS_INLINE void sincos##f(Real x, Real *sine, Real *cosine) {                             \
        *sine = sin(x), *cosine = cos(x);                                                      \
    }                                                                                          \
    __WS_INLINE Real frexp##f(Real x, int *e) {                                                \
        return *e = __builtin_amdgcn_frexp_exp(x), __builtin_amdgcn_frexp_mant(x);             \
    }                                                                                          \
    __WS_INLINE Real modf##f(Real x, Real *whole) {                                            \
        return *whole = trunc(x), copysign(x == *whole ? 0 : x - *whole, x);                   \
    }
__WS_MIXED(double, ) __WS_MIXED(float, f) __WS_MIXED(float, )

// A NaN's tag is its payload, in decimal or with a leading 0 in octal. Any other tag counts as 0.
__WS_INLINE __ws_ull __ws_payload(const char *tag) {
    __ws_ull payload = 0;
    for (int base = *tag == '0' ? 8 : 10; *tag; tag++) {
        if (*tag < '0' || *tag >= '0' + base) return 0;
        payload = payload * base + (*tag - '0');
    }
    return payload;
}
__WS_INLINE double nan(const char *tag) {
    return __builtin_bit_cast(double, (0xfffull << 51 | __ws_payload(tag)) & INT64_MAX);
}
__WS_INLINE float nanf(const char *tag) {
    return __builtin_bit_cast(float, (0x1ffu << 22 | (uint)__ws_payload(tag)) & INT32_MAX);
}

template <class Number> __WS_INLINE bool isnan(Number x) { return __ws_nan(x); }
template <class Number> __WS_INLINE bool isinf(Number x) { return __ws_infinite(x); }
template <class Number> __WS_INLINE bool isfinite(Number x) { return __ws_finite(x); }
template <class Number> __WS_INLINE int fpclassify(Number x) {
    using Real = typename __ws_real<Number>::type;
    return __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, (Real)x);
}
template <class Number> __WS_INLINE bool isnormal(Number x) { return fpclassify(x) == FP_NORMAL; }
template <class Number> __WS_INLINE bool signbit(Number x) { return __ws_negative(x); }
#define __WS_OF_GLIBC(name, test)                                  \
    __WS_INLINE int name(double x) { return test(x); }             \
    __WS_INLINE int name##f(float x) { return test(x); }
__WS_OF_GLIBC(__isnan, isnan) __WS_OF_GLIBC(__isinf, isinf)
__WS_OF_GLIBC(__finite, isfinite) __WS_OF_GLIBC(__signbit, signbit)

// Given numbers of two types, such as int and unsigned, HIP's min and max are those of <cmath>.
template <class First, class Second> __WS_BOTH auto __ws_compared(First x, Second y) {
    if constexpr (__is_same(First, Second))
        return x;
    else if constexpr (__is_arithmetic(First) && __is_arithmetic(Second))
        return typename __ws_real<First, Second>::type();
    else
        return x + y;
}

// Being templates, and general ones, these give way to a kernel's own min, max and abs. Only
// float's and double's pass over a NaN.
#define __WS_EXTREME(name, op)                                                            \
    template <class First, class Second, class = decltype(First() + Second()),            \
              class Common = decltype(__ws_compared(First(), Second()))>                  \
    __WS_INLINE Common name(First first, Second second) {                                 \
        Common x = first, y = second;                                                     \
        if constexpr (__is_same(Common, float) || __is_same(Common, double))              \
            return __builtin_elementwise_##name(x, y);                                    \
        else                                                                              \
            return x op y ? x : y;                                                        \
    }
__WS_EXTREME(min, <) __WS_EXTREME(max, >)
template <class Number> __WS_INLINE auto abs(Number x) { return __builtin_elementwise_abs(+x); }
__WS_INLINE long labs(long x) { return abs(x); }
__WS_INLINE long long llabs(long long x) { return abs(x); }

namespace std {
using ::abs, ::isnan, ::isinf, ::isfinite, ::signbit, ::memcpy, ::memset, ::pow, ::nan, ::nanf;
using ::fpclassify, ::isnormal;
using ::ldexp, ::scalbn, ::frexp, ::modf, ::ilogb, ::remquo, ::lrint, ::lround, ::llrint, ::llround;
using ::ldexpf, ::scalbnf, ::frexpf, ::modff, ::lrintf, ::lroundf, ::labs, ::llabs;
// The empty pack makes these give way to the C++ library's.
#define __WS_GIVING_WAY \
    template <class Value, class... None, __ws_if<sizeof...(None) == 0> = 0> __WS_BOTH constexpr
__WS_GIVING_WAY Value min(const Value &x, const Value &y, None...) { return y < x ? y : x; }
__WS_GIVING_WAY Value max(const Value &x, const Value &y, None...) { return x < y ? y : x; }
}

#define __WS_FAST(name) \
    __WS_INLINE float __##name##f(float x) { return __ws_fast_##name(x); }
__WS_FAST(exp) __WS_FAST(exp10) __WS_FAST(sin) __WS_FAST(cos) __WS_FAST(tan)
__WS_INLINE float __log2f(float x) { return __builtin_amdgcn_logf(x); }
__WS_INLINE float __logf(float x) { return __builtin_logf(x); }
__WS_INLINE float __log10f(float x) { return __builtin_log10f(x); }
__WS_INLINE float __powf(float x, float y) { return powf(x, y); }
__WS_INLINE float __fdividef(float x, float y) { return x / y; }
__WS_INLINE float fdividef(float x, float y) { return x / y; }
__WS_INLINE float __saturatef(float x) { return x < 0 ? 0 : x > 1 ? 1 : x; }
__WS_INLINE void __sincosf(float x, float *sine, float *cosine) {
    *sine = __sinf(x), *cosine = __cosf(x);
}

// Unlike CUDA's, these are the plain operators, which clang may fuse.
// float's roots are approximate.
#define __WS_ROUNDED(Real, f)                                           \
    __WS_INLINE Real __##f##add_rn(Real x, Real y) { return x + y; }    \
    __WS_INLINE Real __##f##sub_rn(Real x, Real y) { return x - y; }    \
    __WS_INLINE Real __##f##mul_rn(Real x, Real y) { return x * y; }    \
    __WS_INLINE Real __##f##div_rn(Real x, Real y) { return x / y; }    \
    __WS_INLINE Real __##f##rcp_rn(Real x) { return 1 / x; }
__WS_ROUNDED(float, f) __WS_ROUNDED(double, d)
__WS_INLINE float __fsqrt_rn(float x) {
    bool tiny = x < FLT_MIN;  // the instruction flushes denormals
    return __builtin_amdgcn_sqrtf(tiny ? x * 0x1p32f : x) * (tiny ? 0x1p-16f : 1);
}
__WS_INLINE double __dsqrt_rn(double x) { return sqrt(x); }
__WS_INLINE float __fmaf_rn(float x, float y, float z) { return fma(x, y, z); }
__WS_INLINE double __fma_rn(double x, double y, double z) { return fma(x, y, z); }
__WS_INLINE float __frsqrt_rn(float x) { return __builtin_amdgcn_rsqf(x); }

// The nearest value, or its neighbour if that went the wrong way. Splitting an integer keeps
// the difference exact.
template <class Real, class Number> __WS_INLINE Real __ws_directed(Number x, int how) {
    Real nearest = x;
    double excess = (double)nearest - x;
    if constexpr ((Number)0.5 == 0) excess = (double)nearest - (x & ~(Number)2047) - (x & 2047);
    bool up = how == __ws_rtp || (how == __ws_rtz && x < 0), wrong = up ? excess < 0 : excess > 0;
    return wrong ? __ws_next_after<Real>(nearest, up ? INFINITY : -INFINITY) : nearest;
}
#define __WS_ROUNDINGS(name, Number, Real, Result)                                       \
    __WS_BOTH Result name##_rn(Number x) { return x; }                                   \
    __WS_INLINE Result name##_rz(Number x) { return __ws_directed<Real>(x, __ws_rtz); }  \
    __WS_INLINE Result name##_ru(Number x) { return __ws_directed<Real>(x, __ws_rtp); }  \
    __WS_INLINE Result name##_rd(Number x) { return __ws_directed<Real>(x, __ws_rtn); }
#define __WS_TO_INTEGER(name, Real, Integer)                        \
    __WS_INLINE Integer name##_rn(Real x) { return rint(x); }       \
    __WS_INLINE Integer name##_rz(Real x) { return x; }             \
    __WS_INLINE Integer name##_ru(Real x) { return ceil(x); }       \
    __WS_INLINE Integer name##_rd(Real x) { return floor(x); }
#define __WS_CASTS(Real, name, Integer)               \
    __WS_TO_INTEGER(__##Real##2##name, Real, Integer) \
    __WS_ROUNDINGS(__##name##2##Real, Integer, Real, Real)
__WS_CASTS(float, int, int) __WS_CASTS(float, uint, uint)
__WS_CASTS(float, ll, long long) __WS_CASTS(float, ull, __ws_ull)
__WS_CASTS(double, int, int) __WS_CASTS(double, uint, uint)
__WS_CASTS(double, ll, long long) __WS_CASTS(double, ull, __ws_ull)
__WS_ROUNDINGS(__double2float, double, float, float)
__WS_ROUNDINGS(__float2half, float, _Float16, __half)

#define __WS_SAME_BITS(Real, name, Integer)                                                   \
    __WS_INLINE Integer __##Real##_as_##name(Real x) { return __builtin_bit_cast(Integer, x); } \
    __WS_INLINE Real __##name##_as_##Real(Integer x) { return __builtin_bit_cast(Real, x); }
__WS_SAME_BITS(float, int, int) __WS_SAME_BITS(float, uint, uint)
__WS_SAME_BITS(double, longlong, long long)
__WS_INLINE int __double2loint(double x) { return __double_as_longlong(x); }
__WS_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__WS_INLINE double __hiloint2double(uint high, uint low) {
    return __longlong_as_double((__ws_ull)high << 32 | low);
}

#define __WS_BIT_COUNTS(Word, ll, bits)                                             \
    __WS_INLINE uint __popc##ll(Word x) { return __builtin_popcountg(x); }          \
    __WS_INLINE int __clz##ll(Word x) { return __builtin_clzg(x, bits); }           \
    __WS_INLINE int __ffs##ll(Word x) { return __builtin_ctzg(x, -1) + 1; }         \
    __WS_INLINE Word __brev##ll(Word x) { return __builtin_bitreverse##bits(x); }
__WS_BIT_COUNTS(uint, , 32) __WS_BIT_COUNTS(__ws_ull, ll, 64)

// A field's offset and width wrap at the word's size.
#define __WS_BIT_FIELDS(Word, bits)                                                        \
    __WS_INLINE Word __bitextract_u##bits(Word x, uint offset, uint width) {               \
        offset %= bits, width %= bits;                                                     \
        return x >> offset & ((Word)1 << width) - 1;                                       \
    }                                                                                      \
    __WS_INLINE Word __bitinsert_u##bits(Word x, Word field, uint offset, uint width) {    \
        Word mask = ((Word)1 << width % bits) - 1 << offset % bits;                        \
        return x & ~mask | field << offset % bits & mask;                                  \
    }
__WS_BIT_FIELDS(uint, 32) __WS_BIT_FIELDS(__ws_ull, 64)

__WS_INLINE int __mulhi(int x, int y) { return (long long)x * y >> 32; }
__WS_INLINE uint __umulhi(uint x, uint y) { return (__ws_ull)x * y >> 32; }
__WS_INLINE long long __mul64hi(long long x, long long y) { return (__int128)x * y >> 64; }
__WS_INLINE __ws_ull __umul64hi(__ws_ull x, __ws_ull y) { return (unsigned __int128)x * y >> 64; }
__WS_INLINE int __umul24(uint x, uint y) { return (x & 0xffffff) * (y & 0xffffff); }
__WS_INLINE int __mul24(uint x, uint y) {
    return (uint)((int)(x << 8) >> 8) * ((int)(y << 8) >> 8);
}
__WS_INLINE int __hadd(int x, int y) { return ((long long)x + y) >> 1; }
__WS_INLINE int __rhadd(int x, int y) { return ((long long)x + y + 1) >> 1; }
__WS_INLINE uint __uhadd(uint x, uint y) { return ((__ws_ull)x + y) >> 1; }
__WS_INLINE uint __urhadd(uint x, uint y) { return ((__ws_ull)x + y + 1) >> 1; }
__WS_INLINE uint __sad(int x, int y, uint sum) { return (uint)max(x, y) - min(x, y) + sum; }
__WS_INLINE uint __usad(uint x, uint y, uint sum) { return max(x, y) - min(x, y) + sum; }
__WS_INLINE uint __funnelshift_l(uint low, uint high, uint by) {
    return ((__ws_ull)high << 32 | low) << (by & 31) >> 32;
}
__WS_INLINE uint __funnelshift_r(uint low, uint high, uint by) {
    return ((__ws_ull)high << 32 | low) >> (by & 31);
}
__WS_INLINE uint __funnelshift_lc(uint low, uint high, uint by) {
    return by < 32 ? __funnelshift_l(low, high, by) : low;
}
__WS_INLINE uint __funnelshift_rc(uint low, uint high, uint by) {
    return by < 32 ? __funnelshift_r(low, high, by) : high;
}
__WS_INLINE uint __byte_perm(uint low, uint high, uint nibbles) {
    uint picks = 0;
    for (int i = 0; i < 4; i++) picks |= (nibbles >> 4 * i & 7) << 8 * i;
    return __builtin_amdgcn_perm(high, low, picks);
}
