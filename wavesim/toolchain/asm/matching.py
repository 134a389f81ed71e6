"""Reads the operands and modifiers of a line into one form's bits, or says why they do not fit."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from wavesim.isa.encoding.encode import UNKNOWN, Encoding, Refusal
from wavesim.isa.encoding.forms import Form, Slot
from wavesim.isa.encoding.images import is_template, specialise
from wavesim.isa.encoding.tables import Tables
from wavesim.isa.instruction import NULL, Inline, Literal, Operand, Register
from wavesim.toolchain.asm.constants import Way, constant, takes_wide
from wavesim.toolchain.asm.expressions import Scope, parse_expression
from wavesim.toolchain.asm.lexer import Tokens
from wavesim.toolchain.asm.modifiers import SPLIT_FORMAT, Item, ModifierReader
from wavesim.toolchain.asm.operands import OperandReader, Written, joined
from wavesim.toolchain.asm.sections import fits
from wavesim.toolchain.asm.values import Pending, Place, Value, resolve

_IMAGE_FORMATS = ("MIMG", "VIMAGE", "VSAMPLE")
_REQUIRED = {
    "dpp_ctrl": "a lane pattern, such as row_shl:1 or quad_perm:[1,0,3,2]",
    "dpp8": "a lane pattern, such as dpp8:[7,6,5,4,3,2,1,0]",
    "dim": "a dimension, such as dim:SQ_RSRC_IMG_2D",
}


class Mismatch(Exception):
    """A refusal at a token. Of several forms, the one that got furthest explains the error."""

    def __init__(self, refusal: Refusal, at: int) -> None:
        self.refusal, self.at = refusal, at


@dataclass
class Match:
    encoding: Encoding
    given: dict[str, str] = field(default_factory=dict)  # how each modifier was written
    branch: Value | None = None  # a branch's target, where it is a label
    literal: Value | None = None  # the literal, where it depends on a label or a later symbol


class Matcher:
    def __init__(self, tokens: Tokens, scope: Scope, tables: Tables) -> None:
        self.tokens, self.scope, self.tables = tokens, scope, tables
        self.operands = OperandReader(tokens, scope, tables)
        self.modifiers = ModifierReader(tokens, scope, tables)
        self.listed = b""  # the line's bytes in a listing, if it is to have their size
        self._at = 0  # the token that a refusal is about
        self._addresses: list[Written] = []  # what is left of an image's address list

    def match(self, form: Form, start: int, skip_vcc: bool = False) -> Match:
        """Read from a token to the end of the instruction, or of its VOPD half."""
        tokens = self.tokens
        self._addresses.clear()
        try:
            if is_template(form):
                form = self._image_form(form, start)
            tokens.index = start
            match, items = Match(Encoding(form, self.tables)), dict[str, Item]()
            for slot in form.slots:
                while form.format == "MTBUF" and tokens.peek(1) == ":" and slot.role == "soffset":
                    self.modifiers.take(items)  # the format's older place
                if self._addresses:
                    self._put_address(match, slot)
                elif not (skip_vcc and slot.syntax == "vcc"):
                    self._at = tokens.index
                    self._read_slot(match, slot)
                    tokens.accept(",")
            self._read_modifiers(match, items)
        except Refusal as refusal:
            raise Mismatch(refusal, self._at) from None
        return match

    def _take_modifiers(self, form: Form, items: dict[str, Item]) -> None:
        while self.tokens.peek() not in ("", "::"):
            self._at = self.tokens.index
            if self.operands.is_register() and not self.modifiers.is_next(form):  # a16 is both
                raise Refusal("too many operands")
            self.modifiers.take(items)

    def _read_modifiers(self, match: Match, items: dict[str, Item]) -> None:
        encoding, given = match.encoding, match.given
        self._take_modifiers(encoding.form, items)
        for key, item in items.items():
            self._at = item.at
            if self.modifiers.denies_other_form(encoding.form, key, items):
                continue
            modifier, value = self.modifiers.value(encoding.form, key, items)
            earlier = given.setdefault(modifier.name, key)
            if earlier != key and {earlier, key} != set(SPLIT_FORMAT):
                raise Refusal(f"{key} cannot go with {earlier}")
            encoding.put_modifier(modifier, value)
        self._at = self.tokens.index
        for modifier in encoding.form.modifiers:
            if modifier.name in given:
                continue
            if modifier.name in _REQUIRED:
                raise Refusal(f"{encoding.form.mnemonic} needs {_REQUIRED[modifier.name]}")
            encoding.put_default(modifier)

    def _image_form(self, template: Form, start: int) -> Form:
        """An image instruction's modifiers decide what its operands are, so they are read first."""
        tokens, items, values = self.tokens, dict[str, Item](), {}
        tokens.index = start
        while tokens.peek() and not self.modifiers.is_next(template):
            self._at = tokens.index
            self.operands.operand()
            tokens.accept(",")
        self._take_modifiers(template, items)
        for key, item in items.items():
            self._at = item.at
            modifier, values[modifier.name] = self.modifiers.value(template, key, items)
        self._at = start
        if "dim" not in values and template.modifier("dim"):
            raise Refusal(f"{template.mnemonic} needs {_REQUIRED['dim']}")
        try:
            return specialise(template, values)
        except ValueError as error:
            raise Refusal(str(error)) from None

    def _read_slot(self, match: Match, slot: Slot) -> None:
        form, tokens = match.encoding.form, self.tokens
        is_scalar_offset = slot.role == "soffset" and form.format == "SMEM"
        if tokens.peek() in ("", "::") or self.modifiers.is_next(form):
            if is_scalar_offset:
                self._put_scalar_offset(match, slot, 0)
            elif slot.syntax != "optional":
                count = len(form.slots)
                raise Refusal(f"too few operands: {form.mnemonic} takes {count}", _usage(form))
        elif slot.syntax == "branch":
            self._read_branch(match, slot)
        elif slot.syntax not in ("code", "vcc", "off", "literal"):
            value = self.modifiers.immediate(slot)
            match.encoding.put_operand(slot, Operand(slot.role, slot.type, value))
        else:
            written = self.operands.operand()
            if (
                is_scalar_offset
                and isinstance(written.value, int)
                and written == Written(written.value)
            ):
                self._put_scalar_offset(match, slot, written.value)
            elif slot.role == "vaddr" and form.format in _IMAGE_FORMATS:
                self._start_addresses(match, slot, written)
            else:
                match.encoding.put_operand(slot, self._operand(match, slot, written))

    def _put_scalar_offset(self, match: Match, slot: Slot, offset: int) -> None:
        """A scalar load's last operand can be a number, which stands for null and an offset."""
        modifier = match.encoding.form.modifier("offset")
        if modifier is None:
            raise Refusal("expected a register")
        nothing = None if slot.syntax == "off" else Register("s", NULL)
        match.encoding.put_operand(slot, Operand(slot.role, slot.type, nothing))
        if offset:
            match.encoding.put_modifier(modifier, offset)
            match.given["offset"] = "a number for soffset"

    def _start_addresses(self, match: Match, slot: Slot, written: Written) -> None:
        """An image's addresses are one range, or a list with an entry for each address slot."""
        entries = written.value if isinstance(written.value, tuple) else (written.value,)
        count = sum(each.role.startswith("vaddr") for each in match.encoding.form.slots)
        if len(entries) != count:
            raise Refusal(
                f"expected a list of {count} addresses" if count > 1 else "expected a range"
            )
        self._addresses += [replace(written, value=entry) for entry in entries]
        self._put_address(match, slot)

    def _put_address(self, match: Match, slot: Slot) -> None:
        written = self._addresses.pop(0)
        padded = 16 if slot.count > 12 else 8 if 4 < slot.count < 8 else None  # LLVM's older sizes
        if isinstance(written.value, Register) and written.value.count == padded:
            written.value = replace(written.value, count=slot.count)
        match.encoding.put_operand(slot, self._operand(match, slot, written))

    def _read_branch(self, match: Match, slot: Slot) -> None:
        target = parse_expression(self.tokens, self.scope)
        if not isinstance(target, int):
            match.branch, target = target, 0
        if not fits(target, 16):
            raise Refusal("a branch's offset must fit in 16 bits")
        match.encoding.put_operand(slot, Operand(slot.role, slot.type, target & 0xFFFF))

    def _operand(self, match: Match, slot: Slot, written: Written) -> Operand:
        value, flags = written.value, (written.neg, written.abs, written.sext)
        if isinstance(value, int | float):
            return self._constant(match, slot, value, written)
        if isinstance(value, Place | Pending):
            if "l" not in slot.accepts and not takes_wide(slot) and slot.syntax != "literal":
                raise _no_symbol_here(slot, value)
            match.literal = value
            return Operand(slot.role, slot.type, Literal(UNKNOWN, takes_wide(slot)), *flags)
        if isinstance(value, tuple) and (value := joined(value)) is None:
            raise Refusal("the registers of this list must follow one another")
        return Operand(slot.role, slot.type, value, *flags)

    def _constant(self, match: Match, slot: Slot, number: float, written: Written) -> Operand:
        form, signs, neg, absolute = match.encoding.form, {}, written.neg, written.abs
        if form.suffix == "_e32":  # no modifier bits, so the number itself changes
            signs, neg, absolute = {"neg": neg, "abs": absolute}, False, False
        # LLVM types the sources of s_cmp_*_f16 as integers, so bits such as 0x3c00 stay a literal.
        is_bits = form.format == "SOPC" and slot.type == "f16" and isinstance(number, int)
        way = written.way
        if way is Way.SHORTEST and (slot.syntax == "literal" or (is_bits and number > 64)):
            way = Way.LITERAL
        value = constant(number, slot, way, **signs)
        is_long = isinstance(value, Literal) and isinstance(number, int) and not fits(number, 32)
        if is_long and not self.tables.codes.wide_literals:  # not even as a double's bits
            raise Refusal(f"{number:#x} does not fit in a 32-bit literal")
        if (tail := self.listed[form.size :]) and "l" in slot.accepts:
            listed = Literal(int.from_bytes(tail, "little"), wide=len(tail) == 8)
            forced = constant(number, slot, Way.LITERAL, **signs)
            value = listed if _means(forced, listed, slot) else value
        return Operand(slot.role, slot.type, value, neg, absolute, written.sext)


def _means(written: Inline | Literal, listed: Literal, slot: Slot) -> bool:
    """Whether a listing prints the literal in its bytes as the number that was written."""
    shift = 32 * (listed.wide and slot.type == "f64")
    return written == listed or (
        isinstance(written, Literal) and written.word << shift == listed.word
    )


def _no_symbol_here(slot: Slot, value: Value) -> Refusal:
    value = resolve(value)
    if isinstance(value, Pending) and value.arguments:
        return Refusal(f"{slot.role} cannot depend on a symbol that is not defined so far")
    if isinstance(value, Pending):
        return Refusal(f"'{value.name}' is neither a register nor a symbol defined so far")
    return Refusal(f"{slot.role} cannot be an address")


def _usage(form: Form) -> str:
    return f"write {form.mnemonic} " + ", ".join(slot.role for slot in form.slots)
