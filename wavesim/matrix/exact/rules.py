"""What an instruction should give, with operand types that are stated apart from the emulator's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from wavesim.matrix.comparison import Compare


@dataclass(frozen=True)
class Rule:
    """`function` takes the MODE and the operands. Integer results are wrapped to their types."""

    signature: str  # as in "u32 u32 -> u32 bool"
    function: Callable[..., Any]
    compare: Compare = field(default_factory=Compare)

    @property
    def uses_floats(self) -> bool:
        return "f" in self.signature


Rules = dict[str, Rule]
Entries = Iterator[tuple[str, Rule]]  # each with its mnemonics, between spaces

# Payloads are compared only where published measurements say which NaN comes out.
ANY_NAN = Compare(nans="any")


def alike(type: str, count: int, result: str | None = None) -> str:
    """The signature of `count` operands of one type."""
    return f"{' '.join([type] * count)} -> {result or type}"
