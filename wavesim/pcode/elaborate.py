"""Type-checks pseudocode and turns it into a graph: loops unroll, calls inline, ifs select."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import Any

from wavesim.errors import PseudocodeError
from wavesim.limits import PSEUDOCODE_STATEMENTS
from wavesim.pcode import tree
from wavesim.pcode.builtins import BUILTINS, TargetField, type_member
from wavesim.pcode.graph import Graph
from wavesim.pcode.library import Definition, Features, Library
from wavesim.pcode.nodes import Const, Node, Ops
from wavesim.pcode.parser import parse_expression
from wavesim.pcode.places import Places
from wavesim.pcode.scope import RESULT, Closure, Frame, Machine, Scope, Variables
from wavesim.pcode.types import BIT, MAX_WIDTH, Type, find_type, integer
from wavesim.pcode.values import External, Item, Operators, Value, constant, is_constant

# The conditions under which a `break` or `return` was reached, and the variables there.
Exits = list[tuple[tuple[Node, ...], Variables]]

_parse_binding = lru_cache(maxsize=1024)(parse_expression)


class Elaborator:
    """Runs one instruction's definition on symbolic values."""

    def __init__(self, graph: Graph, library: Library, target: Features, machine: Machine) -> None:
        self.graph, self.library, self.target = graph, library, target
        self.operators = Operators(graph, lambda: constant(self.scope.get((None, "FLOAT_MODE"))))
        self.scope = Scope(machine, self.operators, graph.true)
        self.places = Places(self)
        self.path: tuple[Node, ...] = ()
        self.breaks: Exits | None = None
        self.returns: Exits = []
        self.budget = PSEUDOCODE_STATEMENTS

    def run(self, definition: Definition) -> dict[str, Item]:
        """Give the new values of the machine's variables that the definition assigns."""
        try:
            self._enter(definition.source.function.body, _frame(definition))
        except RecursionError:
            raise PseudocodeError(
                f"{definition.name} nests too deeply, or calls itself without end"
            ) from None
        return {name: item for (frame, name), item in self.scope.variables.items() if frame is None}

    # Statements. Each says whether control can reach the one after it.

    def block(self, statements: tree.Block) -> bool:
        for statement in statements:
            try:
                self._spend(1)
                if not self.statement(statement):
                    return False
            except PseudocodeError as error:
                if error.origin is None:
                    error.origin, error.line = self.scope.frame.origin, statement.line
                raise
        return True

    def _spend(self, statements: int) -> None:
        self.budget -= statements
        if self.budget < 0:
            raise PseudocodeError("the definition unrolls to too many statements")

    def statement(self, statement: tree.Statement) -> bool:
        match statement:
            case tree.Assign(_, target, value, also):
                item = self.value(value)
                for place in (*also, target):
                    self.places.assign(place, item)
            case tree.If():
                return self._branch(statement)
            case tree.For():
                return self._loop(statement)
            case tree.Declare():
                self._declare(statement)
            case tree.Evaluate(_, value):
                if not isinstance(value, tree.Call):
                    raise PseudocodeError("this statement has no effect")
                self.evaluate(value)
            case tree.Break():
                if self.breaks is None:
                    raise PseudocodeError("this break is not in a loop")
                self.breaks.append((self.path, self.scope.variables))
                return False
            case tree.Return(_, result):
                item = None if result is None else self.value(result)
                self.scope.variables[self.scope.frame, RESULT] = item
                self.returns.append((self.path, self.scope.variables))
                return False
        return True

    def _branch(self, statement: tree.If) -> bool:
        condition = self.operators.truth(self.value(statement.condition))
        if isinstance(condition, Const):
            return self.block(statement.then if condition.value else statement.otherwise)
        scope, graph = self.scope, self.graph
        before, guard, path = scope.variables, scope.guard, self.path
        ends, narrowed = [], False
        for side, body in (
            (condition, statement.then),
            (graph.invert(condition), statement.otherwise),
        ):
            inside = graph.binary(Ops.AND, guard, side)
            scope.variables, scope.guard, self.path = before.copy(), inside, (*path, side)
            if self.block(body):
                ends.append((scope.variables, scope.guard))
            narrowed |= scope.guard is not inside
        self.path = path
        if len(ends) == 1:
            scope.variables, scope.guard = ends[0]
        elif ends:
            scope.variables = scope.merged(condition, ends[0][0], ends[1][0])
            scope.guard = graph.binary(Ops.OR, ends[0][1], ends[1][1]) if narrowed else guard
        return bool(ends)

    def _loop(self, loop: tree.For) -> bool:
        scope = self.scope
        first, last = constant(self.value(loop.first)), constant(self.value(loop.last))
        outer, guard, returns = self.breaks, scope.guard, len(self.returns)
        breaks = self.breaks = []
        reached = True
        if last - first >= self.budget or not loop.body:  # too long, or with nothing else to count
            self._spend(max(last - first + 1, 0))
        for index in range(first, last + 1):
            scope.variables[scope.frame, loop.variable] = index
            if not (reached := self.block(loop.body)):
                break
        self.breaks = outer
        if breaks and len(self.returns) > returns:
            raise PseudocodeError("a loop cannot both break and return")
        if breaks:
            self._join(breaks, reached, guard)
        return reached or bool(breaks)

    def _join(self, exits: Exits, reached: bool, guard: Node) -> None:
        """Go on from all the ways out of a loop or a function. The first one taken counts."""
        scope, graph = self.scope, self.graph
        variables = scope.variables if reached else exits[-1][1]
        for path, taken in reversed(exits if reached else exits[:-1]):
            condition = reduce(
                lambda a, b: graph.binary(Ops.AND, a, b), path[len(self.path) :], graph.true
            )
            variables = scope.merged(condition, taken, variables)
        scope.variables, scope.guard = variables, guard

    def _declare(self, statement: tree.Declare) -> None:
        if self.scope.machine.has(statement.name):
            return
        type = self.type(statement.type)
        item: Item = Value(self.graph.const(0, type.width), type)
        sizes = [constant(self.value(size)) for size in statement.shape]
        if min(sizes, default=1) < 1 or math.prod(sizes) > MAX_WIDTH:
            raise PseudocodeError(f"an array has from 1 to {MAX_WIDTH} elements")
        for size in reversed(sizes):
            item = [item] * size
        self.scope.frame.declared.add(statement.name)
        self.scope.variables[self.scope.frame, statement.name] = item

    # Expressions

    def value(self, expression: tree.Expression) -> Item:
        item = self.evaluate(expression)
        if item is None:
            raise PseudocodeError("this has no value")
        return item.read(None, self.scope.guard) if isinstance(item, External) else item

    def evaluate(self, expression: tree.Expression) -> Item:
        """As `value`, but a port stays unread."""
        return _EVALUATORS[type(expression)](self, expression)

    def type(self, name: str) -> Type:
        name = self.scope.expand(name)
        found = find_type(name) or self._name(tree.Name(name))
        if not isinstance(found, Type):
            raise PseudocodeError(f"{name} is not a type")
        return found

    def note(self, base: tree.Expression, view: Type, low: int, written: bool = False) -> None:
        """Tell the machine how one of its variables is used."""
        if isinstance(base, tree.Name):
            key = frame, name = self.scope.key(self.scope.expand(base.name))
            if frame is None and (written or key not in self.scope.variables):
                self.scope.machine.note(name, view, low, written)

    def bit_range(self, expression: tree.Slice) -> tuple[Item, int]:
        """The lowest bit and the width."""
        first, second = self.value(expression.first), constant(self.value(expression.second))
        if not expression.counted:
            first, second = min(constant(first), second), abs(constant(first) - second) + 1
        if not 0 < second <= MAX_WIDTH or (is_constant(first) and constant(first) < 0):
            raise PseudocodeError("this range of bits is not valid")
        return first, second

    def _number(self, number: tree.Number) -> Item:
        return (
            self.operators.cast(number.value, self.type(number.type))
            if number.type
            else number.value
        )

    def _name(self, expression: tree.Name, view: Type | None = None) -> Item:
        scope = self.scope
        name = scope.expand(expression.name)
        if (item := scope.get(scope.key(name), view)) is not None:
            return item
        if (text := scope.binding(name)) is not None:
            return self.evaluate(_parse_binding(text)) if text else ""
        if found := find_type(name) if len(name) > 1 else None:
            return found
        if definition := self.library.find(name, self.target):
            if definition.source.kind != "op" and not definition.source.function.parameters:
                return self.call(definition, ())  # a named constant
            return definition
        if name == "TARGET":
            return TargetField(self.target)
        if name not in BUILTINS:
            raise PseudocodeError(f"{name} is not defined")
        return BUILTINS[name]

    def _field(self, field: tree.Field) -> Item:
        name = self.scope.expand(field.name)
        view = find_type(name)
        if view and isinstance(field.base, tree.Name):
            base = self._name(field.base, view)
            self.note(field.base, view, 0)
        else:
            base = self.evaluate(field.base)
        if isinstance(base, Type):
            return type_member(base, name)
        if isinstance(base, External):
            return base.read(view, self.scope.guard) if view else base.member(name)
        if view is None:
            raise PseudocodeError(f"{name} is not a type")
        return self.operators.view(base, view)

    def _index(self, index: tree.Index) -> Item:
        base, position = self.evaluate(index.base), self.value(index.position)
        if isinstance(base, External):
            return base.at(position)
        if isinstance(base, list):
            return self.operators.element(base, position)
        whole = self.operators.typed(base)
        if not (element := whole.type.element):
            return self.operators.bits(whole, position, 1)
        if not is_constant(position):
            position = self.operators.cast(position, integer("u", 32))
        low = self.operators.binary("*", position, element.width)
        return Value(self.operators.bits(whole, low, element.width).node, element)

    def _slice(self, expression: tree.Slice) -> Value:
        whole = self.operators.typed(self.value(expression.base))
        part = self.operators.bits(whole, *self.bit_range(expression))
        first, second = expression.first, expression.second
        if not expression.counted and constant(self.value(first)) < constant(self.value(second)):
            bits = [self.graph.extract(part.node, i, 1) for i in range(part.type.width)]
            part = Value(self.graph.concat(bits[::-1]), part.type)  # [0 : 31] reverses
        return Value(part.node, integer("b", part.type.width))

    def _concat(self, concat: tree.Concat) -> Value:
        parts = [self.operators.typed(self.value(part)).node for part in reversed(concat.parts)]
        if not parts:
            raise PseudocodeError("there is nothing to join")
        node = self.graph.concat(parts)
        return Value(node, integer("b", node.width))

    def _record(self, record: tree.Record) -> dict[str, Item]:
        fields = {name: self.value(value) for name, value in record.fields}
        if len(fields) < len(record.fields):
            raise PseudocodeError("this record has a field twice")
        return fields

    def _unary(self, unary: tree.Unary) -> Item:
        return self.operators.unary(unary.operator, self.value(unary.operand))

    def _binary(self, binary: tree.Binary) -> Item:
        symbol, left = binary.operator, self.value(binary.left)
        if symbol in ("&&", "||"):
            first = self.operators.truth(left)
            if first.is_const(symbol == "||"):
                return Value(first, BIT)
            second = self.operators.truth(self.value(binary.right))
            return Value(
                self.graph.binary(Ops.AND if symbol == "&&" else Ops.OR, first, second), BIT
            )
        right = self.value(binary.right)
        if symbol == "**" and not (
            isinstance(left, int | float) and isinstance(right, int | float)
        ):
            return self.call(self._name(tree.Name("power")), (left, right))
        return self.operators.binary(symbol, left, right)

    def _conditional(self, expression: tree.Conditional) -> Item:
        condition = self.operators.truth(self.value(expression.condition))
        if isinstance(condition, Const):
            return self.value(expression.then if condition.value else expression.otherwise)
        guard, sides = self.scope.guard, []
        for side, part in zip(
            (condition, self.graph.invert(condition)), expression[1:], strict=True
        ):
            self.scope.guard = self.graph.binary(Ops.AND, guard, side)
            sides.append(self.value(part))
        self.scope.guard = guard
        return self.operators.choose(condition, *sides)

    def _native(self, native: tree.Native) -> Value:
        arguments = map(self.value, native.arguments)
        result = self.type(native.result)
        function = self.scope.expand(native.function)
        return self.operators.native(function, result, *arguments, listed=native.in_words)

    # Calls

    def _call(self, call: tree.Call) -> Item:
        function = self._callable(self.scope.expand(call.name))
        return self.call(function, [self.value(argument) for argument in call.arguments])

    def _callable(self, name: str) -> Item:
        """A variable that is no function, such as `sign` beside `sign(x)`, does not hide one."""
        item = self.scope.get(self.scope.key(name))
        if isinstance(item, Closure | Definition | Type) or callable(item):
            return item
        if type := find_type(name):
            return type
        if self.scope.binding(name) is not None:
            return self._name(tree.Name(name))
        if item := self.library.find(name, self.target) or BUILTINS.get(name):
            return item
        raise PseudocodeError(f"there is no function {name}")

    def call(self, function: Item, arguments: Sequence[Item]) -> Item:
        if isinstance(function, Type):
            _check_count(1, arguments)
            return self.operators.cast(arguments[0], function)
        if isinstance(function, Closure):
            return self._apply(
                function.function, Frame(function.frame.origin, function.frame), arguments
            )
        if isinstance(function, Definition) and function.source.kind == "op":
            return self._apply_op(function, arguments)
        if isinstance(function, Definition) and function.source.kind != "refuse":
            return self._apply(function.source.function, _frame(function), arguments)
        if not callable(function):
            raise PseudocodeError("this cannot be called")
        if not _accepts(function, len(arguments)):
            raise PseudocodeError(f"this function does not take {len(arguments)} arguments")
        return function(self, *arguments)

    def _apply(self, function: tree.Lambda, frame: Frame, arguments: Sequence[Item]) -> Item:
        _check_count(len(function.parameters), arguments)
        variables = self.scope.variables
        pairs = list(zip(function.parameters, arguments, strict=True))
        # Typed arguments settle the type variables before plain numbers do.
        for (name, type_name), item in sorted(
            pairs, key=lambda pair: not isinstance(pair[1], Type | Value)
        ):
            if type_name == "const":
                item = constant(item)
            elif type_name:
                type = find_type(type_name) or variables.get((frame, type_name))
                if type is None:
                    type = variables[frame, type_name] = self.operators.typed(item).type
                item = self.operators.assigned(item, type)
            variables[frame, name] = item
        return self._enter(function.body, frame, RESULT)

    def _apply_op(self, definition: Definition, arguments: Sequence[Item]) -> Item:
        """An instruction used as a function: sources in, D0 out, and no other effect."""
        frame, variables = _frame(definition), self.scope.variables
        variables[frame, "D0"] = variables[frame, "SCC"] = None
        variables.update({(frame, f"S{i}"): item for i, item in enumerate(arguments)})
        return self._enter(definition.source.function.body, frame, "D0")

    def _enter(self, body: tree.Block, frame: Frame, result: str = RESULT) -> Item:
        scope = self.scope
        outer, guard = (scope.frame, self.breaks, self.returns), scope.guard
        scope.frame, self.breaks, self.returns = frame, None, []
        reached = self.block(body)
        if self.returns:
            self._join(self.returns, reached, guard)
        item = scope.variables.get((frame, result))
        scope.variables = {key: x for key, x in scope.variables.items() if key[0] is not frame}
        scope.frame, self.breaks, self.returns = outer
        return item


def _frame(definition: Definition) -> Frame:
    return Frame(definition.source.origin, None, definition.bindings)


def _check_count(count: int, arguments: Sequence[Item]) -> None:
    if len(arguments) != count:
        raise PseudocodeError(f"this takes {count} arguments, not {len(arguments)}")


def _accepts(function: Callable[..., Item], count: int) -> bool:
    bound = inspect.ismethod(function)
    return _takes(function.__func__ if inspect.ismethod(function) else function, count + 1 + bound)


@lru_cache(maxsize=256)
def _takes(function: Callable[..., Item], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


_EVALUATORS: dict[type, Callable[[Elaborator, Any], Item]] = {
    tree.Number: Elaborator._number,
    tree.Text: lambda _, text: text.value,
    tree.Name: Elaborator._name,
    tree.Field: Elaborator._field,
    tree.Index: Elaborator._index,
    tree.Slice: Elaborator._slice,
    tree.Call: Elaborator._call,
    tree.Record: Elaborator._record,
    tree.Unary: Elaborator._unary,
    tree.Binary: Elaborator._binary,
    tree.Conditional: Elaborator._conditional,
    tree.Concat: Elaborator._concat,
    tree.Lambda: lambda self, function: Closure(function, self.scope.frame),
    tree.Native: Elaborator._native,
}
