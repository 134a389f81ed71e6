"""The results of a matrix, and the forms in which they can be shown and saved."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from wavesim.errors import UsageTypeError
from wavesim.matrix.formats import FORMATS, data, html, junit, plot, suffix_of, terminal
from wavesim.matrix.results import MatrixResult
from wavesim.support.files import FilePath, write_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from rich.console import RenderableType


class Report(MatrixResult):
    """The outcome of `Matrix.run`, however the work was split. It is true if all cells passed."""

    def records(self) -> list[dict[str, Any]]:
        """A flat dictionary for each cell: `pandas.DataFrame(report.records())`."""
        return list(map(data.record, self.results))

    def to_json(self) -> str:
        """Every cell with its failures, under a format version."""
        return data.as_json(self)

    def to_junit(self) -> str:
        """JUnit XML, with a test case for each cell."""
        return junit.as_junit(self)

    def to_html(self) -> str:
        """A whole page, which needs no other file and runs no script."""
        return html.page(self)

    def plot(self) -> Figure:
        """The errors, by the first argument and by their size. It needs the [plot] extra."""
        return plot.figure(self)

    def save(self, *paths: FilePath) -> None:
        """Write files by suffix: .html, .json, .xml (JUnit), .txt, or a .png, .svg or .pdf plot."""
        suffixes = {path: suffix_of(path) for path in map(_file_name, paths)}
        write_files({path: self._contents(suffix) for path, suffix in suffixes.items()})

    def _contents(self, suffix: str) -> bytes:
        form = FORMATS[suffix](self)
        return form if isinstance(form, bytes) else f"{form}\n".encode(errors="backslashreplace")

    def __repr__(self) -> str:
        return terminal.plain(self)

    def __rich__(self) -> RenderableType:
        return terminal.renderable(self)

    def _repr_html_(self) -> str:
        return html.fragment(self)


def _file_name(path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise UsageTypeError(f"a report is saved under the name of a file, not {path!r}")
    return os.fsdecode(path)
