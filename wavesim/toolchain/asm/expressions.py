"""Parses expressions with LLVM's precedence, in which | and & bind tighter than + and -."""

from __future__ import annotations

import re
import struct
from typing import Protocol

from wavesim import limits
from wavesim.isa.descriptor import extra_sgprs
from wavesim.isa.features import HardwareRegisters
from wavesim.isa.targets import Target
from wavesim.toolchain.asm.lexer import Tokens, is_name, nearest
from wavesim.toolchain.asm.sections import RELOCATIONS
from wavesim.toolchain.asm.values import (
    Pending,
    Place,
    Reference,
    Value,
    combine,
    resolve,
    undefined_symbol,
)

_LEVELS = ("||", "&&", "== != <> < <= > >=", "+ -", "| ! ^ &", "* / % << >>")
PRECEDENCE = {name: level for level, names in enumerate(_LEVELS, 1) for name in names.split()}
_TIGHTEST = len(_LEVELS)

# The number of arguments; None for any.
_FUNCTIONS = {
    "max": None,
    "min": None,
    "or": None,
    "alignto": 2,
    "totalnumvgprs": 2,
    "instprefsize": 1,
    "extrasgprs": 3,
    "occupancy": 7,
}
_INTEGER = re.compile(
    r"(?:0x([0-9a-f]+)|0b([01]+)|0([0-7]*)|([1-9]\d{0,30}))u?l{0,2}", re.IGNORECASE
)
_BASES = (16, 2, 8, 10)
_SMALL_NUMBERS = {str(number): number for number in range(1025)}  # most tokens of an expression


class Scope(Protocol):
    """What an expression can ask about its surroundings."""

    @property
    def target(self) -> Target: ...

    def symbol(self, name: str, tokens: Tokens, at: int) -> Value: ...

    def defines(self, name: str) -> bool: ...


def as_float(token: str) -> float | None:
    """The value of a token that is a floating-point number."""
    if not token.lstrip(".")[:1].isdigit() or token.isdigit() or not token.isascii():
        return None
    try:
        if token[:2] in ("0x", "0X"):
            return float.fromhex(token) if "p" in token.lower() else None
        return None if "_" in token else float(token)
    except OverflowError:
        return float("inf")
    except ValueError:
        return None


def parse_expression(tokens: Tokens, scope: Scope, depth: int = 0, level: int = 1) -> Value:
    value = parse_primary(tokens, scope, depth)
    items = tokens.items
    while (found := PRECEDENCE.get(name := items[at := tokens.index], 0)) >= level:
        tokens.index += 1
        right: Value | None = _SMALL_NUMBERS.get(items[at + 1])
        if right is not None and PRECEDENCE.get(items[at + 2], 0) <= found:
            tokens.index += 1  # a recursion's argument is a long chain of these
        elif found == _TIGHTEST:
            right = parse_primary(tokens, scope, depth)
        else:
            right = parse_expression(tokens, scope, depth, found + 1)
        value = combine(name, (value, right), tokens, at)
    return value


def parse_constant(tokens: Tokens, scope: Scope, level: int = 1) -> int:
    """An expression whose value is needed at once."""
    at = tokens.index
    if as_float(tokens.peek()) is not None:
        raise tokens.expected("an integer")
    value = resolve(parse_expression(tokens, scope, level=level))
    if isinstance(value, int):
        return value
    if isinstance(value, Place) and value.section is None:
        return value.offset
    if isinstance(value, Pending):
        raise tokens.error(
            f"'{undefined_symbol(value).name}' is not defined yet, and its value is needed here",
            at,
            hint="define it with .set before this line",
        )
    raise tokens.error("expected a number, but this is an address", at)


def parse_bounded(tokens: Tokens, scope: Scope, what: str, low: int, high: int) -> int:
    at, value = tokens.index, parse_constant(tokens, scope)
    if not low <= value <= high:
        raise tokens.error(f"{what} must be from {low} to {high}, not {value}", at)
    return value


def parse_primary(tokens: Tokens, scope: Scope, depth: int = 0) -> Value:
    at, token = tokens.index, tokens.peek()
    if depth > limits.ASSEMBLY_EXPRESSION_DEPTH:
        raise tokens.error(f"expressions nest at most {limits.ASSEMBLY_EXPRESSION_DEPTH} deep")
    if token in _SMALL_NUMBERS:
        tokens.index += 1
        return _SMALL_NUMBERS[token]
    if token.isidentifier() and token.isascii() and tokens.peek(1) not in ("(", "@"):
        tokens.index += 1
        return scope.symbol(token, tokens, at)
    if token in ("-", "+", "~", "!"):
        tokens.take()
        value = parse_primary(tokens, scope, depth + 1)
        if token == "!":
            return combine("not", (value,), tokens, at)
        if token == "~":
            return combine("^", (-1, value), tokens, at)
        return combine(token, (0, value), tokens, at)
    if tokens.accept("("):
        value = parse_expression(tokens, scope, depth + 1)
        tokens.expect(")")
        return value
    if token in _FUNCTIONS and tokens.peek(1) == "(":
        return _parse_call(tokens, scope, depth + 1)
    if is_name(token) and tokens.peek(1) == "(":
        raise tokens.error(f"{token}(...) is incomplete, or cannot be used here")
    if is_name(token) or token.startswith('"'):
        return _parse_symbol(tokens, scope)
    if len(token) > 2 and token[0] == "'":
        return tokens.quoted()[0]
    return _parse_number(tokens, scope)


def _parse_number(tokens: Tokens, scope: Scope) -> Value:
    at, token = tokens.index, tokens.peek()
    if token[:1] not in tuple("0123456789."):
        raise tokens.expected("a value")
    tokens.take()
    if match := _INTEGER.fullmatch(token):
        group = match.lastindex or 1
        number = int(match[group] or "0", _BASES[group - 1])
        if number >> 64:
            raise tokens.error("this number does not fit in 64 bits", at)
        return number - (number >> 63 << 64)
    if token[:-1].isdigit() and token[-1] in "bf":  # the numbered label before or after
        return scope.symbol(token, tokens, at)
    if (real := as_float(token)) is not None:
        # LLVM would go on with the bits of the double, which nobody means in a sum.
        if tokens.peek() in PRECEDENCE or (at and tokens.items[at - 1] in PRECEDENCE):
            raise tokens.error("expressions work on integers, not floating-point numbers", at)
        return int(struct.unpack("<q", struct.pack("<d", real))[0])
    hint = "a number that starts with 0 is octal" if token.isdigit() and token[0] == "0" else None
    raise tokens.error(f"'{token}' is not a valid number", at, hint)


def _parse_symbol(tokens: Tokens, scope: Scope) -> Value:
    at = tokens.index
    value = scope.symbol(tokens.name(), tokens, at)
    parts = []
    while tokens.accept("@"):
        parts.append(tokens.name("a relocation such as rel32@lo").lower())
    kind = "@".join(parts)
    if kind and kind not in RELOCATIONS:
        raise tokens.error(f"unknown relocation @{kind}", at, nearest(kind, RELOCATIONS))
    return Place(Reference(kind, value), 0) if kind else value


def _parse_call(tokens: Tokens, scope: Scope, depth: int) -> Value:
    at, name = tokens.index, tokens.take()
    tokens.expect("(")
    arguments = [parse_expression(tokens, scope, depth)]
    while tokens.accept(","):
        arguments.append(parse_expression(tokens, scope, depth))
    tokens.expect(")")
    if _FUNCTIONS[name] not in (None, len(arguments)):
        raise tokens.error(f"{name}() takes {_FUNCTIONS[name]} arguments", at)
    if name == "extrasgprs" and not scope.target.allocates_sgprs:
        arguments[1:] = 0, 0  # the scratch base and the XNACK mask are no SGPRs
    elif name == "extrasgprs" and scope.target.architected_scratch:
        return extra_sgprs(1, 1, 1)
    if name == "instprefsize":  # it stops at the most that the descriptor's field holds
        arguments.append(255 if scope.target.hardware_registers is HardwareRegisters.GFX12 else 63)
    if name == "totalnumvgprs" and not scope.target.unified_vgprs:
        name = "max"
    return combine(name, arguments, tokens, at)
