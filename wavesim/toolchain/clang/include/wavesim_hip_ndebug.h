// What depends on NDEBUG, which is known only after the user's options.
#pragma clang system_header
#include <assert.h>

// For what all lanes agree on. Among several __builtin_trap, clang 22 can leave one unexpanded.
#ifdef NDEBUG
__WS_INLINE void __ws_assert(bool) {}
#else
__WS_INLINE void __ws_assert(bool __ws_holds) {
    if (!__ws_holds) __asm__ volatile("s_trap 2");
}
#endif
