"""Where the hardware, by its manuals, decodes more or less than LLVM 22 does.

But for `exists`, these change what decodes, never what assembles.
"""

from __future__ import annotations

import re

from scripts.tablegen.probe import Draft
from wavesim.isa.encoding.forms import Modifier, Slot, parse_field

_MOVES = re.compile(r"v_mov_b(16|32)|v_movrel")
_IGNORES_CLAMP = re.compile(
    r"v_(perm|dot2|wmma|add3|add_lshl|align|and|or|xor|xnor|not|bfi|cmp|readlane|writelane)"
)


def exists(draft: Draft) -> bool:
    """LLVM leaves RDNA4's dual dot products in CDNA5, in part. No compiler emits them there."""
    return not ("VOPD3X" in draft.layout.rules.prefixes and "dot2acc" in draft.line.mnemonic)


def amend(draft: Draft) -> None:
    for slot in draft.slots:
        slot.tolerates = _tolerated(draft, slot)
    if draft.layout.format == "VOP3":
        _amend_source_modifiers(draft)
    if draft.layout.format in ("VOP3", "VOP3P") and draft.layout.rules.ignores_output_modifiers:
        _ignore_output_modifiers(draft)
    if draft.layout.format == "VOP3P" and draft.line.mnemonic.startswith("v_dot"):
        _add_selects(draft)
    if re.match("v_wmma_(ld_)?scale", draft.line.mnemonic):
        # The scales' unused third source: 0x100 in the manual and LLVM 22, but 0x80 in later LLVMs.
        draft.ignored |= parse_field("58:50").mask


def _tolerated(draft: Draft, slot: Slot) -> str:
    if draft.layout.format == "VOP3PX" and slot.role in ("src3", "src4"):
        return "stcmeEif"
    if slot.accepts == "n":  # s_waitcnt_vscnt and its kin
        return "stcmeE"
    # A narrower operand takes the low bits of a 64-bit literal.
    is_short = draft.layout.size == 4 and all(each.syntax != "literal" for each in draft.slots)
    wide = draft.layout.rules.wide_literals and is_short and slot.count == 1 and "l" in slot.accepts
    return "f" * ("i" in slot.accepts and "f" not in slot.accepts) + "L" * wide


def _amend_source_modifiers(draft: Draft) -> None:
    """Moves take neg and abs. On other sources that LLVM gives none, they are undefined, as is
    op_sel on a 16-bit operand; LLVM drops such bits, but we refuse them."""
    fields = draft.layout.fields
    for slot in draft.slots:
        place = {"src0": 1, "src1": 2, "src2": 4, "vdst": 8}.get(slot.role, 0)
        neg, absolute = fields["neg"].put(0, place), fields["abs"].put(0, place)
        if slot.role == "src0" and not slot.neg and _MOVES.match(draft.line.mnemonic):
            slot.neg, slot.abs, slot.unspoken = neg, absolute, True
        draft.ignored &= ~(neg | absolute)
        if slot.type in ("b16", "f16", "bf16"):
            draft.ignored &= ~fields["opsel"].put(0, place)


def _ignore_output_modifiers(draft: Draft) -> None:
    fields = draft.layout.fields
    if "omod" in fields:  # it applies to unpacked float results, which all have the modifier
        draft.ignored |= fields["omod"].mask
    if _IGNORES_CLAMP.match(draft.line.mnemonic):
        draft.ignored |= (fields.get("clmp") or fields["cm"]).mask


def _add_selects(draft: Draft) -> None:
    """Every dot product obeys op_sel and op_sel_hi."""
    fields = draft.layout.fields
    high = parse_field(f"{fields['opsel_hi']}+{fields['opsel_hi2']}")
    for name, where in ("op_sel", fields["opsel"]), ("op_sel_hi", high):
        select = Modifier(
            name, "list", where, where.get(draft.word), unspoken=True, entries=(0, 1, 2)
        )
        draft.modifiers.setdefault(name, select)
