// The 8-bit floats, as storage for HIP: they widen to float, and are rounded to nearest even.
// What is too large becomes infinity, or NaN in a format without one.
template <int Places, int Bias, unsigned Largest, bool HasNegativeZero> struct __ws_float8 {
    static constexpr bool has_infinity = Largest == 0x7b;
    unsigned char bits;

    __ws_float8() = default;

    template <class Number> __device__ __forceinline__ __ws_float8(Number number) {
        double x = (double)number, size = __builtin_fabs(x);
        unsigned sign = __builtin_signbit(x) ? 0x80 : 0, magnitude = Largest + 1;
        if (size < 0x1p16) {
            int exponent = (int)(__builtin_bit_cast(unsigned long, size) >> 52) - 1023;
            exponent = exponent < 1 - Bias ? 1 - Bias : exponent;
            unsigned units = __builtin_rint(__builtin_ldexp(size, Places - exponent));
            magnitude = ((exponent + Bias - 1) << Places) + units;
            magnitude = magnitude > Largest ? Largest + 1 : magnitude;
        } else if (has_infinity && x != x) {
            magnitude = 0x7e;
        }
        bits = HasNegativeZero || magnitude ? sign | magnitude : 0;
    }

    __device__ __forceinline__ operator float() const {
        unsigned magnitude = bits & 0x7f, field = magnitude >> Places ? magnitude >> Places : 1;
        unsigned units = magnitude - ((field - 1) << Places);
        float size = __builtin_ldexpf(units, (int)field - Bias - Places);
        if (magnitude > Largest || (!HasNegativeZero && bits == 0x80))
            size = has_infinity && magnitude == Largest + 1 ? __builtin_inff() : __builtin_nanf("");
        return bits & 0x80 ? -size : size;
    }
};

using fp8 = __ws_float8<3, 7, 0x7e, true>;
using bf8 = __ws_float8<2, 15, 0x7b, true>;
using fp8fnuz = __ws_float8<3, 8, 0x7f, false>;
using bf8fnuz = __ws_float8<2, 16, 0x7f, false>;
