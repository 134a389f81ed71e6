"""What views are made of. Each part gives both HTML and plain text, so the two cannot drift apart.

Tags carry the meaning and the style sheet only adds colour, since GitHub and untrusted notebooks
drop styles and scripts.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple, Protocol
from xml.etree.ElementTree import Element, tostring

from wavesim.markup import printable, tag

# Notebooks would typeset whatever stands between two dollars, as in labels.
ROOT_CLASSES = "wavesim tex2jax_ignore mathjax_ignore"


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

    def html(self, name: str) -> Element:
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
        items = [tag("span", f"{name}\xa0", cell.html("code")) for name, cell in self.pairs]
        return tag("p", *(part for item in items for part in (item, " ")), class_="ws-values")

    def text(self) -> str:
        lines = [""]
        for name, cell in self.pairs:
            item = f"{name}={cell.content}{'*' * cell.marked}  "
            if len(lines[-1] + item) > 100:
                lines.append("")
            lines[-1] += item
        return "\n".join(line.rstrip() for line in lines)


@dataclass(frozen=True)
class Table:
    """`numeric` columns stand to the right, and in text a marked cell has a star."""

    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    numeric: bool = False

    def html(self) -> Element:
        head = [tag("thead", tag("tr", *(tag("th", text) for text in self.headings)))]
        body = tag("tbody", *(tag("tr", *(cell.html("td") for cell in row)) for row in self.rows))
        kind = "ws-lanes" if self.numeric else "ws-text"
        return tag("div", tag("table", *head[: any(self.headings)], body), class_=kind)

    def text(self) -> str:
        rows = [[Cell(text) for text in self.headings]] * any(self.headings) + [*self.rows]
        columns = zip(*rows, strict=True)
        widths = [max(len(cell.content) for cell in column) for column in columns]
        lines = (" ".join(map(self._padded, row, widths)).rstrip() for row in rows)
        return "\n".join(lines)

    def _padded(self, cell: Cell, width: int) -> str:
        if self.numeric:
            return cell.content.rjust(width) + " *"[cell.marked]
        return cell.content.ljust(width + 1)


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
        return printable("\n".join(part.text() for part in self._parts))

    def _repr_html_(self) -> str:
        body = [tag("style", asset("views.css")), *(part.html() for part in self._parts)]
        return tostring(tag("div", *body, class_=ROOT_CLASSES), "unicode", method="html")

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}
