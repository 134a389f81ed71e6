"""Runs cases through a subject and its reference, and counts what differs."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from wavesim.errors import UsageError, UsageTypeError, WavesimError
from wavesim.matrix import noise, outside
from wavesim.matrix.causes import explain
from wavesim.matrix.comparison import Compare, judge
from wavesim.matrix.datatypes import Array, Port, Value
from wavesim.matrix.inputs import CHUNK, Inputs
from wavesim.matrix.references import NumPy, Reference, build_reference, typed
from wavesim.matrix.subjects import BY_LANE, UNSET, Function, Setting, Variant
from wavesim.matrix.tally import FAILURES, Failure, Tally
from wavesim.support import approximations
from wavesim.support.host_floats import host_floats

_BIN_BITS = 8  # the top bits of the first argument, by which errors are plotted


@dataclass(frozen=True)
class Claim:
    """That a variant agrees with a reference: a cell, without its inputs."""

    variant: Variant
    setting: Setting
    reference: Reference
    compare: Compare | None
    where: Callable[..., Any] | None

    @property
    def runs_python(self) -> bool:
        """Of the user's own."""
        return isinstance(self.reference, NumPy) or self.where is not None


@dataclass(frozen=True)
class Span:
    """Cases from `start` to `stop` of a cell's source with this number, as far as it has them."""

    number: int
    source: Inputs
    start: int
    stop: int


def check(claim: Claim, spans: Sequence[Span]) -> Tally:
    """Whatever goes wrong is a finding about this cell, and does not stop the others."""
    tally, position = Tally(), (0, 0)
    try:
        checker = Checker(claim)
        tally.comparison, tally.code = str(checker.compare), checker.code
        for span in spans:
            source = span.source._knowing(checker.subject.numbers + checker.reference.numbers)
            stop = min(span.stop, source._total(checker.inputs))
            for start in range(span.start, stop, CHUNK):
                position = span.number, start
                arrays = source._cases(checker.inputs, start, min(start + CHUNK, stop))
                with host_floats():
                    checker.check(arrays, position, tally)
    except Exception as error:
        tally.error = *position, described_error(error)
    return tally


def described_error(error: Exception) -> str:
    return str(error) if isinstance(error, WavesimError) else f"{type(error).__name__}: {error}"


def _better_typed(ours: Sequence[Port], theirs: Sequence[Port]) -> list[Port]:
    """Where the subject has plain bits, the reference may know what they mean."""
    pairs = zip(ours, theirs, strict=True)
    return [replace(b, name=a.name) if a.dtype.kind == "b" else a for a, b in pairs]


def _recast(arrays: Sequence[Array], ports: Sequence[Port]) -> list[Array]:
    return [port.recast(array) for array, port in zip(arrays, ports, strict=True)]


class Checker:
    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.subject = subject = claim.variant.build(claim.setting)
        self.reference = build_reference(claim.reference, claim.variant, subject, claim.setting)
        self.compare = claim.compare or getattr(self.reference, "compare", None) or Compare()
        self.inputs = _better_typed(subject.inputs, self.reference.inputs)
        self.outputs = _better_typed(subject.outputs, self.reference.outputs)
        for ours, theirs in zip(subject.outputs, self.reference.outputs, strict=True):
            if ours.name in subject.copied and theirs.name in self.reference.copied:
                message = f"neither the subject nor its reference writes {ours.name}"
                raise UsageError(message, hint="name the register that holds the result")

    @property
    def code(self) -> str:
        """A digest of the machine code on both sides."""
        digests = (hashlib.sha256(side.code).hexdigest() for side in (self.subject, self.reference))
        return "".join(digest[:16] for digest in digests)

    def check(self, arrays: list[Array], position: tuple[int, int], tally: Tally) -> None:
        """`position` is the number of the source, and that of the first case in it."""
        arrays, indices = self._eligible(arrays, tally)
        if not len(arrays[0]):
            return
        with approximations.gathered() as approximate:
            rounds = self._rounds(arrays)
        tally.approximate |= approximate
        tally.cases += len(arrays[0])
        actual, expected = self._worst(*rounds[0])
        shuffled: Any = np.zeros(len(arrays[0]), bool)  # the cases that are wrong only if shuffled
        for trials in rounds[1:]:
            later = self._worst(*trials)
            shuffled = self._judged(*later)[0].any(0) & ~self._judged(actual, expected)[0].any(0)
            actual, expected = (
                [np.where(shuffled, new.T, old.T).T for old, new in zip(*side, strict=True)]
                for side in zip((actual, expected), later, strict=True)
            )
        if all(map(np.array_equal, actual, expected)):
            return
        wrong, ulps = self._judged(actual, expected)
        bad = np.flatnonzero(wrong.any(0))
        found = Tally(mismatches=len(bad), worst_ulp=int(ulps.max()))
        _record_errors(found, ulps, arrays[0], self.inputs[0])
        for case in bad[: FAILURES - len(tally.failures)]:
            output = int(wrong[:, case].argmax())
            results = [self.outputs[output].value(x[output][case]) for x in (actual, expected)]
            inputs = tuple(p.value(a[case]) for p, a in zip(self.inputs, arrays, strict=True))
            index = position[1] + int(case if indices is None else indices[case])
            failure = self._failure(position[0], index, inputs, *results)
            cause = _unsteady(*(side[output][:, :, case] for side in rounds[int(shuffled[case])]))
            if shuffled[case] and not cause:
                cause = f"the result or the reference {BY_LANE}"
            found.failures.append(replace(failure, cause=cause or failure.cause))
        tally.add(found)

    def _rounds(self, arrays: list[Array]) -> list[list[list[Array]]]:
        """The trials of both sides, and those with shuffled cases if that changes any.

        Cases in counting order agree in most of their bits with the rest of their wave. Both sides
        are shuffled alike, since they may cross lanes on purpose.
        """
        sides = self.subject, self.reference
        first = [side.trials(_recast(arrays, side.inputs)) for side in sides]

        @cache
        def again(side: Function) -> list[Array]:
            order, back = noise.shuffle(len(arrays[0]))
            results = side.retrials(_recast([x.take(order, 0) for x in arrays], side.inputs))
            return [result.take(back, 2) for result in results]

        for side, results in zip(sides, first, strict=True):
            pairs = zip(results, again(side), strict=True) if side.sees_lanes else ()
            if any((old[:1] != new).any() for old, new in pairs):
                return [first, list(map(again, sides))]
        return [first]

    def _worst(self, ours: list[Array], theirs: list[Array]) -> tuple[list[Array], list[Array]]:
        pairs = list(map(self._worst_pair, ours, theirs, self.outputs))
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    def _worst_pair(self, ours: Array, theirs: Array, port: Port) -> list[Array]:
        """Of each case's trials. Every fill must agree with every other, lane by lane."""
        count = ours.shape[2]
        if all(x.shape[:2] == (1, 1) or (x == x[:1, :1]).all() for x in (ours, theirs)):
            return [port.recast(x[0, 0]) for x in (ours, theirs)]
        lanes = np.arange(max(ours.shape[1], theirs.shape[1]))
        ours, theirs = (
            port.recast(x.take(lanes, axis=1, mode="clip")).reshape(len(x), len(lanes), count, -1)
            for x in (ours, theirs)
        )
        ours, theirs = (
            x.reshape(-1, count, port.count or 1)
            for x in np.broadcast_arrays(ours[:, None], theirs[None])
        )
        elements, ulps = judge(self.compare, port.dtype, ours, theirs)
        wrong = elements.any(2)
        worst = np.where(wrong.any(0), wrong.argmax(0), ulps.max(2).argmax(0))
        return [port.recast(x[worst, np.arange(count)]) for x in (ours, theirs)]

    def _eligible(self, arrays: list[Array], tally: Tally) -> tuple[list[Array], Array | None]:
        """The cases that the user wants and that have a result, and their places if not all."""
        indices = None

        def keep(wanted: Array) -> int:
            nonlocal arrays, indices
            indices = np.flatnonzero(wanted) if indices is None else indices[wanted]
            arrays = [array[wanted] for array in arrays]
            return len(wanted) - len(indices)

        if self.claim.where:
            wanted = np.asarray(outside.watched(self.claim.where)(*typed(arrays, self.inputs)))
            if wanted.dtype != bool or wanted.shape != arrays[0].shape[:1]:
                gave = f"{wanted.dtype} of the shape {wanted.shape}"
                raise UsageTypeError(f"where must give a bool for each case, not {gave}")
            tally.filtered += keep(wanted)
        for side in (self.subject, self.reference):
            undefined = side.undefined(_recast(arrays, side.inputs)) if len(arrays[0]) else None
            if undefined is not None:
                tally.undefined += keep(~undefined)
        return arrays, indices

    def _judged(self, actual: list[Array], expected: list[Array]) -> tuple[Array, Array]:
        """Which cases are wrong in each result, and the greatest error of each case."""
        count = len(actual[0])
        wrong, ulps = np.zeros((len(actual), count), bool), np.zeros(count, np.uint64)
        for row, ours, theirs, port in zip(wrong, actual, expected, self.outputs, strict=True):
            differ = np.flatnonzero((ours != theirs).reshape(count, -1).any(1))
            ours, theirs = (side.reshape(count, -1)[differ] for side in (ours, theirs))
            elements, distances = judge(self.compare, port.dtype, ours, theirs)
            row[differ] = elements.any(1)
            ulps[differ] = np.maximum(ulps[differ], distances.max(1, initial=0))
        return wrong, ulps

    def _failure(
        self, source: int, index: int, inputs: tuple[Value, ...], actual: Value, expected: Value
    ) -> Failure:
        ports = zip(self.subject.inputs, inputs, strict=True)
        arguments = [replace(value, type=port.type) for port, value in ports]
        return Failure(
            source=source,
            index=index,
            inputs=inputs,
            actual=actual,
            expected=expected,
            cause=explain(inputs, actual, expected),
            python=self.claim.variant.reproduction(self.claim.setting, arguments),
        )


def _unsteady(ours: Array, theirs: Array) -> str | None:
    """The cause of a failure, if the trials of its case differ among themselves."""
    for whose, trials in (("the result", ours), ("the reference", theirs)):
        if (trials != trials[:1]).any():
            return f"{whose} {UNSET}"
    is_by_lane = [bool((trials != trials[:, :1]).any()) for trials in (ours, theirs)]
    if any(is_by_lane) and not all(is_by_lane):
        return f"{'the result' if is_by_lane[0] else 'the reference'} {BY_LANE}"
    return None


def _record_errors(tally: Tally, ulps: Array, first: Array, port: Port) -> None:
    """How many errors lie between successive powers of two, and the worst by first argument."""
    inexact, dtype = np.flatnonzero(ulps), port.dtype
    powers = np.uint64(1) << np.arange(64, dtype=np.uint64)
    buckets = np.bincount(np.searchsorted(powers, ulps[inexact], "right") - 1)
    tally.ulp_counts = {1 << n: count for n, count in enumerate(buckets.tolist()) if count}

    shift = max(dtype.width - _BIN_BITS, 0)
    worst = np.zeros(1 << _BIN_BITS, np.uint64)
    np.maximum.at(worst, first.reshape(len(ulps), -1)[inexact, 0] >> shift, ulps[inexact])
    bins = np.flatnonzero(worst)
    starts = dtype.reals(bins.astype(dtype.bits) << shift)
    # A range that starts at zero is named by its next value, so that it has a logarithm.
    starts = np.where(starts == 0, dtype.reals(np.ones(1, dtype.bits)), starts)
    for start, value in zip(starts.tolist(), worst[bins].tolist(), strict=True):
        tally.worst_by_input[repr(start)] = max(value, tally.worst_by_input.get(repr(start), 0))
