"""Arrays as Triton wants to see them, and the memory that a kernel gets for each."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray
from triton.runtime.jit import TensorWrapper

from wavesim.errors import UsageError
from wavesim.machine.memory.space import AddressSpace
from wavesim.numerics.formats import FORMATS
from wavesim.runtime.launch.types import SCALARS
from wavesim.support.foreign_arrays import as_numpy, bytes_at, check_resolved, not_on_the_cpu

_ELEMENTS = {
    *(dtype.name for dtype in SCALARS.values()),
    *(fmt.dtype_name for fmt in FORMATS.values() if fmt.width % 8 == 0),
}
_ALIGNMENT = 16  # the most that Triton assumes
_ADDRESS_TYPES = ("int64", "uint64")
_HOST_ADDRESSES = range(1 << 16, 1 << 48)


class Tensor(np.ndarray[Any, Any]):
    """A NumPy array with the methods of torch's that Triton's runtime and autotuner call."""

    def data_ptr(self) -> int:
        return self.ctypes.data

    def ptr_range(self) -> int:
        return _extent_of(self).nbytes

    def zero_(self) -> None:
        self.fill(0)

    def clone(self) -> Tensor:
        return self.copy()

    def copy_(self, other: Tensor) -> None:
        self[...] = other


class _NamedTensor(TensorWrapper):  # type: ignore[misc]
    """Triton knows a dtype by its hash alone, and ml_dtypes' 8-bit floats share theirs."""

    def __init__(self, base: Tensor) -> None:
        super().__init__(base.view(np.uint8), base.dtype.name)
        self.ptr_range, self.zero_ = base.ptr_range, base.zero_


def adapt(value: Any) -> Any:
    """An argument in a form that Triton's runtime knows."""
    if isinstance(value, tuple):
        items = [adapt(item) for item in value]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(type(value), "data_ptr") or not isinstance(array := as_numpy(value), np.ndarray):
        return value
    if array.dtype.name not in _ELEMENTS or not array.dtype.isnative:
        hint = "it has " + ", ".join(sorted(_ELEMENTS))
        raise UsageError(f"Triton has no element type for {array.dtype}", hint=hint)
    _extent_of(array)  # it refuses some strides
    tensor = array.view(Tensor)
    return _NamedTensor(tensor) if array.dtype.name.startswith("float8") else tensor


def _extent_of(array: NDArray[Any]) -> NDArray[Any]:
    """Everything from an array's first element to its last, so that strided views work in place."""
    size = array.itemsize
    if array.flags.c_contiguous:
        return array
    axes = [axis for axis in zip(array.shape, array.strides, strict=True) if axis[0] > 1]
    if any(stride < 0 or stride % size for _, stride in axes):
        hint = "pass np.ascontiguousarray(array), and copy results back from it"
        raise UsageError(f"strides {array.strides} are negative or not whole elements", hint=hint)
    last = sum((count - 1) * stride for count, stride in axes) // size
    return as_strided(array.view(f"u{size}"), (last + 1,), (size,))


class Pointer(NamedTuple):
    name: str
    memory: NDArray[Any]  # all that the kernel may reach through it
    offset: int
    is_table: bool  # whether its elements could be addresses


def pointer_to(value: Any, name: str) -> Pointer:
    while isinstance(value, TensorWrapper):
        value = value.base
    if hasattr(value, "untyped_storage"):
        if value.device.type != "cpu":
            raise not_on_the_cpu(value)
        check_resolved(value)
        storage = value.untyped_storage()
        memory = bytes_at(storage.data_ptr(), storage.nbytes(), storage)
        offset = value.storage_offset() * value.element_size()
    elif isinstance(array := as_numpy(value), np.ndarray):
        value, memory, offset = array, _extent_of(array), 0
    else:
        raise UsageError(f"it is a pointer, and {value!r} is no array")
    return Pointer(name, memory, offset, str(value.dtype).removeprefix("torch.") in _ADDRESS_TYPES)


def map_apart(space: AddressSpace, pointers: Sequence[Pointer]) -> list[int]:
    """Their addresses, so far from each other that no stray access reaches a neighbour.

    Overlapping ones keep their distance, and each keeps the alignment that Triton compiled for.
    """
    addresses, shift, end = [0] * len(pointers), 0, 0
    # Of equals the last to be mapped gives a fault its name.
    for n in sorted(range(len(pointers)), key=lambda n: (pointers[n].memory.ctypes.data, -n)):
        name, memory, offset, _ = pointers[n]
        host = memory.ctypes.data
        if host >= end:
            shift = space.reserve() + host % _ALIGNMENT - host
        end = max(end, host + memory.nbytes)
        addresses[n] = space.map_at(host + shift, memory, name) + offset
    return addresses


def map_at_host(
    space: AddressSpace, pointers: Sequence[Pointer], numbers: Iterable[int]
) -> list[int]:
    """Their own addresses. A tensor that a table or a number points into is mapped as well."""
    given = np.array([number for number in numbers if number in _HOST_ADDRESSES], np.uint64)
    words = np.concatenate([given, *map(_addresses_in, pointers)])
    others = {_key(each): each for each in _live_tensors()} if words.size else {}
    for each in pointers:
        others.pop(_key(each), None)
    while words.size:
        words.sort()
        reached = [each for each in others.values() if _is_pointed_at(each.memory, words)]
        for each in reached:
            space.map_at_host(others.pop(_key(each)).memory, each.name)
        words = np.concatenate([given[:0], *map(_addresses_in, reached)])
    return [space.map_at_host(each.memory, each.name) + each.offset for each in pointers]


def _key(pointer: Pointer) -> tuple[int, int, bool]:
    """What the views of one storage have in common."""
    return pointer.memory.ctypes.data, pointer.memory.nbytes, pointer.is_table


def _is_pointed_at(memory: NDArray[Any], words: NDArray[np.uint64]) -> bool:
    start = memory.ctypes.data
    first, last = words.searchsorted(np.array([start, start + memory.nbytes], np.uint64))
    return bool(first < last)


def _addresses_in(pointer: Pointer) -> NDArray[np.uint64]:
    count = pointer.memory.nbytes // 8 if pointer.is_table else 0
    words = np.frombuffer(pointer.memory.reshape(-1).view(np.uint8), np.uint64, count)
    return words[(words >= _HOST_ADDRESSES.start) & (words < _HOST_ADDRESSES.stop)]


def _live_tensors() -> Iterator[Pointer]:
    """torch keeps no list of its memory, so we ask the garbage collector."""
    torch = sys.modules.get("torch")
    for thing in gc.get_objects() if torch else ():
        if torch and issubclass(type(thing), torch.Tensor):
            try:
                yield pointer_to(thing, f"tensor at {thing.untyped_storage().data_ptr():#x}")
            except (UsageError, RuntimeError, ValueError):
                continue  # it is sparse, fake or on another device
