// OpenCL C's conversions, vector loads and stores, shuffles and atomics.
#pragma clang system_header

// The convert_ macros of wavesim_opencl_names.h expand to these.
#define __WS_CONVERT(function, rounding, x) function((x), rounding)
#define __WS_CONVERT_VECTOR(V, function, rounding, x)                                \
    ({                                                                               \
        __auto_type __ws_from = (x);                                                 \
        V __ws_to;                                                                   \
        _Static_assert(__builtin_vectorelements(__ws_from) == __builtin_vectorelements(V), \
                       "a conversion keeps the number of elements");                 \
        _Pragma("unroll") for (int __ws_i = 0; __ws_i < __builtin_vectorelements(V); __ws_i++) \
            __ws_to[__ws_i] = function(__ws_from[__ws_i], rounding);                 \
        __ws_to;                                                                     \
    })

#define __WS_ROUND(x, how) \
    (how == __ws_rte ? rint(x) : how == __ws_rtp ? ceil(x) : how == __ws_rtn ? floor(x) : trunc(x))

#define __WS_INTEGER_FROM_INTEGER(S, T, lowest, highest)                    \
    __WS_FUNCTION T __ws_to_##T(S x, int how) { return x; }                 \
    __WS_FUNCTION T __ws_to_##T##_sat(S x, int how) {                       \
        return (__int128)x < lowest ? lowest : (__int128)x > highest ? highest : x; \
    }
// Out of range, the result without _sat is left to the implementation. ROCm's saturates too.
#define __WS_INTEGER_FROM_REAL(S, T, lowest, highest)                                         \
    __WS_FUNCTION T __ws_to_##T(S x, int how) {                                               \
        __typeof__(x + 0.0f) whole = __WS_ROUND(x, how);                                      \
        return x != x ? 0 : whole <= lowest ? lowest : whole >= highest ? highest : (T)whole; \
    }                                                                                         \
    __WS_FUNCTION T __ws_to_##T##_sat(S x, int how) { return __ws_to_##T(x, how); }
#define __WS_TO_INTEGER(...)                              \
    __WS_INTEGERS(__WS_INTEGER_FROM_INTEGER, __VA_ARGS__) \
    __WS_REALS(__WS_INTEGER_FROM_REAL, __VA_ARGS__)
__WS_TO_INTEGER(char, CHAR_MIN, CHAR_MAX) __WS_TO_INTEGER(uchar, 0, UCHAR_MAX)
__WS_TO_INTEGER(short, SHRT_MIN, SHRT_MAX) __WS_TO_INTEGER(ushort, 0, USHRT_MAX)
__WS_TO_INTEGER(int, INT_MIN, INT_MAX) __WS_TO_INTEGER(uint, 0, UINT_MAX)
__WS_TO_INTEGER(long, LONG_MIN, LONG_MAX) __WS_TO_INTEGER(ulong, 0, ULONG_MAX)

// Directed rounding takes the nearest value, and steps back if that went the wrong way. `excess`
// has the sign of nearest - x; splitting x keeps it exact for 64-bit integers.
#define __WS_TO_REAL(S, T, excess)                                                      \
    __WS_FUNCTION T __ws_to_##T(S x, int how) {                                         \
        T nearest = x;                                                                  \
        if (how == __ws_rte) return nearest;                                            \
        bool up = how == __ws_rtp || (how == __ws_rtz && x < 0);                        \
        bool wrong = up ? (excess) < 0 : (excess) > 0;                                  \
        return wrong ? nextafter(nearest, (T)(up ? INFINITY : -INFINITY)) : nearest;    \
    }
#define __WS_REAL_FROM_INTEGER(S, T) \
    __WS_TO_REAL(S, T, (double)nearest - (x & ~(S)2047) - (x & (S)2047))
#define __WS_REAL_FROM_REAL(S, T) __WS_TO_REAL(S, T, (double)nearest - x)
#define __WS_TO_REALS(T) __WS_INTEGERS(__WS_REAL_FROM_INTEGER, T) __WS_REALS(__WS_REAL_FROM_REAL, T)
__WS_TO_REALS(half) __WS_TO_REALS(float) __WS_TO_REALS(double)

#define __WS_LOAD(n, space, T, name, R, stride) \
    __WS_FUNCTION R##n name##n(size_t at, const space T *p) __WS_EACH(R##n, n, p[at * (stride) + i])
#define __WS_STORE(n, space, T)                                              \
    __WS_FUNCTION void vstore##n(T##n x, size_t at, space T *p) {            \
        _Pragma("unroll") for (int i = 0; i < n; i++) p[at * n + i] = x[i];  \
    }
#define __WS_LOAD_PLAIN(n, space, T) __WS_LOAD(n, space, T, vload, T, n)
#define __WS_LOADS(T, space) __WS_WIDTHS(__WS_LOAD_PLAIN, space, T)
#define __WS_STORES(T, space) __WS_WIDTHS(__WS_STORE, space, T)

#define __WS_LOAD_HALVES(n, space)                         \
    __WS_LOAD(n, space, half, vload_half, float, n)        \
    __WS_LOAD(n, space, half, vloada_half, float, n + (n == 3))
#define __WS_STORE_HALVES(n, space, T, suffix, how)                                           \
    __WS_FUNCTION void vstore_half##n##suffix(T##n x, size_t at, space half *p) {             \
        _Pragma("unroll") for (int i = 0; i < n; i++) p[at * n + i] = __ws_to_half(x[i], how); \
    }                                                                                         \
    __WS_FUNCTION void vstorea_half##n##suffix(T##n x, size_t at, space half *p) {            \
        vstore_half##n##suffix(x, 0, p + at * (n + (n == 3)));                                \
    }
#define __WS_STORE_HALF(space, T, suffix, how)                                \
    __WS_FUNCTION void vstore_half##suffix(T x, size_t at, space half *p) {   \
        p[at] = __ws_to_half(x, how);                                         \
    }                                                                         \
    __WS_WIDTHS(__WS_STORE_HALVES, space, T, suffix, how)
#define __WS_STORE_HALF_ROUNDED(space, T)                                                    \
    __WS_STORE_HALF(space, T, , __ws_rte) __WS_STORE_HALF(space, T, _rte, __ws_rte)          \
    __WS_STORE_HALF(space, T, _rtz, __ws_rtz) __WS_STORE_HALF(space, T, _rtp, __ws_rtp)      \
    __WS_STORE_HALF(space, T, _rtn, __ws_rtn)

#define __WS_READABLE(space, _)                                                     \
    __WS_TYPES(__WS_LOADS, space)                                                   \
    __WS_FUNCTION float vload_half(size_t at, const space half *p) { return p[at]; } \
    __WS_WIDTHS(__WS_LOAD_HALVES, space)
#define __WS_WRITABLE(space, _)    \
    __WS_TYPES(__WS_STORES, space) \
    __WS_STORE_HALF_ROUNDED(space, float) __WS_STORE_HALF_ROUNDED(space, double)
__WS_READABLE(__constant, ) __WS_SPACES(__WS_READABLE, ) __WS_SPACES(__WS_WRITABLE, )

// From vectors of m elements, as many as the mask has. U is the unsigned type of T's size.
#define __WS_SHUFFLE(T, U, m, n)                                                    \
    __WS_FUNCTION T##n shuffle2(T##m x, T##m y, U##n mask)                          \
        __WS_EACH(T##n, n, (mask[i] & m ? y : x)[mask[i] % m])                      \
    __WS_FUNCTION T##n shuffle(T##m x, U##n mask) { return shuffle2(x, x, mask); }
#define __WS_SHUFFLE_FROM(...)                                \
    __WS_SHUFFLE(__VA_ARGS__, 2) __WS_SHUFFLE(__VA_ARGS__, 4) \
    __WS_SHUFFLE(__VA_ARGS__, 8) __WS_SHUFFLE(__VA_ARGS__, 16)
#define __WS_SHUFFLES(T, U)                               \
    __WS_SHUFFLE_FROM(T, U, 2) __WS_SHUFFLE_FROM(T, U, 4) \
    __WS_SHUFFLE_FROM(T, U, 8) __WS_SHUFFLE_FROM(T, U, 16)
__WS_SHUFFLES(char, uchar) __WS_SHUFFLES(uchar, uchar)
__WS_SHUFFLES(short, ushort) __WS_SHUFFLES(ushort, ushort) __WS_SHUFFLES(half, ushort)
__WS_SHUFFLES(int, uint) __WS_SHUFFLES(uint, uint) __WS_SHUFFLES(float, uint)
__WS_SHUFFLES(long, ulong) __WS_SHUFFLES(ulong, ulong) __WS_SHUFFLES(double, ulong)

#ifdef __opencl_c_generic_address_space
// Clang's own would call the device library.
#define __WS_NARROW(space, pointer, test)               \
    ({                                                  \
        const void *__ws_p = (pointer);                 \
        (__typeof__((to_##space)(pointer)))(test ? __ws_p : NULL); \
    })
#define __WS_IN(space) __builtin_amdgcn_is_##space(__ws_p)
#define to_local(p) __WS_NARROW(local, p, __WS_IN(shared))
#define to_private(p) __WS_NARROW(private, p, __WS_IN(private))
#define to_global(p) __WS_NARROW(global, p, !__WS_IN(shared) && !__WS_IN(private))
#endif

// OpenCL 1's atomics, as atomic_ and as atom_.
#define __WS_UPDATE(space, T, name, operation)                                             \
    __WS_FUNCTION T name(volatile space T *p, T x) {                                       \
        return __scoped_atomic_##operation(p, x, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); \
    }
#define __WS_OLD_ATOMICS(space, T, prefix)                                                    \
    __WS_UPDATE(space, T, prefix##add, fetch_add) __WS_UPDATE(space, T, prefix##sub, fetch_sub) \
    __WS_UPDATE(space, T, prefix##min, fetch_min) __WS_UPDATE(space, T, prefix##max, fetch_max) \
    __WS_UPDATE(space, T, prefix##and, fetch_and) __WS_UPDATE(space, T, prefix##or, fetch_or) \
    __WS_UPDATE(space, T, prefix##xor, fetch_xor) __WS_UPDATE(space, T, prefix##xchg, exchange_n) \
    __WS_FUNCTION T prefix##inc(volatile space T *p) { return prefix##add(p, (T)1); }         \
    __WS_FUNCTION T prefix##dec(volatile space T *p) { return prefix##sub(p, (T)1); }         \
    __WS_FUNCTION T prefix##cmpxchg(volatile space T *p, T seen, T x) {                       \
        __scoped_atomic_compare_exchange_n(p, &seen, x, false, __ATOMIC_RELAXED,              \
                                           __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);          \
        return seen;                                                                          \
    }
#define __WS_ATOMICS_IN(space, prefix)                                               \
    __WS_OLD_ATOMICS(space, int, prefix) __WS_OLD_ATOMICS(space, uint, prefix)       \
    __WS_OLD_ATOMICS(space, long, prefix) __WS_OLD_ATOMICS(space, ulong, prefix)     \
    __WS_FUNCTION float prefix##xchg(volatile space float *p, float x) {             \
        return as_float(prefix##xchg((volatile space uint *)p, as_uint(x)));         \
    }
__WS_ATOMICS_IN(__global, atomic_) __WS_ATOMICS_IN(__local, atomic_)
__WS_ATOMICS_IN(__global, atom_) __WS_ATOMICS_IN(__local, atom_)

typedef enum {
    memory_scope_work_item = __OPENCL_MEMORY_SCOPE_WORK_ITEM,
    memory_scope_sub_group = __OPENCL_MEMORY_SCOPE_SUB_GROUP,
    memory_scope_work_group = __OPENCL_MEMORY_SCOPE_WORK_GROUP,
    memory_scope_device = __OPENCL_MEMORY_SCOPE_DEVICE,
    memory_scope_all_svm_devices = __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES,
    memory_scope_all_devices = __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES,
} memory_scope;

typedef enum {
    memory_order_relaxed = __ATOMIC_RELAXED,
    memory_order_acquire = __ATOMIC_ACQUIRE,
    memory_order_release = __ATOMIC_RELEASE,
    memory_order_acq_rel = __ATOMIC_ACQ_REL,
    memory_order_seq_cst = __ATOMIC_SEQ_CST,
} memory_order;

// OpenCL 2's atomics. A call without a scope takes the one appended here.
#define __WS_SCOPED3(function, a, b, scope, ...) __opencl_atomic_##function(a, b, scope)
#define __WS_SCOPED4(function, a, b, c, scope, ...) __opencl_atomic_##function(a, b, c, scope)
#define __WS_SCOPED6(function, a, b, c, d, e, scope, ...) \
    __opencl_atomic_##function(a, b, c, d, e, scope)
#define __WS_EXPLICIT(function, ...) __WS_SCOPED4(function, __VA_ARGS__, memory_scope_device, )
#define __WS_IMPLICIT(function, ...) __WS_EXPLICIT(function, __VA_ARGS__, memory_order_seq_cst)
#define ATOMIC_VAR_INIT(x) (x)
#define ATOMIC_FLAG_INIT 0
#define atomic_init __opencl_atomic_init
#define atomic_load_explicit(...) __WS_SCOPED3(load, __VA_ARGS__, memory_scope_device, )
#define atomic_store_explicit(...) __WS_EXPLICIT(store, __VA_ARGS__)
#define atomic_exchange_explicit(...) __WS_EXPLICIT(exchange, __VA_ARGS__)
#define atomic_fetch_add_explicit(...) __WS_EXPLICIT(fetch_add, __VA_ARGS__)
#define atomic_fetch_sub_explicit(...) __WS_EXPLICIT(fetch_sub, __VA_ARGS__)
#define atomic_fetch_and_explicit(...) __WS_EXPLICIT(fetch_and, __VA_ARGS__)
#define atomic_fetch_or_explicit(...) __WS_EXPLICIT(fetch_or, __VA_ARGS__)
#define atomic_fetch_xor_explicit(...) __WS_EXPLICIT(fetch_xor, __VA_ARGS__)
#define atomic_fetch_min_explicit(...) __WS_EXPLICIT(fetch_min, __VA_ARGS__)
#define atomic_fetch_max_explicit(...) __WS_EXPLICIT(fetch_max, __VA_ARGS__)
#define atomic_compare_exchange_strong_explicit(...) \
    __WS_SCOPED6(compare_exchange_strong, __VA_ARGS__, memory_scope_device, )
#define atomic_compare_exchange_weak_explicit atomic_compare_exchange_strong_explicit
#define atomic_flag_test_and_set_explicit(p, ...) \
    ((bool)atomic_exchange_explicit(p, 1, __VA_ARGS__))
#define atomic_flag_clear_explicit(p, ...) atomic_store_explicit(p, 0, __VA_ARGS__)
#define atomic_load(p) atomic_load_explicit(p, memory_order_seq_cst)
#define atomic_store(...) __WS_IMPLICIT(store, __VA_ARGS__)
#define atomic_exchange(...) __WS_IMPLICIT(exchange, __VA_ARGS__)
#define atomic_fetch_add(...) __WS_IMPLICIT(fetch_add, __VA_ARGS__)
#define atomic_fetch_sub(...) __WS_IMPLICIT(fetch_sub, __VA_ARGS__)
#define atomic_fetch_and(...) __WS_IMPLICIT(fetch_and, __VA_ARGS__)
#define atomic_fetch_or(...) __WS_IMPLICIT(fetch_or, __VA_ARGS__)
#define atomic_fetch_xor(...) __WS_IMPLICIT(fetch_xor, __VA_ARGS__)
#define atomic_fetch_min(...) __WS_IMPLICIT(fetch_min, __VA_ARGS__)
#define atomic_fetch_max(...) __WS_IMPLICIT(fetch_max, __VA_ARGS__)
#define atomic_compare_exchange_strong(...) \
    atomic_compare_exchange_strong_explicit(__VA_ARGS__, memory_order_seq_cst, memory_order_seq_cst)
#define atomic_compare_exchange_weak atomic_compare_exchange_strong
#define atomic_flag_test_and_set(p) atomic_flag_test_and_set_explicit(p, memory_order_seq_cst)
#define atomic_flag_clear(p) atomic_flag_clear_explicit(p, memory_order_seq_cst)
