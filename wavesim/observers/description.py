"""All that observers are told of a run, beside what their hooks are shown."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from wavesim.isa.descriptor import Descriptor
    from wavesim.machine.batch import Dim3
    from wavesim.observers.listing import Listing


class Description(NamedTuple):
    """The states of a `Wave` are a row of workgroups, of one wave each."""

    listing: Listing
    semantics: object
    grid: Dim3
    waves_per_group: int
    registers: dict[str, int]  # how many of each of the files "s", "v" and "a"
    lds_size: int
    scratch_size: int
    spans_units: bool  # whether a workgroup's waves may run on different compute units
    starts_defined: bool  # whether all registers, LDS and scratch count as written
    descriptor: Descriptor | None = None  # of a kernel
    clang_version: int | None = None  # the major one, if the code object names it

    @property
    def workgroups(self) -> int:
        return prod(self.grid)
