"""What an ALU instruction takes and gives, read off its lowered graph."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from wavesim.compiler.effects import Service
from wavesim.compiler.lower.instruction import lower
from wavesim.compiler.lower.machine import InstructionMachine, Use
from wavesim.compiler.lower.operands import SOURCES
from wavesim.compiler.lower.segment import Segment
from wavesim.errors import UsageError
from wavesim.isa.dtypes import has_dtype
from wavesim.isa.instruction import EXEC, NULL, VCC, Instruction, Register
from wavesim.isa.registers import SCALAR_COUNT, SCC, number_of
from wavesim.isa.semantics import Semantics
from wavesim.isa.targets import Target
from wavesim.pcode.nodes import SCALAR, VECTOR, Input, Node, Ops, RegisterId, reachable
from wavesim.pcode.types import BIT, Type, integer


@dataclass(frozen=True)
class Binding:
    """A value in registers: from bit `low` of the `count` that start at `index`."""

    name: str
    type: Type
    file: str  # v (accumulation registers too), s, or mask for a bit of a scalar register a lane
    index: int
    count: int = 1
    low: int | None = None  # None if any field of its width may be the one that is read

    def places(self) -> set[RegisterId]:
        bank = VECTOR if self.file == "v" else SCALAR
        return {RegisterId(bank, self.index + i) for i in range(self.count)}

    def overlaps(self, other: Binding) -> bool:
        if not self.places() & other.places():
            return False
        if self.low is None or other.low is None:
            return True
        return self.low < other.low + other.type.width and other.low < self.low + self.type.width


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Binding, ...]
    outputs: tuple[Binding, ...]
    by_lane: bool  # every value is a lane's own, so each lane can take another element


def signature_of(
    instruction: Instruction, target: Target, wave_size: int, semantics: Semantics
) -> Signature:
    segment = Segment(wave_size, target.default_mode, range(SCALAR_COUNT), lone=False)
    if instruction.partner:
        raise _needs_wave(instruction, "is a pair of instructions")
    machine = lower(segment, instruction, target, semantics)
    return _Reader(machine).signature()


def _needs_wave(instruction: Instruction, reason: str) -> UsageError:
    message = f"{instruction.mnemonic} {reason}, so it is not a function of its operands alone"
    return UsageError(message, hint="run it on a wavesim.Wave")


class _Reader:
    def __init__(self, machine: InstructionMachine) -> None:
        self.segment, self.graph, self.registers = machine.segment, machine.graph, machine.registers
        self.instruction, self.is_vector = machine.instruction, machine.is_vector
        self.named, self.uses, self.held = machine.named, machine.uses, machine.held
        self.target = machine.operands.target
        # SDWA picks the fields itself.
        self.whole_registers = "src0_sel" in self.instruction.modifiers

    def signature(self) -> Signature:
        outputs = tuple(self._outputs())
        needed = reachable(self._value(binding) for binding in outputs)
        self._refuse_wave_state(outputs, needed)
        if any(node.op is Ops.PC for node in needed):
            raise _needs_wave(self.instruction, "uses the state of its wave")
        inputs = self._inputs({node.register for node in needed if isinstance(node, Input)})
        by_lane = all(binding.file != "s" for binding in (*inputs, *outputs))
        return Signature(inputs, outputs, by_lane)

    def _refuse_wave_state(self, outputs: tuple[Binding, ...], needed: list[Node]) -> None:
        results = {place for binding in outputs for place in binding.places()} | self._exec_places()
        touched = {RegisterId(SCALAR, index) for index in self.registers.scalars} - results
        if self.graph.crosses_lanes or any(node.op in (Ops.LANE_ID, Ops.TABLE) for node in needed):
            raise _needs_wave(self.instruction, "works across lanes")
        acts = any(node.service is not Service.APPROXIMATE for node in self.graph.effects)
        if acts or self.segment.traits.event or touched:
            raise _needs_wave(self.instruction, "uses memory or the state of its wave")
        if not outputs:
            raise _needs_wave(self.instruction, "writes no register")

    def _exec_places(self) -> set[RegisterId]:
        """Vector instructions run in every lane, and v_cmpx's EXEC repeats its result."""
        words = self.graph.wave_size // 32 if self.is_vector else 0
        return {RegisterId(SCALAR, EXEC + i) for i in range(words)}

    def _binding(self, name: str, written: bool) -> Binding | None:
        operand = self.named[name]
        register = operand.value
        if not isinstance(register, Register) or (register.file, register.index) == ("s", NULL):
            return None
        if operand.type == "mask":
            return Binding(operand.role, BIT, "mask", register.index, register.count)
        is_half = operand.type in ("b16", "f16", "bf16") and self.is_vector
        width = 16 if is_half else 32 * register.count
        uses = [use for use in self.uses if use.name == name and use.written == written]
        type, low = _span(uses, written) if uses and not self.whole_registers else (None, 0)
        if self.whole_registers:
            width = 32
        if type is None or not has_dtype(type):
            type, low = _plain_type("b", width), 0
        elif (type.kind in "uib" and type.width < width and not written) or (
            type.width > width and width > 16
        ):
            type = _plain_type(type.kind, width)
        if name in self.held and not self.whole_registers:
            type = self.held[name]
        start = low if written else None
        if register.half is not None:
            start = 16 * register.half + low
        file, index = "s" if register.file == "s" else "v", number_of(register, self.target)
        return Binding(operand.role, type, file, index, register.count, start)

    def _is_written(self, binding: Binding) -> bool:
        return binding.index in (
            self.registers.vectors if binding.file == "v" else self.registers.scalars
        )

    def _outputs(self) -> Iterator[Binding]:
        swapped = [
            name
            for name in self.named
            if name[0] == "S" and any(u.written and u.name == name for u in self.uses)
        ]
        bindings = [
            self._binding(name, True) for name in ("D0", "D1", *swapped) if name in self.named
        ]
        yield from (binding for binding in bindings if binding and self._is_written(binding))
        words = self.graph.wave_size // 32
        if self.is_vector and EXEC in self.registers.scalars and "D0" not in self.named:
            yield Binding("exec", BIT, "mask", EXEC, words)
        if SCC in self.registers.scalars:
            yield Binding("scc", BIT, "s", SCC)

    def _value(self, binding: Binding) -> Node:
        if binding.file != "v":
            return self.registers.scalar(binding.index, binding.count)
        words = [self.registers.vectors[binding.index + i].value for i in range(binding.count)]
        return self.graph.extract(self.graph.concat(words), binding.low or 0, binding.type.width)

    def _inputs(self, needed: set[RegisterId]) -> tuple[Binding, ...]:
        sources = [name for name, operand in self.named.items() if operand.role.startswith("src")]
        sources.sort(key=lambda name: self.instruction.operands.index(self.named[name]))
        bindings: list[Binding] = []
        for binding in filter(None, (self._binding(name, False) for name in sources)):
            bindings = self._with(bindings, binding)
        needed -= {
            place for binding in bindings for place in binding.places()
        } | self._exec_places()
        # The old result is an input of its own, even if a constant makes it moot.
        accumulator, words = self._accumulator(), self.graph.wave_size // 32
        implicit = [
            accumulator,
            Binding("vcc", BIT, "mask", VCC, words),
            Binding("scc", BIT, "s", SCC),
        ]
        for binding in filter(None, implicit):
            if binding.places() & needed or (binding is accumulator and self._reads_result()):
                bindings = self._with(bindings, binding)
                needed -= binding.places()
        if needed:
            raise _needs_wave(self.instruction, "uses the state of its wave")
        return tuple(bindings)

    def _with(self, bindings: list[Binding], new: Binding) -> list[Binding]:
        """A register that is read in ways that no one type covers is taken whole, as plain bits."""
        if new.file != "v" and new.index in (EXEC, EXEC + 1):
            raise _needs_wave(self.instruction, "reads EXEC")
        shared = [binding for binding in bindings if binding.overlaps(new)]
        if any((binding.file, binding.places()) != (new.file, new.places()) for binding in shared):
            raise _needs_wave(self.instruction, "has sources that partly overlap")
        if all(self._field(binding) == self._field(new) for binding in shared):
            return bindings if shared else [*bindings, new]
        first, *others = (binding for binding in bindings if binding.places() == new.places())
        whole = replace(first, type=_plain_type("b", 32 * new.count), low=None)
        return [
            whole if binding is first else binding for binding in bindings if binding not in others
        ]

    def _field(self, binding: Binding) -> tuple[int, int]:
        """The width of a source, and the half of its register that it is in."""
        if binding.type.width >= 32 or binding.low is not None or binding.name not in SOURCES:
            return binding.type.width, (binding.low or 0) // 16
        return binding.type.width, self.instruction.modifier("op_sel") >> SOURCES[binding.name] & 1

    def _reads_result(self) -> bool:
        return any(use.name == "D0" and not use.written for use in self.uses)

    def _accumulator(self) -> Binding | None:
        if "D0" not in self.named:
            return None
        return self._binding("D0", written=not self._reads_result())


def _span(uses: list[Use], written: bool) -> tuple[Type | None, int]:
    """The one type that covers all uses, and its lowest bit. Fields of one type are packed."""
    if written:  # clearing the register first says nothing about the result's type
        uses = [use for use in uses if use.view.kind != "b"] or uses
    widest = max((use.view for use in uses), key=lambda view: (view.width, view.kind != "b"))
    lows = sorted({use.low for use in uses})
    if len(lows) == 1 or not written:
        return widest, lows[0]
    adjacent = lows == [n * widest.width for n in range(len(lows))]
    if adjacent and all(use.view == widest for use in uses):
        element = widest.element or widest
        width = len(lows) * widest.width
        return Type(f"{element}x{width // element.width}", "v", width, element), 0
    return None, 0


def _plain_type(kind: str, width: int) -> Type:
    if width <= 64:
        return integer(kind if kind in "uib" else "b", width)
    return Type(f"b32x{width // 32}", "v", width, integer("b", 32))
