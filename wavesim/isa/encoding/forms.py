"""The model of an encoding table: where an instruction's bits sit, for decoding and encoding alike.

An instruction is one little-endian integer, its *word*. A `Form` is one way to encode an opcode.
Whatever changes the operand list (DPP, `off`, `offen`, an atomic that returns) is another form.
Each record prints as the text that it is parsed from.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

# Operand codes: the hardware's 9-bit source code, with bit 9 for accumulation registers.
WIDE_LITERAL_CODE, LITERAL_CODE, VGPR_CODE, AGPR_CODE = 254, 255, 256, 768

# The format of the first half of a pair, and that of the second.
PAIRS = {"VOPDX": "VOPDY", "VOPD3X": "VOPD3Y"}
_ENCODINGS = dict.fromkeys([*PAIRS, *PAIRS.values()], "VOPD")
_ENCODINGS |= {"VOP3PX": "VOP3P", "VOP3PX16": "VOP3P"}

# The letters of `Slot.accepts`.
OPERAND_CLASSES = {
    "v": "a VGPR",
    "a": "an accumulation register",
    "o": "a vector register range that starts at an odd register",
    "s": "an SGPR",
    "t": "a trap temporary",
    "c": "vcc",
    "m": "m0",
    "e": "exec",
    "E": "exec_hi",
    "n": "null",
    "F": "flat_scratch",
    "X": "xnack_mask",
    "i": "an inline integer",
    "f": "an inline float",
    "l": "a literal",
    "L": "a 64-bit literal",
    "x": "scc",
    "z": "vccz or execz",
    "p": "an aperture",
    "b": "src_flat_scratch_base_lo",
    "B": "src_flat_scratch_base_hi",
    "w": "src_pops_exiting_wave_id",
    "d": "lds_direct",
}


def other_half(format_name: str) -> str:
    """The format that one of `PAIRS` goes with."""
    return PAIRS.get(format_name) or next(x for x, y in PAIRS.items() if y == format_name)


class Field:
    """A number whose bits are spread over a word.

    `40:32` is a run of bits. `7:0+15@9^256` puts bit 15 at bit 9 of the number, then flips bit 8.
    """

    __slots__ = ("flip", "mask", "runs", "values")

    def __init__(self, runs: tuple[tuple[int, int, int], ...] = (), flip: int = 0) -> None:
        self.runs = runs  # (lowest bit in the word, mask at bit 0, lowest bit in the number)
        self.flip = flip
        self.mask = sum(ones << low for low, ones, _ in runs)  # its bits in the word
        self.values = sum(ones << at for _, ones, at in runs)  # the number's bits that can vary

    def get(self, word: int) -> int:
        value = 0
        for low, ones, at in self.runs:
            value |= (word >> low & ones) << at
        return value ^ self.flip

    def holds(self, value: int) -> bool:
        return (value ^ self.flip) & ~self.values == 0

    def put(self, word: int, value: int) -> int:
        """The word with this field replaced. Bits that the field cannot hold are dropped."""
        word &= ~self.mask
        for low, ones, at in self.runs:
            word |= ((value ^ self.flip) >> at & ones) << low
        return word

    def __str__(self) -> str:
        parts, expected = [], 0
        for low, ones, at in self.runs:
            width = ones.bit_length()
            bits = f"{low + width - 1}:{low}" if width > 1 else str(low)
            parts.append(bits if at == expected else f"{bits}@{at}")
            expected = at + width
        return "+".join(parts) + (f"^{self.flip}" if self.flip else "")

    def __repr__(self) -> str:
        return f"Field({str(self)!r})"


@cache
def parse_field(text: str) -> Field:
    text, _, flip = text.partition("^")
    runs, at = [], 0
    for part in text.split("+") if text else ():
        bits, _, place = part.partition("@")
        high, _, low = bits.partition(":")
        width = int(high) - int(low or high) + 1
        at = int(place) if place else at
        runs.append((int(low or high), (1 << width) - 1, at))
        at += width
    return Field(tuple(runs), int(flip or 0))


@cache
def type_bits(name: str) -> int:
    """The width of an operand type other than `mask`: 32 for `f32` and for `f16x2`."""
    element, _, lanes = name.lstrip("bf").partition("x")
    return int(element) * int(lanes or 1)


@dataclass(slots=True, eq=False)
class Slot:
    """The place of one operand. Roles and types are those of `Operand`.

    `syntax` says what the field holds:
    - `code`: an operand code of one of the classes in `accepts`;
    - `vcc`, `off`: there is no field, and the text always has this word;
    - `literal`: there is no field, and the value is the `count` words after the instruction;
    - anything else is a plain number, which `immediates.py` writes and reads.

    `neg`, `abs`, `sext` and `half` are masks of one bit of the word, or 0 where the operand has no
    such thing. A `half` inside `field` is bit 7 of a VGPR's number, so it leaves only v0 to v127.
    Operands may share a bit (one bit makes them all AGPRs), and `half` may be a bit of `op_sel`.
    """

    role: str
    type: str
    count: int  # registers
    syntax: str
    field: Field
    accepts: str = ""
    tolerates: str = ""  # more classes that decode, because the hardware has them, but LLVM has not
    neg: int = 0
    abs: int = 0
    sext: int = 0
    half: int = 0
    true16: bool = False  # a VGPR is written with .l or .h
    narrow: bool = False  # it is half of a register: the low one unless `half` says otherwise
    unspoken: bool = False  # the hardware has its neg and abs, but assembly text cannot set them
    mask: int = 0  # all of its bits

    def __str__(self) -> str:
        classes = "/".join(filter(None, [self.accepts, self.tolerates]))
        kind = f"[{classes}]" if self.syntax == "code" else self.syntax
        flags = {"neg": self.neg, "abs": self.abs, "sext": self.sext, "half": self.half}
        options = [f"{name}={bit.bit_length() - 1}" for name, bit in flags.items() if bit]
        options += ["true16"] * self.true16 + ["narrow"] * self.narrow
        options += ["unspoken"] * self.unspoken
        return ",".join([self.role, self.type, kind, str(self.field), *options])


def parse_slot(text: str, wave_size: int) -> Slot:
    role, type_, kind, bits, *options = text.split(",")
    count = wave_size // 32 if type_ == "mask" else (type_bits(type_) + 31) // 32
    syntax, classes = ("code", kind[1:-1]) if kind[0] == "[" else (kind, "")
    accepts, _, tolerates = classes.partition("/")
    slot = Slot(role, type_, count, syntax, parse_field(bits), accepts, tolerates)
    for option in options:
        name, _, bit = option.partition("=")
        setattr(slot, name, 1 << int(bit) if bit else True)
    slot.mask = slot.field.mask | slot.neg | slot.abs | slot.sext | slot.half
    return slot


@dataclass(slots=True, eq=False)
class Modifier:
    """A named number after the operands. `spelling.py` writes and reads it, by its `syntax`.

    Where its field lies under the form's `mask`, the form demands that value (`offen`, `glc`).
    """

    name: str
    syntax: str
    field: Field
    default: int = 0  # when the text leaves it out
    always: bool = False  # LLVM prints it even at its default
    signed: bool = False
    unspoken: bool = False  # the hardware has it, but assembly text cannot set it
    entries: tuple[int, ...] = ()  # of a list such as op_sel:[0,1,1]: the bit behind each entry
    ranges: tuple[tuple[int, int], ...] = ()  # the valid values, inclusive, if not all are

    def get(self, word: int) -> int:
        value = self.field.get(word)
        if self.signed and value > self.field.values >> 1:
            value -= self.field.values + 1
        return value

    def allows(self, value: int) -> bool:
        if self.signed:
            return ~(self.field.values >> 1) <= value <= self.field.values >> 1
        if self.ranges:
            return any(low <= value <= high for low, high in self.ranges)
        return self.field.holds(value)

    def __str__(self) -> str:
        options = [f"default={self.default}"] if self.default else []
        options += ["always"] * self.always + ["signed"] * self.signed
        options += ["unspoken"] * self.unspoken
        if self.entries:
            options.append("entries=" + "/".join(map(str, self.entries)))
        if self.ranges:
            options.append("ranges=" + "/".join(f"{low}-{high}" for low, high in self.ranges))
        return ",".join([self.name, self.syntax, str(self.field), *options])


@cache
def parse_modifier(text: str) -> Modifier:
    name, syntax, bits, *options = text.split(",")
    modifier = Modifier(name, syntax, parse_field(bits))
    for option in options:
        key, _, value = option.partition("=")
        if key == "entries":
            modifier.entries = tuple(map(int, value.split("/")))
        elif key == "ranges":
            pairs = (span.split("-") for span in value.split("/"))
            modifier.ranges = tuple((int(low), int(high)) for low, high in pairs)
        else:
            setattr(modifier, key, int(value) if value else True)
    return modifier


@dataclass(slots=True, eq=False)
class Format:
    """One of the manual's microcode formats. Its words have `bits` under `mask`."""

    name: str
    mask: int
    bits: int
    opcode: Field
    fields: str  # every field by name, as `name=bits name=bits`; for messages and checks

    def fields_under(self, mask: int) -> str:
        """The names of the fields that a mask touches, for a message."""
        pairs = (pair.split("=") for pair in self.fields.split())
        names = [name.upper() for name, bits in pairs if parse_field(bits).mask & mask]
        return " and ".join(names) or f"bit {mask.bit_length() - 1}"


@dataclass(slots=True, eq=False)
class Form:
    """One encoding of one opcode.

    To encode, start from `bits` and put each slot and modifier; the result is this form if
    `matches`. A literal follows the `size` bytes. Bits that neither `mask` nor any slot or modifier
    covers mean nothing to the hardware. The halves of a VOPD pair are forms of two formats in
    `PAIRS`, and the pair is their words or-ed together.

    `facts` are numbers that `constraints` and `images` need, such as `bus`, the most scalar values
    that the sources may read. A form with the fact `wave` exists only at that wave size.
    """

    mnemonic: str
    format: str
    opcode: int
    suffix: str  # what LLVM prints after the mnemonic: "", _e32, _e64, _dpp, _e64_dpp or _sdwa
    size: int
    mask: int
    bits: int
    slots: tuple[Slot, ...]  # in assembly order
    modifiers: tuple[Modifier, ...]  # in the order that LLVM prints
    facts: Mapping[str, int] = field(default_factory=dict)

    @property
    def encoding(self) -> str:
        """The format as `Instruction.encoding` names it."""
        return _ENCODINGS.get(self.format, self.format)

    def matches(self, word: int) -> bool:
        return (word ^ self.bits) & self.mask == 0

    def modifier(self, name: str) -> Modifier | None:
        return next((modifier for modifier in self.modifiers if modifier.name == name), None)
