"""Whether one snippet may replace another: proved by a solver, refuted, or only searched."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from wavesim import limits
from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa.mode import Mode
from wavesim.isa.targets import DEFAULT_ARCH
from wavesim.matrix.comparison import Compare
from wavesim.matrix.options import several
from wavesim.matrix.registers import places
from wavesim.numerics.mode import DX10_CLAMP, FP16_OVFL, IEEE, KEEP_DENORMALS, ROUNDING
from wavesim.runtime.interactive.wave import Wave
from wavesim.runtime.verdict import Verdict
from wavesim.strategies.counterexample import Counterexample, Refuted
from wavesim.strategies.rule import Rule
from wavesim.strategies.search import Search
from wavesim.strategies.solver.claims import NotCovered
from wavesim.strategies.solver.prover import Prover
from wavesim.strategies.solver.questions import EXHAUSTED
from wavesim.strategies.trials import States
from wavesim.support import approximations
from wavesim.support.options import whole
from wavesim.toolchain.asm.program import assemble

_BEFORE_SEARCH = 16  # the budget is divided by this at first, since a search refutes sooner

Registers = Mapping[str, object] | Sequence[str]
Choices = int | Sequence[int] | st.SearchStrategy[int] | None


def assert_equivalent(
    original: str,
    replacement: str,
    *,
    outputs: Registers | None = None,
    inputs: Registers = (),
    arch: str = DEFAULT_ARCH,
    wave_size: int | None = None,
    exec: Choices = None,
    mode: Choices = None,
    compare: Compare | None = None,
    max_examples: int | None = None,
    assume: str | None = None,
    require_proof: bool = False,
) -> Verdict:
    """Prove that two snippets agree from every state, or raise with a simple one where they differ.

    What is not proved is searched, and the verdict says why; `require_proof` makes that a failure.
    EXEC, memory and `outputs` are compared; by default, every register that either snippet writes.
    `inputs` gives registers their types. `assume` is assembly that sets VCC in the lanes for which
    the rule is claimed. `exec` and `mode` are each a value, a list or a strategy; by default any
    EXEC, and the target's MODE. `max_examples` is by default that of the Hypothesis profile.
    """
    __tracebackhide__ = True
    if not isinstance(require_proof, bool):
        raise UsageTypeError(f"require_proof must be True or False, not {require_proof!r}")
    examples = settings().max_examples if max_examples is None else max_examples
    examples = whole("max_examples", examples, 1)
    first = assemble(original, arch=arch, wave_size=wave_size)
    blank = Wave(arch=arch, wave_size=first.wave_size)
    rule = Rule(
        first,
        assemble(replacement, arch=arch, wave_size=first.wave_size),
        None if assume is None else assemble(assume, arch=arch, wave_size=first.wave_size),
        places("inputs", inputs),
        None if outputs is None else places("outputs", outputs),
        Compare() if compare is None else compare,
        None if exec is None else _choices(blank, "exec", exec, examples),
        _choices(blank, "mode", blank.mode if mode is None else mode, examples),
        mode if isinstance(mode, st.SearchStrategy) else None,
    )
    with approximations.gathered() as approximate:
        search = Search(rule, _drawn(st.integers(0, 2**64), 4)[-1])
        _fail_at(search.glance())
        attempt = partial(_why_not_proved, rule, search, isinstance(exec, st.SearchStrategy))
        reason = attempt(limits.PROOF_STEPS // _BEFORE_SEARCH)
        if reason or not search.example:
            _fail_at(search.run(max(limits.RULE_CASES, examples * limits.CASES_PER_EXAMPLE)))
        if reason == EXHAUSTED:
            reason = attempt(limits.PROOF_STEPS)
    if not search.example:
        hint = "check it, or write it with instructions that a proof covers"
        raise UsageError("no state was found that meets the assumption", hint=hint)
    verdict = Verdict(
        proved=not reason, cases=search.cases, reason=reason, approximate=frozenset(approximate)
    )
    if require_proof and reason:
        raise AssertionError(str(verdict))
    return verdict


def _drawn(strategy: st.SearchStrategy[Any], count: int) -> list[Any]:
    """The profile decides whether they are the same each time. The simplest comes first."""
    found: list[Any] = []

    @settings(
        max_examples=count,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def draw(value: object) -> None:
        found.append(value)

    draw()
    return found


def _choices(blank: Wave, register: str, given: Any, examples: int) -> tuple[int, ...]:
    """The values for EXEC or MODE, each checked by a wave."""
    if isinstance(given, st.SearchStrategy):
        given = _drawn(given, max(examples, 100))
    elif not isinstance(given, list | tuple | range) or any(isinstance(x, bool) for x in given):
        given = [given]  # a mask may be a bool for each lane
    values = []
    for value in several(register, given):
        setattr(blank, register, Mode(value) if register == "mode" else value)
        values.append(int(getattr(blank, register)))
    return tuple(dict.fromkeys(values))


def _fail_at(state: States | None) -> None:
    __tracebackhide__ = True
    if state is not None:
        found = Counterexample(state)
        if Phase.shrink in settings().phases:
            found.shrink()
        raise Refuted(str(found))


def _why_not_proved(rule: Rule, search: Search, any_exec: bool, steps: int) -> str:
    """Nothing, if it is proved. A strategy may give values that it did not draw."""
    __tracebackhide__ = True
    prover, any_mode = Prover(rule, steps), rule.mode_strategy is not None
    try:
        if not search.example and (example := prover.example()):
            _fail_at(search.attempt(example))
        failing, doubt = prover.refute(rule.modes, rule.masks)
        _fail_at(failing)
        if doubt or not (any_exec or any_mode):
            return doubt
        modes = _float_modes(rule) if any_mode else rule.modes
        failing, doubt = prover.refute(modes, None if any_exec else rule.masks)
    except NotCovered as obstacle:
        return str(obstacle)
    finally:
        approximations.note(prover.graph.approximate)
    if failing:
        state = f"exec {int(failing.masks[0]):#x} in {Mode(int(failing.modes[0]))}"
        return f"it fails with {state}, which was not drawn; give a list in place of a strategy"
    return doubt


def _float_modes(rule: Rule) -> Iterator[int]:
    """The MODEs that were drawn, with every setting of their float fields."""
    flags = [FP16_OVFL, *([IEEE, DX10_CLAMP] if rule.target.ieee_mode_bits else [])]
    fields = ROUNDING | KEEP_DENORMALS
    bases = dict.fromkeys(mode & ~(fields | sum(flags)) for mode in rule.modes)
    return map(sum, product(bases, range(fields + 1), *((0, flag) for flag in flags)))
