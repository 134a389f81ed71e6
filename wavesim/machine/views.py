"""Registers seen as types: `wave.v[1].f32`, `wave.v[2:3].f64`, `wave.s[4].i32`."""

from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np

from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa.dtypes import element_count, has_dtype, numpy_dtype, to_bits
from wavesim.numerics.lanes import Array
from wavesim.pcode.types import Type, find_type


class NoSuchRegister(UsageError, IndexError):
    pass


class NoSuchType(UsageError, AttributeError):
    pass


def assign(destination: Array, bits: Array, name: str) -> None:
    if not destination.flags.writeable:
        raise UsageTypeError(f"{name} belongs to a read-only copy, so it cannot be set")
    try:
        destination[...] = bits
    except ValueError:
        shapes = f"has the shape {destination.shape}, which {bits.shape} does not broadcast to"
        raise UsageError(f"{name} {shapes}") from None


class RegisterFile:
    """Indexed by a register's number, or by a range that includes its end, as in assembly."""

    def __init__(self, letter: str, words: Array) -> None:
        self._letter, self._words = letter, words  # registers are the last axis

    def __getitem__(self, key: SupportsIndex | slice) -> Registers:
        ends: tuple[Any, Any] = (
            (key.start, key.stop) if isinstance(key, slice) and key.step is None else (key, key)
        )
        if not all(isinstance(end, SupportsIndex) for end in ends):
            raise UsageTypeError(
                f"write {self._letter}[2], or {self._letter}[2:3] for two registers"
            )
        first, last = map(int, ends)
        name = f"{self._letter}[{first}:{last}]" if first != last else f"{self._letter}[{first}]"
        count = self._words.shape[-1]
        if not 0 <= first <= last < count:
            reason = f"registers go from 0 to {count - 1}" if count else "this target has none"
            raise NoSuchRegister(f"there is no {name}: {reason}")
        return Registers(name, self._words[..., first : last + 1])

    def __setitem__(self, key: SupportsIndex | slice, value: object) -> None:
        raise UsageTypeError(f"say what type to write, as in {self._letter}[0].f32 = values")

    def __repr__(self) -> str:
        return f"<{self._words.shape[-1]} {self._letter} registers>"


class Registers:
    """Any type is an attribute: f32, u16, bf16, f16x2, u8x4, b64, ...

    One narrower than a register is its low bits. A range that holds several values gains a last
    axis, as a packed type has. What is read either writes through or is read-only.
    """

    __slots__ = ("_name", "_words")
    _name: str
    _words: Array

    def __init__(self, name: str, words: Array) -> None:
        object.__setattr__(self, "_name", name)
        object.__setattr__(self, "_words", words)

    def _type(self, name: str) -> Type:
        type, width = find_type(name) if len(name) > 1 else None, 32 * self._words.shape[-1]
        if type is None or not has_dtype(type):
            raise NoSuchType(f"{name} is not a type", hint="try u32, i32, f32, f16, f16x2 or f64")
        if type.width > width or (width > 32 and (width % type.width or type.width < 32)):
            raise NoSuchType(f"{self._name} has {width} bits, which do not suit {name}")
        if width > max(32, type.width):
            element = type.element or type
            return Type(f"{element}x{width // element.width}", "v", width, element)
        return type

    def _elements(self, type: Type) -> tuple[Array, Array | None]:
        """The unsigned elements, and the copy of the words that they are in, if it took one."""
        words, size = self._words, (type.element or type).width // 8
        viewable = size == 4 or words.shape[-1] == 1 or words.strides[-1] == 4
        copy = None if viewable else np.array(words, order="C")
        elements = (words if copy is None else copy).view(f"u{size}")
        return elements[..., : element_count(type)] if type.element else elements[..., 0], copy

    def __getattr__(self, name: str) -> Any:
        type = self._type(name)
        elements, copy = self._elements(type)
        values = elements.view(numpy_dtype(type))
        if copy is not None:
            values.flags.writeable = False
        return values if values.ndim else values[()]

    def __setattr__(self, name: str, value: object) -> None:
        type, place = self._type(name), f"{self._name}.{name}"
        elements, copy = self._elements(type)
        assign(elements, to_bits(value, type, place), place)
        if copy is not None:
            assign(self._words, copy, place)

    def __dir__(self) -> list[str]:
        return ["bf16", "f16", "f16x2", "f32", "f64", "i16", "i32", "i64", "u16", "u32", "u64"]

    def __repr__(self) -> str:
        words = self._words[..., 0] if self._words.shape[-1] == 1 else self._words
        return f"{self._name} = {np.array2string(words, formatter={'int': '{:#010x}'.format})}"
