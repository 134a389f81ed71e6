"""Memory as pseudocode sees it: `ds_memory[address].b32`, and `atomic(place, T, update)`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import permutations
from typing import TYPE_CHECKING, NamedTuple

from wavesim.compiler.effects import (
    FLAT,
    GLOBAL,
    LDS,
    LOAD,
    SCRATCH,
    STORE,
    UPDATE,
    AccessKind,
    Combine,
    Indexing,
    Service,
    Space,
    TileTransfer,
    Transfer,
)
from wavesim.compiler.lower.segment import Segment
from wavesim.errors import PseudocodeError
from wavesim.numerics.formats import FORMATS
from wavesim.numerics.mode import IEEE, is_plain
from wavesim.pcode.graph import Graph
from wavesim.pcode.nodes import (
    PER_LANE,
    PER_WAVE,
    UNIFORM,
    Argument,
    Call,
    Const,
    Node,
    Ops,
    Spread,
    reachable,
)
from wavesim.pcode.types import U32, U64, Type, integer
from wavesim.pcode.values import External, Item, Operators, Value

if TYPE_CHECKING:
    from wavesim.pcode.elaborate import Elaborator

_ADDRESS_WIDTHS = {GLOBAL: 64, FLAT: 64, LDS: 32, SCRATCH: 32}

# The bits in the fields of a BufferAccess, in its order, and then in a formatted element's size.
_BUFFER_FIELDS = {
    "base": 64, "record": 32, "offset": 32, "adds_lane": 1, "stride": 32, "element": 32,
    "group": 32, "records": 64, "extent": 64, "checks_start": 1, "private": 1, "contiguous": 1,
    "bias": 64, "margin": 32, "size": 32,
}  # fmt: skip

# The fields of a TileMove, in its order: the names in each, and the type of each name's numbers.
_TILE_SETTINGS = [
    "element",
    "gathers",
    "pad_interval",
    "pad",
    "iterations",
    "memory_step",
    "lds_step",
]
_TILE_FIELDS = [
    (["memory"], U64), (["lds"], U32), (["rows"], U32), (_TILE_SETTINGS, U64),
    (["shape"], U32), (["extents"], U32), (["strides"], U64),
]  # fmt: skip

_COMBINED = {op: Combine[op.name] for op in Ops if op.name in Combine.__members__}
_SERVICES = {LOAD: Service.LOAD, STORE: Service.STORE, UPDATE: Service.ATOMIC}
_ELEMENT_SERVICES = {LOAD: Service.LOAD_ELEMENTS, STORE: Service.STORE_ELEMENTS}


class Request(NamedTuple):
    """An access of `size` bytes where `guard` holds, with a result of `width` bits."""

    kind: AccessKind
    size: int
    guard: Node
    width: int = 0
    data: tuple[Node, ...] = ()
    update: Combine | Node | None = None
    returns: bool = False


class Memory(External):
    """`memory[a][b]` is at a + b, but only `a` picks a flat address's aperture.

    A scalar access is made once for a wave. A vector one obeys EXEC if it is `under_exec`.
    """

    def __init__(
        self,
        segment: Segment,
        operators: Operators,
        space: Space,
        is_scalar: bool,
        under_exec: bool = True,
    ) -> None:
        self.segment, self.graph, self.operators = segment, segment.graph, operators
        self.space, self.is_scalar, self.under_exec = space, is_scalar, under_exec
        self.terms: tuple[Node, ...] = ()

    def at(self, position: Item) -> Memory:
        term = self.operators.cast(position, integer("u", _ADDRESS_WIDTHS[self.space])).node
        further = Memory(self.segment, self.operators, self.space, self.is_scalar, self.under_exec)
        further.terms = (*self.terms, term)
        return further

    def _address(self) -> tuple[Node, Node]:
        """A base that all lanes share, and their offsets. Each is cheaper than their sum."""
        graph, width = self.graph, _ADDRESS_WIDTHS[self.space]
        if not self.terms:
            raise PseudocodeError("this access has no address")
        if self.space is FLAT:
            return _total(graph, list(self.terms[1:]), width), self.terms[0]
        terms = [addend for term in self.terms for addend in _addends(term)]
        offset = _total(graph, [term for term in terms if term.spread >= PER_WAVE], width)
        if offset.op is Ops.ZEXT and offset.bits <= 32:
            offset = graph.resize(offset, 32)
        return _total(graph, [term for term in terms if term.spread < PER_WAVE], width), offset

    def _lanes(self, guard: Node) -> Node:
        """One lane of each wave does the work of a scalar access, whatever EXEC says."""
        if self.is_scalar:
            return self.segment.registers.active(self.graph.resize(guard, self.graph.wave_size))
        if self.under_exec:
            return self.segment.active(guard)
        return self.segment.registers.active(self.graph.ballot(guard))

    def _transfer(
        self,
        request: Request,
        lanes: Node | None,
        address: tuple[Node, ...],
        service: Service,
        *arguments: Argument,
        spread: Spread = PER_LANE,
    ) -> Node:
        """The service is given `arguments`, and then what is to be written."""
        kind, _, _, width, data, update, returns = request
        traits, space = self.segment.traits, self.space
        traits.may_fault |= space is not LDS or kind is not LOAD
        traits.has_effects |= kind is not LOAD
        written = (update, data, returns) if update else (data,) if data else ()
        record = partial(
            Transfer, kind=kind, space=space, lanes=lanes, address=address, data=data, update=update
        )
        result = self.graph.effect(
            service, *arguments, *written, width=width, spread=spread, record=record
        )
        return self.graph.first_lane(result) if self.is_scalar and update else result

    def _access(self, request: Request) -> Node:
        kind, size, guard = request.kind, request.size, request.guard
        address = _, offset = self._address()
        if self.is_scalar:
            spread = max(offset.spread, guard.spread, UNIFORM)
            if spread == PER_LANE:
                raise PseudocodeError("a scalar access cannot differ by lane")
            if kind is LOAD:
                where, service = (guard, *address), Service.LOAD_SCALAR
                return self._transfer(request, None, where, service, *where, size, spread=spread)
        indexed = self.space is GLOBAL and kind is not UPDATE and not self.is_scalar
        for base, rest in _splits(self.graph, *address) if indexed else ():
            if index := _element_index(self.graph, rest, size):
                lanes, where = self._lanes(guard), (base, index.low, index.high)
                arguments = (lanes, *where, index.form, size)
                return self._transfer(request, lanes, where, _ELEMENT_SERVICES[kind], *arguments)
        if self.space is GLOBAL and offset.spread == PER_LANE and _is_signed_word(offset):
            offset = self.graph.effect(Service.SIGNED_OFFSET, offset.args[0], width=64)
        lanes, service, base = self._lanes(guard), _SERVICES[kind], address[0]
        return self._transfer(
            request, lanes, address, service, self.space, lanes, base, offset, size
        )

    def check_store(self, size: int, guard: Node) -> None:
        self.segment.traits.may_fault, address = True, self._address()
        self.graph.effect(Service.CHECK_STORE, self.space, self._lanes(guard), *address, size)

    def read(self, view: Type | None, guard: Node) -> Item:
        if view is None:
            return self
        graph, count = self.graph, -(-view.width // 32)
        loaded = self._access(Request(LOAD, _bytes(view), guard, 32 * count))
        words = [graph.element(loaded, i, min(32, view.width)) for i in range(count)]
        return Value(graph.concat(words), view)

    def write(self, value: Value, guard: Node) -> None:
        self._access(Request(STORE, _bytes(value.type), guard, data=self.graph.words(value.node)))

    def atomic(self, type: Type, old: Node, new: Node, guard: Node, returns: bool) -> Value:
        """`new` is what memory becomes, as a function of the placeholder `old`."""
        function, operands = _named_update(old, new) or _closure(self.graph, old, new)
        self.segment.traits.polls |= returns
        request = Request(UPDATE, _bytes(type), guard, type.width, operands, function, returns)
        return Value(self._access(request), type)


class BufferMemory(Memory):
    """`fields` are those of `BufferAccess`. A `size` that is not 0 makes it a formatted access."""

    def __init__(
        self,
        segment: Segment,
        operators: Operators,
        is_scalar: bool,
        fields: list[Node],
        size: Node,
        mnemonic: str,
    ) -> None:
        super().__init__(segment, operators, GLOBAL, is_scalar)
        self.fields, self.size, self.mnemonic = fields, size, mnemonic

    def at(self, position: Item) -> Memory:
        raise PseudocodeError("a place in a buffer cannot be indexed")

    def _access(self, request: Request) -> Node:
        lanes = self._lanes(request.guard)
        buffer = self.graph.effect(Service.BUFFER, lanes, *self.fields, self.mnemonic)
        if request.kind is UPDATE:
            address, service = tuple(self.fields), Service.ATOMIC_BUFFER
            return self._transfer(request, lanes, address, service, buffer, request.size)
        transfer = partial(self._transfer, request, lanes, (*self.fields, self.size))
        extent = (request.size, False) if self.size.is_const(0) else (self.size, True)
        if request.kind is STORE:
            return transfer(Service.STORE_BUFFER, buffer, *extent)
        return transfer(Service.LOAD_BUFFER, buffer, *extent, request.width // 32)

    def read(self, view: Type | None, guard: Node) -> Item:
        item = super().read(view, guard)
        if view is None or not self.is_scalar:
            return item
        words = map(self.graph.first_lane, self.graph.words(item.node))
        return Value(self.graph.extract(self.graph.concat(list(words)), 0, view.width), view)


def buffer_place(
    segment: Segment, operators: Operators, is_vector: bool, mnemonic: str, record: Item
) -> Memory:
    """A field that the record leaves out is 0."""
    if not isinstance(record, dict) or record.keys() - _BUFFER_FIELDS.keys():
        raise PseudocodeError(f"buffer_memory takes a record of {', '.join(_BUFFER_FIELDS)}")
    *fields, size = (
        operators.cast(record.get(name, 0), integer("u", width)).node
        for name, width in _BUFFER_FIELDS.items()
    )
    return BufferMemory(segment, operators, not is_vector, fields, size, mnemonic)


def move_tile(
    segment: Segment, e: Elaborator, mnemonic: str, kind: AccessKind, record: Item
) -> None:
    """Once for each wave that gets here. `kind` is what is done to global memory."""
    graph, names = segment.graph, [name for names, _ in _TILE_FIELDS for name in names]
    if not isinstance(record, dict) or record.keys() != set(names):
        raise PseudocodeError(f"move_tile takes a record of {', '.join(names)}")

    def numbers(item: Item, type: Type) -> list[Node]:
        if isinstance(item, Value) and item.type.element:
            starts = range(0, item.type.width, type.width)
            return [graph.extract(item.node, start, type.width) for start in starts]
        return [e.operators.cast(item, type).node]

    fields = [
        tuple(node for name in names for node in numbers(record[name], type))
        for names, type in _TILE_FIELDS
    ]
    lanes = segment.registers.active(graph.resize(e.scope.guard, graph.wave_size))
    segment.traits.may_fault = segment.traits.has_effects = True
    transfer = partial(
        TileTransfer,
        kind=STORE if kind is LOAD else LOAD,
        space=LDS,
        lanes=lanes,
        address=tuple(node for field in fields for node in field),
        data=(),
        update=None,
    )
    graph.effect(Service.MOVE_TILE, kind, mnemonic, lanes, *fields, record=transfer)


def check_store(e: Elaborator, place: Item, type: Item) -> None:
    """Fault now if a store would, so that an instruction with several makes all or none."""
    if (
        not isinstance(place, Memory)
        or isinstance(place, BufferMemory)
        or not isinstance(type, Type)
    ):
        raise PseudocodeError("check_store takes an address in memory and a type")
    place.check_store(_bytes(type), e.scope.guard)


def atomic(returns: bool, e: Elaborator, place: Item, type: Item, update: Item) -> Value:
    """Every active lane in turn replaces memory by `update(old)`, and gets `old`."""
    if not isinstance(place, Memory) or not isinstance(type, Type):
        raise PseudocodeError("atomic takes a place in memory, a type and a function")
    old = e.graph.parameter(type.width)
    new = e.operators.assigned(e.call(update, [Value(old, type)]), type).node
    return place.atomic(type, old, new, e.scope.guard, returns)


def _named_update(old: Node, new: Node) -> tuple[Combine, tuple[Node]] | None:
    """An update that can be applied for all lanes at once, and its operand."""
    name, operand = Combine.SWAP, new
    if new.op in _COMBINED and old in new.args[: 1 if new.op is Ops.SUB else 2]:
        name, operand = _COMBINED[new.op], new.args[new.args[0] is old]
    match new:
        case Call(primitive="arithmetic.add", arguments=(Type() as type, first, _, int(mode))):
            plain = type.width >= 32 and is_plain(FORMATS[type.name], mode) and mode & IEEE
            if first is old and plain:
                name, operand = Combine.FADD, new.args[1]
    return None if old in reachable([operand]) else (name, (operand,))


def _closure(graph: Graph, old: Node, new: Node) -> tuple[Node, tuple[Node, ...]]:
    """The update as a function of `old` and of the outside values that it uses, and those."""
    inside = {old: graph.parameter(old.width)}
    outside: dict[Node, Node] = {}

    def moved(node: Node) -> Node:
        if not isinstance(node, Const) and node not in inside and node not in outside:
            outside[node] = graph.parameter(node.width)
        return inside.get(node) or outside.get(node) or node

    for node in reachable([new]):
        if any(arg in inside for arg in node.args):
            inside[node] = graph.rewritten(node, moved)
    parameters = (inside[old], *outside.values())
    return graph.function(parameters, inside[new]), tuple(outside)


def _splits(graph: Graph, base: Node, offset: Node) -> Iterator[tuple[Node, Node]]:
    """Ways to see an address as a base and an offset. A base may also be held in VGPRs."""
    yield base, offset
    if offset.op is Ops.ADD and offset.width == 64:
        for term, rest in permutations(offset.args):
            yield graph.binary(Ops.ADD, base, term), rest


class _Index(NamedTuple):
    low: Node
    high: Node
    form: Indexing


def _element_index(graph: Graph, offset: Node, size: int) -> _Index | None:
    """For an offset of `index * size`."""
    index, form = offset, Indexing.WRAPPED if offset.width == 32 else Indexing.WIDE
    if _is_signed_word(offset):
        index, form = offset.args[0], Indexing.WRAPPED_SIGNED
    if size > 1:
        if size.bit_count() > 1 or index.op is not Ops.SHL or index.spread != PER_LANE:
            return None
        index, count = index.args
        if not count.is_const(size.bit_length() - 1):
            return None
    if _is_signed_word(index):
        index, form = index.args[0], Indexing.SIGNED
    low, high = graph.extract(index, 0, 32), graph.extract(index, 32, 32)
    # Taking apart a 64-bit array would cost more than the plain path does.
    in_words = index.width == 32 or index.op in (Ops.ZEXT, Ops.SEXT, Ops.CONCAT)
    return _Index(low, high, form) if in_words and low.spread == PER_LANE else None


def _is_signed_word(node: Node) -> bool:
    return node.op is Ops.SEXT and node.width == 64 and node.args[0].width == 32


def _addends(node: Node) -> list[Node]:
    """The terms of a sum, taken apart only as far as that frees a term that all lanes share."""
    if node.op is Ops.ADD and node.spread >= PER_WAVE:
        terms = [addend for arg in node.args for addend in _addends(arg)]
        if any(term.spread < PER_WAVE for term in terms):
            return terms
    return [node]


def _total(graph: Graph, terms: list[Node], width: int) -> Node:
    total = graph.const(0, width)
    for term in terms:
        total = graph.binary(Ops.ADD, total, term)
    return total


def _bytes(type: Type) -> int:
    if type.width not in (8, 16) and type.width % 32:
        raise PseudocodeError(f"memory cannot be accessed as a {type}")
    return type.width // 8
