"""A report as HTML. It is built as a tree, so that users' text can only ever be text."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element, tostring

from wavesim.matrix.formats.data import FORMAT, VERSION
from wavesim.matrix.formats.grid import Grid, grids, legend, mark, printable
from wavesim.matrix.report import Report
from wavesim.matrix.results import CellResult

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
.wavesim-matrix pre { overflow-x: auto; padding: 8px; background: #8881 }
"""
_COLUMNS = ("cases", "mismatches", "worst_ulp", "undefined", "filtered")
_HEADINGS = ("cell", "status", "cases", "mismatches", "worst ULP", "undefined in C", "filtered")
_OPENED = 3  # cells that did not pass


def _tag(name: str, /, *children: Element | str, **attributes: str) -> Element:
    element = Element(name, {k.rstrip("_"): printable(v) for k, v in attributes.items()})
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = printable(child)
        else:
            element.text = printable(child)
    return element


def _table(headings: Sequence[str], rows: Sequence[Sequence[Element]]) -> Element:
    head = _tag("thead", _tag("tr", *(_tag("th", heading) for heading in headings)))
    return _tag("table", head, _tag("tbody", *(_tag("tr", *row) for row in rows)))


def _square(square: Sequence[CellResult] | None) -> Element:
    if not square:
        return _tag("td")
    status, shown = mark(square)
    return _tag("td", shown, class_=status, title="\n".join(f"{x.id}: {x.summary}" for x in square))


def _grid(grid: Grid) -> Element:
    columns = grid.columns
    rows = [
        [_tag("th", name), *(_square(squares.get(column)) for column in columns)]
        for name, squares in grid.rows.items()
    ]
    return _table([grid.arch, *columns], rows)


def _details(result: CellResult, opened: bool) -> Element:
    summary = _tag("summary", _tag("span", result.status, class_=result.status), f" {result.id}")
    blocks = (_tag("pre", str(part)) for part in (result.summary, *result.failures))
    return _tag("details", summary, *blocks, **({"open": ""} if opened else {}))


def _row(result: CellResult) -> list[Element]:
    counts = (_tag("td", f"{getattr(result, column):,}") for column in _COLUMNS)
    name = _tag("td", result.id, title=result.summary)
    return [name, _tag("td", result.status, class_=result.status), *counts]


def _body(report: Report) -> Element:
    bad = [result for result in report.results if not result.ok]
    return _tag(
        "div",
        _tag("style", _STYLE),
        _tag("p", report.summary, class_="fail" if bad else "pass"),
        *map(_grid, grids(report.results)),
        _tag("p", legend(report.results)),
        *(_details(result, n < _OPENED) for n, result in enumerate(bad)),
        _tag(
            "details",
            _tag("summary", "Every cell"),
            _table(_HEADINGS, [_row(result) for result in report.results]),
        ),
        class_="wavesim-matrix",
    )


def fragment(report: Report) -> str:
    return tostring(_body(report), "unicode", method="html")


def page(report: Report) -> str:
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="color-scheme", content="light dark"),
        _tag("meta", name=FORMAT, content=str(VERSION)),
        _tag("title", report.name),
    )
    root = _tag("html", head, _tag("body", _body(report)), lang="en")
    return "<!DOCTYPE html>\n" + tostring(root, "unicode", method="html")
