"""The dtypes of a matrix, and the typed arguments and results of what it runs.

Cases travel as arrays of unsigned bits, with a trailing axis where a type is packed. An element
of under 8 bits has a byte of its own there, as in ml_dtypes, though not in a register. The formats
are described by ml_dtypes, so that references share nothing with the emulator's numerics.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa.dtypes import pack_codes, unpack_codes

Array = NDArray[Any]


@dataclass(frozen=True)
class DType:
    name: str
    kind: str  # f, i, u, b for untyped bits, or ? for bool
    numpy: np.dtype[Any]

    @cached_property
    def width(self) -> int:
        if self.is_float:
            return int(self.limits.bits)
        return 1 if self.kind == "?" else 8 * self.numpy.itemsize

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    @cached_property
    def bits(self) -> np.dtype[Any]:
        return np.dtype(f"u{self.numpy.itemsize}")

    @property
    def sign(self) -> int:
        return 1 << self.width - 1

    @cached_property
    def limits(self) -> Any:
        """Of a float: `nmant`, `minexp`, `max`, `smallest_normal` and so on."""
        return ml_dtypes.finfo(self.numpy)  # type: ignore[no-untyped-call]

    @property
    def is_ieee(self) -> bool:
        """Whether it is a float with infinities, and with NaNs that have payloads."""
        return self.name in ("f16", "bf16", "f32", "f64", "bf8")

    @property
    def is_scale(self) -> bool:
        """Whether it is a bare exponent, with no sign and no zero."""
        return self.name == "e8m0"

    @property
    def is_sub_byte(self) -> bool:
        return self.is_float and self.width < 8

    def codes(self, values: Array, whose: str) -> Array:
        """The bits of values or of raw bits, which must leave the rest of their byte clear."""
        bits = values.view(self.bits)
        if self.is_sub_byte and (most := int(bits.max(initial=0))) >> self.width:
            raise UsageError(f"{whose} gave the bits {most:#x}, and {self.name} has {self.width}")
        return bits

    def reals(self, bits: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return bits.view(self.numpy).astype(np.float64)

    def is_nan(self, bits: Array) -> Array:
        if not self.is_ieee:
            return np.isnan(self.reals(bits))
        infinity = self.sign - (1 << self.limits.nmant)
        above: Array = bits & self.sign - 1 > infinity
        return above

    def is_denormal(self, bits: Array) -> Array:
        magnitude = bits & self.sign - 1
        tiny: Array = (magnitude > 0) & (magnitude < 1 << self.limits.nmant)
        return tiny

    def ranks(self, bits: Array) -> Array:
        """Rising with the value, by one for each ULP. Both zeros have the same rank."""
        wide = bits.astype(np.uint64)
        if self.is_float and not self.is_scale:
            magnitude = wide & self.sign - 1
            return np.where(wide >= self.sign, self.sign - magnitude, self.sign + magnitude)
        return wide ^ self.sign if self.kind == "i" else wide


_FLOATS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "fp8": ml_dtypes.float8_e4m3fn,
    "bf8": ml_dtypes.float8_e5m2,
    "fp8fnuz": ml_dtypes.float8_e4m3fnuz,
    "bf8fnuz": ml_dtypes.float8_e5m2fnuz,
}
_MX_FLOATS = {
    "fp6": ml_dtypes.float6_e2m3fn,
    "bf6": ml_dtypes.float6_e3m2fn,
    "fp4": ml_dtypes.float4_e2m1fn,
    "e8m0": ml_dtypes.float8_e8m0fnu,
}
_SIZES = (1, 2, 4, 8)
TYPES = {
    dtype.name: dtype
    for dtype in (
        DType("bool", "?", np.dtype(bool)),
        *(DType(f"{kind}{8 * n}", kind, np.dtype(f"{kind}{n}")) for n in _SIZES for kind in "iu"),
        *(DType(name, "f", np.dtype(scalar)) for name, scalar in (_FLOATS | _MX_FLOATS).items()),
        *(DType(f"b{8 * n}", "b", np.dtype(f"u{n}")) for n in _SIZES),
    )
}
MX_DTYPES = tuple(_MX_FLOATS)
DTYPES = tuple(name for name, dtype in TYPES.items() if dtype.kind != "b" and name not in MX_DTYPES)
_ALIASES = {TYPES[name].numpy.name: name for name in DTYPES + MX_DTYPES}


def find_dtype(dtype: object) -> DType:
    """By our name for it, by NumPy's, or from a NumPy dtype or scalar type."""
    if isinstance(dtype, np.dtype) or (isinstance(dtype, type) and issubclass(dtype, np.generic)):
        dtype = np.dtype(dtype).name
    if not isinstance(dtype, str):
        raise UsageTypeError(f"a dtype must be a name such as 'f32', not {dtype!r}")
    name = dtype.strip().lower()
    if found := TYPES.get(_ALIASES.get(name, name)):
        return found
    raise UsageError(f"there is no dtype {dtype!r}", hint="there are " + comma(DTYPES + MX_DTYPES))


def casts(dtypes: Iterable[object] = DTYPES) -> tuple[str, ...]:
    """Every ordered pair of different dtypes, each written as `f32->i8`."""
    names = [find_dtype(dtype).name for dtype in dtypes]
    return tuple(f"{old}->{new}" for new in names for old in names if old != new)


@dataclass(frozen=True)
class Port:
    """An argument or a result. It is packed if it has a `count` of elements."""

    name: str
    dtype: DType
    count: int | None = None

    @classmethod
    def parse(cls, name: str, type: object) -> Port:
        element, _, count = type.strip().partition("x") if isinstance(type, str) else ("", "", "")
        if count in ("2", "3", "4", "6", "8", "16", "32"):
            return cls(name, find_dtype(element), int(count))
        return cls(name, find_dtype(type))

    @property
    def type(self) -> str:
        return f"{self.dtype.name}x{self.count}" if self.count else self.dtype.name

    @property
    def width(self) -> int:
        return self.dtype.width * (self.count or 1)

    @property
    def axis(self) -> tuple[int, ...]:
        return (self.count,) if self.count else ()

    def recast(self, bits: Array) -> Array:
        """The cases of another port of this width, as this one's."""
        return np.ascontiguousarray(bits).reshape(-1).view(self.dtype.bits).reshape(-1, *self.axis)

    def octets(self, bits: Array) -> Array:
        """The bytes that a register would hold, along the last axis."""
        elements = np.ascontiguousarray(bits if self.count else bits[..., None])
        if self.dtype.is_sub_byte:
            return pack_codes(elements.view(np.uint8), self.dtype.width)
        return elements.view(np.uint8)

    def from_octets(self, octets: Array) -> Array:
        """The inverse of `octets`. Any further bits are dropped."""
        if self.dtype.is_sub_byte:
            elements = unpack_codes(octets, self.dtype.width, self.count or 1)
        else:
            elements = np.ascontiguousarray(octets).view(self.dtype.bits)
        return elements[..., : self.count] if self.count else elements[..., 0]

    def value(self, bits: Array) -> Value:
        """Of one case."""
        data = self.octets(np.asarray(bits)).tobytes()
        return Value(self.name, self.type, int.from_bytes(data, "little"))


def repacked(bits: Array, old: Port, new: Port) -> Array:
    """Bits of one port, laid out so that another of its width can `recast` them."""
    if old.type == new.type or not (old.dtype.is_sub_byte or new.dtype.is_sub_byte):
        return bits
    return new.from_octets(old.octets(bits))


def described(ports: Iterable[Port]) -> str:
    return f"({', '.join(port.type for port in ports)})"


@dataclass(frozen=True)
class Value:
    """One argument or result of one case. The first element of a packed type is the lowest."""

    name: str
    type: str
    bits: int

    @property
    def value(self) -> Any:
        """A NumPy scalar, or an array of the elements of a packed type."""
        port = Port.parse(self.name, self.type)
        data = np.frombuffer(self.bits.to_bytes(-(-port.width // 8), "little"), np.uint8)
        return port.from_octets(data).view(port.dtype.numpy)[()]

    @property
    def hex(self) -> str:
        return f"0x{self.bits:0{-(-Port.parse(self.name, self.type).width // 4)}x}"

    @property
    def shown(self) -> str:
        return ", ".join(map(str, np.atleast_1d(self.value)))

    def __str__(self) -> str:
        return self.shown if self.type == "bool" else f"{self.hex} ({self.shown})"


def literal(value: Value) -> str:
    """Python for the raw bits."""
    port = Port.parse(value.name, value.type)
    if port.dtype.kind == "?":
        return str(bool(value.bits))
    if port.dtype.is_sub_byte:  # bytes could be taken for packed ones, and there are no NaNs
        return repr(value.value.astype(float).tolist())
    words = [f"{word:#x}" for word in np.atleast_1d(value.value).view(port.dtype.bits).tolist()]
    return f"np.{port.dtype.bits}({f'[{comma(words)}]' if port.count else words[0]})"


def comma(words: Iterable[str]) -> str:
    return ", ".join(words)
