"""What each instruction does: our own definitions, in the .pcode files beside this one."""

from __future__ import annotations

import os
from functools import cache
from typing import Any, SupportsIndex

from wavesim.errors import UsageTypeError
from wavesim.isa.targets import DEFAULT_ARCH, GENERATIONS, TARGETS, Target
from wavesim.pcode.elaborate import Elaborator
from wavesim.pcode.graph import Graph
from wavesim.pcode.library import Definition, Evidence, LazyLibrary, Library, Vocabulary
from wavesim.pcode.scope import Machine
from wavesim.pcode.values import Item

UNDEFINED = "wavesim has no definition of it"
VOCABULARY = Vocabulary(TARGETS[DEFAULT_ARCH].conditions, GENERATIONS)


class Semantics:
    """A source of definitions. Compiled code is cached under it, so it must never change."""

    def __init__(self, library: Library) -> None:
        self.library = library

    def definition(self, mnemonic: str, target: Target) -> Definition | None:
        return self.library.find(mnemonic, target)

    def evidence(self, mnemonic: str, target: Target) -> Evidence | None:
        """Of the definition as a whole. Some of its forms may still be approximate."""
        definition = self.definition(mnemonic, target)
        return definition.source.evidence if definition else None

    def pseudocode(self, mnemonic: str, target: Target) -> str:
        """A definition's text, after a comment that says which member of its family is meant."""
        definition = self.definition(mnemonic, target)
        if definition is None:
            return ""
        values = ", ".join(
            f"{name} = {value or repr('')}" for name, value in definition.bindings.items()
        )
        return (f"// {definition.name}: {values}\n" if values else "") + definition.source.text

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return (built_in, ()) if self is built_in() else super().__reduce_ex__(protocol)

    def elaborate(
        self, definition: Definition, graph: Graph, target: Target, machine: Machine
    ) -> dict[str, Item]:
        return Elaborator(graph, self.library, target, machine).run(definition)


@cache
def built_in() -> Semantics:
    return Semantics(read_built_in(LazyLibrary(VOCABULARY)))


def read_built_in(library: Library) -> Library:
    folder = os.path.dirname(__file__)
    for name in sorted(os.listdir(folder)):
        if name.endswith(".pcode"):
            with open(os.path.join(folder, name), encoding="utf-8") as file:
                library.read(file.read(), name)
    return library


def chosen_semantics(semantics: object) -> Semantics:
    """What a `semantics=` argument stands for: ours, or those that a manual offers."""
    if semantics is None:
        return built_in()
    found = getattr(semantics, "semantics", semantics)
    if not isinstance(found, Semantics):
        raise UsageTypeError(f"semantics must come from wavesim.read_manual, not {semantics!r}")
    return found
