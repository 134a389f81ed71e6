#include "portable.h"

// One work-item of each 64 takes the lock, since lanes of a wave cannot wait for each other.
#define LOCKED(lock, statement)                                                                 \
    if (ITEM % 64 == 0) {                                                                       \
        while (__scoped_atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)) {} \
        statement;                                                                              \
        __scoped_atomic_store_n(lock, 0, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);              \
    }

KERNEL {
    FIND_ROWS;
    local uint lock, total;
    if (ITEM == 0) lock = total = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    LOCKED(&lock, for (uint i = 0; i <= in[0] % 3; i++) total += in[i])
    barrier(CLK_LOCAL_MEM_FENCE);
    LOCKED(shared, shared[1] += total)
    if (ITEM == 0) {  // each workgroup waits for the one before it
        while (__scoped_atomic_load_n(shared + 2, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE) != GROUP) {}
        PUT(shared[3] = shared[3] * 31 + total);
        __scoped_atomic_store_n(shared + 2, GROUP + 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
    }
}
