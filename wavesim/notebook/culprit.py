"""Tracing the wave that fails, which is not known until it has.

A run is deterministic, so it is made again for that wave: on copies, and in silence.
"""

from __future__ import annotations

import copy
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from wavesim.errors import ExecutionError
from wavesim.observers.checks.findings import CheckFailed
from wavesim.observers.names import WaveName
from wavesim.runtime.interactive.wave import Wave
from wavesim.runtime.launch.kernel import Extent, Kernel
from wavesim.runtime.result import Run


def launch_traced(
    kernel: Kernel,
    grid: Extent,
    block: Extent,
    args: Sequence[object],
    *,
    trace: WaveName | None,
    cluster: Extent | None = None,
    shared_memory: int | None = None,
    stack_size: int | None = None,
    **options: Any,
) -> Run:
    """With no wave to `trace`, it is the first, or in an error the one at fault."""

    def launch(wave: WaveName) -> Run:
        sizes: dict[str, Any] = {"shared_memory": shared_memory, "stack_size": stack_size}
        return kernel.launch(grid, block, args, cluster=cluster, trace=wave, **sizes, **options)

    if trace is not None:
        return launch(trace)
    dispatch, space = kernel._prepare(grid, block, args, shared_memory, stack_size, cluster)
    spare = space.detached()
    with _retracing(lambda wave: kernel._run(dispatch, spare, trace=wave, **options)):
        return launch(0)


def run_traced(wave: Wave, **options: Any) -> Run:
    """Traces the first state of a batch, or in an error the one at fault."""
    if not wave.batch:
        return wave.run(trace=True, **options)
    spare = copy.deepcopy(wave)
    with _retracing(lambda state: spare.run(trace=state, **options)):
        return wave.run(trace=True, **options)


@contextmanager
def _retracing(run_again: Callable[[WaveName], Run]) -> Iterator[None]:
    try:
        yield
    except (ExecutionError, CheckFailed) as error:
        sites = error.findings if isinstance(error, CheckFailed) else [error]
        blamed = [(site.workgroup, site.wave) for site in sites if site.wave is not None]
        if blamed and blamed[0] not in [(each.workgroup, each.wave) for each in error.traces]:
            workgroup, wave = blamed[0]
            try:
                with redirect_stdout(io.StringIO()):
                    run_again(wave if workgroup is None else (workgroup, wave))
            except (ExecutionError, CheckFailed) as again:
                error.traces = again.traces
        raise
