"""Gives operands their types. How LLVM encodes a constant shows a source's; results have widths."""

from __future__ import annotations

import re

from scripts.tablegen.llvm import Probe
from scripts.tablegen.probe import Draft
from scripts.tablegen.text import replace_operand
from wavesim.isa.encoding.forms import Slot

# A constant is inline only for an operand whose type reads these bits as 1.0. For b16, none is.
_INLINE_FOR = {
    "0x3c00": "f16",
    "0x3f80": "bf16",
    "0x3ff0000000000000": "b64",
    "0x3f800000": "b32",
}
_ONE_AND_A_HALF = {0x3E00: "f16", 0x3FC0: "bf16", 0x3FF80000: "f64", 0x3FF8 << 48: "f64"}
# The group is the addend's type, which bf16f32 has after the result's.
_MATRIX = re.compile(r"v_(?:wmma|swmmac|mfma|smfmac)_(?:scale_|scale16_)?(?:bf16)??([a-z]+\d+)_")
_PACKED_SOURCE = re.compile(r"v_cvt_(scalef32_(sr_)?pk_|pk_(fp|bf)8_)")
_CARRY_IN = re.compile(r"v_((dual_)?cndmask|addc|subb|.*_co_ci)")
_SCALAR_RESULT = re.compile(r"v_(read.*lane|s_)")
# Before true16, nothing that LLVM does shows that a result has 16 bits.
_HALF_RESULT = re.compile(
    r"v_cvt_(norm_)?[fiu]16_|v_(fma|mad)_mix(lo|hi)|v_interp_p2.*f16|v_sat_pk"
    r"|v_(?!cvt|pk_|pack|dot|sad|.?qsad|mad_[iu]32|interp|.*mfma|.*mix).*_[fiub]16$"
)


def find_types(draft: Draft) -> Probe[None]:
    """Type the sources that take constants."""
    sources = [n for n, slot in enumerate(draft.slots) if _takes_constants(slot)]
    constants = [*_INLINE_FOR, "1.5"]
    format_name = draft.layout.format
    texts = [
        replace_operand(draft.line, n, text, format_name) for n in sources for text in constants
    ]
    codes = iter((yield from draft.assemble(texts)))
    for position in sources:
        slot, answers = draft.slots[position], {text: next(codes) for text in constants}
        literal = int.from_bytes((answers.pop("1.5") or b"")[draft.layout.size :], "little")
        inline = [_INLINE_FOR[text] for text, code in answers.items() if _is_inline(slot, code)]
        element = _ONE_AND_A_HALF.get(literal) if not inline or slot.count == 2 else None
        otherwise = "b16" if slot.syntax == "code" and slot.count == 1 else slot.type
        slot.type = _type(draft, slot, element or (inline or [otherwise])[0])


def _takes_constants(slot: Slot) -> bool:
    return "i" in slot.accepts or "l" in slot.accepts or slot.syntax == "literal"


def _is_inline(slot: Slot, code: bytes | None) -> bool:
    if code is None or slot.syntax == "literal":
        return False
    return slot.field.get(int.from_bytes(code, "little")) & 511 == 242


def _type(draft: Draft, slot: Slot, element: str) -> str:
    mnemonic = draft.line.mnemonic
    if matrix := _MATRIX.match(mnemonic):
        return (
            _filled(matrix[1].replace("i", "b"), slot.count) if slot.role == "src2" else slot.type
        )
    if mnemonic.startswith("v_pk_"):
        if slot.count == 2:
            return "f32x2" if mnemonic.endswith("f32") else "b32x2"
        return _filled(element if element in ("f16", "bf16") else "b16", 1)
    if _PACKED_SOURCE.match(mnemonic) and element in ("f16", "bf16"):
        return _filled(element, 1)
    if "dot2" in mnemonic:
        if slot.role != "src2":
            return _filled(element if element in ("f16", "bf16") else "b16", 1)
        return "f32" if "_f32_" in mnemonic else element
    if element == "b32" and slot.count == 2:
        return "b32x2"
    if element in ("b32", "b64") and (slot.neg or slot.abs):
        return "f" + element[1:]
    return element


def _filled(element: str, count: int) -> str:
    lanes = 32 * count // int(element.lstrip("bf"))
    return f"{element}x{lanes}" if lanes > 1 else element


def mark_masks(draft: Draft) -> None:
    mnemonic = draft.line.mnemonic
    for slot in draft.slots if draft.layout.format.startswith("VOP") else ():
        if slot.role == "sdst" and not _SCALAR_RESULT.match(mnemonic):
            slot.type = "mask"
        if slot.role == "src2" and _CARRY_IN.match(mnemonic):
            slot.type = "mask"


def settle(drafts: list[Draft]) -> None:
    """Type the operands that take no constants, and make a mnemonic's forms agree."""
    plain = [draft for draft in drafts if not draft.layout.extension]
    wide = {draft.line.mnemonic for draft in plain if draft.layout.format in ("VOP3", "VOP3P")}
    for draft in plain:
        if draft.line.mnemonic.replace("v_dual_", "v_") not in wide:
            _type_by_first_source(draft)
    models = {
        (draft.line.mnemonic, slot.role): slot
        for draft in sorted(plain, key=lambda draft: draft.layout.size)
        for slot in draft.slots
        if draft.layout.format.startswith("VOP")
    }
    has_true16 = any(slot.true16 for draft in drafts for slot in draft.slots)
    for draft in drafts:
        for slot in draft.slots:
            if not _MATRIX.match(draft.line.mnemonic):  # whose forms differ in width
                slot.type = models.get(
                    (draft.line.mnemonic.replace("v_dual_", "v_"), slot.role), slot
                ).type
            _mark_half(draft, slot, has_true16)


def _type_by_first_source(draft: Draft) -> None:
    """Without a VOP3 form there is no neg to show a float, and no constant in the second source."""
    sources = [slot for slot in draft.slots if slot.role in ("src0", "src1", "imm")]
    for slot in sources:
        if draft.layout.format.startswith(("VOP2", "VOPD")) and slot.role == "src1":
            slot.type = sources[0].type
        elif slot.type in ("b16", "b32", "b64") and re.fullmatch(
            r".*_f32|v_fma.k_f64|s_cmp_.*_f16", draft.line.mnemonic
        ):
            slot.type = draft.line.mnemonic[-3:]  # LLVM takes s_cmp's f16 sources for integers


def _mark_half(draft: Draft, slot: Slot, has_true16: bool) -> None:
    mnemonic, format_name = draft.line.mnemonic, draft.layout.format
    half_result = slot.role == "vdst" and not has_true16 and _HALF_RESULT.match(mnemonic)
    if slot.type in ("b32", "f32") and (slot.true16 or (half_result and format_name != "VOP3P")):
        slot.type = "b16"
    if slot.syntax != "code" or format_name == "VOP3P" or draft.line.suffix == "_sdwa":
        return  # these pick their halves with modifiers of their own
    if mnemonic == "s_cvt_hi_f32_f16":
        return
    slot.narrow = slot.type in ("b16", "f16", "bf16")
    op_sel = draft.modifiers.get("op_sel")
    zeroing = draft.layout.rules.zeroing
    if slot.role == "vdst" and not op_sel and zeroing and re.match(zeroing, mnemonic):
        slot.narrow = False
    if slot.narrow and not slot.half and op_sel:
        slot.half = op_sel.field.put(0, 8 if slot.role == "vdst" else 1 << int(slot.role[3]))
