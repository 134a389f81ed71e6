// HIP's functions on half and bfloat16, and on pairs of them.
#pragma clang system_header

// bfloat16 is the compiler's own type, to which any number converts more readily than to __half.
// So its functions take nothing else, and a call on plain floats is half's.
#define __WS_PLAIN() __WS_INLINE
#define __WS_OF_BFLOAT() template <class Bfloat, __ws_if<__is_same(Bfloat, __bf16)> = 0> __WS_INLINE

#define __WS_UNFUSED(DEFINE, Value, Native, name, op)                                              \
    DEFINE() Value name(Value x, __ws_like<Value> y) {                                             \
        _Pragma("clang fp contract(off)") return (Native)x op(Native) y;                           \
    }
#define __WS_SHORT_ARITHMETIC(DEFINE, Value, Native, n)                                            \
    DEFINE() Value __hadd##n(Value x, __ws_like<Value> y) { return x + y; }                        \
    DEFINE() Value __hsub##n(Value x, __ws_like<Value> y) { return x - y; }                        \
    DEFINE() Value __hmul##n(Value x, __ws_like<Value> y) { return x * y; }                        \
    __WS_UNFUSED(DEFINE, Value, Native, __hadd##n##_rn, +)                                         \
    __WS_UNFUSED(DEFINE, Value, Native, __hsub##n##_rn, -)                                         \
    __WS_UNFUSED(DEFINE, Value, Native, __hmul##n##_rn, *)                                         \
    DEFINE() Value __h##n##div(Value x, __ws_like<Value> y) { return x / y; }                      \
    DEFINE() Value __hneg##n(Value x) { return -x; }                                               \
    DEFINE() Value __habs##n(Value x) { return __builtin_elementwise_abs((Native)x); }             \
    DEFINE() Value __hmin##n(Value x, __ws_like<Value> y) {                                        \
        return __builtin_elementwise_min((Native)x, (Native)y);                                    \
    }                                                                                              \
    DEFINE() Value __hmax##n(Value x, __ws_like<Value> y) {                                        \
        return __builtin_elementwise_max((Native)x, (Native)y);                                    \
    }                                                                                              \
    DEFINE() Value __hfma##n(Value x, __ws_like<Value> y, __ws_like<Value> z) {                    \
        return __builtin_elementwise_fma((Native)x, (Native)y, (Native)z);                         \
    }

// The _sat forms clamp to 0 and 1, and let a NaN through.
#define __WS_SATURATING(name)                                                                      \
    template <class... Rest> __WS_INLINE __half name##_sat(__half x, Rest... rest) {               \
        return __ws_unit(name(x, __half(rest)...));                                                \
    }                                                                                              \
    template <class... Rest> __WS_INLINE __half2 name##2_sat(__half2 x, Rest... rest) {            \
        __half2 both = name##2(x, rest...);                                                        \
        return {__ws_unit(both.x), __ws_unit(both.y)};                                             \
    }
__WS_INLINE __half __ws_unit(__half x) { return x.data < 0 ? 0 : x.data > 1 ? 1 : x.data; }

#ifndef __WS_SHORT_VALUE
#define __WS_SHORT_VALUE(name, x) name((double)x)
#endif
#define __WS_SHORT_MATH(DEFINE, Value, Pair, name)                                                 \
    DEFINE() Value h##name(Value x) { return (Value)__WS_SHORT_VALUE(name, x); }                   \
    __WS_INLINE Pair h2##name(Pair v) { return Pair{h##name(v.x), h##name(v.y)}; }

#define __WS_SHORT_COMPARISON(DEFINE, Value, Pair, name, test)                                     \
    DEFINE() bool __h##name(Value a, __ws_like<Value> b) { float x = a, y = b; return test; }      \
    __WS_INLINE Pair __h##name##2(Pair a, Pair b) {                                                \
        return Pair(__h##name(a.x, b.x), __h##name(a.y, b.y));                                     \
    }                                                                                              \
    __WS_INLINE bool __hb##name##2(Pair a, Pair b) {                                               \
        return __h##name(a.x, b.x) && __h##name(a.y, b.y);                                         \
    }

// `one` and `two` are how the functions' names spell the two types.
#define __WS_SHORT_CASTS(Value, Pair, one, two)                                                    \
    __WS_BOTH Value __float2##one(float x) { return (Value)x; }                                    \
    __WS_BOTH Value __double2##one(double x) { return (Value)x; }                                  \
    __WS_BOTH float __##one##2float(Value x) { return (float)x; }                                  \
    __WS_BOTH Pair make_##two(Value x, Value y) { return Pair{x, y}; }                             \
    __WS_BOTH Pair __halves2##two(Value x, Value y) { return Pair{x, y}; }                         \
    __WS_BOTH Pair __##one##2##two(Value x) { return Pair{x, x}; }                                 \
    __WS_BOTH Pair __floats2##two##_rn(float x, float y) { return Pair{(Value)x, (Value)y}; }      \
    __WS_BOTH Pair __float2##two##_rn(float x) { return Pair{(Value)x, (Value)x}; }                \
    __WS_BOTH Pair __float22##two##_rn(float2 v) { return Pair{(Value)v.x, (Value)v.y}; }          \
    __WS_BOTH float2 __##two##2float2(Pair v) { return {(float)v.x, (float)v.y}; }                 \
    __WS_BOTH Value __low2##one(Pair v) { return v.x; }                                            \
    __WS_BOTH Value __high2##one(Pair v) { return v.y; }                                           \
    __WS_BOTH Pair __low2##two(Pair v) { return Pair{v.x, v.x}; }                                  \
    __WS_BOTH Pair __high2##two(Pair v) { return Pair{v.y, v.y}; }                                 \
    __WS_BOTH Pair __lows2##two(Pair a, Pair b) { return Pair{a.x, b.x}; }                         \
    __WS_BOTH Pair __highs2##two(Pair a, Pair b) { return Pair{a.y, b.y}; }                        \
    __WS_BOTH short __##one##_as_short(Value x) { return __builtin_bit_cast(short, x); }           \
    __WS_BOTH ushort __##one##_as_ushort(Value x) { return __builtin_bit_cast(ushort, x); }        \
    __WS_BOTH Value __short_as_##one(short x) { return __builtin_bit_cast(Value, x); }             \
    __WS_BOTH Value __ushort_as_##one(ushort x) { return __builtin_bit_cast(Value, x); }           \
    __WS_INLINE Pair __lowhigh2highlow(Pair v) { return Pair{v.y, v.x}; }                          \
    __WS_INLINE float __low2float(Pair v) { return (float)v.x; }                                   \
    __WS_INLINE float __high2float(Pair v) { return (float)v.y; }

// ROCm's give -1 for a half, and 1 for a bfloat16.
#define __WS_TEST_PAIR(Pair, test)                                                                 \
    __WS_INLINE Pair test##2(Pair v) {                                                             \
        int yes = __is_same(Pair, __half2) ? -1 : 1;                                               \
        return Pair(test(v.x) ? yes : 0, test(v.y) ? yes : 0);                                     \
    }
#define __WS_SHORT_FLOAT(DEFINE, Value, Native, Pair)                                              \
    DEFINE() bool __hisnan(Value x) { return isnan((float)x); }                                    \
    DEFINE() bool __hisinf(Value x) { return isinf((float)x); }                                    \
    __WS_TEST_PAIR(Pair, __hisnan) __WS_TEST_PAIR(Pair, __hisinf)                                  \
    DEFINE() Value hrcp(Value x) { return (Native)1 / (Native)x; }                                 \
    __WS_INLINE Pair h2rcp(Pair v) { return Pair{hrcp(v.x), hrcp(v.y)}; }                          \
    __WS_SHORT_ARITHMETIC(DEFINE, Value, Native, )                                                 \
    __WS_SHORT_ARITHMETIC(__WS_PLAIN, Pair, Pair::Packed, 2)                                       \
    __WS_SHORT_COMPARISONS(__WS_SHORT_COMPARISON, DEFINE, Value, Pair)                             \
    __WS_SHORT_FUNCTIONS(__WS_SHORT_MATH, DEFINE, Value, Pair)
#define __WS_SHORT_COMPARISONS(X, ...)                                                             \
    X(__VA_ARGS__, eq, x == y) X(__VA_ARGS__, ne, x != y) X(__VA_ARGS__, lt, x < y)                \
    X(__VA_ARGS__, le, x <= y) X(__VA_ARGS__, gt, x > y) X(__VA_ARGS__, ge, x >= y)                \
    X(__VA_ARGS__, equ, !(x < y || x > y)) X(__VA_ARGS__, neu, x != y)                             \
    X(__VA_ARGS__, ltu, !(x >= y)) X(__VA_ARGS__, leu, !(x > y))                                   \
    X(__VA_ARGS__, gtu, !(x <= y)) X(__VA_ARGS__, geu, !(x < y))
#define __WS_SHORT_FUNCTIONS(X, ...)                                                               \
    X(__VA_ARGS__, exp) X(__VA_ARGS__, exp2) X(__VA_ARGS__, exp10) X(__VA_ARGS__, log)             \
    X(__VA_ARGS__, log2) X(__VA_ARGS__, log10) X(__VA_ARGS__, sin) X(__VA_ARGS__, cos)             \
    X(__VA_ARGS__, sqrt) X(__VA_ARGS__, rsqrt) X(__VA_ARGS__, rint) X(__VA_ARGS__, floor)          \
    X(__VA_ARGS__, ceil) X(__VA_ARGS__, trunc)

__WS_SHORT_CASTS(__half, __half2, half, half2)
__WS_SHORT_CASTS(__bf16, __hip_bfloat162, bfloat16, bfloat162)
__WS_SHORT_FLOAT(__WS_PLAIN, __half, _Float16, __half2)
__WS_SHORT_FLOAT(__WS_OF_BFLOAT, Bfloat, __bf16, __hip_bfloat162)

// The integer __hadd would make a half and a plain number ambiguous.
__WS_IF_NUMBER(Number) __WS_INLINE __half __hadd(__half x, Number y) { return x + __half(y); }
__WS_IF_NUMBER(Number) __WS_INLINE __half __hadd(Number x, __half y) { return __half(x) + y; }
__WS_INLINE __half abs(__half x) { return __habs(x); }

__WS_SATURATING(__hadd) __WS_SATURATING(__hsub) __WS_SATURATING(__hmul) __WS_SATURATING(__hfma)
#define __WS_KEEPING_NANS(name)                                        \
    __WS_INLINE __half name##_nan(__half x, __half y) {                \
        return __hisnan(x) ? x : __hisnan(y) ? y : name(x, y);         \
    }
__WS_KEEPING_NANS(__hmin) __WS_KEEPING_NANS(__hmax)

#define __WS_LOAD(name)                                                \
    __WS_INLINE __half name(const __half *at) { return *at; }          \
    __WS_INLINE __half2 name(const __half2 *at) { return *at; }
__WS_LOAD(__ldg) __WS_LOAD(__ldca) __WS_LOAD(__ldcg) __WS_LOAD(__ldcs)

#define HIPRT_ZERO_FP16 __ushort_as_half(0)
#define HIPRT_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define HIPRT_MIN_DENORM_FP16 __ushort_as_half(1)
#define HIPRT_ONE_FP16 __ushort_as_half(0x3c00)
#define HIPRT_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define HIPRT_INF_FP16 __ushort_as_half(0x7c00)
#define HIPRT_NAN_FP16 __ushort_as_half(0x7fff)
#define HIPRT_ZERO_BF16 __ushort_as_bfloat16(0)
#define HIPRT_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define HIPRT_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define HIPRT_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define HIPRT_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define HIPRT_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define HIPRT_NAN_BF16 __ushort_as_bfloat16(0x7fff)

// Whatever the suffix says, ROCm's casts truncate to integers, and round to the nearest half.
#define __WS_HALF_CAST(name, Integer, suffix)                                                      \
    __WS_INLINE Integer __half2##name##suffix(__half x) { return x; }                              \
    __WS_BOTH __half __##name##2half##suffix(Integer x) { return x; }
#define __WS_HALF_CASTS(...)                                                                       \
    __WS_HALF_CAST(__VA_ARGS__, _rn) __WS_HALF_CAST(__VA_ARGS__, _rz)                              \
    __WS_HALF_CAST(__VA_ARGS__, _ru) __WS_HALF_CAST(__VA_ARGS__, _rd)
__WS_HALF_CASTS(int, int) __WS_HALF_CASTS(uint, uint)
__WS_HALF_CASTS(short, short) __WS_HALF_CASTS(ushort, ushort)
__WS_HALF_CASTS(ll, long long) __WS_HALF_CASTS(ull, __ws_ull)
