"""Runs jobs on this machine's cores, on any executor, or on Dask."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

from wavesim import __version__
from wavesim.errors import UsageError, WavesimError
from wavesim.matrix.work import Done, Unit, pack, run_job, run_packed
from wavesim.support.extras import need

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 15
# How long a Dask scheduler may be without workers: before it has had any, and after.
_START_SECONDS, _RESTART_SECONDS = 10, 60


def core_count() -> int:
    """Those that this process may use, within a container's quota."""
    import loky

    return int(loky.cpu_count())


def finished(pool: Executor | Client, jobs: Iterable[list[Unit]], ahead: int) -> Iterator[Done]:
    """As they finish. Only `ahead` jobs are out at a time, so memory stays constant."""
    # Whoever has a client has imported Dask.
    is_dask = isinstance(pool, getattr(sys.modules.get("distributed"), "Client", ()))
    roll_call = _RollCall(pool) if is_dask else None
    executor = cast(Executor, roll_call.client.get_executor(pure=False) if roll_call else pool)

    def submit(job: list[Unit]) -> Future[Done]:
        if isinstance(executor, ThreadPoolExecutor):
            return executor.submit(run_job, job)
        return executor.submit(run_packed, __version__, pack(job))

    waiting, out = iter(jobs), set[Future[Done]]()
    try:
        while out := out | set(map(submit, islice(waiting, ahead - len(out)))):
            done, out = wait(out, 1 if roll_call else None, FIRST_COMPLETED)
            if roll_call:
                roll_call.take(has_results=bool(done))
            # Whatever has finished is handed over before anything that has failed is raised.
            for future in sorted(done, key=lambda x: x.cancelled() or bool(x.exception())):
                yield future.result()
    except WavesimError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        hint = "with a checkpoint, running it again goes on from where it stopped"
        raise WavesimError(f"the workers failed: {reason}", hint=hint) from error
    finally:
        for future in out:
            future.cancel()


class _RollCall:
    """A Dask scheduler that has no workers keeps its jobs for ever, and says nothing."""

    def __init__(self, client: Any) -> None:
        self.client, self._deadline = client, time.monotonic() + _START_SECONDS

    def take(self, has_results: bool) -> None:
        if has_results or self.client.nthreads():
            self._deadline = time.monotonic() + _RESTART_SECONDS
        elif time.monotonic() > self._deadline:
            address = self.client.scheduler.address
            hint = f"start some with `dask worker {address}`; client.get_executor() waits for them"
            raise UsageError(f"the Dask scheduler at {address} has no workers", hint=hint)


def _serve(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.getppid() == parent:  # a launcher may stand between them, on Windows
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def local_pool(workers: int) -> Iterator[Executor]:
    """loky's workers, unlike the standard library's, do not run the user's script again."""
    import loky

    single = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_serve, initargs=(os.getpid(),), env=single
    )
    try:
        yield pool
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


@contextmanager
def dask_client(address: str) -> Iterator[Client]:
    """The scheduler gives the jobs of a worker that dies to the others."""
    distributed = need("distributed", "a Dask scheduler", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client
