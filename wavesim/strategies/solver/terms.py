"""Z3's bit vectors, with the operations that it lacks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import z3

Term = Any  # a bit vector; Z3 has no types of its own
Truth = Any


class Workshop:
    """A context for terms. Z3 copies a circuit far faster than Python builds one."""

    def __init__(self) -> None:
        self.context = z3.Context()  # the shared one is not safe in threads
        self._circuits: dict[Hashable, tuple[list[Term], Term]] = {}

    def applied(
        self, key: Hashable, circuit: Callable[..., Term], operands: Sequence[Term]
    ) -> Term:
        """`circuit(*operands)`. Circuits with one key are the same."""
        key = (key, *(x.size() for x in operands))
        if key not in self._circuits:
            pins = [z3.BitVec(f"pin{n}", x.size(), self.context) for n, x in enumerate(operands)]
            self._circuits[key] = pins, circuit(*pins)
        pins, term = self._circuits[key]
        return z3.substitute(term, *zip(pins, operands, strict=True))


def constant(value: int, like: Term, width: int | None = None) -> Term:
    return z3.BitVecVal(value, width or like.size(), like.ctx)


def is_set(a: Term, bit: int = 0) -> Truth:
    return z3.Extract(bit, bit, a) == 1


def as_bit(truth: Truth) -> Term:
    return z3.If(truth, constant(1, truth, 1), constant(0, truth, 1))


def joined(parts: list[Term]) -> Term:
    """The least significant part comes first."""
    return z3.Concat(*reversed(parts)) if len(parts) > 1 else parts[0]


def resized(a: Term, width: int, signed: bool = False) -> Term:
    if width <= a.size():
        return a if width == a.size() else z3.Extract(width - 1, 0, a)
    return (z3.SignExt if signed else z3.ZeroExt)(width - a.size(), a)


def padded(a: Term, zeros: int) -> Term:
    """With so many more low bits."""
    return z3.Concat(a, constant(0, a, zeros)) if zeros > 0 else a


def normalized(a: Term, count_width: int) -> tuple[Term, Term]:
    """Shifted left until its top bit is set, and by how much. The count for 0 means nothing."""
    width, shifted = a.size(), list[Term]()
    for step in (1 << n for n in reversed(range((width - 1).bit_length()))):
        empty = z3.Extract(width - 1, width - step, a) == 0
        a = z3.If(empty, padded(resized(a, width - step), step), a)
        shifted.insert(0, as_bit(empty))
    return a, resized(joined(shifted), count_width)


def sticky_shift(a: Term, count: Term) -> Term:
    """Shifted right by an unsigned count. The lowest bit is set if any set bit is lost."""
    width, stages = a.size(), (a.size() - 1).bit_length()
    shifted = a
    for stage in range(stages):
        narrow = sticky_top(shifted, width - (1 << stage))
        shifted = z3.If(is_set(count, stage), resized(narrow, width), shifted)
    return z3.If(z3.ULT(count, 1 << stages), shifted, resized(as_bit(a != 0), width))


def sticky_top(a: Term, width: int) -> Term:
    """The top bits, of which the lowest stands for all the rest too."""
    rest = a.size() - width + 1
    sticky = as_bit(resized(a, rest) != 0)
    return z3.Concat(z3.Extract(a.size() - 1, rest, a), sticky) if width > 1 else sticky
