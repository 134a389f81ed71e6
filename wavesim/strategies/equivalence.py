"""Whether two snippets leave the same values in some registers, as a peephole rule needs."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from hypothesis import Phase, find, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample

from wavesim.errors import UsageError
from wavesim.isa.instruction import Register
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.matrix import noise
from wavesim.matrix.comparison import Compare
from wavesim.matrix.datatypes import Value
from wavesim.matrix.options import step_limit
from wavesim.matrix.registers import TypedRegister, place, places
from wavesim.runtime.interactive.wave import Wave
from wavesim.strategies.assertions import differences
from wavesim.strategies.states import WaveState, states_of
from wavesim.support.options import whole
from wavesim.toolchain.asm.program import Program, assemble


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
    with bits, as are VCC, SCC, M0 and whatever else they read. `exec` and `mode` are as for
    `wave_states`.
    """
    __tracebackhide__ = True
    programs = [assemble(x, arch=arch, wave_size=wave_size) for x in (original, replacement)]
    results, sources = places("outputs", outputs), places("inputs", inputs)
    used = noise.footprint(programs[0]) | noise.footprint(programs[1])
    _refuse_idle(used, results, arch)
    states = states_of(
        [*_others(programs, sources, results), *sources], arch, wave_size, exec, mode
    )
    names = {source.port.name for source in sources}

    def account(state: WaveState) -> str:
        return account_with(state, inverted=False) or account_with(state, inverted=True)

    def account_with(state: WaveState, *, inverted: bool) -> str:
        before, after = (_over_noise(state, used, inverted) for _ in programs)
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


def _refuse_idle(used: noise.Footprint, results: Sequence[TypedRegister], arch: str) -> None:
    """With a slip in the name of its output, any rule would hold."""
    if not results:
        raise UsageError("outputs is empty, so there would be nothing to check")
    idle = [x for x in results if not noise.Registers.of([x], find_target(arch)) & used.writes]
    # A special register may be listed to show that it is spared, but not alone.
    if len(idle) == len(results) or (idle := [x for x in idle if x.file in ("v", "a", "s")]):
        names = ", ".join(result.port.name for result in idle)
        raise UsageError(f"neither snippet writes {names}, so there would be nothing to check")


def _over_noise(state: WaveState, used: noise.Footprint, inverted: bool) -> Wave:
    """A wave in the state, with noise in what was not drawn: memory, and unnamed registers."""
    wave = Wave(arch=state.arch, wave_size=state.wave_size)
    drawn = b"".join(bits.tobytes() for bits in state._contents.values())
    seeds = np.arange(state.wave_size, dtype=np.uint32)[None] + np.uint32(zlib.crc32(drawn))
    noise.fill(wave, used, noise.Registers(), seeds, inverted=inverted)
    state._put_in(wave)
    return wave


def _others(
    programs: Sequence[Program], sources: Sequence[TypedRegister], results: Sequence[TypedRegister]
) -> Iterator[TypedRegister]:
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
