"""Straight-line code being lowered, and what the scheduler must know about it."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from functools import partial

from wavesim.compiler.effects import BarrierKind, Event, Indexed, Service
from wavesim.compiler.lower.registers import Registers
from wavesim.pcode.graph import Graph
from wavesim.pcode.nodes import PER_WAVE, UNIFORM, VECTOR, Bank, Const, Node, Ops, reachable
from wavesim.support.host_floats import check_host_floats


@dataclass(eq=False, repr=False)
class Traits:
    """What an instruction may do beyond its registers."""

    event: Event | None = None
    barrier: BarrierKind = BarrierKind.WORKGROUP  # at which it waits, if that is its event
    new_mode: int | None = None  # a constant that it puts in MODE, which then needs no scheduler
    may_fault: bool = False
    has_effects: bool = False  # beyond registers, so it cannot be run twice
    polls: bool = False  # it may be waiting for another wave
    alone: bool = False  # it needs the registers and step counts of the waves to be up to date
    crosses_lanes: bool = False
    approximate: frozenset[str] = frozenset()  # the mnemonics whose bits are a guess

    @property
    def ends_block(self) -> bool:
        return self.event is not None and self.new_mode is None


class Segment:
    """`arrays` has the scalar registers in which waves differ. `lone` says there is one wave."""

    def __init__(self, wave_size: int, mode: int, arrays: Container[int], lone: bool) -> None:
        check_host_floats()
        self.graph = Graph(wave_size, lone)
        self.registers = Registers(self.graph, arrays)
        self.mode = mode  # of the next instruction, unless a register has decided it
        self.traits = Traits()
        self.size = 0  # bytes so far
        self.next_pc: Node | None = None
        self.names_registers = False  # a definition has used a register's number
        self.marks: list[tuple[int, str]] = []

    def address(self, offset: int) -> Node:
        start = self.graph.node(Ops.PC, 64, ())
        return self.graph.binary(Ops.ADD, start, self.graph.const(offset, 64))

    def blank(self, position: int) -> Node:
        return self.graph.element(self.graph.node(Ops.BLANKS, 0, ()), position)

    def jump(self, target: Node) -> None:
        two_ways = target.op is Ops.SELECT and all(x.spread <= UNIFORM for x in target.args[1:])
        if two_ways and target.spread == PER_WAVE:
            target = self.graph.node(Ops.BRANCH, 64, target.args)
        self.next_pc, self.traits.event = target, Event.JUMP

    def set_mode(self, mode: Node) -> None:
        self.traits.event = Event.MODE
        if isinstance(mode, Const):
            self.mode = self.traits.new_mode = mode.value

    def read_indexed(self, bank: Bank, number: Node) -> Node:
        service = Service.READ_VECTOR if bank is VECTOR else Service.READ_SCALAR
        kind = partial(Indexed, bank=bank, number=number, write=None)
        return self.graph.effect(service, number, width=32, record=kind)

    def write_indexed(self, bank: Bank, number: Node, value: Node, where: Node) -> None:
        service = Service.WRITE_VECTOR if bank is VECTOR else Service.WRITE_SCALAR
        kind = partial(Indexed, bank=bank, number=number, write=(value, where))
        self.graph.effect(service, number, value, where, record=kind)

    def is_idle(self) -> bool:
        return not (self.graph.effects or self.next_pc or any(self.registers.outputs()))

    def needed(self) -> list[Node]:
        """The nodes that its effects, registers and jump depend on, in order."""
        registers = self.registers
        roots = [*self.graph.effects, *registers.scalars.values(), *filter(None, [self.next_pc])]
        roots += [node for value, mask, _ in registers.vectors.values() for node in (value, mask)]
        return reachable(roots)

    def active(self, guard: Node) -> Node:
        """The lanes of EXEC in which `guard` holds."""
        mask = self.graph.binary(Ops.AND, self.registers.exec(), self.graph.ballot(guard))
        return self.registers.active(mask)
