"""One wave at one moment."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from wavesim.compiler.effects import LDS
from wavesim.errors import UsageTypeError
from wavesim.isa.instruction import EXEC, M0, NULL, VCC
from wavesim.isa.mode import Mode
from wavesim.isa.registers import AGPR_COUNT, SCALAR_COUNT, SCC, vector_count
from wavesim.isa.targets import Target
from wavesim.machine.batch import Dim3
from wavesim.machine.memory.lds import Lds
from wavesim.machine.views import RegisterFile
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array, frozen
from wavesim.observers.listing import Listing
from wavesim.observers.rows import of_rows
from wavesim.support.displayed import Displayed
from wavesim.toolchain.loader.source_lines import Source

Identity = tuple[Dim3 | None, int | None]  # a workgroup, and a wave's number in it


@dataclass
class Contents:
    """Registers by the engine's numbers, and the workgroup's LDS."""

    vectors: Array  # (registers, lanes)
    scalars: Array  # up to SCC, and past it what s_setreg stores
    lds: Array

    @classmethod
    def of_rows(cls, waves: Waves, rows: Array) -> list[Contents]:
        """Those of some of the waves. Registers that they have not used are left unloaded."""
        batch, slots = waves.batch, waves.slots[rows]
        vectors = np.empty((len(rows), vector_count(batch.target), batch.wave_size), np.uint32)
        scalars = np.empty((len(rows), SCALAR_COUNT, 1), np.uint32)
        for copies, file, initial in (
            (vectors, waves.v, batch.initial_vector),
            (scalars, waves.s, batch.initial_scalar),
        ):
            for n in range(copies.shape[1]):
                copies[:, n] = of_rows(file[n], rows) if n in file else initial(n, slots)
        return [
            cls(vectors[at], scalars[at, :, 0], live_lds(waves, row).copy())
            for at, row in enumerate(rows.tolist())
        ]

    def copy(self) -> Contents:
        return Contents(self.vectors.copy(), self.scalars.copy(), self.lds.copy())

    def mask(self, first: int) -> int:
        words = self.scalars[first : first + self.vectors.shape[1] // 32]
        return int.from_bytes(words.tobytes(), "little")


def live_lds(waves: Waves, row: int) -> Array:
    lds = waves.batch.memory(LDS)
    assert isinstance(lds, Lds)
    data: Array = lds.data[waves.slots[row] // lds.waves_per_group, : lds.size]
    return data


@dataclass
class Marks:
    """What a view picks out: the registers that were ever used, and the latest writes."""

    used_vectors: set[int] = field(default_factory=set)
    used_scalars: set[int] = field(default_factory=set)
    vectors: dict[int, int] = field(default_factory=dict)  # with their lanes
    scalars: set[int] = field(default_factory=set)

    def copy(self) -> Marks:
        return Marks(*(part.copy() for part in vars(self).values()))


def describe_wave(identity: Identity) -> str:
    workgroup, wave = identity
    if workgroup is None:
        return "the wave" if wave is None else f"state {wave}"
    return f"wave {wave} of workgroup {workgroup}"


class Snapshot(Displayed):
    """A copy of one wave's state, read-only, with the attributes that a `Wave` has.

    `pc` is the address of the next instruction, as `wavesim disasm` gives it. It is None for a wave
    that has jumped and not yet arrived. `step` counts the instructions that the wave has executed.
    """

    _sealed = False

    def __init__(
        self,
        contents: Contents,
        marks: Marks,
        target: Target,
        listing: Listing | None,
        identity: Identity,
        *,
        pc: int | None,
        mode: int,
        step: int | None,
        done: bool = False,
    ) -> None:
        self._contents, self._marks, self._target, self._listing = contents, marks, target, listing
        self.workgroup, self.wave = identity
        self.pc, self.mode, self.step, self.done = pc, Mode(mode), step, done
        self.arch, self.wave_size = target.arch, contents.vectors.shape[1]
        vectors, scalars = frozen(contents.vectors).T, frozen(contents.scalars)
        self.vgpr = vectors[:, : target.vgpr_count]
        self.agpr = vectors[:, target.first_agpr : target.first_agpr + AGPR_COUNT]
        self.sgpr, self.lds = scalars[: target.sgpr_count], frozen(contents.lds)
        self.v, self.a = RegisterFile("v", self.vgpr), RegisterFile("a", self.agpr)
        self.s = RegisterFile("s", scalars[:NULL])
        self.exec, self.vcc = contents.mask(EXEC), contents.mask(VCC)
        self.scc, self.m0 = int(scalars[SCC]), int(scalars[M0])
        self._sealed = True

    def __setattr__(self, name: str, value: object) -> None:
        if self._sealed:
            raise UsageTypeError(f"a snapshot is a read-only copy, so {name} cannot be set")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        make = partial(Snapshot, pc=self.pc, mode=self.mode, step=self.step, done=self.done)
        identity = self.workgroup, self.wave
        return make, (self._contents, self._marks, self._target, self._listing, identity)

    @property
    def location(self) -> str | None:
        """`pc` as errors give it: `name+0x4c`."""
        return None if self.pc is None or not self._listing else self._listing.location(self.pc)

    @property
    def instruction(self) -> str | None:
        """The text of the next instruction."""
        if self.done or self.pc is None or not self._listing:
            return None
        line = self._listing.line(self.pc, self.mode)
        return line.text if line else None

    @property
    def source(self) -> Source | None:
        """The `file`, `line`, `column` and `text` that the next instruction came from."""
        if self.done or self.pc is None or not self._listing:
            return None
        return self._listing.source(self.pc)

    def __repr__(self) -> str:
        place = "at its end" if self.done else f"at {self.location or 'a jump'}"
        return f"<Snapshot of {describe_wave((self.workgroup, self.wave))} {place}>"


def snapshot_in(waves: Waves, row: int, listing: Listing, pc: int) -> Snapshot:
    """Of one of some waves, straight from the engine, whose address `pc` is."""
    batch, slot = waves.batch, int(waves.slots[row])
    return Snapshot(
        Contents.of_rows(waves, np.array([row]))[0],
        Marks(set(waves.v), set(waves.s)),
        batch.target,
        listing,
        batch.identify(slot),
        pc=listing.code.public_pc(pc),
        mode=waves.mode,
        step=int(batch.steps[slot]) + waves.steps,
    )
