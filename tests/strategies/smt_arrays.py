"""Evaluates one of Z3's terms for many values at once, which Z3 can only do one at a time."""

import operator
from functools import reduce

import numpy as np
import z3

_FOLDS = {
    z3.Z3_OP_BADD: operator.add,
    z3.Z3_OP_BSUB: operator.sub,
    z3.Z3_OP_BMUL: operator.mul,
    z3.Z3_OP_BAND: operator.and_,
    z3.Z3_OP_BOR: operator.or_,
    z3.Z3_OP_BXOR: operator.xor,
    z3.Z3_OP_BLSHR: operator.rshift,
}
_LOGIC = {
    z3.Z3_OP_AND: np.logical_and,
    z3.Z3_OP_OR: np.logical_or,
    z3.Z3_OP_XOR: np.logical_xor,
    z3.Z3_OP_EQ: operator.eq,
    z3.Z3_OP_DISTINCT: operator.ne,
    z3.Z3_OP_ULT: operator.lt,
    z3.Z3_OP_ULEQ: operator.le,
    z3.Z3_OP_UGT: operator.gt,
    z3.Z3_OP_UGEQ: operator.ge,
}
_SIGNED = {
    z3.Z3_OP_SLT: operator.lt,
    z3.Z3_OP_SLEQ: operator.le,
    z3.Z3_OP_SGT: operator.gt,
    z3.Z3_OP_SGEQ: operator.ge,
}


def evaluated(root, variables):
    """`variables` maps each to an array. The result is an array of Python integers."""
    known = {x.get_id(): (values.astype(object), x.size()) for x, values in variables.items()}
    stack = [(root, None)]
    while stack:
        term, children = stack.pop()
        if children is not None:
            known[term.get_id()] = _apply(term, [known[x.get_id()] for x in children])
        elif term.get_id() not in known:
            children = term.children()
            stack += [(term, children), *((x, None) for x in children)]
    return known[root.get_id()][0]


def _signed(values, width):
    return values - (values >> width - 1 << width)


def _apply(term, args):
    """Each value comes with its width, which is 0 for a truth."""
    kind, values = term.decl().kind(), [value for value, _ in args]
    if kind in _LOGIC:
        return reduce(_LOGIC[kind], values), 0
    if kind in _SIGNED:
        return _SIGNED[kind](*(_signed(*x) for x in args)), 0
    if kind in (z3.Z3_OP_TRUE, z3.Z3_OP_FALSE, z3.Z3_OP_NOT):
        return ~values[0] if values else np.array([kind == z3.Z3_OP_TRUE]), 0
    if kind == z3.Z3_OP_ITE:
        return np.where(*values), args[1][1]
    match kind:
        case z3.Z3_OP_BNUM:
            result = np.array([term.as_long()], object)
        case z3.Z3_OP_BNEG:
            result = -values[0]
        case z3.Z3_OP_EXTRACT:
            result = values[0] >> term.params()[1]
        case z3.Z3_OP_CONCAT:
            result = reduce(lambda high, low: high << low[1] | low[0], args[1:], values[0])
        case z3.Z3_OP_ZERO_EXT:
            result = values[0]
        case z3.Z3_OP_SIGN_EXT:
            result = _signed(*args[0])
        case _:
            result = reduce(_FOLDS[kind], values)
    width = term.size()
    return result & (1 << width) - 1, width
