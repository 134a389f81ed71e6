"""Which registers a kernel can still read, so that fused code need not compute the others.

A vector write reaches only active lanes, so it ends a value's life only for reads in those lanes.
A read on the far side of a change that may widen EXEC keeps the register alive all the way back.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from wavesim.compiler.effects import Event
from wavesim.compiler.lower.registers import EVERYTHING, NOTHING, Live
from wavesim.compiler.lower.segment import Segment
from wavesim.isa.instruction import EXEC
from wavesim.pcode.nodes import SCALAR, VECTOR, Const, Input, Node, Ops, signed

_MOST_BLOCKS = 400  # beyond this, compiling unvisited code costs more than it saves
_EXEC_WORDS = 3 << EXEC
_TARGETS_AFTER: dict[Event | None, tuple[()] | None] = {Event.END: (), Event.MODE: None}


class Flow(NamedTuple):
    """What one instruction reads and overwrites, as sets of bits, and where it can go next."""

    reads: Live
    scalars_written: int
    vectors_written: int  # in every active lane
    widens_exec: bool  # or may do so
    targets: tuple[int, ...] | None  # in bytes from itself; None if they are not known

    def live_before(self, after: Live) -> Live:
        scalars, in_active_lanes, in_any_lane = after
        if self.widens_exec:
            in_any_lane |= in_active_lanes
        return self.reads.union(
            Live(
                scalars & ~self.scalars_written,
                in_active_lanes & ~self.vectors_written,
                in_any_lane,
            )
        )


def same_in_each_round(loop: Sequence[Flow], index: int) -> bool:
    """Whether one instruction of a loop reads nothing, but EXEC, that an earlier round wrote."""
    scalars = vectors = 0  # those that may differ from round to round
    for flow in loop:
        scalars, vectors = scalars | flow.scalars_written, vectors | flow.vectors_written
    for flow in loop[: index + 1]:
        read_scalars, read_vectors, _ = flow.reads
        varies = read_scalars & scalars & ~_EXEC_WORDS or read_vectors & vectors
        if not varies:
            scalars, vectors = scalars & ~flow.scalars_written, vectors & ~flow.vectors_written
    return not varies


def _bits(indices: Iterable[int]) -> int:
    return sum([1 << index for index in indices])


def flow_of(segment: Segment) -> Flow:
    """For a segment of one instruction."""
    registers, traits = segment.registers, segment.traits
    inputs = [node.register for node in segment.needed() if isinstance(node, Input)]
    scalars = _bits([number for bank, number in inputs if bank is SCALAR])
    vectors = _bits([number for bank, number in inputs if bank is VECTOR])
    exec_mask = registers.exec_input()
    covered = (index for index, pending in registers.vectors.items() if pending.mask is exec_mask)
    reads = Live(scalars, vectors, vectors if traits.crosses_lanes else 0)
    targets = _TARGETS_AFTER.get(traits.event, (segment.size,))
    return Flow(
        EVERYTHING if traits.alone else reads,
        _bits(registers.scalars),
        _bits(covered),
        bool(_bits(registers.scalars) & _EXEC_WORDS) and not registers.exec_is_within(exec_mask),
        _targets(segment.next_pc) if segment.next_pc else targets,
    )


def _targets(address: Node) -> tuple[int, ...] | None:
    if address.op in (Ops.SELECT, Ops.BRANCH):
        first, second = map(_targets, address.args[1:])
        return None if first is None or second is None else first + second
    if (
        address.op is Ops.ADD
        and address.args[0].op is Ops.PC
        and isinstance(address.args[1], Const)
    ):
        return (signed(address.args[1].value, 64),)
    return (0,) if address.op is Ops.PC else None


# The instructions from an address to the next jump, each with its offset; None if there are none.
Reader = Callable[[int], Sequence[tuple[int, Flow]] | None]


class Liveness:
    """For code whose registers nobody looks at once it has ended or failed."""

    def __init__(self, read: Reader) -> None:
        self._read = read
        self._known: dict[int, Live] = {}

    def after(self, pc: int, flow: Flow) -> Live:
        """What is live when the instruction at `pc` is done."""
        for target in flow.targets or ():
            if pc + target not in self._known:
                self._solve(pc + target)
        return _joined(pc, flow, self._known)

    def _solve(self, start: int) -> None:
        blocks: dict[int, Sequence[tuple[int, Flow]]] = {}
        live, waiting = dict(self._known), [start]
        while waiting:
            pc = waiting.pop()
            if pc not in live:
                block = self._read(pc) if len(live) < _MOST_BLOCKS else None
                live[pc] = NOTHING if block else EVERYTHING
                if block:
                    blocks[pc] = block
                    waiting += [pc + block[-1][0] + target for target in block[-1][1].targets or ()]
        changed = True
        while changed:
            changed = False
            for pc, block in sorted(blocks.items(), reverse=True):
                state = _joined(pc + block[-1][0], block[-1][1], live)
                for _, flow in reversed(block):
                    state = flow.live_before(state)
                changed |= state != live[pc]
                live[pc] = state
        self._known.update(live)  # only now, since another thread may be reading it


def _joined(pc: int, flow: Flow, live: dict[int, Live]) -> Live:
    if flow.targets is None:
        return EVERYTHING
    result = NOTHING
    for target in flow.targets:
        result = result.union(live[pc + target])
    return result
