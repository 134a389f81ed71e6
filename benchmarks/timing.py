"""CPU time, as ratios between jobs that take turns."""

from __future__ import annotations

import resource
import statistics
import time
from collections.abc import Callable


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def medians(*jobs: Callable[[], object], runs: int = 5) -> list[float]:
    """After one run of each. The jobs take turns, so that a noisy neighbour slows them alike."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(1 + runs):
        for job, times in zip(jobs, seconds, strict=True):
            start = _cpu_seconds()
            job()
            times.append(_cpu_seconds() - start)
    return [statistics.median(times[1:]) for times in seconds]


def ratio(first: float, second: float) -> str:
    return f"{first / second:.2f}x ({first * 1e3:,.1f} ms against {second * 1e3:,.1f})"
