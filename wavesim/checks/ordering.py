"""The order that atomics give to the accesses of a workgroup's waves, by vector clocks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wavesim.batch import Batch
from wavesim.blocks import Step
from wavesim.checks.counters import usage_of
from wavesim.checks.history import ATOMIC, WRITE, Entry, Touches
from wavesim.checks.registers import VECTORS, register_set
from wavesim.code import Code
from wavesim.errors import WavesimError
from wavesim.isa.instruction import EXEC
from wavesim.numerics.lanes import Array

_LONGEST_SPIN = 16  # instructions
_ADDRESS_BITS = 48


def ordered_by_atomics(
    entries: Sequence[Entry], batch: Batch, first: Touches, second: Touches
) -> Array:
    """For each pair: whether the second's wave had heard from the first's since that touch."""
    ordered = np.zeros(len(first.slot), bool)
    watched = [_flags(entry, batch)[0] for entry in entries if entry.acquires]
    flags = np.unique(np.concatenate([np.zeros(0, np.int64), *watched]))
    if not flags.size:
        return ordered
    width, by_entry = batch.waves_per_group, np.argsort(second.entry)
    bounds = second.entry[by_entry].searchsorted(np.arange(len(entries) + 1))
    # Entries of each wave of its workgroup that a wave, or a flag, is known to follow. Waves that
    # make an atomic in one step hear from each other in the second clock, and not in the first.
    clocks = np.zeros((batch.size, 2, width), np.int32)
    posted = np.zeros((len(flags), 2, width), np.int32)
    for number, entry in enumerate(entries[: int(second.entry.max()) + 1]):
        if (pairs := by_entry[bounds[number] : bounds[number + 1]]).size:
            # If both waves then go on to this access together, the atomic did not choose a winner.
            parted = ~np.isin(first.slot[pairs], entry.slots)
            known = clocks[second.slot[pairs], parted.astype(int), first.slot[pairs] % width]
            ordered[pairs] = known > first.entry[pairs]
        releases = entry.role in (WRITE, ATOMIC)
        if not (releases or entry.acquires):
            continue
        keys, slots = _flags(entry, batch)
        at = flags.searchsorted(keys)
        hits = flags.take(at, mode="clip") == keys
        at, slots = at[hits], slots[hits]
        heard = posted[at]
        if releases:
            clocks[slots, :, slots % width] = number + 1
            np.maximum.at(posted, at, clocks[slots])
        if entry.acquires:
            heard[:, 1] = posted[at, 1]
            np.maximum.at(clocks, slots, heard)
    return ordered


def _flags(entry: Entry, batch: Batch) -> tuple[Array, Array]:
    """For each lane, a key for its dword as its workgroup sees it, and its wave."""
    slots = entry.owners(entry.lanes)
    owner = slots // batch.waves_per_group * 2 + (entry.access.space == "ds")
    return owner << _ADDRESS_BITS | entry.lanes.address >> 2, slots


def spins(code: Code, step: Step, pc: int) -> bool:
    """Whether a load is all the memory work of a short loop that keeps reading one address.

    An atomic load from LDS has no mark of its own, so this is how a flag there is told from data.
    """
    ahead = _straight(code, step, pc)
    end, last = ahead[-1]
    start = end + min(last.flow.targets or (0,))
    if not (last.traits.event == "jump" and code.base <= start <= pc):
        return False
    loop = _straight(code, step, start)
    # An acquire's cache invalidation counts on a counter, but touches no memory.
    accesses = sum(bool(usage_of(other).queues) for _, other in loop if not other.idle)
    if loop[-1][0] != end or accesses > 1:
        return False
    written = varying = 0
    for _, other in loop:
        written |= _written(other)
    for _, other in loop:
        if other is step or _read(other) & written:
            varying |= _written(other)
    sources = (o for o in step.instruction.operands if o.role not in ("vdst", "sdst"))
    return not any(register_set(operand) & varying for operand in sources)


def _read(step: Step) -> int:
    """Without EXEC and SCC, which only steer the loop."""
    reads = step.flow.reads
    return reads.in_active_lanes << VECTORS | reads.scalars & (1 << EXEC) - 1


def _written(step: Step) -> int:
    return step.flow.scalars_written | step.flow.vectors_written << VECTORS


def _straight(code: Code, like: Step, pc: int) -> list[tuple[int, Step]]:
    steps: list[tuple[int, Step]] = []
    while len(steps) < _LONGEST_SPIN and not (steps and steps[-1][1].traits.event):
        try:
            steps.append((pc, like.compiler.step(code.data, pc - code.base, like.mode)))
        except WavesimError:
            break
        pc += steps[-1][1].size
    return steps or [(pc, like)]
