"""One wave's part of a value that several waves hold together."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.numerics.lanes import Array


def of_row(value: Array, row: int) -> Array:
    """The array may broadcast over waves."""
    part: Array = value[row if len(value) > 1 else 0]
    return part


def of_rows(value: Any, rows: Array) -> Any:
    """A copy of several waves' parts. What all the waves share stays an int, or one row."""
    if type(value) is not np.ndarray:
        return value
    return value.take(rows, axis=0) if len(value) > 1 else value.copy()


def scalar_of(value: Any, row: int) -> int:
    return int(of_row(value, row)[0] if isinstance(value, np.ndarray) else value)
