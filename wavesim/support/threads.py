"""Threads for work that is a pure function of its parts, so that their number changes no result."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from wavesim.errors import UsageError
from wavesim.support.host_floats import host_floats

if TYPE_CHECKING:
    from concurrent.futures import Executor

Part = TypeVar("Part")

VARIABLE = "WAVESIM_THREADS"
_MOST_BY_DEFAULT = 4  # each holds the GIL between NumPy's calls, so more would only queue for it

_alone = ContextVar("alone", default=False)


@contextmanager
def alone() -> Iterator[None]:
    """For one of several workers, which already have a core each: share nothing."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def thread_count() -> int:
    """How many threads may share one instruction, counting the caller's."""
    if _alone.get():
        return 1
    text = os.environ.get(VARIABLE, "").strip()
    if not text:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, _MOST_BY_DEFAULT)
    if not text.isdecimal() or int(text) < 1:
        hint = "1 keeps all work in the calling thread"
        raise UsageError(f"{VARIABLE} is {text!r}, not a number from 1 up", hint=hint)
    return int(text)


def share(work: Callable[[Part], None], parts: Sequence[Part]) -> None:
    """Do all parts, in any order. The caller takes whichever the other threads do not get to."""
    count = thread_count() if len(parts) > 1 else 1
    left = deque(parts)

    def drain() -> None:
        while True:
            try:
                part = left.popleft()
            except IndexError:
                return
            work(part)

    def assist() -> None:
        with host_floats():  # each thread has a float mode and an error state of its own
            drain()

    assistants = []
    with suppress(RuntimeError):  # no thread can start, as when Python is shutting down
        for _ in range(min(count, len(parts)) - 1):
            assistants.append(_pool(count - 1).submit(assist))
    try:
        drain()
    finally:
        left.clear()
    for assistant in assistants:
        if not assistant.cancel():
            assistant.result()


@cache
def _pool(threads: int) -> Executor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(threads, "wavesim")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads
