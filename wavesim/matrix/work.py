"""Cuts cells into units, which are what a checkpoint records, and packs those into jobs.

Units depend on the matrix alone, never on the number of workers, and so does the report.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from wavesim import __version__
from wavesim.errors import UsageError
from wavesim.matrix import outside, sources
from wavesim.matrix.checking import Claim, Span, check, described_error
from wavesim.matrix.inputs import CHUNK, Inputs
from wavesim.matrix.tally import Tally

UNIT = 128 * CHUNK  # cases. Checkpoints count in these, so it must never change.
_JOB_SECONDS = 0.4
_CASE_SECONDS = 1e-7

Key = tuple[int, int]  # the numbers of a cell and of one of its units
Done = list[tuple[Key, Tally]]


@dataclass(frozen=True)
class Unit:
    key: Key
    claim: Claim
    spans: tuple[Span, ...]
    matrix: str | None  # its fingerprint, if there is a checkpoint

    @property
    def seconds(self) -> float:
        """A guess."""
        cases = sum(span.stop - span.start for span in self.spans)
        return self.claim.variant.seconds + cases * _CASE_SECONDS


class Plan:
    """The units of one cell. They are made as they are needed, since there can be millions."""

    def __init__(self, number: int, claim: Claim, inputs: Sequence[Inputs]) -> None:
        self.number, self.claim, self.inputs = number, claim, inputs
        self.error: tuple[int, int, str] | None = None  # as a tally's; the cell then has no units
        try:
            self.sizes = [each._most(lambda: claim.variant.ports(claim.setting)) for each in inputs]
        except Exception as error:
            self.sizes, self.error = [0] * len(inputs), (0, 0, described_error(error))
        self.is_small = 0 < sum(self.sizes) <= UNIT
        self.count = 1 if self.is_small else sum(-(-size // UNIT) for size in self.sizes)
        self.seconds = claim.variant.seconds + sum(self.sizes) * _CASE_SECONDS

    def _spans(self) -> Iterator[Span]:
        for number, (source, size) in enumerate(zip(self.inputs, self.sizes, strict=True)):
            for start in range(0, size, UNIT):
                stop = min(start + UNIT, size)
                yield Span(number, source._only(start, stop), start, stop)

    def units(self, matrix: str | None = None) -> Iterator[Unit]:
        groups = [tuple(self._spans())] if self.is_small else ((span,) for span in self._spans())
        return (Unit((self.number, n), self.claim, spans, matrix) for n, spans in enumerate(groups))


def jobs(units: Iterable[Unit]) -> Iterator[list[Unit]]:
    """Each is worth the cost of sending it to a worker."""
    job, seconds = [], 0.0
    for unit in units:
        job.append(unit)
        seconds += unit.seconds
        if seconds >= _JOB_SECONDS:
            yield job
            job, seconds = [], 0.0
    if job:
        yield job


def run_job(job: Sequence[Unit]) -> Done:
    if (matrix := job[0].matrix) is None:
        return [(unit.key, check(unit.claim, unit.spans)) for unit in job]
    with outside.noting(matrix) as used:
        done = [(unit.key, check(unit.claim, unit.spans)) for unit in job]
    loaded = sources.loaded(with_script=False)
    for unit, (_, tally) in zip(job, done, strict=True):
        tally.sources, tally.outside = loaded, used[0] if used and unit.claim.runs_python else ""
    return done


def pack(job: Sequence[Unit]) -> bytes:
    """With cloudpickle, so that lambdas and a notebook's functions reach any executor."""
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(job))
    except Exception as error:
        message = f"cannot send {job[0].claim.variant.name} and its reference to a worker: {error}"
        raise UsageError(message, hint="pass workers=1 to run in this process") from error


def run_packed(version: str, packed: bytes) -> Done:
    """What an executor is given to call, on bytes that `pack` made in the same run."""
    if version != __version__:
        raise UsageError(f"a worker has wavesim {__version__}, and this is wavesim {version}")
    return run_job(pickle.loads(packed))  # noqa: S301
