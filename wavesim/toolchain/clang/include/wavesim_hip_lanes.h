// HIP's votes, shuffles and reductions between lanes.
#pragma clang system_header

__WS_INLINE __ws_ull __ballot(int vote) { return __ws_ballot(vote); }
__WS_INLINE __ws_ull __ballot64(int vote) { return __ballot(vote); }
__WS_INLINE __ws_ull __activemask() { return __ballot(1); }
__WS_INLINE int __any(int vote) { return __ballot(vote) != 0; }
__WS_INLINE int __all(int vote) { return __ballot(!vote) == 0; }

// Unlike CUDA's, these masks leave out inactive lanes.
__WS_INLINE uint __lane_id() { return __ws_lane(); }
__WS_INLINE __ws_ull __lanemask_eq() { return 1ull << __ws_lane(); }
__WS_INLINE __ws_ull __lanemask_lt() { return (__lanemask_eq() - 1) & __activemask(); }
__WS_INLINE __ws_ull __lanemask_gt() { return ~1ull << __ws_lane() & __activemask(); }

// Instructions under other names.
__WS_INLINE uint __mbcnt_lo(uint mask, uint sum) { return __builtin_amdgcn_mbcnt_lo(mask, sum); }
__WS_INLINE uint __mbcnt_hi(uint mask, uint sum) { return __builtin_amdgcn_mbcnt_hi(mask, sum); }
#define __WS_PERMUTE(name)                                                                     \
    __WS_INLINE uint __hip_##name(int at, uint x) { return __builtin_amdgcn_##name(at, x); }   \
    __WS_INLINE float __hip_##name##f(int at, float x) {                                       \
        return __uint_as_float(__hip_##name(at, __float_as_uint(x)));                          \
    }
__WS_PERMUTE(ds_permute) __WS_PERMUTE(ds_bpermute)
#define __hip_ds_swizzle(x, pattern) ((uint)__builtin_amdgcn_ds_swizzle(x, pattern))
#define __hip_ds_swizzlef(x, pattern) __uint_as_float(__hip_ds_swizzle(__float_as_uint(x), pattern))
#define __hip_move_dpp(x, ...) __builtin_amdgcn_mov_dpp((int)(x), __VA_ARGS__)

__WS_INLINE void __ws_assert(bool);  // in wavesim_hip_ndebug.h

// The mask of a _sync function. HIP asserts that it names just the active lanes that pass it.
struct __ws_mask {
    __ws_ull lanes;
    template <class Mask>
    __device__ __forceinline__ __ws_mask(Mask mask) : lanes(mask & ~0ull >> (64 - warpSize)) {
        static_assert(8 * sizeof(Mask) >= warpSize, "wave64 needs a 64-bit mask, such as ~0ull");
        for (__ws_ull left = __activemask(); left;) {
            uint first = __builtin_ctzll(left);
            uint low = __builtin_amdgcn_readlane(lanes, first);
            __ws_ull named = (__ws_ull)__builtin_amdgcn_readlane(lanes >> 32, first) << 32 | low;
            __ws_ull passing = __ballot(lanes == named);
            __ws_assert(named == passing);
            left &= ~passing;
        }
    }
};
__WS_INLINE __ws_ull __ballot_sync(__ws_mask mask, int vote) { return __ballot(vote) & mask.lanes; }
__WS_INLINE int __any_sync(__ws_mask mask, int vote) { return __ballot_sync(mask, vote) != 0; }
__WS_INLINE int __all_sync(__ws_mask mask, int vote) {
    return __ballot_sync(mask, vote) == mask.lanes;
}

__WS_INLINE void __syncwarp() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
__WS_INLINE void __syncwarp(__ws_mask) { __syncwarp(); }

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
// It is compared as an int, so that a negative distance goes the other way.
#define __WS_SHUFFLE(name, source)                                                             \
    template <class Value> __WS_INLINE Value name(Value value, uint by, int width = warpSize) { \
        int lane = __ws_lane(), own = lane & (width - 1), first = lane - own;                  \
        return __ws_from_lane(value, source);                                                  \
    }                                                                                          \
    template <class Value>                                                                     \
    __WS_INLINE Value name##_sync(__ws_mask, Value value, uint by, int width = warpSize) {     \
        return name(value, by, width);                                                         \
    }
__WS_SHUFFLE(__shfl, first + (by & (width - 1)))
__WS_SHUFFLE(__shfl_up, (int)(lane - by) >= first ? lane - by : lane)
__WS_SHUFFLE(__shfl_down, (int)(own + by) < width ? lane + by : lane)
__WS_SHUFFLE(__shfl_xor, (int)(lane ^ by) < ((lane + width) & -width) ? lane ^ by : lane)

// Visits the value of each active lane in `lanes`, lowest first.
template <class Value, class Visit>
__WS_INLINE void __ws_each_lane(__ws_ull lanes, Value value, Visit visit) {
    for (__ws_ull left = __activemask(); left; left &= left - 1) {
        uint lane = __builtin_ctzll(left);
        Value other = __ws_from_lane(value, lane);
        if (lanes >> lane & 1) visit(lane, other);
    }
}

// Zeros of either sign match. So do NaNs of the same bits, on which ROCm's loop never ends.
template <class Value> __WS_INLINE __ws_ull __match_any(Value value) {
    using Bits = _BitInt(8 * sizeof value);
    __ws_ull peers = 0;
    __ws_each_lane(~0ull, value, [&](uint lane, Value other) {
        bool same_bits = __builtin_bit_cast(Bits, other) == __builtin_bit_cast(Bits, value);
        peers |= (__ws_ull)(other == value || same_bits) << lane;
    });
    return peers;
}
template <class Value> __WS_INLINE __ws_ull __match_any_sync(__ws_mask mask, Value value) {
    return __match_any(value) & mask.lanes;
}
template <class Value>
__WS_INLINE __ws_ull __match_all_sync(__ws_mask mask, Value value, int *same) {
    *same = __all_sync(mask, value == __ws_from_lane(value, __builtin_ctzll(mask.lanes)));
    return *same ? mask.lanes : 0;
}
template <class Value> __WS_INLINE __ws_ull __match_all(Value value, int *same) {
    return __match_all_sync(__activemask(), value, same);
}

// Integers narrower than int are reduced as ints.
#define __WS_REDUCE(name, identity, combined)                                                 \
    template <class Value> __WS_INLINE auto __reduce_##name##_sync(__ws_mask mask, Value value) { \
        decltype(+value) total = identity;                                                     \
        __ws_each_lane(mask.lanes, value, [&](uint, Value other) { total = combined; });      \
        return total;                                                                         \
    }
__WS_REDUCE(add, 0, total + other) __WS_REDUCE(xor, 0, total ^ other)
__WS_REDUCE(and, value, total & other) __WS_REDUCE(or, value, total | other)
__WS_REDUCE(min, value, min(total, other)) __WS_REDUCE(max, value, max(total, other))
