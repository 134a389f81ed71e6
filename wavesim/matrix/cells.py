"""One cell of a matrix."""

from __future__ import annotations

from dataclasses import dataclass

from wavesim.isa.mode import Mode
from wavesim.isa.targets import find_target
from wavesim.matrix import runner
from wavesim.matrix.checking import Claim
from wavesim.matrix.inputs import Inputs
from wavesim.matrix.results import CellResult, cell_id
from wavesim.matrix.tally import Tally
from wavesim.matrix.work import Plan


@dataclass(frozen=True, repr=False, eq=False)
class Cell:
    """One subject, dtype, build, target and MODE. `str(cell)` is its id."""

    _claim: Claim
    _inputs: tuple[Inputs, ...]

    @property
    def subject(self) -> str:
        """The name of what is tested."""
        return self._claim.variant.name

    @property
    def dtype(self) -> str:
        """A dtype, a pair such as `f32->i8`, or nothing if it could not be told."""
        return self._claim.variant.dtype

    @property
    def level(self) -> str | None:
        """The optimisation level of a compiled subject."""
        return self._claim.variant.level

    @property
    def compiler_name(self) -> str | None:
        """Its item of the subject's `compilers`."""
        return self._claim.variant.compiler

    @property
    def selector(self) -> str | None:
        """Its item of the subject's `selectors`."""
        return self._claim.variant.selector

    @property
    def arch(self) -> str:
        """The target."""
        return self._claim.setting.arch

    @property
    def wave_size(self) -> int:
        """The lanes of a wave."""
        return find_target(self.arch).wave_size(self._claim.setting.wave_size)

    @property
    def mode(self) -> Mode | None:
        """None stands for the target's default, or a kernel's own."""
        mode = self._claim.setting.mode
        return None if mode is None else Mode(mode)

    @property
    def id(self) -> str:
        """Its subject, dtype, level, compiler, selector, target and MODE, joined by slashes."""
        build = self.level, self.compiler_name, self.selector
        return cell_id(self.subject, self.dtype, build, self.arch, self.mode)

    def __str__(self) -> str:
        return self.id

    def __repr__(self) -> str:
        return f"<Cell {self.id}>"

    def run(self) -> CellResult:
        """Run it alone, in this process."""
        plan = Plan(0, self._claim, self._inputs)
        (tally,) = runner.run([plan], workers=1, executor=None, checkpoint=None, progress=False)
        return self._result(tally)

    def check(self) -> CellResult:
        """For a test: gives a result that passes, or raises AssertionError with failing cases."""
        __tracebackhide__ = True
        if not (result := self.run()).ok:
            raise AssertionError(str(result))
        return result

    def _result(self, tally: Tally) -> CellResult:
        error = None if tally.cases else "it has no cases"
        if tally.error:
            *_, error = tally.error
        worst = sorted((float(x), ulps) for x, ulps in tally.worst_by_input.items() if x != "nan")
        return CellResult(
            subject=self.subject,
            dtype=self.dtype,
            level=self.level,
            compiler=" and ".join(sorted(tally.compilers)) or None,
            compiler_name=self.compiler_name,
            selector=self.selector,
            arch=self.arch,
            wave_size=self.wave_size,
            mode=self.mode,
            reference=str(self._claim.reference),
            comparison=tally.comparison,
            cases=tally.cases,
            mismatches=tally.mismatches,
            undefined=tally.undefined,
            undefined_fails=self._claim.undefined_fails,
            filtered=tally.filtered,
            worst_ulp=tally.worst_ulp,
            worst_error=tally.worst.error if tally.worst else None,
            worst_inputs=tally.worst.inputs if tally.worst else (),
            error=error,
            failures=tuple(tally.failures),
            ulp_counts=dict(sorted(tally.ulp_counts.items())),
            worst_by_input=dict(worst),
            approximate=tally.approximate,
            run_again=tuple(sorted(tally.run_again)),
        )
