"""Which of a target's instructions are modelled, on what evidence, and which are refused."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.semantics import UNDEFINED, built_in
from wavesim.isa.targets import TARGETS, Target, find_target
from wavesim.pcode.library import Evidence


class Basis(NamedTuple):
    evidence: Evidence
    measured: tuple[str, ...]  # the generations of the cards


@dataclass(frozen=True)
class Coverage:
    target: Target
    modelled: dict[Basis, list[str]]  # mnemonics by what they rest on
    refused: dict[str, list[str]]  # mnemonics by reason

    def all_modelled(self) -> set[str]:
        return {mnemonic for mnemonics in self.modelled.values() for mnemonic in mnemonics}

    def resting_on(self, evidence: Evidence) -> set[str]:
        groups = (names for basis, names in self.modelled.items() if basis.evidence is evidence)
        return set(chain.from_iterable(groups))


def main_targets() -> list[Target]:
    """The first target of each generation. The others are its siblings."""
    first: dict[str, Target] = {}
    for target in TARGETS.values():
        first.setdefault(target.generation, target)
    return list(first.values())


def named_targets(archs: Iterable[str]) -> list[Target]:
    """Each one once. "all" stands for one of each generation."""
    named = (main_targets() if str(x).lower() == "all" else [find_target(x)] for x in archs)
    return list(dict.fromkeys(chain.from_iterable(named)))


def coverage(target: Target) -> Coverage:
    result = Coverage(target, {}, {})
    for mnemonic in load_tables(target).mnemonics:
        definition = built_in().definition(mnemonic, target)
        source = definition.source if definition else None
        if source and source.evidence:
            result.modelled.setdefault(Basis(source.evidence, source.measured), []).append(mnemonic)
        else:
            result.refused.setdefault(source.note if source else UNDEFINED, []).append(mnemonic)
    return result
