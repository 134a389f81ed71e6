"""Compiles, from an instruction's graph, the code that follows undefined bits through it.

The shadow of a node has its width, and a one for each bit that is undefined. The generated function
takes the registers from before the instruction and their shadows, and calls a `Follower`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, reduce
from typing import Any

from wavesim.compiler.blocks import Step
from wavesim.compiler.codegen_function import Body, compile_function
from wavesim.compiler.lower.instruction import lower
from wavesim.compiler.lower.segment import Segment
from wavesim.limits import CACHED_INSTRUCTIONS
from wavesim.observers.checks.products import product_of
from wavesim.observers.checks.registers import VECTORS, members, register_set
from wavesim.pcode.graph import PER_LANE, PER_WAVE, Node, ones, reachable
from wavesim.pcode.values import Slot

_MOVES = frozenset(["zext", "sext", "extract", "concat", "not", "lanes", "ballot"])
# Primitives that only move the bits of their first arguments between lanes.
_REARRANGING = frozenset(
    ["lanes.scatter_lanes", "transposes.transpose_eights", "transposes.transpose_sixteens"]
)
# How many of a method's last arguments are not part of its address.
_PAYLOADS = {"load": 0, "store": 1, "atomic": 3}


@lru_cache(maxsize=CACHED_INSTRUCTIONS)
def propagator(step: Step, undefined: int) -> Callable[..., None]:
    """`undefined` is the set of the registers that it reads in which some bit may be so."""
    compiler = step.compiler
    segment = Segment(compiler.wave_size, step.mode, range(VECTORS), lone=False)
    lower(segment, step.instruction, compiler.target, compiler.semantics)
    count = len(segment.graph.effects)
    Shadows(segment, step, undefined).follow()
    namespace: dict[str, Any] = {}
    lines = Body(namespace, [], segment.graph.effects[count:]).lines() or ["pass"]
    source = "def run(waves, pc, s, v, u):\n" + "".join(f"    {line}\n" for line in lines)
    return compile_function(
        source, f"undefined bits in {compiler.text(step.instruction)}", namespace
    )


class Shadows:
    def __init__(self, segment: Segment, step: Step, undefined: int) -> None:
        self.segment, self.graph = segment, segment.graph
        self.step, self.instruction, self.undefined = step, step.instruction, undefined
        self.shadows: dict[Node, Node] = {}
        self.unknown: set[Node] = set()  # their values come from memory, so rules cannot use them
        self.accesses = 0
        self._product: Node | None = None

    def follow(self) -> None:
        segment, graph, registers = self.segment, self.graph, self.segment.registers
        roots = [*graph.effects, *registers.scalars.values(), *filter(None, [segment.next_pc])]
        roots += [node for value, mask, _ in registers.vectors.values() for node in (value, mask)]
        for node in reachable(roots):
            if node.op == "method" or any(arg in self.unknown for arg in node.args):
                self.unknown.add(node)
            shadow = self._method(node) if node.op == "method" else self._rule(node)
            if shadow is not None:
                self.shadows[node] = shadow
        everyone = graph.const(-1, graph.wave_size)
        if segment.next_pc:
            self._sink("branch", everyone, [segment.next_pc])
        for index, node in registers.scalars.items():
            segment.method("put_scalar", index, (graph.resize(self.of(node), 32),))
        for index, (value, mask, _) in registers.vectors.items():
            mask = registers.exec() if mask in self.unknown else mask
            segment.method("put_vector", index, (self.of(value),), registers.active(mask))

    def of(self, node: Node) -> Node:
        return self.shadows.get(node) or self.graph.const(0, node.width)

    def _any(self, shadows: Iterable[Node]) -> Node:
        graph = self.graph
        words = (w for x in shadows for w in (graph.words(x) if x.width > 64 else [x]))
        bits = (graph.compare("ne", word, graph.const(0, word.width)) for word in words)
        return self._or(graph.false, *bits)

    def _or(self, *nodes: Node) -> Node:
        return reduce(lambda a, b: self.graph.binary("or", a, b), nodes)

    def _filled(self, bit: Node, node: Node) -> Node:
        """Every bit of a node that can be set is undefined if `bit` is 1."""
        graph, width = self.graph, node.width
        return graph.select(bit, graph.const(ones(node.bits), width), graph.const(0, width))

    # Values

    def _rule(self, node: Node) -> Node | None:
        op, args = node.op, node.args
        if op == "input":
            return None if node.data == "pc" else self._input(node)
        if op == "item":
            return self._item(node)
        if not any(arg in self.shadows and not self.of(arg).is_const(0) for arg in args):
            return None
        if op == "call" and node.data[0] in _REARRANGING:
            return self._rearranged(node)
        if op == "active" or (op == "call" and _crosses_lanes(node)):
            return None
        shadows = [self.of(arg) for arg in args]
        if op in _MOVES:
            return self._moved(node, shadows)
        rule = _RULES.get(op)
        found = rule(self, node, *shadows) if rule else None
        return found or self._filled(self._any(shadows), node)

    def _input(self, node: Node) -> Node | None:
        index = int(node.data[2:-1]) + VECTORS * (node.data[0] == "v")
        if not self.undefined >> index & 1:
            return None
        spread = PER_LANE if index >= VECTORS else PER_WAVE
        return self.graph.resize(
            self.graph.node("input", 32, (), f"u[{index}]", spread), node.width
        )

    def _moved(self, node: Node, shadows: Sequence[Node]) -> Node:
        graph, op, first = self.graph, node.op, shadows[0]
        if op == "concat":
            return graph.concat(shadows)
        if op == "extract":
            return graph.extract(first, node.data, node.width)
        if op in ("lanes", "ballot"):
            return graph.lanes(first) if op == "lanes" else graph.ballot(first)
        return graph.resize(first, node.width, op == "sext")

    def _known(self, *nodes: Node) -> bool:
        return self.unknown.isdisjoint(nodes)

    def _bitwise(self, node: Node, *shadows: Node) -> Node:
        """A defined 0 settles an AND, and a defined 1 an OR."""
        graph, result = self.graph, self._or(*shadows)
        for arg, shadow in zip(node.args, shadows, strict=True):
            if node.op != "xor" and self._known(arg):
                open_bits = self._or(arg if node.op == "and" else graph.invert(arg), shadow)
                result = graph.binary("and", result, open_bits)
        negated, value = node.args  # the later node comes first
        if node.op == "and" and self._known(value) and negated is self._negated(value):
            return graph.select(self._has_lowest_one(value), graph.const(0, node.width), result)
        return result

    def _negated(self, node: Node) -> Node:
        return self.graph.binary("sub", self.graph.const(0, node.width), node)

    def _surely(self, node: Node) -> Node:
        """Its defined ones."""
        return self.graph.binary("and", node, self.graph.invert(self.of(node)))

    def _has_lowest_one(self, node: Node) -> Node:
        """Whether a defined 1 lies below every undefined bit, which settles `x & -x`."""
        possibly = self._or(node, self.of(node))
        lowest = self.graph.binary("and", possibly, self._negated(possibly))
        return self._any([self.graph.binary("and", lowest, self._surely(node))])

    def _called(self, node: Node, *shadows: Node) -> Node | None:
        graph, name = self.graph, node.data[0]
        if name == "integers.reverse_bits":
            return graph.node("call", node.width, shadows, node.data)
        if name == "integers.bit_length" and self._known(node):  # a 1 above them settles it
            return self._filled(graph.compare("ult", self._surely(node.args[0]), shadows[0]), node)
        return None

    def _carried(self, node: Node, a: Node, b: Node) -> Node:
        graph, either = self.graph, self._or(a, b)
        zero = graph.const(0, node.width)
        if node.op == "sub" and node.args[0] is node.args[1]:
            return zero
        upward = self._or(either, graph.binary("sub", zero, either))
        for arg, shadow in zip(node.args, (a, b), strict=True):
            if node.op == "mul" and self._known(arg):
                upward = graph.select(
                    graph.compare("eq", self._or(arg, shadow), zero), zero, upward
                )
        return graph.binary("and", upward, graph.const(ones(node.bits), node.width))

    def _routed(self, node: Node, value: Node, control: Node) -> Node | None:
        """A shift or a shuffle moves the shadow as it does the value."""
        graph, by = self.graph, node.args[1]
        if not self._known(by):
            return None
        moved = (
            graph.shuffle(value, by) if node.op == "shuffle" else graph.binary(node.op, value, by)
        )
        return self._or(moved, self._filled(self._any([control]), node))

    def _rearranged(self, node: Node) -> Node:
        """The shadow goes where the value does, and anywhere if a lane's target is undefined."""
        graph = self.graph
        count = next(slot.words for slot in node.data[1] if isinstance(slot, Slot))
        data, control = node.args[:count], node.args[count:]
        arguments = (*map(self.of, data), *control)
        moved = graph.node("call", node.width, arguments, node.data, PER_LANE)
        if not control:
            return moved
        lost = graph.ballot(self._any(map(self.of, control)))
        lost = graph.binary("and", lost, self.segment.registers.exec())
        return self._or(moved, self._filled(self._any([lost]), node))

    def _selected(self, node: Node, condition: Node, then: Node, otherwise: Node) -> Node | None:
        graph, (choice, *sides) = self.graph, node.args
        if not self._known(choice):
            return None
        differ = graph.binary("xor", *sides) if self._known(*sides) else graph.const(-1, node.width)
        chosen = graph.select(choice, then, otherwise)
        return graph.select(condition, self._or(differ, then, otherwise), chosen)

    def _equal(self, node: Node, a: Node, b: Node) -> Node | None:
        """One defined bit that differs settles it."""
        if not self._known(*node.args):
            return None
        graph, either = self.graph, self._or(a, b)
        differ = graph.binary("and", graph.binary("xor", *node.args), graph.invert(either))
        return graph.binary("and", self._any([either]), graph.invert(self._any([differ])))

    def _item(self, node: Node) -> Node | None:
        graph, (whole,) = self.graph, node.args
        if whole.op == "call" and whole.data[0] not in _REARRANGING:
            if _crosses_lanes(whole):
                return self._matrix_word(node)
            return self._filled(self._any(map(self.of, whole.args)), node)
        if whole not in self.shadows:
            return None
        word = graph.node("item", 32, (self.shadows[whole],), node.data)
        return graph.resize(word, node.width)

    def _matrix_word(self, node: Node) -> Node | None:
        """A product is undefined where its addend is, and in the rows and columns of factors
        that are."""
        graph, operand = self.graph, self.instruction.operand
        result, addend = operand("vdst"), operand("src2")
        if not (result and addend):
            return None
        count = register_set(result).bit_count()
        # A sparse product's last source is its index, and it adds to its result.
        is_addend = addend.type != "b32" and register_set(addend).bit_count() in (0, count)
        own = members(register_set(addend if is_addend else result))
        shadow = self._register(own[node.data]) if node.data < len(own) else graph.const(0, 32)
        if not self.undefined & product_of(self.step).registers:
            return shadow
        if self._product is None:
            self._product = self.segment.method("product", width=32 * count)
        return self._or(shadow, graph.node("item", 32, (self._product,), node.data))

    def _register(self, index: int) -> Node:
        node = self.graph.node("input", 32, (), f"v[{index - VECTORS}]", PER_LANE)
        return self._input(node) or self.graph.const(0, 32)

    # Effects

    def _sink(self, kind: str, mask: Node, nodes: Iterable[Node]) -> None:
        bit = self._any(map(self.of, nodes))
        if not bit.is_const(0):
            active = mask if mask.op == "active" else self.segment.registers.active(mask)
            self.segment.method("reach", kind, active, (self.graph.resize(bit, 32),))

    def _method(self, node: Node) -> Node | None:
        segment, graph, (name, slots) = self.segment, self.graph, node.data
        nodes = iter(node.args)
        arguments = [
            [next(nodes) for _ in range(1 if slot.words is None else slot.words)]
            if isinstance(slot, Slot)
            else []
            for slot in slots
        ]
        verb, _, form = name.partition("_")
        if verb in ("read", "write"):
            return self._relative(node, verb, form)
        if name != "buffer" and verb not in _PAYLOADS:
            return None
        split = len(arguments) - _PAYLOADS.get(verb, 0)
        place, data = (sum(x, list[Node]()) for x in (arguments[:split], arguments[split:]))
        first = place[0].args[0] if form == "buffer" else place[0]
        known = first.op == "active" and self._known(first)
        mask = first if known else graph.const(1, graph.wave_size)
        self._sink("address", mask, [x for x in place if x.op not in ("active", "method")])
        if name == "buffer":
            return None
        number, self.accesses = self.accesses, self.accesses + 1
        words = tuple(w for x in data if x.width for w in graph.words(self.of(x)))
        if verb == "store":
            segment.method("store", number, words)
            return None
        spread = PER_WAVE if node.spread < PER_LANE else PER_LANE
        if verb == "load":
            return segment.method("load", number, node.width // 32, width=node.width, spread=spread)
        swaps = "swap" in slots
        return segment.method("atomic", number, words, swaps, node.width, width=node.width)

    def _relative(self, node: Node, verb: str, file: str) -> Node | None:
        """A register whose number is known only when the instruction runs."""
        segment, graph, number = self.segment, self.graph, node.args[0]
        self._sink("address", graph.const(1, graph.wave_size), [number])
        index = (graph.binary("add", number, graph.const(VECTORS * (file == "vector"), 32)),)
        if verb == "read":
            return segment.method("get_any", index, width=32)
        _, value, wanted = node.args
        active = wanted if file == "vector" else segment.registers.active(graph.ballot(wanted))
        segment.method("put_any", index, (self.of(value),), active)
        return None


def _crosses_lanes(call: Node) -> bool:
    return any(isinstance(slot, Slot) and slot.words is not None for slot in call.data[1])


_RULES: dict[str, Callable[..., Node | None]] = {
    **dict.fromkeys(["and", "or", "xor"], Shadows._bitwise),
    **dict.fromkeys(["add", "sub", "mul"], Shadows._carried),
    **dict.fromkeys(["shl", "lshr", "ashr", "shuffle"], Shadows._routed),
    **dict.fromkeys(["eq", "ne"], Shadows._equal),
    **dict.fromkeys(["select", "branch"], Shadows._selected),
    "call": Shadows._called,
}
