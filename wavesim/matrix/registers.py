"""Registers named with their types, as in `{"v0": "f32", "s[2:3]": "u64", "vcc": "bool"}`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa.registers import SPECIAL, parse_register, plain_name
from wavesim.matrix.datatypes import Array, Port
from wavesim.matrix.options import several
from wavesim.runtime.interactive.wave import Wave

_SPECIAL = {"vcc": "bool", "exec": "bool", "scc": "bool", "m0": "u32"}


@dataclass(frozen=True)
class TypedRegister:
    """A value that is narrower than its register is the low bits, and spares the others."""

    port: Port
    file: str  # v, a, s, or the name of a special register
    first: int = 0

    @property
    def count(self) -> int:
        return -(-self.port.width // 32)

    @property
    def by_lane(self) -> bool:
        return self.file in ("v", "a", "vcc", "exec")

    def words(self) -> set[tuple[str, int]]:
        return {(self.file, self.first + i) for i in range(self.count)}

    @property
    def scalar_numbers(self) -> range:
        """Of one that is not in a vector file."""
        first = SPECIAL[self.file].index if self.file in SPECIAL else self.first
        return range(first, first + self.count)

    def _words_of(self, wave: Wave) -> Array:
        words: Array = getattr(wave, f"{self.file}gpr")[..., self.first : self.first + self.count]
        if words.shape[-1] != self.count:
            raise UsageError(f"{wave.arch} has no {self.port.name} of type {self.port.type}")
        return words

    def write(self, wave: Wave, bits: Array) -> None:
        """`bits` has the wave's batch axis, and one of lanes if the register has them."""
        if self.file in _SPECIAL:
            setattr(wave, self.file, bits.view(self.port.dtype.numpy))
            return
        words = self._words_of(wave)
        self.put(copy := np.array(words, order="C"), bits)
        words[...] = copy

    def put(self, words: Array, bits: Array) -> None:
        """Into the contiguous words of its registers, which are the last axis."""
        octets = words.view(np.uint8)
        given = self.port.octets(bits).reshape(*words.shape[:-1], -1)
        if used := self.port.width % 8:
            given = given.copy()  # it may be a view of the cases
            given[..., -1] |= octets[..., given.shape[-1] - 1] >> used << used
        octets[..., : given.shape[-1]] = given

    def read(self, wave: Wave) -> Array:
        if self.file in _SPECIAL:
            value: Array = np.asarray(getattr(wave, self.file), np.uint64)
            lanes = np.arange(wave.wave_size, dtype=np.uint64)
            value = value[..., None] >> lanes & 1 if self.by_lane else value
            return value.astype(self.port.dtype.bits)
        return self.port.from_octets(np.array(self._words_of(wave), order="C").view(np.uint8))


def place(name: object, type: object = None) -> TypedRegister:
    """With no type, a register is its plain bits. The first of a range can stand for it."""
    key = plain_name(name).removesuffix("_lo")
    if key in _SPECIAL:
        port = Port.parse(key, type or _SPECIAL[key])
        if port.count or port.width != (32 if key == "m0" else 1):
            raise UsageError(f"{key} is {_SPECIAL[key]}, not {port.type}")
        return TypedRegister(port, key)
    if key in SPECIAL or not (register := parse_register(key)):
        hint = "write v0, v[2:3], s4, a0, vcc, exec, scc or m0"
        raise UsageError(f"{name!r} is not a register", hint=hint)
    count = register.count
    plain = {1: "b32", 2: "b64"}.get(count, f"b32x{count}")
    found = TypedRegister(Port.parse(key, type or plain), register.file, register.index)
    if found.port.dtype.kind == "?" or (":" in key and found.count != count):
        raise UsageError(f"{key} does not suit the type {found.port.type}")
    return found


def named_types(what: str, registers: object) -> dict[str, object]:
    """From a mapping of registers to types, or a list of registers."""
    if isinstance(registers, Mapping):
        return dict(registers)
    names = several(what, registers, may_be_empty=True)
    if not all(isinstance(name, str) for name in names):
        raise UsageTypeError(f"{what} must be registers, as in {{'v0': 'f32'}}, not {registers!r}")
    return dict.fromkeys(names)


def places(what: str, registers: object) -> list[TypedRegister]:
    found = [place(name, type) for name, type in named_types(what, registers).items()]
    taken: dict[tuple[str, int], str] = {}
    for each in found:
        for word in each.words():
            if word in taken:
                raise UsageError(f"{each.port.name} overlaps {taken[word]} in {what}")
            taken[word] = each.port.name
    return found
