"""The errors of a report, drawn with Matplotlib."""

from __future__ import annotations

import io
import math
import warnings
from typing import TYPE_CHECKING, Any

from wavesim.matrix.accuracy import spelt
from wavesim.matrix.results import CellResult, MatrixResult
from wavesim.support.escapes import without_math
from wavesim.support.extras import need

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CELLS = 8  # more colours could not be told apart


def new_figure() -> Figure:
    need("matplotlib.figure", "a plot", "plot")
    from matplotlib.figure import Figure

    return Figure(figsize=(10, 5), layout="constrained")


def _by_magnitude(result: CellResult) -> dict[int, int]:
    worst: dict[int, int] = {}
    for value, ulps in result.worst_by_input.items():
        if value and math.isfinite(value):
            power = math.frexp(value)[1] - 1
            worst[power] = max(worst.get(power, 0), ulps)
    return worst


def _label(result: CellResult) -> str:
    error = "" if result.worst_error is None else f" (worst error {spelt(result.worst_error)} ULP)"
    return f" {without_math(result.id)}{error}"


def figure(report: MatrixResult) -> Figure:
    drawing = new_figure()
    by_input, by_size = drawing.subplots(1, 2)
    inexact = sorted((x for x in report.results if x.worst_ulp), key=lambda x: -x.worst_ulp)
    handles: list[Any] = []
    for result, marker in zip(inexact, "osD^v<>P"[:_CELLS], strict=False):
        worst = _by_magnitude(result)
        by_input.plot(
            list(worst), list(map(float, worst.values())), marker, markersize=4, alpha=0.7
        )
        counts = {0: result.cases - sum(result.ulp_counts.values()), **result.ulp_counts}
        shares = {float(ulps): count / result.cases for ulps, count in counts.items() if count}
        handles += by_size.plot(list(shares), list(shares.values()), marker + "-", markersize=4)
    by_input.set(xlabel="log2 of the first argument's magnitude", ylabel="worst error (ULP)")
    by_size.set(xlabel="error (ULP, rounded down to a power of two)", ylabel="share of cases")
    if inexact:
        by_input.set_yscale("symlog", base=2, linthresh=1)
        by_input.set_ylim(0, 2.0 * inexact[0].worst_ulp)
        by_size.set_xscale("symlog", base=2, linthresh=1)
        by_size.set_yscale("log")
        labels = list(map(_label, inexact[:_CELLS]))
        drawing.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)
    note = (
        f"; the {_CELLS} worst of {len(inexact):,} inexact cells" if len(inexact) > _CELLS else ""
    )
    if not inexact:
        note = "; none is off by a ULP"
        if worst_error := max((x.worst_error or 0 for x in report.results), default=0):
            note += f", and the worst error is {spelt(worst_error)}"
    drawing.suptitle(
        without_math(report.summary) + note,
        size=10,
        wrap=True,
    )
    return drawing


def picture(report: MatrixResult, kind: str) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure(report).savefig(buffer, format=kind)
    return buffer.getvalue()
