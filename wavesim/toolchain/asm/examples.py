"""One instruction for tools that may be given a mnemonic with no operands."""

from __future__ import annotations

from contextlib import suppress

from wavesim.errors import AssemblyError, UsageError
from wavesim.isa.encoding.decode import decode
from wavesim.isa.encoding.encode import Encoding
from wavesim.isa.encoding.forms import PAIRS, Form, Slot, other_half
from wavesim.isa.encoding.images import is_template, specialise
from wavesim.isa.encoding.tables import Tables, load_tables
from wavesim.isa.instruction import M0, NULL, VCC, Inline, Instruction, Literal, Operand, Register
from wavesim.isa.targets import Target
from wavesim.toolchain.asm.instructions import find_forms
from wavesim.toolchain.asm.program import assemble
from wavesim.toolchain.asm.suggestions import explain_unknown

_LAST_DIM = 7


def one_instruction(source: str | Instruction, target: Target, wave_size: int) -> Instruction:
    """The instruction of a whole line, or an example of a bare mnemonic."""
    if isinstance(source, str) and len(source.split()) == 1:
        return example_instruction(source.strip().lower(), target, wave_size)
    lines = source if isinstance(source, str) else [source]
    found = list(assemble(lines, arch=target.name, wave_size=wave_size).instructions.values())
    if len(found) != 1:
        hint = "run a program on a wavesim.Wave"
        raise UsageError(f"this takes one instruction, not {len(found)}", hint=hint)
    return found[0]


def example_instruction(mnemonic: str, target: Target, wave_size: int | None = None) -> Instruction:
    """The mnemonic with other registers for each operand, and no modifiers that it can do without.

    Operands are VGPRs where they can be. Without a suffix the encoding is the 64-bit one, whose
    masks are operands of their own. Immediates are 0. A v_dual_ operation is paired with a move.
    """
    tables = load_tables(target, wave_size)
    forms = find_forms(mnemonic.strip(), tables)
    if not forms:
        message, hint = explain_unknown(mnemonic, tables)
        raise AssemblyError(message, hint=hint)
    plain = [form for form in forms if form.suffix == "_e64"] or forms
    form, free = plain[0], {"v": 0, "a": 0, "s": 0}
    encoding = _fill(form, tables, free)
    if form.format.startswith("VOPD"):
        other = other_half(form.format)
        move = next(f for f in find_forms("v_dual_mov_b32", tables) if f.format == other)
        encoding = _pair(encoding, move, tables)
    return decode(bytes(encoding), 0, target, tables.wave_size)


def _fill(form: Form, tables: Tables, free: dict[str, int]) -> Encoding:
    needed = {m.name: m.ranges[0][0] for m in form.modifiers if not m.allows(m.default)}
    if is_template(form):
        form = _image_form(form, needed)
    encoding, scalars = Encoding(form, tables), 0
    for slot in form.slots:
        value: Register | Literal | int | None
        if slot.syntax == "code":
            value = _next_register(slot, free)
            scalars += value.file == "s" and slot.role.startswith("src")
            if value.file == "s" and scalars > form.facts.get("bus", scalars):
                value = Register("s", M0)  # which does not count as a scalar value
            if form.format in PAIRS.values() and slot.role == "vdst":
                value = Register("v", 255)  # its parity is the opposite of the first half's
        else:
            zero = Literal(0, wide=slot.count == 2)
            fixed = {"vcc": Register("s", VCC, slot.count), "off": None, "literal": zero}
            value = fixed.get(slot.syntax, 0)
        encoding.put_operand(slot, Operand(slot.role, slot.type, value))
    for modifier in form.modifiers:
        if modifier.name in needed:
            encoding.put_modifier(modifier, needed[modifier.name])
        elif not modifier.field.mask & form.mask:
            encoding.put_default(modifier)
    return encoding


def _image_form(template: Form, modifiers: dict[str, int]) -> Form:
    """The form for the first dimension that an image instruction takes, added to `modifiers`."""
    for dim in range(_LAST_DIM):
        with suppress(ValueError):
            return specialise(template, modifiers)
        modifiers["dim"] = dim + 1
    return specialise(template, modifiers)


def _next_register(slot: Slot, free: dict[str, int]) -> Register:
    file = next((letter for letter in "vas" if letter in slot.accepts), None)
    if file is None:
        return Register("s", NULL if "n" in slot.accepts else M0, slot.count)
    step = min(slot.count, 2) if file != "s" or slot.count <= 2 else 4
    index = free[file] + -free[file] % step
    free[file] = index + slot.count
    return Register(file, index, slot.count)


def _pair(encoding: Encoding, move: Form, tables: Tables) -> Encoding:
    other = Encoding(move, tables)
    result, source = move.slots
    other.put_operand(result, Operand("vdst", "b32", Register("v", 253 + (move.format in PAIRS))))
    other.put_operand(source, Operand("src0", "b32", Inline(0)))
    encoding.join(other)
    return encoding
