"""The lines of a manual that was converted to Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator

from wavesim.manual.entries import INSTRUCTION, Line

_MARKUP = re.compile(r"</?span\b[^<>]*>|\*\*|\\(?=[_*])")
_TITLE_LINES = 20


def title(rows: list[str]) -> str:
    """The opening lines, but for the quoted notice that a converter adds."""
    return " ".join(row[:200] for row in rows[:_TITLE_LINES] if not row.startswith(">"))


def read_lines(rows: list[str]) -> Iterator[Line]:
    fenced = False
    for number, row in enumerate(rows, 1):
        text = row.strip()
        if text.startswith("```"):
            fenced = not fenced
            yield Line("cut", "", number)
        elif fenced:  # converters sometimes take a heading for code
            yield Line("heading" if INSTRUCTION.fullmatch(text) else "code", row.rstrip(), number)
        elif text.count("`") == 2 and text[0] == text[-1] == "`":
            yield Line("code", text[1:-1], number)
            yield Line("cut", "", number)
        elif text:
            plain = _MARKUP.sub("", text.lstrip("#")).strip()
            yield Line("heading" if text.startswith(("#", "**")) else "prose", plain, number)
