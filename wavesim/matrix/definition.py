"""A matrix: which cells it has, and running them all."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from wavesim import limits
from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa.mode import Mode
from wavesim.isa.targets import DEFAULT_ARCH
from wavesim.matrix import runner
from wavesim.matrix.cells import Cell
from wavesim.matrix.checking import Claim
from wavesim.matrix.comparison import Compare
from wavesim.matrix.datatypes import comma
from wavesim.matrix.functions import PythonSubject
from wavesim.matrix.inputs import DEFAULT_INPUTS, Inputs
from wavesim.matrix.options import several, targets, text
from wavesim.matrix.references import as_reference
from wavesim.matrix.report import Report
from wavesim.matrix.signatures import Signature, label
from wavesim.matrix.subjects import Setting, Subject, Variant, as_subject, variants
from wavesim.matrix.work import Plan
from wavesim.observers.checks.session import chosen_kinds
from wavesim.runtime.interactive.function import Op
from wavesim.support.files import FilePath
from wavesim.support.host_floats import check_host_floats
from wavesim.support.options import one_of, whole
from wavesim.support.progress import Progress, check_progress

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")


class _Unnamed(str):
    """The default target, which gives way to a subject's own, as one that was named does not."""


_UNNAMED_ARCH = _Unnamed(DEFAULT_ARCH)


class Matrix:
    """Subjects x dtypes x targets x MODEs, each checked on the inputs against a reference.

    A subject is an instruction (a mnemonic, a glob, an `Op` or a whole line, perhaps with `{dtype}`
    in it), a `Snippet`, an `Expression`, a `KernelTemplate`, `IR` or a function of arrays. A
    reference is a NumPy function, another subject, an `Exact` operation, an `OtherTarget` or a
    manual; plain instructions have a built-in one. `compare` may be a dictionary by dtype. `where`
    takes the arguments' arrays and says which cases to keep. `check` is as for `Kernel.launch`.
    Cases that C leaves `undefined` are left out ("skip") or "fail". Matrices add with `+`.
    """

    def __init__(
        self,
        subjects: object,
        *,
        reference: object = None,
        dtypes: object = None,
        archs: str | Iterable[str] = _UNNAMED_ARCH,
        wave_size: int | None = None,
        modes: int | Iterable[int | None] | None = None,
        inputs: Inputs | Iterable[Inputs] = DEFAULT_INPUTS,
        compare: Compare | Mapping[Any, Compare] | None = None,
        where: Callable[..., Any] | None = None,
        check: str | Iterable[str] | None = None,
        undefined: str = "skip",
        name: str | None = None,
    ) -> None:
        chosen = list(map(_subject, several("subjects", subjects)))
        against, sources = as_reference(reference), _sources(inputs)
        compare_for, checks = _comparisons(compare), tuple(sorted(chosen_kinds(check)))
        if where is not None and not callable(where):
            raise UsageTypeError(f"where must be a function of the arguments, not {where!r}")
        one_of("undefined", undefined, ("skip", "fail"))
        labels = None if dtypes is None else _distinct(map(label, several("dtypes", dtypes)))
        words = _distinct(x if x is None else int(Mode(x)) for x in several("modes", modes))
        named = None if isinstance(archs, _Unnamed) else _settings(archs, wave_size)
        title = "matrix" if name is None else text("name", name)
        expanded = (
            pair
            for subject in chosen
            for pair in _expanded(subject, labels, named or _at_home(subject, wave_size))
        )
        under = cache(lambda plain: [replace(plain, mode=mode, check=checks) for mode in words])
        fails = undefined == "fail"
        cells = (
            Cell(
                Claim(variant, setting, against, compare_for(variant.dtype), where, fails), sources
            )
            for variant, plain in _within_limit(expanded, len(words))
            for setting in under(plain)
        )
        self._cells, self._name = tuple(cells), title
        if fails and (
            blind := [x.subject for x in self._cells if x._claim.variant.hides_undefined]
        ):
            hint = "undefined='fail' is for an Expression or a KernelTemplate"
            raise UsageError(f"nothing can tell which cases of {blind[0]} are undefined", hint=hint)

    @classmethod
    def _of(cls, cells: Iterable[Cell], name: str) -> Matrix:
        matrix = cls.__new__(cls)
        matrix._cells, matrix._name = _within_limit(cells), name
        return matrix

    @property
    def name(self) -> str:
        """The title of its reports."""
        return self._name

    @property
    def cells(self) -> tuple[Cell, ...]:
        """In the order of the report. They suit `pytest.mark.parametrize(..., ids=str)`."""
        return self._cells

    def __repr__(self) -> str:
        return f"<Matrix {self.name!r} of {len(self.cells):,} cells>"

    def __add__(self, other: Matrix) -> Matrix:
        if not isinstance(other, Matrix):
            return NotImplemented
        return joined([self, other], " + ".join(_distinct([self.name, other.name])))

    def select(self, *patterns: str) -> Matrix:
        """The cells whose subject, dtype or id is one of the patterns, or matches it as a glob."""
        kept = set[Cell]()
        for pattern in several("patterns", patterns):
            text("a pattern", pattern)
            if not (found := {cell for cell in self.cells if _matches(cell, pattern)}):
                hint = f"ids look like {self.cells[0].id}"
                raise UsageError(f"no cell of {self.name} matches {pattern!r}", hint=hint)
            kept |= found
        return self._of((cell for cell in self.cells if cell in kept), self.name)

    def run(
        self,
        *,
        workers: int | None = None,
        executor: Executor | Client | None = None,
        checkpoint: FilePath | None = None,
        progress: Progress = None,
    ) -> Report:
        """Run every cell. Long runs use all cores, or `workers` processes, or any `executor`.

        A `checkpoint` file records finished work, which a later run then skips. `progress` is
        True or False for a bar (by default, in a terminal or a notebook), or a function of
        `(done, total)`.
        """
        workers = None if workers is None else whole("workers", workers, 1)
        if executor is not None and not hasattr(executor, "submit"):
            kinds = "a concurrent.futures one or a Dask Client"
            raise UsageTypeError(f"executor must be {kinds}, not {executor!r}")
        if checkpoint is not None and not isinstance(checkpoint, str | os.PathLike):
            raise UsageTypeError(f"checkpoint must be the name of a file, not {checkpoint!r}")
        check_progress(progress)
        check_host_floats()
        plans = [Plan(n, cell._claim, cell._inputs) for n, cell in enumerate(self.cells)]
        tallies = runner.run(plans, workers, executor, checkpoint, progress)
        return Report(name=self.name, results=tuple(map(Cell._result, self.cells, tallies)))


def joined(matrices: Iterable[Matrix], name: str) -> Matrix:
    return Matrix._of((cell for matrix in matrices for cell in matrix.cells), name)


def _within_limit(items: Iterable[T], cells_each: int = 1) -> tuple[T, ...]:
    most = limits.MATRIX_CELLS // cells_each
    if len(taken := tuple(islice(items, most + 1))) > most:
        raise UsageError(f"the matrix is over the limit of {limits.MATRIX_CELLS:,} cells")
    return taken


def _distinct(items: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(items))


def _matches(cell: Cell, pattern: str) -> bool:
    return any(x == pattern or fnmatchcase(x, pattern) for x in (cell.subject, cell.dtype, cell.id))


def _subject(subject: object) -> Subject:
    if callable(subject) and not isinstance(subject, Subject | Op | type):
        return PythonSubject(subject)
    return as_subject(subject)


def _comparison(compare: object) -> Compare:
    if not isinstance(compare, Compare):
        raise UsageTypeError(f"compare must be a wavesim.matrix.Compare, not {compare!r}")
    return compare


def _comparisons(compare: object) -> Callable[[str], Compare | None]:
    """A cell takes the entry for its item of `dtypes`, or else that for its result's dtype."""
    if not isinstance(compare, Mapping):
        only = None if compare is None else _comparison(compare)
        return lambda dtype: only
    table = {label(key): _comparison(value) for key, value in compare.items()}

    @cache
    def of(dtype: str) -> Compare | None:
        if dtype in table or not dtype:
            return table.get(dtype)
        signature = Signature.of(dtype)
        return table.get((signature.results or signature.arguments)[0].name)

    return of


def _at_home(subject: Subject, wave_size: int | None) -> list[Setting]:
    home = subject._home() or Setting(DEFAULT_ARCH)
    return _settings(home.arch, home.wave_size if wave_size is None else wave_size)


def _sources(inputs: object) -> tuple[Inputs, ...]:
    sources = several("inputs", inputs)
    if not all(isinstance(source, Inputs) for source in sources):
        hint = "for your own cases, write Arrays(a, b)"
        raise UsageTypeError(
            "inputs must be Edges(), Random(), Exhaustive() or Arrays()", hint=hint
        )
    return sources


def _settings(archs: object, wave_size: int | None) -> list[Setting]:
    found = targets(archs)
    return [Setting(x.arch, None if wave_size is None else x.wave_size(wave_size)) for x in found]


def _expanded(
    subject: Subject, dtypes: Sequence[str] | None, settings: Sequence[Setting]
) -> Iterator[tuple[Variant, Setting]]:
    found = [(variant, x) for x in settings for variant in variants(subject, dtypes, x)]
    if not found:
        name = getattr(subject, "name", None) or subject
        among = f" with the dtypes {comma(dtypes)}" if dtypes else ""
        raise UsageError(f"nothing on {comma(x.arch for x in settings)} matches {name}{among}")
    return iter(found)
