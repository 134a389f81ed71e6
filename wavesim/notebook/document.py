"""What views are made of. Each part gives both HTML and plain text, so the two cannot drift apart.

Tags carry the meaning and the style sheet only adds colour, since GitHub and untrusted notebooks
drop styles and scripts.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from textwrap import indent
from typing import NamedTuple, Protocol
from xml.etree.ElementTree import Element, tostring

from wavesim.support.escapes import printable
from wavesim.support.markup import tag

# Notebooks would typeset whatever stands between two dollars, as in labels.
ROOT_CLASSES = "wavesim tex2jax_ignore mathjax_ignore"
_WIDEST_COLUMN = 48


@cache
def asset(name: str) -> str:
    return files("wavesim.notebook").joinpath(name).read_text("utf-8")


class Part(Protocol):
    def html(self) -> Element: ...

    def text(self) -> str: ...


class Cell(NamedTuple):
    content: str
    marked: bool = False
    dimmed: bool = False
    is_next: bool = False  # of an instruction

    def html(self, name: str) -> Element:
        if self.is_next:
            return tag(name, tag("strong", self.content, class_="ws-next"))
        content = tag("i", self.content) if self.dimmed else self.content
        return tag(name, tag("b", content) if self.marked else content)


@dataclass(frozen=True)
class Title:
    main: str
    rest: str = ""

    def html(self) -> Element:
        return tag("p", tag("strong", self.main), f" {self.rest}")

    def text(self) -> str:
        return f"{self.main} {self.rest}".rstrip()


@dataclass(frozen=True)
class Note:
    content: str

    def html(self) -> Element:
        return tag("p", tag("small", self.content))

    def text(self) -> str:
        return self.content


@dataclass(frozen=True)
class Legend:
    """What the colours mean. Text has none."""

    samples: Sequence[Cell]

    def html(self) -> Element:
        pieces = (piece for cell in self.samples for piece in (cell.html("span"), " \xa0 "))
        return tag("p", tag("small", *pieces), class_="ws-legend")

    def text(self) -> str:
        return ""


@dataclass(frozen=True)
class Verbatim:
    content: str

    def html(self) -> Element:
        return tag("pre", self.content)

    def text(self) -> str:
        return self.content


@dataclass(frozen=True)
class Values:
    """Names with values, which flow like words."""

    pairs: Sequence[tuple[str, Cell]]

    def html(self) -> Element:
        items = [tag("span", f"{name}\xa0", cell.html("span")) for name, cell in self.pairs]
        return tag("p", *(part for item in items for part in (item, " ")), class_="ws-values")

    def text(self) -> str:
        lines = [""]
        for name, cell in self.pairs:
            item = f"{name}={cell.content}{'*' * cell.marked}  "
            if len(lines[-1] + item) > 100:
                lines.append("")
            lines[-1] += item
        return "\n".join(line.rstrip() for line in lines)


def _widths(rows: Sequence[Sequence[Cell]]) -> list[int]:
    return [max(len(cell.content) for cell in column) for column in zip(*rows, strict=True)]


@dataclass(frozen=True)
class Columns:
    """Text that is lined up with spaces, since notebooks push the cells of a table to the right."""

    rows: Sequence[Sequence[Cell]]

    def _lines(self) -> Iterator[list[tuple[Cell, str]]]:
        """Each cell with the spaces after it. A rare long cell sticks out."""
        widths = [min(width, _WIDEST_COLUMN) for width in _widths(self.rows)]
        for row in self.rows:
            gaps = (max(w - len(cell.content), 0) + 2 for cell, w in zip(row, widths, strict=True))
            yield [(cell, " " * gap) for cell, gap in zip(row, gaps, strict=True)]

    def html(self) -> Element:
        pieces: list[Element | str] = []
        for line in self._lines():
            for cell, gap in line:
                pieces += [cell.html("span"), gap]
            pieces[-1] = "\n"
        return tag("pre" if pieces else "span", *pieces)

    def text(self) -> str:
        lines = ("".join(cell.content + gap for cell, gap in line) for line in self._lines())
        return "\n".join(line.rstrip() for line in lines)


@dataclass(frozen=True)
class Table:
    """Of numbers. In text, a marked one has a star."""

    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def html(self) -> Element:
        head = tag("thead", tag("tr", *(tag("th", text) for text in self.headings)))
        body = tag("tbody", *(tag("tr", *(cell.html("td") for cell in row)) for row in self.rows))
        return tag("div", tag("table", head, body), class_="ws-lanes")

    def text(self) -> str:
        def padded(cell: Cell, width: int) -> str:
            return cell.content.rjust(width) + " *"[cell.marked]

        rows = [list(map(Cell, self.headings)), *self.rows]
        widths = _widths(rows)
        return "\n".join(" ".join(map(padded, row, widths)).rstrip() for row in rows)


class Fold(NamedTuple):
    """A row of numbers that ends in text. A click shows what is `inside`."""

    cells: Sequence[Cell]
    inside: Sequence[Part] = ()
    heads: bool = False  # the rows below it
    in_text: bool = False  # whether what is inside is worth printing


@dataclass(frozen=True)
class Folds:
    """Rows that open. Text, which cannot, shows the inside of the first that is worth it."""

    headings: Sequence[str]
    rows: Sequence[Fold]

    def _lines(self, space: str) -> Iterator[tuple[Fold, list[tuple[str, Cell]]]]:
        """Each cell with the spaces before it."""
        rows = [Fold([Cell(text, dimmed=True) for text in self.headings]), *self.rows]
        *widths, _ = _widths([row.cells for row in rows])
        for row in rows:
            pairs = zip(row.cells, [*widths, 0], strict=True)
            yield row, [(space * (max(w - len(c.content), 0) + 2), c) for c, w in pairs]

    def html(self) -> Element:
        items = []
        for row, line in self._lines("\xa0"):
            pieces = (piece for gap, cell in line for piece in (gap, cell.html("span")))
            text = tag("code", tag("strong" if row.heads else "span", *pieces))
            if row.inside:
                items.append(tag("details", tag("summary", text), *(p.html() for p in row.inside)))
            else:
                items.append(tag("div", text, class_="ws-head" * row.heads))
        return tag("div", *items, class_="ws-folds")

    def text(self) -> str:
        lines, opened = [], next((row for row in self.rows if row.in_text), None)
        for row, line in self._lines(" "):
            lines.append("".join(gap + cell.content for gap, cell in line).rstrip())
            if row is opened:
                margin = " " * (len(lines[-1]) - len(row.cells[-1].content.lstrip()) + 2)
                lines += [indent(part.text(), margin) for part in row.inside]
        return "\n".join(lines)


@dataclass(frozen=True)
class Beside:
    """Parts side by side where there is room."""

    parts: Sequence[Part]

    def html(self) -> Element:
        return tag("div", *(part.html() for part in self.parts), class_="ws-beside")

    def text(self) -> str:
        return "\n".join(part.text() for part in self.parts)


class View:
    """A notebook shows its HTML, and `print` its text."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts

    def __repr__(self) -> str:
        return printable("\n".join(filter(None, (part.text() for part in self._parts))))

    def _element(self) -> Element:
        style = tag("style", asset("colours.css"), asset("views.css"))
        return tag("div", style, *(part.html() for part in self._parts), class_=ROOT_CLASSES)

    def _repr_html_(self) -> str:
        return tostring(self._element(), "unicode", method="html")

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}
