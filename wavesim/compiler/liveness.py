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
    targets = _TARGETS_AFTER.get(traits.event if traits.ends_block else None, (segment.size,))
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


Start = tuple[int, int]  # an address, and the MODE in which waves get there


class Stretch(NamedTuple):
    """The instructions from a start to the next jump."""

    flows: Sequence[Flow]
    successors: Sequence[Start] | None  # None if they are not known


class Liveness:
    """For code whose registers nobody looks at once it has ended or failed."""

    def __init__(self, read: Callable[[Start], Stretch | None]) -> None:
        self._read = read
        self._known: dict[Start, Live] = {}

    def before(self, starts: Sequence[Start] | None) -> Live:
        """What is live in waves that will go to one of some places, or with None to any."""
        for start in starts or ():
            if start not in self._known:
                self._solve(start)
        return _joined(starts, self._known)

    def _solve(self, first: Start) -> None:
        stretches: dict[Start, Stretch] = {}
        live, waiting = dict(self._known), [first]
        while waiting:
            start = waiting.pop()
            if start not in live:
                stretch = self._read(start) if len(live) < _MOST_BLOCKS else None
                live[start] = NOTHING if stretch else EVERYTHING
                if stretch:
                    stretches[start] = stretch
                    waiting += stretch.successors or ()
        changed = True
        while changed:
            changed = False
            for start, (flows, successors) in sorted(stretches.items(), reverse=True):
                state = _joined(successors, live)
                for flow in reversed(flows):
                    state = flow.live_before(state)
                changed |= state != live[start]
                live[start] = state
        self._known.update(live)  # only now, since another thread may be reading it


def _joined(starts: Sequence[Start] | None, live: dict[Start, Live]) -> Live:
    if starts is None:
        return EVERYTHING
    result = NOTHING
    for start in starts:
        result = result.union(live[start])
    return result
