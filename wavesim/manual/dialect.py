"""Where the manuals' pseudocode means something else than the same text would in ours."""

from __future__ import annotations

from collections.abc import Sequence

from wavesim.errors import PseudocodeError
from wavesim.limits import MANUAL_STATEMENTS
from wavesim.manual.names import LANE_MASKS, ManualMachine
from wavesim.numerics.formats import FORMATS
from wavesim.numerics.mode import ROUNDING
from wavesim.pcode import tree
from wavesim.pcode.elaborate import Elaborator
from wavesim.pcode.library import Library
from wavesim.pcode.nodes import Ops
from wavesim.pcode.types import BIT, Type, find_type, integer
from wavesim.pcode.values import Item, Value, constant, is_constant

PRELUDE = "prelude.pcode"

_FLOAT_MODE = (None, "FLOAT_MODE")
_LOW_HALF = tree.Field(tree.Name("D0"), "u16")
_VSKIP = tree.Index(tree.Name("MODE"), tree.Number(28, None))
_PROMOTING = ("+", "-", "*", "<<")
# Arrays that the pseudocode declares and the prose fills: their lengths, and an element's value.
_FILLED_BY_PROSE = {
    "S": [tree.Call("mixed_source", (tree.Text(f"S{i}"), tree.Number(i, None))) for i in range(3)],
    "CVT_OFF_TABLE": [tree.Call("sixteenths", (tree.Number(i, "u32"),)) for i in range(16)],
}


class ManualElaborator(Elaborator):
    """The prelude is in our own language, so these rules apply only to the manual's text."""

    def __init__(self, library: Library, machine: ManualMachine) -> None:
        super().__init__(machine.graph, library, machine.target, machine)
        self.machine, self.budget = machine, MANUAL_STATEMENTS

    @property
    def _in_manual(self) -> bool:
        return self.scope.frame.origin != PRELUDE

    def statement(self, statement: tree.Statement) -> bool:
        match statement if self._in_manual else None:
            case tree.Assign(_, tree.Field(tree.Name("TRAPSTS"))):
                pass  # exception flags are not modelled
            case tree.Assign(_, tree.Name("ROUND_MODE"), value):
                others = constant(self.scope.get(_FLOAT_MODE)) & ~ROUNDING
                self.scope.variables[_FLOAT_MODE] = others | constant(self.value(value)) & ROUNDING
            case tree.Assign(_, tree.Field(tree.Name("D0"), "f16")) if not self.machine.is_vector:
                # The rest of a scalar register is cleared, as the prose says.
                super().statement(statement)
                self.places.assign(tree.Name("D0"), self.value(_LOW_HALF))
            case tree.Assign(_, target) as assignment:
                return super().statement(assignment._replace(target=self._target(target)))
            case tree.Declare(_, name) if name in _FILLED_BY_PROSE:
                elements = list(map(self.value, _FILLED_BY_PROSE[name]))
                self.scope.variables[self.scope.frame, name] = elements
            case _:
                return super().statement(statement)
        return True

    def _target(self, target: tree.Expression) -> tree.Expression:
        """Our name for a place. A carry that is assigned without a lane is the lane's own."""
        match target:
            case tree.Name("VSKIP"):
                return _VSKIP
            case tree.Field(tree.Name("D"), view):
                return tree.Field(tree.Name("D0"), view)
            case tree.Field(
                tree.Slice(tree.Name("D0"), tree.Number(31), tree.Number(16)), view
            ) if self.machine.writes_high_half:
                return tree.Field(tree.Name("D0"), view)
            case tree.Name(name) | tree.Field(tree.Name(name)) if self.machine.is_unknown(name):
                raise PseudocodeError(f"{name} is not modelled")
            case tree.Concat(parts):
                return tree.Concat(tuple(map(self._target, parts)))
            case tree.Name(name) | tree.Field(tree.Name(name), "u1" | "i1") if (
                name in LANE_MASKS and self.machine.is_vector
            ):
                return tree.Index(tree.Name(name), tree.Name("laneId"))
        return target

    def evaluate(self, expression: tree.Expression) -> Item:
        if isinstance(expression, tree.Native):  # the prelude's primitives all take floats
            for item in map(self.value, expression.arguments):
                if isinstance(item, Type) and not item.is_float:
                    raise PseudocodeError(f"a {item} is not a float")
        match expression if self._in_manual else None:
            case tree.Name("ROUND_MODE"):
                return constant(self.scope.get(_FLOAT_MODE)) & ROUNDING
            case tree.Field(tree.Name("NAN"), view) if self.type(view).is_float:
                type = self.type(view)
                return Value(self.graph.const(FORMATS[type.name].default_nan, type.width), type)
            case tree.Slice(tree.Field(tree.Name("S0" | "S1" | "S2") as source, "u32")) as part:
                if is_constant(low := self.bit_range(part)[0]) and constant(low) >= 32:
                    return self.evaluate(part._replace(base=source))  # the type is the part's
            case tree.Slice(tree.Name("S0" | "S1" | "S2" as name)) as part:
                self._require_bit(name, self.bit_range(part)[0])
            case tree.Binary("==", left, tree.Field(tree.Name("DENORM"))):
                return self.evaluate(tree.Call("is_denormal", (left,)))
            case tree.Binary("==", left, tree.Unary(_, tree.Number(float(0.0))) as zero):
                pair = self.operators.unify(self.value(left), self.value(zero))
                return Value(self.graph.compare(Ops.EQ, *(side.node for side in pair)), BIT)
            case tree.Field(tree.Name(name) as variable, view) if self.scope.local(name):
                item, to = self.value(variable), find_type(view)
                if to and to.is_float and isinstance(item, Value) and item.type.is_float:
                    return self.operators.cast(item, to)
                if to and isinstance(item, Value) and to.width > item.type.width > 64:
                    # A conversion has lost the line that sets the others.
                    raise PseudocodeError(f"it sets only {item.type.width} bits of {name}")
            case tree.Binary("/", tree.Number(float(number), "f16"), right):
                # The same spelling serves for a bf16.
                return self.operators.binary("/", number, self.value(right))
            case tree.Binary(symbol, left, right) if symbol in _PROMOTING:
                a, b = (self._promoted(self.value(side)) for side in (left, right))
                return self.operators.binary(symbol, a, b)
        return super().evaluate(expression)

    def bit_range(self, expression: tree.Slice) -> tuple[Item, int]:
        """`[low + 7 : low]` has a known width wherever it starts."""
        match expression:
            case tree.Slice(_, tree.Binary("+", low, tree.Number(int(extra))), second, False) if (
                low == second and extra < 64
            ):
                if not is_constant(start := self.value(low)):
                    return start, extra + 1
        return super().bit_range(expression)

    def _require_bit(self, name: str, low: Item) -> None:
        """Both sources of definitions share the tables, so only this shows a type that is wrong."""
        width = self.operators.typed(self.value(tree.Name(name))).type.width
        if is_constant(low) and constant(low) >= width:
            raise PseudocodeError(f"it reads bit {constant(low)} of {name}, which has {width}")

    def _promoted(self, item: Item) -> Item:
        """As in C, arithmetic on narrow integers is done in 32 bits."""
        if isinstance(item, Value) and item.type.kind in "uib" and item.type.width < 32:
            return self.operators.cast(item, integer(item.type.kind, 32))
        return item

    def call(self, function: Item, arguments: Sequence[Item]) -> Item:
        """A cast between a float and an integer keeps the bits: conversions have their names."""
        if self._in_manual and isinstance(function, Type) and len(arguments) == 1:
            (item,) = arguments
            if isinstance(item, float) and function.width > 64:
                raise PseudocodeError(f"it needs a real number to {function.width} bits")
            if function.is_float and not isinstance(item, float):
                value = self.operators.typed(item)
                if not value.type.is_float:
                    return self.operators.view(value, function)
        return super().call(function, arguments)
