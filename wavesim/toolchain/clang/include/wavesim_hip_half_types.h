// HIP's 16-bit floats, their pairs and their operators.
#pragma clang system_header

struct __half_raw {
    union {
        _Float16 data;
        unsigned short x;
    };
};
using _Float16_2 = _Float16 __attribute__((ext_vector_type(2)));
struct __half2_raw {
    union {
        struct {
            __half_raw x, y;
        };
        _Float16_2 data;
    };
};

// A class, as in ROCm, because its <= and >= are not those of _Float16.
struct __half {
    _Float16 data;
    __half() = default;
    __WS_IF_NUMBER(Number) __WS_BOTH constexpr __half(Number x) : data(x) {}
    __WS_IF_NUMBER(Number) __WS_BOTH constexpr operator Number() const { return data; }
    __WS_IF_NUMBER(Number) __WS_BOTH operator Number() const volatile { return data; }
    __WS_BOTH constexpr __half(const __half_raw &raw) : data(raw.data) {}
    __WS_BOTH constexpr operator __half_raw() const { return {data}; }
    __WS_BOTH operator __half_raw() const volatile { return {data}; }
    // As templates, these leave the class trivial.
    template <int = 0> __WS_BOTH __half(const volatile __half &other) : data(other.data) {}
    template <int = 0> __WS_BOTH void operator=(__half other) volatile { data = other.data; }
};
using __hip_bfloat16 = __bf16;

// The compiler's type can have no constructor, so the conversions are all on this side.
struct __hip_bfloat16_raw {
    unsigned short x;
    __hip_bfloat16_raw() = default;
    template <class Bits, __ws_if<__is_integral(Bits)> = 0>
    __WS_BOTH constexpr __hip_bfloat16_raw(Bits bits) : x(bits) {}
    template <class Same, __ws_if<__is_same(Same, __bf16), long> = 0>
    __WS_BOTH constexpr __hip_bfloat16_raw(Same value) : x(__builtin_bit_cast(short, value)) {}
    template <class Same, __ws_if<__is_same(Same, __bf16)> = 0>
    __WS_BOTH constexpr operator Same() const { return __builtin_bit_cast(__bf16, x); }
};
struct alignas(4) __hip_bfloat162_raw {
    unsigned short x, y;
};

#define __WS_PAIR(Pair, Value, Native, ...)                                                 \
    struct alignas(4) Pair {                                                                \
        using Packed = Native __attribute__((ext_vector_type(2)));                          \
        Value x, y;                                                                         \
        Pair() = default;                                                                   \
        __WS_BOTH constexpr Pair(Value x, Value y) : x(x), y(y) {}                          \
        template <class Same, __ws_if<__is_same(Same, Packed) || __is_same(Same, Pair##_raw)> = 0> \
        __WS_BOTH Pair(Same both) : Pair(__builtin_bit_cast(Pair, both)) {}                 \
        __WS_BOTH operator Packed() const { return __builtin_bit_cast(Packed, *this); }     \
        __WS_BOTH operator Pair##_raw() const { return __builtin_bit_cast(Pair##_raw, *this); } \
        __VA_ARGS__                                                                         \
    };
__WS_PAIR(__half2, __half, _Float16,
          __WS_BOTH Packed __ws_both() const { return *this; }
          __WS_BOTH void __ws_set(Packed both) { *this = both; }
          __declspec(property(get = __ws_both, put = __ws_set)) Packed data;)
__WS_PAIR(__hip_bfloat162, __bf16, __bf16,
          __WS_BOTH operator float2() const { return float2((float)x, (float)y); })

// `Native` is the compiler's own type for the class.
#define __WS_SHORT_OPERATOR(Class, Native, op)                                             \
    __WS_BOTH Class operator op(Class a, Class b) { return (Native)a op(Native) b; }       \
    __WS_BOTH Class &operator op##=(Class &a, Class b) { return a = a op b; }
#define __WS_SHORT_OPERATORS(Class, Native)                                                \
    __WS_SHORT_OPERATOR(Class, Native, +) __WS_SHORT_OPERATOR(Class, Native, -)            \
    __WS_SHORT_OPERATOR(Class, Native, *) __WS_SHORT_OPERATOR(Class, Native, /)            \
    __WS_BOTH Class operator+(Class a) { return a; }                                       \
    __WS_BOTH Class operator-(Class a) { return -(Native)a; }                              \
    __WS_BOTH Class &operator++(Class &a) { return a += (Native)1; }                       \
    __WS_BOTH Class &operator--(Class &a) { return a -= (Native)1; }                       \
    __WS_BOTH Class operator++(Class &a, int) { Class old = a; return ++a, old; }          \
    __WS_BOTH Class operator--(Class &a, int) { Class old = a; return --a, old; }          \
    __WS_BOTH bool operator!=(Class a, Class b) { return !(a == b); }                      \
    __WS_BOTH bool operator>(Class a, Class b) { return b < a; }

// half's and half2's <= and >= are the opposites of > and <, so they hold for NaNs.
#define __WS_OPPOSITES(Class)                                        \
    __WS_BOTH bool operator<=(Class a, Class b) { return !(b < a); } \
    __WS_BOTH bool operator>=(Class a, Class b) { return !(a < b); }
#define __WS_OF_BOTH(Pair, op) \
    __WS_BOTH bool operator op(Pair a, Pair b) { return a.x op b.x && a.y op b.y; }
__WS_BOTH bool operator==(__half a, __half b) { return a.data == b.data; }
__WS_BOTH bool operator<(__half a, __half b) { return a.data < b.data; }
__WS_OF_BOTH(__half2, ==) __WS_OF_BOTH(__half2, <)
__WS_OPPOSITES(__half) __WS_OPPOSITES(__half2)
__WS_OF_BOTH(__hip_bfloat162, ==) __WS_OF_BOTH(__hip_bfloat162, <)
__WS_OF_BOTH(__hip_bfloat162, <=) __WS_OF_BOTH(__hip_bfloat162, >=)
__WS_SHORT_OPERATORS(__half, _Float16)
__WS_SHORT_OPERATORS(__half2, __half2::Packed)
__WS_SHORT_OPERATORS(__hip_bfloat162, __hip_bfloat162::Packed)

// With a plain number, which ROCm finds ambiguous, a half counts as a _Float16.
#define __WS_WITH_NUMBER(op)                                                                    \
    __WS_IF_NUMBER(Number) __WS_BOTH auto operator op(__half a, Number b) { return a.data op b; } \
    __WS_IF_NUMBER(Number) __WS_BOTH auto operator op(Number a, __half b) { return a op b.data; }
#define __WS_ONTO_NUMBER(op)                                                   \
    __WS_WITH_NUMBER(op) __WS_IF_NUMBER(Number)                                \
    __WS_BOTH Number &operator op##=(Number &a, __half b) { return a op##= b.data; }
__WS_ONTO_NUMBER(+) __WS_ONTO_NUMBER(-) __WS_ONTO_NUMBER(*) __WS_ONTO_NUMBER(/)
__WS_WITH_NUMBER(==) __WS_WITH_NUMBER(!=) __WS_WITH_NUMBER(<) __WS_WITH_NUMBER(>)
__WS_WITH_NUMBER(<=) __WS_WITH_NUMBER(>=)
