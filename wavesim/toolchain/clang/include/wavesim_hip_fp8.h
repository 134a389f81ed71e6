// HIP's 8-bit floats. As in ROCm, a float is narrowed by the target's instruction if it has one.
#pragma once
#pragma clang system_header

enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };
using __hip_fp8_storage_t = unsigned char;
using __hip_fp8x2_storage_t = unsigned short;
using __hip_fp8x4_storage_t = unsigned int;

#if defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__)
#define HIP_FP8_TYPE_FNUZ 1
#define HIP_FP8_TYPE_OCP 0
#elif defined(__gfx950__) || defined(__gfx1200__) || defined(__gfx1201__)
#define HIP_FP8_TYPE_FNUZ 0
#define HIP_FP8_TYPE_OCP 1
#else
#define HIP_FP8_TYPE_FNUZ 1
#define HIP_FP8_TYPE_OCP 1
#endif

struct __ws_fp8_format {
    bool fnuz, wide;  // FNUZ has no -0 and no infinity; a wide one has five bits of exponent
    int places, least;  // of the fraction, and the exponent of a denormal
    float most;
    __WS_BOTH constexpr __ws_fp8_format(__hip_fp8_interpretation_t kind)
        : fnuz(kind & 2), wide(kind & 1), places(wide ? 2 : 3), least((wide ? -14 : -6) - fnuz),
          most(wide ? 57344 : fnuz ? 240 : 448) {}
};

// Only finite numbers saturate. Without that, all above the greatest overflow, however near.
__WS_BOTH unsigned char __hip_cvt_double_to_fp8(double x, __hip_saturation_t saturates,
                                                __hip_fp8_interpretation_t kind) {
    __ws_fp8_format format = kind;
    int sign = __builtin_signbit(x) ? 0x80 : 0, exponent;
    double size = __builtin_fabs(x);
    if (saturates && size > format.most && size < __builtin_inf()) size = format.most;
    if (!(size <= format.most))
        return format.fnuz ? 0x80 : sign | (format.wide && size == size ? 0x7c : 0x7f);
    __builtin_frexp(size, &exponent);
    exponent = size && exponent - 1 > format.least ? exponent - 1 : format.least;
    int code = __builtin_rint(__builtin_ldexp(size, format.places - exponent));
    code += (exponent - format.least) << format.places;
    return format.fnuz && !code ? 0 : sign | code;
}

__WS_BOTH unsigned char __hip_cvt_float_to_fp8(float x, __hip_saturation_t saturates,
                                               __hip_fp8_interpretation_t kind) {
#if HIP_FP8_TYPE_FNUZ != HIP_FP8_TYPE_OCP
    if (__ws_fp8_format format = kind; format.fnuz == HIP_FP8_TYPE_FNUZ) {
        if (saturates && __builtin_isfinite(x))
            x = __builtin_amdgcn_fmed3f(x, format.most, -format.most);
        return format.wide ? __builtin_amdgcn_cvt_pk_bf8_f32(x, x, 0, false)
                           : __builtin_amdgcn_cvt_pk_fp8_f32(x, x, 0, false);
    }
#endif
    return __hip_cvt_double_to_fp8(x, saturates, kind);
}

__WS_BOTH float __ws_from_fp8(unsigned char bits, __ws_fp8_format format) {
    int code = bits & 0x7f, field = code >> format.places, steps = field ? field - 1 : 0;
    float size = __builtin_ldexpf(code - (steps << format.places), steps + format.least - format.places);
    if (format.fnuz ? bits == 0x80 : size > format.most)
        size = format.wide && code == 0x7c ? __builtin_inff() : __builtin_nanf("");
    return bits & 0x80 ? -size : size;
}

__WS_BOTH __half_raw __hip_cvt_fp8_to_halfraw(unsigned char x, __hip_fp8_interpretation_t kind) {
    return {(_Float16)__ws_from_fp8(x, kind)};
}
__WS_BOTH __half2_raw __hip_cvt_fp8x2_to_halfraw2(unsigned short x,
                                                  __hip_fp8_interpretation_t kind) {
    return __half2(__ws_from_fp8(x, kind), __ws_from_fp8(x >> 8, kind));
}

#define __WS_HOW __hip_saturation_t saturates, __hip_fp8_interpretation_t kind
__WS_BOTH unsigned char __hip_cvt_halfraw_to_fp8(__half_raw x, __WS_HOW) {
    return __hip_cvt_float_to_fp8(x.data, saturates, kind);
}
__WS_BOTH unsigned char __hip_cvt_bfloat16raw_to_fp8(__hip_bfloat16_raw x, __WS_HOW) {
    return __hip_cvt_float_to_fp8((__bf16)x, saturates, kind);
}
#define __WS_TO_FP8X2(name, Pair)                                              \
    __WS_BOTH unsigned short __hip_cvt_##name##2_to_fp8x2(Pair v, __WS_HOW) {  \
        return __hip_cvt_##name##_to_fp8(v.x, saturates, kind) |               \
               __hip_cvt_##name##_to_fp8(v.y, saturates, kind) << 8;           \
    }
__WS_TO_FP8X2(double, double2) __WS_TO_FP8X2(float, float2)
__WS_TO_FP8X2(halfraw, __half2_raw) __WS_TO_FP8X2(bfloat16raw, __hip_bfloat162_raw)

template <class Number>
__WS_BOTH unsigned __ws_to_fp8(Number x, __hip_fp8_interpretation_t kind) {
    if constexpr (__is_same(Number, double)) return __hip_cvt_double_to_fp8(x, __HIP_SATFINITE, kind);
    return __hip_cvt_float_to_fp8((float)x, __HIP_SATFINITE, kind);
}

// An integer saturates, and a NaN is 0.
template <class Number> __WS_BOTH Number __ws_fp8_as(float x) {
    if constexpr (__is_integral(Number) && !__is_same(Number, bool)) {
        constexpr bool is_signed = __is_signed(Number);
        constexpr float most = sizeof(Number) > 2 ? 0x1p31f : (1 << 8 * sizeof(Number) % 32 - is_signed) - 1;
        constexpr float least = is_signed ? -most - 1 : 0;
        return x != x ? 0 : x < least ? least : x > most && sizeof(Number) <= 2 ? most : x;
    } else {
        return x;
    }
}

#define __WS_FP8_KIND(Storage, kind)                                            \
    Storage __x;                                                                \
    static constexpr __hip_saturation_t __default_saturation = __HIP_SATFINITE; \
    static constexpr __hip_fp8_interpretation_t __default_interpret = kind;     \
    __WS_BOTH float __at(int index) const { return __ws_from_fp8(__x >> 8 * index, kind); }
#define __WS_FP8X2_OF(Self, Pair, kind) \
    __WS_BOTH Self(Pair v) : __x(__ws_to_fp8(v.x, kind) | __ws_to_fp8(v.y, kind) << 8) {}
// ROCm puts the first of two pairs in the upper half.
#define __WS_FP8X4_OF(Self, Two, Vector, Pair)                                              \
    __WS_BOTH Self(Vector##4 v) : __x(Two(Vector##2(v.x, v.y)).__x | Two(Vector##2(v.z, v.w)).__x << 16) {} \
    __WS_BOTH Self(Pair low, Pair high) : __x(Two(high).__x | Two(low).__x << 16) {}
#define __WS_FP8(One, Two, Four, kind)                                                      \
    struct One {                                                                            \
        __WS_FP8_KIND(unsigned char, kind)                                                  \
        One() = default;                                                                    \
        __WS_IF_NUMBER(Number) __WS_BOTH One(Number x) : __x(__ws_to_fp8(x, kind)) {}       \
        __WS_BOTH One(__half x) : One(x.data) {}                                            \
        __WS_IF_NUMBER(Number)                                                              \
        __WS_BOTH operator Number() const { return __ws_fp8_as<Number>(__at(0)); }          \
        __WS_BOTH operator __half() const { return __at(0); }                               \
    };                                                                                      \
    struct Two {                                                                            \
        __WS_FP8_KIND(unsigned short, kind)                                                 \
        Two() = default;                                                                    \
        __WS_FP8X2_OF(Two, float2, kind) __WS_FP8X2_OF(Two, double2, kind)                  \
        __WS_FP8X2_OF(Two, __half2, kind) __WS_FP8X2_OF(Two, __hip_bfloat162, kind)         \
        __WS_BOTH operator float2() const { return float2(__at(0), __at(1)); }              \
        __WS_BOTH operator __half2() const { return __half2(__at(0), __at(1)); }            \
    };                                                                                      \
    struct Four {                                                                           \
        __WS_FP8_KIND(unsigned int, kind)                                                   \
        Four() = default;                                                                   \
        __WS_FP8X4_OF(Four, Two, float, __half2)                                            \
        __WS_FP8X4_OF(Four, Two, double, __hip_bfloat162)                                   \
        __WS_BOTH operator float4() const { return float4(__at(0), __at(1), __at(2), __at(3)); } \
    };
#define __WS_FP8_NAMED(name, kind) __WS_FP8(__hip_fp8_##name, __hip_fp8x2_##name, __hip_fp8x4_##name, kind)
__WS_FP8_NAMED(e4m3, __HIP_E4M3) __WS_FP8_NAMED(e4m3_fnuz, __HIP_E4M3_FNUZ)
__WS_FP8_NAMED(e5m2, __HIP_E5M2) __WS_FP8_NAMED(e5m2_fnuz, __HIP_E5M2_FNUZ)
