"""Expands macros, repeats, conditions and includes into a stream of plain statements."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, repeat
from pathlib import Path

from wavesim import limits
from wavesim.asm.expressions import PRECEDENCE, Scope, parse_constant
from wavesim.asm.lexer import NAME, STRING, Tokens
from wavesim.asm.source import Line, read_lines

_LABEL = re.compile(rf"\s*+({NAME}|\d++|{STRING})\s*+:(?!:)", re.ASCII)
_WORD = re.compile(rf"\s*+({NAME})?", re.ASCII)
_ARGUMENT_PIECE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\w.$]++|\s++|[<>=!]=|<<|>>|&&|\|\||.', re.ASCII)
_KEYWORD = re.compile(rf"({NAME})\s*=(?!=)\s*(.*)", re.ASCII)
_PARAMETER = re.compile(rf"({NAME})(?::(req|vararg))?(?:\s*=\s*(.*))?", re.ASCII)
_ESCAPED = re.compile(r"\\(\(\)|[@+]|[\w.$]+)", re.ASCII)
_ESCAPED_OR_BARE = re.compile(r"\\(\(\)|[@+]|[\w.$]+)|([\w.$]+)&?", re.ASCII)

_REPEATS = (".rept", ".rep", ".irp", ".irpc")
_MACRO_ENDS = (".endm", ".endmacro")
_COMPARISONS = {
    ".if": operator.ne,
    ".ifne": operator.ne,
    ".ifeq": operator.eq,
    ".iflt": operator.lt,
    ".ifle": operator.le,
    ".ifgt": operator.gt,
    ".ifge": operator.ge,
}
_OPPOSITES = {".ifndef": ".ifdef", ".ifnotdef": ".ifdef", ".ifnb": ".ifb", ".ifnc": ".ifc"}
_OPPOSITES[".ifnes"] = ".ifeqs"
_CONDITIONS = frozenset([*_COMPARISONS, *_OPPOSITES, *_OPPOSITES.values()])


@dataclass
class _Macro:
    defaults: dict[str, str | None]  # None for a required parameter
    takes_rest: bool
    body: list[Line]
    calls: int = 0


@dataclass
class _Condition:
    line: Line
    active: bool
    decided: bool  # a branch was taken, or the whole block is skipped
    in_else: bool = False


@dataclass
class _Frame:
    lines: Iterator[Line]
    can_exit: bool = False
    conditions: list[_Condition] = field(default_factory=list)


class Expander:
    """Yields (line, first word, where the word ends) for each statement that is left to assemble.

    It runs in step with the assembler, so that conditions see the symbols defined before them.
    """

    def __init__(self, lines: list[Line], scope: Scope, label: Callable[[str, Line], None]) -> None:
        self.scope, self.label = scope, label
        self.frames = [_Frame(iter(lines))]
        self.macros: dict[str, _Macro] = {}
        self.calls = self.lines_added = self.characters_added = 0
        self.alternate = False  # .altmacro

    def __iter__(self) -> Iterator[tuple[Line, str, int]]:
        while self.frames:
            frame = self.frames[-1]
            line = next(frame.lines, None)
            if line is None:
                if frame.conditions:
                    raise frame.conditions[-1].line.error("this condition has no .endif")
                self.frames.pop()
                continue
            active = not frame.conditions or frame.conditions[-1].active
            word, end = _first_word(line, self.label if active else None)
            if word[:1] == "." and self._condition(line, word.lower(), end, active):
                continue
            if not active:
                continue
            if word in self.macros:
                self._call(self.macros[word], line, end)
            elif word[:1] == "." and word.lower() in _HANDLERS:
                _HANDLERS[word.lower()](self, Tokens(line, end), word.lower())
            elif word or end < len(line.text):
                yield line, word, end

    def block(self, start: Line, openers: tuple[str, ...], closers: tuple[str, ...]) -> list[Line]:
        """The lines up to the directive that closes a block, as they stand."""
        body, depth = [], 1
        for line in self.frames[-1].lines:
            word, end = _first_word(line, None)
            depth += (word.lower() in openers) - (word.lower() in closers)
            if depth == 0:
                if labels := line.text[: end - len(word)].strip():
                    body.append(line.rewritten(labels, None))
                return body
            body.append(line)
        raise start.error(f"this block has no {closers[0]}")

    def _condition(self, line: Line, word: str, end: int, active: bool) -> bool:
        conditions = self.frames[-1].conditions
        if word in _CONDITIONS:
            holds = active and self._holds(word, Tokens(line, end))
            conditions.append(_Condition(line, holds, decided=holds or not active))
        elif word not in (".else", ".elseif", ".endif"):
            return False
        elif not conditions or (word != ".endif" and conditions[-1].in_else):
            raise line.error(f"{word} has no .if before it")
        else:
            last, tokens = conditions[-1], Tokens(line, end)
            if word == ".elseif":
                last.active = not last.decided and self._holds(".if", tokens)
            else:
                tokens.end()
                last.active, last.in_else = not last.decided, True
            last.decided |= last.active
            if word == ".endif":
                conditions.pop()
        return True

    def _holds(self, word: str, tokens: Tokens) -> bool:
        if word in _OPPOSITES:
            return not self._holds(_OPPOSITES[word], tokens)
        if word == ".ifb":
            return not tokens.peek()
        if word == ".ifc":
            left, _, right = tokens.line.text[tokens.start :].partition(",")
            return left.strip() == right.strip()
        if word == ".ifdef":
            holds = self.scope.defines(tokens.name())
        elif word == ".ifeqs":
            first = tokens.string()
            tokens.expect(",")
            holds = first == tokens.string()
        else:
            holds = _COMPARISONS[word](parse_constant(tokens, self.scope), 0)
        tokens.end()
        return holds

    def _charge(self, line: Line, lines: int, characters: int) -> None:
        self.lines_added += lines
        self.characters_added += characters
        if self.lines_added > limits.EXPANDED_LINES:
            raise line.error(f"expansion passes the limit of {limits.EXPANDED_LINES} lines")
        if self.characters_added > limits.EXPANDED_CHARACTERS:
            raise line.error(
                f"expansion passes the limit of {limits.EXPANDED_CHARACTERS} characters"
            )

    def _push(
        self, line: Line, body: list[Line], copies: Iterable[Iterable[Line]], count: int
    ) -> None:
        if len(self.frames) > limits.MACRO_DEPTH:
            raise line.error(f"macros, repeats and includes nest at most {limits.MACRO_DEPTH} deep")
        if body:
            self._charge(line, count * len(body), count * sum(len(each.text) for each in body))
            self.frames.append(_Frame(chain.from_iterable(copies), can_exit=True))

    def _substituted(
        self, body: list[Line], values: Mapping[str, str], caller: Line | None
    ) -> Iterator[Line]:
        def replace(match: re.Match[str]) -> str:
            name = match[match.lastindex or 1]
            text = "" if name == "()" else values.get(name, match[0])
            self._charge(line, 0, max(0, len(text) - len(match[0])))
            return text

        pattern = _ESCAPED_OR_BARE if self.alternate else _ESCAPED
        for line in body:
            yield line.rewritten(pattern.sub(replace, line.text), caller)

    def _repeat(self, tokens: Tokens, _: str) -> None:
        count = parse_constant(tokens, self.scope)
        tokens.end()
        if count < 0:
            raise tokens.error(f"cannot repeat {count} times", 0)
        body = self.block(tokens.line, _REPEATS, (".endr",))
        if count * _least_lines(body) > limits.EXPANDED_LINES:
            self._charge(tokens.line, limits.EXPANDED_LINES + 1, 0)
        copies: Iterable[Iterable[Line]] = repeat(body, count)
        if any("\\+" in line.text for line in body):
            copies = (self._substituted(body, {"+": str(n)}, None) for n in range(count))
        self._push(tokens.line, body, copies, count)

    def _for_each(self, tokens: Tokens, word: str) -> None:
        name = tokens.name("a parameter's name")
        tokens.accept(",")
        rest = tokens.line.text[tokens.position() :].strip()
        if word == ".irp":
            items = [_unquoted(text) for _, text in _split_arguments(rest)]
        else:
            items = list(_unquoted(rest))
        body = self.block(tokens.line, _REPEATS, (".endr",))
        shared = {"@": str(self.calls)}
        copies = (self._substituted(body, {name: item, **shared}, None) for item in items)
        self._push(tokens.line, body, copies, len(items))

    def _define(self, tokens: Tokens, _: str) -> None:
        name = tokens.name("the macro's name")
        if name in self.macros:
            raise tokens.error(f"the macro {name} is already defined", 0, "use .purgem first")
        tokens.accept(",")
        macro, start = _Macro({}, False, []), tokens.position()
        for at, text in _split_arguments(tokens.line.text[start:]):
            match = _PARAMETER.fullmatch(text)
            if not match or match[1] in macro.defaults or macro.takes_rest:
                raise tokens.line.error(f"'{text}' cannot be a parameter here", start + at)
            macro.defaults[match[1]] = None if match[2] == "req" else _unquoted(match[3] or "")
            macro.takes_rest = match[2] == "vararg"
        macro.body = self.block(tokens.line, (".macro",), _MACRO_ENDS)
        self.macros[name] = macro

    def _call(self, macro: _Macro, line: Line, start: int) -> None:
        names, values = list(macro.defaults), {}
        self._charge(line, 0, len(names))
        for index, (at, text) in enumerate(_split_arguments(line.text[start:])):
            if keyword := _KEYWORD.fullmatch(text):
                if keyword[1] not in macro.defaults:
                    raise line.error(f"the macro has no parameter {keyword[1]}", start + at)
                values[keyword[1]] = self._argument(keyword[2], line)
            elif macro.takes_rest and index == len(names) - 1:
                values[names[-1]] = line.text[start + at :].strip()
                break
            elif index < len(names):
                values[names[index]] = self._argument(text, line)
            else:
                raise line.error(f"too many arguments: the macro takes {len(names)}", start + at)
        for name, default in macro.defaults.items():
            if not values.get(name):
                if default is None:
                    raise line.error(f"the macro needs a value for {name}")
                values[name] = default
        values |= {"@": str(self.calls), "+": str(macro.calls)}
        self.calls += 1
        if self.calls > limits.MACRO_CALLS:
            raise line.error(f"expansion passes the limit of {limits.MACRO_CALLS} macro calls")
        macro.calls += 1
        self._push(
            line, macro.body, [self._substituted(macro.body, values, line.caller or line)], 1
        )

    def _argument(self, text: str, line: Line) -> str:
        if self.alternate and text.startswith("%"):
            tokens = Tokens(line.rewritten(text, None), 1)
            value = parse_constant(tokens, self.scope)
            tokens.end()
            return str(value)
        if self.alternate and text.startswith("<") and text.endswith(">"):
            return text[1:-1]
        return _unquoted(text)

    def _forget(self, tokens: Tokens, _: str) -> None:
        name = tokens.name("a macro's name")
        if self.macros.pop(name, None) is None:
            raise tokens.error(f"there is no macro {name}", 0)

    def _exit(self, tokens: Tokens, word: str) -> None:
        if word == ".end":
            self.frames.clear()
        elif word == ".exitm" and self.frames[-1].can_exit:
            self.frames.pop()
        else:
            raise tokens.line.error(f"{word} has no block to end")

    def _set_syntax(self, _: Tokens, word: str) -> None:
        self.alternate = word == ".altmacro"

    def _include(self, tokens: Tokens, _: str) -> None:
        """Only from the including file's folder, so that a stranger's file cannot read others."""
        name, parent = tokens.string().decode(errors="replace"), tokens.line.filename
        tokens.end()
        if parent is None:
            raise tokens.error(".include works only in a file that is loaded by its path", 0)
        try:
            folder = Path(parent).resolve().parent
            path = (folder / name).resolve()
            if not path.is_relative_to(folder) or not path.is_file():
                raise tokens.error(f"there is no file {name} in or below {folder}", 0)
            self._charge(tokens.line, 0, path.stat().st_size)
            body = read_lines(path.read_bytes(), str(path))
        except (OSError, ValueError, RuntimeError) as error:
            raise tokens.error(f"cannot read {name}: {error}", 0) from None
        self._push(tokens.line, body, [body], 1)


_HANDLERS: dict[str, Callable[[Expander, Tokens, str], None]] = {
    **dict.fromkeys((".rept", ".rep"), Expander._repeat),
    **dict.fromkeys((".irp", ".irpc"), Expander._for_each),
    **dict.fromkeys((".exitm", ".end", ".endr", *_MACRO_ENDS), Expander._exit),
    **dict.fromkeys((".altmacro", ".noaltmacro"), Expander._set_syntax),
    ".macro": Expander._define,
    ".purgem": Expander._forget,
    ".include": Expander._include,
}
DIRECTIVES = (*_HANDLERS, *_CONDITIONS, ".else", ".elseif", ".endif")


def _first_word(line: Line, label: Callable[[str, Line], None] | None) -> tuple[str, int]:
    """The word after a line's labels, and where it ends."""
    start = 0
    while match := _LABEL.match(line.text, start):
        start = match.end()
        if label is not None:
            is_quoted = match[1].startswith('"')
            label(Tokens(line, match.start(1)).name() if is_quoted else match[1], line)
    match = _WORD.match(line.text, start)
    return (match[1] or "", match.end()) if match else ("", start)


def _least_lines(body: list[Line]) -> int:
    """How many lines a body surely expands to, to refuse nested repeats before they run."""
    total, factors = 0, [1]
    for line in body:
        word, _, rest = line.text.strip().replace("\t", " ").partition(" ")
        total += factors[-1]
        if (
            word in _CONDITIONS
            or word in (".exitm", ".end", ".macro")
            or total > limits.EXPANDED_LINES
        ):
            break
        if word in _REPEATS:
            is_plain = word == ".rept" and re.fullmatch(r"\s*[1-9][0-9]{0,18}", rest)
            factors.append(factors[-1] * int(rest) if is_plain else 0)
        elif word == ".endr" and len(factors) > 1:
            factors.pop()
    return total


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(STRING, text) else text


def _split_arguments(text: str) -> list[tuple[int, str]]:
    """Arguments and where they start. Commas part them, and so do spaces beside no operator."""
    pieces = list(_ARGUMENT_PIECE.finditer(text.rstrip()))
    arguments, start, depth = [], None, 0
    for index, piece in enumerate(pieces):
        if piece[0].isspace():
            if start is None or depth or index + 1 == len(pieces):
                continue
            beside = pieces[index - 1][0], pieces[index + 1][0]
            if any(each in PRECEDENCE or each in (",", "=") for each in beside):
                continue
        elif piece[0] != "," or depth:
            depth = max(0, depth + (piece[0] in "([") - (piece[0] in ")]"))
            start = piece.start() if start is None else start
            continue
        start = piece.start() if start is None else start
        arguments.append((start, text[start : piece.start()].rstrip()))
        start = None
    if start is not None:
        arguments.append((start, text[start:].rstrip()))
    return arguments
