// The functions that clang turns a printf into. They talk to wavesim/machine/host.
// They cannot be static, so only a source that turns out to call them is built with them.
#pragma clang system_header

#ifdef __HIP__
#define __WS_GLOBAL __attribute__((address_space(1)))
#define __WS_CONSTANT __attribute__((address_space(4)))
#define __WS_EXTERN extern "C" __attribute__((device, always_inline, nodebug))
#else
#define __WS_GLOBAL __global
#define __WS_CONSTANT __constant
#define __WS_EXTERN __attribute__((nodebug))
#endif
#define __WS_HOSTS(Type) volatile __WS_GLOBAL Type *

// The pointer that the runtime put among the hidden arguments. Version 4 has one place for both.
#define __WS_HIDDEN(offset)                                        \
    ((__WS_CONSTANT __ws_u64 *)__builtin_amdgcn_implicitarg_ptr()) \
        [__WAVESIM_CODE_OBJECT < 5 ? 3 : offset / 8]

#ifdef __WAVESIM_PRINTS
// Claims a record in the buffer, which starts with the count of bytes in use and its size.
__WS_EXTERN __WS_GLOBAL char *__printf_alloc(__ws_u32 bytes) {
    __WS_HOSTS(__ws_u32) buffer = (__WS_HOSTS(__ws_u32))__WS_HIDDEN(72);
    for (__ws_u32 used = 0, size = buffer[1]; (__ws_u64)used + bytes + 8 <= size;) {
        __ws_u32 seen = used;
        if (__scoped_atomic_compare_exchange_n(buffer, &seen, used + bytes, false, __ATOMIC_RELAXED,
                                               __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE))
            return (__WS_GLOBAL char *)buffer + 8 + used;
        used = seen;
    }
    return 0;
}
#endif

#ifdef __HIP__
// Sends `count` words as the next part of a message. Unlike ROCm's, our host gives each wave a
// packet of its own and answers at once, so there is nothing to queue or to wait for.
__WS_INLINE __ws_u64 __ws_send(__ws_u64 message, __ws_u32 count, const __ws_u64 (&words)[7],
                               bool ends) {
    enum { lanes = 7, service = 8, doorbell = 10, payload = 16, printing = 2 };
    __WS_HOSTS(__ws_u64) buffer = (__WS_HOSTS(__ws_u64))__WS_HIDDEN(80);
    __WS_HOSTS(__ws_u64) own = buffer + payload + 8 * __ws_lane();
    buffer[lanes] = __ws_ballot(true), buffer[service] = printing;
    own[0] = (message & 1) | ends << 1 | count << 5;
    _Pragma("unroll") for (int i = 0; i < 7; i++) if (i < count) own[1 + i] = words[i];
    // The host sees which waves ring, and not which lanes, so all may.
    __scoped_atomic_exchange_n(buffer + doorbell, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM);
    return own[0];
}
// `length` counts the NUL, and is 0 for a null pointer.
__WS_INLINE __ws_u64 __ws_send_text(__ws_u64 message, const char *text, __ws_u64 length, bool ends) {
    __ws_u64 at = 0;
    _Pragma("nounroll") do {
        __ws_u64 word = 0;
        _Pragma("nounroll") for (int i = 0; i < 8 && at < length; i++)
            word |= (__ws_u64)(unsigned char)text[at++] << 8 * i;
        message = __ws_send(message, 1, {word}, ends && at == length);
    } while (at < length);
    return message;
}

#ifdef __WAVESIM_PRINTS
__WS_EXTERN __ws_u64 __ockl_printf_begin(__ws_u64) { return __ws_send(1, 1, {0}, false); }
__WS_EXTERN __ws_u64 __ockl_printf_append_args(__ws_u64 message, __ws_u32 count, __ws_u64 a,
                                               __ws_u64 b, __ws_u64 c, __ws_u64 d, __ws_u64 e,
                                               __ws_u64 f, __ws_u64 g, __ws_u32 ends) {
    return __ws_send(message, count, {a, b, c, d, e, f, g}, ends);
}
__WS_EXTERN __ws_u64 __ockl_printf_append_string_n(__ws_u64 message, const char *text,
                                                   __ws_u64 length, __ws_u32 ends) {
    return __ws_send_text(message, text, length, ends);
}
#endif

#define __WS_QUOTE(text) #text
#define __WS_QUOTED(macro) __WS_QUOTE(macro)
// What a wave writes to standard error becomes the message of its trap.
template <int length> __WS_INLINE void __ws_fail(const char (&text)[length]) {
    enum { standard_error = 1, format = '%' | 's' << 8 };
    __ws_send_text(__ws_send(1, 2, {standard_error, format}, false), text, length, true);
    __asm__ volatile("s_trap 2");  // among several __builtin_trap, clang 22 can leave one unexpanded
}
template <int length> __attribute__((host)) void __ws_fail(const char (&)[length]);

extern "C" __attribute__((device, format(printf, 1, 2))) int printf(const char *, ...);
#elif __OPENCL_C_VERSION__ >= 120
int printf(__constant const char *, ...);
#endif
