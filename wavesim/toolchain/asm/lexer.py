"""Splits a line into tokens, and reads them one at a time."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from wavesim.errors import AssemblyError
from wavesim.toolchain.asm.source import Line

NAME = r"[A-Za-z_.$][\w.$]*+"
STRING = r'"(?:[^"\\]|\\.)*+"'
CHARACTER = r"'(?:[^'\\]|\\.)'"
_TOKEN = re.compile(
    rf"""
      [-+*,()\[\]] | \d++(?![\w.$])  # the commonest come first, for speed
    | 0[xX][0-9a-fA-F]*+\.?[0-9a-fA-F]*+[pP][-+]?\d+
    | (?:\d++\.\d*+|\.\d++|\d++(?=[eE]))(?:[eE][-+]?\d++)?(?![\w.$])
    | \d++\.[\w.]*+ | \d\w*+ | {NAME} | "(?:[^"\\]|\\.)*+"? | {CHARACTER}
    | << | >> | <= | >= | == | != | <> | && | \|\| | :: | \S
    """,
    re.VERBOSE | re.ASCII,
)
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]+)|(.))", re.DOTALL)
_ESCAPES = {b"b": 8, b"f": 12, b"n": 10, b"r": 13, b"t": 9, b'"': 34, b"'": 39, b"\\": 92}
_NAME_STARTS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.$")


def is_name(token: str) -> bool:
    if token[:1] == "." and token[1:2].isdigit():  # .5 is a number, but .4byte is a name
        return not re.fullmatch(r"\.\d+(?:[eE][-+]?\d+)?", token)
    return token[:1] in _NAME_STARTS


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """A hint that names the choice most like a misspelt word."""
    from difflib import get_close_matches

    matches = get_close_matches(word[:80], list(choices), n=1)
    return f"did you mean {matches[0]}?" if matches else None


@lru_cache(maxsize=32)  # a repeat reads the same lines again and again
def _split(text: str, start: int) -> tuple[str, ...]:
    return (*_TOKEN.findall(text, start), "", "", "")


class Tokens:
    """A cursor over the tokens of a line. Past the last one it gives the empty string."""

    __slots__ = ("index", "items", "line", "start")

    def __init__(self, line: Line, start: int = 0) -> None:
        self.line, self.start, self.index = line, start, 0
        self.items = _split(line.text, start)

    def peek(self, ahead: int = 0) -> str:
        return self.items[self.index + ahead]

    def take(self) -> str:
        token = self.items[self.index]
        self.index += bool(token)
        return token

    def accept(self, token: str) -> bool:
        found = self.items[self.index] == token
        self.index += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.expected(f"'{token}'")

    def end(self) -> None:
        if self.peek():
            raise self.expected("the end of the line")

    def name(self, what: str = "a name") -> str:
        """A name, which may be in quotes."""
        if self.peek().startswith('"'):
            return self.string().decode(errors="replace")
        if not is_name(self.peek()):
            raise self.expected(what)
        return self.take()

    def string(self) -> bytes:
        token = self.peek()
        if not token.startswith('"'):
            raise self.expected("a string in double quotes")
        if not re.fullmatch(STRING, token):
            raise self.error("this string has no closing quote")
        return self.quoted()

    def quoted(self) -> bytes:
        """The bytes of a string or a character constant."""

        def unescape(match: re.Match[bytes]) -> bytes:
            if match[3] is None:
                return bytes([(int(match[1], 8) if match[1] else int(match[2][-2:], 16)) & 0xFF])
            if match[3] not in _ESCAPES:
                raise self.error("this string has an unknown escape sequence")
            return bytes([_ESCAPES[match[3]]])

        try:
            data = _ESCAPE.sub(unescape, self.peek()[1:-1].encode(errors="surrogateescape"))
        except UnicodeEncodeError:
            raise self.error("this string is not valid Unicode") from None
        self.index += 1
        return data

    def position(self, index: int | None = None) -> int:
        """Where a token starts in the line."""
        matches = _TOKEN.finditer(self.line.text, self.start)
        match = next(islice(matches, self.index if index is None else index, None), None)
        return match.start() if match else len(self.line.text.rstrip())

    def error(self, message: str, at: int | None = None, hint: str | None = None) -> AssemblyError:
        """An error at the token with an index; by default, the next one."""
        return self.line.error(message, self.position(at), hint)

    def expected(self, what: str) -> AssemblyError:
        token = self.peek()
        if len(token) == 1 and not (token.isascii() and token.isprintable()):
            from unicodedata import name

            described = f"U+{ord(token):04X} {name(token, '')}".rstrip()
            return self.error(f"expected {what}, but found the character {described}")
        return self.error(
            f"expected {what}, but " + (f"found '{token}'" if token else "the line ends")
        )
