// HIP's functions on half and bfloat16, and on pairs of them.
#pragma clang system_header

// The two types convert into each other, so each function needs both versions. bfloat16's are
// templates, which lose a tie: a call on plain floats is half's.
#define __WS_PLAIN __WS_INLINE
#define __WS_YIELDING template <int = 0> __WS_INLINE

#define __WS_SHORT_ARITHMETIC(DEFINE, Value, n)                                                \
    DEFINE Value __hadd##n(Value x, Value y) { return x + y; }                                 \
    DEFINE Value __hsub##n(Value x, Value y) { return x - y; }                                 \
    DEFINE Value __hmul##n(Value x, Value y) { return x * y; }                                 \
    DEFINE Value __h##n##div(Value x, Value y) { return x / y; }                               \
    DEFINE Value __hneg##n(Value x) { return -x; }                                             \
    DEFINE Value __habs##n(Value x) { return __builtin_elementwise_abs(x); }                   \
    DEFINE Value __hmin##n(Value x, Value y) { return __builtin_elementwise_min(x, y); }       \
    DEFINE Value __hmax##n(Value x, Value y) { return __builtin_elementwise_max(x, y); }       \
    DEFINE Value __hfma##n(Value x, Value y, Value z) { return __builtin_elementwise_fma(x, y, z); }

#define __WS_SHORT_MATH(DEFINE, Value, Pair, name, function)                  \
    DEFINE Value h##name(Value x) { return (Value)function((double)x); }      \
    DEFINE Pair h2##name(Pair v) { return Pair{h##name(v.x), h##name(v.y)}; }

#define __WS_SHORT_COMPARISON(DEFINE, Value, Pair, name, test)                               \
    DEFINE bool __h##name(Value x, Value y) { return test; }                                 \
    DEFINE Pair __h##name##2(Pair a, Pair b) {                                               \
        return Pair{(Value)__h##name(a.x, b.x), (Value)__h##name(a.y, b.y)};                 \
    }

// `one` and `two` are how the functions' names spell the two types.
#define __WS_SHORT_FLOAT(DEFINE, Value, Pair, one, two)                                        \
    __WS_BOTH Value __float2##one(float x) { return (Value)x; }                                \
    __WS_BOTH Value __double2##one(double x) { return (Value)x; }                              \
    __WS_BOTH float __##one##2float(Value x) { return (float)x; }                              \
    __WS_BOTH Pair make_##two(Value x, Value y) { return Pair{x, y}; }                         \
    __WS_BOTH Pair __halves2##two(Value x, Value y) { return Pair{x, y}; }                     \
    __WS_BOTH Pair __##one##2##two(Value x) { return Pair{x, x}; }                             \
    __WS_BOTH Pair __floats2##two##_rn(float x, float y) { return Pair{(Value)x, (Value)y}; }  \
    __WS_BOTH Pair __float2##two##_rn(float x) { return Pair{(Value)x, (Value)x}; }            \
    __WS_BOTH Pair __float22##two##_rn(float2 v) { return Pair{(Value)v.x, (Value)v.y}; }      \
    __WS_BOTH float2 __##two##2float2(Pair v) { return {(float)v.x, (float)v.y}; }             \
    __WS_BOTH Value __low2##one(Pair v) { return v.x; }                                        \
    __WS_BOTH Value __high2##one(Pair v) { return v.y; }                                       \
    __WS_BOTH Pair __low2##two(Pair v) { return v.xx; }                                        \
    __WS_BOTH Pair __high2##two(Pair v) { return v.yy; }                                       \
    __WS_BOTH Pair __lows2##two(Pair a, Pair b) { return Pair{a.x, b.x}; }                     \
    __WS_BOTH Pair __highs2##two(Pair a, Pair b) { return Pair{a.y, b.y}; }                    \
    __WS_BOTH short __##one##_as_short(Value x) { return __builtin_bit_cast(short, x); }       \
    __WS_BOTH ushort __##one##_as_ushort(Value x) { return __builtin_bit_cast(ushort, x); }    \
    __WS_BOTH Value __short_as_##one(short x) { return __builtin_bit_cast(Value, x); }         \
    __WS_BOTH Value __ushort_as_##one(ushort x) { return __builtin_bit_cast(Value, x); }       \
    DEFINE Pair __lowhigh2highlow(Pair v) { return v.yx; }                                     \
    DEFINE float __low2float(Pair v) { return (float)v.x; }                                    \
    DEFINE float __high2float(Pair v) { return (float)v.y; }                                   \
    DEFINE bool __hisnan(Value x) { return isnan((float)x); }                                  \
    DEFINE bool __hisinf(Value x) { return isinf((float)x); }                                  \
    __WS_SHORT_ARITHMETIC(DEFINE, Value, ) __WS_SHORT_ARITHMETIC(DEFINE, Pair, 2)              \
    __WS_SHORT_COMPARISONS(__WS_SHORT_COMPARISON, DEFINE, Value, Pair)                         \
    __WS_SHORT_FUNCTIONS(__WS_SHORT_MATH, DEFINE, Value, Pair)
#define __WS_SHORT_COMPARISONS(X, ...)                                                         \
    X(__VA_ARGS__, eq, x == y) X(__VA_ARGS__, ne, x < y || x > y) X(__VA_ARGS__, lt, x < y)    \
    X(__VA_ARGS__, le, x <= y) X(__VA_ARGS__, gt, x > y) X(__VA_ARGS__, ge, x >= y)
#define __WS_SHORT_FUNCTIONS(X, ...)                                                           \
    X(__VA_ARGS__, exp, exp) X(__VA_ARGS__, exp2, exp2) X(__VA_ARGS__, exp10, exp10)           \
    X(__VA_ARGS__, log, log) X(__VA_ARGS__, log2, log2) X(__VA_ARGS__, log10, log10)           \
    X(__VA_ARGS__, sin, sin) X(__VA_ARGS__, cos, cos) X(__VA_ARGS__, rcp, 1 /)                 \
    X(__VA_ARGS__, sqrt, sqrt) X(__VA_ARGS__, rsqrt, rsqrt) X(__VA_ARGS__, rint, rint)         \
    X(__VA_ARGS__, floor, floor) X(__VA_ARGS__, ceil, ceil) X(__VA_ARGS__, trunc, trunc)

__WS_SHORT_FLOAT(__WS_PLAIN, half, half2, half, half2)
__WS_SHORT_FLOAT(__WS_YIELDING, __bf16, __hip_bfloat162, bfloat16, bfloat162)

__WS_ROUNDINGS(__float2half, float, half)
__WS_CASTS(half, int, int) __WS_CASTS(half, uint, uint)
__WS_CASTS(half, short, short) __WS_CASTS(half, ushort, ushort)
