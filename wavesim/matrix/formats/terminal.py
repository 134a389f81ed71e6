"""A report for a terminal, in colour or as plain text."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import indent

from rich.cells import cell_len
from rich.console import RenderableType
from rich.text import Text

from wavesim.matrix.formats.grid import Grid, grids, legend, mark
from wavesim.matrix.results import MatrixResult
from wavesim.support.escapes import printable

_STYLES = {"pass": "green", "fail": "bold red", "error": "bold yellow"}
_EXPLAINED = 10  # cells


def _rows(grid: Grid) -> Iterator[Text]:
    columns, width = grid.columns, max(map(cell_len, [grid.arch, *grid.rows]))
    sizes = [max(len(column), 3) + 1 for column in columns]

    def label(name: str) -> str:
        return name + " " * (width + 1 - cell_len(name))

    yield Text(label(grid.arch) + "".join(map(str.rjust, columns, sizes)), "bold")
    for name, squares in grid.rows.items():
        line = Text(label(name))
        for column, size in zip(columns, sizes, strict=True):
            status, shown = mark(squares[column]) if column in squares else ("", ".")
            line.append(f" {shown}".rjust(size), _STYLES.get(status, "dim"))
        yield line
    yield Text()


def _accuracies(report: MatrixResult) -> Iterator[Text]:
    """Of cells that pass, the worst first. The others give theirs with their failures."""
    inexact = [result for result in report.results if result.ok and result.worst_error]
    inexact.sort(key=lambda result: -(result.worst_error or 0))
    for result in inexact[:_EXPLAINED]:
        yield Text(printable(f"{result.id}: {result._accuracy}"))
    if len(inexact) > _EXPLAINED:
        yield Text(f"{len(inexact) - _EXPLAINED:,} more cells pass with errors no greater", "dim")
    if inexact:
        yield Text()


def lines(report: MatrixResult) -> Iterator[Text]:
    for grid in grids(report.results):
        yield from _rows(grid)
    yield from _accuracies(report)
    bad = [result for result in report.results if not result.ok]
    for result in bad[:_EXPLAINED]:
        heading = (printable(f"{result.status.upper()} {result.id}"), _STYLES[result.status])
        details = "\n".join([result.summary, *map(str, result.failures[:1])])
        yield Text.assemble(heading, "\n", indent(printable(details), "  "), "\n")
    if len(bad) > _EXPLAINED:
        yield Text(
            f"{len(bad) - _EXPLAINED:,} more cells did not pass; saved reports have them all"
        )
    if note := legend(report.results):
        yield Text(note, "dim")
    yield Text(printable(report.summary), _STYLES["fail"] if bad else "bold green")


def plain(report: MatrixResult) -> str:
    return "\n".join(line.plain for line in lines(report))


def renderable(report: MatrixResult) -> RenderableType:
    return Text("\n").join(lines(report))
