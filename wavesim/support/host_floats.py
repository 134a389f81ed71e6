"""The state of the host's own floats, which NumPy computes with and other libraries can change."""

from __future__ import annotations

import sys

import numpy as np

from wavesim.errors import UsageError

_SMALLEST_NORMAL = sys.float_info.min
_OVER_HALF_AN_ULP = 0.75 * sys.float_info.epsilon


def check_host_floats() -> None:
    """Refuse a thread in which results, or constants that get cached, would silently differ."""
    if _SMALLEST_NORMAL / 2 == 0:
        raise UsageError(
            "this thread's CPU mode flushes denormals to zero, so floats would be wrong",
            hint="torch.set_flush_denormal(True) sets it, as can a library built with -ffast-math; "
            "turn it off, or run wavesim in another process",
        )
    if 1 + _OVER_HALF_AN_ULP == 1 or -1 - _OVER_HALF_AN_ULP == -1:
        raise UsageError(
            "this thread's CPU mode does not round to nearest, so floats would be wrong",
            hint="restore it with fesetround; for the GPU's rounding, use wavesim.Mode",
        )


def host_floats() -> np.errstate:
    """The context in which instructions run. Overflows and NaNs are results there, not warnings."""
    check_host_floats()
    return np.errstate(all="ignore")
