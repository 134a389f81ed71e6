// HIP's device-side language: qualifiers, ids and barriers, without ROCm.
#pragma once
#pragma clang system_header
#include "wavesim_core.h"
#include "wavesim_hip_macros.h"
#include "wavesim_hip_traits.h"

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(items, ...) \
    __attribute__((amdgpu_flat_work_group_size(1, items) \
                       __VA_OPT__(, amdgpu_waves_per_eu(__VA_ARGS__))))
#define __cluster_dims__(...) __attribute__((cluster_dims(__VA_ARGS__)))
#define __no_cluster__ __attribute__((no_cluster))
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define NULL __null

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

#define offsetof __builtin_offsetof

#include "wavesim_printf.h"

// As templates, these give way to a kernel's own.
#define __WS_NO_HEAP \
    __attribute__((unavailable("wavesim has no device heap for malloc; pass in an array")))
template <int = 0> __device__ void *malloc(size_t) __WS_NO_HEAP;
template <int = 0> __device__ void free(void *) __WS_NO_HEAP;
__WS_INLINE void abort() { __builtin_trap(); }
__device__ inline void *operator new(size_t, void *place) noexcept { return place; }
__device__ inline void *operator new[](size_t, void *place) noexcept { return place; }
__device__ inline void operator delete(void *, void *) noexcept {}
__device__ inline void operator delete[](void *, void *) noexcept {}
// Tables of virtual functions refer to these. With no heap, nothing can rightly be deleted.
extern "C" __device__ inline void __cxa_pure_virtual() { abort(); }
__device__ inline void operator delete(void *) noexcept { abort(); }
__device__ inline void operator delete(void *, size_t) noexcept { abort(); }
__WS_INLINE void *memcpy(void *to, const void *from, size_t n) {
    return __builtin_memcpy(to, from, n);
}
__WS_INLINE void *memset(void *to, int byte, size_t n) { return __builtin_memset(to, byte, n); }
namespace std {
using ::printf, ::abort, ::malloc, ::free;
using nullptr_t = decltype(nullptr);
}

#include "wavesim_hip_types.h"
#include "wavesim_hip_half_types.h"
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
__WS_INLINE long long clock64() { return __builtin_readcyclecounter(); }
__WS_INLINE long long clock() { return clock64(); }
__WS_INLINE long long wall_clock64() { return __builtin_readsteadycounter(); }

__WS_INLINE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__WS_INLINE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__WS_INLINE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }
__WS_INLINE void __syncthreads() { __ws_barrier(); }

template <class Value> __WS_INLINE Value __ldg(const Value *address) { return *address; }

#include "wavesim_hip_lanes.h"
#include "wavesim_hip_atomics.h"
