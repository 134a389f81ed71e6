"""Whether two snippets leave the same values in some registers, as a peephole rule needs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hypothesis import Phase, find, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample

from wavesim.asm.program import Program, assemble
from wavesim.errors import UsageError
from wavesim.isa.instruction import Register
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.matrix.comparison import Compare
from wavesim.matrix.datatypes import Value
from wavesim.matrix.options import step_limit
from wavesim.matrix.registers import Place, place, places
from wavesim.options import whole
from wavesim.strategies.assertions import differences
from wavesim.strategies.states import WaveState, states_of


def assert_equivalent(
    original: str,
    replacement: str,
    *,
    outputs: Mapping[str, object] | Sequence[str],
    inputs: Mapping[str, object] | Sequence[str] = (),
    arch: str = DEFAULT_ARCH,
    wave_size: int | None = None,
    exec: int | st.SearchStrategy[int] | None = None,
    mode: int | st.SearchStrategy[int] | None = None,
    compare: Compare | None = None,
    max_examples: int = 200,
) -> None:
    """Search for a state from which the snippets differ in `outputs`, and raise with the simplest.

    `inputs` gives registers their types. Every other register that either snippet names is filled
    with bits, as are VCC, SCC and M0. `exec` and `mode` are as for `wave_states`.
    """
    __tracebackhide__ = True
    programs = [assemble(x, arch=arch, wave_size=wave_size) for x in (original, replacement)]
    results, sources = places("outputs", outputs), places("inputs", inputs)
    _refuse_idle(programs, results)
    states = states_of(
        [*_others(programs, sources, results), *sources], arch, wave_size, exec, mode
    )
    names = {source.port.name for source in sources}

    def account(state: WaveState) -> str:
        before, after = state.wave(), state.wave()
        with step_limit() as most:
            for wave, program in zip((before, after), programs, strict=True):
                wave.run(program, max_steps=most)

        def inputs_at(at: tuple[int, ...]) -> list[Value]:
            return [x for x in state._in_lane(at[0]) if x.name in names] if at else []

        for result in results:
            sides = result.read(after), result.read(before)
            if text := differences(result.port, *sides, compare, inputs_at):
                return f"the replacement changes {result.port.name}: {text}\nfrom {state!r}"
        return ""

    search = settings(
        max_examples=whole("max_examples", max_examples, 1),
        phases=[Phase.generate, Phase.shrink],
        database=None,
        deadline=None,
    )
    try:
        simplest = find(states, lambda state: bool(account(state)), settings=search)
    except NoSuchExample:
        return
    raise AssertionError(account(simplest))


def _refuse_idle(programs: Sequence[Program], results: Sequence[Place]) -> None:
    """With a slip in the name of its output, any rule would hold."""
    if not results:
        raise UsageError("outputs is empty, so there would be nothing to check")
    named = {word for program in programs for word in _named(program)}
    if all(result.file in ("v", "a", "s") and not result.words() & named for result in results):
        names = ", ".join(result.port.name for result in results)
        raise UsageError(f"neither snippet names {names}, so there would be nothing to check")


def _others(
    programs: Sequence[Program], sources: Sequence[Place], results: Sequence[Place]
) -> Iterator[Place]:
    """Left at zero, these could make a wrong rule look right."""
    words = {word for program in programs for word in _named(program)}
    words |= {word for result in results for word in result.words()}
    words |= {("vcc", 0), ("scc", 0), ("m0", 0)}
    for source in sources:
        if source.file in ("v", "a", "s") and source.port.width % 32:
            last = place(f"{source.file}{source.first + source.count - 1}")
            yield replace(last, port=replace(last.port, name=f"the rest of {last.port.name}"))
    for file, index in sorted(words - {word for source in sources for word in source.words()}):
        yield place(f"{file}{index}" if len(file) == 1 else file)


def _named(program: Program) -> Iterator[tuple[str, int]]:
    sgprs = find_target(program.arch).sgpr_count
    for instruction in program.instructions.values():
        for half in filter(None, (instruction, instruction.partner)):
            for register in (operand.value for operand in half.operands):
                if isinstance(register, Register) and (
                    register.file != "s" or register.index < sgprs
                ):
                    yield from ((register.file, register.index + i) for i in range(register.count))
