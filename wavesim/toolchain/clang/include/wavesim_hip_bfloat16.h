// hip_bfloat16, the older of HIP's two such types. It computes in float.
#pragma once
#pragma clang system_header

struct hip_bfloat16 {
    unsigned short data;
    enum truncate_t { truncate };

    hip_bfloat16() = default;
    __WS_BOTH explicit hip_bfloat16(float x) : hip_bfloat16(x, truncate) {
        unsigned bits = __builtin_bit_cast(unsigned, x);
        if (x == x) data = (bits + 0x7fff + (data & 1)) >> 16;
    }
    // A NaN stays one, even if all its payload is cut off.
    __WS_BOTH explicit hip_bfloat16(float x, truncate_t) {
        unsigned bits = __builtin_bit_cast(unsigned, x);
        data = bits >> 16 | (x != x && bits & 0xffff);
    }
    __WS_BOTH operator float() const { return __builtin_bit_cast(float, (unsigned)data << 16); }
    __WS_BOTH hip_bfloat16 &operator=(const float &x) { return *this = hip_bfloat16(x); }
    template <class... How> static __WS_BOTH hip_bfloat16 round_to_bfloat16(float x, How... how) {
        return hip_bfloat16(x, how...);
    }
};

#define __WS_IN_FLOAT(op)                                                                          \
    __WS_BOTH hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) {                           \
        return hip_bfloat16((float)a op(float) b);                                                 \
    }                                                                                              \
    __WS_BOTH hip_bfloat16 &operator op##=(hip_bfloat16 &a, hip_bfloat16 b) { return a = a op b; }
#define __WS_BY_ONE(op, by)                                                                        \
    __WS_BOTH hip_bfloat16 &operator op(hip_bfloat16 &a) { return a += hip_bfloat16(by); }         \
    __WS_BOTH hip_bfloat16 operator op(hip_bfloat16 &a, int) {                                     \
        hip_bfloat16 old = a;                                                                      \
        return op a, old;                                                                          \
    }
__WS_IN_FLOAT(+) __WS_IN_FLOAT(-) __WS_IN_FLOAT(*) __WS_IN_FLOAT(/)
__WS_BY_ONE(++, 1) __WS_BY_ONE(--, -1)
__WS_BOTH hip_bfloat16 operator+(hip_bfloat16 a) { return a; }
__WS_BOTH hip_bfloat16 operator-(hip_bfloat16 a) { return a.data ^= 0x8000, a; }
__WS_OPPOSITES(hip_bfloat16)  // the other comparisons are float's

namespace std {
__WS_BOTH constexpr bool isinf(hip_bfloat16 a) { return (a.data & 0x7fff) == 0x7f80; }
__WS_BOTH constexpr bool isnan(hip_bfloat16 a) { return (a.data & 0x7fff) > 0x7f80; }
__WS_BOTH constexpr bool iszero(hip_bfloat16 a) { return (a.data & 0x7fff) == 0; }
}
