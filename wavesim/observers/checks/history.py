"""What waves did and when, apart from addresses: accesses, fences and barriers."""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wavesim.compiler.effects import LDS, LOAD, STORE, UPDATE, AccessKind, Space
from wavesim.compiler.steps import Step
from wavesim.machine.batch import Batch
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.caches import (
    CLUSTER,
    DEVICE,
    GROUP,
    MODELS,
    SYSTEM,
    Cache,
    Scope,
    marked_scope,
    streams,
)
from wavesim.observers.checks.counters import usage_of
from wavesim.observers.checks.uses import Program, Uses
from wavesim.observers.checks.waits import Ledger
from wavesim.observers.description import Description

NEVER = (1 << 31) - 1  # in place of a time or a count of barriers
PerWave = Array | int  # an int if all agree


def of_row(values: PerWave, row: int) -> int:
    return values if isinstance(values, int) else int(values[row])


class Operation:
    """What one instruction does in one space."""

    def __init__(
        self,
        run: Description,
        program: Program,
        pc: int,
        step: Step,
        kind: AccessKind,
        space: Space,
    ) -> None:
        instruction, usage = step.instruction, usage_of(step)
        model = MODELS[step.compiler.target.memory_model]
        self.pc, self.step, self.kind, self.space = pc, step, kind, space
        self.queue = usage.queues[-1 if space is LDS else 0]
        self.is_scalar = instruction.encoding == "SMEM"
        self.returns = kind is LOAD or (kind is UPDATE and bool(usage.writes))
        marks, plain = {
            LOAD: (model.loads, model.plain_load),
            STORE: (model.stores, model.plain_store),
            UPDATE: (model.updates, DEVICE),
        }[kind]
        mark = marked_scope(instruction, marks)
        self.reach = SYSTEM if space is LDS else mark or plain
        self.is_volatile = program.is_volatile(pc, step)
        # The widest mark is that of `volatile`, which no atomic on LDS needs. Only a volatile
        # load of global memory is taken for an atomic one, since it goes past the caches.
        is_plain = mark is SYSTEM and (space is LDS or (kind is STORE and self.is_volatile))
        self.is_marked = kind is UPDATE or bool(mark and not (is_plain or streams(instruction)))
        # Whether it takes its turn with the same accesses of the whole workgroup.
        if space is LDS:
            self.is_in_order = instruction.encoding in ("DS", "FLAT")
        else:
            self.is_in_order = not (run.spans_units or self.is_scalar)
        # Whether it may read, from a cache, what another wave of its workgroup has overwritten.
        own_cache = run.spans_units and self.reach < GROUP
        self.may_be_stale = kind is LOAD and (own_cache or self.is_scalar)
        self._program = program

    @cached_property
    def uses(self) -> Uses:
        return Uses(self._program, self._program.at(self.pc, self.step))

    @cached_property
    def acquires(self) -> bool:
        """Whether it may be reading a flag. A counter that only hands out places is none."""
        if not self.returns or (
            self.counts and self.is_passed_on and not self.uses.in_wave.is_data
        ):
            return False
        return self.is_marked or self.uses.polls

    @cached_property
    def counts(self) -> bool:
        mnemonic = self.step.instruction.mnemonic
        return self.kind is UPDATE and bool(re.search("_(add|sub|inc|dec)", mnemonic))

    @cached_property
    def is_passed_on(self) -> bool:
        """Whether its result only goes on into stores to global memory. A flag would steer the
        wave, or reach the others through LDS."""
        stores, _, steers, is_whole = self.uses.in_wave
        is_global = all(self._program.stays_global(*store) for store in stores.items())
        return is_whole and not steers and bool(stores) and is_global

    @cached_property
    def stores_constant(self) -> bool:
        return self._program.stores_constant(self.pc, self.step)

    @cached_property
    def commutes(self) -> bool:
        """Whether it is an atomic that tells its wave nothing, and can race with no other."""
        return self.kind is UPDATE and self.reach >= DEVICE and not self.returns


@dataclass(eq=False, slots=True)
class Event:
    """One execution of a memory instruction. Arrays have a row for each wave that made it."""

    time: int
    first: int  # the number in the launch of its batch's first wave
    slots: Array
    signalled: PerWave  # the workgroup's barriers, before it was issued
    opened: PerWave = 0  # those whose far side it surely sees
    closed: PerWave = NEVER  # those signalled before others could rely on it
    done: PerWave = NEVER  # the time at which its wave knew that it was complete


class Act(Enum):
    SIGNAL, PASS, END, INVALIDATE, WRITE_BACK = auto(), auto(), auto(), auto(), auto()


class Sync(NamedTuple):
    act: Act
    event: Event
    barrier: tuple[object, int, Array] | None = None  # its kind, and a phase as a sum for each row
    caches: tuple[Cache, ...] = ()


class Layout(NamedTuple):
    """How the waves of a launch, which are numbered from 0, are placed."""

    group: int  # waves in each
    cluster: int
    near: Scope  # how far apart those of a workgroup are

    def domains(self, wave: int) -> list[tuple[Scope, int]]:
        """The sets that a wave is in, the smallest first, each as a distance and a number."""
        own = [(self.near, wave // self.group), (DEVICE, 0)]
        if self.cluster > self.group:
            own.insert(1, (CLUSTER, wave // self.cluster))
        return own


@dataclass(slots=True)
class _Outstanding:
    event: Event
    tickets: Array
    late: Array | None = None  # the rows that are left, once some are complete


class Progress:
    """Notes when the accesses of one batch complete."""

    def __init__(self, batch: Batch, ledger: Ledger) -> None:
        self.ledger = ledger
        self.signals = np.zeros(batch.size, np.int64)  # of each wave, at its workgroup's barrier
        # By queue and by group of waves, the oldest first.
        self._lines: dict[str, dict[int, deque[_Outstanding]]] = {}

    def watch(self, event: Event, queue: str) -> None:
        line = self._lines.setdefault(queue, {}).setdefault(id(event.slots), deque())
        line.append(_Outstanding(event, self.ledger.issued[queue].take(event.slots)))

    def update(self, time: int, ending: Array | None = None) -> None:
        """`ending` says which slots are at their end, where everything completes."""
        for queue, lines in self._lines.items():
            for key, line in list(lines.items()):
                slots, index = line[0].event.slots, 0
                while index < len(line):
                    late = self.ledger.outstanding(queue, line[index].tickets, slots)
                    late = late if ending is None else late & ~ending[slots]
                    if (count := np.count_nonzero(late)) == len(late):
                        break
                    self._complete(line[index], late if count else None, time)
                    if count:
                        index += 1
                    else:
                        del line[index]
                if not line:
                    del lines[key]

    def _complete(self, access: _Outstanding, late: Array | None, time: int) -> None:
        event = access.event
        signals = self.signals.take(event.slots)
        if late is None and access.late is None:
            event.done = time
            event.closed = compact(np.minimum(event.closed, signals))
        else:
            access.late = np.zeros(len(signals), bool) if late is None else late
            event.done = np.where(access.late, NEVER, np.minimum(event.done, time))
            event.closed = np.where(access.late, event.closed, np.minimum(event.closed, signals))


def compact(values: Array) -> PerWave:
    first: int = values.item(0)
    return values if np.count_nonzero(values != first) else first
