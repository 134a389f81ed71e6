// As in C, each inclusion looks at NDEBUG afresh. A failed assertion traps, with its message.
#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#elif defined(__HIP__)
#define assert(...)                                                                        \
    ((__VA_ARGS__) ? (void)0                                                               \
                   : __ws_fail(__FILE__ ":" __WS_QUOTED(__LINE__) ": Device-side assertion `" \
                               #__VA_ARGS__ "' failed."))
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : __builtin_trap())
#endif
