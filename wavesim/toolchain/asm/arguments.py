"""Splits the arguments of a macro as LLVM does, and puts them into its lines."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavesim import limits
from wavesim.toolchain.asm.expressions import PRECEDENCE, Scope, parse_constant
from wavesim.toolchain.asm.lexer import CHARACTER, NAME, STRING, Tokens
from wavesim.toolchain.asm.source import Line

_PIECE = re.compile(
    rf"""{STRING}|".*|{CHARACTER}|[\w.$]++|\s++|[<>=!]=|<<|>>|&&|\|\||.""", re.ASCII
)
_PLAIN = re.compile(r"[-+*\w.$]++(?=,|$)", re.ASCII)  # a whole argument, with nothing to take apart
_KEYWORD = re.compile(rf"({NAME}(?::req|:vararg)?)\s*+=(?!=)\s*+", re.ASCII)
_SPACE = re.compile(r"\s*+")
_IN_ANGLES = re.compile(r"<((?:[^>!]|!.)*+)>")
_ESCAPED = re.compile(r"\\(?:\(\)|([@+]|[\w.$]++))", re.ASCII)
_ESCAPED_OR_BARE = re.compile(r"\\(?:\(\)|([@+]|[\w.$]++)&?)|([\w.$]++)&?", re.ASCII)


class Argument(NamedTuple):
    at: int  # where it starts in its line
    keyword: str | None
    value_at: int
    value: str | None  # None if nothing is written


def read_arguments(line: Line, at: int, alternate: Scope | None = None) -> Iterator[Argument]:
    """Commas part arguments, and so do spaces beside no operator.

    Under .altmacro, `alternate` gives the symbols for `%expression`.
    """
    text = line.text.rstrip()
    while (start := _after_space(text, at)) < len(text):
        keyword = _KEYWORD.match(text, start)
        value_at, value = keyword.end() if keyword else start, None
        if alternate and (quoted := _IN_ANGLES.match(text, value_at)):
            value, at = re.sub("!(.)", r"\1", quoted[1]), quoted.end()
        else:
            pieces, at = _pieces(text, value_at, starts_value="%" if alternate else None)
            if alternate and pieces[:1] == ["%"]:
                tokens = Tokens(line.rewritten(text[value_at:at], None), 1)
                value = str(parse_constant(tokens, alternate))
                tokens.end()
            elif pieces:
                value = "".join(map(unquoted, pieces))
        yield Argument(start, keyword[1] if keyword else None, value_at, value)
        at = _after_space(text, at)
        at += text.startswith(",", at)


def _after_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _pieces(text: str, at: int, starts_value: str | None) -> tuple[list[str], int]:
    """One argument, without the spaces around its operators, and where it ends."""
    if plain := _PLAIN.match(text, at):
        return [plain[0]], plain.end()
    pieces: list[str] = []
    depth = 0
    for match in _PIECE.finditer(text, at):
        piece = match[0]
        if depth == 0 and piece == ",":
            return pieces, match.start()
        if depth == 0 and piece.isspace():
            following = _PIECE.match(text, match.end())
            after = following[0] if following else ""
            parted = after == starts_value and pieces[:1] != [starts_value]
            if parted or not any(
                each in PRECEDENCE or each == "=" for each in (*pieces[-1:], after)
            ):
                return pieces, match.start()
        else:
            depth = max(0, depth + (piece == "(") - (piece == ")"))
            pieces.append(piece)
    return pieces, len(text)


def unquoted(text: str) -> str:
    return text[1:-1] if text[:1] == '"' and re.fullmatch(STRING, text) else text


def substitute(line: Line, values: Mapping[str, str], alternate: bool) -> str:
    r"""A line's text with each `\name` replaced. Under .altmacro the backslash is optional."""
    if not alternate and "\\" not in line.text:
        return line.text
    added = 0

    def replace(match: re.Match[str]) -> str:
        nonlocal added
        text = values.get(match[match.lastindex], match[0]) if match.lastindex else ""
        added += len(text) - len(match[0])
        if added > limits.ARGUMENT_CHARACTERS:
            raise line.error(
                f"arguments pass the limit of {limits.ARGUMENT_CHARACTERS} characters in a line"
            )
        return text

    return (_ESCAPED_OR_BARE if alternate else _ESCAPED).sub(replace, line.text)
