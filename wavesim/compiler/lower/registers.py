"""The registers of straight-line code, as nodes of its graph."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple

from wavesim.isa.instruction import EXEC, NULL
from wavesim.isa.registers import SCC
from wavesim.pcode.graph import Graph
from wavesim.pcode.nodes import PER_LANE, PER_WAVE, SCALAR, UNIFORM, VECTOR, Node, Ops, RegisterId


class Pending(NamedTuple):
    """A vector register holds `value` in the lanes of `mask`, and `base` in the others."""

    value: Node
    mask: Node
    base: Node


class Live(NamedTuple):
    """Sets of bits: the registers whose values may yet be read."""

    scalars: int
    in_active_lanes: int
    in_any_lane: int

    def union(self, other: Live) -> Live:
        return Live(self[0] | other[0], self[1] | other[1], self[2] | other[2])


EVERYTHING, NOTHING = Live(-1, -1, -1), Live(0, 0, 0)


def _is_within(lanes: Node, mask: Node, depth: int = 4) -> bool:
    if lanes is mask:
        return True
    terms = lanes.args if lanes.op is Ops.AND and depth else ()
    return any(_is_within(term, mask, depth - 1) for term in terms)


class Registers:
    """`arrays` has the scalar registers in which the waves may differ on entry.

    Writes under one EXEC are blended once, when EXEC gains lanes or the code ends. Until then a
    lane that is active cannot tell, so only an `exact` read pays for the blend.
    """

    def __init__(self, graph: Graph, arrays: Container[int]) -> None:
        self.graph, self.arrays = graph, arrays
        self.scalars: dict[int, Node] = {}
        self.vectors: dict[int, Pending] = {}
        self.scalars_read: set[int] = set()

    def scalar_input(self, index: int) -> Node:
        spread = PER_WAVE if index in self.arrays else UNIFORM
        return self.graph.input(RegisterId(SCALAR, index), 1 if index == SCC else 32, spread)

    def vector_input(self, index: int) -> Node:
        return self.graph.input(RegisterId(VECTOR, index), 32, PER_LANE)

    def exec_input(self) -> Node:
        words = range(self.graph.wave_size // 32)
        return self.graph.concat([self.scalar_input(EXEC + i) for i in words])

    def scalar(self, index: int, count: int = 1) -> Node:
        if index == NULL:
            return self.graph.const(0, 32 * count)
        if count > 1:
            return self.graph.concat([self.scalar(index + i) for i in range(count)])
        if index in self.scalars:
            return self.scalars[index]
        self.scalars_read.add(index)
        return self.scalar_input(index)

    def set_scalar(self, index: int, value: Node) -> None:
        if index != NULL:
            self.scalars.update(
                enumerate((value,) if index == SCC else self.graph.words(value), index)
            )

    def exec(self) -> Node:
        return self.scalar(EXEC, self.graph.wave_size // 32)

    def exec_is_within(self, mask: Node) -> bool:
        """True only if every lane that is active now is one of `mask`."""
        now, words = self.exec(), self.graph.words
        return _is_within(now, mask) or all(map(_is_within, words(now), words(mask)))

    def active(self, mask: Node) -> Node:
        return self.graph.node(Ops.ACTIVE, mask.width, self.graph.words(mask), PER_LANE)

    def vector(self, index: int, exact: bool) -> Node:
        pending = self.vectors.get(index)
        if pending is None:
            return self.vector_input(index)
        value, mask, base = pending
        if mask.is_const(-1) or value is base or (not exact and self.exec_is_within(mask)):
            return value
        return self.graph.node(Ops.BLEND, 32, (self.active(mask), value, base))

    def set_vector(self, index: int, value: Node, mask: Node) -> None:
        old = self.vectors.get(index)
        base = old.base if old and old.mask is mask else self.vector(index, exact=True)
        self.vectors[index] = Pending(value, mask, base)

    def outputs(self, live: Live = EVERYTHING) -> Iterator[tuple[RegisterId, Node]]:
        """Where the generated code stores each value that changed and is live."""
        for index, node in self.scalars.items():
            if live.scalars >> index & 1 and node is not self.scalar_input(index):
                yield RegisterId(SCALAR, index), node
        for index in self.vectors:
            if (live.in_active_lanes | live.in_any_lane) >> index & 1:
                exact = bool((live.in_any_lane >> index) & 1)
                yield RegisterId(VECTOR, index), self.vector(index, exact)
