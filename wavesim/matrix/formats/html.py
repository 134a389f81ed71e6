"""A report as HTML. It is built as a tree, so that users' text can only ever be text."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256
from xml.etree.ElementTree import Element, tostring

from wavesim.matrix.accuracy import spelt
from wavesim.matrix.formats.data import FORMAT, VERSION
from wavesim.matrix.formats.grid import Grid, grids, legend, mark
from wavesim.matrix.results import CellResult, MatrixResult
from wavesim.support.markup import tag

_STYLE = """
.wavesim-matrix { font: 14px/1.45 system-ui, sans-serif }
.wavesim-matrix table { border-collapse: separate; border-spacing: 2px; margin: 1em 0 }
.wavesim-matrix th, .wavesim-matrix td { padding: 1px 8px; text-align: right }
.wavesim-matrix tr > :first-child { text-align: left; font: 13px ui-monospace, monospace }
.wavesim-matrix thead th { position: sticky; top: 0; background: Canvas; color: CanvasText }
.wavesim-matrix .pass, .wavesim-matrix .fail, .wavesim-matrix .error { border-radius: 3px }
.wavesim-matrix .pass { background: #d3f0da; color: #0a4a1e }
.wavesim-matrix .fail { background: #c62828; color: #fff; font-weight: 600 }
.wavesim-matrix .error { background: #ffd966; color: #4a3600; font-weight: 600 }
.wavesim-matrix p[class], .wavesim-matrix summary span { padding: 2px 8px }
.wavesim-matrix summary { cursor: pointer; margin: 4px 0 }
.wavesim-matrix pre { overflow-x: auto; padding: 8px; background: #8881; scroll-margin-top: 3em }
.wavesim-matrix pre.python { white-space: pre-wrap; overflow-wrap: anywhere; user-select: all }
.wavesim-matrix pre:target { outline: 2px solid #c62828 }
.wavesim-matrix table td a { display: block; color: inherit !important; text-decoration: underline }
"""
_COLUMNS = ("cases", "mismatches", "worst_ulp", "undefined", "filtered")
_HEADINGS = ("cell", "status", "cases", "mismatches", "worst ULP", "undefined in C", "filtered")
_OPENED = 3  # cells that did not pass
# A browser opens the details that a link leads into. JupyterLab follows links itself, and does not.
_OPEN_TARGET = "document.querySelector(this.hash).closest('details').open = true"


def _table(headings: Sequence[str], rows: Sequence[Sequence[Element]]) -> Element:
    head = tag("thead", tag("tr", *(tag("th", heading) for heading in headings)))
    return tag("table", head, tag("tbody", *(tag("tr", *row) for row in rows)))


def _square(square: Sequence[CellResult] | None) -> Element:
    if not square:
        return tag("td")
    status, shown = mark(square)
    bad = next((result for result in square if not result.ok), None)
    content = tag("a", shown, href=f"#{_anchor(bad)}") if bad else shown
    title = "\n".join(f"{result.id}: {result.summary}" for result in square)
    return tag("td", content, class_=status, title=title)


def _anchor(result: CellResult) -> str:
    """From its content, since a notebook may show several reports with the same cells."""
    content = ascii([result.id, result.summary, result.reference, result.failures])
    return f"wavesim-{sha256(content.encode()).hexdigest()[:16]}"


def _grid(grid: Grid) -> Element:
    columns = grid.columns
    rows = [
        [tag("th", name), *(_square(squares.get(column)) for column in columns)]
        for name, squares in grid.rows.items()
    ]
    return _table([grid.arch, *columns], rows)


def _details(result: CellResult, opened: bool) -> Element:
    summary = tag("summary", tag("span", result.status, class_=result.status), f" {result.id}")
    blocks = [tag("pre", result.summary, id=_anchor(result))]  # a link to it opens the details
    for failure in result.failures:
        blocks += [tag("pre", failure._account()), tag("pre", failure.python, class_="python")]
    return tag("details", summary, *blocks, **({"open": ""} if opened else {}))


def _row(result: CellResult) -> list[Element]:
    counts = (tag("td", f"{getattr(result, column):,}") for column in _COLUMNS)
    name = tag("td", result.id, title=result.summary)
    approximate = tag("td", ", ".join(sorted(result.approximate)))
    error = tag("td", "" if result.worst_error is None else spelt(result.worst_error))
    place = tag("td", ", ".join(map(str, result.worst_inputs)))
    status = tag("td", result.status, class_=result.status)
    return [name, status, *counts, approximate, error, place]


def _body(report: MatrixResult) -> Element:
    bad = [result for result in report.results if not result.ok]
    return tag(
        "div",
        tag("style", _STYLE),
        tag("p", report.summary, class_="fail" if bad else "pass"),
        *map(_grid, grids(report.results)),
        tag("p", legend(report.results)),
        *(_details(result, n < _OPENED) for n, result in enumerate(bad)),
        tag(
            "details",
            tag("summary", "Every cell"),
            _table(
                [*_HEADINGS, "approximate", "worst error", "at"],
                [_row(result) for result in report.results],
            ),
        ),
        class_="wavesim-matrix",
    )


def fragment(report: MatrixResult) -> str:
    body = _body(report)
    for link in body.iter("a"):
        link.set("onclick", _OPEN_TARGET)
    return tostring(body, "unicode", method="html")


def page(report: MatrixResult) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="color-scheme", content="light dark"),
        tag("meta", name=FORMAT, content=str(VERSION)),
        tag("title", report.name),
    )
    root = tag("html", head, tag("body", _body(report)), lang="en")
    return "<!DOCTYPE html>\n" + tostring(root, "unicode", method="html")
