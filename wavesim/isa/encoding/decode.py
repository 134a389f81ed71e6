"""Bytes to `Instruction` records, driven by the tables."""

from __future__ import annotations

from functools import lru_cache

from wavesim.errors import DecodeError
from wavesim.isa.encoding.forms import PAIRS, VGPR_CODE, Form, Slot
from wavesim.isa.encoding.images import is_template, specialise
from wavesim.isa.encoding.operand_codes import OperandCodes
from wavesim.isa.encoding.tables import Tables, load_tables
from wavesim.isa.instruction import VCC, Instruction, Literal, Operand, Register
from wavesim.isa.targets import Target

MAX_SIZE = 20  # bytes of the longest instruction

_KEPT_AT_ZERO = ("dpp_ctrl", "dpp8", "select")  # their presence says that there is DPP or SDWA
# By operand class. These stand in until what follows the instruction has been read.
_UNREAD: dict[str | None, Literal] = {"l": Literal(0), "L": Literal(0, wide=True)}


class _Invalid(Exception):
    """Why a word is no instruction."""


def decode(data: bytes, offset: int, target: Target, wave_size: int) -> Instruction:
    """The instruction that starts at `offset`. Raises DecodeError if there is none.

    As on the hardware, an operand field that the opcode does not use may hold anything.
    """
    tables = load_tables(target, wave_size)
    code = bytes(data[offset : offset + MAX_SIZE]) if offset >= 0 else b""
    try:
        return _decode(code, tables)
    except _Invalid as reason:
        words = (code[at : at + 4][::-1].hex() for at in range(0, min(len(code), 8), 4))
        raise DecodeError(
            f"these bytes are no {target.name} instruction: {reason}",
            offset=offset,
            pc=offset,
            location=hex(offset),
            instruction=" ".join(words) or None,
            hint="check the target and wave size, and that this is code and not data",
        ) from None


def find_forms(word: int, tables: Tables) -> tuple[Form, ...]:
    """The form of a decoded instruction's word, or the two of a VOPD pair."""
    format_ = tables.format_of(word)
    if format_ is None:
        raise _Invalid("no format starts with these bits")
    if second := PAIRS.get(format_.name):
        return _find_form(word, format_.name, tables), _find_form(word, second, tables)
    return (_find_form(word, format_.name, tables),)


def _decode(code: bytes, tables: Tables) -> Instruction:
    if len(code) < 4:
        raise _Invalid("the code ends here")
    word = int.from_bytes(code, "little")
    forms = find_forms(word, tables)
    size = forms[0].size
    halves = []
    literal_size = 0
    for form in forms:
        operands = [_operand(slot, word & slot.mask, tables.codes) for slot in form.slots]
        for position, operand in enumerate(operands):
            if type(unread := operand.value) is Literal:
                if literal_size not in (0, unread.size):
                    raise _Invalid(f"{form.mnemonic} cannot have literals of two sizes")
                literal_size = unread.size
                bits = int.from_bytes(code[size : size + literal_size], "little")
                literal = Literal(bits, unread.wide)
                operands[position] = Operand(
                    operand.role, operand.type, literal, operand.neg, operand.abs, operand.sext
                )
        halves.append((form, tuple(operands)))
    size += literal_size
    if size > len(code):
        raise _Invalid(f"the code ends inside a {forms[0].mnemonic} of {size} bytes")
    instruction = None
    for form, values in reversed(halves):
        modifiers = _modifiers(form, word)
        instruction = Instruction(
            form.mnemonic, form.encoding, values, code[:size], modifiers, instruction
        )
    assert instruction is not None
    return instruction


def _find_form(word: int, format_name: str, tables: Tables) -> Form:
    opcode = tables.formats[format_name].opcode.get(word)
    forms = tables.forms_at(format_name, opcode)
    for form in forms:
        if not (word ^ form.bits) & form.mask:
            return _image_form(form, word) if is_template(form) else form
    if not forms:
        where = f" in wave{tables.wave_size}" if format_name.startswith("VOPD") else ""
        raise _Invalid(f"{format_name} has no opcode {opcode}{where}")
    nearest = min(forms, key=lambda form: ((word ^ form.bits) & form.mask).bit_count())
    fields = tables.formats[format_name].fields_under((word ^ nearest.bits) & nearest.mask)
    raise _Invalid(f"{nearest.mnemonic} cannot have this value in {fields}")


def _image_form(template: Form, word: int) -> Form:
    try:
        form = specialise(template, _modifiers(template, word))
    except ValueError as error:
        raise _Invalid(error) from None
    if not form.matches(word):
        raise _Invalid(f"the length of {form.mnemonic} does not fit its addresses")
    return form


@lru_cache(maxsize=1 << 14)
def _operand(slot: Slot, bits: int, codes: OperandCodes) -> Operand:
    if slot.syntax != "code":
        unread = Literal(0, wide=slot.count == 2)
        fixed = {"vcc": Register("s", VCC, slot.count), "off": None, "literal": unread}
        return Operand(slot.role, slot.type, fixed.get(slot.syntax, slot.field.get(bits)))
    code, half = slot.field.get(bits), None
    if not code & VGPR_CODE:
        code &= 255  # the bit that makes registers AGPRs says nothing about a constant
    if slot.narrow:
        if not slot.half & slot.field.mask:
            half = int(bool(bits & slot.half))
        elif code & VGPR_CODE:
            code, half = code & ~128, code >> 7 & 1
        else:
            half = 0
    if refusal := codes.refusal(slot, code, decoding=True):
        raise _Invalid(refusal)
    value = _UNREAD.get(codes.class_of(code)) or codes.value(code, slot.count, half)
    flags = bool(bits & slot.neg), bool(bits & slot.abs), bool(bits & slot.sext)
    return Operand(slot.role, slot.type, value, *flags)


def _modifiers(form: Form, word: int) -> dict[str, int]:
    values = {}
    for modifier in form.modifiers:
        value = 0
        if word & modifier.field.mask or modifier.syntax in _KEPT_AT_ZERO:
            value = values[modifier.name] = modifier.get(word)
        if modifier.ranges and not modifier.allows(value):
            raise _Invalid(f"{form.mnemonic} cannot have {modifier.name} {value:#x}")
    return values
