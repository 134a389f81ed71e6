"""Which of a target's instructions are modelled, on what evidence, and which are refused."""

from __future__ import annotations

from dataclasses import dataclass

from wavesim.isa.semantics import UNDEFINED, built_in
from wavesim.isa.tables import load_tables
from wavesim.isa.targets import TARGETS, Target
from wavesim.pcode.library import EVIDENCE


@dataclass(frozen=True)
class Coverage:
    target: Target
    modelled: dict[str, list[str]]  # mnemonics by evidence
    refused: dict[str, list[str]]  # mnemonics by reason

    def all_modelled(self) -> set[str]:
        return {mnemonic for mnemonics in self.modelled.values() for mnemonic in mnemonics}


def main_targets() -> list[Target]:
    """One target for each set of tables. The others are their siblings."""
    return [target for target in TARGETS.values() if target.name == target.tables]


def coverage(target: Target) -> Coverage:
    result = Coverage(target, {evidence: [] for evidence in EVIDENCE}, {})
    for mnemonic in load_tables(target).mnemonics:
        definition = built_in().definition(mnemonic, target)
        group = result.modelled if definition and definition.source.kind == "op" else result.refused
        group.setdefault(definition.source.note if definition else UNDEFINED, []).append(mnemonic)
    return result
