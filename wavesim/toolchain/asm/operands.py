"""Reads one operand as it is written, before it is known which encoding will hold it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cache

from wavesim.isa.encoding.operand_codes import WIDE_LITERAL
from wavesim.isa.encoding.tables import Tables
from wavesim.isa.instruction import TTMP, Register, Special
from wavesim.toolchain.asm.constants import Way
from wavesim.toolchain.asm.expressions import (
    PRECEDENCE,
    Scope,
    as_float,
    parse_constant,
    parse_expression,
    parse_primary,
)
from wavesim.toolchain.asm.lexer import Tokens
from wavesim.toolchain.asm.values import Value, resolve

_NUMBERED = re.compile(r"(v|s|a|acc|ttmp)(\d{1,9})(?:\.([lh]))?")
_FILES = {"v": "v", "s": "s", "a": "a", "acc": "a", "ttmp": "s"}
_HALVES = {None: None, "l": 0, "h": 1}


@dataclass(slots=True)
class Written:
    """`off` is None, and a list of registers that do not follow one another is a tuple."""

    value: Register | Special | float | Value | tuple[Register | None, ...] | None = None
    neg: bool = False
    abs: bool = False
    sext: bool = False
    way: Way = Way.SHORTEST


@cache
def _named_values(tables: Tables) -> dict[str, Register | Special]:
    values = tables.codes.named_values()
    for file, count in (("v", 256), ("s", tables.codes.sgpr_count)):
        values |= {f"{file}{index}": Register(file, index) for index in range(count)}
    return values


class OperandReader:
    def __init__(self, tokens: Tokens, scope: Scope, tables: Tables) -> None:
        self.tokens, self.scope, self.tables = tokens, scope, tables
        self.named = _named_values(tables)
        self._read: dict[int, tuple[Written, int]] = {}

    def operand(self) -> Written:
        """The next operand. Each is parsed once, however many encodings are tried."""
        start = self.tokens.index
        if register := self.named.get(self.tokens.items[start]):  # most operands are one word
            self.tokens.index += 1
            return Written(register)
        if start not in self._read:
            self._read[start] = self._modified(), self.tokens.index
        written, self.tokens.index = self._read[start]
        return written

    def _modified(self) -> Written:
        tokens, written = self.tokens, Written()
        closers: list[str] = []
        if self._opens("sext"):
            written.sext = True
            closers.append(")")
        elif self._opens("neg"):
            written.neg = True
            closers.append(")")
        elif tokens.peek() == "-":
            following = tokens.peek(1)
            if following == "-":
                raise tokens.error("two minus signs are ambiguous", hint="write neg(-1)")
            # Before a number, a minus sign is part of the number.
            if following == "|" or self._is_call("abs", 1) or self.is_register(1):
                written.neg = tokens.accept("-")
        if not written.sext and (tokens.peek() == "|" or self._is_call("abs")):
            written.abs = True
            closers.append(")" if self._opens("abs") else tokens.take())
        if self._opens("lit"):
            written.way = Way.LITERAL
        elif self._is_call(WIDE_LITERAL):
            if not self.tables.codes.wide_literals:
                message = f"{self.tables.target.name} has no 64-bit literals"
                raise tokens.error(message, tokens.index)
            self._opens(WIDE_LITERAL)
            written.way = Way.WIDE
        closers += ")" * (written.way is not Way.SHORTEST)
        self._read_value(written, in_bars=closers[-1:] == ["|"])
        for closer in reversed(closers):
            tokens.expect(closer)
        return written

    def _is_call(self, function: str, ahead: int = 0) -> bool:
        return self.tokens.peek(ahead + 1) == "(" and self.tokens.peek(ahead).lower() == function

    def _opens(self, function: str) -> bool:
        found = self._is_call(function)
        self.tokens.index += 2 * found
        return found

    def _read_value(self, written: Written, in_bars: bool) -> None:
        tokens = self.tokens
        if self.is_register():
            if written.way is not Way.SHORTEST:
                raise tokens.expected("a number")
            written.value = self._register_list() if tokens.peek() == "[" else self._register()
        elif tokens.peek().lower() == "off" and not self._is_symbol(tokens.peek()):
            tokens.take()
        elif (real := self._float(in_bars)) is not None:
            written.value = real
        else:
            if tokens.peek() in ("", ","):
                raise tokens.expected("an operand")
            value = (parse_primary if in_bars else parse_expression)(tokens, self.scope)
            known = resolve(value)
            written.value = known if isinstance(known, int) else value

    def _float(self, in_bars: bool) -> float | None:
        tokens = self.tokens
        signed = tokens.peek() in ("-", "+")
        real = as_float(tokens.peek(signed))
        if real is None or (not in_bars and tokens.peek(signed + 1) in PRECEDENCE):
            return None
        real = -real if tokens.peek() == "-" else real
        tokens.index += 1 + signed
        return real

    def is_register(self, ahead: int = 0) -> bool:
        token = self.tokens.peek(ahead)
        name = token.lower()
        if name in _FILES:
            return self.tokens.peek(ahead + 1) == "["
        if name in self.named or _NUMBERED.fullmatch(name):
            return not self._is_symbol(token)
        return token == "["

    def _is_symbol(self, word: str) -> bool:
        """Whether a word such as S1 or OFF, which LLVM knows only in lower case, is the user's."""
        return word != word.lower() and self.scope.defines(word)

    def _register(self) -> Register | Special:
        tokens = self.tokens
        at, name = tokens.index, tokens.take().lower()
        if name in self.named:
            return self.named[name]
        if match := _NUMBERED.fullmatch(name):
            prefix, half = match[1], _HALVES[match[3]]
            first = last = int(match[2])
        else:
            tokens.expect("[")
            prefix, first = name, parse_constant(tokens, self.scope)
            last = parse_constant(tokens, self.scope) if tokens.accept(":") else first
            tokens.expect("]")
            half = (
                _HALVES[tokens.take()[1].lower()] if tokens.peek().lower() in (".l", ".h") else None
            )
        count = {"s": self.tables.codes.sgpr_count, "ttmp": 16}.get(prefix, 256)
        if last < first:
            raise tokens.error("a register range goes from its lowest to its highest register", at)
        if prefix == "v" and count <= first < self.tables.codes.vgpr_count:
            raise tokens.error(
                "an instruction names a VGPR by the low 8 bits of its number",
                at,
                hint=f"write v{first % 256}, and give it {first // 256} with s_set_vgpr_msb",
            )
        count = self.tables.codes.vgpr_count if prefix == "v" else count
        if first < 0 or last >= count:
            have = f"{self.tables.target.name} has {prefix}0 to {prefix}{count - 1}"
            raise tokens.error(f"this register is out of range: {have}", at)
        return Register(_FILES[prefix], first + TTMP * (prefix == "ttmp"), last - first + 1, half)

    def _register_list(self) -> Register | tuple[Register | None, ...]:
        tokens = self.tokens
        tokens.expect("[")
        registers: list[Register | None] = []
        while not registers or tokens.accept(","):
            at = tokens.index
            if tokens.accept("off"):
                registers.append(None)
                continue
            register = self._register() if tokens.peek() != "[" and self.is_register() else None
            if not isinstance(register, Register):
                tokens.index = at
                raise tokens.expected("a register")
            registers.append(register)
        tokens.expect("]")
        return tuple(registers)


def joined(registers: tuple[Register | None, ...]) -> Register | None:
    """The range that a list such as [s2, s3] spells out, if it does."""
    first = registers[0]
    if first is None or first.count != 1 or first.half is not None:
        return None
    expected = tuple(replace(first, index=first.index + n) for n in range(len(registers)))
    return replace(first, count=len(registers)) if registers == expected else None
