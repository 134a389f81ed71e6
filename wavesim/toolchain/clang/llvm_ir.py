"""As much of LLVM IR as we must read ourselves: its functions, and the target they ask for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wavesim.errors import UsageError

BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")  # bare, and in a wrapper
# With these, clang is llc: it verifies the IR, and runs only the back end.
AS_WRITTEN = ("-x", "ir", "-Xclang", "-disable-llvm-passes", "-fverify-intermediate-code")

_COMMENT = re.compile(r'("[^"]*")|;[^\n]*')
_TOKEN = re.compile(r'[@%]?"[^"]*"|[@%#!$]?[-\w.$]+|\S')
_DEFINE = re.compile(r"^[ \t]*define\s[^@;]*@[^(\n]+\(", re.MULTILINE)
_OPENING, _CLOSING = frozenset("([{<"), frozenset(")]}>")


def is_ir(text: str) -> bool:
    return bool(_DEFINE.search(text))


def without_comments(text: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or "", text)


def wave_size_for(text: str, arch: str, wave_size: int | None, default: int) -> int:
    """A function's attributes overrule the command line, so they must agree with it."""
    code = without_comments(text)
    for cpu in re.findall(r'"target-cpu"\s*=\s*"([^"]+)"', code):
        if cpu != arch.partition(":")[0]:
            hint = "choose that target, or remove the attributes target-cpu and target-features"
            raise UsageError(f'the IR has "target-cpu"="{cpu}", and the arch is {arch}', hint=hint)
    for features in re.findall(r'"target-features"\s*=\s*"([^"]*)"', code):
        named = re.search(r"\+wavefrontsize(32|64)", features)
        size = int(named[1]) if named else default
        if (wave_size := wave_size or size) != size:
            hint = "choose that wave size, or remove the attribute"
            message = f'the IR\'s "target-features" are for wave{size}, not wave{wave_size}'
            raise UsageError(message, hint=hint)
    return wave_size or default


@dataclass(frozen=True)
class Definition:
    """A `define`. Its parts are lists of words, in which a bracketed group is one word."""

    symbol: str  # as it is written, with its @
    head: Sequence[str]  # linkage, convention and attributes, and last the result's type
    parameters: Sequence[Sequence[str]]
    attributes: Sequence[str]
    span: slice  # in the text
    attributes_at: int  # where another could be written

    @property
    def name(self) -> str:
        return self.symbol[1:].strip('"')


def words(code: str, start: int = 0) -> Iterator[tuple[str, slice]]:
    depth = 0
    for token in _TOKEN.finditer(code, start):
        start = start if depth else token.start()
        depth += (token[0] in _OPENING) - (token[0] in _CLOSING)
        if not depth:
            yield code[start : token.end()], slice(start, token.end())
    if depth:
        line = code.count("\n", 0, start) + 1
        raise UsageError(f"the brackets that start on line {line} of the IR do not match")


def items(group: str) -> list[list[str]]:
    """The words of each item between a pair of brackets."""
    found: list[list[str]] = [[]]
    for word, _ in words(group[1:-1]):
        if word == ",":
            found.append([])
        else:
            found[-1].append(word)
    return [item for item in found if item]


def definitions(code: str) -> Iterator[Definition]:
    """Of text without comments."""
    header: list[str] = []
    ends: list[int] = []
    start = 0
    for word, span in words(code):
        if word == "define":
            header, ends, start = [word], [span.stop], span.start
        elif header and word[0] == "{" and (at := _symbol_in(header)):
            parameters, attributes = items(header[at + 1]), header[at + 2 :]
            whole = slice(start, span.stop)
            first = ends[at + 1 + (bool(attributes) and attributes[0].endswith("unnamed_addr"))]
            yield Definition(header[at], header[1:at], parameters, attributes, whole, first)
            header = []
        elif header:
            header.append(word)
            ends.append(span.stop)


def _symbol_in(header: Sequence[str]) -> int | None:
    return next((at for at, word in enumerate(header[:-1]) if word[0] == "@"), None)


def names_in(code: str) -> set[str]:
    """Of functions and variables."""
    return {token[1:].strip('"') for token in _TOKEN.findall(code) if token[0] == "@"}


def needed_by(code: str, function: Definition) -> str:
    """With empty lines for the definitions that neither it nor a variable leads to."""
    unused = {each.name: each for each in definitions(code)}
    del unused[function.name]
    pending = [_blanked(code, list(unused.values()))]
    for text in pending:  # which grows
        pending += [code[unused.pop(name).span] for name in names_in(text) & unused.keys()]
    return _blanked(code, list(unused.values()))


def _blanked(code: str, functions: Sequence[Definition]) -> str:
    parts, position = [], 0
    for each in functions:
        parts += [code[position : each.span.start], "\n" * code[each.span].count("\n")]
        position = each.span.stop
    return "".join(parts) + code[position:]
