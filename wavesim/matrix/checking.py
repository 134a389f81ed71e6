"""Runs cases through a subject and its reference, and counts what differs."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from wavesim.errors import UsageError, UsageTypeError, WavesimError
from wavesim.matrix import accuracy, noise, outside
from wavesim.matrix.accuracy import Wide
from wavesim.matrix.causes import explain
from wavesim.matrix.comparison import Compare, judge, needs_wider
from wavesim.matrix.datatypes import Array, Port, Value, repacked
from wavesim.matrix.inputs import CHUNK, Inputs
from wavesim.matrix.references import Computed, NumPy, Reference, build_reference, typed
from wavesim.matrix.subjects import BY_LANE, UNSET, Function, Setting, Variant
from wavesim.matrix.tally import FAILURES, Failure, Tally, Worst
from wavesim.support import approximations
from wavesim.support.host_floats import host_floats

_UNDEFINED = "C leaves this undefined: an overflow, a shift too far, or a division by zero"
_BIN_BITS = 8  # the top bits of the first argument, by which errors are plotted


@dataclass(frozen=True)
class Claim:
    """That a variant agrees with a reference: a cell, without its inputs."""

    variant: Variant
    setting: Setting
    reference: Reference
    compare: Compare | None
    where: Callable[..., Any] | None
    undefined_fails: bool = False

    @property
    def runs_python(self) -> bool:
        """Of the user's own."""
        in_python = isinstance(self.reference, NumPy) or self.variant.runs_python
        return in_python or self.where is not None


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
        tally.compilers = frozenset(filter(None, [claim.variant.compiler_version(claim.setting)]))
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


class _Round(NamedTuple):
    """For each result, the trials of both sides, and its true values."""

    ours: list[Array]
    theirs: list[Array]
    true: list[Wide | None]


@dataclass
class _Verdict:
    actual: list[Array]  # of each result, in each case's worst trial
    expected: list[Array]
    wrong: Array  # by result and case
    ulps: Array  # the most of each case, from the rounded reference
    errors: Array | None  # and from the true values

    def merged(self, other: _Verdict, cases: Array) -> _Verdict:
        """With the other's findings in some cases."""

        def chosen(old: Array, new: Array) -> Array:
            return np.where(cases, new.T, old.T).T

        return _Verdict(
            list(map(chosen, self.actual, other.actual)),
            list(map(chosen, self.expected, other.expected)),
            self.wrong | other.wrong & cases,
            chosen(self.ulps, other.ulps),
            _greater(self.errors, other.errors),
        )


def _greater(old: Array | None, new: Array | None) -> Array | None:
    return new if old is None or new is None else np.maximum(old, new)


def _by_case(elements: Array) -> Array:
    """The greatest of each row. NumPy is slow to reduce rows of one."""
    return elements[:, 0] if elements.shape[1] == 1 else elements.max(1)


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
        verdict = self._verdict(rounds[0])
        shuffled: Any = np.zeros(len(arrays[0]), bool)  # the cases that are wrong only if shuffled
        for later in map(self._verdict, rounds[1:]):
            shuffled = later.wrong.any(0) & ~verdict.wrong.any(0)
            verdict = verdict.merged(later, shuffled)
        undefined = np.zeros(len(arrays[0]), bool)
        if self.claim.undefined_fails:
            for side in (self.subject, self.reference):
                if (marked := side.undefined(self._arguments(arrays, side))) is not None:
                    undefined |= marked
            verdict.wrong[0] |= undefined
            tally.undefined += int(undefined.sum())

        def case_of(case: int) -> tuple[int, tuple[Value, ...]]:
            inputs = tuple(p.value(a[case]) for p, a in zip(self.inputs, arrays, strict=True))
            return position[1] + int(case if indices is None else indices[case]), inputs

        bad = np.flatnonzero(verdict.wrong.any(0))
        found = Tally(mismatches=len(bad), worst_ulp=int(verdict.ulps.max()))
        if found.worst_ulp:
            _record_errors(found, verdict.ulps, arrays[0], self.inputs[0])
        if verdict.errors is not None:
            index, inputs = case_of(case := int(verdict.errors.argmax()))
            error = float(verdict.errors[case])
            found.worst = Worst(error=error, source=position[0], index=index, inputs=inputs)
        for case in bad[: FAILURES - len(tally.failures)]:
            output, trials = int(verdict.wrong[:, case].argmax()), rounds[int(shuffled[case])]
            sides = verdict.actual, verdict.expected
            actual, expected = (self.outputs[output].value(x[output][case]) for x in sides)
            failure = self._failure(position[0], *case_of(case), actual, expected)
            cause = _unsteady(trials.ours[output][:, :, case], trials.theirs[output][:, :, case])
            if shuffled[case] and not cause:
                cause = f"the result or the reference {BY_LANE}"
            if not cause and self.compare.max_error is not None and verdict.errors is not None:
                cause = _too_far(failure, float(verdict.errors[case]), self.compare.max_error)
            cause = _UNDEFINED if undefined[case] else cause
            found.failures.append(replace(failure, cause=cause or failure.cause))
        tally.add(found)

    def _rounds(self, arrays: list[Array]) -> list[_Round]:
        """The trials of both sides, and those with shuffled cases if that changes any.

        Cases in counting order agree in most of their bits with the rest of their wave. Both sides
        are shuffled alike, since they may cross lanes on purpose.
        """
        sides = self.subject, self.reference
        ours = self.subject.trials(self._arguments(arrays, self.subject))
        theirs, true = self._expected(arrays)
        first = _Round(self._results(ours, self.subject), theirs, true)
        if not any(side.sees_lanes for side in sides):
            return [first]
        order, back = noise.shuffle(len(arrays[0]))
        mixed = [x.take(order, 0) for x in arrays]

        @cache
        def again(side: Function) -> list[Array]:
            results = self._results(side.retrials(self._arguments(mixed, side)), side)
            return [result.take(back, 2) for result in results]

        for side, results in zip(sides, (first.ours, first.theirs), strict=True):
            pairs = zip(results, again(side), strict=True) if side.sees_lanes else ()
            if any((old[:1] != new).any() for old, new in pairs):
                true = self._expected(mixed)[1] if any(true) else true
                true = [wide and wide.each(lambda x: x.take(back, 0)) for wide in true]
                return [first, _Round(again(self.subject), again(self.reference), true)]
        return [first]

    def _arguments(self, arrays: Sequence[Array], side: Function) -> list[Array]:
        triples = zip(arrays, self.inputs, side.inputs, strict=True)
        return [new.recast(repacked(array, old, new)) for array, old, new in triples]

    def _results(self, trials: Sequence[Array], side: Function) -> list[Array]:
        return [repacked(*each) for each in zip(trials, side.outputs, self.outputs, strict=True)]

    def _expected(self, arrays: Sequence[Array]) -> tuple[list[Array], list[Wide | None]]:
        """The reference's trials, and the true values of those results that have them."""
        arguments, true = self._arguments(arrays, self.reference), list[Wide | None]()
        if isinstance(self.reference, Computed):
            results = self.reference.rounded(arguments)
        else:
            results = [(trials, None) for trials in self.reference.trials(arguments)]
        for (_, rounded), ours, theirs in zip(
            results, self.outputs, self.reference.outputs, strict=True
        ):
            is_wanted = rounded and (self.compare._is_tolerant or not rounded.is_costly)
            true.append(
                rounded.true() if rounded and is_wanted and ours.type == theirs.type else None
            )
            if self.compare.max_error is not None and ours.dtype.is_float and not true[-1]:
                raise needs_wider(ours.dtype)
        return self._results([trials for trials, _ in results], self.reference), true

    def _verdict(self, trials: _Round) -> _Verdict:
        count = trials.ours[0].shape[2]
        wrong, ulps = np.zeros((len(self.outputs), count), bool), np.zeros(count, np.uint64)
        verdict = _Verdict([], [], wrong, ulps, None)
        for row, port, ours, theirs, true in zip(wrong, self.outputs, *trials, strict=True):
            true = true and true.each(lambda x: x.reshape(count, -1))
            ours, theirs, errors = self._worst_pair(port, ours, theirs, true)
            verdict.actual.append(port.recast(ours))
            verdict.expected.append(port.recast(theirs))
            suspect = ours != theirs
            if errors is not None:
                verdict.errors = _greater(verdict.errors, _by_case(errors))
                if self.compare.max_error is not None:
                    suspect |= errors > self.compare.max_error
            if len(cases := np.flatnonzero(_by_case(suspect))):
                errors = None if errors is None else errors[cases]
                elements, steps = judge(
                    self.compare, port.dtype, ours[cases], theirs[cases], errors
                )
                row[cases] = _by_case(elements)
                ulps[cases] = np.maximum(ulps[cases], _by_case(steps))
        return verdict

    def _worst_pair(
        self, port: Port, ours: Array, theirs: Array, true: Wide | None
    ) -> tuple[Array, Array, Array | None]:
        """Of each case's trials, with their greatest errors, all as (cases, elements).

        Every fill must agree with every other, lane by lane.
        """
        count = ours.shape[2]
        if all(x.shape[:2] == (1, 1) or (x == x[:1, :1]).all() for x in (ours, theirs)):
            ours, theirs = (port.recast(x[0, 0]).reshape(count, -1) for x in (ours, theirs))
            return ours, theirs, accuracy.errors(port.dtype, ours, true) if true else None
        lanes = np.arange(max(ours.shape[1], theirs.shape[1]))
        ours, theirs = (
            port.recast(x.take(lanes, axis=1, mode="clip")).reshape(len(x), len(lanes), count, -1)
            for x in (ours, theirs)
        )
        ours, theirs = (
            x.reshape(-1, count, port.count or 1)
            for x in np.broadcast_arrays(ours[:, None], theirs[None])
        )
        errors = accuracy.errors(port.dtype, ours, true) if true else None
        elements, ulps = judge(self.compare, port.dtype, ours, theirs, errors)
        wrong = elements.any(2)
        worst = np.where(wrong.any(0), wrong.argmax(0), ulps.max(2).argmax(0)), np.arange(count)
        return ours[worst], theirs[worst], None if errors is None else errors.max(0)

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
        for side in () if self.claim.undefined_fails else (self.subject, self.reference):
            undefined = side.undefined(self._arguments(arrays, side)) if len(arrays[0]) else None
            if undefined is not None:
                tally.undefined += keep(~undefined)
        return arrays, indices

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


def _too_far(failure: Failure, error: float, bound: float) -> str | None:
    if not bound < error < np.inf:
        return None
    found = f"{accuracy.spelt(error)} ULP from the true value"
    if failure.actual.bits == failure.expected.bits:
        return f"{found}, although it is the reference's own rounding of that"
    return f"{found}; against its rounding, {failure.cause}"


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
    inexact, dtype = np.flatnonzero(ulps != 0), port.dtype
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
