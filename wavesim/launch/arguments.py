"""Checks a launch's arguments against the kernel's parameters, and packs them."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wavesim.errors import LaunchError, UsageError
from wavesim.loader.elf import align
from wavesim.loader.metadata import Parameter
from wavesim.memory.space import AddressSpace
from wavesim.options import whole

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
_VECTOR = re.compile(r"([a-z]+)(2|3|4|8|16)")
_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)


@dataclass(frozen=True)
class Local:
    """An OpenCL `local` pointer argument: `nbytes` of LDS in each workgroup."""

    nbytes: int

    def __post_init__(self) -> None:
        whole("Local's number of bytes", self.nbytes)


def infer_parameters(args: Sequence[object]) -> tuple[Parameter, ...]:
    """The layout that C would give these arguments, for a kernel without metadata."""
    parameters, offset = [], 0
    for value in args:
        if isinstance(value, np.generic):
            kind, size, alignment = "by_value", value.nbytes, value.dtype.alignment
        elif isinstance(value, Local):
            kind, size, alignment = "dynamic_shared_pointer", 4, 4
        elif isinstance(value, int | float):
            kind, size, alignment = "by_value", 4, 4  # refused later, with the usual advice
        else:
            kind, size, alignment = "global_buffer", 8, 8
        offset = align(offset, alignment)
        parameters.append(Parameter(kind, offset, size, alignment=16))
        offset += size
    return tuple(parameters)


def describe(parameter: Parameter) -> str:
    """A parameter as in a signature, as far as the metadata knows it."""
    unnamed = {"global_buffer": "pointer", "dynamic_shared_pointer": "pointer"}
    kind = parameter.type_name or unnamed.get(parameter.kind, f"{parameter.size}-byte value")
    local = "local " if parameter.kind == "dynamic_shared_pointer" else ""
    return f"{local}{kind} {parameter.name}" if parameter.name else local + kind


class Packer:
    """Fills the argument block of one launch, mapping buffers and handing out LDS as it goes."""

    def __init__(self, kernel: str, size: int, space: AddressSpace, lds_size: int) -> None:
        self.kernel, self.space, self.lds_size = kernel, space, lds_size
        self.block = bytearray(size)

    def add(self, index: int, parameter: Parameter, value: object) -> None:
        try:
            if parameter.kind == "global_buffer":
                data = self._address(index, parameter, value).to_bytes(8, "little")
            elif parameter.kind == "by_value":
                data = _by_value(parameter, value)
            elif parameter.kind == "dynamic_shared_pointer":
                data = (self._local(parameter, value) & 0xFFFFFFFF).to_bytes(4, "little")
            else:
                raise UsageError(f"wavesim does not model arguments of kind {parameter.kind!r}")
        except UsageError as error:
            where = f"argument {index} of {self.kernel} ({describe(parameter)})"
            raise LaunchError(f"{where}: {error.message}", hint=error.hint) from None
        self.block[parameter.offset : parameter.offset + parameter.size] = data

    def _address(self, index: int, parameter: Parameter, value: object) -> int:
        if isinstance(value, np.ndarray):
            if value.dtype in (_FLOAT64, _INT64):
                _refuse_default_dtype(parameter, value.dtype)
            return self.space.map(value, parameter.name or f"argument {index}")
        if value is None:
            return 0
        if isinstance(value, np.uint64) or (type(value) is int and self.space.find(value, 0)):
            return int(value)
        hint = "pass a NumPy array, None, or an address from module.map"
        raise UsageError(f"{_kind_of(value)} is not a buffer", hint=hint)

    def _local(self, parameter: Parameter, value: object) -> int:
        if not isinstance(value, Local):
            hint = "pass wavesim.Local(nbytes)"
            raise UsageError(f"{_kind_of(value)} is not a size of local memory", hint=hint)
        address = align(self.lds_size, parameter.alignment)
        self.lds_size = address + int(value.nbytes)
        return address


def _refuse_default_dtype(parameter: Parameter, dtype: np.dtype[Any]) -> None:
    """Buffers are bytes, but NumPy's 64-bit defaults for narrower elements are surely a slip."""
    element, _ = _named_type((parameter.type_name or "").removesuffix("*"))
    as_words = element is not None and element.kind != "f" and dtype.kind == "f"  # may be meant
    if element is not None and element.itemsize in (2, 4) and not as_words:
        raise UsageError(
            f"the array holds {dtype}, and the kernel reads {element}",
            hint=f"make it with dtype=np.{element}, or pass array.view(np.{element}) for its bytes",
        )


def _named_type(name: str | None) -> tuple[np.dtype[Any] | None, int]:
    """The element type and count of an OpenCL scalar or vector."""
    if name in SCALARS:
        return SCALARS[name], 1
    match = _VECTOR.fullmatch(name or "")
    return (SCALARS.get(match[1]), int(match[2])) if match else (None, 1)


def _alike(first: np.dtype[Any], second: np.dtype[Any]) -> bool:
    return (first.kind == "f") == (second.kind == "f")


def _by_value(parameter: Parameter, value: object) -> bytes:
    element, count = _named_type(parameter.type_name)
    if element is not None and element.itemsize * (count + (count == 3)) != parameter.size:
        element = None  # a typedef that only shares its name with a type we know
    if isinstance(value, np.generic):
        return _numpy_scalar(value, parameter.size, element, count)
    if element is not None and count == 1 and isinstance(value, int | float):
        return pack_number(value, element)
    if element is not None and count > 1 and isinstance(value, tuple | list | np.ndarray):
        if (value.shape if isinstance(value, np.ndarray) else (len(value),)) != (count,):
            raise UsageError(f"the vector needs {count} numbers")
        return b"".join(pack_number(item, element) for item in value).ljust(parameter.size, b"\0")
    if isinstance(value, int | float):
        raise UsageError(
            f"the kernel does not name its type, so {value!r} could be several bit patterns",
            hint=f"pass {_suggestion(parameter.size, None, isinstance(value, float))}",
        )
    hint = f"pass {_suggestion(parameter.size, element if count == 1 else None)}"
    raise UsageError(f"it is passed by value, and {_kind_of(value)} is no scalar", hint=hint)


def _numpy_scalar(value: np.generic, size: int, element: np.dtype[Any] | None, count: int) -> bytes:
    dtype = value.dtype
    if dtype.hasobject or dtype.kind in "SU":
        raise UsageError(f"a kernel cannot read {_kind_of(value)}")
    if dtype.names and dtype.newbyteorder("<") != dtype:
        raise UsageError("the struct is big-endian, and GPUs are little-endian")
    expected = element if count == 1 else None
    if dtype.itemsize != size:
        hint = f"pass {_suggestion(size, expected, dtype.kind == 'f')}"
        raise UsageError(f"{_kind_of(value)} has {dtype.itemsize} bytes, not {size}", hint=hint)
    if expected is not None and dtype.kind in "iuf" and not _alike(dtype, expected):
        hint = f"pass np.{expected}(value), or value.view(np.{expected}) for its bits"
        raise UsageError(f"the kernel would misread {_kind_of(value)}", hint=hint)
    return value.tobytes()


def pack_number(value: object, dtype: np.dtype[Any]) -> bytes:
    if isinstance(value, np.generic):
        if value.dtype == dtype:
            return value.tobytes()  # a NaN keeps its bits
        value = value.item()
    if not isinstance(value, (int, float) if dtype.kind == "f" else int):
        raise UsageError(f"{_kind_of(value)} is no value of type {dtype}")
    try:
        if dtype.kind == "f":
            return struct.pack(f"<{dtype.char}", math.nan if value != value else float(value))
        if dtype.kind == "b" and value not in (0, 1):
            raise OverflowError
        return int(value).to_bytes(dtype.itemsize, "little", signed=dtype.kind == "i")
    except OverflowError:
        raise UsageError(f"the value is outside the range of {dtype}") from None


def _suggestion(size: int, dtype: np.dtype[Any] | None, real: bool = False) -> str:
    if dtype is not None:
        return f"np.{dtype}(value)"
    if size in (2, 4, 8) or (size == 1 and not real):
        return f"a NumPy scalar such as np.{'float' if real else 'int'}{8 * size}(value)"
    return f"an np.void of {size} bytes: one element of a structured array made with align=True"


def _kind_of(value: object) -> str:
    if isinstance(value, np.generic):
        return f"np.{type(value).__name__}"
    if isinstance(value, np.ndarray):
        return "an array"
    return "None" if value is None else f"a Python {type(value).__name__}"
