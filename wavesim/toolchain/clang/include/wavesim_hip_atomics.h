// HIP's atomics. They are templates so that a kernel may bring its own atomicMax(float *, float).
#pragma clang system_header

#define __WS_UPDATE(Value, name, operation, scope)                                     \
    template <int = 0> __WS_INLINE Value name(Value *address, Value value) {           \
        return __scoped_atomic_##operation(address, value, __ATOMIC_RELAXED, scope);   \
    }
#define __WS_COMPARE_AND_SWAP(Value, suffix, scope)                                    \
    template <int = 0>                                                                 \
    __WS_INLINE Value atomicCAS##suffix(Value *address, Value seen, Value value) {     \
        __scoped_atomic_compare_exchange(address, &seen, &value, false, __ATOMIC_RELAXED, \
                                         __ATOMIC_RELAXED, scope);                     \
        return seen;                                                                   \
    }
#define __WS_ATOMICS(Value, suffix, scope)                                             \
    __WS_UPDATE(Value, atomicAdd##suffix, fetch_add, scope)                            \
    __WS_UPDATE(Value, atomicSub##suffix, fetch_sub, scope)                            \
    __WS_UPDATE(Value, atomicMin##suffix, fetch_min, scope)                            \
    __WS_UPDATE(Value, atomicMax##suffix, fetch_max, scope)                            \
    template <int = 0> __WS_INLINE Value atomicExch##suffix(Value *address, Value value) { \
        Value old;                                                                     \
        __scoped_atomic_exchange(address, &value, &old, __ATOMIC_RELAXED, scope);      \
        return old;                                                                    \
    }                                                                                  \
    __WS_COMPARE_AND_SWAP(Value, suffix, scope)
#define __WS_INTEGER_ATOMICS(Value, suffix, scope)          \
    __WS_ATOMICS(Value, suffix, scope)                      \
    __WS_UPDATE(Value, atomicAnd##suffix, fetch_and, scope) \
    __WS_UPDATE(Value, atomicOr##suffix, fetch_or, scope)   \
    __WS_UPDATE(Value, atomicXor##suffix, fetch_xor, scope)
#define __WS_ATOMICS_IN(...)                                                                 \
    __WS_INTEGER_ATOMICS(int, __VA_ARGS__) __WS_INTEGER_ATOMICS(uint, __VA_ARGS__)           \
    __WS_INTEGER_ATOMICS(long, __VA_ARGS__) __WS_INTEGER_ATOMICS(ulong, __VA_ARGS__)         \
    __WS_INTEGER_ATOMICS(long long, __VA_ARGS__) __WS_INTEGER_ATOMICS(__ws_ull, __VA_ARGS__) \
    __WS_ATOMICS(float, __VA_ARGS__) __WS_ATOMICS(double, __VA_ARGS__)                       \
    __WS_COMPARE_AND_SWAP(ushort, __VA_ARGS__)
__WS_ATOMICS_IN(, __MEMORY_SCOPE_DEVICE)
__WS_ATOMICS_IN(_system, __MEMORY_SCOPE_SYSTEM)

template <int = 0> __WS_INLINE void atomicAddNoRet(float *at, float x) { atomicAdd(at, x); }

__WS_INLINE uint atomicInc(uint *address, uint limit) {
    return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "agent");
}
__WS_INLINE uint atomicDec(uint *address, uint limit) {
    return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "agent");
}

// Replaces the value at `address` with next(value), and gives the old one.
template <class Value, class Next> __WS_INLINE Value __ws_replace(Value *address, Next next) {
    Value seen;
    __scoped_atomic_load(address, &seen, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    for (;;) {
        Value value = next(seen);
        if (__scoped_atomic_compare_exchange(address, &seen, &value, false, __ATOMIC_RELAXED,
                                             __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE))
            return seen;
    }
}
#define __WS_REPLACE(Value, name, next)                                      \
    template <int = 0> __WS_INLINE Value name(Value *address, Value value) { \
        return __ws_replace(address, [=](Value old) { return next; });       \
    }

#define __WS_SHORT_ADDS(name)                                                          \
    __WS_UPDATE(_Float16, name, fetch_add, __MEMORY_SCOPE_DEVICE)                      \
    __WS_UPDATE(__bf16, name, fetch_add, __MEMORY_SCOPE_DEVICE)                        \
    template <int = 0> __WS_INLINE __half name(__half *address, __half value) {        \
        return name(&address->data, value.data);                                       \
    }                                                                                  \
    __WS_REPLACE(__half2, name, old + value) __WS_REPLACE(__hip_bfloat162, name, old + value)
__WS_SHORT_ADDS(atomicAdd) __WS_SHORT_ADDS(unsafeAtomicAdd)

// Unlike atomicMin and atomicMax these compare, so a NaN or a zero in memory stays.
#define __WS_COMPARING(Real, prefix)                                 \
    __WS_REPLACE(Real, prefix##AtomicMin, old > value ? value : old) \
    __WS_REPLACE(Real, prefix##AtomicMax, old < value ? value : old)
__WS_COMPARING(float, safe) __WS_COMPARING(double, safe) __WS_COMPARING(float, unsafe)
#if defined(__gfx90a__) || defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__) || \
    defined(__gfx950__)
__WS_UPDATE(double, unsafeAtomicMin, fetch_min, __MEMORY_SCOPE_DEVICE)
__WS_UPDATE(double, unsafeAtomicMax, fetch_max, __MEMORY_SCOPE_DEVICE)
#else
__WS_COMPARING(double, unsafe)
#endif

// These let clang use an instruction that flushes denormals.
#if __has_extension(clang_atomic_attributes)
#define __WS_MAY_FLUSH [[clang::atomic(ignore_denormal_mode)]]
#else
#define __WS_MAY_FLUSH
#endif
#define __WS_FLUSHING_ADD(Real, name)                                                          \
    template <int = 0> __WS_INLINE Real name(Real *address, Real value) {                      \
        __WS_MAY_FLUSH {                                                                       \
            return __scoped_atomic_fetch_add(address, value, __ATOMIC_RELAXED,                 \
                                             __MEMORY_SCOPE_DEVICE);                           \
        }                                                                                      \
    }
__WS_FLUSHING_ADD(float, safeAtomicAdd) __WS_FLUSHING_ADD(double, safeAtomicAdd)
__WS_FLUSHING_ADD(float, unsafeAtomicAdd) __WS_FLUSHING_ADD(double, unsafeAtomicAdd)
