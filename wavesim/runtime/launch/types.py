"""What a parameter's type says about NumPy's, and which pairs are slips."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

SCALARS: dict[str, np.dtype[Any]] = {
    name: np.dtype(code)
    for names, code in {
        "bool": "?",
        "char int8_t i8": "i1",
        "uchar uint8_t u8": "u1",
        "short int16_t i16": "i2",
        "ushort uint16_t u16": "u2",
        "int int32_t i32": "i4",
        "uint uint32_t u32": "u4",
        "long int64_t i64": "i8",
        "ulong uint64_t u64": "u8",
        "half f16": "f2",
        "float f32": "f4",
        "double f64": "f8",
    }.items()
    for name in names.split()
}
_TYPEDEFS = {  # OpenCL's own
    **{f"atomic_{name}": name for name in ("int", "uint", "long", "ulong", "float", "double")},
    "atomic_flag": "int",
    "size_t": "ulong",
    "uintptr_t": "ulong",
    "ptrdiff_t": "long",
    "intptr_t": "long",
}
_VECTOR = re.compile(r"(bfloat16|[a-z]+?)x?(\d{1,5})")
# What NumPy makes of Python's values when nobody chooses, with the numbers that each holds.
DEFAULTS: dict[np.dtype[Any], np.dtype[Any]] = {
    np.dtype(made): np.dtype(held)
    for made, held in {"f8": "f8", "i8": "i8", "c16": "f8", "?": "u1"}.items()
}


def named_type(name: str | None) -> tuple[np.dtype[Any] | None, int]:
    """The element type and count of a scalar or a vector."""
    name = _TYPEDEFS.get(name or "", name)
    if name in SCALARS:
        return SCALARS[name], 1
    if name == "bfloat16":
        import ml_dtypes

        return np.dtype(ml_dtypes.bfloat16), 1
    match = _VECTOR.fullmatch(name or "")
    return (named_type(match[1])[0], int(match[2])) if match else (None, 1)


def pointee(name: str | None) -> np.dtype[Any] | None:
    """The numbers that a pointer leads to."""
    name = (name or "").removesuffix("*")
    return SCALARS["ulong"] if name.endswith("*") else named_type(name)[0]


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype.name == "bfloat16"


def is_misread(given: np.dtype[Any], read: np.dtype[Any]) -> bool:
    """Whether it is surely a slip. A dtype that somebody chose may stand for its bits."""
    if given in DEFAULTS:
        held = DEFAULTS[given]
        return (held.itemsize, is_float(held)) != (read.itemsize, is_float(read))
    return given.kind == "U" or (is_float(given) and is_float(read) and given != read)
