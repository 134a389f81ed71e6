"""What a parameter's type says about NumPy's, and which pairs are slips."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from wavesim.toolchain.loader.declarations import Numbers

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
# What NumPy makes of Python's values when nobody chooses.
_DEFAULTS = tuple(map(np.dtype, (float, np.int64, complex, bool)))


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


def is_slip(given: np.dtype[Any], numbers_read: Callable[[], Numbers]) -> bool:
    """Whether a kernel would misread it. Finding out what the kernel reads can be slow."""
    held = set(_fields(given))
    if not given.isnative or all(map(_is_bits, held)) or not (numbers := numbers_read()):
        return False
    if given.names and all(map(_is_bytes, numbers)):
        return False
    # A struct's fields may be padding or be read under another type, unless nobody chose them.
    misread = {each for each in held if all(_is_misread(each, read) for read in numbers)}
    return misread == held or any(each in _DEFAULTS for each in misread)


def _fields(dtype: np.dtype[Any]) -> Iterator[np.dtype[Any]]:
    dtype = dtype.base
    if dtype.names is None:
        yield dtype
    for name in dtype.names or ():
        yield from _fields(dtype[name])


def _is_bits(dtype: np.dtype[Any]) -> bool:
    """Unsigned and void stand for their bits, and so do the small formats that C cannot name."""
    return dtype.itemsize == 1 if is_float(dtype) else dtype.kind in "uVSO"


def _is_bytes(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iu" and dtype.itemsize == 1


def _is_misread(given: np.dtype[Any], read: np.dtype[Any]) -> bool:
    if _is_bits(given):
        return False
    held = np.dtype(f"f{given.itemsize // 2}") if given.kind == "c" else given
    if is_float(read) or given.kind == "U":
        return held != read
    same_size = held.itemsize == read.itemsize
    if given in _DEFAULTS:
        return is_float(held) or not same_size
    if _is_bytes(read):
        return False
    if read.kind == "u":  # which kernels use for the bits of a number, or of a few small ones
        return not (same_size or held.itemsize <= 2 < read.itemsize)
    return not same_size or held.kind == "f"  # clang's built-ins take bfloat16 as short
