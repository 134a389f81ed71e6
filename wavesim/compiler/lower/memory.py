"""Memory as pseudocode sees it: `ds_memory[address].b32`, and `atomic(place, T, update)`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wavesim.compiler.lower.segment import Segment
from wavesim.errors import PseudocodeError
from wavesim.numerics.formats import FORMATS
from wavesim.numerics.mode import IEEE, is_plain
from wavesim.pcode.graph import PER_LANE, PER_WAVE, Graph, Node, reachable
from wavesim.pcode.types import Type, integer
from wavesim.pcode.values import Item, Operators, Port, Value

if TYPE_CHECKING:
    from wavesim.pcode.elaborate import Elaborator

# The bits in an address of each space. Scalar memory is global memory, read once for a wave.
SPACES = {"global": 64, "flat": 64, "scalar": 64, "ds": 32, "scratch": 32}

# The bits in the fields of a BufferAccess, in its order, and then in a formatted element's size.
_BUFFER_FIELDS = {
    "base": 64, "record": 32, "offset": 32, "adds_lane": 1, "stride": 32, "element": 32,
    "group": 32, "records": 64, "extent": 64, "checks_start": 1, "private": 1, "contiguous": 1,
    "size": 32,
}  # fmt: skip

_SCANNED = frozenset(["add", "sub", "and", "or", "xor", "umin", "umax", "smin", "smax"])


class Place(Port):
    """`memory[a][b]` is at a + b, but only `a` picks a flat address's aperture."""

    def __init__(
        self, segment: Segment, operators: Operators, space: str, terms: tuple[Node, ...] = ()
    ) -> None:
        self.segment, self.graph, self.operators = segment, segment.graph, operators
        self.space, self.terms = space, terms

    def at(self, position: Item) -> Place:
        term = self.operators.cast(position, integer("u", SPACES[self.space])).node
        return Place(self.segment, self.operators, self.space, (*self.terms, term))

    def _address(self) -> tuple[Node, Node]:
        """A base that all lanes share, and their offsets. Each is cheaper than their sum."""
        graph, width = self.graph, SPACES[self.space]
        if not self.terms:
            raise PseudocodeError("this access has no address")
        if self.space == "flat":
            return _total(graph, list(self.terms[1:]), width), self.terms[0]
        terms = [addend for term in self.terms for addend in _addends(term)]
        offset = _total(graph, [term for term in terms if term.spread >= PER_WAVE], width)
        if offset.op == "zext" and offset.bits <= 32:
            offset = graph.resize(offset, 32)
        return _total(graph, [term for term in terms if term.spread < PER_WAVE], width), offset

    def _note(self, access: str) -> None:
        traits = self.segment.traits
        traits.may_fault |= self.space != "ds" or access != "load"
        traits.has_effects |= access in ("store", "atomic")

    def _first_lanes(self, guard: Node) -> Node:
        """One lane of each wave does the work of a scalar access, whatever EXEC says."""
        return self.segment.registers.active(self.graph.resize(guard, self.graph.wave_size))

    def _call(self, access: str, size: int, guard: Node, *rest: object, width: int = 0) -> Node:
        segment, (base, offset) = self.segment, self._address()
        self._note(access)
        indexed = self.space == "global" and access in ("load", "store")
        if indexed and (index := _element_index(self.graph, offset, size)):
            elements = (segment.active(guard), base, *index, size)
            return segment.method(f"{access}_elements", *elements, *rest, width=width)
        if self.space != "scalar":
            place = (self.space, segment.active(guard), base, offset, size)
            return segment.method(access, *place, *rest, width=width)
        spread = max(offset.spread, guard.spread, 1)
        if spread == PER_LANE:
            raise PseudocodeError("a scalar access cannot differ by lane")
        if access != "load":
            place = ("global", self._first_lanes(guard), base, offset, size)
            result = segment.method(access, *place, *rest, width=width)
            return self.graph.shuffle(result, self.graph.const(0, 32)) if width else result
        return segment.method("load_scalar", guard, base, offset, size, width=width, spread=spread)

    def read(self, view: Type | None, guard: Node) -> Item:
        if view is None:
            return self
        graph, count = self.graph, -(-view.width // 32)
        loaded = self._call("load", _bytes(view), guard, width=32 * count)
        words = [graph.node("item", min(32, view.width), (loaded,), i) for i in range(count)]
        return Value(graph.concat(words), view)

    def write(self, value: Value, guard: Node) -> None:
        self._call("store", _bytes(value.type), guard, self.graph.words(value.node))

    def atomic(self, type: Type, old: Node, new: Node, guard: Node, returns: bool) -> Value:
        """`new` is what memory becomes, as a function of the placeholder `old`."""
        function, operands = _named_update(old, new) or _closure(self.graph, old, new)
        self.segment.traits.polls |= returns
        result = self._call(
            "atomic", _bytes(type), guard, function, operands, returns, width=type.width
        )
        return Value(result, type)


class BufferPlace(Place):
    """`fields` are those of `BufferAccess`. A `size` that is not 0 makes it a formatted access."""

    def __init__(
        self, segment: Segment, operators: Operators, space: str, fields: list[Node], size: Node
    ) -> None:
        super().__init__(segment, operators, space)
        self.fields, self.size = fields, size

    def at(self, position: Item) -> Place:
        raise PseudocodeError("a place in a buffer cannot be indexed")

    def _call(self, access: str, size: int, guard: Node, *rest: object, width: int = 0) -> Node:
        segment, scalar = self.segment, self.space == "scalar"
        self._note(access)
        active = self._first_lanes(guard) if scalar else segment.active(guard)
        buffer = segment.method("buffer", active, *self.fields)
        if access == "atomic":
            result = segment.method("atomic_buffer", buffer, size, *rest, width=width)
            return self.graph.shuffle(result, self.graph.const(0, 32)) if scalar else result
        extent = (size, False) if self.size.is_const(0) else (self.size, True)
        return segment.method(
            f"{access}_buffer", buffer, *extent, *rest or [width // 32], width=width
        )

    def read(self, view: Type | None, guard: Node) -> Item:
        item = super().read(view, guard)
        if view is None or self.space != "scalar":
            return item
        words = (
            self.graph.shuffle(w, self.graph.const(0, 32)) for w in self.graph.words(item.node)
        )
        return Value(self.graph.extract(self.graph.concat(list(words)), 0, view.width), view)


def buffer_place(segment: Segment, operators: Operators, is_vector: bool, record: Item) -> Place:
    """A field that the record leaves out is 0."""
    if not isinstance(record, dict) or record.keys() - _BUFFER_FIELDS.keys():
        raise PseudocodeError(f"buffer_memory takes a record of {', '.join(_BUFFER_FIELDS)}")
    *fields, size = (
        operators.cast(record.get(name, 0), integer("u", width)).node
        for name, width in _BUFFER_FIELDS.items()
    )
    return BufferPlace(segment, operators, "global" if is_vector else "scalar", fields, size)


def check_store(e: Elaborator, place: Item, type: Item) -> None:
    """Fault now if a store would, so that an instruction with several makes all or none."""
    if not isinstance(place, Place) or isinstance(place, BufferPlace) or not isinstance(type, Type):
        raise PseudocodeError("check_store takes an address in memory and a type")
    place._call("check_store", _bytes(type), e.scope.guard)


def atomic(returns: bool, e: Elaborator, place: Item, type: Item, update: Item) -> Value:
    """Every active lane in turn replaces memory by `update(old)`, and gets `old`."""
    if not isinstance(place, Place) or not isinstance(type, Type):
        raise PseudocodeError("atomic takes a place in memory, a type and a function")
    old = e.graph.node("parameter", type.width, (), object(), PER_LANE)
    new = e.operators.assigned(e.call(update, [Value(old, type)]), type).node
    return place.atomic(type, old, new, e.scope.guard, returns)


def _named_update(old: Node, new: Node) -> tuple[str, tuple[Node]] | None:
    """An update that can be applied for all lanes at once, and its operand."""
    name, operand = "swap", new
    if new.op in _SCANNED and old in new.args[: 1 if new.op == "sub" else 2]:
        name, operand = new.op, new.args[new.args[0] is old]
    elif new.op == "call" and new.data[0] == "arithmetic.add" and new.args[0] is old:
        type, *_, mode = new.data[1]
        if type.width >= 32 and is_plain(FORMATS[type.name], mode) and mode & IEEE:
            name, operand = "fadd", new.args[1]
    return None if old in reachable([operand]) else (name, (operand,))


def _closure(graph: Graph, old: Node, new: Node) -> tuple[Node, tuple[Node, ...]]:
    """The update as a function of `old` and of the outside values that it uses, and those."""
    inside = {old: graph.node("parameter", old.width, (), object(), PER_LANE)}
    outside: dict[Node, Node] = {}

    def moved(node: Node) -> Node:
        if node.op != "const" and node not in inside and node not in outside:
            outside[node] = graph.node("parameter", node.width, (), object(), PER_LANE)
        return inside.get(node) or outside.get(node) or node

    for node in reachable([new]):
        if any(arg in inside for arg in node.args):
            inside[node] = graph.node(node.op, node.width, tuple(map(moved, node.args)), node.data)
    parameters = (inside[old], *outside.values())
    return graph.node("function", 0, (), (parameters, inside[new]), PER_LANE), tuple(outside)


def _element_index(graph: Graph, offset: Node, size: int) -> tuple[Node, Node, bool] | None:
    """For an offset of `index * size`: the index's two words, and whether it wraps at 32 bits."""
    index = offset
    if size > 1:
        if size.bit_count() > 1 or offset.op != "shl" or offset.spread != PER_LANE:
            return None
        index, count = offset.args
        if not count.is_const(size.bit_length() - 1):
            return None
    low, high = graph.extract(index, 0, 32), graph.extract(index, 32, 32)
    # Taking apart a 64-bit array would cost more than the plain path does.
    in_words = index.width == 32 or index.op in ("zext", "sext", "concat")
    return (low, high, offset.width == 32) if in_words and low.spread == PER_LANE else None


def _addends(node: Node) -> list[Node]:
    """The terms of a sum, taken apart only as far as that frees a term that all lanes share."""
    if node.op == "add" and node.spread >= PER_WAVE:
        terms = [addend for arg in node.args for addend in _addends(arg)]
        if any(term.spread < PER_WAVE for term in terms):
            return terms
    return [node]


def _total(graph: Graph, terms: list[Node], width: int) -> Node:
    total = graph.const(0, width)
    for term in terms:
        total = graph.binary("add", total, term)
    return total


def _bytes(type: Type) -> int:
    if type.width not in (8, 16) and type.width % 32:
        raise PseudocodeError(f"memory cannot be accessed as a {type}")
    return type.width // 8
