"""Expands macros, repeats, conditions and includes into a stream of plain statements."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

from wavesim import limits
from wavesim.asm.expressions import PRECEDENCE, parse_constant
from wavesim.asm.lexer import NAME, STRING, Tokens, is_name
from wavesim.asm.nesting import REPEATS, Body, Condition, Nesting
from wavesim.asm.source import Line, read_lines
from wavesim.asm.unit import Unit

_LABEL = re.compile(rf"\s*+({NAME}|\d++|{STRING})\s*+:(?!:)", re.ASCII)
ASSIGNMENT = re.compile(r"\s*+=(?!=)")
_WORD = re.compile(rf"\s*+({NAME})?", re.ASCII)
_ARGUMENT_PIECE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\w.$]++|\s++|[<>=!]=|<<|>>|&&|\|\||.', re.ASCII)
_ONE_ARGUMENT = re.compile(r'\s*+[^\s,"]++\s*+')
_KEYWORD = re.compile(rf"({NAME})\s*=(?!=)\s*(.*)", re.ASCII)
_PARAMETER = re.compile(rf"({NAME})(?::(req|vararg))?(?:\s*=\s*(.*))?", re.ASCII)
_ESCAPED = re.compile(r"\\(\(\)|[@+]|[\w.$]+)", re.ASCII)
_ESCAPED_OR_BARE = re.compile(r"\\(\(\)|[@+]|[\w.$]+)|([\w.$]+)&?", re.ASCII)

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
_OPPOSITES = {
    ".ifndef": ".ifdef",
    ".ifnotdef": ".ifdef",
    ".ifnb": ".ifb",
    ".ifnc": ".ifc",
    ".ifnes": ".ifeqs",
}
_CONDITIONS = frozenset([*_COMPARISONS, *_OPPOSITES, *_OPPOSITES.values()])


@dataclass
class _Macro:
    defaults: dict[str, str | None]  # None for a required parameter
    takes_rest: bool
    body: Body
    calls: int = 0


class Expander:
    """Yields (line, first word, where the word ends) for each statement that is left to assemble.

    It runs in step with the assembler, so that conditions see the symbols defined before them.
    """

    def __init__(self, lines: list[Line], unit: Unit) -> None:
        self.unit, self.nesting = unit, Nesting(lines, lambda: unit.size)
        self.frames = self.nesting.frames
        self.macros: dict[str, _Macro] = {}
        self.filename = lines[0].filename if lines else None
        self.included: dict[Path, Body] = {}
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
            word, end = _first_word(line, self.unit.add_label if active else None)
            if word[:1] == "." and self._condition(line, word.lower(), end, active):
                continue
            if not active:
                continue
            if word in self.macros and not ASSIGNMENT.match(line.text, end):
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
            tokens = Tokens(line, end)
            holds = active and self._holds(word, tokens)
            varies = self.frames[-1].varies or _reads_symbol(tokens)
            conditions.append(Condition(line, holds, holds or not active, varies))
        elif word not in (".else", ".elseif", ".endif"):
            return False
        elif not conditions or (word != ".endif" and conditions[-1].in_else):
            raise line.error(f"{word} has no .if before it")
        else:
            last, tokens = conditions[-1], Tokens(line, end)
            if word == ".elseif":
                last.active = not last.decided and self._holds(".if", tokens)
                last.varies |= _reads_symbol(tokens)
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
            holds = self.unit.defines(tokens.name())
        elif word == ".ifeqs":
            first = tokens.string()
            tokens.expect(",")
            holds = first == tokens.string()
        else:
            holds = _COMPARISONS[word](parse_constant(tokens, self.unit), 0)
        tokens.end()
        return holds

    def _substituted(
        self, body: Body, values: Mapping[str, str], caller: Line | None
    ) -> Iterator[Line]:
        pattern, added = _ESCAPED_OR_BARE if self.alternate else _ESCAPED, 0

        def replace(match: re.Match[str]) -> str:
            nonlocal added
            name = match[match.lastindex or 1]
            text = "" if name == "()" else values.get(name, match[0])
            added += max(0, len(text) - len(match[0]))
            if added > limits.ARGUMENT_CHARACTERS:
                raise line.error(
                    f"arguments pass the limit of {limits.ARGUMENT_CHARACTERS} characters in a line"
                )
            return text

        for line in body.lines:
            added = 0
            text = pattern.sub(replace, line.text)
            if added:
                self.nesting.charge(line, characters=added)
            yield line.rewritten(text, caller)

    def _repeat(self, tokens: Tokens, _: str) -> None:
        count = parse_constant(tokens, self.unit)
        tokens.end()
        if count < 0:
            raise tokens.error(f"cannot repeat {count} times", 0)
        body = Body(self.block(tokens.line, REPEATS, (".endr",)))
        copies: Iterable[Iterable[Line]] = repeat(body.lines, count)
        if any("\\+" in line.text for line in body.lines):
            copies = (self._substituted(body, {"+": str(n)}, None) for n in range(count))
        self.nesting.push(tokens.line, body, copies, count)

    def _for_each(self, tokens: Tokens, word: str) -> None:
        name = tokens.name("a parameter's name")
        tokens.accept(",")
        rest = tokens.line.text[tokens.position() :].strip()
        if word == ".irp":
            items = [_unquoted(text) for _, text in _split_arguments(rest)]
        else:
            items = list(_unquoted(rest))
        body = Body(self.block(tokens.line, REPEATS, (".endr",)))
        shared = {"@": str(self.nesting.calls)}
        copies = (self._substituted(body, {name: item, **shared}, None) for item in items)
        self.nesting.push(tokens.line, body, copies, len(items))

    def _define(self, tokens: Tokens, _: str) -> None:
        name = tokens.name("the macro's name")
        if name in self.macros:
            raise tokens.error(f"the macro {name} is already defined", 0, "use .purgem first")
        tokens.accept(",")
        macro, start = _Macro({}, False, Body([])), tokens.position()
        for at, text in _split_arguments(tokens.line.text[start:]):
            match = _PARAMETER.fullmatch(text)
            if not match or match[1] in macro.defaults or macro.takes_rest:
                raise tokens.line.error(f"'{text}' cannot be a parameter here", start + at)
            macro.defaults[match[1]] = None if match[2] == "req" else _unquoted(match[3] or "")
            macro.takes_rest = match[2] == "vararg"
        macro.body = Body(self.block(tokens.line, (".macro",), _MACRO_ENDS))
        self.macros[name] = macro

    def _call(self, macro: _Macro, line: Line, start: int) -> None:
        names, values = list(macro.defaults), {}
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
        values |= {"@": str(self.nesting.calls), "+": str(macro.calls)}
        macro.calls += 1
        self.nesting.charge(line, characters=len(names), calls=1)
        copy = self._substituted(macro.body, values, line.caller or line)
        self.nesting.push(line, macro.body, [copy], 1)

    def _argument(self, text: str, line: Line) -> str:
        if self.alternate and text.startswith("%"):
            tokens = Tokens(line.rewritten(text, None), 1)
            value = parse_constant(tokens, self.unit)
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
        elif word == ".exitm" and self.frames[-1].opener:
            self.frames.pop()
        else:
            raise tokens.line.error(f"{word} has no block to end")

    def _set_syntax(self, _: Tokens, word: str) -> None:
        self.alternate = word == ".altmacro"

    def _include(self, tokens: Tokens, _: str) -> None:
        name = tokens.string().decode(errors="replace")
        tokens.end()
        try:
            path = self._find_included(name, tokens)
            self.nesting.charge(tokens.line, characters=path.stat().st_size)
            if path not in self.included:
                self.included[path] = Body(read_lines(path.read_bytes(), str(path)))
        except (OSError, ValueError, RuntimeError) as error:
            raise tokens.error(f"cannot read {name}: {error}", 0) from None
        self.nesting.push(tokens.line, self.included[path], [self.included[path].lines], 1)

    def _find_included(self, name: str, tokens: Tokens) -> Path:
        """Only in or below the main file's folder, so that a stranger's file cannot read others."""
        if self.filename is None or tokens.line.filename is None:
            raise tokens.error(".include works only in a file that is loaded by its path", 0)
        root = Path(self.filename).resolve().parent
        for folder in (root, Path(tokens.line.filename).resolve().parent):
            path = (folder / name).resolve()
            if path.is_relative_to(root) and path.is_file():
                return path
        raise tokens.error(f"there is no file {name} in or below {root}", 0)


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
            label(Tokens(line.rewritten(match[1], None)).name() if is_quoted else match[1], line)
    match = _WORD.match(line.text, start)
    return (match[1] or "", match.end()) if match else ("", start)


def _reads_symbol(tokens: Tokens) -> bool:
    return any(map(is_name, set(tokens.items)))


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(STRING, text) else text


def _split_arguments(text: str) -> list[tuple[int, str]]:
    """Arguments and where they start. Commas part them, and so do spaces beside no operator."""
    if _ONE_ARGUMENT.fullmatch(text):
        return [(len(text) - len(text.lstrip()), text.strip())]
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
