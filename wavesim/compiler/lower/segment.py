"""Straight-line code being lowered, and what the scheduler must know about it."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from wavesim.compiler.lower.registers import Registers
from wavesim.pcode.graph import PER_LANE, PER_WAVE, UNIFORM, Graph, Node
from wavesim.pcode.values import Slot
from wavesim.support.host_floats import check_host_floats


@dataclass
class Traits:
    event: str = ""  # jump, end, barrier or mode: the scheduler must look at the waves after it
    may_fault: bool = False
    has_effects: bool = False  # beyond registers, so it cannot be run twice
    polls: bool = False  # it may be waiting for another wave
    alone: bool = False  # it needs the registers and step counts of the waves to be up to date
    crosses_lanes: bool = False
    approximate: frozenset[str] = frozenset()  # the mnemonics whose bits are a guess


class Segment:
    """`arrays` has the scalar registers in which waves differ. `lone` says there is one wave."""

    def __init__(self, wave_size: int, mode: int, arrays: Container[int], lone: bool) -> None:
        check_host_floats()
        self.graph = Graph(wave_size, lone)
        self.registers = Registers(self.graph, arrays)
        self.mode = mode
        self.traits = Traits()
        self.size = 0  # bytes so far
        self.next_pc: Node | None = None
        self.marks: list[tuple[int, str]] = []

    def address(self, offset: int) -> Node:
        start = self.graph.node("input", 64, (), "pc", UNIFORM)
        return self.graph.binary("add", start, self.graph.const(offset, 64))

    def jump(self, target: Node) -> None:
        two_ways = target.op == "select" and all(x.spread <= UNIFORM for x in target.args[1:])
        if two_ways and target.spread == PER_WAVE:
            target = self.graph.node("branch", 64, target.args)
        self.next_pc, self.traits.event = target, "jump"

    def method(self, name: str, *arguments: Any, width: int = 0, spread: int = PER_LANE) -> Node:
        """A call of `waves.<name>`, in program order. A tuple of nodes is passed as a list."""
        nodes: list[Node] = []
        slots = []
        for argument in arguments:
            if isinstance(argument, Node):
                nodes.append(argument)
                argument = Slot()
            elif isinstance(argument, tuple):
                nodes += argument
                argument = Slot(len(argument))
            slots.append(argument)
        return self.graph.effect("method", width, tuple(nodes), (name, tuple(slots)), spread)

    def active(self, guard: Node) -> Node:
        """The lanes of EXEC in which `guard` holds."""
        mask = self.graph.binary("and", self.registers.exec(), self.graph.ballot(guard))
        return self.registers.active(mask)
