// What the OpenCL C and HIP headers share: work-item ids, barriers and moves between lanes.
#pragma once
#pragma clang system_header

#if __clang_major__ < 19
#error "wavesim's headers need clang 19 or newer"
#endif

// Newer clangs lack these, so that a test of the wave size would silently be false.
#ifndef __AMDGCN_WAVEFRONT_SIZE
#define __AMDGCN_WAVEFRONT_SIZE __WAVESIM_WAVE_SIZE
#define __AMDGCN_WAVEFRONT_SIZE__ __WAVESIM_WAVE_SIZE
#endif

#ifdef __HIP__
#define __WS_INLINE static inline __attribute__((device, always_inline, nodebug))
#define __WS_TABLE static const __attribute__((device))
#else
#define __WS_INLINE static inline __attribute__((always_inline, nodebug))
#define __WS_TABLE static __constant
#endif

typedef __UINT32_TYPE__ __ws_u32;
typedef __UINT64_TYPE__ __ws_u64;
typedef __INT64_TYPE__ __ws_i64;

#define __WS_BY_AXIS(name, builtin, beyond)                                                  \
    __WS_INLINE __ws_u32 name(__ws_u32 d) {                                                  \
        return d == 0 ? builtin##_x() : d == 1 ? builtin##_y() : d == 2 ? builtin##_z() : beyond; \
    }
__WS_BY_AXIS(__ws_local_id, __builtin_amdgcn_workitem_id, 0)
__WS_BY_AXIS(__ws_group_id, __builtin_amdgcn_workgroup_id, 0)
__WS_BY_AXIS(__ws_local_size, __builtin_amdgcn_workgroup_size, 1)
__WS_BY_AXIS(__ws_global_size, __builtin_amdgcn_grid_size, 1)

__WS_INLINE __ws_u32 __ws_group_count(__ws_u32 d) {
    return __ws_global_size(d) / __ws_local_size(d);
}

__WS_INLINE __ws_u32 __ws_flat_id(void) {
    __ws_u32 row = __ws_local_id(2) * __ws_local_size(1) + __ws_local_id(1);
    return row * __ws_local_size(0) + __ws_local_id(0);
}

__WS_INLINE __ws_u32 __ws_flat_size(void) {
    return __ws_local_size(0) * __ws_local_size(1) * __ws_local_size(2);
}

__WS_INLINE __ws_u32 __ws_lane(void) {
    __ws_u32 low = __builtin_amdgcn_mbcnt_lo(~0u, 0);
    return __WAVESIM_WAVE_SIZE == 64 ? __builtin_amdgcn_mbcnt_hi(~0u, low) : low;
}

__WS_INLINE void __ws_barrier(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__WS_INLINE __ws_u64 __ws_ballot(bool vote) {
#if __WAVESIM_WAVE_SIZE == 64
    return __builtin_amdgcn_ballot_w64(vote);
#else
    return __builtin_amdgcn_ballot_w32(vote);
#endif
}

// The word that another lane of the wave holds, or 0 if that lane is inactive.
__WS_INLINE __ws_u32 __ws_shuffle(__ws_u32 word, __ws_u32 lane) {
#if __WAVESIM_WAVE_SIZE == 64 && !defined(__GFX9__)
    // RDNA permutes each half of a wave64 within itself, so fetch one wanted lane at a time.
    __ws_u32 result = 0;
    for (__ws_u64 active = __ws_ballot(true), waiting = active; waiting;) {
        __ws_u32 from = __builtin_amdgcn_readlane(lane & 63, __builtin_ctzl(waiting));
        __ws_u32 value = active >> from & 1 ? __builtin_amdgcn_readlane(word, from) : 0;
        result = (lane & 63) == from ? value : result;
        waiting &= ~__ws_ballot((lane & 63) == from);
    }
    return result;
#else
    return __builtin_amdgcn_ds_bpermute(lane << 2, word);
#endif
}

enum { __ws_rte, __ws_rtz, __ws_rtp, __ws_rtn };  // to nearest, zero, +inf and -inf

#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))
#define HUGE_VALF INFINITY
#define HUGE_VAL (__builtin_inf())
#define FLT_RADIX 2
#define FLT_DIG __FLT_DIG__
#define FLT_MANT_DIG __FLT_MANT_DIG__
#define FLT_MAX_EXP __FLT_MAX_EXP__
#define FLT_MIN_EXP __FLT_MIN_EXP__
#define FLT_MAX_10_EXP __FLT_MAX_10_EXP__
#define FLT_MIN_10_EXP __FLT_MIN_10_EXP__
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define FLT_EPSILON __FLT_EPSILON__
#define DBL_DIG __DBL_DIG__
#define DBL_MANT_DIG __DBL_MANT_DIG__
#define DBL_MAX_EXP __DBL_MAX_EXP__
#define DBL_MIN_EXP __DBL_MIN_EXP__
#define DBL_MAX_10_EXP __DBL_MAX_10_EXP__
#define DBL_MIN_10_EXP __DBL_MIN_10_EXP__
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__
#define FP_ILOGB0 INT_MIN

#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#ifdef __CHAR_UNSIGNED__
#define CHAR_MAX UCHAR_MAX
#define CHAR_MIN 0
#else
#define CHAR_MAX SCHAR_MAX
#define CHAR_MIN SCHAR_MIN
#endif
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffu
#define LONG_MAX __LONG_MAX__
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX (~0ul)

// A literal that stays a double under -cl-single-precision-constant.
#ifdef __HIP__
#define __WS_DOUBLE(literal) literal
#else
#define __WS_DOUBLE(literal) ((double)literal##L)
#endif
#define M_E __WS_DOUBLE(2.718281828459045)
#define M_LOG2E __WS_DOUBLE(1.4426950408889634)
#define M_LOG10E __WS_DOUBLE(0.4342944819032518)
#define M_LN2 __WS_DOUBLE(0.6931471805599453)
#define M_LN10 __WS_DOUBLE(2.302585092994046)
#define M_PI __WS_DOUBLE(3.141592653589793)
#define M_PI_2 __WS_DOUBLE(1.5707963267948966)
#define M_PI_4 __WS_DOUBLE(0.7853981633974483)
#define M_1_PI __WS_DOUBLE(0.3183098861837907)
#define M_2_PI __WS_DOUBLE(0.6366197723675814)
#define M_2_SQRTPI __WS_DOUBLE(1.1283791670955126)
#define M_SQRT2 __WS_DOUBLE(1.4142135623730951)
#define M_SQRT1_2 __WS_DOUBLE(0.7071067811865476)
