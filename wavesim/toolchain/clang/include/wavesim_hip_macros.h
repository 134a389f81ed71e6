// The macros that HIP source tests with #if, where a missing one would silently count as 0.
#pragma clang system_header

#define __HIP_PLATFORM_AMD__ 1
#define __HIP_CLANG_ONLY__ 1
// The newest in which we have seen `float4 v{x}` fill every element, as ours does.
#define HIP_VERSION_MAJOR 6
#define HIP_VERSION_MINOR 2
#define HIP_VERSION_PATCH 0
#define HIP_VERSION 60200000
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name

#define __HIP_ARCH_HAS_3DGRID__ 1
#define __HIP_ARCH_HAS_DOUBLES__ 1
#define __HIP_ARCH_HAS_FLOAT_ATOMIC_ADD__ 1
#define __HIP_ARCH_HAS_GLOBAL_FLOAT_ATOMIC_EXCH__ 1
#define __HIP_ARCH_HAS_GLOBAL_INT32_ATOMICS__ 1
#define __HIP_ARCH_HAS_GLOBAL_INT64_ATOMICS__ 1
#define __HIP_ARCH_HAS_SHARED_FLOAT_ATOMIC_EXCH__ 1
#define __HIP_ARCH_HAS_SHARED_INT32_ATOMICS__ 1
#define __HIP_ARCH_HAS_SHARED_INT64_ATOMICS__ 1
#define __HIP_ARCH_HAS_THREAD_FENCE_SYSTEM__ 1
#define __HIP_ARCH_HAS_WARP_BALLOT__ 1
#define __HIP_ARCH_HAS_WARP_SHUFFLE__ 1
#define __HIP_ARCH_HAS_WARP_VOTE__ 1
#define __HIP_ARCH_HAS_DYNAMIC_PARALLEL__ 0
#define __HIP_ARCH_HAS_SURFACE_FUNCS__ 0
#define __HIP_ARCH_HAS_SYNC_THREAD_EXT__ 0
#define __HIP_ARCH_HAS_WARP_FUNNEL_SHIFT__ 0

// The C library's, as on 64-bit Linux.
#define INT8_MAX SCHAR_MAX
#define INT8_MIN SCHAR_MIN
#define UINT8_MAX UCHAR_MAX
#define INT16_MAX SHRT_MAX
#define INT16_MIN SHRT_MIN
#define UINT16_MAX USHRT_MAX
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX __INT64_MAX__
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX __UINT64_MAX__
#define LLONG_MAX __LONG_LONG_MAX__
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX (~0ull)
#define SIZE_MAX __SIZE_MAX__
#define INTPTR_MAX INT64_MAX
#define INTPTR_MIN INT64_MIN
#define UINTPTR_MAX UINT64_MAX
#define INTMAX_MAX INT64_MAX
#define INTMAX_MIN INT64_MIN
#define UINTMAX_MAX UINT64_MAX
#define PTRDIFF_MAX INT64_MAX
#define PTRDIFF_MIN INT64_MIN
#define INT8_C(number) number
#define INT16_C(number) number
#define INT32_C(number) number
#define INT64_C(number) number##L
#define UINT8_C(number) number
#define UINT16_C(number) number
#define UINT32_C(number) number##U
#define UINT64_C(number) number##UL
#define __WORDSIZE 64
#define FLT_EVAL_METHOD 0
#define FLT_TRUE_MIN __FLT_DENORM_MIN__
#define DBL_TRUE_MIN __DBL_DENORM_MIN__
#define FP_ILOGBNAN INT_MIN  // the host's, though the device's ilogb gives INT_MAX
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4

// hip_math_constants.h
#define HIP_INF_F INFINITY
#define HIP_NAN_F __builtin_nanf("0x3fffff")
#define HIP_MIN_DENORM_F FLT_TRUE_MIN
#define HIP_MAX_NORMAL_F FLT_MAX
#define HIP_NEG_ZERO_F (-0.0f)
#define HIP_ZERO_F 0.0f
#define HIP_ONE_F 1.0f
#define HIP_THIRD_F (1.0f / 3)
#define HIP_SQRT_HALF_F ((float)M_SQRT1_2)
#define HIP_SQRT_TWO_F ((float)M_SQRT2)
#define HIP_PI_F ((float)M_PI)
#define HIP_PIO2_F ((float)M_PI_2)
#define HIP_PIO4_F ((float)M_PI_4)
#define HIP_3PIO4_F ((float)(3 * M_PI_4))
#define HIP_2_OVER_PI_F ((float)M_2_PI)
#define HIP_SQRT_2_OVER_PI_F ((float)(M_2_SQRTPI * M_SQRT1_2))
#define HIP_L2E_F ((float)M_LOG2E)
#define HIP_L2T_F ((float)(M_LN10 / M_LN2))
#define HIP_LG2_F ((float)(M_LN2 / M_LN10))
#define HIP_LGE_F ((float)M_LOG10E)
#define HIP_LN2_F ((float)M_LN2)
#define HIP_LNT_F ((float)M_LN10)
#define HIP_LNPI_F 1.14472988585f
