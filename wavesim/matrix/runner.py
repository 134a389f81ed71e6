"""Runs the units of some cells, wherever and in whatever order, and adds up their tallies."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import closing
from typing import TYPE_CHECKING

from wavesim.matrix import executors
from wavesim.matrix.checkpoint import Checkpoint
from wavesim.matrix.tally import Tally
from wavesim.matrix.work import Done, Key, Plan, Unit, jobs, run_job
from wavesim.support.files import FilePath
from wavesim.support.progress import Progress, reporting

if TYPE_CHECKING:
    from distributed import Client

_WORKER_SECONDS = 2.0  # of work, for which another process is worth starting
_AHEAD = 256  # jobs given to an executor whose size we do not know


def run(
    plans: Sequence[Plan],
    workers: int | None,
    executor: Executor | Client | None,
    checkpoint: FilePath | None,
    progress: Progress,
) -> list[Tally]:
    tallies, recorded = [Tally(error=plan.error) for plan in plans], set[Key]()
    journal = None if checkpoint is None else Checkpoint(checkpoint, plans)
    if journal:
        for (cell, unit), tally in journal.read():
            recorded.add((cell, unit))
            tallies[cell].add(tally)
        for (cell, unit), reason in journal.stale.items():
            if (cell, unit) not in recorded:
                tallies[cell].run_again |= {reason}

    every = (unit for plan in plans for unit in plan.units(journal.matrix if journal else None))
    units = (unit for unit in every if unit.key not in recorded)
    count, total = len(recorded), sum(plan.count for plan in plans)
    seconds = sum(plan.seconds for plan in plans) * (1 - count / max(total, 1))
    outcomes = _outcomes(units, seconds, total - count, workers, executor)
    with reporting(progress, "Checking") as report, closing(outcomes):
        report(count, total)
        for done in outcomes:
            if journal:
                journal.record(done)
            for (cell, _), tally in done:
                tallies[cell].add(tally)
            count += len(done)
            report(count, total)
    return tallies


def _outcomes(
    units: Iterable[Unit],
    seconds: float,
    count: int,
    workers: int | None,
    executor: Executor | Client | None,
) -> Generator[Done]:
    if executor is not None:
        yield from executors.finished(executor, jobs(units), 2 * workers if workers else _AHEAD)
        return
    if workers is None:
        worthwhile = int(seconds / _WORKER_SECONDS)
        workers = min(worthwhile, executors.core_count()) if worthwhile > 1 else 1
    if (workers := min(workers, count)) <= 1:
        yield from (run_job([unit]) for unit in units)
        return
    with executors.local_pool(workers) as pool:
        yield from executors.finished(pool, jobs(units), 2 * workers)
