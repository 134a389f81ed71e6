"""Tells a load that waits for a flag from one that reads data."""

from __future__ import annotations

from wavesim.compiler.code import Code
from wavesim.compiler.steps import Step
from wavesim.errors import WavesimError
from wavesim.isa.instruction import EXEC
from wavesim.observers.checks.counters import usage_of
from wavesim.observers.checks.registers import VECTORS, register_set

_LONGEST_SPIN = 16  # instructions


def spins(code: Code, step: Step, pc: int) -> bool:
    """Whether a load is all the memory work of a short loop that keeps reading one address.

    An atomic load from LDS has no mark of its own, so this is how a flag there is told from data.
    """
    ahead = _straight(code, step, pc, step.mode)
    end, last = ahead[-1]
    start = end + min(last.flow.targets or (0,))
    if not (last.traits.event == "jump" and code.base <= start <= pc):
        return False
    loop = _straight(code, step, start, last.next_mode)
    # An acquire's cache invalidation counts on a counter, but touches no memory.
    accesses = sum(bool(usage_of(other).queues) for _, other in loop if not other.idle)
    if loop[-1][0] != end or accesses > 1:
        return False
    written = varying = 0
    for _, other in loop:
        written |= _written(other)
    for _, other in loop:
        if other is step or _read(other) & written:
            varying |= _written(other)
    sources = (o for o in step.instruction.operands if o.role not in ("vdst", "sdst"))
    return not any(register_set(operand, code.target) & varying for operand in sources)


def _read(step: Step) -> int:
    """Without EXEC and SCC, which only steer the loop."""
    reads = step.flow.reads
    return reads.in_active_lanes << VECTORS | reads.scalars & (1 << EXEC) - 1


def _written(step: Step) -> int:
    return step.flow.scalars_written | step.flow.vectors_written << VECTORS


def _straight(code: Code, like: Step, pc: int, mode: int) -> list[tuple[int, Step]]:
    steps: list[tuple[int, Step]] = []
    while len(steps) < _LONGEST_SPIN and not (steps and steps[-1][1].traits.ends_block):
        try:
            steps.append((pc, like.compiler.step(code.data, pc - code.base, mode)))
        except WavesimError:
            break
        pc, mode = pc + steps[-1][1].size, steps[-1][1].next_mode
    return steps or [(pc, like)]
