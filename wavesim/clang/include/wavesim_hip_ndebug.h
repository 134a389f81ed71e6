// What depends on NDEBUG, which is known only after the user's options.
#pragma clang system_header
#include <assert.h>

__WS_INLINE void __ws_assert(bool __ws_holds) { assert(__ws_holds); }
