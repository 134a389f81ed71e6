"""The types of pseudocode values."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from wavesim.errors import PseudocodeError
from wavesim.numerics.formats import FORMATS

MAX_WIDTH = 4096  # of a type that can be named, and the most elements of an array
MAX_WORKING_WIDTH = 4 * MAX_WIDTH  # of what operators make of those


@dataclass(frozen=True, slots=True)
class Type:
    """`kind` is u (unsigned), i (signed), b (plain bits), f (float) or v (packed elements)."""

    name: str
    kind: str
    width: int
    element: Type | None = None

    @property
    def signed(self) -> bool:
        return self.kind == "i"

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    def __str__(self) -> str:
        return self.name


@lru_cache(maxsize=1024)
def integer(kind: str, width: int) -> Type:
    if width > MAX_WORKING_WIDTH:
        raise PseudocodeError(f"a value can have at most {MAX_WORKING_WIDTH} bits")
    return Type(f"{kind}{width}", kind, width)


@lru_cache(maxsize=4096)
def find_type(name: str) -> Type | None:
    """The type spelt `u32`, `f16`, `i8x4`, ..., or None. A bare u, i, b or f has 32 bits."""
    if name in FORMATS:
        return Type(name, "f", FORMATS[name].width)
    if name in ("u", "i", "b", "f"):
        return find_type(name + "32")
    if match := re.fullmatch(r"([uib])([1-9]\d{0,3})", name):
        return integer(match[1], int(match[2])) if int(match[2]) <= MAX_WIDTH else None
    if (match := re.fullmatch(r"([a-wyz0-9]{2,})x([1-9]\d?)", name)) and (
        one := find_type(match[1])
    ):
        width = one.width * int(match[2])
        return Type(name, "v", width, one) if width <= MAX_WIDTH else None
    return None


BIT, U32, U64 = integer("u", 1), integer("u", 32), integer("u", 64)
F64 = Type("f64", "f", 64)
