"""Files of definitions: instructions, families of them, functions and primitives.

A definition starts in the first column and runs to the next one. At most headers are read at
first; a body is parsed when an instruction needs it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from itertools import chain, product
from typing import NamedTuple, Protocol

from wavesim.errors import PseudocodeError
from wavesim.pcode import tree
from wavesim.pcode.parser import parse, parse_function


class Evidence(StrEnum):
    """What a definition rests on."""

    HARDWARE = "hardware"
    MANUAL = "manual"
    APPROXIMATE = "approximate"


class Features(Protocol):
    """The target that code is compiled for. A body reads its fields through `TARGET`."""

    @property
    def conditions(self) -> Mapping[str, bool]: ...


class Vocabulary(NamedTuple):
    """The words that a header can use of targets."""

    conditions: Collection[str] = ()  # after `on` and `unless`
    generations: Collection[str] = ()  # in `hardware(...)`


_START = re.compile(r"\n(?=[^\s/])")
_CONDITION = r"(?:\s+on\s+(?P<on>[\w.,\s]+?))?(?:\s+unless\s+(?P<unless>[\w.,\s]+?))?"
_NAMES = r"(?P<names>[\w{}*]+(?:\s*,\s*[\w{}*]+)*)"
_LISTED = re.compile(rf"\w+\s+{_NAMES}")
_FAMILY = r"(?:\s+for\s+(?P<family>.+?\)))?"
_EVIDENCE = rf"evidence: (?P<evidence>{'|'.join(Evidence)})\b(?:\((?P<measured>[\w.,\s]+)\))?"
_HEADERS = {
    "op": rf"op\s+{_NAMES}{_FAMILY}{_CONDITION}\s+{_EVIDENCE}",
    "alias": rf"alias\s+{_NAMES}\s*=\s*(?P<note>[\w{{}}]+){_FAMILY}{_CONDITION}\s*(?://.*)?\Z",
    "refuse": rf'refuse\s+{_NAMES}{_FAMILY}{_CONDITION}\s+"(?P<note>[^"]+)"',
    "function": rf"function\s+(?P<names>[\w{{}}]+){_FAMILY}{_CONDITION}\s*(?=\()",
    "primitive": rf"primitive\s+(?P<names>[\w{{}}]+){_FAMILY}{_CONDITION}\s*(?=\()",
}
_AXIS = re.compile(r"(\w+|\([\w\s,]+\))\s+in\s+\(((?:[^()]|\([^()]*\))*)\)\s*,?\s*")
_WORD = re.compile(r'""|[-\w]+')


@dataclass(eq=False, repr=False)
class Source:
    """The text of one definition, which all members of its family share."""

    kind: str  # op, alias, refuse, function or primitive
    text: str
    origin: str
    line: int = 1
    body_start: int = 0
    note: str = ""  # an alias's other name, or the reason for a refusal
    on: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    evidence: Evidence | None = None  # of an op
    measured: tuple[str, ...] = ()  # the generations whose cards gave that evidence

    @cached_property
    def function(self) -> tree.Lambda:
        body = self.text[self.body_start :]
        line = self.line + self.text.count("\n", 0, self.body_start)
        if self.kind == "op":
            return tree.Lambda((), parse(body, self.origin, line))
        return parse_function(body, self.origin, line, self.kind == "primitive")

    def applies(self, target: Features) -> bool:
        has = target.conditions.__getitem__
        return (not self.on or any(map(has, self.on))) and not any(map(has, self.unless))


class Definition:
    """One member of a family: its source, and what the family's variables stand for."""

    __slots__ = ("bindings", "name", "source")

    def __init__(self, name: str, source: Source, bindings: Mapping[str, str] = {}) -> None:
        self.name, self.source, self.bindings = name, source, bindings


class Library:
    """Definitions by name. Those that `parent` has show through where this has none."""

    def __init__(self, parent: Library | None = None, vocabulary: Vocabulary | None = None) -> None:
        self.parent = parent
        self.vocabulary: Vocabulary = vocabulary or (parent.vocabulary if parent else Vocabulary())
        self.definitions: dict[str, list[Definition]] = {}
        self.patterns: list[Definition] = []

    def add(self, definition: Definition) -> None:
        if "*" in definition.name:
            self.patterns.append(definition)
        else:
            self.definitions.setdefault(definition.name, []).append(definition)

    def read(self, text: str, origin: str) -> None:
        for chunk, line in _chunks(text):
            for definition in _definitions(chunk, origin, line, self.vocabulary):
                self.add(definition)

    def _named(self, name: str) -> Iterable[Definition]:
        return self.definitions.get(name, ())

    def find(self, name: str, target: Features) -> Definition | None:
        """The definition for a target. One marked `on` its feature outranks a general one."""
        found = [d for d in self._named(name) if d.source.applies(target)]
        found = [d for d in found if d.source.on] or found
        if len(found) > 1:
            first, second = (d.source for d in found[:2])
            message = f"{name} is also defined in {first.origin}, line {first.line}"
            raise PseudocodeError(message, origin=second.origin, line=second.line)
        if not found:
            found = [
                d for d in self.patterns if fnmatchcase(name, d.name) and d.source.applies(target)
            ]
        if not found:
            return self.parent.find(name, target) if self.parent else None
        source = found[0].source
        if source.kind == "alias":
            return self.find(source.note.format_map(found[0].bindings), target)
        return found[0]


class LazyLibrary(Library):
    """For text that is known to be good. A header is read only if it may have a name asked for."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary=vocabulary)
        # By the text before a name's first variable: the pieces after its variables, and its chunk.
        self._unread: dict[str, list[tuple[list[str], _Chunk]]] = {}
        self._found: dict[str, list[Definition]] = {}

    def read(self, text: str, origin: str) -> None:
        for body, line in _chunks(text):
            chunk, match = _Chunk(body, origin, line, self.vocabulary), _LISTED.match(body)
            if match is None or "*" in match["names"]:
                for definition in chunk.definitions:
                    self.add(definition)
                continue
            for name in _words(match["names"]):
                start, *pieces = name.replace("}", "{").split("{")[::2]
                self._unread.setdefault(start, []).append((pieces or [start], chunk))

    def _named(self, name: str) -> Iterable[Definition]:
        if name not in self._found:
            starts = (self._unread.get(name[:size], ()) for size in range(len(name) + 1))
            chunks = dict.fromkeys(
                chunk
                for pieces, chunk in chain.from_iterable(starts)
                if name.endswith(pieces[-1]) and all(piece in name for piece in pieces)
            )
            found = [d for chunk in chunks for d in chunk.definitions if d.name == name]
            self._found[name] = [*super()._named(name), *found]
        return self._found[name]


class _Chunk:
    def __init__(self, text: str, origin: str, line: int, known: Vocabulary) -> None:
        self._arguments = text, origin, line, known

    @cached_property
    def definitions(self) -> list[Definition]:
        return list(_definitions(*self._arguments))


def _chunks(text: str) -> Iterator[tuple[str, int]]:
    """The text of each definition, and its line."""
    line = 1
    for chunk in _START.split(text):
        if chunk[:1].strip(" \n/"):
            yield chunk, line
        line += chunk.count("\n") + 1


def _definitions(chunk: str, origin: str, line: int, known: Vocabulary) -> Iterator[Definition]:
    lines = chunk.split("\n")
    while not lines[-1] or lines[-1].startswith("//"):  # a closing comment belongs to what follows
        lines.pop()
    text, kind = "\n".join(lines), lines[0].split(maxsplit=1)[0]
    match = re.match(_HEADERS[kind], text, re.DOTALL) if kind in _HEADERS else None
    parts = match.groupdict("") if match else {}
    if match is None or _AXIS.sub("", parts["family"]):
        raise PseudocodeError("this is not the header of a definition", origin=origin, line=line)
    names, on, unless = _words(parts["names"]), _words(parts["on"]), _words(parts["unless"])
    measured = _words(parts.get("measured", ""))
    note, evidence = parts.get("note", ""), Evidence(parts["evidence"]) if kind == "op" else None
    for words, allowed in ((on + unless, known.conditions), (measured, known.generations)):
        if unknown := [word for word in words if word not in allowed]:
            message = f"{unknown[0]} is not one of {', '.join(allowed)}"
            raise PseudocodeError(message, origin=origin, line=line)
    if bool(measured) != (evidence is Evidence.HARDWARE):
        message = "evidence of hardware, and no other, names its generations: hardware(rdna3)"
        raise PseudocodeError(message, origin=origin, line=line)
    source = Source(kind, text, origin, line, match.end(), note, on, unless, evidence, measured)
    try:
        for bindings in _members(parts["family"]):
            for name in {name.format_map(bindings) for name in names}:
                yield Definition(name, source, bindings)
    except (KeyError, ValueError) as error:
        message = f"the family's variables do not match its values and names ({error})"
        raise PseudocodeError(message, origin=origin, line=line) from None


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


@lru_cache(maxsize=1 << 10)
def _members(family: str) -> list[dict[str, str]]:
    """Every combination of `A in (x, y), (B, C) in ((p, q), (r, s))`."""
    axes = []
    for variables, values in _AXIS.findall(family):
        names = _WORD.findall(variables)
        rows = re.findall(r"\([^()]*\)", values) if len(names) > 1 else _WORD.findall(values)
        cells = ([word.strip('"') for word in _WORD.findall(row)] for row in rows)
        axes.append([tuple(zip(names, row, strict=True)) for row in cells])
    return [dict(sum(member, ())) for member in product(*axes)]
