"""The results of a matrix, and the forms in which they can be shown and saved."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wavesim.errors import UsageError, UsageTypeError
from wavesim.matrix.results import CellResult, caveats
from wavesim.support.files import FilePath, write_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from rich.console import RenderableType

SUFFIXES = (".html", ".json", ".xml", ".txt", ".png", ".svg", ".pdf")
PICTURES = SUFFIXES[4:]


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    """The outcome of `Matrix.run`, however the work was split. It is true if all cells passed."""

    name: str
    results: tuple[CellResult, ...]

    @property
    def ok(self) -> bool:
        """Whether every cell ran and passed."""
        return all(result.ok for result in self.results)

    def __bool__(self) -> bool:
        return self.ok

    @property
    def summary(self) -> str:
        """The totals, in one line."""
        statuses = Counter(result.status for result in self.results)
        counts = [f"{statuses['pass']:,} of {len(self.results):,} cells pass"]
        for status, words in (("fail", "fail"), ("error", "could not run")):
            if statuses[status]:
                counts.append(f"{statuses[status]:,} {words}")
        run, wrong = self._total("cases"), self._total("mismatches")
        cases = [f"{run:,} case{'s' * (run != 1)}", f"{wrong:,} mismatch{'es' * (wrong != 1)}"]
        for field, reason in (("undefined", "as undefined in C"), ("filtered", "by where")):
            if left_out := self._total(field):
                cases.append(f"{left_out:,} left out {reason}")
        approximate = {name for result in self.results for name in result.approximate}
        reasons = {reason for result in self.results for reason in result.run_again}
        totals = f"{self.name}: {', '.join(counts)} ({', '.join(cases)})"
        return "; ".join([totals, *caveats(approximate, reasons)])

    def _total(self, field: str) -> int:
        return sum(getattr(result, field) for result in self.results)

    def records(self) -> list[dict[str, Any]]:
        """A flat dictionary for each cell: `pandas.DataFrame(report.records())`."""
        from wavesim.matrix.formats.data import record

        return list(map(record, self.results))

    def to_json(self) -> str:
        """Every cell with its failures, under a format version."""
        from wavesim.matrix.formats.data import as_json

        return as_json(self)

    def to_junit(self) -> str:
        """JUnit XML, with a test case for each cell."""
        from wavesim.matrix.formats.junit import as_junit

        return as_junit(self)

    def to_html(self) -> str:
        """A whole page, which needs no other file and runs no script."""
        from wavesim.matrix.formats.html import page

        return page(self)

    def plot(self) -> Figure:
        """The errors, by the first argument and by their size. It needs the [plot] extra."""
        from wavesim.matrix.formats.plot import figure

        return figure(self)

    def save(self, *paths: FilePath) -> None:
        """Write files by suffix: .html, .json, .xml (JUnit), .txt, or a .png, .svg or .pdf plot."""
        suffixes = {path: suffix_of(path) for path in map(_file_name, paths)}
        write_files({path: self._contents(suffix) for path, suffix in suffixes.items()})

    def _contents(self, suffix: str) -> bytes:
        if suffix in PICTURES:
            from wavesim.matrix.formats.plot import picture

            return picture(self, suffix[1:])
        forms = {".html": self.to_html, ".json": self.to_json, ".xml": self.to_junit}
        return (forms.get(suffix, self.__str__)() + "\n").encode(errors="backslashreplace")

    def __repr__(self) -> str:
        from wavesim.matrix.formats.terminal import plain

        return plain(self)

    def __rich__(self) -> RenderableType:
        from wavesim.matrix.formats.terminal import renderable

        return renderable(self)

    def _repr_html_(self) -> str:
        from wavesim.matrix.formats.html import fragment

        return fragment(self)


def _file_name(path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise UsageTypeError(f"a report is saved under the name of a file, not {path!r}")
    return os.fsdecode(path)


def suffix_of(path: FilePath) -> str:
    if (suffix := os.path.splitext(path)[1].lower()) not in SUFFIXES:
        hint = f"end its name in one of {', '.join(SUFFIXES)}"
        raise UsageError(f"cannot tell what to write to {os.fspath(path)}", hint=hint)
    return suffix
