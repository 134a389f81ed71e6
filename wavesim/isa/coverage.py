"""Which of a target's instructions are modelled, on what evidence, and which are refused."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from wavesim.isa.semantics import UNDEFINED, built_in
from wavesim.isa.tables import load_tables
from wavesim.isa.targets import TARGETS, Target, find_target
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


def named_targets(archs: Iterable[str]) -> list[Target]:
    """Each one once. "all" stands for one of each generation."""
    named = (main_targets() if str(x).lower() == "all" else [find_target(x)] for x in archs)
    return list(dict.fromkeys(chain.from_iterable(named)))


def coverage(target: Target) -> Coverage:
    result = Coverage(target, {evidence: [] for evidence in EVIDENCE}, {})
    for mnemonic in load_tables(target).mnemonics:
        definition = built_in().definition(mnemonic, target)
        group = result.modelled if definition and definition.source.kind == "op" else result.refused
        group.setdefault(definition.source.note if definition else UNDEFINED, []).append(mnemonic)
    return result
