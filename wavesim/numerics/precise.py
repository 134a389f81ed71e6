"""Elementary functions of one value to 60 digits, for the rare lanes that float64 cannot decide."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Context, Decimal, localcontext
from functools import cache

_CONTEXT = Context(prec=60)


@cache
def pi_scaled(bits: int) -> int:
    """Pi times 2**bits, to within a unit, by Machin's formula."""
    guard = 32

    def arccot(n: int) -> int:
        total, power, index = 0, (1 << bits + guard) // n, 1
        while power:
            total += power // index if index % 4 == 1 else -(power // index)
            power //= n * n
            index += 2
        return total

    return (16 * arccot(5) - 4 * arccot(239)) >> guard


def _sin_turns(turns: Decimal) -> Decimal:
    angle = turns * 2 * pi_scaled(220) / (1 << 220)
    total = term = angle
    for index in range(3, 91, 2):
        term *= -angle * angle / (index * (index - 1))
        total += term
    return total


_FUNCTIONS: dict[str, Callable[[Decimal], Decimal]] = {
    "rsq": lambda x: 1 / x.sqrt(),
    "exp": lambda x: (x * Decimal(2).ln()).exp(),
    "log": lambda x: x.ln() / Decimal(2).ln(),
    "sin": lambda x: _sin_turns(x % 1),
    "cos": lambda x: _sin_turns(Decimal("0.25") - abs(x) % 1),
}


def evaluate(name: str, x: float) -> tuple[float, float]:
    """The nearest float64 to a function's value, and what remains."""
    with localcontext(_CONTEXT):
        value = _FUNCTIONS[name](Decimal(x))
        nearest = float(value)
        return nearest, float(value - Decimal(nearest))
