// HIP's device-side language: qualifiers, ids, barriers, shuffles and atomics, without ROCm.
#pragma once
#pragma clang system_header
#include "wavesim_core.h"

#define __HIP_PLATFORM_AMD__ 1
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(items, ...) __attribute__((amdgpu_flat_work_group_size(1, items)))
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define NULL __null

#define __WS_BOTH __host__ __device__ __forceinline__

namespace std {
using size_t = __SIZE_TYPE__;
using ptrdiff_t = __PTRDIFF_TYPE__;
using intptr_t = __INTPTR_TYPE__;
using uintptr_t = __UINTPTR_TYPE__;
using int8_t = __INT8_TYPE__;
using int16_t = __INT16_TYPE__;
using int32_t = __INT32_TYPE__;
using int64_t = __INT64_TYPE__;
using uint8_t = __UINT8_TYPE__;
using uint16_t = __UINT16_TYPE__;
using uint32_t = __UINT32_TYPE__;
using uint64_t = __UINT64_TYPE__;
}
using std::size_t, std::ptrdiff_t, std::intptr_t, std::uintptr_t;
using std::int8_t, std::int16_t, std::int32_t, std::int64_t;
using std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t;
using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;
using __ws_ull = unsigned long long;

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
#define offsetof __builtin_offsetof

__device__ int printf(const char *, ...) __WS_NO_PRINTF;
__WS_INLINE void abort() { __builtin_trap(); }
__device__ inline void *operator new(size_t, void *place) noexcept { return place; }
__device__ inline void *operator new[](size_t, void *place) noexcept { return place; }
// Tables of virtual functions refer to these. With no heap, nothing can rightly be deleted.
extern "C" __device__ inline void __cxa_pure_virtual() { abort(); }
__device__ inline void operator delete(void *) noexcept { abort(); }
__device__ inline void operator delete(void *, size_t) noexcept { abort(); }
__WS_INLINE void *memcpy(void *to, const void *from, size_t n) {
    return __builtin_memcpy(to, from, n);
}
__WS_INLINE void *memset(void *to, int byte, size_t n) { return __builtin_memset(to, byte, n); }

#include "wavesim_hip_types.h"
#include "wavesim_hip_math.h"
#include "wavesim_hip_half.h"

// Each member is computed when it is read.
#define __WS_COORDINATES(name, read)                                                   \
    struct __ws_##name {                                                               \
        __WS_INLINE uint get_x() { return read(0); }                                   \
        __WS_INLINE uint get_y() { return read(1); }                                   \
        __WS_INLINE uint get_z() { return read(2); }                                   \
        __declspec(property(get = get_x)) uint x;                                      \
        __declspec(property(get = get_y)) uint y;                                      \
        __declspec(property(get = get_z)) uint z;                                      \
        __device__ __forceinline__ operator dim3() const { return {x, y, z}; }         \
        __device__ __forceinline__ operator uint3() const { return {x, y, z}; }        \
    };                                                                                 \
    static constexpr __device__ __ws_##name name{};
__WS_COORDINATES(threadIdx, __ws_local_id)
__WS_COORDINATES(blockIdx, __ws_group_id)
__WS_COORDINATES(blockDim, __ws_local_size)
__WS_COORDINATES(gridDim, __ws_group_count)
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

static constexpr int warpSize = __WAVESIM_WAVE_SIZE;
__WS_INLINE uint __lane_id() { return __ws_lane(); }
__WS_INLINE __ws_ull __lanemask_eq() { return 1ull << __ws_lane(); }
__WS_INLINE __ws_ull __lanemask_lt() { return __lanemask_eq() - 1; }
__WS_INLINE __ws_ull __lanemask_gt() { return ~1ull << __ws_lane() & ~0ull >> (64 - warpSize); }
__WS_INLINE long long clock64() { return __builtin_readcyclecounter(); }
__WS_INLINE long long clock() { return clock64(); }
__WS_INLINE long long wall_clock64() { return __builtin_readsteadycounter(); }

__WS_INLINE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__WS_INLINE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__WS_INLINE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }
__WS_INLINE void __syncthreads() { __ws_barrier(); }
__WS_INLINE void __syncwarp(__ws_ull = 0) {
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
    __builtin_amdgcn_wave_barrier();
}

__WS_INLINE __ws_ull __ballot(int vote) { return __ws_ballot(vote); }
__WS_INLINE __ws_ull __activemask() { return __ballot(1); }
__WS_INLINE int __any(int vote) { return __ballot(vote) != 0; }
__WS_INLINE int __all(int vote) { return __ballot(!vote) == 0; }

// As in HIP, a mask must be 64 bits wide wherever 32 would leave lanes out.
struct __ws_mask {
    __ws_ull lanes;
    template <class Mask> __device__ __forceinline__ __ws_mask(Mask mask) : lanes(mask) {
        static_assert(8 * sizeof(Mask) >= warpSize, "wave64 needs a 64-bit mask, such as ~0ull");
    }
};
__WS_INLINE __ws_ull __ballot_sync(__ws_mask mask, int vote) { return __ballot(vote) & mask.lanes; }
__WS_INLINE int __any_sync(__ws_mask mask, int vote) { return __ballot_sync(mask, vote) != 0; }
__WS_INLINE int __all_sync(__ws_mask mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

__WS_INLINE int __syncthreads_count(int vote) {
    static __shared__ int counts[32];
    counts[__ws_flat_id() / warpSize] = __builtin_popcountll(__ballot(vote));
    __syncthreads();
    int count = 0;
    for (uint wave = 0; wave * warpSize < __ws_flat_size(); wave++) count += counts[wave];
    __syncthreads();
    return count;
}
__WS_INLINE int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
__WS_INLINE int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }

template <class Value> __WS_INLINE Value __ws_from_lane(Value value, uint lane) {
    uint words[(sizeof value + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof value);
    for (uint &word : words) word = __ws_shuffle(word, lane);
    __builtin_memcpy(&value, words, sizeof value);
    return value;
}

// `source` is the lane to read, given this one's place `own` in a section that begins at `first`.
#define __WS_SHUFFLE(name, source)                                                              \
    template <class Value> __WS_INLINE Value name(Value value, uint by, uint width = warpSize) { \
        uint lane = __ws_lane(), own = lane & (width - 1), first = lane - own;                  \
        return __ws_from_lane(value, source);                                                   \
    }                                                                                           \
    template <class Value>                                                                      \
    __WS_INLINE Value name##_sync(__ws_mask, Value value, uint by, uint width = warpSize) {     \
        return name(value, by, width);                                                          \
    }
__WS_SHUFFLE(__shfl, first + (by & (width - 1)))
__WS_SHUFFLE(__shfl_up, by <= own ? lane - by : lane)
__WS_SHUFFLE(__shfl_down, by < width - own ? lane + by : lane)
__WS_SHUFFLE(__shfl_xor, (lane ^ by) < first + width ? lane ^ by : lane)

// Visits the value of each active lane in `lanes`, lowest first.
template <class Value, class Visit>
__WS_INLINE void __ws_each_lane(__ws_ull lanes, Value value, Visit visit) {
    for (__ws_ull left = __activemask(); left; left &= left - 1) {
        uint lane = __builtin_ctzll(left);
        Value other = __ws_from_lane(value, lane);
        if (lanes >> lane & 1) visit(lane, other);
    }
}

template <class Value> __WS_INLINE __ws_ull __match_any_sync(__ws_mask mask, Value value) {
    using Bits = _BitInt(8 * sizeof value);
    __ws_ull peers = 0;
    Bits own = __builtin_bit_cast(Bits, value);
    __ws_each_lane(mask.lanes, own, [&](uint lane, Bits other) {
        peers |= (__ws_ull)(other == own) << lane;
    });
    return peers;
}
template <class Value>
__WS_INLINE __ws_ull __match_all_sync(__ws_mask mask, Value value, int *same) {
    __ws_ull lanes = __activemask() & mask.lanes;
    *same = __match_any_sync(mask, value) == lanes;
    return *same ? lanes : 0;
}
template <class Value> __WS_INLINE __ws_ull __match_any(Value value) {
    return __match_any_sync(~0ull, value);
}
template <class Value> __WS_INLINE __ws_ull __match_all(Value value, int *same) {
    return __match_all_sync(~0ull, value, same);
}

#define __WS_REDUCE(name, identity, combined)                                                 \
    template <class Value> __WS_INLINE Value __reduce_##name##_sync(__ws_mask mask, Value value) { \
        Value total = identity;                                                               \
        __ws_each_lane(mask.lanes, value, [&](uint, Value other) { total = combined; });      \
        return total;                                                                         \
    }
__WS_REDUCE(add, 0, total + other) __WS_REDUCE(xor, 0, total ^ other)
__WS_REDUCE(and, value, total & other) __WS_REDUCE(or, value, total | other)
__WS_REDUCE(min, value, min(total, other)) __WS_REDUCE(max, value, max(total, other))

template <class Value> __WS_INLINE Value __ldg(const Value *address) { return *address; }

// These are templates so that a kernel may bring its own, such as atomicMax(float *, float).
#define __WS_UPDATE(Value, name, operation)                                                    \
    template <int = 0> __WS_INLINE Value name(Value *address, Value value) {                   \
        return __WS_ATOMIC(operation, address, value);                                         \
    }
#define __WS_COMPARE_AND_SWAP(Value)                                                           \
    template <int = 0> __WS_INLINE Value atomicCAS(Value *address, Value seen, Value value) {  \
        __scoped_atomic_compare_exchange(address, &seen, &value, false, __ATOMIC_RELAXED,      \
                                         __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);             \
        return seen;                                                                           \
    }
#define __WS_ATOMICS(Value)                                                                    \
    __WS_UPDATE(Value, atomicAdd, fetch_add) __WS_UPDATE(Value, atomicSub, fetch_sub)          \
    __WS_UPDATE(Value, atomicMin, fetch_min) __WS_UPDATE(Value, atomicMax, fetch_max)          \
    template <int = 0> __WS_INLINE Value atomicExch(Value *address, Value value) {             \
        Value old;                                                                             \
        __scoped_atomic_exchange(address, &value, &old, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); \
        return old;                                                                            \
    }                                                                                          \
    __WS_COMPARE_AND_SWAP(Value)
#define __WS_INTEGER_ATOMICS(Value)                                                            \
    __WS_ATOMICS(Value) __WS_UPDATE(Value, atomicAnd, fetch_and)                               \
    __WS_UPDATE(Value, atomicOr, fetch_or) __WS_UPDATE(Value, atomicXor, fetch_xor)
__WS_INTEGER_ATOMICS(int) __WS_INTEGER_ATOMICS(uint)
__WS_INTEGER_ATOMICS(long) __WS_INTEGER_ATOMICS(ulong)
__WS_INTEGER_ATOMICS(long long) __WS_INTEGER_ATOMICS(__ws_ull)
__WS_ATOMICS(float) __WS_ATOMICS(double)
__WS_UPDATE(half, atomicAdd, fetch_add) __WS_UPDATE(__bf16, atomicAdd, fetch_add)
__WS_COMPARE_AND_SWAP(ushort)

#define __WS_ADD_PAIR(Pair)                                                        \
    template <int = 0> __WS_INLINE Pair atomicAdd(Pair *address, Pair value) {     \
        for (uint *word = (uint *)address, seen = 0;;) {                           \
            Pair old = __builtin_bit_cast(Pair, seen);                             \
            uint found = atomicCAS(word, seen, __builtin_bit_cast(uint, old + value)); \
            if (found == seen) return old;                                         \
            seen = found;                                                          \
        }                                                                          \
    }
__WS_ADD_PAIR(half2) __WS_ADD_PAIR(__hip_bfloat162)

__WS_INLINE uint atomicInc(uint *address, uint limit) {
    return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "agent");
}
__WS_INLINE uint atomicDec(uint *address, uint limit) {
    return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "agent");
}

// The device is all of the system that a launch has.
#define atomicAdd_system atomicAdd
#define atomicSub_system atomicSub
#define atomicMin_system atomicMin
#define atomicMax_system atomicMax
#define atomicAnd_system atomicAnd
#define atomicOr_system atomicOr
#define atomicXor_system atomicXor
#define atomicExch_system atomicExch
#define atomicCAS_system atomicCAS
#define safeAtomicAdd atomicAdd
#define safeAtomicMin atomicMin
#define safeAtomicMax atomicMax
#define unsafeAtomicAdd atomicAdd
#define unsafeAtomicMin atomicMin
#define unsafeAtomicMax atomicMax
