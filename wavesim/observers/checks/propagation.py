"""Compiles, from an instruction's graph, the code that follows undefined bits through it.

The shadow of a node has its width, and a one for each bit that is undefined. The generated function
takes the registers from before the instruction and their shadows, and calls a `Follower`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, reduce
from typing import Any

from wavesim.compiler.codegen_function import compile_function, shadow_function
from wavesim.compiler.effects import LOAD, STORE, Combine, Indexed, TileTransfer, Transfer
from wavesim.compiler.lower.segment import Segment
from wavesim.compiler.steps import Step
from wavesim.limits import CACHED_INSTRUCTIONS
from wavesim.observers.checks.follower import Follow, Sink
from wavesim.observers.checks.products import product_of
from wavesim.observers.checks.registers import VECTORS
from wavesim.pcode.nodes import (
    PER_LANE,
    PER_WAVE,
    SHADOW,
    VECTOR,
    Call,
    Effect,
    Element,
    Extract,
    Input,
    Node,
    Ops,
    RegisterId,
    nodes_in,
    ones,
)

_MOVES = frozenset([Ops.ZEXT, Ops.SEXT, Ops.EXTRACT, Ops.CONCAT, Ops.NOT, Ops.LANES, Ops.BALLOT])
# Primitives that only move the bits of their first arguments between lanes.
_REARRANGING = frozenset(
    [
        "lanes.scatter_lanes",
        "transposes.transpose_eights",
        "transposes.transpose_sixteens",
        "transposes.transpose_interleaved",
    ]
)


@lru_cache(maxsize=CACHED_INSTRUCTIONS)
def propagator(step: Step, undefined: int) -> Callable[..., None]:
    """`undefined` is the set of the registers that it reads in which some bit may be so."""
    segment = step.lowered(range(VECTORS), lone=False)
    count = len(segment.graph.effects)
    Shadows(segment, step, undefined).follow()
    namespace: dict[str, Any] = {}
    source = shadow_function(segment.graph.effects[count:], namespace)
    return compile_function(source, f"undefined bits in {segment.marks[0][1]}", namespace)


class Shadows:
    def __init__(self, segment: Segment, step: Step, undefined: int) -> None:
        self.segment, self.graph = segment, segment.graph
        self.step, self.instruction, self.undefined = step, step.instruction, undefined
        self.target = step.compiler.target
        self.shadows: dict[Node, Node] = {}
        self.unknown: set[Node] = set()  # their values come from memory, so rules cannot use them
        self.accesses = 0
        self._product: Node | None = None

    def follow(self) -> None:
        segment, graph, registers = self.segment, self.graph, self.segment.registers
        for node in segment.needed():
            if isinstance(node, Effect) or any(arg in self.unknown for arg in node.args):
                self.unknown.add(node)
            shadow = self._rule(node)
            if shadow is not None:
                self.shadows[node] = shadow
        everyone = graph.const(-1, graph.wave_size)
        if segment.next_pc:
            self._sink(Sink.BRANCH, everyone, [segment.next_pc])
        for index, node in registers.scalars.items():
            graph.effect(Follow.PUT_SCALAR, index, (graph.resize(self.of(node), 32),))
        for index, (value, mask, _) in registers.vectors.items():
            mask = registers.exec() if mask in self.unknown else mask
            graph.effect(Follow.PUT_VECTOR, index, (self.of(value),), registers.active(mask))

    def of(self, node: Node) -> Node:
        return self.shadows.get(node) or self.graph.const(0, node.width)

    def _any(self, shadows: Iterable[Node]) -> Node:
        graph = self.graph
        words = (w for x in shadows for w in (graph.words(x) if x.width > 64 else [x]))
        bits = (graph.compare(Ops.NE, word, graph.const(0, word.width)) for word in words)
        return self._or(graph.false, *bits)

    def _or(self, *nodes: Node) -> Node:
        return reduce(lambda a, b: self.graph.binary(Ops.OR, a, b), nodes)

    def _filled(self, bit: Node, node: Node) -> Node:
        """Every bit of a node that can be set is undefined if `bit` is 1."""
        graph, width = self.graph, node.width
        return graph.select(bit, graph.const(ones(node.bits), width), graph.const(0, width))

    # Values

    def _rule(self, node: Node) -> Node | None:
        op, args = node.op, node.args
        match node:
            case Input():
                return self._input(node.register, node.width)
            case Element():
                return self._element(node)
            case Transfer():
                return self._transfer(node)
            case Indexed():
                return self._indexed(node)
            case Effect():
                return None
        if not any(arg in self.shadows and not self.of(arg).is_const(0) for arg in args):
            return None
        if isinstance(node, Call) and node.primitive in _REARRANGING:
            return self._rearranged(node)
        if op is Ops.ACTIVE or (isinstance(node, Call) and node.crosses_lanes):
            return None
        shadows = [self.of(arg) for arg in args]
        if op in _MOVES:
            return self._moved(node, shadows)
        rule = _RULES.get(op)
        found = rule(self, node, *shadows) if rule else None
        return found or self._filled(self._any(shadows), node)

    def _input(self, register: RegisterId, width: int) -> Node | None:
        index = register.number + (VECTORS if register.bank is VECTOR else 0)
        if not (self.undefined >> index) & 1:
            return None
        spread = PER_LANE if index >= VECTORS else PER_WAVE
        return self.graph.resize(self.graph.input(RegisterId(SHADOW, index), 32, spread), width)

    def _moved(self, node: Node, shadows: Sequence[Node]) -> Node:
        graph, op, first = self.graph, node.op, shadows[0]
        if op is Ops.CONCAT:
            return graph.concat(shadows)
        if isinstance(node, Extract):
            return graph.extract(first, node.low, node.width)
        if op in (Ops.LANES, Ops.BALLOT):
            return graph.lanes(first) if op is Ops.LANES else graph.ballot(first)
        return graph.resize(first, node.width, op is Ops.SEXT)

    def _known(self, *nodes: Node) -> bool:
        return self.unknown.isdisjoint(nodes)

    def _bitwise(self, node: Node, *shadows: Node) -> Node:
        """A defined 0 settles an AND, and a defined 1 an OR."""
        graph, result = self.graph, self._or(*shadows)
        for arg, shadow in zip(node.args, shadows, strict=True):
            if node.op is not Ops.XOR and self._known(arg):
                open_bits = self._or(arg if node.op is Ops.AND else graph.invert(arg), shadow)
                result = graph.binary(Ops.AND, result, open_bits)
        negated, value = node.args  # the later node comes first
        if node.op is Ops.AND and self._known(value) and negated is self._negated(value):
            return graph.select(self._has_lowest_one(value), graph.const(0, node.width), result)
        return result

    def _negated(self, node: Node) -> Node:
        return self.graph.binary(Ops.SUB, self.graph.const(0, node.width), node)

    def _surely(self, node: Node) -> Node:
        """Its defined ones."""
        return self.graph.binary(Ops.AND, node, self.graph.invert(self.of(node)))

    def _has_lowest_one(self, node: Node) -> Node:
        """Whether a defined 1 lies below every undefined bit, which settles `x & -x`."""
        possibly = self._or(node, self.of(node))
        lowest = self.graph.binary(Ops.AND, possibly, self._negated(possibly))
        return self._any([self.graph.binary(Ops.AND, lowest, self._surely(node))])

    def _called(self, node: Call, *shadows: Node) -> Node | None:
        graph, name = self.graph, node.primitive
        if name == "integers.reverse_bits":
            return graph.rewritten(node, self.of)
        if name == "integers.bit_length" and self._known(node):  # a 1 above them settles it
            return self._filled(
                graph.compare(Ops.ULT, self._surely(node.args[0]), shadows[0]), node
            )
        return None

    def _carried(self, node: Node, a: Node, b: Node) -> Node:
        graph, either = self.graph, self._or(a, b)
        zero = graph.const(0, node.width)
        if node.op is Ops.SUB and node.args[0] is node.args[1]:
            return zero
        upward = self._or(either, graph.binary(Ops.SUB, zero, either))
        for arg, shadow in zip(node.args, (a, b), strict=True):
            if node.op is Ops.MUL and self._known(arg):
                upward = graph.select(
                    graph.compare(Ops.EQ, self._or(arg, shadow), zero), zero, upward
                )
        return graph.binary(Ops.AND, upward, graph.const(ones(node.bits), node.width))

    def _routed(self, node: Node, value: Node, control: Node) -> Node | None:
        """A shift or a shuffle moves the shadow as it does the value."""
        graph, by = self.graph, node.args[1]
        if not self._known(by):
            return None
        moved = (
            graph.shuffle(value, by) if node.op is Ops.SHUFFLE else graph.binary(node.op, value, by)
        )
        return self._or(moved, self._filled(self._any([control]), node))

    def _rearranged(self, node: Call) -> Node:
        """The shadow goes where the value does, and anywhere if a lane's target is undefined."""
        graph = self.graph
        arguments = list(node.arguments)
        position = next(i for i, x in enumerate(arguments) if isinstance(x, Node | tuple))
        data, control = nodes_in([arguments[position]]), nodes_in(arguments[position + 1 :])
        shadows = tuple(map(self.of, data))
        arguments[position] = shadows if isinstance(arguments[position], tuple) else shadows[0]
        moved = graph.call(node.primitive, node.width, arguments, PER_LANE)
        if not control:
            return moved
        lost = graph.ballot(self._any(map(self.of, control)))
        lost = graph.binary(Ops.AND, lost, self.segment.registers.exec())
        return self._or(moved, self._filled(self._any([lost]), node))

    def _selected(self, node: Node, condition: Node, then: Node, otherwise: Node) -> Node | None:
        graph, (choice, *sides) = self.graph, node.args
        if not self._known(choice):
            return None
        differ = (
            graph.binary(Ops.XOR, *sides) if self._known(*sides) else graph.const(-1, node.width)
        )
        chosen = graph.select(choice, then, otherwise)
        return graph.select(condition, self._or(differ, then, otherwise), chosen)

    def _equal(self, node: Node, a: Node, b: Node) -> Node | None:
        """One defined bit that differs settles it."""
        if not self._known(*node.args):
            return None
        graph, either = self.graph, self._or(a, b)
        differ = graph.binary(Ops.AND, graph.binary(Ops.XOR, *node.args), graph.invert(either))
        return graph.binary(Ops.AND, self._any([either]), graph.invert(self._any([differ])))

    def _element(self, node: Element) -> Node | None:
        graph, (whole,) = self.graph, node.args
        if isinstance(whole, Call) and whole.primitive not in _REARRANGING:
            if whole.crosses_lanes:
                return self._matrix_word(node)
            return self._filled(self._any(map(self.of, whole.args)), node)
        if whole not in self.shadows:
            return None
        return graph.resize(graph.element(self.shadows[whole], node.position), node.width)

    def _matrix_word(self, node: Element) -> Node | None:
        """A product is undefined where its addend is, and in the rows and columns of factors
        that are."""
        graph, operand = self.graph, self.instruction.operand
        if not (operand("vdst") and operand("src2")):
            return None
        product, shadow = product_of(self.step), graph.const(0, 32)
        if product.addends:
            addend = RegisterId(VECTOR, product.addends[node.position] - VECTORS)
            shadow = self._input(addend, 32) or shadow
        if not self.undefined & product.registers:
            return shadow
        if self._product is None:
            width = 32 * product.layouts["D"].register_count
            self._product = self.graph.effect(Follow.PRODUCT, width=width)
        return self._or(shadow, graph.element(self._product, node.position))

    # Effects

    def _sink(self, kind: Sink, mask: Node, nodes: Iterable[Node]) -> None:
        bit = self._any(map(self.of, nodes))
        if not bit.is_const(0):
            active = mask if mask.op is Ops.ACTIVE else self.segment.registers.active(mask)
            self.graph.effect(Follow.REACH, kind, active, (self.graph.resize(bit, 32),))

    def _transfer(self, node: Transfer) -> Node | None:
        graph, lanes, width = self.graph, node.lanes, node.width
        mask = lanes if lanes and self._known(lanes) else graph.const(1, graph.wave_size)
        self._sink(Sink.ADDRESS, mask, node.address)
        if isinstance(node, TileTransfer):
            graph.effect(Follow.COPY)
            return None
        number, self.accesses = self.accesses, self.accesses + 1
        words = tuple(word for x in node.data for word in graph.words(self.of(x)))
        if node.kind is STORE:
            graph.effect(Follow.STORE, number, words)
            return None
        if node.kind is LOAD:
            spread = max(node.spread, PER_WAVE)
            return graph.effect(Follow.LOAD, number, width // 32, width=width, spread=spread)
        swaps = node.update is Combine.SWAP
        return graph.effect(Follow.ATOMIC, number, words, swaps, width, width=width)

    def _indexed(self, node: Indexed) -> Node | None:
        graph, is_vector = self.graph, node.bank is VECTOR
        self._sink(Sink.ADDRESS, graph.const(1, graph.wave_size), [node.number])
        index = (graph.binary(Ops.ADD, node.number, graph.const(VECTORS if is_vector else 0, 32)),)
        if not node.write:
            return graph.effect(Follow.GET_ANY, index, width=32)
        value, where = node.write
        active = where if is_vector else self.segment.registers.active(graph.ballot(where))
        graph.effect(Follow.PUT_ANY, index, (self.of(value),), active)
        return None


_RULES: dict[Ops, Callable[..., Node | None]] = {
    **dict.fromkeys([Ops.AND, Ops.OR, Ops.XOR], Shadows._bitwise),
    **dict.fromkeys([Ops.ADD, Ops.SUB, Ops.MUL], Shadows._carried),
    **dict.fromkeys([Ops.SHL, Ops.LSHR, Ops.ASHR, Ops.SHUFFLE], Shadows._routed),
    **dict.fromkeys([Ops.EQ, Ops.NE], Shadows._equal),
    **dict.fromkeys([Ops.SELECT, Ops.BRANCH], Shadows._selected),
    Ops.CALL: Shadows._called,
}
