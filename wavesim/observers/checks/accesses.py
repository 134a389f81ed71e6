"""Memory accesses in the forms that checks need."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from wavesim.compiler.effects import FLAT, GLOBAL
from wavesim.machine.hooks import Access
from wavesim.machine.memory.access import wrapped_sum
from wavesim.machine.memory.flat import apertures
from wavesim.machine.memory.global_memory import full_address
from wavesim.machine.memory.space import AddressSpace
from wavesim.numerics.lanes import Array


def by_space(access: Access) -> Sequence[Access]:
    """A flat access as one for each space that its lanes reach."""
    if access.space is not FLAT:
        return (access,)
    return [
        access._replace(space=space, active=active)
        for space, active in apertures(access.active, access.offset)
    ]


def addresses(access: Access) -> Array:
    """As int64, which holds any that does not fault."""
    if access.space is GLOBAL and not access.base and access.offset.itemsize == 8:
        return access.offset.view(np.int64)
    if access.space is GLOBAL:
        return full_address(access.base, access.offset).view(np.int64)
    return wrapped_sum(access.base, access.offset).astype(np.int64)


class Buffers:
    """The stretches of global memory. Arrays that overlap make one."""

    def __init__(self, memory: AddressSpace) -> None:
        stretches: list[list[int]] = []
        for region in memory.all_regions():
            if stretches and region.base < stretches[-1][1]:
                stretches[-1][1] = max(stretches[-1][1], region.end)
            else:
                stretches.append([region.base & ~3, region.end])
        self.starts, self.ends = ([stretch[end] for stretch in stretches] for end in (0, 1))

    def number(self, address: int) -> int:
        return bisect_right(self.starts, address) - 1
