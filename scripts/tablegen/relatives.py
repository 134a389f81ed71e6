"""How a target's mnemonics relate to other targets': older names that it takes, and what its
siblings lack."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from scripts.tablegen import table
from scripts.tablegen.layouts import Family, written_fields
from scripts.tablegen.llvm import Llvm
from scripts.tablegen.probe import Draft, Machine
from scripts.tablegen.text import parse_line
from wavesim.isa.encoding.tables import DATA, parse_sections
from wavesim.isa.targets import TARGETS

# Aliases that no generation prints.
_UNPRINTED = (
    "s_add_u64", "s_sub_u64", "v_accvgpr_read", "v_accvgpr_write",
    "v_mfma_f32_16x16x4bf16", "v_mfma_f32_4x4x4bf16",
)  # fmt: skip
# LLVM 22 has dropped two and has yet to gain one. Those that know them give them all of the table.
UNKNOWN_TO_LLVM = ("gfx940", "gfx941", "gfx1154")
# Generations that we do not model, but whose mnemonics later ones still take.
_ANCESTORS = {"gfx900": "cdna"}


def find_lacking(arch: str, wave_size: int, drafts: list[Draft]) -> dict[str, str]:
    lacking = {}
    for target in TARGETS.values():
        if target.tables == arch != target.name and target.name not in UNKNOWN_TO_LLVM:
            examples = {draft.line.mnemonic: draft.line.text for draft in reversed(drafts)}
            codes = Llvm(target.name, wave_size).assemble(list(examples.values()))
            if names := [name for name, code in zip(examples, codes, strict=True) if not code]:
                lacking[target.name] = " ".join(sorted(names))
    return lacking


def find_aliases(llvm: Llvm, drafts: list[Draft]) -> dict[str, str]:
    """Try each foreign mnemonic that LLVM knows with the operands of every one of the target's."""
    own = {draft.line.mnemonic for draft in drafts}
    names = sorted(_candidates() - own)
    complaints = llvm.diagnose(names)
    known = [
        name
        for name, complaint in zip(names, complaints, strict=True)
        if not re.search("invalid instruction|not supported", str(complaint))
    ]
    operands: dict[str, dict[str, None]] = {}
    for draft in drafts:
        if not draft.layout.extension and not draft.layout.foreign:
            operands.setdefault(_kind(draft.line.mnemonic), {})[
                draft.line.text.partition(" ")[2]
            ] = None
    trials = [(name, text) for name in known for text in operands.get(_kind(name), ())]
    lines = [f"{name} {text}" for name, text in trials]
    for name in (name for name in known if name.startswith("v_dual")):
        for draft in drafts:
            if draft.layout.format == "VOPDX":
                trials.append((name, ""))
                lines.append(f"{name} {draft.line.text.partition(' ')[2]}")
    codes = {
        name: code for (name, _), code in zip(trials, llvm.assemble(lines), strict=True) if code
    }
    printed = [parse_line(text, "") for text in llvm.disassemble(list(codes.values()))]
    return {name: line.mnemonic for name, line in sorted(zip(codes, printed, strict=True)) if line}


def _kind(mnemonic: str) -> str:
    """What an alias has in common with the mnemonic that it stands for."""
    found = re.match(r"exp|v_(cmp|s?mfma|dual)|[a-z]+", mnemonic.removeprefix("l"))
    return found[0] if found else ""


@cache
def _candidates() -> frozenset[str]:
    names = set[str](_UNPRINTED)
    for path in Path(DATA).glob("*.txt"):
        entries = parse_sections(path.read_text(encoding="ascii"))["opcodes"].values()
        names.update(entry.partition("\t")[0] for entry in entries)
    for arch, name in _ANCESTORS.items():
        family = Family(name, written_fields(name))
        drafts = table.find_opcodes(Machine.of(arch, family.rules.wave_sizes), family)
        names.update(draft.line.mnemonic for draft in drafts)
    # Matrix instructions also go without the underscore before their inputs' type.
    return frozenset(names | {"".join(n.rsplit("_", 1)) for n in names if "mfma" in n})
