"""Finds a form's modifiers, by flipping each bit that no operand owns."""

from __future__ import annotations

import re

from scripts.tablegen.layouts import IMAGE_FORMATS
from scripts.tablegen.llvm import Probe
from scripts.tablegen.probe import Draft, changed_operands
from scripts.tablegen.text import Line
from wavesim.isa.encoding.forms import Field, Modifier, Slot

_DPP_RANGES = [(0, 0xFF), (0x101, 0x10F), (0x111, 0x11F), (0x121, 0x12F)]
_DPP_RANGES += [(code, code) for code in (0x130, 0x134, 0x138, 0x13C, 0x140, 0x141, 0x142, 0x143)]
_DPP_RANGES += [(0x150, 0x15F), (0x160, 0x16F)]
_SELECTS = [(0, 6)]  # LLVM crashes on the values past these
_RANGES = {
    "dpp_ctrl": _DPP_RANGES,
    "dpp8": [(0, 2**24 - 1)],
    "omod": [(1, 3)],
    "format": [(0, 127)],
    "dst_sel": _SELECTS,
    "src0_sel": _SELECTS,
    "src1_sel": _SELECTS,
    "dst_unused": [(0, 2)],
    "matrix_a_scale_fmt": [(0, 0), (1, 1), (2, 2)],
    "matrix_b_scale_fmt": [(0, 0), (1, 1), (2, 2)],
}
_DEFAULTS = {"dst_sel": 6, "src0_sel": 6, "src1_sel": 6, "dst_unused": 2, "format": 1}
_DEFAULTS |= {"row_mask": 15, "bank_mask": 15}
_SYNTAX = {"dmask": "hex", "dst_sel": "select", "src0_sel": "select", "src1_sel": "select"}


def find_enumerations(draft: Draft) -> Probe[int]:
    """Add the modifiers whose values have names. Returns the bits that they own."""
    trials = []
    for name, where in draft.layout.enumerations.items():
        ranges = _RANGES.get(name) or [(value, value) for value in range(where.values + 1)]
        for span in ranges:
            # For some opcodes, LLVM takes a dpp_ctrl of 255 for a literal's code.
            value = 1 if (name, span[1]) == ("dpp_ctrl", 255) else span[1]
            word = draft.put_modifier(name, where, value)
            if not (word ^ draft.word) & draft.fixed:
                trials.append((name, where, span, word))
    lines = yield from draft.check([draft.code(word) for *_, word in trials])
    allowed: dict[str, list[tuple[int, int]]] = {}
    for (name, where, span, _), line in zip(trials, lines, strict=True):
        if line:
            allowed.setdefault(name, []).append(span)
        if line and name in line.modifiers:
            syntax = _enumeration_syntax(name, line.modifiers[name])
            always = name in draft.line.modifiers and name not in ("format", "th", "dmask")
            draft.modifiers[name] = Modifier(name, syntax, where, _DEFAULTS.get(name, 0), always)
    for name, modifier in draft.modifiers.items():
        valid = _merged([(0, 0)] * (name == "omod") + allowed[name])
        modifier.ranges = () if valid == ((0, modifier.field.values),) else valid
    return sum(modifier.field.mask for modifier in draft.modifiers.values())


def _enumeration_syntax(name: str, token: str) -> str:
    if name == "th":
        return "th_" + token.split("_")[1].lower()
    return _SYNTAX.get(name) or re.sub("^matrix_[ab]_", "matrix_", name)


def _merged(ranges: list[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    merged: list[tuple[int, int]] = []
    for low, high in ranges:
        if merged and merged[-1][1] + 1 == low:
            low = merged.pop()[0]
        merged.append((low, high))
    return tuple(merged)


def find_modifiers(draft: Draft) -> Probe[None]:
    owned = yield from find_enumerations(draft)
    owned |= draft.fixed | draft.layout.foreign | sum({slot.field.mask for slot in draft.slots})
    owned |= draft.ignored if draft.layout.format != "SMEM" else 0
    if draft.line.mnemonic == "ds_swizzle_b32":  # its text is not a number
        draft.modifiers["offset"] = Modifier("offset", "swizzle", Field(((0, 0xFFFF, 0),)))
        owned |= 0xFFFF
    bits = [bit for bit in range(draft.layout.size * 8) if not owned >> bit & 1]
    codes = [draft.code(draft.word ^ 1 << bit) for bit in bits]
    shown = yield from draft.show(codes)
    for bit, line in zip(bits, shown, strict=True):
        if line and line.text == draft.line.text:
            draft.ignored |= 1 << bit
    changes = [line if line and line.text != draft.line.text else None for line in shown]
    confirmed = yield from draft.confirm(codes, changes)
    for bit, line in zip(bits, confirmed, strict=True):
        if line:
            _note_change(draft, bit, line)
    _add_demanded(draft)
    for slot in draft.slots:
        if slot.true16 and not slot.half and draft.layout.format == "VOP3":
            slot.half = draft.layout.fields["opsel"].put(0, 8)  # LLVM omits v_fmac_f16's .h
        elif slot.true16 and not slot.half:
            slot.half = slot.field.put(0, 128) ^ slot.field.put(0, 0)
    for modifier in draft.modifiers.values():
        if modifier.name == "op_sel_hi":
            modifier.default = modifier.field.get(draft.word)


def _note_change(draft: Draft, bit: int, line: Line) -> None:
    tokens = dict(line.modifiers)
    is_image = draft.layout.format in IMAGE_FORMATS  # their modifiers resize their operands
    for position in [] if is_image else changed_operands(draft.line, line):
        slot, token = draft.slots[position], line.operands[position]
        if slot.syntax == "off":  # a scalar load's offset, in place of the register
            tokens["offset"] = f"offset:{token}"
        else:
            _note_decoration(slot, bit, draft.line.operands[position], token)
    for name, token in tokens.items():
        if token != draft.line.modifiers.get(name):
            _note_modifier(draft, bit, name, token)


def _note_decoration(slot: Slot, bit: int, before: str, token: str) -> None:
    if token.startswith(("-", "neg(")):
        slot.neg = 1 << bit
    elif token.startswith("|"):
        slot.abs = 1 << bit
    elif token.startswith("sext("):
        slot.sext = 1 << bit
    elif token.endswith(".h"):
        slot.half = 1 << bit
    elif (before[0], token[0]) == ("v", "a"):
        slot.field = Field((*slot.field.runs, (bit, 1, 9)), slot.field.flip)
    else:
        raise ValueError(f"bit {bit} turns {before} into {token}")


def _note_modifier(draft: Draft, bit: int, name: str, token: str) -> None:
    text = token.partition(":")[2]
    modifier = draft.modifiers.get(name)
    if modifier is None:
        syntax = "list" if "[" in text else "hex" if "0x" in text else "number" if text else "flag"
        modifier = Modifier(
            name, syntax, Field(), _DEFAULTS.get(name, 0), name in draft.line.modifiers
        )
        draft.modifiers[name] = modifier
    if modifier.syntax == "list":
        entries = re.findall(r"\d", text)
        at = entry = entries.index("0" if draft.word >> bit & 1 else "1")
        places = list(modifier.entries or range(len(entries)))
        if name == "op_sel" and draft.layout.format == "VOP3":  # the destination's bit is always 3
            at = places[entry] = bit - draft.layout.fields["opsel"].runs[0][0]
        modifier.entries = tuple(places)
    else:
        value = int(text, 0) if text else 1
        modifier.signed |= value < 0
        modifier.syntax = "hex" if "0x" in text else modifier.syntax
        before = draft.line.modifiers.get(name, ":0").partition(":")[2]
        at = (abs(value) ^ int(before, 0)).bit_length() - 1
    modifier.field = with_bit(modifier.field, bit, at)


def with_bit(where: Field, bit: int, at: int) -> Field:
    """The field with one more bit, joined to its neighbours where it can be."""
    places = {a + n: low + n for low, ones, a in where.runs for n in range(ones.bit_length())}
    runs: list[tuple[int, int, int]] = []
    for place, low in sorted({**places, at: bit}.items()):
        if runs and (width := runs[-1][1].bit_length()):
            first, ones, start = runs[-1]
            if (first + width, start + width) == (low, place):
                runs[-1] = first, ones << 1 | 1, start
                continue
        runs.append((low, 1, place))
    return Field(tuple(runs))


def _add_demanded(draft: Draft) -> None:
    """Flags that the form always has lie under its fixed bits, so no flip finds them."""
    fields = draft.layout.fields
    for name in fields.keys() & {"cbsz", "blgp"}:
        draft.modifiers[name] = Modifier(name, "number", fields[name])
    for name in fields.keys() & {"matrix_a_fmt", "matrix_b_fmt"}:
        draft.modifiers[name] = Modifier(name, "matrix_fmt", fields[name])
    for name in draft.line.modifiers.keys() - draft.modifiers.keys():
        if name == "fi":  # DPP8 with fi is src0 code 234, and without it 233
            second = fields["src0"].runs[0][0] + 1
            draft.modifiers[name] = Modifier(name, "number", Field(((second, 1, 0),)))
        elif name in fields:
            draft.modifiers[name] = Modifier(name, "flag", fields[name])
        else:
            raise ValueError(f"no field accounts for {name!r} in {draft.line.text!r}")
