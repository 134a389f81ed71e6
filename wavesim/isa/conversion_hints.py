"""What to tell a user whose array `x` has the wrong dtype. Each expression is right for that array.

`astype` alone is not: it truncates floats, wraps integers, and turns codes into values.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np

from wavesim.numerics.lanes import Array
from wavesim.pcode.types import Type


def conversion_hint(x: Array, type: Type, wanted: np.dtype[Any]) -> str:
    """`wanted` is the dtype of an element of `type`."""
    element = type.element or type
    if x.dtype.hasobject:
        return "for its values, pass `x.tolist()`"
    if x.dtype.kind not in "biuf" and not _is_ml(x.dtype):
        return "pass real numbers"
    ways = {"values": _values(x, element, wanted), "bits": _bits(x, type)}
    if found := [f"for its {what}, pass {how}" for what, how in ways.items() if how]:
        return "; ".join(found)
    if element.width == 1:
        return "pass one bool for each element"
    return f"it has values that {element} cannot hold, so choose how to round or cut them first"


def _is_ml(dtype: np.dtype[Any]) -> bool:
    return dtype.type.__module__.startswith("ml_dtypes")


def _is_float(dtype: np.dtype[Any]) -> bool:
    return "float" in dtype.name


def _width(dtype: np.dtype[Any]) -> int:
    if not _is_ml(dtype):
        return 8 * dtype.itemsize
    ml_dtypes = import_module("ml_dtypes")
    return int((ml_dtypes.finfo if _is_float(dtype) else ml_dtypes.iinfo)(dtype).bits)


def _holds(x: Array, low: int, high: int) -> bool:
    """Whether all are whole numbers in `range(low, high)`."""
    if _is_float(x.dtype):
        x = x.astype(np.float64)
        if not (np.isfinite(x) & (x == np.floor(x))).all():
            return False
    return not x.size or low <= int(x.min()) <= int(x.max()) < high


def _fits_bits(x: Array, width: int) -> bool:
    return _holds(x, -(1 << width - 1), 1 << width)


def _values(x: Array, element: Type, wanted: np.dtype[Any]) -> str | None:
    if element.is_float:  # ml_dtypes would round a double twice
        return "`x.tolist()`" if _is_ml(wanted) else f"`x.astype(np.{wanted})`"
    if element.kind == "b" and element.width > 1:
        if _is_ml(x.dtype):  # what takes these untyped reads their codes
            return None
        if _is_float(x.dtype):
            narrows = 16 <= element.width <= _width(x.dtype)
            return f"`x.astype(np.float{element.width})`" if narrows else None
        return f"`x.astype(np.{wanted})`" if _fits_bits(x, element.width) else None
    low = -(1 << element.width - 1) if element.signed else 0
    if not _holds(x, low, low + (1 << element.width)):
        return None
    return "`x != 0`" if element.width == 1 else f"`x.astype(np.{wanted})`"


def _bits(x: Array, type: Type) -> str | None:
    element, width = type.element or type, _width(x.dtype)
    if element.width == 1:
        return None
    if x.dtype.kind in "iu":
        # Packed elements lie along the last axis, and any other array is whole words.
        is_split = x.shape[-1:] == (type.width // element.width,) or type.width > 64
        size = element.width if is_split else type.width
        is_bits = element.kind != "b" and _fits_bits(x, size)
        return f"`x.astype(np.uint{size})`" if is_bits else None
    if element.is_float or not x.dtype.isnative or x.dtype.kind == "b" or width > element.width:
        return None
    codes, word = f"x.view(np.uint{8 * x.itemsize})", f"np.uint{element.width}"
    if width == element.width:
        return f"`{codes}`"
    if element.kind != "b":
        return None
    if type.element:
        bits = f"np.unpackbits({codes}[..., None].view(np.uint8), -1, {width}, 'little')"
        packed = f"np.packbits({bits}.reshape(*x.shape[:-1], -1), -1, 'little').view({word})"
        return f"`{packed}`, with the {type.width // width} of each operand on the last axis"
    shifts = f"{width} * np.arange(x.shape[-1], dtype={word})"
    return (
        f"`{codes}.astype({word})`, one in each operand, or `({codes} << {shifts}).sum(-1, {word})`"
        f", with up to {element.width // width} for each on the last axis"
    )
