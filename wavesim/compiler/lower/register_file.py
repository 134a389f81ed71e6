"""Registers by number, for lane operations and relative moves: `VGPR[lane][n]` and `SGPR[n]`."""

from __future__ import annotations

from dataclasses import dataclass, replace

from wavesim.compiler.lower.segment import Segment
from wavesim.errors import PseudocodeError
from wavesim.isa.registers import HARDWARE_REGISTERS
from wavesim.pcode.nodes import PER_LANE, SCALAR, VECTOR, Const, Node, Ops
from wavesim.pcode.types import U32, Type, integer
from wavesim.pcode.values import External, Item, Operators, Value, constant


@dataclass(eq=False, repr=False)
class _File(External):
    """`path` has the indices that were given so far."""

    segment: Segment
    operators: Operators
    count: int  # of the registers that a constant can name
    path: tuple[Node, ...] = ()

    def __post_init__(self) -> None:
        self.graph, self.registers = self.segment.graph, self.segment.registers

    def at(self, position: Item) -> External:
        return replace(self, path=(*self.path, self.operators.cast(position, U32).node))

    def numbers(self, depth: int, width: int) -> list[Node]:
        """The number of each register that `width` bits take."""
        if len(self.path) != depth or self.path[-1].spread == PER_LANE:
            raise PseudocodeError("this is not one register for the whole wave")
        offsets = (self.graph.const(i, 32) for i in range(-(-width // 32)))
        numbers = [self.graph.binary(Ops.ADD, self.path[-1], offset) for offset in offsets]
        if isinstance(numbers[0], Const) and numbers[0].value + len(numbers) > self.count:
            raise PseudocodeError(f"there is no register {numbers[0].value + len(numbers) - 1}")
        self.segment.names_registers = True
        self.segment.traits.alone |= not isinstance(numbers[0], Const)
        return numbers

    def viewed(self, words: list[Node], view: Type | None) -> Value:
        whole = Value(self.graph.concat(words), integer("b", 32 * len(words)))
        return self.operators.view(whole, view or whole.type)


class VectorFile(_File):
    """A write to `laneId` obeys EXEC, and a write to a numbered lane does not."""

    def read(self, view: Type | None, guard: Node) -> Item:
        words = map(self._word, self.numbers(2, view.width if view else 32))
        return self.viewed([self.graph.shuffle(word, self.path[0]) for word in words], view)

    def _word(self, number: Node) -> Node:
        if isinstance(number, Const):
            return self.registers.vector(number.value, exact=True)
        return self.segment.read_indexed(VECTOR, number)

    def write(self, value: Value, guard: Node) -> None:
        graph, numbers, lane = self.graph, self.numbers(2, value.type.width), self.path[0]
        if lane.op is Ops.LANE_ID:
            mask = graph.binary(Ops.AND, self.registers.exec(), graph.ballot(guard))
        else:
            graph.crosses_lanes = True
            lane = graph.binary(Ops.AND, lane, graph.const(graph.wave_size - 1, 32))
            hit = graph.binary(Ops.SHL, graph.const(1, graph.wave_size), lane)
            mask = graph.binary(Ops.AND, hit, graph.ballot(guard))
        if mask.spread == PER_LANE:
            raise PseudocodeError("lanes cannot each choose a lane to write")
        node = value.node
        if node.width < 32:
            node = graph.insert(self._word(numbers[0]), 0, node)
        for number, word in zip(numbers, graph.words(node), strict=True):
            if isinstance(number, Const):
                self.registers.set_vector(number.value, word, mask)
            else:
                self.segment.write_indexed(VECTOR, number, word, self.registers.active(mask))


class ScalarFile(_File):
    def read(self, view: Type | None, guard: Node) -> Item:
        return self.viewed(list(map(self._word, self.numbers(1, view.width if view else 32))), view)

    def _word(self, number: Node) -> Node:
        if isinstance(number, Const):
            return self.registers.scalar(number.value)
        return self.graph.first_lane(self.segment.read_indexed(SCALAR, number))

    def write(self, value: Value, guard: Node) -> None:
        graph, numbers = self.graph, self.numbers(1, value.type.width)
        for number, word in zip(numbers, graph.words(value.node), strict=True):
            if max(word.spread, guard.spread) == PER_LANE:
                raise PseudocodeError("a scalar register cannot take a value that differs by lane")
            if isinstance(number, Const):
                self.registers.set_scalar(
                    number.value, graph.select(guard, word, self._word(number))
                )
            else:
                self.segment.write_indexed(SCALAR, number, word, guard)


class HardwareRegisters(ScalarFile):
    """What s_setreg stores, by the register's id. MODE is not kept here."""

    def at(self, position: Item) -> External:
        return super().at(HARDWARE_REGISTERS + constant(position))
