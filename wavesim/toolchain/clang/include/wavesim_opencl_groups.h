// OpenCL C's work-item functions, barriers, and what work-groups and sub-groups do together.
#pragma clang system_header

__WS_FUNCTION uint get_work_dim(void) {
    return ((__constant ushort *)__builtin_amdgcn_dispatch_ptr())[1] & 3;
}
__WS_FUNCTION size_t get_local_id(uint d) { return __ws_local_id(d); }
__WS_FUNCTION size_t get_group_id(uint d) { return __ws_group_id(d); }
__WS_FUNCTION size_t get_local_size(uint d) { return __ws_local_size(d); }
__WS_FUNCTION size_t get_enqueued_local_size(uint d) { return __ws_local_size(d); }
__WS_FUNCTION size_t get_global_size(uint d) { return __ws_global_size(d); }
__WS_FUNCTION size_t get_num_groups(uint d) { return __ws_group_count(d); }
__WS_FUNCTION size_t get_global_offset(uint d) { return 0; }
__WS_FUNCTION size_t get_global_id(uint d) {
    return __ws_group_id(d) * __ws_local_size(d) + __ws_local_id(d);
}
__WS_FUNCTION size_t get_local_linear_id(void) { return __ws_flat_id(); }
__WS_FUNCTION size_t get_global_linear_id(void) {
    size_t row = get_global_id(2) * get_global_size(1) + get_global_id(1);
    return row * get_global_size(0) + get_global_id(0);
}

// A sub-group is a wave.
__WS_FUNCTION uint get_max_sub_group_size(void) {
    return min(__ws_flat_size(), (uint)__WAVESIM_WAVE_SIZE);
}
__WS_FUNCTION uint get_sub_group_local_id(void) { return __ws_lane(); }
__WS_FUNCTION uint get_sub_group_id(void) { return __ws_flat_id() / __WAVESIM_WAVE_SIZE; }
__WS_FUNCTION uint get_num_sub_groups(void) {
    return (__ws_flat_size() + __WAVESIM_WAVE_SIZE - 1) / __WAVESIM_WAVE_SIZE;
}
__WS_FUNCTION uint get_enqueued_num_sub_groups(void) { return get_num_sub_groups(); }
__WS_FUNCTION uint get_sub_group_size(void) {
    uint left = __ws_flat_size() - get_sub_group_id() * __WAVESIM_WAVE_SIZE;
    return min(left, (uint)__WAVESIM_WAVE_SIZE);
}

typedef uint cl_mem_fence_flags;
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define CLK_IMAGE_MEM_FENCE 4

#ifdef __opencl_c_generic_address_space
__WS_FUNCTION cl_mem_fence_flags get_fence(const void *p) {
    return __builtin_amdgcn_is_shared(p) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}
#endif

// A fence is no stronger than was asked for, or it would hide one that is missing.
#define __WS_FENCE(order, scope)                                                     \
    (order == memory_order_acquire   ? __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, scope) \
     : order == memory_order_release ? __builtin_amdgcn_fence(__ATOMIC_RELEASE, scope) \
     : order == memory_order_acq_rel ? __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, scope) \
                                     : __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, scope))
__WS_FUNCTION void atomic_work_item_fence(uint flags, int order, int scope) {
    if (order == memory_order_relaxed) return;
    if (scope == memory_scope_sub_group) __WS_FENCE(order, "wavefront");
    if (scope == memory_scope_work_group) __WS_FENCE(order, "workgroup");
    if (scope == memory_scope_device) __WS_FENCE(order, "agent");
    if (scope == memory_scope_all_svm_devices) __WS_FENCE(order, "");
}
#define __WS_OLD_FENCE(name, order)                                    \
    __WS_FUNCTION void name(uint flags) {                              \
        atomic_work_item_fence(flags, order, memory_scope_work_group); \
    }
__WS_OLD_FENCE(mem_fence, memory_order_acq_rel)
__WS_OLD_FENCE(read_mem_fence, memory_order_acquire)
__WS_OLD_FENCE(write_mem_fence, memory_order_release)

__WS_FUNCTION void barrier(uint flags) { flags ? __ws_barrier() : __builtin_amdgcn_s_barrier(); }
#define __WS_BARRIER(name, own_scope, wait)                                    \
    __WS_FUNCTION void name(uint flags, memory_scope scope) {                  \
        if (flags) atomic_work_item_fence(flags, memory_order_release, scope); \
        wait();                                                                \
        if (flags) atomic_work_item_fence(flags, memory_order_acquire, scope); \
    }                                                                          \
    __WS_FUNCTION void name(uint flags) { name(flags, own_scope); }
__WS_BARRIER(work_group_barrier, memory_scope_work_group, __builtin_amdgcn_s_barrier)
__WS_BARRIER(sub_group_barrier, memory_scope_sub_group, __builtin_amdgcn_wave_barrier)

// Copies are made at once, by all work-items together, so waiting is only a barrier.
#define async_work_group_strided_copy(to, from, count, step, event)                      \
    ({                                                                                   \
        __auto_type __ws_to = (to);                                                      \
        __auto_type __ws_from = (from);                                                  \
        size_t __ws_count = (count), __ws_step = (step);                                 \
        for (size_t __ws_i = __ws_flat_id(); __ws_i < __ws_count; __ws_i += __ws_flat_size()) \
            *__WS_NTH(__ws_to) = *__WS_NTH(__ws_from);                                   \
        event_t __ws_event = event;                                                      \
        __ws_event;                                                                      \
    })
#define __WS_NTH(p) (p + __ws_i * __ws_stride(p, __ws_step))
__WS_FUNCTION size_t __ws_stride(const __local void *p, size_t step) { return 1; }
__WS_FUNCTION size_t __ws_stride(const __global void *p, size_t step) { return step; }
#define async_work_group_copy(to, from, count, event) \
    async_work_group_strided_copy(to, from, count, 1, event)
#define wait_group_events(count, events) ((void)(count), (void)(events), __ws_barrier())
__WS_FUNCTION void prefetch(const __global void *p, size_t count) {}

__WS_FUNCTION int sub_group_any(int vote) { return __ws_ballot(vote != 0) != 0; }
__WS_FUNCTION int sub_group_all(int vote) { return __ws_ballot(vote == 0) == 0; }
__WS_FUNCTION int sub_group_elect(void) { return __ws_lane() == __builtin_ctzl(__ws_ballot(true)); }
__WS_FUNCTION uint4 sub_group_ballot(int vote) {
    return (uint4)(as_uint2(__ws_ballot(vote != 0)), 0, 0);
}

// A ballot's bits count only for the work-items that the sub-group has.
__WS_FUNCTION ulong __ws_lanes_below(uint lane) { return lane < 64 ? (1ul << lane) - 1 : ~0ul; }
__WS_FUNCTION ulong __ws_votes(uint4 ballot) {
    return as_ulong(ballot.xy) & __ws_lanes_below(get_sub_group_size());
}
#define __WS_LANE_MASK(name, bits)                                                       \
    __WS_FUNCTION uint4 get_sub_group_##name##_mask(void) {                              \
        return (uint4)(as_uint2((bits) & __ws_lanes_below(get_sub_group_size())), 0, 0); \
    }
__WS_LANE_MASK(eq, 1ul << __ws_lane())
__WS_LANE_MASK(lt, __ws_lanes_below(__ws_lane()))
__WS_LANE_MASK(le, __ws_lanes_below(__ws_lane() + 1))
__WS_LANE_MASK(ge, ~__ws_lanes_below(__ws_lane()))
__WS_LANE_MASK(gt, ~__ws_lanes_below(__ws_lane() + 1))
__WS_FUNCTION int sub_group_ballot_bit_extract(uint4 ballot, uint lane) {
    return as_ulong(ballot.xy) >> lane & 1;
}
__WS_FUNCTION int sub_group_inverse_ballot(uint4 ballot) {
    return sub_group_ballot_bit_extract(ballot, __ws_lane());
}
__WS_FUNCTION uint sub_group_ballot_bit_count(uint4 ballot) { return popcount(__ws_votes(ballot)); }
__WS_FUNCTION uint sub_group_ballot_inclusive_scan(uint4 ballot) {
    return sub_group_ballot_bit_count(ballot & get_sub_group_le_mask());
}
__WS_FUNCTION uint sub_group_ballot_exclusive_scan(uint4 ballot) {
    return sub_group_ballot_bit_count(ballot & get_sub_group_lt_mask());
}
__WS_FUNCTION uint sub_group_ballot_find_lsb(uint4 ballot) { return ctz(__ws_votes(ballot)); }
__WS_FUNCTION uint sub_group_ballot_find_msb(uint4 ballot) { return 63 - clz(__ws_votes(ballot)); }

#define __WS_LANE_MOVES(T, _)                                                                \
    __WS_FUNCTION T sub_group_shuffle(T x, uint lane) {                                      \
        union {                                                                              \
            uint2 words;                                                                     \
            T value;                                                                         \
        } both = {0};                                                                        \
        both.value = x;                                                                      \
        both.words.x = __ws_shuffle(both.words.x, lane);                                     \
        if (sizeof x > 4) both.words.y = __ws_shuffle(both.words.y, lane);                   \
        return both.value;                                                                   \
    }                                                                                        \
    __WS_FUNCTION T sub_group_broadcast(T x, uint lane) { return sub_group_shuffle(x, lane); } \
    __WS_FUNCTION T sub_group_broadcast_first(T x) {                                         \
        return sub_group_shuffle(x, __builtin_ctzl(__ws_ballot(true)));                      \
    }                                                                                        \
    __WS_FUNCTION T sub_group_shuffle_xor(T x, uint mask) {                                  \
        return sub_group_shuffle(x, __ws_lane() ^ mask);                                     \
    }                                                                                        \
    __WS_FUNCTION T sub_group_shuffle_up(T x, uint by) {                                     \
        return sub_group_shuffle(x, __ws_lane() - by);                                       \
    }                                                                                        \
    __WS_FUNCTION T sub_group_shuffle_down(T x, uint by) {                                   \
        return sub_group_shuffle(x, __ws_lane() + by);                                       \
    }
__WS_TYPES(__WS_LANE_MOVES, )
// A macro, since it takes vectors too, and 66 overloads would slow every build.
#define sub_group_non_uniform_broadcast(x, lane)                                  \
    ({                                                                            \
        __auto_type __ws_value = (x);                                             \
        uint __ws_source = (lane);                                                \
        __private uchar *__ws_bytes = (__private uchar *)&__ws_value;             \
        for (uint __ws_i = 0; __ws_i < sizeof __ws_value; __ws_i++)               \
            __ws_bytes[__ws_i] = __ws_shuffle((uint)__ws_bytes[__ws_i], __ws_source); \
        __ws_value;                                                               \
    })

// A value for each wave, in LDS. Only a kernel may declare local memory, so one that is always
// inlined does, and hands its address back. Kernels that never call it pay nothing.
inline __attribute__((always_inline)) kernel void __ws_declare_slots(uint reply) {
    __local ulong slots[32];
    *(__private uint *)reply = (uint)slots;
}
__WS_INLINE uint __ws_slots(void) {
    uint address;
    __ws_declare_slots((uint)&address);
    return address;
}
#define __WS_SLOTS(T) ((volatile __local T *)__ws_slots())

// `value` combines a and b. Waves scan by doubling, then add the totals of the waves before them.
#define __WS_COLLECTIVE(T, name, identity, value)                                         \
    __WS_FUNCTION T __ws_combine_##name(T a, T b) { return value; }                       \
    __WS_FUNCTION T sub_group_scan_inclusive_##name(T x) {                                \
        for (uint by = 1; by < __WAVESIM_WAVE_SIZE; by *= 2) {                            \
            T before = sub_group_shuffle_up(x, by);                                       \
            if (__ws_lane() >= by) x = __ws_combine_##name(before, x);                    \
        }                                                                                 \
        return x;                                                                         \
    }                                                                                     \
    __WS_FUNCTION T sub_group_scan_exclusive_##name(T x) {                                \
        T before = sub_group_shuffle_up(sub_group_scan_inclusive_##name(x), 1);           \
        return __ws_lane() ? before : (T)identity;                                        \
    }                                                                                     \
    __WS_FUNCTION T sub_group_reduce_##name(T x) {                                        \
        return sub_group_shuffle(sub_group_scan_inclusive_##name(x), get_sub_group_size() - 1); \
    }                                                                                     \
    __WS_FUNCTION T __ws_first_waves_##name(T x, uint waves) {                            \
        __WS_SLOTS(T)[get_sub_group_id()] = sub_group_reduce_##name(x);                   \
        __ws_barrier();                                                                   \
        T total = identity;                                                               \
        for (uint i = 0; i < waves; i++) total = __ws_combine_##name(total, __WS_SLOTS(T)[i]); \
        __ws_barrier();                                                                   \
        return total;                                                                     \
    }                                                                                     \
    __WS_FUNCTION T work_group_reduce_##name(T x) {                                       \
        return __ws_first_waves_##name(x, get_num_sub_groups());                          \
    }                                                                                     \
    __WS_FUNCTION T work_group_scan_inclusive_##name(T x) {                               \
        T before = __ws_first_waves_##name(x, get_sub_group_id());                        \
        return __ws_combine_##name(before, sub_group_scan_inclusive_##name(x));           \
    }                                                                                     \
    __WS_FUNCTION T work_group_scan_exclusive_##name(T x) {                               \
        T before = __ws_first_waves_##name(x, get_sub_group_id());                        \
        return __ws_combine_##name(before, sub_group_scan_exclusive_##name(x));           \
    }
#define __WS_COLLECTIVES(T, lowest, highest)                                          \
    __WS_COLLECTIVE(T, add, 0, a + b)                                                 \
    __WS_COLLECTIVE(T, min, highest, min(a, b))                                       \
    __WS_COLLECTIVE(T, max, lowest, max(a, b))                                        \
    __WS_FUNCTION T work_group_broadcast(T value, size_t x, size_t y, size_t z) {     \
        if (__ws_flat_id() == (z * __ws_local_size(1) + y) * __ws_local_size(0) + x)  \
            *__WS_SLOTS(T) = value;                                                   \
        __ws_barrier();                                                               \
        value = *__WS_SLOTS(T);                                                       \
        __ws_barrier();                                                               \
        return value;                                                                 \
    }                                                                                 \
    __WS_FUNCTION T work_group_broadcast(T value, size_t x, size_t y) {               \
        return work_group_broadcast(value, x, y, 0);                                  \
    }                                                                                 \
    __WS_FUNCTION T work_group_broadcast(T value, size_t x) {                         \
        return work_group_broadcast(value, x, 0, 0);                                  \
    }
__WS_COLLECTIVES(int, INT_MIN, INT_MAX) __WS_COLLECTIVES(uint, 0, UINT_MAX)
__WS_COLLECTIVES(long, LONG_MIN, LONG_MAX) __WS_COLLECTIVES(ulong, 0, ULONG_MAX)
__WS_REALS(__WS_COLLECTIVES, -INFINITY, INFINITY)

__WS_FUNCTION int work_group_any(int vote) { return work_group_reduce_max(vote != 0); }
__WS_FUNCTION int work_group_all(int vote) { return work_group_reduce_min(vote != 0); }
