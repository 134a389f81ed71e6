"""A report as flat records, and as JSON."""

from __future__ import annotations

import json
import math
from typing import Any

from wavesim import __version__
from wavesim.matrix.datatypes import Value
from wavesim.matrix.results import CellResult, MatrixResult
from wavesim.matrix.tally import Failure

FORMAT, VERSION = "wavesim-matrix-report", 1

_COLUMNS = (
    "id subject dtype level arch wave_size mode reference comparison status "
    "cases mismatches undefined filtered worst_ulp worst_error error "
    "compiler compiler_name selector"
)


def record(result: CellResult) -> dict[str, Any]:
    fields = {name: getattr(result, name) for name in _COLUMNS.split()}
    mode = None if result.mode is None else int(result.mode)
    fields["worst_inputs"] = [value.hex for value in result.worst_inputs]
    return fields | {"mode": mode, "approximate": sorted(result.approximate)}


def _value(value: Value) -> dict[str, str]:
    """Bits are text, because many readers of JSON round large integers."""
    return {"name": value.name, "type": value.type, "bits": value.hex, "value": value.shown}


def _failure(failure: Failure) -> dict[str, Any]:
    return vars(failure) | {
        "inputs": list(map(_value, failure.inputs)),
        "actual": _value(failure.actual),
        "expected": _value(failure.expected),
    }


def _cell(result: CellResult) -> dict[str, Any]:
    return record(result) | {
        "worst_error": "inf" if result.worst_error == math.inf else result.worst_error,
        "worst_inputs": list(map(_value, result.worst_inputs)),
        "ulp_counts": result.ulp_counts,
        "worst_by_input": {repr(x): ulps for x, ulps in result.worst_by_input.items()},
        "failures": list(map(_failure, result.failures)),
        "run_again": result.run_again,
        "other_releases": result.other_releases,
    }


def as_json(report: MatrixResult) -> str:
    header = {"format": FORMAT, "version": VERSION, "wavesim": __version__}
    body = {"name": report.name, "ok": report.ok, "cells": list(map(_cell, report.results))}
    return json.dumps(header | body, indent=1, allow_nan=False)
