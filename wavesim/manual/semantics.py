"""A manual as a source of definitions, with the built-in ones standing in where it has none."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from wavesim.compiler.lower.machine import InstructionMachine
from wavesim.compiler.lower.operands import Operands
from wavesim.compiler.lower.segment import Segment
from wavesim.errors import ManualError, PseudocodeError
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import Instruction
from wavesim.isa.semantics import VOCABULARY, Semantics, built_in
from wavesim.isa.targets import Target
from wavesim.manual.dialect import PRELUDE, ManualElaborator
from wavesim.manual.entries import Entry
from wavesim.manual.names import ManualMachine
from wavesim.pcode.elaborate import Elaborator
from wavesim.pcode.graph import Graph
from wavesim.pcode.library import Definition, Evidence, Library, Source
from wavesim.pcode.scope import Machine
from wavesim.pcode.types import Type
from wavesim.pcode.values import Item, constant

_MODIFIER_NAMES = ("CLAMP", "OPSEL", "OPSEL_HI", "NEG", "ABS")


def is_alu(encoding: str) -> bool:
    return encoding.startswith(("SOP", "VOP"))


class ManualSemantics(Semantics):
    """`fallbacks` gains each mnemonic that is compiled from a built-in definition, and why."""

    def __init__(self, name: str, entries: Mapping[str, Entry], fallback: bool) -> None:
        instructions = Library()
        for entry in entries.values():
            if entry.pseudocode:
                source = Source("op", entry.pseudocode, f"the block on {entry.place}")
                instructions.add(Definition(entry.mnemonic, source))
        super().__init__(Library(instructions))
        self.library.definitions = _prelude().definitions
        self.name, self.instructions, self.fallback = name, instructions, fallback
        self.fallbacks: dict[str, str] = {}

    def definition(self, mnemonic: str, target: Target) -> Definition | None:
        """The built-in one: it decides what is modelled at all, and stands by."""
        if self.name.lower().partition(".")[0] != target.generation.partition(".")[0]:
            raise ManualError(
                f"the {self.name} manual does not describe {target.name}",
                hint="pass arch=manual.arch, or read that target's manual",
            )
        return built_in().definition(mnemonic, target)

    def evidence(self, mnemonic: str, target: Target) -> Evidence | None:
        if self.manuals_definition(mnemonic, target) is None or mnemonic in self.fallbacks:
            return super().evidence(mnemonic, target)
        return Evidence.MANUAL

    def pseudocode(self, mnemonic: str, target: Target) -> str:
        theirs = self.manuals_definition(mnemonic, target)
        if theirs is None or mnemonic in self.fallbacks:
            return super().pseudocode(mnemonic, target)
        return theirs.source.text

    def manuals_definition(self, mnemonic: str, target: Target) -> Definition | None:
        """Found by its own name, by another that LLVM has for it, or as its VOPD twin."""
        aliases = load_tables(target).aliases
        names = [mnemonic, *(alias for alias, name in aliases.items() if name == mnemonic)]
        found = (self.instructions.find(name, target) for name in names)
        if definition := next(filter(None, found), None):
            return definition
        twin = mnemonic.replace("v_dual_", "v_", 1)
        return self.manuals_definition(twin, target) if twin != mnemonic else None

    def elaborate(
        self, definition: Definition, graph: Graph, target: Target, machine: Machine
    ) -> dict[str, Item]:
        assert isinstance(machine, InstructionMachine)
        instruction = machine.instruction
        if not is_alu(instruction.encoding):
            reason, essential = "the manual describes memory access partly in prose", False
        else:
            ours = _Rehearsal(definition, machine)
            theirs = self.manuals_definition(instruction.mnemonic, target)
            reason = self._obstacle(theirs, ours) if theirs else "the manual has no pseudocode"
            if theirs and not reason:
                machine.uses += ours.machine.uses
                names = ManualMachine(machine, theirs.source.text)
                return ManualElaborator(self.library, names).run(theirs)
            essential = ours.computes
        if essential and not self.fallback:
            raise ManualError(
                f"{instruction.mnemonic} cannot run on the {self.name} manual: {reason}",
                hint="read the manual with fallback=True to use the built-in definition",
            )
        self.fallbacks.setdefault(instruction.mnemonic, reason)
        return built_in().elaborate(definition, graph, target, machine)

    def _obstacle(self, theirs: Definition, ours: _Rehearsal) -> str:
        """Why the manual's pseudocode cannot stand for an instruction, if it cannot."""
        machine = ManualMachine(_stand_in(ours.machine), theirs.source.text)
        try:
            results = ManualElaborator(self.library, machine).run(theirs)
            machine.machine.store(results, machine.machine.registers.exec())
        except PseudocodeError as error:
            place = f"{error.origin}, line {error.line}" if error.origin else theirs.source.origin
            return f"its pseudocode is not formal ({place}: {error.message})"
        ignored = ours.modifiers & {"clamp"} if machine.reads_fields else ours.modifiers
        return f"its pseudocode leaves out {', '.join(sorted(ignored))}" if ignored else ""


class _Rehearsal:
    """A built-in definition, run aside to learn which of an instruction's modifiers it obeys."""

    def __init__(self, definition: Definition, original: InstructionMachine) -> None:
        self.machine = machine = _stand_in(original)
        self.modifiers: set[str] = set()
        built_in().elaborate(definition, machine.graph, machine.operands.target, self)
        self.computes = _computes(machine.instruction)

    def has(self, name: str) -> bool:
        return self.machine.has(name)

    def note(self, name: str, view: Type, low: int, written: bool) -> None:
        self.machine.note(name, view, low, written)

    def read(self, name: str, view: Type | None) -> Item:
        item = self.machine.read(name, view)
        if name in _MODIFIER_NAMES and constant(item):
            self.modifiers.add(name.lower())
        return self.modifier if name == "modifier" else item

    def modifier(self, _: Elaborator, name: str) -> int:
        if value := self.machine.instruction.modifier(name):
            self.modifiers.add(name)
        return value


def _computes(instruction: Instruction) -> bool:
    """Whether it is more than a wait, a hint or a piece of program control."""
    if instruction.encoding in ("SOPC", "VOPC"):
        return True
    return any(operand.role in ("vdst", "sdst", "src1") for operand in instruction.operands)


def _stand_in(machine: InstructionMachine) -> InstructionMachine:
    """A machine for the same instruction, whose effects are thrown away."""
    segment = Segment(machine.graph.wave_size, machine.segment.mode, (), True)
    operands = Operands(segment, machine.instruction, machine.operands.target, True)
    return InstructionMachine(segment, operands)


@cache
def _prelude() -> Library:
    library = Library(vocabulary=VOCABULARY)
    library.read(files(__package__).joinpath(PRELUDE).read_text("utf-8"), PRELUDE)
    return library
