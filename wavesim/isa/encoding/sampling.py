"""Random valid instructions, for property tests and for comparing with other tools."""

from __future__ import annotations

import struct
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from wavesim.errors import DecodeError, UsageError
from wavesim.isa.encoding.constraints import violation
from wavesim.isa.encoding.decode import decode
from wavesim.isa.encoding.forms import (
    AGPR_CODE,
    LITERAL_CODE,
    PAIRS,
    VGPR_CODE,
    Form,
    Modifier,
    Slot,
    other_half,
)
from wavesim.isa.encoding.images import is_template, specialise
from wavesim.isa.encoding.tables import Tables
from wavesim.isa.instruction import Instruction, Literal

_ATTEMPTS = 500
_WEIGHTS = {"v": 10, "a": 6, "s": 5, "i": 2, "f": 2, "l": 3, "L": 3}  # the other classes weigh 0.5
_EDGE_LITERALS = (0, 1, 64, 65, 0x3C00, 0x3F80, 0x7FFF, 0xFFF0, 0xFFFF, 0x3F800000, 0x3FF00000)


@dataclass
class Sampler:
    """Draws instructions of one target that its assembler would accept.

    `classes` keeps operands to those letters of `forms.OPERAND_CLASSES` where a slot takes any of
    them, and `registers` keeps SGPRs and VGPRs below that number where the operand fits.
    """

    tables: Tables
    random: Random
    classes: str | None = None
    registers: int = 256

    def instruction(self, mnemonic: str | None = None) -> Instruction:
        """Any form of a mnemonic, by default of any mnemonic."""
        forms = self.tables.forms(mnemonic) if mnemonic else ()
        while not forms and mnemonic is None:
            forms = self.tables.forms(self.random.choice(self.tables.mnemonics))
        if not forms:
            raise UsageError(f"{self.tables.target.name} has no {mnemonic} at this wave size")
        return self.of_form(self.random.choice(forms))

    def of_form(self, form: Form) -> Instruction:
        """An instruction in this form. One half of a VOPD pair gets a random other half."""
        tables = self.tables
        for _ in range(_ATTEMPTS):
            with suppress(DecodeError, ValueError):
                instruction = decode(self.candidate(form), 0, tables.target, tables.wave_size)
                if _literal_fits(instruction) and violation(instruction, tables) is None:
                    return instruction
        raise UsageError(f"no {form.mnemonic} can be made of these operand classes and registers")

    def candidate(self, form: Form) -> bytes:
        """Bytes whose fields are each valid, though perhaps not together; then a literal."""
        word, size = self._fill(form)
        if form.encoding == "VOPD":
            other = other_half(form.format)
            opcodes = max(self.tables.formats[other].opcode.values, 31)
            partners: tuple[Form, ...] = ()
            while not partners:
                partners = self.tables.forms_at(other, self.random.randint(0, opcodes))
            words = word, self._fill(partners[0])[0]
            x, y = words if form.format in PAIRS else reversed(words)
            # In VOPD, the parity of Y's destination is not stored, but follows from X's.
            word = x | y & ~(1 << 56)
        literals = [self._literal() for _ in range(1 + self.tables.codes.wide_literals)]
        return word.to_bytes(size, "little") + struct.pack(f"<{len(literals)}I", *literals)

    def _fill(self, form: Form) -> tuple[int, int]:
        values = {modifier.name: self._modifier(modifier, form) for modifier in form.modifiers}
        form = specialise(form, values) if is_template(form) else form
        word = form.bits
        for modifier in form.modifiers:
            word = modifier.field.put(word, values[modifier.name])
        for slot in form.slots:
            word = self._put_operand(word, slot)
        return word, form.size

    def _modifier(self, modifier: Modifier, form: Form) -> int:
        if modifier.unspoken:
            return modifier.default
        if modifier.ranges and (modifier.always or self.random.random() < 0.6):
            value = self.random.randint(*self.random.choice(modifier.ranges))
        elif modifier.always or self.random.random() < 0.4:
            value = self._number(modifier.field.values)
        else:
            value = modifier.default
        word = modifier.field.put(0, value)
        return modifier.field.get(word & ~form.mask | form.bits & form.mask)

    def _number(self, mask: int) -> int:
        """Bits under a mask: any, few or all."""
        bits = self.random.getrandbits(32)
        return self.random.choice((bits, bits, bits >> self.random.randrange(24, 32), -1)) & mask

    def _put_operand(self, word: int, slot: Slot) -> int:
        if slot.syntax != "code":
            return slot.field.put(word, self._immediate(slot))
        word = slot.field.put(word, self._code(slot))
        for bit in () if slot.unspoken else (slot.neg, slot.abs, slot.sext):
            word |= bit if self.random.random() < 0.25 else 0
        return word

    def _immediate(self, slot: Slot) -> int:
        named = list(self.tables.symbols(slot.syntax))
        if slot.syntax in ("waitcnt", "depctr") and self.random.random() < 0.7:
            value = 0
            for field in self.tables.counters(slot.syntax).values():
                value = field.put(value, self._number(field.values))
            return value
        if named and (slot.syntax == "target" or self.random.random() < 0.7):
            return self.random.choice(named) | (
                self._number(0xFFC0) if slot.syntax == "hwreg" else 0
            )
        count = {"attr": 33 * 4, "interp_slot": 3, "gpr_idx": 16}.get(slot.syntax)
        return self.random.randrange(count) if count else self._number(slot.field.values)

    def _code(self, slot: Slot) -> int:
        letters = slot.accepts.replace("o", "")
        letters = "".join(each for each in letters if each in (self.classes or letters)) or letters
        (letter,) = self.random.choices(letters, [_WEIGHTS.get(each, 0.5) for each in letters])
        if letter in "va":
            last = max(self.registers - slot.count, 0)
            index = self.random.randint(0, last)
            if slot.count > 1 and "o" not in slot.accepts:
                index &= ~1
            return index + (VGPR_CODE if letter == "v" else AGPR_CODE)
        codes = self.tables.codes
        valid = codes.by_class[letter]
        if slot.count > 1:
            valid = [code for code in valid if not codes.refusal(slot, code)]
        low = [code for code in valid if letter == "s" and code + slot.count <= self.registers]
        return self.random.choice(low or valid or [LITERAL_CODE])

    def _literal(self) -> int:
        bits = self.random.getrandbits(32)
        edge = self.random.choice(_EDGE_LITERALS)
        return self.random.choice(
            (bits, bits, bits & 0xFFFF, bits & 0xFFFF, edge, -edge & 0xFFFFFFFF)
        )


def _literal_fits(instruction: Instruction) -> bool:
    """Whether text can say the literal: it has 16 bits where the operand has, and is no f64 NaN."""
    for operand in instruction.operands:
        if isinstance(operand.value, Literal) and not operand.value.wide:
            word = operand.value.word
            if operand.type in ("b16", "f16", "bf16") and word > 0xFFFF:
                return False
            has_sign = operand.neg or operand.abs
            if operand.type == "f64" and has_sign and word >> 20 & 0x7FF == 0x7FF:
                return False
    return True
