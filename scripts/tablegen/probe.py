"""Finds the forms of one opcode by asking llvm-mc what each field and each bit does.

A word counts as valid if LLVM prints it and assembles that text to the same word.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

from scripts.tablegen.layouts import Layout
from scripts.tablegen.llvm import Llvm, Probe, Questions
from scripts.tablegen.text import Line, parse_line, parse_register
from wavesim.isa.encoding.forms import (
    AGPR_CODE,
    VGPR_CODE,
    WIDE_LITERAL_CODE,
    Field,
    Modifier,
    Slot,
    parse_field,
)
from wavesim.isa.encoding.operand_codes import WIDE_LITERAL, OperandCodes

LITERAL = 0x1234  # fits every operand type, and is no inline constant
WIDE = LITERAL << 32 | LITERAL  # and what only a 64-bit literal can hold
SGPR = 16  # aligned for every width
# Far enough apart for the widest operands, and low enough for a 16-bit operand's 7-bit field.
_VGPRS = {
    "src3": 4,
    "vdst": 0,
    "src0": 32,
    "src1": 64,
    "src2": 96,
    "vaddr": 32,
    "vdata": 64,
    "vdata1": 96,
}
_SEEDED = re.compile(r" (op_sel|op_sel_hi):\S+| matrix_b_reuse")  # what a seed's bits may print as
_FILES = {"s": 0, "v": VGPR_CODE, "a": AGPR_CODE}


@dataclass(frozen=True)
class Machine:
    arch: str
    wave_sizes: tuple[int, ...]
    codes: OperandCodes

    @staticmethod
    def of(arch: str, wave_sizes: tuple[int, ...]) -> Machine:
        names = _named_codes(Llvm(arch, wave_sizes[0]))
        return Machine(arch, wave_sizes, OperandCodes(names, 256))

    @property
    def llvm(self) -> Llvm:
        return Llvm(self.arch, self.wave_sizes[0])


def _named_codes(llvm: Llvm) -> dict[int, str]:
    """The source operand codes that are written as a word, from how a v_mov_b32 prints them."""
    codes = [*range(100, 108), *range(124, 128), *range(230, 240), *range(251, 255)]
    words = [(0x7E000200 | code).to_bytes(4, "little") for code in codes]
    texts = [text or "?" for text in llvm.disassemble(words)]
    (wide,) = llvm.assemble([f"s_mov_b64 s[0:1], {WIDE:#x}"])
    return {
        code: text.rpartition(" ")[2]
        for code, word, text, back in zip(codes, words, texts, llvm.assemble(texts), strict=True)
        if back == word and not text.endswith(f" s{code}")
    } | ({WIDE_LITERAL_CODE: WIDE_LITERAL} if wide else {})


@dataclass
class Draft:
    """A form while it is being found. `word` is a valid example of it, printed as `line`."""

    machine: Machine
    layout: Layout
    opcode: int
    fixed: int  # the bits that select this form
    word: int
    line: Line
    slots: list[Slot] = field(default_factory=list)
    modifiers: dict[str, Modifier] = field(default_factory=dict)
    ignored: int = 0
    facts: dict[str, int] = field(default_factory=dict)

    def code(self, word: int, literals: int = 0) -> bytes:
        """A word, then as many words of a literal as are asked for or as the form always has."""
        always = (slot.count for slot in self.slots if slot.syntax == "literal")
        return _with_literal(self.layout, word, max([literals, *always]))

    def put_modifier(self, name: str, where: Field, value: int) -> int:
        """The example with a modifier changed. Some hints have names only at device scope."""
        scope = self.layout.enumerations.get("scope") if name.startswith("th") else None
        return where.put(scope.put(self.word, 2) if scope else self.word, value)

    def show(self, codes: Sequence[bytes], wave_size: int = 0) -> Probe[list[Line | None]]:
        """How LLVM prints each of them, or None if not as this opcode."""
        texts = yield Questions(codes, wave_size or self.machine.wave_sizes[0])
        lines = [parse_line(text, self.layout.format) for text in texts]
        same = self.line.mnemonic, self.line.suffix
        return [line if line and (line.mnemonic, line.suffix) == same else None for line in lines]

    def assemble(self, texts: Sequence[str]) -> Probe[list[bytes | None]]:
        return (yield Questions(texts, self.machine.wave_sizes[0]))

    def confirm(
        self, codes: Sequence[bytes], lines: Sequence[Line | None]
    ) -> Probe[list[Line | None]]:
        """Those of the lines that assemble to their bytes."""
        texts = [line.text for line in lines if line and line.valid]
        back = dict(zip(texts, (yield from self.assemble(texts)), strict=True))
        pairs = zip(codes, lines, strict=True)
        return [line if line and back.get(line.text) == code else None for code, line in pairs]

    def check(self, codes: Sequence[bytes]) -> Probe[list[Line | None]]:
        return (yield from self.confirm(codes, (yield from self.show(codes))))


def _with_literal(layout: Layout, word: int, literals: int | None = None) -> bytes:
    """By default with the longest literal that there can be."""
    literals = 1 + layout.rules.wide_literals if literals is None else literals
    return word.to_bytes(layout.size, "little") + LITERAL.to_bytes(4, "little") * literals


def find_variants(machine: Machine, layout: Layout, opcode: int) -> Probe[list[Draft]]:
    """A draft for each choice of the selecting bits that gives another operand list."""
    start = layout.opcode.put(layout.bits, opcode)
    picks = list(product(*layout.choices))
    seen: dict[tuple[tuple[int, int], ...], tuple[int, Line]] = {}
    for seed in layout.seeds:
        words = [start | seed | sum(bits for _, bits in pick) for pick in picks]
        codes = [_with_literal(layout, word) for word in words]
        texts = yield Questions(codes, machine.wave_sizes[0])
        for pick, word, text in zip(picks, words, texts, strict=True):
            line = parse_line(text, layout.format)
            if line and layout.extension == "DPP16" and "dpp_ctrl" not in line.modifiers:
                continue  # the seed has a control that this target lacks
            if line and layout.size == 16 and "_ld_scale" in line.mnemonic:
                continue  # LLVM read only the first half
            if line and (line.suffix in ("_dpp", "_e64_dpp", "_sdwa")) == bool(layout.extension):
                seen[pick] = word, line
        if seen:
            break
    for index, choice in enumerate(layout.choices):
        if _makes_no_difference(seen, index, choice):
            free = ((0, 0),)
            seen = {
                (*p[:index], *free, *p[index + 1 :]): v
                for p, v in seen.items()
                if p[index] == choice[0]
            }
    fixed = layout.mask | layout.opcode.mask
    return [
        Draft(machine, layout, opcode, fixed | sum(mask for mask, _ in pick), word, line)
        for pick, (word, line) in seen.items()
    ]


def _makes_no_difference(
    seen: dict[tuple[tuple[int, int], ...], tuple[int, Line]],
    index: int,
    choice: Sequence[tuple[int, int]],
) -> bool:
    for pick, (_, line) in seen.items():
        for option in choice:
            other = seen.get((*pick[:index], option, *pick[index + 1 :]))
            if other is None or (other[1].mnemonic, other[1].operands) != (
                line.mnemonic,
                line.operands,
            ):
                return False
            if {"lds", "compr"} & (line.modifiers.keys() ^ other[1].modifiers.keys()):
                return False
    return True


def find_slots(draft: Draft) -> Probe[None]:
    """Which field is which operand, and how it counts registers: mark each and see what changes."""
    candidates = _candidates(draft)
    trials = [(role, raw) for role, where in candidates.items() for raw in _marks(where)]
    words = [candidates[role].put(draft.word, raw) for role, raw in trials]
    lines = yield from draft.show([_with_literal(draft.layout, word) for word in words])
    found: dict[int, Slot] = {}
    for (role, raw), line in zip(trials, lines, strict=True):
        for position in changed_operands(draft.line, line):
            if line and position not in found and line.operands[position]:
                # A compressed export prints each of its two registers twice.
                name = f"src{position - 1}" if draft.layout.format == "EXP" and position else role
                found[position] = _slot(name, candidates[role], raw, line.operands[position])
    used = sum({slot.field.mask for slot in found.values()})
    if "attr" in candidates and "attr" not in draft.layout.operands:
        used |= draft.layout.operands["src0"].mask  # its top bit is `high`
    for where in draft.layout.operands.values():
        draft.ignored |= where.mask & ~used & ~draft.fixed
    draft.slots = [
        found.get(position) or _implicit_slot(draft, position, token)
        for position, token in enumerate(draft.line.operands)
    ]


def _candidates(draft: Draft) -> dict[str, Field]:
    layout = draft.layout
    fields = {
        role: where for role, where in layout.operands.items() if not where.mask & draft.fixed
    }
    if layout.format == "VOP3" and draft.line.mnemonic.startswith("v_interp"):
        del fields["src0"]
        fields["attr"] = parse_field("39:38+37:32")
    if layout.format == "SMEM" and "prefetch" in draft.line.mnemonic:
        fields["offset"] = layout.fields["ioffset"]
    if "imm" in layout.fields and not any(layout.fields[k].get(draft.word) for k in ("imm", "soe")):
        fields["soffset"] = parse_field("38:32")  # the offset field names the register
    return fields


def _marks(where: Field) -> list[int]:
    return [VGPR_CODE + SGPR, SGPR] if where.values >= VGPR_CODE else [SGPR, 1]


def changed_operands(before: Line, after: Line | None) -> list[int]:
    if after is None or len(after.operands) != len(before.operands):
        return []
    return [n for n, token in enumerate(after.operands) if token != before.operands[n]]


def _slot(role: str, where: Field, raw: int, token: str) -> Slot:
    register = parse_register(token)
    if register is None:
        return Slot(role, "b32", 1, "number", where)
    file, first, count = register
    shift = (first // (raw & 255)).bit_length() - 1
    runs = tuple((low, ones, at + shift) for low, ones, at in where.runs)
    flip = _FILES[file] ^ raw & VGPR_CODE
    if role == "vdst" and first % 2 and shift:  # VOPD's Y is odd if X is even
        runs, flip = (*runs, (56, 1, 0)), flip | 1
    role = "sdst" if role == "vdst" and file == "s" else role
    return Slot(role, f"b{32 * count}", count, "code", Field(runs, flip), true16="." in token)


def _implicit_slot(draft: Draft, position: int, token: str) -> Slot:
    format_name, last = draft.layout.format, position == len(draft.line.operands) - 1
    if token in ("vcc", "vcc_lo"):
        return Slot("src2" if last else "sdst", "mask", 1, "vcc", Field())
    if token == hex(LITERAL):
        return Slot("imm", "b32", 1, "literal", Field())
    if token == hex(WIDE):
        return Slot("imm", "b64", 2, "literal", Field())
    if token == "off":
        role = "saddr" if last and "saddr" in draft.layout.operands else "vaddr"
        return Slot(
            f"src{position - 1}" if format_name == "EXP" else role, "b32", 1, "off", Field()
        )
    if format_name == "SMEM" and last:
        return Slot("soffset", "b32", 1, "off", Field())
    raise ValueError(f"no field accounts for {token!r} in {draft.line.text!r}")


def find_example(draft: Draft) -> Probe[bool]:
    """Make `word` one that LLVM assembles, using as little of the constant bus as it can."""
    word = draft.word
    registers = [(n, slot) for n, slot in enumerate(draft.slots) if slot.syntax == "code"]
    trials = [(n, slot, code) for n, slot in registers for code in _example_codes(slot)]
    lines = yield from draft.show(
        [draft.code(slot.field.put(word, code)) for _, slot, code in trials]
    )
    chosen = set()
    for (position, slot, code), line in zip(trials, lines, strict=True):
        if line and position not in chosen and _prints_well(line, position):
            chosen.add(position)
            word = slot.field.put(word, code)
    words = [word]
    for _, slot in reversed(registers):  # some take only an SGPR, or null, whatever they print
        words += [slot.field.put(word, code) for code in (SGPR, 124, 125) if slot.field.holds(code)]
    lines = yield from draft.show([draft.code(word) for word in words])
    texts = [_SEEDED.sub("", line.text) for line in lines if line and line.valid]
    codes = [code for code in (yield from draft.assemble(texts)) if code]
    if not codes or len(codes[0]) != len(draft.code(word)):
        return False
    canonical = int.from_bytes(codes[0][: draft.layout.size], "little")
    (line,) = yield from draft.show(codes[:1])
    if line is None or (canonical ^ draft.word) & draft.fixed:
        return False
    draft.word, draft.line = canonical, line
    return True


def _example_codes(slot: Slot) -> list[int]:
    vector = _VGPRS.get(slot.role, 8)
    codes = [VGPR_CODE + vector, AGPR_CODE + vector, VGPR_CODE + vector + 1]
    codes += [129] * slot.role.startswith("src") + [SGPR * 2 if slot.role == "sdst" else SGPR]
    codes = [code for code in codes if slot.field.holds(code)]
    return codes[-1:] if (56, 1, 0) in slot.field.runs else codes


def _prints_well(line: Line, position: int) -> bool:
    token = line.operands[position] if position < len(line.operands) else ""
    return bool(token) and not re.search(rf"(?<= ){re.escape(token)}/\*", line.text)
