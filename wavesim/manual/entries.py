"""Cuts a manual's chapter of instructions into entries, whichever format its lines came from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, NamedTuple

from wavesim.errors import ManualError

CHAPTER = re.compile(r"Chapter \d+\. Instructions")
INSTRUCTION = re.compile(r"([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+) +\d{1,4}")

_SECTION = re.compile(r"(?:Chapter \d+|\d+(?:\.\d+)+)\. \S.*")
_NUMBER = r"(?:0x[\da-fA-F]{1,16}|\d{1,19})"
_EXAMPLE = re.compile(rf"\s*(\w+)\(({_NUMBER}(?:, *{_NUMBER})*)\) *=> *({_NUMBER})\s*(?://.*)?")
_SAMPLE_WORD = re.compile(r"\bexamples?\b", re.IGNORECASE)
_STATEMENT = re.compile(r"=|\w\(|^\s*(?://|declare\b|if\b|for\b)")
_OPENERS, _CLOSERS = ("if", "for", "(", "{"), ("endif", "endfor", ")", "}")


class Line(NamedTuple):
    """A "cut" lies between two boxes of code, and "blank" stands for a page with no text at all."""

    kind: Literal["heading", "prose", "code", "cut", "blank"]
    text: str
    place: int  # a page of a PDF, or a line of a text file


class Example(NamedTuple):
    """A worked example: the bits of an instruction's sources, and of its result."""

    mnemonic: str
    inputs: tuple[int, ...]
    result: int
    place: str


@dataclass(frozen=True)
class Entry:
    """What a manual says of one instruction. `pseudocode` is empty where it gives none."""

    mnemonic: str
    place: str
    pseudocode: str
    examples: tuple[Example, ...]


def read_entries(lines: Iterable[Line], unit: str) -> list[Entry]:
    """One entry a mnemonic. `unit` names what a line's place counts.

    An instruction with two encodings is printed twice. The longer pseudocode counts, because a
    conversion loses text and never adds any, and so do the examples of both.
    """
    printings: dict[str, list[Entry]] = {}
    for heading, body in _articles(lines):
        entry = _entry(heading, body, unit)
        printings.setdefault(entry.mnemonic, []).append(entry)
    return [
        replace(
            max(entries, key=lambda entry: len("".join(entry.pseudocode.split()))),
            examples=tuple(example for entry in entries for example in entry.examples),
        )
        for entries in printings.values()
    ]


def _articles(lines: Iterable[Line]) -> Iterator[tuple[Line, list[Line]]]:
    """Each instruction's heading, with the lines up to the next instruction or section."""
    heading: Line | None = None
    body: list[Line] = []
    inside = False
    for line in lines:
        starts = line.kind == "heading" and INSTRUCTION.fullmatch(line.text)
        if starts or (line.kind == "heading" and _SECTION.fullmatch(line.text)):
            if heading:
                yield heading, body
            if line.text.startswith("Chapter "):
                inside = bool(CHAPTER.fullmatch(line.text))
            heading, body = line if starts and inside else None, []
        elif inside and line.kind == "blank":
            raise ManualError(f"page {line.place} has lost its text", hint="download it again")
        elif heading:
            body.append(line)
    if heading:
        yield heading, body


def _entry(heading: Line, body: list[Line], unit: str) -> Entry:
    examples = tuple(
        Example(
            m[1].lower(), tuple(map(_number, m[2].split(","))), _number(m[3]), f"{unit} {place}"
        )
        for kind, text, place in body
        if kind == "code" and (m := _EXAMPLE.fullmatch(text))
    )
    mnemonic = heading.text.split()[0].lower()
    return Entry(mnemonic, f"{unit} {heading.place}", _pseudocode(body), examples)


def _pseudocode(body: list[Line]) -> str:
    """The first block ahead of the notes. Samples share its font; only position tells them apart.

    A conversion cuts blocks at the ends of pages, and also loses headings, so that the next
    instruction's block follows at once. Only a block that cannot end where it is cut continues.
    """
    block = _Block()
    for kind, run in groupby(body, lambda line: line.kind):
        texts = [line.text for line in run]
        if kind == "code":
            texts = [text for text in texts if not _EXAMPLE.fullmatch(text)]
            if block.rows or any(map(_STATEMENT.search, texts)):  # not a list taken for code
                block.extend(texts)
        elif kind == "cut":
            if block.is_whole:
                break
        elif block.rows or any(map(_leads_to_samples, texts)):
            break
    return "\n".join(block.rows).strip()


def _leads_to_samples(text: str) -> bool:
    return text == "Notes" or (text.endswith(":") and bool(_SAMPLE_WORD.search(text)))


class _Block:
    def __init__(self) -> None:
        self.rows: list[str] = []
        self._depth, self._may_end = 0, False

    def extend(self, rows: list[str]) -> None:
        self.rows += rows
        if tokens := re.findall(r"\w+|\S", " ".join(row.partition("//")[0] for row in rows)):
            self._depth += sum((token in _OPENERS) - (token in _CLOSERS) for token in tokens)
            # Semicolons separate statements, so a whole block does not end in one.
            self._may_end = bool(re.fullmatch(r"[\w)\]}]+", tokens[-1]))

    @property
    def is_whole(self) -> bool:
        return self._depth <= 0 and self._may_end


def _number(text: str) -> int:
    return int(text, 16 if "x" in text else 10)
