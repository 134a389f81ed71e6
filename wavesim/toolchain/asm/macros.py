"""Expands macros, repeats, conditions and includes into a stream of plain statements."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from pathlib import Path

from wavesim.toolchain.asm.arguments import Argument, read_arguments, substitute, unquoted
from wavesim.toolchain.asm.expressions import parse_constant
from wavesim.toolchain.asm.lexer import NAME, STRING, Tokens
from wavesim.toolchain.asm.nesting import Body, Condition, Nesting
from wavesim.toolchain.asm.source import Line, read_lines
from wavesim.toolchain.asm.unit import Rehearsal, Unit
from wavesim.toolchain.asm.values import Pending, resolve

_LABEL = re.compile(rf"\s*+({NAME}|\d++|{STRING})\s*+:(?!:)", re.ASCII)
ASSIGNMENT = re.compile(r"\s*+=(?!=)")
_WORD = re.compile(rf"\s*+({NAME})?", re.ASCII)
_PARAMETER = re.compile(rf"({NAME})(?::(req|vararg))?", re.ASCII)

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
        self.unit, self.nesting = unit, Nesting(lines)
        self.frames = self.nesting.frames
        self.macros: dict[str, _Macro] = {}
        self.filename = lines[0].filename if lines else None
        self.included: dict[Path, Body] = {}
        self.alternate = False  # .altmacro
        self.drops_instructions = isinstance(unit, Rehearsal)

    def __iter__(self) -> Iterator[tuple[Line, str, int]]:
        nesting = self.nesting
        while self.frames:
            frame = self.frames[-1]
            line = next(frame.lines, None)
            if line is None:
                if frame.conditions:
                    raise frame.conditions[-1].line.error("this condition has no .endif")
                self.frames.pop()
                continue
            active = not frame.conditions or frame.conditions[-1].active
            labels, word, end = _head(line.text)
            for label in labels if active else ():
                nesting.effects += 1
                name = Tokens(line.rewritten(label, None)).name() if label[0] == '"' else label
                self.unit.add_label(name, line)
            directive = word.lower() if word[:1] == "." else ""
            if (directive and self._condition(line, directive, end, active)) or not active:
                continue
            if word in self.macros and not ASSIGNMENT.match(line.text, end):
                nesting.effects += 1
                self._call(self.macros[word], line, end)
            elif directive in _HANDLERS:
                nesting.effects += directive not in (*_REPEATS, ".exitm")
                _HANDLERS[directive](self, Tokens(line, end), directive)
            elif self.drops_instructions and not (directive or ASSIGNMENT.match(line.text, end)):
                continue
            elif word or end < len(line.text):
                nesting.effects += 1
                yield line, word, end

    def block(self, start: Line, openers: tuple[str, ...], closers: tuple[str, ...]) -> list[Line]:
        """The lines up to the directive that closes a block, as they stand."""
        body, depth = [], 1
        for line in self.frames[-1].lines:
            _, word, end = _head(line.text)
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
            conditions.append(Condition(line, holds, holds or not active))
        elif word not in (".else", ".elseif", ".endif"):
            return False
        elif not conditions or (word != ".endif" and conditions[-1].in_else):
            raise line.error(f"{word} has no .if before it")
        else:
            last = conditions[-1]
            if word == ".elseif":
                last.active = not last.decided and self._holds(".if", Tokens(line, end))
            else:
                if end < len(line.text):
                    Tokens(line, end).end()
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
            name = tokens.name()  # as in LLVM, one that is set to an undefined symbol is undefined
            value = resolve(self.unit.symbols.values.get(name, 0))
            holds = self.unit.defines(name) and not isinstance(value, Pending)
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
        for line in body.lines:
            text = substitute(line, values, self.alternate)
            if len(text) > len(line.text):
                self.nesting.charge(line, characters=len(text) - len(line.text))
            yield line.rewritten(text, caller)

    def _arguments(self, line: Line, start: int) -> Iterator[Argument]:
        return read_arguments(line, start, self.unit if self.alternate else None)

    def _repeat(self, tokens: Tokens, _: str) -> None:
        count = parse_constant(tokens, self.unit)
        tokens.end()
        if count < 0:
            raise tokens.error(f"cannot repeat {count} times", 0)
        body = Body(self.block(tokens.line, _REPEATS, (".endr",)))
        copies: Iterable[Iterable[Line]] = repeat(body.lines, count)
        alike = not any("\\+" in line.text or "\\()" in line.text for line in body.lines)
        if not alike:
            copies = (self._substituted(body, {"+": str(n)}, None) for n in range(count))
        self.nesting.push(tokens.line, body, copies, count, alike)

    def _for_each(self, tokens: Tokens, word: str) -> None:
        name = tokens.name("a parameter's name")
        tokens.accept(",")
        line, start = tokens.line, tokens.position()
        if word == ".irpc":
            items = list(unquoted(line.text[start:].strip()))
        else:
            items = [
                line.text[each.at : each.value_at] + (each.value or "")
                for each in self._arguments(line, start)
            ]
        body, calls = Body(self.block(line, _REPEATS, (".endr",))), str(self.nesting.calls)
        copies = (
            self._substituted(body, {name: item, "@": calls, "+": str(number)}, None)
            for number, item in enumerate(items)
        )
        alike = not (body.has_escapes or self.alternate)
        self.nesting.push(tokens.line, body, copies, len(items), alike)

    def _define(self, tokens: Tokens, _word: str) -> None:
        name = tokens.name("the macro's name")
        if name in self.macros:
            raise tokens.error(f"the macro {name} is already defined", 0, "use .purgem first")
        tokens.accept(",")
        macro = _Macro({}, False, Body([]))
        for at, keyword, _, value in read_arguments(tokens.line, tokens.position()):
            text, default = (keyword, value or "") if keyword else (value or "", "")
            match = _PARAMETER.fullmatch(text)
            if not match or match[1] in macro.defaults or macro.takes_rest:
                raise tokens.line.error(f"'{text}' cannot be a parameter here", at)
            macro.defaults[match[1]] = None if match[2] == "req" else default
            macro.takes_rest = match[2] == "vararg"
        macro.body = Body(self.block(tokens.line, (".macro",), _MACRO_ENDS))
        self.macros[name] = macro

    def _call(self, macro: _Macro, line: Line, start: int) -> None:
        values = self._bind(macro, line, start)
        values |= {"@": str(self.nesting.calls), "+": str(macro.calls)}
        macro.calls += 1
        self.nesting.charge(line, characters=len(macro.defaults), calls=1)
        copy = self._substituted(macro.body, values, line.caller or line)
        self.nesting.push(line, macro.body, [copy], 1)

    def _bind(self, macro: _Macro, line: Line, start: int) -> dict[str, str]:
        """The text of each parameter in a call."""
        names, values = list(macro.defaults), {}
        for index, (at, keyword, value_at, value) in enumerate(self._arguments(line, start)):
            if keyword is None and index >= len(names):
                hint = "put an argument that has commas or spaces in double quotes"
                raise line.error(f"too many arguments: the macro takes {len(names)}", at, hint)
            name = keyword or names[index]
            if name not in macro.defaults:
                raise line.error(f"the macro has no parameter {name}", at)
            if macro.takes_rest and name == names[-1] and index == len(names) - 1:
                values[name] = line.text[value_at:].strip()
                break
            if value is not None:
                values[name] = value
        for name, default in macro.defaults.items():
            if name not in values:
                if default is None:
                    raise line.error(f"the macro needs a value for {name}")
                values[name] = default
        return values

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


@lru_cache(maxsize=256)  # a repeat reads the same lines again and again
def _head(text: str) -> tuple[tuple[str, ...], str, int]:
    """A line's labels, the word after them, and where that ends."""
    labels, start = [], 0
    while match := _LABEL.match(text, start):
        labels.append(match[1])
        start = match.end()
    match = _WORD.match(text, start)
    assert match is not None
    return tuple(labels), match[1] or "", match.end()
