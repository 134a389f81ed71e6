"""The names that LLVM gives to numbers: hardware registers, messages, formats, counters."""

from __future__ import annotations

import re
from functools import reduce
from operator import or_

from scripts.tablegen.llvm import Llvm
from scripts.tablegen.probe import Draft
from wavesim.isa.encoding.forms import Field

Pairs = list[tuple[int, str]]


def find_symbols(llvm: Llvm, drafts: list[Draft]) -> dict[str, str]:
    """Each kind's `number=name` pairs. Where a number has several names, LLVM prints the first."""
    symbols = {
        "hwreg": _hardware_registers(llvm, drafts),
        "sendmsg": _printed(llvm, drafts, "sendmsg", range(1024), r"sendmsg\((MSG.*)\)"),
        "target": _printed(llvm, drafts, "target", range(64), r"exp\w* (\w+)"),
        "version": _printed(llvm, drafts, "version", range(256), r"(UC_\w+)"),
        "instid": [(0, "NO_DEP"), *_printed(llvm, drafts, "delay_alu", range(16), r"\((\w+)\)")],
        "instskip": [(0, "SAME")],
        "format": _printed(llvm, drafts, "format", range(128), r"(BUF_FMT_\w+)"),
        "dpp_ctrl": _printed(llvm, drafts, "dpp_ctrl", range(256, 512), r" (\S+) row_mask"),
        "bound_ctrl": _bound_controls(llvm, drafts),
    }
    skips = _printed(llvm, drafts, "delay_alu", range(0, 128, 16), r"\((\w+)\)")
    symbols["instskip"] += [(value >> 4, name) for value, name in skips]
    if symbols["format"]:
        symbols["format"] = sorted([*symbols["format"], (1, "BUF_FMT_8_UNORM")])  # the default
    for kind in ("th_load", "th_store", "th_atomic"):
        if hints := _printed(llvm, drafts, kind, range(8), r"th:(\w+)"):
            symbols[kind] = [(0, f"{kind.upper()}_RT"), *hints]
    for kind in ("waitcnt", "depctr"):
        symbols |= _counters(llvm, drafts, kind)
    return {
        kind: " ".join(f"{number}={name}" for number, name in pairs)
        for kind, pairs in symbols.items()
        if len(pairs) > (kind in ("instid", "instskip"))
    }


def _user(drafts: list[Draft], syntax: str) -> tuple[Draft, Field] | None:
    """The form that takes the most values in a syntax, and the field that holds them."""
    users = [
        (draft, where)
        for draft in drafts
        for where in [slot.field for slot in draft.slots if slot.syntax == syntax]
        + [each.field for each in draft.modifiers.values() if each.syntax == syntax]
        if not where.mask & draft.fixed
    ]
    return max(
        users, key=lambda user: (user[1].values, user[0].layout.format == "MUBUF"), default=None
    )


def _printed(llvm: Llvm, drafts: list[Draft], syntax: str, values: range, pattern: str) -> Pairs:
    """What a pattern finds in LLVM's text for each value that it also reads back."""
    user = _user(drafts, syntax)
    if user is None:
        return []
    draft, where = user
    codes = [draft.code(draft.put_modifier(syntax, where, value)) for value in values]
    texts = [text or "?" for text in llvm.disassemble(codes)]
    return [
        (value, found[1].replace(" ", ""))
        for value, code, text, back in zip(values, codes, texts, llvm.assemble(texts), strict=True)
        if back == code and (found := re.search(pattern, text))
    ]


def _hardware_registers(llvm: Llvm, drafts: list[Draft]) -> Pairs:
    printed = _printed(llvm, drafts, "hwreg", range(64), r"(HW_REG_\w+)")
    others = {name.replace("_WAVE_", "_") for _, name in printed} | {"HW_REG_HW_ID"}
    older = sorted(others - {name for _, name in printed})
    codes = llvm.assemble([f"s_getreg_b32 s0, hwreg({name})" for name in older])
    return printed + [(code[0] & 63, name) for name, code in zip(older, codes, strict=True) if code]


def _bound_controls(llvm: Llvm, drafts: list[Draft]) -> Pairs:
    codes = llvm.assemble([f"v_mov_b32 v0, v0 row_mirror bound_ctrl:{n}" for n in (1, 0)])
    return [(code[6] >> 3 & 1, text) for text, code in zip("10", codes, strict=True) if code]


def _counters(llvm: Llvm, drafts: list[Draft], kind: str) -> dict[str, Pairs]:
    """A counter's bits are those that change when it alone goes from its largest value to 0."""
    user = _user(drafts, kind)
    if user is None:
        return {}
    draft, where = user
    (text,) = llvm.disassemble([draft.code(where.put(draft.word, 0))])
    names = re.findall(r"(\w+)\(0\)", text or "")
    codes = llvm.assemble([f"{draft.line.mnemonic} {name}(0)" for name in names])
    values = [where.get(int.from_bytes(code or b"", "little")) for code in codes]
    idle = reduce(or_, values)
    masks = [(idle ^ value, name) for name, value in zip(names, values, strict=True)]
    spare = idle & ~sum(mask for mask, _ in masks)
    return {kind: masks, f"{kind}_spare": [(spare, "ones")] * bool(spare)}
