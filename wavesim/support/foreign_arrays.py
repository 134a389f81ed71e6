"""Another library's array as a NumPy array of the same memory.

We read DLPack's record ourselves, since `np.from_dlpack` refuses bfloat16 and the 8-bit floats.
"""

from __future__ import annotations

import ctypes
import sys
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavesim.errors import UsageError

# These numbers and layouts are those of dlpack.h, version 1.1.
_HOST_DEVICES = (1, 3, 11)  # the CPU, and its memory as CUDA and ROCm pin it
_READ_ONLY = 1
_TYPES = {
    0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 5: "complex{}", 6: "bool",
    7: "float8_e3m4", 8: "float8_e4m3", 9: "float8_e4m3b11fnuz", 10: "float8_e4m3fn",
    11: "float8_e4m3fnuz", 12: "float8_e5m2", 13: "float8_e5m2fnuz", 14: "float8_e8m0fnu",
}  # fmt: skip


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64), ("device", c_int32 * 2), ("ndim", c_int32),
        ("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16),
        ("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64),
    )  # fmt: skip


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2), ("manager", c_void_p), ("deleter", c_void_p),
        ("flags", c_uint64), ("tensor", _Tensor),
    )  # fmt: skip


_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_content_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def as_numpy(value: Any) -> Any:
    """A view of an array that offers DLPack or the array interface. Anything else is unchanged."""
    if isinstance(value, np.ndarray | np.generic | type):
        return value
    if hasattr(value, "__dlpack__"):
        try:
            return _from_dlpack(value)
        except UsageError:
            raise
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise UsageError(f"the {type(value).__name__} shares no memory: {error}") from None
    if hasattr(value, "__array_interface__"):
        return np.asarray(SimpleNamespace(__array_interface__=value.__array_interface__, of=value))
    return value


def pin(value: Any) -> None:
    """Keep torch from freeing a tensor's memory to resize it, as `Tensor.numpy` does."""
    if hasattr(value, "untyped_storage"):
        sys.modules["torch"].ByteTensor().set_(value.untyped_storage()).numpy()


def not_on_the_cpu(value: Any) -> UsageError:
    device = getattr(value, "device", "another device")
    hint = 'wavesim runs kernels in the memory of the host: make it with device="cpu"'
    return UsageError(f"the {type(value).__name__} is on {device}, not the CPU", hint=hint)


def bytes_at(address: int, size: int, owner: object) -> NDArray[np.uint8]:
    """Host memory that is valid for as long as `owner` lives."""
    return _array_at(address, (size,), None, 1, owner, read_only=False).view(np.uint8)


def _array_at(
    address: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...] | None,
    itemsize: int,
    owner: object,
    read_only: bool,
) -> NDArray[np.void]:
    if 0 in shape:  # its address may be null
        return np.empty(shape, f"V{itemsize}")
    if not address:
        raise UsageError("the array has no memory")
    layout = {"shape": shape, "strides": strides, "typestr": f"|V{itemsize}", "version": 3}
    interface = {"data": (address, read_only), **layout}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


def _from_dlpack(value: Any) -> NDArray[Any]:
    if getattr(value, "is_meta", False) or value.__dlpack_device__()[0] not in _HOST_DEVICES:
        raise not_on_the_cpu(value)
    if hasattr(value, "untyped_storage"):
        check_resolved(value)
        value = value.detach()  # torch exports no tensor that requires a gradient
    try:
        capsule = value.__dlpack__(max_version=(1, 1), copy=False)
    except TypeError:  # the protocol's way to find a producer from before version 1
        capsule = value.__dlpack__()
    # We leave the capsule unclaimed, so it releases the memory when the last view of it goes.
    name = _name_of(capsule)
    if name == b"dltensor_versioned":
        record = _Versioned.from_address(_content_of(capsule, name))
        tensor, read_only = record.tensor, bool(record.flags & _READ_ONLY)
    else:
        tensor, read_only = _Tensor.from_address(_content_of(capsule, b"dltensor")), False
    dtype = _dtype_of(tensor)
    size, shape = dtype.itemsize, tuple(tensor.shape[: tensor.ndim])
    strides = tuple(size * n for n in tensor.strides[: tensor.ndim]) if tensor.strides else None
    address = tensor.data + tensor.byte_offset
    return _array_at(address, shape, strides, size, capsule, read_only).view(dtype)


def check_resolved(tensor: Any) -> None:
    """torch negates lazily, so a view such as `z.conj().imag` has other values than its memory."""
    if tensor.is_neg():
        message = "the tensor is a negated view, whose memory has the opposite signs"
        raise UsageError(message, hint="pass tensor.resolve_neg()")


def _dtype_of(tensor: _Tensor) -> np.dtype[Any]:
    import ml_dtypes  # noqa: F401  (it gives NumPy the names of its types)

    size, rest = divmod(tensor.bits * tensor.lanes, 8)
    if rest:
        raise UsageError(f"its elements have {tensor.bits} bits", hint="pass a view of its bytes")
    if tensor.lanes != 1 or tensor.code not in _TYPES:  # such as pairs of 4-bit floats
        return np.dtype(f"V{size}")
    return np.dtype(_TYPES[tensor.code].format(tensor.bits))
