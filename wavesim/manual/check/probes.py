"""The instructions with which a mnemonic is tried."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from random import Random

from wavesim.isa.encoding.decode import decode
from wavesim.isa.encoding.encode import Encoding, Refusal
from wavesim.isa.encoding.forms import PAIRS, Form, Slot, other_half
from wavesim.isa.encoding.tables import Tables
from wavesim.isa.instruction import M0, NULL, VCC, Instruction, Literal, Operand, Register

# Far enough apart for the widest operands, and in the banks that VOPD needs.
_VECTOR_HOMES = {"vdst": 8, "src0": 40, "src1": 72, "src2": 104, "src3": 136, "src4": 138}
_SCALAR_HOMES = {"vdst": 8, "sdst": 12, "src0": 24, "src1": 32, "src2": 40}
_CONSTANTS = (1, 0x8000, 0x7FFF, 0xFFFFFFFF, 0, 0x3F80_3C00, 0x7F80_7C00, 0xC2F6_E979)
# These mean the same to every instruction, and are applied outside its pseudocode.
_GENERAL = ("clamp", "omod", "dst_sel", "dst_unused")
_VARIANTS = 12


def probes(mnemonic: str, tables: Tables, vary_modifiers: bool = False) -> Iterator[Instruction]:
    """Its shortest form, with each of a few constants if it has one, and then with modifiers."""
    forms = [form for form in tables.forms(mnemonic) if "dpp" not in form.suffix]
    if not forms:
        return
    constant = any(slot.syntax not in ("code", "vcc") for slot in forms[0].slots)
    for number in _CONSTANTS if constant else _CONSTANTS[:1]:
        yield _instruction(forms[0], tables, number, {})
    random, seen = Random(mnemonic), set()
    for form in forms * _VARIANTS * vary_modifiers:
        free = [modifier for modifier in form.modifiers if modifier.name not in _GENERAL]
        values = {m.name: random.getrandbits(32) & m.field.values for m in free}
        try:
            instruction = _instruction(form, tables, 1, values)
        except Refusal:  # a reserved value
            continue
        if any(values.values()) and instruction.code not in seen:
            seen.add(instruction.code)
            yield instruction


def _instruction(
    form: Form, tables: Tables, constant: int, modifiers: Mapping[str, int]
) -> Instruction:
    encoding = Encoding(form, tables)
    for slot in form.slots:
        encoding.put_operand(slot, Operand(slot.role, slot.type, _operand(slot, form, constant)))
    for modifier in form.modifiers:
        if modifier.name in modifiers:
            encoding.put_modifier(modifier, modifiers[modifier.name])
        else:
            encoding.put_default(modifier)
    if form.encoding == "VOPD":
        encoding.join(_other_half(form, tables))
    return decode(bytes(encoding), 0, tables.target, tables.wave_size)


def _operand(slot: Slot, form: Form, constant: int) -> Register | Literal | int:
    if slot.syntax == "vcc":
        return Register("s", VCC, slot.count)
    if slot.syntax == "literal":
        return Literal(
            constant & (0xFFFF if slot.type.endswith("16") else 0xFFFFFFFF), slot.count == 2
        )
    if slot.syntax != "code":
        return constant & slot.field.values
    for file in "va":
        if file in slot.accepts:
            return Register(
                file, _VECTOR_HOMES[slot.role] + (form.format in PAIRS.values()), slot.count
            )
    if (form.mnemonic, slot.role, form.facts.get("bus")) == ("v_writelane_b32", "src1", 1):
        return Register("s", M0)  # the value takes the constant bus, and only M0 does without
    index = _SCALAR_HOMES[slot.role] if "s" in slot.accepts else M0 if "m" in slot.accepts else NULL
    return Register("s", index, slot.count)


def _other_half(form: Form, tables: Tables) -> Encoding:
    """A move, to go with one half of a VOPD pair."""
    other = next(f for f in tables.forms("v_dual_mov_b32") if f.format == other_half(form.format))
    encoding = Encoding(other, tables)
    for slot in other.slots:
        register = Register("v", 2 + (other.format in PAIRS.values()))
        encoding.put_operand(slot, Operand(slot.role, slot.type, register))
    return encoding
