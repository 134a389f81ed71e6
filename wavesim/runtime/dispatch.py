"""Runs a grid of workgroups, in batches small enough for a cache."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from math import prod
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np

from wavesim.compiler.code import Code
from wavesim.errors import LaunchError
from wavesim.exec import Scheduler
from wavesim.isa.descriptor import Descriptor
from wavesim.isa.features import Ttmps
from wavesim.isa.instruction import EXEC, TTMP
from wavesim.isa.registers import CLUSTER_PLACE
from wavesim.isa.semantics import chosen_semantics
from wavesim.limits import GRID_WORKGROUPS, RESIDENT_WAVES
from wavesim.machine.batch import Batch, Dim3
from wavesim.machine.deadlock import Watchdog
from wavesim.machine.hooks import Observer
from wavesim.machine.memory.global_memory import GlobalMemory
from wavesim.machine.memory.lds import Lds
from wavesim.machine.memory.scratch import Guard, Scratch
from wavesim.machine.memory.space import AddressSpace
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array, ballot, frozen, keep_freed_memory
from wavesim.runtime.result import Run
from wavesim.state import Scalar, as_scalar
from wavesim.support.host_floats import host_floats

if TYPE_CHECKING:
    from wavesim.runtime.printer import Printer

# More lanes hide the cost of NumPy calls and of splitting waves, but all their registers must stay
# in a cache. So a batch has this many, or fewer, down to a quarter, for a kernel with many VGPRs.
BATCH_LANES, BATCH_WORDS = 1 << 17, 1 << 21
BATCH_BYTES = 1 << 25  # of LDS and scratch
STALLED_TURNS = 16  # of polling with no wave ending, before more workgroups are admitted
_CLUSTER_SLOT = 1  # which of a shader engine's 15 places a cluster has; 0 is for none

Counts = TypeVar("Counts", int, Array)


@dataclass(frozen=True)
class Dispatch:
    """What the command processor is told: where waves start, and what they start with."""

    entry: int
    grid: Dim3  # in workgroups
    block: Dim3
    mode: int
    user_sgprs: tuple[int, ...]  # from s0 upward
    descriptor: Descriptor  # of which only the fields of RSRC2 count
    vgpr_count: int
    lds_size: int = 0
    scratch_size: int = 0  # for each lane
    scratch_guard: Guard = Guard.NONE
    guards_lds: bool = False  # nobody said how much LDS is needed, so storing past it is a fault
    packet: int = 0  # the address of the dispatch packet, if there is one
    printer: Printer | None = None  # if the kernel may call the host
    cluster: Dim3 | None = None  # in workgroups; the grid is a whole number of them

    def __post_init__(self) -> None:
        if prod(self.grid) > GRID_WORKGROUPS:
            raise LaunchError(
                f"grid {self.grid} is over the limit of {GRID_WORKGROUPS:,} workgroups"
            )

    def without_write_guards(self) -> Dispatch:
        """A dynamic stack keeps its guard, since nothing can go on once that overflows."""
        guard = Guard.NONE if self.scratch_guard is Guard.WRITES else self.scratch_guard
        return replace(self, guards_lds=False, scratch_guard=guard)


class GridBatch(Batch):
    """The workgroups `numbers` of a grid, counted cluster by cluster and with x fastest."""

    def __init__(
        self,
        dispatch: Dispatch,
        code: Code,
        space: AddressSpace,
        numbers: range,
        observers: Sequence[Observer],
    ) -> None:
        shape = (len(numbers), -(-prod(dispatch.block) // code.wave_size))
        self.dispatch, self.numbers = dispatch, numbers
        super().__init__(
            code.target,
            code.wave_size,
            shape,
            dispatch.vgpr_count,
            space,
            observers,
            named_barriers=dispatch.descriptor.named_barriers,
            cluster_size=prod(dispatch.cluster) if dispatch.cluster else 0,
        )
        self._cluster = dispatch.cluster or (1, 1, 1)
        self._clusters = [n // size for n, size in zip(dispatch.grid, self._cluster, strict=True)]

    def _position(self, number: Counts) -> list[Counts]:
        """A workgroup's x, y and z in the grid."""
        cluster, inside = divmod(number, prod(self._cluster))
        places = _axes(cluster, self._clusters), self._cluster, _axes(inside, self._cluster)
        return [outer * size + inner for outer, size, inner in zip(*places, strict=True)]

    def identify(self, slot: int) -> tuple[Dim3, int]:
        group, wave = divmod(slot, self.waves_per_group)
        x, y, z = self._position(self.numbers.start + group)
        return (x, y, z), wave

    def public_numbers(self) -> Array:
        x, y, z = self._position(np.arange(self.numbers.start, self.numbers.stop))
        (width, height, _), count = self.dispatch.grid, self.waves_per_group
        firsts: Array = ((z * height + y) * width + x) * count
        return (firsts[:, None] + np.arange(count)).ravel()

    def wave_numbers(self, slots: Array) -> Array:
        numbers: Array = slots + self.numbers.start * self.waves_per_group
        return numbers

    def make_global_memory(self, space: AddressSpace) -> GlobalMemory:
        printer = self.dispatch.printer
        return printer.memory_for(self, space) if printer else GlobalMemory(space)

    def make_lds(self) -> Lds:
        size = -(-self.dispatch.lds_size // self.target.lds_granule) * self.target.lds_granule
        data = np.zeros((self.workgroups, size), np.uint8)
        guarded_to = self.target.max_lds if self.dispatch.guards_lds else 0
        return Lds(data, size, self.waves_per_group, guarded_to)

    def make_scratch(self) -> Scratch:
        shape = (self.size, -(-self.dispatch.scratch_size // 4), self.wave_size)
        return Scratch(np.zeros(shape, np.uint32), self.dispatch.scratch_guard)

    def start(self) -> list[Waves]:
        dispatch, target = self.dispatch, self.target
        waves = Waves(self, np.arange(self.size), dispatch.entry, dispatch.mode)
        waves.s.update(enumerate(dispatch.user_sgprs))
        ids = self._cluster_ids()
        if dispatch.cluster:
            waves.s.update(self._place_in_cluster(dispatch.cluster))
        waves.s.update(enumerate(self._system_sgprs(ids), dispatch.descriptor.first_system_sgpr))
        waves.s.update((TTMP + number, value) for number, value in self._ttmps(ids).items())
        axes, packed = dispatch.descriptor.system_vgpr_workitem_id + 1, target.packed_work_item_ids
        items, masks = _work_items(dispatch.block, self.wave_size, axes, packed)
        waves.v.update(enumerate(map(self._tiled, items)))
        waves.s.update(enumerate(map(self._tiled_scalar, masks), EXEC))
        return [waves]

    def _system_sgprs(self, ids: list[Scalar]) -> list[Scalar]:
        """What follows the user SGPRs."""
        wanted, count = self.dispatch.descriptor, self.waves_per_group
        if self.target.ttmps is Ttmps.WORKGROUP_IDS:
            return [count] if wanted.system_sgpr_workgroup_info else []
        axes = (
            wanted.system_sgpr_workgroup_id_x,
            wanted.system_sgpr_workgroup_id_y,
            wanted.system_sgpr_workgroup_id_z,
        )
        values = list(compress(ids, axes))
        if wanted.system_sgpr_workgroup_info:
            bit = self.target.wave_number_bit
            values.append(self._for_each_wave(lambda n: ((n == 0) << 31) | (n << bit) | count))
        if wanted.enable_private_segment and not self.target.architected_scratch:
            values.append(0)  # the wave's offset: each has a scratch of its own
        return values

    def _ttmps(self, ids: list[Scalar]) -> dict[int, Scalar]:
        """By number, those that the target's manual says are set."""
        x, y, z = ids
        if self.target.ttmps is Ttmps.DISPATCH:
            high, low = divmod(self.dispatch.packet, 1 << 32)
            return {4: 0, 5: 0, 6: low, 7: high, 8: x, 9: y, 10: z, 11: self._for_each_wave(int)}
        if self.target.ttmps is Ttmps.UNSET:
            return {}
        wants_z = self.dispatch.descriptor.system_sgpr_workgroup_id_z
        yz_valid = self.dispatch.descriptor.system_sgpr_workgroup_id_y or wants_z
        values = {8: self._for_each_wave(lambda n: (yz_valid << 30) | (n << 25)), 9: x}
        if yz_valid:
            values[7] = y | (z << 16) if wants_z else y
        return values

    def _cluster_ids(self) -> list[Scalar]:
        """Without clusters, those of the workgroups."""
        if self.workgroups == 1:
            return list(self.identify(0)[0])
        numbers = np.arange(self.numbers.start, self.numbers.stop) // prod(self._cluster)
        return list(map(self._for_each_workgroup, _axes(numbers, self._clusters)))

    def _place_in_cluster(self, cluster: Dim3) -> dict[int, Scalar]:
        """TTMP6 has four bits for each id, and then for the largest of each and of the flat id."""
        flat = np.arange(self.workgroups) % prod(cluster)
        x, y, z = _axes(flat, cluster)
        largest = sum(size - 1 << 4 * n for n, size in enumerate((*cluster, prod(cluster))))
        return {
            TTMP + 6: self._for_each_workgroup(largest << 12 | z << 8 | y << 4 | x),
            CLUSTER_PLACE: self._for_each_workgroup(flat << 21 | _CLUSTER_SLOT << 6),
        }

    def _for_each_workgroup(self, values: Array) -> Scalar:
        shared = as_scalar(values.astype(np.uint32)[:, None])
        return shared if isinstance(shared, int) else shared.repeat(self.waves_per_group, 0)

    def _for_each_wave(self, value: Callable[[int], int]) -> Scalar:
        values = [[value(n)] for n in range(self.waves_per_group)]
        return self._tiled_scalar(np.array(values, np.uint32))

    def _tiled_scalar(self, column: Array) -> Scalar:
        shared = as_scalar(column)
        return shared if isinstance(shared, int) else self._tiled(shared)

    def _tiled(self, rows: Array) -> Array:
        """One workgroup's rows, for the whole batch."""
        return (
            rows if len(rows) == 1 or self.workgroups == 1 else np.tile(rows, (self.workgroups, 1))
        )


def _axes(number: Counts, sizes: Sequence[int]) -> list[Counts]:
    return [number % sizes[0], number // sizes[0] % sizes[1], number // (sizes[0] * sizes[1])]


@lru_cache(maxsize=64)
def _work_items(
    block: Dim3, wave_size: int, axes: int, packed: bool
) -> tuple[list[Array], list[Array]]:
    """The id registers of one workgroup's waves, and the words of their EXEC."""
    count = prod(block)
    flat = np.arange(-(-count // wave_size) * wave_size, dtype=np.uint32).reshape(-1, wave_size)
    present = flat < count
    ids = [flat % block[0], flat // block[0] % block[1], flat // (block[0] * block[1])][:axes]
    if packed:
        ids = [np.bitwise_or.reduce([value << (10 * axis) for axis, value in enumerate(ids)])]
    masks = ballot(present, wave_size).view(np.uint32)
    words = [masks[:, i : i + 1].copy() for i in range(wave_size // 32)]
    return [frozen(value * present) for value in ids], list(map(frozen, words))


def _batch_size(dispatch: Dispatch, wave_size: int) -> int:
    """In workgroups: whole rows of the grid if it can be, as their addresses are regular."""
    lanes = -(-prod(dispatch.block) // wave_size) * wave_size
    memory = dispatch.lds_size + lanes * dispatch.scratch_size
    most = min(BATCH_LANES, max(BATCH_LANES // 4, BATCH_WORDS // dispatch.vgpr_count))
    size, row = max(1, min(most // lanes, BATCH_BYTES // max(memory, 1))), max(dispatch.grid[0], 1)
    if dispatch.cluster:  # all of one must be resident together
        return max(size // prod(dispatch.cluster), 1) * prod(dispatch.cluster)
    return size // row * row if size >= 4 * row else size


def paused_dispatch(
    dispatch: Dispatch,
    code: Code,
    space: AddressSpace,
    *,
    max_steps: int | None,
    progress: Callable[[int, int], object] | None = None,
    semantics: object = None,
    observers: Sequence[Observer] = (),
) -> Generator[Waves, None, Run]:
    """As `run_dispatch`, but yields the waves at which an observer asks to pause.

    Resume it only with NumPy's floating-point warnings silenced.
    """
    keep_freed_memory()
    definitions, total = chosen_semantics(semantics), prod(dispatch.grid)
    size = _batch_size(dispatch, code.wave_size)
    running: list[Scheduler] = []
    approximate: set[str] = set()
    started = done = instructions = stalled = 0
    watchdog, printer = Watchdog(RESIDENT_WAVES), dispatch.printer
    while done < total:
        if not running or (stalled >= STALLED_TURNS and watchdog.may_admit):
            batch = GridBatch(
                dispatch, code, space, range(started, min(started + size, total)), observers
            )
            running.append(Scheduler(batch, code, definitions, max_steps, watchdog=watchdog))
            started, stalled = batch.numbers.stop, 0
            watchdog.unstarted = total - started
        scheduler = running.pop(0)
        live = scheduler.live
        with printer.explaining() if printer else nullcontext():
            yield from scheduler.turn()
        stalled = stalled + scheduler.polled if scheduler.live == live else 0
        if scheduler.live:
            running.append(scheduler)
            continue
        done += scheduler.batch.workgroups
        instructions += int(scheduler.batch.steps.sum())
        approximate |= scheduler.batch.approximate
        if printer:
            printer.finish(scheduler.batch)
        if progress:
            progress(done, total)
    output = printer.close() if printer else ""
    return Run(instructions=instructions, approximate=frozenset(approximate), output=output)


def run_dispatch(
    dispatch: Dispatch,
    code: Code,
    space: AddressSpace,
    *,
    max_steps: int | None,
    progress: Callable[[int, int], object] | None = None,
    semantics: object = None,
    observers: Sequence[Observer] = (),
) -> Run:
    """Run every workgroup to its end.

    `progress` is told how many workgroups are done, and of how many.
    """
    run = paused_dispatch(
        dispatch,
        code,
        space,
        max_steps=max_steps,
        progress=progress,
        semantics=semantics,
        observers=observers,
    )
    with host_floats():
        while True:
            try:
                next(run)
            except StopIteration as end:
                return cast(Run, end.value)
