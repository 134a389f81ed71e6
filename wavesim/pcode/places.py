"""Assignment: to variables, array elements, bit ranges, memory and registers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wavesim.errors import PseudocodeError
from wavesim.pcode import tree
from wavesim.pcode.nodes import Const, Node, Ops
from wavesim.pcode.types import Type, integer
from wavesim.pcode.values import External, Item, Value, constant, is_constant

if TYPE_CHECKING:
    from wavesim.pcode.elaborate import Elaborator


class Places:
    def __init__(self, elaborator: Elaborator) -> None:
        self.elaborator, self.scope = elaborator, elaborator.scope
        self.operators, self.graph = elaborator.operators, elaborator.graph

    def assign(self, target: tree.Expression, item: Item) -> None:
        match target:
            case tree.Name(name):
                self._set(self.scope.expand(name), item)
            case tree.Field(base, name):
                view = self.elaborator.type(name)
                self._insert(base, 0, self.operators.assigned(item, view))
            case tree.Slice(base):
                low, width = self.elaborator.bit_range(target)
                self._insert(base, low, self.operators.view(item, integer("b", width)))
            case tree.Index(base, position):
                self._set_element(base, self.elaborator.value(position), item)
            case tree.Concat(parts):
                self._split(parts, item)
            case _:
                raise PseudocodeError("this cannot be assigned to")

    def _peek(self, target: tree.Expression) -> Item:
        """What a target holds now, None if it is new. Memory is not read."""
        if isinstance(target, tree.Name):
            return self.scope.get(self.scope.key(self.scope.expand(target.name)))
        if isinstance(target, tree.Field):
            return self.elaborator.type(target.name)
        return self.elaborator.evaluate(target)

    def _set(self, name: str, item: Item) -> None:
        """The machine's variables and declared ones keep their type; others take the new one."""
        key = frame, _ = self.scope.key(name)
        if frame is None or name in frame.declared:
            item = self._fitted(item, self.scope.get(key))
        self.scope.variables[key] = item

    def _fitted(self, item: Item, old: Item) -> Item:
        if isinstance(old, External):
            raise PseudocodeError("this cannot be assigned to")
        return self.operators.assigned(item, old.type) if isinstance(old, Value) else item

    def _set_element(self, base: tree.Expression, position: Item, item: Item) -> None:
        whole, operators = self._peek(base), self.operators
        if isinstance(whole, External):
            whole.at(position).write(operators.typed(item), self.scope.guard)
        elif isinstance(whole, list):
            if is_constant(position):
                operators.element(whole, position)  # refuses a position out of range
            hits = (operators.binary("==", position, i).node for i in range(len(whole)))
            self.assign(
                base, [self._hit(hit, item, old) for hit, old in zip(hits, whole, strict=True)]
            )
        elif element := getattr(getattr(whole, "type", whole), "element", None):
            low = operators.binary("*", position, element.width)
            self._insert(base, low, operators.assigned(item, element))
        else:
            bit = operators.view(item, integer("b", 1))
            if isinstance(position, Value) and position.node.op is Ops.LANE_ID:
                mask = self.graph.ballot(bit.node)
                position, bit = 0, Value(mask, integer("b", mask.width))
            self._insert(base, position, bit)

    def _hit(self, hit: Node, item: Item, old: Item) -> Item:
        if isinstance(hit, Const):
            return self._fitted(item, old) if hit.value else old
        return self.operators.choose(hit, self._fitted(item, old), old)

    def _split(self, parts: tuple[tree.Expression, ...], item: Item) -> None:
        types = [self._peek(part) for part in parts]
        widths = [(t if isinstance(t, Type) else self.operators.typed(t).type).width for t in types]
        whole, low = self.operators.view(item, integer("b", sum(widths))).node, 0
        for part, width in zip(reversed(parts), reversed(widths), strict=True):
            self.assign(part, Value(self.graph.extract(whole, low, width), integer("b", width)))
            low += width

    def _insert(self, target: tree.Expression, low: Item, part: Value) -> None:
        """Replace the bits of `target` from `low` up."""
        if isinstance(target, tree.Field):
            return self._insert(target.base, low, part)
        if isinstance(target, tree.Slice):
            start, _ = self.elaborator.bit_range(target)
            return self._insert(target.base, self.operators.binary("+", low, start), part)
        if is_constant(low) and constant(low) < 0:
            raise PseudocodeError(f"there is no bit {constant(low)}")
        if isinstance(target, tree.Name) and is_constant(low):
            self.elaborator.note(target, part.type, constant(low), written=True)
        whole = self._peek(target)
        if not isinstance(whole, External):
            return self.assign(target, self._inserted(whole, low, part))
        if not (is_constant(low) and constant(low) == 0):
            part = self._inserted(whole.read(None, self.scope.guard), low, part)
        return whole.write(part, self.scope.guard)

    def _inserted(self, old: Item, low: Item, part: Value) -> Value:
        graph, width = self.graph, part.type.width
        if old is None and is_constant(low) and constant(low) == 0:
            return part
        node, type = self.operators.typed(0 if old is None else old)
        if is_constant(low):
            if (end := constant(low) + width) > type.width:
                type = integer("b", end)
            return Value(
                graph.insert(graph.resize(node, type.width), constant(low), part.node), type
            )
        start = self.operators.typed(low).node
        hole = graph.binary(Ops.SHL, graph.const((1 << width) - 1, type.width), start)
        moved = graph.binary(Ops.SHL, graph.resize(part.node, type.width), start)
        return Value(
            graph.binary(Ops.OR, graph.binary(Ops.AND, node, graph.invert(hole)), moved), type
        )
