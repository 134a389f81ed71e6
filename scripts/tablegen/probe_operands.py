"""Finds what each operand of a form accepts, its type, and the limits on operands together."""

from __future__ import annotations

from dataclasses import replace

from scripts.tablegen.llvm import Probe
from scripts.tablegen.probe import SGPR, Draft, changed_operands
from scripts.tablegen.text import replace_operand
from wavesim.isa.encoding.forms import (
    AGPR_CODE,
    OPERAND_CLASSES,
    VGPR_CODE,
    Field,
    Slot,
)

_LITERAL_WORDS = {"l": 1, "L": 2}


def _for_scalars(draft: Draft) -> int:
    """The example, fit for scalar sources: some packed f32 opcodes read only their low halves."""
    high = draft.modifiers.get("op_sel_hi")
    return high.field.put(draft.word, 0) if high and "low_scalars" in draft.facts else draft.word


def find_low_scalars(draft: Draft) -> Probe[None]:
    high = draft.modifiers.get("op_sel_hi")
    if high and draft.line.mnemonic.startswith("v_pk_") and draft.slots[1].count == 2:
        word = draft.slots[1].field.put(draft.word, SGPR)
        words = [word, high.field.put(word, 0)]
        both, low = yield from draft.check([draft.code(each) for each in words])
        if low and not both:
            draft.facts["low_scalars"] = 1


def find_accepted(draft: Draft) -> Probe[None]:
    word = _for_scalars(draft)
    trials = [
        (position, letter, code)
        for position, slot in enumerate(draft.slots)
        if slot.syntax == "code"
        for letter, code in _samples(draft, slot).items()
    ]
    codes = [
        draft.code(draft.slots[n].field.put(word, code), _LITERAL_WORDS.get(letter, 0))
        for n, letter, code in trials
    ]
    lines = yield from draft.show(codes)
    for number, ((position, letter, _), line) in enumerate(zip(trials, lines, strict=True)):
        if line and letter == "f":  # LLVM reads a 16-bit integer operand's 1.0, but prints 0x3c00
            text = replace_operand(line, position, "1.0", draft.layout.format)
            lines[number] = replace(line, text=text)
    lines = yield from draft.confirm(codes, lines)
    for (position, letter, _), line in zip(trials, lines, strict=True):
        if line and len(line.operands) == len(draft.slots) and line.operands[position] != "off":
            draft.slots[position].accepts += letter
    for slot in draft.slots:
        # LLVM lets sources that are no registers through wherever a register class has them.
        is_scalar_source = slot.role != "sdst" and "s" in slot.accepts
        letters = set(slot.accepts) - set("" if is_scalar_source else "xzpwbB")
        slot.accepts = "".join(letter for letter in OPERAND_CLASSES if letter in letters)


def _samples(draft: Draft, slot: Slot) -> dict[str, int]:
    """A code of each class that the field can hold."""
    samples: dict[str, int] = {}
    for code, letter in sorted(draft.machine.codes.classes.items()):
        samples.setdefault(letter, code)
    current = slot.field.get(draft.word)
    index = current & 255 if current & VGPR_CODE else 128
    samples |= {"s": current if current < 100 else SGPR, "i": 129, "f": 242}
    samples |= {"v": VGPR_CODE + index, "a": AGPR_CODE + index}
    if not draft.layout.rules.vop3_literals and draft.layout.size > 4:
        del samples["l"]  # there is none, and one can crash LLVM
    if slot.count > 1:
        samples["o"] = (
            (current if current & VGPR_CODE else samples["v"])
            + 33 * (slot.role != "src2")
            + (slot.role == "src2")
        )
        del samples["m"], samples["E"]
    return {letter: code for letter, code in samples.items() if slot.field.holds(code)}


def find_limits(draft: Draft) -> Probe[None]:
    """How many different scalar values the sources may read, and whether they may overlap vdst."""
    if not draft.layout.format.startswith("VOP"):
        return
    scalar = [slot for slot in draft.slots if slot.role.startswith("src") and "s" in slot.accepts]
    words, word = [], _for_scalars(draft)
    for number, slot in enumerate(sorted(scalar, key=lambda slot: "v" in slot.accepts)):
        word = slot.field.put(word, SGPR + 4 * number)
        words.append(word)
    lines = yield from draft.check([draft.code(word) for word in words])
    if not all(lines):
        draft.facts["bus"] = lines.index(None)
    vectors = (slot for slot in draft.slots if "v" in slot.accepts or "a" in slot.accepts)
    registers = {slot.role: slot for slot in vectors if slot.count > 2}
    if "vdst" in registers and "src2" in registers:
        shifted = registers["src2"].field.put(
            draft.word, registers["vdst"].field.get(draft.word) + 2
        )
        if not all((yield from draft.check([draft.code(shifted)]))):
            draft.facts["whole_overlap"] = 1


def find_immediates(draft: Draft) -> Probe[None]:
    """Name the syntax of each operand that is a plain number, from how LLVM prints it."""
    for position, slot in enumerate(draft.slots):
        if slot.syntax == "number" and draft.layout.format == "SMEM":  # some use part of the field
            ((start, ones, _),) = slot.field.runs
            bits = range(start, start + ones.bit_length())
            lines = yield from draft.check([draft.code(draft.word | 1 << bit) for bit in bits])
            slot.field = Field(((start, (1 << sum(map(bool, lines))) - 1, 0),))
        if slot.syntax == "number":
            words = [slot.field.put(draft.word, value) for value in (1, slot.field.values)]
            lines = yield from draft.show([draft.code(word) for word in words])
            low, high = (
                line.operands[position] if changed_operands(draft.line, line) and line else ""
                for line in lines
            )
            slot.syntax = _immediate_syntax(draft, slot, low, high)
            slot.type = "b16" if slot.field.values <= 0xFFFF else "b32"


def _immediate_syntax(draft: Draft, slot: Slot, low: str, high: str) -> str:
    starts = {
        "hwreg": "hwreg", "sendmsg": "sendmsg", "vmcnt": "waitcnt", "depctr": "depctr",
        "instid": "delay_alu", "gpr_idx": "gpr_idx", "UC_VERSION": "version", "attr": "attr",
        "mrt": "target", "p20": "interp_slot",
    }  # fmt: skip
    for start, syntax in starts.items():
        if low.startswith(start) or draft.line.operands[draft.slots.index(slot)].startswith(start):
            return syntax
    if draft.line.mnemonic == "s_endpgm":
        return "optional"
    if draft.line.mnemonic.startswith("s_cmpk") and draft.line.mnemonic.endswith("u32"):
        return "unsigned"
    if slot.role == "offset":
        return "signed" if high.startswith("-") else "unsigned"
    if high.isdigit() and slot.role == "simm16":
        return "branch"
    return "hex" if low.startswith("0x") else "number"
