"""Checks on the values of arguments."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from wavesim.errors import UsageError, UsageTypeError, WavesimError


def whole(
    name: str,
    value: object,
    least: int = 0,
    most: float = math.inf,
    *,
    error: type[WavesimError] | None = None,
) -> int:
    """An integer in a range, Python's or NumPy's. `error` replaces the usual `UsageError`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise (error or UsageTypeError)(f"{name} must be an integer, not {value!r}")
    number = int(value)
    if not least <= number <= most:
        bound = f"at least {least}" if number < least else f"at most {most:,}"
        raise (error or UsageError)(f"{name} must be an integer of {bound}, not {number}")
    return number


def one_of(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
