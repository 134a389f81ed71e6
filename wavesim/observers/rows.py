"""One wave's part of a value that several waves hold together."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.numerics.lanes import Array


def of_row(value: Array, row: int) -> Array:
    """The array may broadcast over waves."""
    part: Array = value[row if len(value) > 1 else 0]
    return part


def scalar_of(value: Any, row: int) -> int:
    return int(of_row(value, row)[0] if isinstance(value, np.ndarray) else value)
