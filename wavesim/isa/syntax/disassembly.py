"""Instructions as text in LLVM's syntax."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import SupportsBytes

from wavesim.errors import DecodeError, UsageTypeError
from wavesim.isa.encoding.decode import decode, find_forms
from wavesim.isa.encoding.forms import Form, Slot
from wavesim.isa.encoding.operand_codes import (
    INLINE_FLOAT_BITS,
    INVERSE_TWO_PI,
    WIDE_LITERAL,
    could_be_inline,
)
from wavesim.isa.encoding.tables import Tables, load_tables
from wavesim.isa.instruction import NULL, Inline, Instruction, Literal, Operand, Register, Special
from wavesim.isa.registers import name_of
from wavesim.isa.syntax.immediates import write_immediate
from wavesim.isa.syntax.spelling import write_modifier
from wavesim.isa.targets import DEFAULT_ARCH, Target, find_target
from wavesim.isa.vgpr_msbs import ListedModes, added_by_msbs


def disassemble(
    code: object, *, arch: str | None = None, wave_size: int | None = None, strict: bool = True
) -> str:
    """Machine code (bytes, an array or a program) as LLVM's syntax, one instruction a line.

    `arch` and `wave_size` default to a program's own, and otherwise to gfx1100 and its wave size.
    Bytes that are no instruction raise `DecodeError`; with `strict=False` they become `.long` and
    `.byte` lines.
    """
    if arch is None:
        arch = getattr(code, "arch", DEFAULT_ARCH)
    target = find_target(arch)
    if wave_size is None and getattr(code, "arch", None) == target.name:
        wave_size = getattr(code, "wave_size", None)
    lines = listing(_as_bytes(code), target, target.wave_size(wave_size), strict=strict)
    return "".join(f"{text}\n" for _, _, text in lines)


def _as_bytes(code: object) -> bytes:
    if isinstance(code, SupportsBytes):
        return bytes(code)
    try:
        return memoryview(code).tobytes()  # type: ignore[arg-type]
    except TypeError:
        raise UsageTypeError(
            f"code must be bytes, an array or a program, not {type(code).__name__}",
            hint="bytes.fromhex reads hex digits, and wavesim.assemble reads assembly text",
        ) from None


def listing(
    code: bytes, target: Target, wave_size: int, *, strict: bool = False
) -> Iterator[tuple[int, bytes, str]]:
    """The offset, bytes and text of each instruction, and of each word that is none."""
    offset, modes = 0, ListedModes(target)
    while offset < len(code):
        try:
            instruction = decode(code, offset, target, wave_size)
            mode = modes.at(offset, instruction)
            piece, text = instruction.code, format_instruction(instruction, target, mode)
        except DecodeError:
            if strict:
                raise
            piece = code[offset : offset + 4]
            whole = f".long 0x{piece[::-1].hex()}"
            text = whole if len(piece) == 4 else ".byte " + ", ".join(map(hex, piece))
        yield offset, piece, text
        offset += len(piece)


def format_instruction(instruction: Instruction, target: Target, mode: int = 0) -> str:
    """An instruction's text. A VGPR that `mode` moves past v255 has its real name in a comment."""
    word = int.from_bytes(instruction.code, "little")
    tables = load_tables(target, _wave_size(instruction, target))
    halves = filter(None, [instruction, instruction.partner])
    pairs = zip(halves, find_forms(word, tables), strict=True)
    return " :: ".join(_line(half, form, tables, mode) for half, form in pairs)


def _wave_size(instruction: Instruction, target: Target) -> int:
    """A wave size whose forms fit the instruction. Only matrix instructions' forms differ."""
    if instruction.encoding == "VOP3P":
        for wave_size in target.wave_sizes:
            forms = load_tables(target, wave_size).forms(instruction.mnemonic)
            types = [operand.type for operand in instruction.operands]
            if any([slot.type for slot in form.slots] == types for form in forms):
                return wave_size
    return target.wave_sizes[0]


def _line(instruction: Instruction, form: Form, tables: Tables, mode: int) -> str:
    values = instruction.modifiers
    operands = [
        _operand(operand, slot, tables, added_by_msbs(instruction, operand, mode))
        for operand, slot in zip(instruction.operands, form.slots, strict=True)
    ]
    shown = [m for m in form.modifiers if m.always or values.get(m.name, 0) != m.default]
    if form.format == "SMEM" and form.modifier("offset") and _offset_stands_alone(instruction):
        operands[-1] = hex(instruction.modifier("offset"))
        shown = [modifier for modifier in shown if modifier.name != "offset"]
    elif operands == ["0"] and form.slots[0].syntax == "optional":
        operands = []
    elif form.format == "EXP":
        operands[:2] = [" ".join(operands[:2])]
    elif listed := [n for n, slot in enumerate(form.slots) if slot.role[:-1].startswith("vaddr")]:
        addresses = slice(listed[0] - 1, listed[-1] + 1)
        operands[addresses] = [f"[{', '.join(operands[addresses])}]"]
    modifiers = [write_modifier(modifier, values, tables) for modifier in shown]
    return " ".join(filter(None, [form.mnemonic + form.suffix, ", ".join(operands), *modifiers]))


def _offset_stands_alone(instruction: Instruction) -> bool:
    register = instruction.operands[-1].value
    return register is None or (
        register == Register("s", NULL) and "offset" in instruction.modifiers
    )


def _operand(operand: Operand, slot: Slot, tables: Tables, added: int) -> str:
    value = operand.value
    if isinstance(value, Register):
        half = (".h" if value.half else ".l") if slot.true16 and value.file == "v" else ""
        text = tables.codes.register_name(value) + half
        if added:
            text += f" /*{name_of(replace(value, index=value.index + added))}{half}*/"
    elif isinstance(value, Inline):
        is_short = slot.count == 1 or operand.type.startswith("bf16")
        single = value.value == INVERSE_TWO_PI and is_short and operand.type != "b16"
        text = "0.15915494" if single else str(value.value)
        if isinstance(value.value, float) and "l" in slot.accepts and "f" not in slot.accepts:
            text = f"inline({text})"  # no assembler takes this; the number would become a literal
    elif isinstance(value, Literal):
        word = value.word
        text = _wide(word, operand.type) if value.wide else _literal(word, operand, slot)
    elif isinstance(value, Special):
        text = f"src_{value.name}"
    else:
        return "off" if value is None else write_immediate(slot, value, tables)
    if operand.abs:
        text = f"abs({text})" if text.startswith("lit") else f"|{text}|"
    if operand.neg:  # a minus before a number would be part of the number
        constant = isinstance(value, Inline | Literal) and not operand.abs
        text = f"neg({text})" if constant else f"-{text}"
    return f"sext({text})" if operand.sext else text


def _wide(word: int, type_: str) -> str:
    """A 64-bit literal is marked where its number alone would be encoded in another way."""
    if type_ == "f64":  # a number of 32 bits is a high half
        is_plain = word & 0xFFFFFFFF and 1 << 32 <= word < (1 << 64) - (1 << 31)
    else:
        is_plain = type_ == "b64" and 1 << 32 <= word < (1 << 64) - 16
    is_inline = word in INLINE_FLOAT_BITS["f64"]
    return hex(word) if is_plain and not is_inline else f"{WIDE_LITERAL}({word:#x})"


def _literal(word: int, operand: Operand, slot: Slot) -> str:
    if slot.syntax == "literal":
        return str(word) if word <= 64 and operand.type == "b32" else hex(word)
    text = hex(word)
    if operand.type == "f64" and (operand.neg or operand.abs):  # LLVM then reads only a float
        (number,) = struct.unpack("<d", struct.pack("<Q", word << 32))
        text = repr(number) if math.isfinite(number) else text
    elif operand.type in ("b16", "f16", "bf16") and word >= 0xFFFF8000:
        text = str(word - (1 << 32))
    would_widen = "L" in slot.accepts and operand.type != "f64" and word >> 31
    would_shrink = "i" in slot.accepts and could_be_inline(word, operand.type)
    return f"lit({text})" if would_widen or would_shrink else text
