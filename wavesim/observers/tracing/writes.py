"""Which registers and lanes an instruction writes, whether or not their values change."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from wavesim import limits
from wavesim.compiler.lower.dpp import routing
from wavesim.compiler.steps import Step
from wavesim.isa.instruction import EXEC
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.formula import Formula, Selection, indexed_registers
from wavesim.observers.rows import of_row, of_rows, scalar_of
from wavesim.pcode.nodes import Ops
from wavesim.state import Scalar

T = TypeVar("T")


class Plan(NamedTuple):
    """Each value is an int, or has a row for each wave. It is 0 where nothing is written."""

    active: Scalar  # EXEC
    vectors: dict[int, Scalar]  # the lanes of each register
    scalars: dict[int, Scalar]


class Destinations:
    """Most instructions write the active lanes of the registers that they name. For the others,
    such as DPP, v_writelane and v_movreld, a formula gives each register and its lanes."""

    def __init__(self, step: Step) -> None:
        segment = step.lowered()
        registers, graph = segment.registers, segment.graph
        exec_mask = registers.exec_input()
        dpp = routing(graph, step.instruction, lambda: exec_mask)
        self._scalars: dict[int, Scalar] = dict.fromkeys(sorted(registers.scalars), 1)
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

    def plan(self, waves: Waves, rows: Array) -> Plan:
        """For some rows of waves that are about to execute it."""
        active = of_rows(waves.s[EXEC], rows)
        if waves.batch.wave_size == 64:
            low, high = active, of_rows(waves.s[EXEC + 1], rows)
            shared = type(low) is int and type(high) is int
            active = high << 32 | low if shared else _wide(high) << np.uint64(32) | _wide(low)
        plan = Plan(active, dict.fromkeys(self._under_exec, active), self._scalars)
        return self._with_others(plan, waves, rows) if self._formula else plan

    def _with_others(self, plan: Plan, waves: Waves, rows: Array) -> Plan:
        vectors, scalars = plan.vectors, dict(plan.scalars)
        for members, values in self._evaluated(waves, rows):
            for other, number, lanes in zip(self._others, values[::2], values[1::2], strict=True):
                if lanes and other.exists(waves, number):
                    found = vectors if other.is_vector else scalars
                    column = np.zeros((len(rows), 1), np.uint64)
                    column[members] = lanes if other.is_vector else 1
                    found[number] = column | _wide(found.get(number, 0))
        return Plan(plan.active, vectors, dict(sorted(scalars.items())))

    def _evaluated(self, waves: Waves, rows: Array) -> Iterator[tuple[slice, list[int]]]:
        """The formula's values for each wave, or for all if it read only what they share."""
        assert self._formula
        differs = False

        def read(file: Mapping[int, Any], pick: Callable[[Any, int], T], row: int, n: int) -> T:
            nonlocal differs
            differs |= type(file[n]) is np.ndarray and len(file[n]) > 1
            return pick(file[n], row)

        for member, row in enumerate(rows.tolist()):
            readers = partial(read, waves.s, scalar_of, row), partial(read, waves.v, of_row, row)
            values = self._formula.values(waves, *readers)
            yield slice(member, member + 1 if differs else None), values
            if not differs:
                return


def _wide(value: Scalar) -> Array:
    return np.asarray(value, np.uint64)


destinations = lru_cache(maxsize=limits.CACHED_BLOCKS)(Destinations)
