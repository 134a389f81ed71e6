"""Instructions as Python calls, for people who generate code.

    from wavesim.builder import Label, s, v, s_cbranch_scc1, v_add_f32

Every mnemonic of gfx1100 is a function of this module; `Builder` has those of any target.
"""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from wavesim.errors import AssemblyError, UsageError, UsageTypeError
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import Instruction
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.toolchain.asm.instructions import build_instruction, find_forms
from wavesim.toolchain.asm.lexer import NAME
from wavesim.toolchain.asm.suggestions import explain_unknown

__all__ = [
    "Builder",
    "Label",
    "a",
    "dual",
    "exec_",
    "exec_hi",
    "exec_lo",
    "lit",
    "lit64",
    "m0",
    "null",
    "off",
    "s",
    "scc",
    "sext",
    "ttmp",
    "v",
    "vcc",
    "vcc_hi",
    "vcc_lo",
]


@dataclass(frozen=True, repr=False)
class _Operand:
    """A register, with the modifiers that `-` and `abs()` put on it."""

    name: str
    negated: bool = False
    absolute: bool = False

    @property
    def l(self) -> _Operand:  # noqa: E743
        """The low 16 bits."""
        return replace(self, name=f"{self.name}.l")

    @property
    def h(self) -> _Operand:
        """The high 16 bits."""
        return replace(self, name=f"{self.name}.h")

    def __neg__(self) -> _Operand:
        return replace(self, negated=not self.negated)

    def __abs__(self) -> _Operand:
        return replace(self, negated=False, absolute=True)

    def __repr__(self) -> str:
        return "-" * self.negated + (f"|{self.name}|" if self.absolute else self.name)


@dataclass(frozen=True)
class _RegisterFile:
    prefix: str
    __iter__ = None  # or Python would index it without end

    def __getitem__(self, key: int | slice) -> _Operand:
        """One register, or a range that includes its end as in assembly: v[2:3] is two."""
        if isinstance(key, Integral):
            return _Operand(f"{self.prefix}{key}" if key >= 0 else f"{self.prefix}[{key}]")
        match key:
            case slice(start=Integral(), stop=Integral(), step=None):
                return _Operand(f"{self.prefix}[{key.start}:{key.stop}]")
        raise UsageTypeError(f"{self.prefix}[...] takes a number or first:last, not {key!r}")


v, s, a, ttmp = map(_RegisterFile, ("v", "s", "a", "ttmp"))
vcc, vcc_lo, vcc_hi = map(_Operand, ("vcc", "vcc_lo", "vcc_hi"))
exec_, exec_lo, exec_hi = map(_Operand, ("exec", "exec_lo", "exec_hi"))
m0, null, scc, off = map(_Operand, ("m0", "null", "scc", "off"))


def sext(operand: _Operand) -> _Operand:
    """Sign-extend the part of a register that SDWA selects."""
    return _Operand(f"sext({_text(operand)})")


def lit(number: float) -> _Operand:
    """A literal, even where an inline constant would do."""
    return _Operand(f"lit({_text(number)})")


def lit64(number: float) -> _Operand:
    """A 64-bit literal, even where a shorter constant would do."""
    return _Operand(f"lit64({_text(number)})")


class Label(str):
    """A place in a program. Put it in the list to define it, and pass it to a branch to go there.

    Like a branch to it, it is a line of text: only `assemble` knows the distance between them.
    """

    def __new__(cls, name: str) -> Label:
        if not isinstance(name, str) or not re.fullmatch(NAME, name, re.ASCII):
            raise UsageError(f"{name!r} cannot be a label", hint="use letters, digits, _ and .")
        return super().__new__(cls, f"{name}:")

    def __getnewargs__(self) -> tuple[str]:
        return (self[:-1],)


@dataclass(frozen=True)
class _Half:
    """A v_dual_ operation, which is no instruction until `dual` pairs it."""

    text: str
    builder: Builder


def dual(first: _Half, second: _Half) -> Instruction:
    """A VOPD pair: `dual(v_dual_mov_b32(v[0], 0), v_dual_add_f32(v[1], v[2], v[3]))`."""
    if not (isinstance(first, _Half) and isinstance(second, _Half)):
        raise UsageTypeError("dual takes two v_dual_ operations")
    return build_instruction(f"{first.text} :: {second.text}", first.builder._tables)


class Builder:
    """The instructions of one target, as methods: `Builder(arch="gfx942").v_add_f32(...)`.

    Operands are positional, in assembly order. Modifiers are keywords: `offset=16`, `glc=True`,
    `op_sel=[1, 0]`, `mul=2`. A string stands for itself: `s_waitcnt("vmcnt(0)")`.
    """

    def __init__(self, *, arch: str = DEFAULT_ARCH, wave_size: int | None = None) -> None:
        self._tables = load_tables(find_target(arch), wave_size)

    def __getattr__(self, mnemonic: str) -> Callable[..., Any]:
        if mnemonic.startswith("_"):
            raise AttributeError(mnemonic)
        if not find_forms(mnemonic, self._tables):
            raise AttributeError("; ".join(filter(None, explain_unknown(mnemonic, self._tables))))

        def build(*operands: object, **modifiers: object) -> Instruction | _Half | str:
            words = [mnemonic, ", ".join(map(_text, operands)), *_modifier_words(modifiers)]
            text = " ".join(filter(None, words))
            if mnemonic.startswith("v_dual_"):
                return _Half(text, self)
            if any(isinstance(operand, Label) for operand in operands):
                return text
            return build_instruction(text, self._tables)

        build.__name__ = build.__qualname__ = mnemonic
        return build

    def __dir__(self) -> Iterable[str]:
        return self._tables.mnemonics

    def __repr__(self) -> str:
        return f"Builder(arch={self._tables.target.name!r}, wave_size={self._tables.wave_size})"


def _modifier_words(modifiers: dict[str, object]) -> Iterable[str]:
    for name, value in modifiers.items():
        if name in ("bound_ctrl", "fi") and isinstance(value, Integral):
            # On older targets the text bound_ctrl:0 sets the bit, which a caller cannot mean.
            yield f"{name}:{int(value)}" if value else ""
        elif value is True:
            yield name
        elif value is not False and value is not None:
            yield f"{name}:{_text(value)}"


def _text(value: object) -> str:
    if isinstance(value, Label):
        return f'"{value[:-1]}"'
    if isinstance(value, str | _Operand):
        return str(value)
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real):
        if not math.isfinite(value):
            bits = struct.unpack("<I", struct.pack("<f", value))[0]
            raise AssemblyError(
                f"assembly has no way to write {value}", hint=f"pass its bits, in f32 {bits:#x}"
            )
        return repr(float(value))
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_text, value))}]"
    raise UsageTypeError(f"{value!r} cannot be an operand", hint="use v[0], s[2:3] or a number")


def __getattr__(mnemonic: str) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(Builder(), mnemonic)
    globals()[mnemonic] = function
    return function


def __dir__() -> list[str]:
    return [*__all__, *dir(Builder())]
