"""Operand codes: the registers and constants that the numbers in operand fields stand for."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from functools import cached_property

from wavesim.isa.encoding.forms import (
    AGPR_CODE,
    LITERAL_CODE,
    OPERAND_CLASSES,
    VGPR_CODE,
    WIDE_LITERAL_CODE,
    Slot,
)
from wavesim.isa.instruction import EXEC, M0, NULL, TTMP, Inline, Literal, Register, Special
from wavesim.isa.registers import name_of

Value = Register | Inline | Literal | Special

INVERSE_TWO_PI = 0.15915494309189532
INVERSE_TWO_PI_F64 = 0x3FC45F306DC9C882  # its bits in hardware: one below the nearest double
INLINE_FLOATS = dict(enumerate([0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, INVERSE_TWO_PI], 240))
INLINE_INTEGERS = dict(enumerate([*range(65), *range(-1, -17, -1)], 128))

# The class of each named code. A name stands for one register, or for the pair it starts.
_REGISTER_CLASSES = {
    "flat_scratch_lo": "F",
    "flat_scratch_hi": "F",
    "xnack_mask_lo": "X",
    "xnack_mask_hi": "X",
    "vcc_lo": "c",
    "vcc_hi": "c",
    "null": "n",
    "m0": "m",
    "exec_lo": "e",
    "exec_hi": "E",
}
_SPECIAL_CLASSES = {
    "shared_base": "p",
    "shared_limit": "p",
    "private_base": "p",
    "private_limit": "p",
    "flat_scratch_base_lo": "b",
    "flat_scratch_base_hi": "B",
    "pops_exiting_wave_id": "w",
    "vccz": "z",
    "execz": "z",
    "scc": "x",
    "lds_direct": "d",
}
WIDE_LITERAL = "lit64"  # the name of the code for one, where there is such a code
_MOVED = {"m0": M0, "null": NULL}  # generations disagree on these two codes


class OperandCodes:
    """One generation's operand codes. `names` has those that LLVM writes as a word."""

    def __init__(self, names: dict[int, str], vgpr_count: int) -> None:
        self.names = names
        self.vgpr_count = vgpr_count  # a range starts below v256, but can run on to this
        self.wide_literals = names.get(WIDE_LITERAL_CODE) == WIDE_LITERAL
        self._specials = {
            code: name.removeprefix("src_")
            for code, name in names.items()
            if code > EXEC + 1 and name != WIDE_LITERAL
        }
        named = {code: name for code, name in names.items() if code <= EXEC + 1}
        self._indices = {code: _MOVED.get(name, code) for code, name in named.items()}
        self._register_names = {self._indices[code]: name for code, name in named.items()}
        self.sgpr_count = min(named)
        self.classes = {  # the letter in OPERAND_CLASSES of each valid code below 256
            **dict.fromkeys(range(self.sgpr_count), "s"),
            **dict.fromkeys(range(TTMP, TTMP + 16), "t"),
            **{code: _REGISTER_CLASSES[name] for code, name in named.items()},
            **dict.fromkeys(INLINE_INTEGERS, "i"),
            **dict.fromkeys(INLINE_FLOATS, "f"),
            **{code: _SPECIAL_CLASSES[name] for code, name in self._specials.items()},
            LITERAL_CODE: "l",
            **({WIDE_LITERAL_CODE: "L"} if self.wide_literals else {}),
        }

    @cached_property
    def by_class(self) -> dict[str, list[int]]:
        codes: dict[str, list[int]] = {}
        for code, letter in self.classes.items():
            codes.setdefault(letter, []).append(code)
        return codes

    def value(self, code: int, count: int, half: int | None = None) -> Register | Inline | Special:
        """What a valid code other than the literal's stands for."""
        if code & VGPR_CODE:
            return Register("a" if code >= AGPR_CODE else "v", code & 255, count, half)
        if code < 128:
            return Register("s", self._indices.get(code, code), count, half)
        if code in self._specials:
            return Special(self._specials[code])
        return Inline(INLINE_FLOATS[code] if code in INLINE_FLOATS else INLINE_INTEGERS[code])

    def code(self, value: Value) -> int | None:
        """The code of a value, or None if this generation has none. Halves play no part."""
        if isinstance(value, Literal):
            return WIDE_LITERAL_CODE if value.wide else LITERAL_CODE
        if isinstance(value, Special):
            return _key_of(self._specials, value.name)
        if isinstance(value, Inline):
            floating = isinstance(value.value, float)
            return _key_of(INLINE_FLOATS if floating else INLINE_INTEGERS, value.value)
        if value.file != "s":
            first = AGPR_CODE if value.file == "a" else VGPR_CODE
            return first + value.index if 0 <= value.index < 256 else None
        if value.index in (NULL, M0):
            return _key_of(self._indices, value.index)
        return value.index if 0 <= value.index < 128 else None

    def class_of(self, code: int) -> str | None:
        if code & VGPR_CODE:
            return "a" if code >= AGPR_CODE else "v"
        return self.classes.get(code)

    def refusal(self, slot: Slot, code: int, *, decoding: bool = False) -> str | None:
        """Why a slot cannot take the operand that starts at a code, or None if it can."""
        letter = self.class_of(code)
        if letter is None:
            return f"{slot.role} has the reserved operand code {code}"
        if letter not in slot.accepts and not (decoding and letter in slot.tolerates):
            return f"{slot.role} cannot be {OPERAND_CLASSES[letter]}"
        if slot.count == 1 or letter in "niflL" or code in self._specials:
            return None
        if letter == "m":
            return f"{slot.role} is {slot.count} registers, so it cannot be m0"
        if letter in "va":
            if (code & 255) + slot.count > self.vgpr_count:
                return f"{slot.role} runs past the last register"
            step = 1 if "o" in slot.accepts else 2
        else:
            end = {"s": self.sgpr_count, "t": TTMP + 16}.get(letter, code + 2)
            if code + slot.count > end:
                return f"{slot.role} runs past the last register"
            step = 2 if slot.count == 2 else 4
        return f"{slot.role} must start at a multiple of {step}" if code % step else None

    def register_name(self, register: Register) -> str:
        """A register or a range of them as LLVM writes it, without .l or .h."""
        if register.file == "s" and register.index in self._register_names:
            name = self._register_names[register.index]
            return name.removesuffix("_lo") if register.count > 1 else name
        return name_of(register)

    def named_values(self) -> dict[str, Register | Special]:
        """Every operand that is written as a word: vcc, vcc_lo, m0, src_scc, scc, ..."""
        values: dict[str, Register | Special] = {}
        for index, name in self._register_names.items():
            values[name] = Register("s", index)
            if name.endswith("_lo"):
                values[name.removesuffix("_lo")] = Register("s", index, 2)
        for name in self._specials.values():
            values[name] = values[f"src_{name}"] = Special(name)
        return values


def _key_of(mapping: Mapping[int, object], value: object) -> int | None:
    return next((key for key, each in mapping.items() if each == value), None)


def _float_bits(letter: str, inverse_two_pi: int) -> tuple[int, ...]:
    packed = (struct.pack(f"<{letter}", value) for value in list(INLINE_FLOATS.values())[:-1])
    return (*(int.from_bytes(each, "little") for each in packed), inverse_two_pi)


# The bits of the inline floats at each width, in the order of their codes.
INLINE_FLOAT_BITS = {
    "f16": _float_bits("e", 0x3118),
    "bf16": tuple(bits >> 16 for bits in _float_bits("f", 0x3E22F983)),
    "f32": _float_bits("f", 0x3E22F983),
    "f64": _float_bits("d", INVERSE_TWO_PI_F64),
}


def could_be_inline(word: int, type_: str) -> bool:
    """Whether an assembler would turn this literal's value into an inline constant."""
    element, _, lanes = type_.partition("x")
    if element in ("f64", "b64"):
        return word <= 64 or (element == "f64" and word << 32 in INLINE_FLOAT_BITS["f64"])
    if word <= 64 or word >= 0xFFFFFFF0:
        return True
    if element in ("f16", "bf16"):
        low = word & 0xFFFF if word >= 0xFFFF8000 and not lanes else word
        return low in INLINE_FLOAT_BITS[element] or (not lanes and 0xFFF0 <= low <= 0xFFFF)
    return word in INLINE_FLOAT_BITS["f32"]
