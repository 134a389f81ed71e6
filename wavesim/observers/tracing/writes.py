"""Which registers and lanes an instruction writes, whether or not their values change."""

from __future__ import annotations

from functools import lru_cache

from wavesim import limits
from wavesim.compiler.lower.dpp import routing
from wavesim.compiler.steps import Step
from wavesim.isa.instruction import EXEC
from wavesim.machine.waves import Waves
from wavesim.observers.formula import Formula, Selection, indexed_registers
from wavesim.observers.tracing.snapshot import Contents
from wavesim.pcode.nodes import Ops


class Destinations:
    """Most instructions write the active lanes of the registers that they name. For the others,
    such as DPP, v_writelane and v_movreld, a formula gives each register and its lanes."""

    def __init__(self, step: Step) -> None:
        segment = step.lowered()
        registers, graph = segment.registers, segment.graph
        exec_mask = registers.exec_input()
        dpp = routing(graph, step.instruction, lambda: exec_mask)
        self._scalars = list(registers.scalars)
        self._under_exec: list[int] = []
        _, self._others = indexed_registers(segment)
        for number, pending in registers.vectors.items():
            if pending.mask is exec_mask and not dpp:
                self._under_exec.append(number)
            else:
                self._others.append(Selection(True, graph.const(number, 32), pending.mask))
        nodes = []
        for is_vector, number_node, mask in self._others:
            enabled = graph.ballot(dpp.writes) if dpp and is_vector else mask
            nodes += [number_node, graph.binary(Ops.AND, mask, enabled)]
        self._formula = Formula(segment, nodes) if nodes else None

    def of(self, waves: Waves, before: Contents) -> tuple[dict[int, int], set[int]]:
        """Vector registers with their lanes, and scalar ones, for a wave that held `before`."""
        active, scalars = before.mask(EXEC), set(self._scalars)
        vectors = dict.fromkeys(self._under_exec, active) if active else {}
        if self._formula:
            values = self._formula.values(waves, before.scalars.item, before.vectors.__getitem__)
            for other, number, lanes in zip(self._others, values[::2], values[1::2], strict=True):
                if lanes and other.exists(waves, number):
                    if other.is_vector:
                        vectors[number] = lanes | vectors.get(number, 0)
                    else:
                        scalars.add(number)
        return vectors, scalars


destinations = lru_cache(maxsize=limits.CACHED_BLOCKS)(Destinations)
