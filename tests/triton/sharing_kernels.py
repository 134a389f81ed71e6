"""Kernels whose programs and waves share memory."""

import triton
import triton.language as tl


@triton.jit
def locked_sum(total, lock, x, N: tl.constexpr, BARRIER: tl.constexpr):
    """The first program to take the lock sets the total, and the others add to it."""
    at = tl.arange(0, N)
    part = tl.load(x + tl.program_id(0) * N + at)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    if tl.load(lock + 1) == 0:
        tl.atomic_xchg(lock + 1, 1)
    else:
        part += tl.load(total + at)
    tl.store(total + at, part)
    if BARRIER:
        tl.debug_barrier()
    tl.atomic_xchg(lock, 0, sem="release" if BARRIER else "relaxed")


@triton.jit
def double_in_place(x, one, N: tl.constexpr):
    """Every wave loads these few elements."""
    at = x + tl.program_id(0) * N + tl.arange(0, N)
    tl.store(at, tl.load(at) * 2)
    tl.store(one + tl.program_id(0), tl.load(one + tl.program_id(0)) * 2)


@triton.jit
def running_total(sums, ready, x):
    own = tl.program_id(0)
    total = tl.load(x + own)
    if own > 0:
        while tl.atomic_add(ready + own - 1, 0, sem="acquire") == 0:
            pass
        total += tl.load(sums + own - 1)
    tl.store(sums + own, total)
    tl.debug_barrier()
    tl.atomic_xchg(ready + own, 1, sem="release")
