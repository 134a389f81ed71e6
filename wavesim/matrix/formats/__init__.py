"""The forms of a report. A new one is a module here, and an entry in FORMATS."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

from wavesim.errors import UsageError
from wavesim.matrix.formats import data, html, junit, plot, terminal
from wavesim.matrix.results import MatrixResult
from wavesim.support.files import FilePath

PICTURES = (".png", ".svg", ".pdf")
FORMATS: dict[str, Callable[[MatrixResult], str | bytes]] = {
    ".html": html.page,
    ".json": data.as_json,
    ".xml": junit.as_junit,
    ".txt": terminal.plain,
    **{suffix: partial(plot.picture, kind=suffix[1:]) for suffix in PICTURES},
}


def suffix_of(path: FilePath) -> str:
    if (suffix := os.path.splitext(path)[1].lower()) not in FORMATS:
        hint = f"end its name in one of {', '.join(FORMATS)}"
        raise UsageError(f"cannot tell what to write to {os.fspath(path)}", hint=hint)
    return suffix
