"""Rewrites bit vectors as bounded integers, in which division by a constant is easy to reason on.

Whatever is not linear becomes a free integer of its width, so this too can only fail to prove.
"""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

import z3

from wavesim.pcode.nodes import signed
from wavesim.strategies.solver.terms import Term, Truth

_LOGIC = (z3.Z3_OP_AND, z3.Z3_OP_OR, z3.Z3_OP_NOT, z3.Z3_OP_XOR, z3.Z3_OP_TRUE, z3.Z3_OP_FALSE)


class _Number(NamedTuple):
    value: Any
    least: int
    most: int


class Integers:
    def __init__(self, formula: Truth) -> None:
        self._context = formula.ctx
        self._facts: list[Truth] = []
        self._known: dict[int, Any] = {}  # by a term's id: a truth, or a `_Number`
        self._divided: dict[tuple[int, int], tuple[_Number, _Number, _Number]] = {}
        self._simple = z3.simplify(formula)
        stack = [self._simple]
        while stack:
            term = stack[-1]
            if waiting := [x for x in term.children() if x.get_id() not in self._known]:
                stack += waiting
            elif stack.pop().get_id() not in self._known:
                args = [self._known[x.get_id()] for x in term.children()]
                rewrite = self._truth if z3.is_bool(term) else self._number
                self._known[term.get_id()] = rewrite(term, args)
        self.formula = z3.And(self._known[self._simple.get_id()], *self._facts)

    def value_in(self, model: z3.ModelRef, variable: Term) -> int:
        number = self._known.get(variable.get_id())
        return int(model.eval(number.value.translate(model.ctx), True).as_long()) if number else 0

    def _free(self, least: int, most: int) -> _Number:
        if least == most:
            return _Number(z3.IntVal(least, self._context), least, most)
        value = z3.Int(f"n{len(self._facts)}", self._context)
        self._facts.append(z3.And(value >= least, value <= most))
        return _Number(value, least, most)

    def _split(self, x: _Number, bits: int) -> tuple[_Number, _Number]:
        """The quotient by a power of two, and the remainder."""
        if x.least >= 0 and not x.most >> bits:
            return self._free(0, 0), x
        if not bits:
            return x, self._free(0, 0)
        key = (x.value.get_id(), bits)
        if key not in self._divided:
            high, low = self._free(x.least >> bits, x.most >> bits), self._free(0, (1 << bits) - 1)
            self._facts.append(x.value == high.value * (1 << bits) + low.value)
            self._divided[key] = high, low, x  # an id is unique only while its term lives
        return self._divided[key][:2]

    def _weighted(self, terms: list[tuple[int, _Number]]) -> _Number:
        ends = [sorted((weight * x.least, weight * x.most)) for weight, x in terms]
        total = z3.Sum([weight * x.value for weight, x in terms])
        return _Number(total, sum(end[0] for end in ends), sum(end[1] for end in ends))

    def _signed(self, x: _Number, width: int) -> _Number:
        value = self._weighted([(1, x), (-(1 << width), self._split(x, width - 1)[0])]).value
        return _Number(value, -(1 << width - 1), (1 << width - 1) - 1)

    def _number(self, term: Term, args: list[Any]) -> _Number:
        width, children = term.size(), term.children()
        match term.decl().kind():
            case z3.Z3_OP_BNUM:
                return self._free(term.as_long(), term.as_long())
            case z3.Z3_OP_BADD:
                return self._split(self._weighted([(1, x) for x in args]), width)[1]
            case z3.Z3_OP_BMUL if len(varying := [x for x in args if x.least < x.most]) == 1:
                factor = prod(x.least for x in args if x.least == x.most) % (1 << width)
                return self._split(self._weighted([(signed(factor, width), varying[0])]), width)[1]
            case z3.Z3_OP_BNOT:
                top = (1 << width) - 1
                return self._weighted([(top, self._free(1, 1)), (-1, args[0])])
            case z3.Z3_OP_CONCAT:
                lows = [sum(x.size() for x in children[n + 1 :]) for n in range(len(args))]
                return self._weighted([(1 << low, x) for low, x in zip(lows, args, strict=True)])
            case z3.Z3_OP_EXTRACT:
                return self._split(self._split(args[0], term.params()[1])[0], width)[1]
            case z3.Z3_OP_BASHR if args[1].least == args[1].most:
                shifted = self._split(self._signed(args[0], width), min(args[1].least, width))[0]
                return self._split(shifted, width)[1]
            case z3.Z3_OP_ITE:
                condition, a, b = args
                value = z3.If(condition, a.value, b.value)
                return _Number(value, min(a.least, b.least), max(a.most, b.most))
        return self._free(0, (1 << width) - 1)

    def _truth(self, term: Truth, args: list[Any]) -> Truth:
        kind = term.decl().kind()
        if kind in _LOGIC or (kind in (z3.Z3_OP_EQ, z3.Z3_OP_ITE) and z3.is_bool(term.arg(1))):
            return term.decl()(*args)
        if kind == z3.Z3_OP_EQ:
            return args[0].value == args[1].value
        if kind == z3.Z3_OP_SLEQ:
            args = [self._signed(x, term.arg(0).size()) for x in args]
        if kind in (z3.Z3_OP_ULEQ, z3.Z3_OP_SLEQ):
            return args[0].value <= args[1].value
        return self._free(0, 1).value == 1
