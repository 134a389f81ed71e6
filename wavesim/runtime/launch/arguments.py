"""Checks a launch's arguments against the kernel's parameters, and packs them."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from wavesim.errors import LaunchError, UsageError
from wavesim.machine.memory.space import AddressSpace, LateName, host_alignment
from wavesim.runtime.launch.types import is_float, is_slip, named_type, pointee
from wavesim.support.foreign_arrays import as_numpy
from wavesim.support.intervals import Intervals
from wavesim.support.options import whole
from wavesim.toolchain.loader.elf import align
from wavesim.toolchain.loader.metadata import Parameter

if TYPE_CHECKING:
    from wavesim.toolchain.loader.declarations import Declaration, Numbers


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

    def __init__(
        self,
        kernel: str,
        size: int,
        space: AddressSpace,
        lds_size: int,
        declared: Callable[[int], Declaration | None],
        name_of: Callable[[int], str],
        mapped: Intervals[np.dtype[Any]],
    ) -> None:
        """`declared` and `name_of` find out, slowly, what metadata does not say of a parameter."""
        self.declared, self.name_of, self.mapped = declared, name_of, mapped
        self.kernel, self.space, self.lds_size = kernel, space, lds_size
        self.block = bytearray(size)

    def add(self, parameters: Sequence[Parameter], args: Sequence[object]) -> None:
        values = list(args)
        try:
            for index, value in enumerate(args):
                values[index] = as_numpy(value)
            for index in sorted(range(len(args)), key=lambda index: -host_alignment(values[index])):
                self._add(index, parameters[index], values[index])
        except UsageError as error:
            where = f"argument {index} of {self.kernel} ({describe(parameters[index])})"
            raise LaunchError(f"{where}: {error.message}", hint=error.hint) from None

    def _add(self, index: int, parameter: Parameter, value: object) -> None:
        numbers = partial(self._numbers, index, parameter)
        if parameter.kind == "global_buffer":
            data = self._address(index, parameter, value, numbers).to_bytes(8, "little")
        elif parameter.kind == "by_value":
            data = _by_value(parameter, value, numbers)
        elif parameter.kind == "dynamic_shared_pointer":
            data = (self._local(parameter, value) & 0xFFFFFFFF).to_bytes(4, "little")
        else:
            raise UsageError(f"wavesim does not model arguments of kind {parameter.kind!r}")
        self.block[parameter.offset : parameter.offset + parameter.size] = data

    def _numbers(self, index: int, parameter: Parameter) -> Numbers:
        """What the kernel reads: by the name of the type if that tells, or else by DWARF."""
        name = parameter.type_name
        element = named_type(name)[0] if parameter.kind == "by_value" else pointee(name)
        if element is not None:
            return (element,)
        declared = name != "void*" and self.declared(index)
        return declared.numbers if declared else ()

    def _address(
        self, index: int, parameter: Parameter, value: object, numbers: Callable[[], Numbers]
    ) -> int:
        if isinstance(value, np.ndarray):
            _refuse_slip("array", value.dtype, numbers)
            return self.space.map(value, parameter.name or LateName(partial(self.name_of, index)))
        if value is None:
            return 0
        if isinstance(value, np.uint64) or (type(value) is int and self.space.find(value, 0)):
            views = list(self.mapped.meeting(int(value), int(value) + 1))
            if views and all(is_slip(dtype, numbers) for dtype in views):
                _refuse_slip("array", views[0], numbers)
            return int(value)
        hint = "pass a NumPy array, a CPU tensor, None, or an address from module.map"
        raise UsageError(f"{_kind_of(value)} is not a buffer", hint=hint)

    def _local(self, parameter: Parameter, value: object) -> int:
        if not isinstance(value, Local):
            hint = "pass wavesim.Local(nbytes)"
            raise UsageError(f"{_kind_of(value)} is not a size of local memory", hint=hint)
        address = align(self.lds_size, parameter.alignment)
        self.lds_size = address + int(value.nbytes)
        return address


def _spelt(dtype: np.dtype[Any]) -> str:
    return f"{dtype.type.__module__.replace('numpy', 'np')}.{dtype}"


def _refuse_slip(what: str, given: np.dtype[Any], numbers: Callable[[], Numbers]) -> None:
    if is_slip(given, numbers):
        read, raw = numbers(), "np.uint8" if what == "array" else "np.void"
        wanted = _spelt(read[0]) if len(read) == 1 else "a structured dtype"
        raise UsageError(
            f"the {what} holds {given}, and the kernel reads {' and '.join(map(str, read))}",
            hint=f"make it of {wanted}, or pass {what}.view({raw}) for its bytes",
        )


def _by_value(parameter: Parameter, value: object, numbers: Callable[[], Numbers]) -> bytes:
    element, count = named_type(parameter.type_name)
    stored = (count, count + (count == 3))  # OpenCL pads a vector of three, and HIP does not
    if element is not None and parameter.size / element.itemsize not in stored:
        element, numbers = None, tuple  # a typedef that only shares its name with a type we know
    elif element is None and not isinstance(value, np.void) and len(read := numbers()) == 1:
        element = read[0] if read[0].itemsize == parameter.size else None
        count = 1
    if isinstance(value, np.generic):
        data = _numpy_scalar(value, parameter.size, element, count)
        _refuse_slip("scalar", value.dtype, numbers)
        return data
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
    is_number = dtype.kind in "iu" or is_float(dtype)
    if expected is not None and is_number and _floats(dtype) != _floats(expected):
        hint = f"pass {_spelt(expected)}(value), or value.view({_spelt(expected)}) for its bits"
        raise UsageError(f"the kernel would misread {_kind_of(value)}", hint=hint)
    return value.tobytes()


def _floats(dtype: np.dtype[Any]) -> str | None:
    """Its float format. Integers of one size are all alike."""
    return dtype.name if is_float(dtype) else None


def pack_number(value: object, dtype: np.dtype[Any]) -> bytes:
    if isinstance(value, np.generic):
        if value.dtype == dtype:
            return value.tobytes()  # a NaN keeps its bits
        value = value.item()
    if not isinstance(value, (int, float) if is_float(dtype) else int):
        raise UsageError(f"{_kind_of(value)} is no value of type {dtype}")
    try:
        if dtype.kind == "f":
            return struct.pack(f"<{dtype.char}", math.nan if value != value else float(value))
        if is_float(dtype):
            return np.array(float(value), dtype).tobytes()
        if dtype.kind == "b" and value not in (0, 1):
            raise OverflowError
        return int(value).to_bytes(dtype.itemsize, "little", signed=dtype.kind == "i")
    except OverflowError:
        raise UsageError(f"the value is outside the range of {dtype}") from None


def _suggestion(size: int, dtype: np.dtype[Any] | None, real: bool = False) -> str:
    if dtype is not None:
        return f"{_spelt(dtype)}(value)"
    if size in (2, 4, 8) or (size == 1 and not real):
        return f"a NumPy scalar such as np.{'float' if real else 'int'}{8 * size}(value)"
    return f"an np.void of {size} bytes: one element of a structured array made with align=True"


def _kind_of(value: object) -> str:
    if isinstance(value, np.generic):
        return f"np.{type(value).__name__}"
    if isinstance(value, np.ndarray):
        return "an array"
    return "None" if value is None else f"a Python {type(value).__name__}"
