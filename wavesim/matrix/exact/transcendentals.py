"""The true values of the transcendental instructions, and how far from them the cards are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from wavesim.matrix.accuracy import Rounded, Wide
from wavesim.matrix.comparison import Compare
from wavesim.matrix.datatypes import Array
from wavesim.matrix.exact.elementary import measured
from wavesim.matrix.exact.floats import NEAREST, floats_of
from wavesim.matrix.exact.rules import ANY_NAN, Entries, Rule, alike

# The worst errors, as docs/reference/arithmetic.md gives them.
_ONE_ULP = Compare(ulps=1, nans="any")
_POWERS = {"f16": ANY_NAN, "bf16": ANY_NAN, "f32": _ONE_ULP}
_ROOTS = _POWERS | {"f64": Compare(rtol=2.0**-24, nans="any")}
_WAVES = {"f16": _ONE_ULP, "bf16": _ONE_ULP, "f32": Compare(ulps=10, nans="any")}
_TANH = _WAVES | {"f32": Compare(ulps=5, nans="any")}


def _reciprocal(x: Array) -> Array:
    """An f64 one overflows a little early, since only 29 bits of the fraction are read."""
    return np.where(np.abs(x) < 2.0**-1024 * (1 + 2.0**-29), np.copysign(np.inf, x), 1 / x)


def _sine(turns: Array) -> Array:
    """Reduced to a quarter turn first, which is exact, so that zeros are too."""
    part = turns - np.rint(turns)
    part = np.where(np.abs(part) > 0.25, np.copysign(0.5, part) - part, part)
    return np.where(turns == 0, turns, np.sin(2 * np.pi * part) + 0.0)


def _cosine(turns: Array) -> Array:
    return _sine(0.25 - np.abs(turns - np.rint(turns)))


def _rounded(function: Callable[[Array], Array], flushes_f32: bool) -> Callable[..., Any]:
    def operation(mode: int, a: Array) -> Array | Rounded:
        floats = replace(floats_of(a, mode), rounding=NEAREST)
        if flushes_f32 and a.dtype == np.float32:
            floats = replace(floats, flush_inputs=True, flush_outputs=True)
        elif floats.dtype.name == "bf16":
            floats = replace(floats, flush_inputs=False, flush_outputs=False)
        x = floats.read(a)
        y = function(x)
        if a.dtype == np.float16:
            # Infinities that come from finite numbers count as overflow, which f16 can saturate.
            y = np.where(np.isinf(y) & np.isfinite(x), np.copysign(1e300, y), y)
        result = floats.round(y)
        return result if a.dtype == np.float64 else measured(floats, result, lambda: Wide(y))

    return operation


def transcendental_rules() -> Entries:
    functions: dict[str, tuple[Callable[[Array], Array], dict[str, Compare]]] = {
        "rcp": (_reciprocal, _ROOTS),
        "sqrt": (np.sqrt, _ROOTS),
        "rsq": (lambda x: 1 / np.sqrt(x), _ROOTS),
        "exp": (lambda x: np.exp2(x.clip(-300, 300)), _POWERS),  # libm is slow to overflow
        "log": (np.log2, _POWERS),
        "sin": (_sine, _WAVES),
        "cos": (_cosine, _WAVES),
        "tanh": (np.tanh, _TANH),
    }
    for name, (function, accuracies) in functions.items():
        operation = _rounded(function, flushes_f32=accuracies in (_POWERS, _ROOTS))
        for type, compare in accuracies.items():
            names = f"v_{name}_{type} v_s_{name}_{type} v_{name}_iflag_{type}"
            yield names, Rule(alike(type, 1), operation, compare)
