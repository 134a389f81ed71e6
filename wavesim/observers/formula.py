"""Parts of an instruction, worked out for one wave apart from the engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from wavesim.compiler.codegen_function import compile_function, wave_function
from wavesim.compiler.effects import Indexed
from wavesim.compiler.lower.segment import Segment
from wavesim.isa.registers import SCC
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.rows import scalar_of
from wavesim.pcode.nodes import SCALAR, VECTOR, Const, Node, RegisterId, reachable

_RESULTS = 1 << 10  # where, among the scalar registers of a copy, the results are put


class Formula:
    """Nodes that are the same in all lanes, and do not depend on memory."""

    def __init__(self, segment: Segment, nodes: Sequence[Node]) -> None:
        words = [segment.graph.words(node) for node in nodes]
        self._sizes = list(map(len, words))
        flat = (word for part in words for word in part)
        outputs = [(RegisterId(SCALAR, place), word) for place, word in enumerate(flat, _RESULTS)]
        namespace: dict[str, Any] = {}
        source = wave_function(outputs, [], None, [], None, namespace)
        self._run = compile_function(source, segment.marks[0][1], namespace)

    def values(
        self, waves: Waves, scalar: Callable[[int], int], vector: Callable[[int], Array]
    ) -> list[int]:
        """For a wave that stands where `waves` do, with the registers that the functions give."""
        copy = Waves(waves.batch, waves.slots[:1], waves.pc, waves.mode)
        copy.s.initial = lambda n, _: bool(scalar(n)) if n == SCC else scalar(n)
        copy.v.initial = lambda n, _: vector(n)[None]
        self._run(copy, waves.pc)
        words = (scalar_of(copy.s[_RESULTS + i], 0) for i in range(sum(self._sizes)))
        return [sum(next(words) << 32 * i for i in range(size)) for size in self._sizes]


class Selection(NamedTuple):
    """A register whose number, or whose lanes, are known only when the instruction runs."""

    is_vector: bool
    number: Node
    lanes: Node  # those written, and not 0 if a scalar is

    def exists(self, waves: Waves, number: int) -> bool:
        has = waves.batch.has_vector if self.is_vector else waves.batch.has_scalar
        return isinstance(self.number, Const) or has(number)


def indexed_registers(segment: Segment) -> tuple[list[Selection], list[Selection]]:
    """What is read and what is written, by a relative move, under GPR indexing, or on CDNA's
    stack of branches."""
    graph, registers = segment.graph, segment.registers
    reads, writes = [], []
    # A destination is fetched in case part of it is kept, which is no read if none is.
    roots = [arg for effect in graph.effects for arg in effect.args]
    roots += [*registers.scalars.values(), *(x.value for x in registers.vectors.values())]
    used = set(reachable(roots))
    for node in graph.effects:
        if isinstance(node, Indexed):
            is_vector = node.bank is VECTOR
            if node.write:
                _, where = node.write
                lanes = graph.concat(where.args) if is_vector else graph.resize(where, 32)
                writes.append(Selection(is_vector, node.number, lanes))
            elif node in used:
                reads.append(Selection(is_vector, node.number, graph.const(0, 32)))
    return reads, writes
