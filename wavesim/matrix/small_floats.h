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

// The 6- and 4-bit floats, one in a byte. They saturate, and a NaN becomes a zero, as in ml_dtypes.
template <int Width, int Places, int Bias> struct __ws_finite_float {
    static constexpr unsigned sign = 1 << (Width - 1);
    using Byte = __ws_float8<Places, Bias, sign - 1, true>;
    unsigned char bits;

    __ws_finite_float() = default;

    template <class Number> __device__ __forceinline__ __ws_finite_float(Number number) {
        double x = (double)number;
        unsigned magnitude = x != x ? 0 : Byte(x).bits & 0x7f;
        bool negative = (bool)__builtin_signbit(x) != (x != x);
        bits = (magnitude < sign ? magnitude : sign - 1) | (negative ? sign : 0);
    }

    __device__ __forceinline__ operator float() const {
        Byte byte;
        byte.bits = (bits & (sign - 1)) | (bits & sign ? 0x80 : 0);
        return byte;
    }
};

using fp6 = __ws_finite_float<6, 3, 1>;
using bf6 = __ws_finite_float<6, 2, 3>;
using fp4 = __ws_finite_float<4, 1, 1>;

// A power of two. Ties go up, and what is too large or not positive becomes NaN.
struct e8m0 {
    unsigned char bits;

    e8m0() = default;

    template <class Number> __device__ __forceinline__ e8m0(Number number) {
        // A double could round a long integer up to a tie.
        if constexpr (__is_integral(Number) && sizeof(Number) == 8)
            number = number >> 53 ? number >> 11 << 11 : number;
        double x = (double)number;
        int field = (int)((__builtin_bit_cast(unsigned long, x) + (1ul << 51)) >> 52) - 1023 + 127;
        bits = !(x > 0) || field > 254 ? 255 : field < 0 ? 0 : field;
    }

    __device__ __forceinline__ operator float() const {
        return __builtin_bit_cast(float, bits == 255 ? 0x7fc00000 : bits ? bits << 23 : 1 << 22);
    }
};

// HIP's `half` is a class, whose conversions the sanitizer does not see, and whose `<=` is not C's.
typedef _Float16 __ws_f16;
// The overload for integers would make this call ambiguous.
__device__ __forceinline__ __half __hadd(_Float16 a, _Float16 b) { return __hadd(__half(a), __half(b)); }
