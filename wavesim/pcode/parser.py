"""Parses pseudocode by recursive descent. Line ends are spaces, and semicolons are optional.

A parser generator would cost more to import and build than a short launch takes to run.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from wavesim.errors import PseudocodeError
from wavesim.pcode import tree
from wavesim.pcode.tree import Block, Expression, Statement

T = TypeVar("T")

_TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\n]*)
      | (?P<type>\d+'(?:BF|[UIBF])\b)
      | (?P<number>(?:\d+'-?)?(?:0[xX][\da-fA-F]+|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)(?:ULL|LL|U|F)?)
      | (?P<name>(?:[A-Za-z_]|\{\w+\})(?:\w|\{\w+\})*)
      | (?P<text>"[^"]*")
      | (?P<symbol><<=|>>=|\*\*|<<|>>|[<>=!+\-*|&^]=|<>|&&|\|\||\+:|->|[-+*/%&|^~!<>=?:;,.()\[\]{}])
      | (?P<other>.)""",
    re.VERBOSE | re.ASCII,
)
_NUMBER = re.compile(r"(?:(\d+)')?(-?0[xX][\da-fA-F]+|[-+\d.eE]+)(\w*)")
_SUFFIXES = {"U": "u32", "LL": "i64", "ULL": "u64", "F": "f32"}
_LEVELS = ("||", "&&", "|", "^", "&", "== != <>", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, row in enumerate(_LEVELS) for symbol in row.split()}
_UPDATES = ("+=", "-=", "*=", "|=", "&=", "^=", "<<=", ">>=")
_BLOCK_ENDS = ("", ")", "elsif", "else", "endif", "endfor")
_KEYWORDS = {*_BLOCK_ENDS, "if", "then", "for", "do", "break", "return", "declare"}


class Token(NamedTuple):
    kind: str
    text: str
    line: int


def parse(text: str, origin: str = "pseudocode", line: int = 1) -> Block:
    """The statements of `text`, whose first line has the number `line` in `origin`."""
    parser = Parser(text, origin, line)
    return parser.whole(parser.block)


def parse_expression(text: str, origin: str = "pseudocode", line: int = 1) -> Expression:
    parser = Parser(text, origin, line)
    return parser.whole(parser.expression)


def parse_function(text: str, origin: str, line: int, primitive: bool) -> tree.Lambda:
    """What follows the name of a `function` or a `primitive`."""
    parser = Parser(text, origin, line)
    return parser.whole(parser.primitive if primitive else parser.function)


class Parser:
    def __init__(self, text: str, origin: str, line: int) -> None:
        self.origin, self.position = origin, 0
        self.tokens: list[Token] = []
        for match in _TOKEN.finditer(text):
            if match.lastgroup != "space":
                self.tokens.append(Token(match.lastgroup or "", match[0], line))
            line += match[0].count("\n")
        self.tokens.append(Token("end", "", line))

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    def error(self, expected: str) -> PseudocodeError:
        found = repr(self.token.text) if self.token.text else "the end"
        message = f"expected {expected}, found {found}"
        return PseudocodeError(message, origin=self.origin, line=self.token.line)

    def accept(self, *texts: str) -> str:
        text = self.tokens[self.position].text
        if text not in texts:
            return ""
        self.position += 1
        return text

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.error(repr(text))

    def whole(self, rule: Callable[[], T]) -> T:
        try:
            result = rule()
        except RecursionError:
            raise self.error("less nesting") from None
        if self.token.text:
            raise self.error("the end")
        return result

    def listed(self, rule: Callable[[], T], close: str) -> tuple[T, ...]:
        items: list[T] = []
        while not self.accept(close):
            if items:
                self.expect(",")
            items.append(rule())
        return tuple(items)

    def name(self) -> str:
        """A name, or a type in the manual's `32'U` spelling as its name `u32`."""
        kind, text, _ = self.token
        if kind not in ("name", "type") or text in _KEYWORDS:
            raise self.error("a name")
        self.position += 1
        width, quote, letter = text.partition("'")
        return letter.lower() + width if quote else text

    # Functions

    def parameters(self) -> tuple[tree.Parameter, ...]:
        self.expect("(")
        return self.listed(self.parameter, ")")

    def parameter(self) -> tree.Parameter:
        return tree.Parameter(self.name(), self.name() if self.accept(":") else None)

    def function(self) -> tree.Lambda:
        parameters, line = self.parameters(), self.token.line
        body = (tree.Return(line, self.expression()),) if self.accept("=") else self.block()
        return tree.Lambda(parameters, body)

    def primitive(self) -> tree.Lambda:
        parameters, line = self.parameters(), self.token.line
        self.expect("->")
        result = self.name()
        if in_words := bool(self.accept("[")):
            self.expect("]")
        self.expect("=")
        path = [self.name()]
        while self.accept("."):
            path.append(self.name())
        self.expect("(")
        call = tree.Native(".".join(path), self.listed(self.expression, ")"), result, in_words)
        return tree.Lambda(parameters, (tree.Return(line, call),))

    def anonymous_function(self) -> tree.Lambda:
        """A lambda. One that ends in a bare expression returns it."""
        parameters = self.parameters()
        self.expect("(")
        body = self.block()
        self.expect(")")
        if body and isinstance(last := body[-1], tree.Evaluate):
            body = (*body[:-1], tree.Return(last.line, last.value))
        return tree.Lambda(parameters, body)

    # Statements

    def block(self) -> Block:
        statements = []
        while self.token.text not in _BLOCK_ENDS:
            if not self.accept(";"):
                statements.append(self.statement())
        return tuple(statements)

    def statement(self) -> Statement:
        line = self.token.line
        match self.accept("if", "for", "declare", "break", "return"):
            case "if":
                return self.branches(line)
            case "for":
                return self.loop(line)
            case "declare":
                return self.declaration(line)
            case "break":
                return tree.Break(line)
            case "return":
                bare = self.token.text in (*_BLOCK_ENDS, ";")
                return tree.Return(line, None if bare else self.expression())
        target = self.expression()
        if self.accept("="):
            chain = [self.expression()]
            while self.accept("="):
                chain.append(self.expression())
            return tree.Assign(line, target, chain[-1], tuple(chain[:-1]))
        if update := self.accept(*_UPDATES):
            return tree.Assign(line, target, tree.Binary(update[:-1], target, self.expression()))
        return tree.Evaluate(line, target)

    def branches(self, line: int) -> tree.If:
        condition = self.expression()
        self.expect("then")
        then = self.block()
        if self.accept("elsif"):
            return tree.If(line, condition, then, (self.branches(self.token.line),))
        otherwise = self.block() if self.accept("else") else ()
        self.expect("endif")
        return tree.If(line, condition, then, otherwise)

    def loop(self, line: int) -> tree.For:
        variable = self.name()
        self.expect("in")
        first = self.expression()
        self.expect(":")
        last = self.expression()
        self.expect("do")
        body = self.block()
        self.expect("endfor")
        return tree.For(line, variable, first, last, body)

    def declaration(self, line: int) -> tree.Declare:
        name = self.name()
        self.expect(":")
        type_name, shape = self.name(), []
        while self.accept("["):
            shape.append(self.expression())
            self.expect("]")
        return tree.Declare(line, name, type_name, tuple(shape))

    # Expressions

    def expression(self) -> Expression:
        condition = self.binary(0)
        if not self.accept("?"):
            return condition
        then = self.expression()
        self.expect(":")
        return tree.Conditional(condition, then, self.expression())

    def binary(self, lowest: int) -> Expression:
        left = self.unary()
        while (level := _PRECEDENCE.get(operator := self.token.text, -1)) >= lowest:
            self.position += 1
            left = tree.Binary(operator, left, self.binary(level + 1))
        return left

    def unary(self) -> Expression:
        if operator := self.accept("-", "+", "~", "!"):
            return tree.Unary(operator, self.unary())
        base = self.postfix()
        return tree.Binary("**", base, self.unary()) if self.accept("**") else base

    def postfix(self) -> Expression:
        base = self.atom()
        while opener := self.accept(".", "["):
            base = tree.Field(base, self.name()) if opener == "." else self.subscript(base)
        return base

    def subscript(self, base: Expression) -> Expression:
        first = self.expression()
        separator = self.accept(":", "+:")
        result: Expression = tree.Index(base, first)
        if separator:
            result = tree.Slice(base, first, self.expression(), separator == "+:")
        self.expect("]")
        return result

    def atom(self) -> Expression:
        kind, text, _ = self.token
        if kind in ("number", "text"):
            atom = self.number(text) if kind == "number" else tree.Text(text[1:-1])
            self.position += 1
            return atom
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if self.accept("{"):
            if self.token.text and self.tokens[self.position + 1].text == "=":
                return tree.Record(self.listed(self.field, "}"))
            return tree.Concat(self.listed(self.expression, "}"))
        if self.accept("lambda"):
            return self.anonymous_function()
        if kind not in ("name", "type") or text in _KEYWORDS:
            raise self.error("a value")
        name = self.name()
        if self.accept("("):
            return tree.Call(name, self.listed(self.expression, ")"))
        return tree.Name(name)

    def field(self) -> tuple[str, Expression]:
        name = self.name()
        self.expect("=")
        return name, self.expression()

    def number(self, text: str) -> tree.Number:
        match = _NUMBER.fullmatch(text)
        if match is None or len(text) > 1000:
            raise self.error("a number")
        width, digits, suffix = match.groups()
        value: int | float
        if "x" in digits.lower():
            value = int(digits, 16)
        else:
            value = int(digits) if digits.lstrip("-").isdigit() and suffix != "F" else float(digits)
        if width:
            kind = "f" if isinstance(value, float) else "u" if "U" in suffix else "i"
            return tree.Number(value, kind + width)
        return tree.Number(value, _SUFFIXES.get(suffix))
