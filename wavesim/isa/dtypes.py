"""Users' values as the bits of a type, and back. Nothing is ever cast silently.

An array of the type's dtype is values, an unsigned array of its width is raw bits, and Python
numbers and lists are converted by value. An element of under 8 bits has a byte of its own.
"""

from __future__ import annotations

from array import array as TypedArray
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa.conversion_hints import conversion_hint
from wavesim.numerics.convert import convert
from wavesim.numerics.formats import F64, FORMATS, decode
from wavesim.numerics.lanes import Array
from wavesim.numerics.mode import DEFAULT
from wavesim.pcode.types import BIT, Type, find_type, integer

_WIDTHS = (8, 16, 32, 64)
# A bare exponent. Pseudocode has no such type: its scales are bytes, or an f32's exponent field.
E8M0, _E8M0_DTYPE = Type("e8m0", "f", 8), "float8_e8m0fnu"


def value_type(name: str) -> Type:
    """As `find_type`, with bool and e8m0 too."""
    element, _, count = name.partition("x")
    if element == E8M0.name:
        return Type(name, "v", 8 * int(count), E8M0) if count else E8M0
    return find_type(name) or BIT


def pack_codes(codes: Array, width: int) -> Array:
    """Bytes that hold `width` bits of each along the last axis, with the first lowest."""
    bits = np.unpackbits(codes[..., None], -1, width, "little")
    return np.packbits(bits.reshape(*codes.shape[:-1], codes.shape[-1] * width), -1, "little")


def unpack_codes(octets: Array, width: int, count: int) -> Array:
    """The inverse of `pack_codes`."""
    bits = np.unpackbits(octets, -1, width * count, "little")
    return np.packbits(bits.reshape(*octets.shape[:-1], count, width), -1, "little")[..., 0]


def is_sub_byte(type: Type) -> bool:
    return 1 < (type.element or type).width < 8


def has_dtype(type: Type) -> bool:
    return (type.element or type).width in _WIDTHS


def numpy_dtype(type: Type) -> np.dtype[Any]:
    """Of one element."""
    type = type.element or type
    if type.is_float:
        name = _E8M0_DTYPE if type == E8M0 else FORMATS[type.name].dtype_name
        library = np if hasattr(np, name) else import_module("ml_dtypes")
        found: np.dtype[Any] = np.dtype(getattr(library, name))
        return found
    if type.width == 1:
        return np.dtype(bool)
    return np.dtype(f"{'u' if type.kind == 'b' else type.kind}{max(type.width // 8, 1)}")


def element_count(type: Type) -> int | None:
    """The length of a packed type's trailing axis."""
    return type.width // type.element.width if type.element else None


def to_bits(value: object, type: Type, name: str) -> Array:
    """Unsigned elements (bool for one bit), with a trailing axis if the type is packed."""
    element, count = type.element or type, element_count(type)
    bits = numpy_dtype(integer("u", element.width))
    value = _typed(value, type, name)
    if not isinstance(value, np.ndarray | np.generic):
        array = _by_value(value, element, name).view(bits)
    elif count and is_sub_byte(type) and _is_packed(value, type):
        array = _unpacked(np.asarray(value), type, count, name)
    elif element.name == "f32" and value.dtype.name == _E8M0_DTYPE:  # as a scale
        array = np.asarray(value).astype(np.float32).view(bits)
    elif count and value.dtype.kind == "u" and value.dtype.itemsize * 8 == type.width:
        array = np.array(value, value.dtype.newbyteorder("="))[..., None].view(bits)
    elif _fits(value.dtype, element):
        array = np.asarray(value).view(bits)
    else:
        hint = conversion_hint(np.asarray(value), type, numpy_dtype(element))
        raise UsageTypeError(f"{name} is {type}, and cannot take {value.dtype}", hint=hint)
    if is_sub_byte(type) and (most := int(array.max(initial=0))) >> element.width:
        raise UsageError(f"{name} is {type}, and {most:#x} has more than {element.width} bits")
    if count and array.ndim and array.shape[-1] != count:
        raise UsageError(
            f"{name} is {type}, so its last axis must have {count}, not {array.shape[-1]}"
        )
    return np.broadcast_to(array, (count,)) if count and not array.ndim else array


def _is_packed(value: Array | np.generic, type: Type) -> bool:
    """Whether these are registers, or words of the whole type's width, rather than elements."""
    return value.dtype.kind == "u" and 8 * value.itemsize in (32, type.width)


def _unpacked(words: Array, type: Type, count: int, name: str) -> Array:
    words = words.astype(words.dtype.newbyteorder("<"), order="C")
    if (needed := -(-type.width // (8 * words.itemsize))) == 1:
        words = words[..., None]
    elif words.shape[-1:] != (needed,):
        raise UsageError(f"{name} is {type}, so the last axis of its words must have {needed}")
    octets = words.view(np.uint8)
    if octets[..., -(-type.width // 8) :].any():
        raise UsageError(f"{name} is {type}, and has bits above its {type.width}")
    return unpack_codes(octets, type.width // count, count)


def _typed(value: object, type: Type, name: str) -> object:
    """An array in place of whatever has a dtype of its own, such as a pandas Series."""
    if isinstance(value, list | tuple):
        return _typed_list(value, type, name)
    if hasattr(value, "__array__") or isinstance(value, TypedArray | memoryview):
        return np.asarray(value)
    return value


def _typed_list(items: Sequence[object], type: Type, name: str) -> object:
    """A list of arrays, or of NumPy scalars that are raw bits, means what one array of them does.

    So does a list of the type's own NumPy floats, since Python's would quiet their NaNs.
    """
    try:
        with np.errstate(all="ignore"):
            found = np.array(items)
    except (ValueError, TypeError):
        return items
    element, leaves = type.element or type, list(_leaves(items))
    is_uniform = all(getattr(leaf, "dtype", object) == found.dtype for leaf in leaves)
    if any(isinstance(leaf, np.ndarray) for leaf in leaves):
        if not is_uniform:
            raise UsageTypeError(f"{name} is a list of arrays, so all must have the same dtype")
        return found
    is_bits = found.dtype.kind == "u" and found.itemsize * 8 in (type.width, element.width)
    is_own = found.dtype.kind in "fV" and found.itemsize < 8 and _fits(found.dtype, element)
    return found if (is_bits and is_uniform) or is_own else items


def _leaves(items: Sequence[object]) -> Iterator[object]:
    for item in items:
        yield from _leaves(item) if isinstance(item, list | tuple) else (item,)


def _fits(dtype: np.dtype[Any], type: Type) -> bool:
    if dtype.itemsize != max(1, type.width // 8) or not dtype.isnative or type.width == 1:
        return dtype == np.dtype(bool) and type.width == 1
    if type.kind == "b":
        return dtype.kind in "uif" or dtype.type.__module__.startswith("ml_dtypes")
    return dtype.kind == "u" or dtype == numpy_dtype(type)


def _by_value(value: object, type: Type, name: str) -> Array:
    try:
        array = np.array(value, dtype=object)
    except ValueError:
        raise UsageError(f"{name} is not a rectangular list of numbers") from None
    items = array.ravel().tolist()
    for item in items:
        if not isinstance(item, int | float | np.integer | np.floating | np.bool_):
            raise UsageTypeError(f"{name} must be numbers, not {item.__class__.__name__}")
    fractional = any(isinstance(item, float | np.floating) for item in items)
    if fractional and type.kind == "b":
        type = find_type(f"f{type.width}") or type
    if type.is_float:
        return _floats(items, type, name).reshape(array.shape)
    if fractional:
        raise UsageTypeError(f"{name} is {type}, and cannot take a float")
    low = 0 if type.kind == "u" or type.width == 1 else -(1 << type.width - 1)
    high = 1 << type.width - type.signed
    for item in items:
        if not low <= int(item) < high:
            raise UsageError(f"{name} is {type}, which cannot hold {item}")
    bits = [int(item) % (1 << type.width) for item in items]
    return np.array(bits, numpy_dtype(integer("u", type.width))).reshape(array.shape)


def _floats(items: list[Any], type: Type, name: str) -> Array:
    if type.width < 64:
        items = [_to_odd(int(x)) if isinstance(x, int | np.integer) else x for x in items]
    try:
        with np.errstate(all="ignore"):
            bits = np.array(items, np.float64).view(np.uint64)
    except OverflowError:
        raise UsageError(f"{name} has an integer that is too large for any float") from None
    if type == E8M0 or is_sub_byte(type):
        _check_held(bits.view(np.float64), type, name)
    if type == E8M0:
        return bits.view(np.float64).astype(numpy_dtype(type)).view(np.uint8)
    if type.width < 64 and bits.size:
        with np.errstate(all="ignore"):
            bits = convert(FORMATS[type.name], F64, bits, DEFAULT)
    return bits.astype(numpy_dtype(integer("u", type.width)))


def _check_held(values: Array, type: Type, name: str) -> None:
    """These types have nothing that would show an overflow, and a scale is not to be rounded."""
    if type == E8M0:
        held = np.isnan(values) | np.isin(values, 2.0 ** np.arange(-127, 128))
    else:
        held = np.abs(values) <= decode(FORMATS[type.name], FORMATS[type.name].largest)
    if not held.all():
        hint = "for raw bits, pass an array of np.uint8"
        raise UsageError(f"{name} is {type}, which cannot hold {values[~held][0]:g}", hint=hint)


def _to_odd(number: int) -> int:
    """An integer that a double holds, and that a narrower float rounds to the same value."""
    spare = max(number.bit_length() - 53, 0)
    kept = number >> spare
    return (kept | (kept << spare != number)) << spare
