"""Puts operands and modifiers into the bits of a form: the inverse of decoding."""

from __future__ import annotations

from wavesim.isa.encoding.forms import AGPR_CODE, OPERAND_CLASSES, VGPR_CODE, Form, Modifier, Slot
from wavesim.isa.encoding.tables import Tables
from wavesim.isa.instruction import VCC, Literal, Operand, Register

UNKNOWN = -1  # a literal that is filled in later, and so can be shared with no other


class Refusal(Exception):
    """A form cannot hold what it was given, although another form may."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        self.message, self.hint = message, hint


class Encoding:
    """One instruction while its bits are being filled in.

    Fields can overlap each other and the form's fixed bits, so a bit that was set once must agree
    with whatever is put there later.
    """

    def __init__(self, form: Form, tables: Tables) -> None:
        self.form, self.tables = form, tables
        self.word, self.settled = form.bits, form.mask
        self.literal: Literal | None = None

    def __bytes__(self) -> bytes:
        code, literal = self.word.to_bytes(self.form.size, "little"), self.literal
        return code + max(literal.word, 0).to_bytes(literal.size, "little") if literal else code

    def put_operand(self, slot: Slot, operand: Operand) -> None:
        value = operand.value
        if slot.syntax == "off":
            if value is not None:
                raise Refusal("expected off")
        elif value is None:
            is_base = slot.role == "saddr" and self.form.format == "GLOBAL"
            hint = "with off, the address is a pair of VGPRs" if is_base else None
            raise Refusal(f"{slot.role} cannot be off here", hint)
        elif slot.syntax == "vcc":
            if value != Register("s", VCC, slot.count):
                raise Refusal(f"expected {'vcc' if slot.count == 2 else 'vcc_lo'}")
        elif isinstance(value, int):
            if not slot.field.holds(value):
                raise Refusal(f"{value} does not fit in {slot.role}")
            self._settle(slot.field.mask, slot.field.put(0, value), slot.role)
        else:
            if slot.syntax == "code":
                self._put_code(slot, operand)
            elif not isinstance(value, Literal):
                raise Refusal("expected a number")
            if isinstance(value, Literal):
                self._put_literal(value)
        for name, wanted, bit in (
            ("neg", operand.neg, slot.neg),
            ("abs", operand.abs, slot.abs),
            ("sext", operand.sext, slot.sext),
        ):
            if wanted and (not bit or slot.unspoken):
                raise Refusal(f"this operand cannot have {name}")
            if wanted:
                self._settle(bit, bit, name)

    def put_modifier(self, modifier: Modifier, value: int) -> None:
        if not modifier.allows(value):
            raise Refusal(f"{modifier.name} cannot be {value}{_valid_values(modifier)}")
        self._settle(modifier.field.mask, modifier.field.put(0, value), modifier.name)

    def put_default(self, modifier: Modifier) -> None:
        """Fill in a modifier that was left out, wherever the operands have not spoken for it."""
        field = modifier.field
        bits = field.put(0, modifier.default)
        if (bits ^ self.word) & field.mask & self.form.mask:
            raise Refusal(f"with these operands the instruction needs {modifier.name}")
        free = field.mask & ~self.settled
        self.word = self.word & ~free | bits & free

    def join(self, second: Encoding) -> None:
        """Add the second half of a VOPD pair."""
        if (self.word ^ second.word) & self.settled & second.settled:
            # The second destination's lowest bit is not stored: it is the opposite of the first's.
            raise Refusal("the destinations of a pair must be one even and one odd register")
        self.word |= second.word
        if second.literal is not None:
            self._put_literal(second.literal)

    def _put_code(self, slot: Slot, operand: Operand) -> None:
        value, codes = operand.value, self.tables.codes
        assert value is not None and not isinstance(value, int)
        code = codes.code(value)
        if code is None:
            raise Refusal(f"{self.tables.target.name} has no such operand")
        if refusal := codes.refusal(slot, code):
            raise Refusal(refusal)
        mask = slot.field.mask
        if not code & VGPR_CODE:  # the bit that makes registers AGPRs says nothing about a constant
            mask &= ~(slot.field.put(0, AGPR_CODE) ^ slot.field.put(0, VGPR_CODE))
        if isinstance(value, Register):
            if value.count != slot.count and codes.class_of(code) != "n":
                raise self._wrong_count(slot, value)
            if value.half is not None:
                if not (slot.half or slot.true16) or value.file != "v":
                    raise Refusal("this operand cannot have .l or .h")
                if value.half and not slot.half:
                    raise Refusal("this operand cannot have .h")
                self._settle(slot.half, slot.half * value.half, slot.role)
            if value.file == "v" and slot.half & mask:
                if value.index > 127:
                    raise Refusal("a 16-bit operand must be in v0 to v127 in this encoding")
                mask &= ~slot.half
        if not slot.field.holds(code):
            letter = codes.class_of(code) or "s"
            raise Refusal(f"{slot.role} cannot be {OPERAND_CLASSES[letter]} with this number")
        self._settle(mask, slot.field.put(0, code) & mask, slot.role)

    def _wrong_count(self, slot: Slot, register: Register) -> Refusal:
        wanted = f"{slot.role} must be {slot.count} register{'s' * (slot.count > 1)}"
        if slot.type == "mask" and 32 * register.count in self.tables.target.wave_sizes:
            hint = f"if the code is for wave{32 * register.count}, pass that wave_size"
            return Refusal(f"{wanted} in wave{self.tables.wave_size}, not {register.count}", hint)
        return Refusal(f"{wanted}, not {register.count}")

    def _put_literal(self, literal: Literal) -> None:
        if self.literal and (self.literal != literal or literal.word == UNKNOWN):
            raise Refusal(
                "an instruction can have only one literal", "move one constant to a register first"
            )
        self.literal = literal

    def _settle(self, mask: int, bits: int, name: str) -> None:
        if (self.word ^ bits) & mask & self.settled:
            raise Refusal(f"{name} does not go with the other operands")
        self.word = self.word & ~mask | bits
        self.settled |= mask


def _valid_values(modifier: Modifier) -> str:
    most = modifier.field.values
    if modifier.signed:
        return f": it goes from {~(most >> 1)} to {most >> 1}"
    return f": it goes from 0 to {most}" if not modifier.ranges and not most & most + 1 else ""
