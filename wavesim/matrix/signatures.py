"""An item of `dtypes`: `f32`, `f32->i8`, or one for each argument and result, `f16,i32->f16`."""

from __future__ import annotations

from dataclasses import dataclass

from wavesim.errors import UsageError
from wavesim.matrix.datatypes import DType, find_dtype


@dataclass(frozen=True)
class Signature:
    arguments: tuple[DType, ...]  # one stands for them all
    results: tuple[DType, ...]  # none, if they are left to the subject

    @classmethod
    def of(cls, item: object) -> Signature:
        """A tuple has a dtype for each argument."""
        if not isinstance(item, str):
            dtypes = item if isinstance(item, tuple) and item else (item,)
            return cls(tuple(map(find_dtype, dtypes)), ())
        sides = [tuple(map(find_dtype, side.split(","))) for side in item.split("->", 1)]
        return cls(sides[0], sides[1] if len(sides) > 1 else ())

    def __str__(self) -> str:
        sides = filter(None, (self.arguments, self.results))
        return "->".join(",".join(dtype.name for dtype in side) for side in sides)

    def of_arguments(self, count: int, subject: str) -> tuple[DType, ...]:
        if len(self.arguments) not in (1, count):
            raise UsageError(f"{subject} has {count} arguments, and the dtypes {self} do not")
        return self.arguments * (count // len(self.arguments))


def label(item: object) -> str:
    """Its usual spelling."""
    return str(Signature.of(item))
