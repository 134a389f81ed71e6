"""DPP: a source comes from another lane, and some lanes do not write."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from wavesim.errors import UnsupportedInstruction
from wavesim.isa.instruction import Instruction
from wavesim.pcode.graph import Graph
from wavesim.pcode.nodes import Node, Ops

Source = Callable[[int], int | None]  # the lane that a lane reads, or None if there is none


class Routing(NamedTuple):
    source: Node  # the lane to read
    valid: Node  # where it is not, the source is 0
    writes: Node


def routing(
    graph: Graph, instruction: Instruction, exec_mask: Callable[[], Node]
) -> Routing | None:
    modifier, lanes = instruction.modifier, range(graph.wave_size)
    if "dpp8" in instruction.modifiers:
        sources: list[int | None] = [n & ~7 | modifier("dpp8") >> n % 8 * 3 & 7 for n in lanes]
    elif "dpp_ctrl" in instruction.modifiers:
        sources = list(map(_dpp16_source(modifier("dpp_ctrl"), graph.wave_size), lanes))
    else:
        return None
    source = graph.table([n or 0 for n in sources], 32)
    valid = graph.table([n is not None for n in sources], 1)
    if not modifier("fi"):
        valid = graph.binary(Ops.AND, valid, graph.shuffle(graph.lanes(exec_mask()), source))
    if "dpp8" in instruction.modifiers:
        return Routing(source, valid, graph.true)
    enabled = [
        modifier("row_mask") >> n // 16 & modifier("bank_mask") >> n // 4 % 4 & 1 for n in lanes
    ]
    readable = graph.true if modifier("bound_ctrl") else valid
    return Routing(source, valid, graph.binary(Ops.AND, graph.table(enabled, 1), readable))


def _dpp16_source(control: int, size: int) -> Source:
    n = control & 15

    def in_row(column: Callable[[int], int]) -> Source:
        return lambda lane: lane & ~15 | c if 0 <= (c := column(lane & 15)) < 16 else None

    if control < 0x100:
        return lambda lane: lane & ~3 | control >> lane % 4 * 2 & 3
    by_group: dict[int, Source] = {
        0x100: in_row(lambda column: column + n),
        0x110: in_row(lambda column: column - n),
        0x120: in_row(lambda column: (column - n) % 16),
        0x150: in_row(lambda _: n),
        0x160: in_row(lambda column: column ^ n),
    }
    by_code: dict[int, Source] = {
        0x130: lambda lane: lane + 1 if lane + 1 < size else None,
        0x134: lambda lane: (lane + 1) % size,
        0x138: lambda lane: lane - 1 if lane else None,
        0x13C: lambda lane: (lane - 1) % size,
        0x140: lambda lane: lane ^ 15,
        0x141: lambda lane: lane ^ 7,
        0x142: lambda lane: (lane & ~15) - 1 if lane >= 16 else None,
        0x143: lambda lane: 31 if lane >= 32 else None,
    }
    source = by_code.get(control) or by_group.get(control - n)
    if source is None:
        raise UnsupportedInstruction(f"the DPP control {control:#x} is reserved")
    return source
