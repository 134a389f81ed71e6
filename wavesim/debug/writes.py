"""Which registers and lanes an instruction writes, whether or not their values change."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from wavesim import limits
from wavesim.blocks import Step
from wavesim.codegen_function import compile_function, wave_function
from wavesim.debug.snapshot import Contents, scalar_of
from wavesim.isa.instruction import EXEC
from wavesim.lower.dpp import routing
from wavesim.lower.registers import SCC
from wavesim.state import Waves

_RESULTS = 1 << 10  # where, among the scalar registers of a copy, masks are computed


class Destinations:
    """Most instructions write the active lanes. Those of others, such as DPP and v_writelane,
    come from running the part of the instruction that computes them."""

    def __init__(self, step: Step) -> None:
        segment = step.lowered()
        registers, graph = segment.registers, segment.graph
        self.scalars = [number for number in registers.scalars if number <= SCC]
        self.words = graph.wave_size // 32
        exec_mask = graph.concat([registers.scalar_input(EXEC + i) for i in range(self.words)])
        masks = {number: pending.mask for number, pending in registers.vectors.items()}
        if dpp := routing(graph, step.instruction, lambda: exec_mask):
            enabled = graph.ballot(dpp.writes)
            masks = {number: graph.binary("and", mask, enabled) for number, mask in masks.items()}
        self.under_exec = [number for number, mask in masks.items() if mask is exec_mask]
        self.others = [number for number in masks if number not in self.under_exec]
        if self.others:
            words = [word for number in self.others for word in graph.words(masks[number])]
            outputs = [(f"s[{place}]", word) for place, word in enumerate(words, _RESULTS)]
            namespace: dict[str, Any] = {}
            source = wave_function(outputs, [], None, [], None, namespace)
            self.compute = compile_function(source, segment.marks[0][1], namespace)

    def vectors(self, waves: Waves, row: int, before: Contents) -> Iterator[tuple[int, int]]:
        """Each register with its lanes, for one wave whose registers were `before`."""
        if self.under_exec:
            active = before.mask(EXEC)
            yield from ((number, active) for number in self.under_exec)
        if self.others:
            copy = Waves(waves.batch, waves.slots[row : row + 1], waves.pc, waves.mode)
            copy.s.update(enumerate(before.scalars.tolist()))
            copy.s[SCC] = bool(copy.s[SCC])
            copy.v.initial = lambda number, _: before.vectors[number : number + 1]
            self.compute(copy, waves.pc)
            for index, number in enumerate(self.others):
                first = _RESULTS + index * self.words
                words = (scalar_of(copy.s[first + i], 0) << 32 * i for i in range(self.words))
                yield number, sum(words)


destinations = lru_cache(maxsize=limits.CACHED_BLOCKS)(Destinations)
