#include "portable.h"

// Each operation commutes, so the order of the work-items does not show.
#define CONTEND(U, S, space, p, v)                                                          \
    {                                                                                       \
        space U *u = (space U *)(p) + in[0] % 2;                                            \
        __scoped_atomic_fetch_add(u, (U)v, RELAXED); __scoped_atomic_fetch_sub(u + 2, (U)v, RELAXED); \
        __scoped_atomic_fetch_xor(u + 4, (U)v, RELAXED); __scoped_atomic_fetch_max(u + 6, (U)v, RELAXED); \
        __scoped_atomic_fetch_min((space S *)u + 8, (S)v, RELAXED);                         \
    }
// On a work-item's own cell, the values that come back are known too.
#define ALONE(U, S, space, p, v)                                                            \
    {                                                                                       \
        space U *u = (space U *)(p);                                                        \
        U seen = __scoped_atomic_exchange_n(u, (U)v, RELAXED), guess = in[1] & 1 ? v : 5;   \
        __scoped_atomic_compare_exchange_n(u, &guess, (U)in[2], 0, __ATOMIC_RELAXED, RELAXED); \
        seen += guess + __scoped_atomic_fetch_or(u, (U)(v >> 3), RELAXED);                  \
        seen ^= __scoped_atomic_fetch_nand(u, (U)(v * 7), RELAXED);                         \
        seen += __scoped_atomic_fetch_max((space S *)u, (S)v, RELAXED);                     \
        seen ^= __scoped_atomic_fetch_min(u, (U)~v, RELAXED);                               \
        PUT((U)(seen + __scoped_atomic_fetch_and(u, (U)v, RELAXED))); PUT(*u);              \
    }
#define FLOATS(F, space, p)                                                                 \
    __scoped_atomic_fetch_add((space F *)(p), (F)(in[3] % 64), RELAXED);                    \
    __scoped_atomic_fetch_max((space F *)(p) + 1, (F)(int)in[4], RELAXED);                  \
    __scoped_atomic_fetch_min((space F *)(p) + 2, (F)(int)in[4], RELAXED);

KERNEL {
    FIND_ROWS;
    local ulong cells[256], totals[32];
    ulong v = LOAD(ulong, in, 6);
    global uint *own = out + 120;
    cells[ITEM] = v;
    if (ITEM < 32) totals[ITEM] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint *either = in[5] & 1 ? (uint *)&cells[ITEM] : (uint *)own;
    ALONE(uint, int, global, own, v) ALONE(ulong, long, local, &cells[ITEM], v)
    ALONE(ulong, long, generic, either, v) ALONE(uchar, char, local, (local char *)&cells[ITEM] + 1, v)
    CONTEND(ulong, long, global, shared, v) CONTEND(uint, int, local, totals, v)
    CONTEND(uint, int, global, shared + 20, same[0])
    CONTEND(uint, int, generic, in[5] & 2 ? (uint *)(totals + 5) : (uint *)(shared + 30), v)
    FLOATS(float, global, shared + 40) FLOATS(double, global, shared + 44)
    FLOATS(float, local, totals + 10) FLOATS(double, local, totals + 12)
    barrier(CLK_LOCAL_MEM_FENCE);
    PUT(totals[ITEM % 16]);
}
