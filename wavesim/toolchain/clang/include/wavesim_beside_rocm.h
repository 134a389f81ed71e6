// Our short floats on top of AMD's other headers, for Triton's wheel, which leaves them out.
#pragma once
#pragma clang system_header
#include <hip/hip_runtime.h>

#include "wavesim_hip_traits.h"
#include "wavesim_hip_half_types.h"

#define __WS_INLINE static inline __attribute__((device, always_inline))

// As in ROCm, half has functions of its own in the device library, and bfloat16 uses float's.
#define __WS_SHORT_VALUE(name, x) __ws_ocml_##name(x)
#define __WS_FROM_OCML(name)                                                           \
    extern "C" __device__ _Float16 __ocml_##name##_f16(_Float16);                      \
    __WS_INLINE __half __ws_ocml_##name(__half x) { return __ocml_##name##_f16(x.data); } \
    __WS_INLINE float __ws_ocml_##name(__bf16 x) { return name##f(x); }
__WS_FROM_OCML(exp) __WS_FROM_OCML(exp2) __WS_FROM_OCML(exp10) __WS_FROM_OCML(log)
__WS_FROM_OCML(log2) __WS_FROM_OCML(log10) __WS_FROM_OCML(sin) __WS_FROM_OCML(cos)
__WS_FROM_OCML(sqrt) __WS_FROM_OCML(rsqrt) __WS_FROM_OCML(rint) __WS_FROM_OCML(floor)
__WS_FROM_OCML(ceil) __WS_FROM_OCML(trunc)

#include "wavesim_hip_half.h"

#define __WS_DIRECTED(suffix, mode)                                                    \
    extern "C" __device__ _Float16 __ocml_cvt##mode##_f16_f32(float);                  \
    __WS_INLINE __half __float2half_##suffix(float x) { return __ocml_cvt##mode##_f16_f32(x); }
__WS_DIRECTED(rz, rtz) __WS_DIRECTED(ru, rtp) __WS_DIRECTED(rd, rtn)
__WS_BOTH __half __float2half_rn(float x) { return x; }

#define __WS_SHUFFLE_AS(Value, Bits, name, By)                                         \
    __WS_INLINE Value name(Value x, By by, int width = warpSize) {                     \
        int word = __builtin_bit_cast(Bits, x);                                        \
        return __builtin_bit_cast(Value, (Bits)name(word, by, width));                 \
    }
#define __WS_SHUFFLES(...)                                                             \
    __WS_SHUFFLE_AS(__VA_ARGS__, __shfl, int) __WS_SHUFFLE_AS(__VA_ARGS__, __shfl_xor, int) \
    __WS_SHUFFLE_AS(__VA_ARGS__, __shfl_up, unsigned)                                  \
    __WS_SHUFFLE_AS(__VA_ARGS__, __shfl_down, unsigned)
__WS_SHUFFLES(__half, short) __WS_SHUFFLES(__bf16, short)
__WS_SHUFFLES(__half2, int) __WS_SHUFFLES(__hip_bfloat162, int)

#define __WS_ADD_AS(Value, Native, name)                                               \
    template <int = 0> __WS_INLINE Value name(Value *at, Value x) {                    \
        Native old, sum;                                                               \
        __scoped_atomic_load((Native *)at, &old, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); \
        do sum = __builtin_bit_cast(Native, (Value)(__builtin_bit_cast(Value, old) + x));  \
        while (!__scoped_atomic_compare_exchange((Native *)at, &old, &sum, false, __ATOMIC_RELAXED, \
                                                 __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)); \
        return __builtin_bit_cast(Value, old);                                         \
    }
#define __WS_ADDS(...) __WS_ADD_AS(__VA_ARGS__, atomicAdd) __WS_ADD_AS(__VA_ARGS__, unsafeAtomicAdd)
__WS_ADDS(__half, short) __WS_ADDS(__bf16, short)
__WS_ADDS(__half2, int) __WS_ADDS(__hip_bfloat162, int)
