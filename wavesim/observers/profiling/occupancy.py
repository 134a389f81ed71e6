"""How many of a kernel's waves fit on a SIMD at once, and what keeps more out."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from wavesim.isa.descriptor import Descriptor


class Resource(StrEnum):
    WAVE_SLOTS = "wave slots"
    VGPRS = "VGPRs"
    SGPRS = "SGPRs"
    LDS = "LDS"
    BARRIERS = "barriers"


_REGISTERS = (Resource.VGPRS, Resource.SGPRS)


class Occupancy(NamedTuple):
    waves: float  # the mean over the SIMDs that share whole workgroups
    most: int
    limits: tuple[Resource, ...]  # each of these lets no further workgroup in

    def __str__(self) -> str:
        reached = f"{self.waves:g} of {self.most} waves a SIMD"
        if self.waves == self.most:
            return reached
        slots = Resource.WAVE_SLOTS in self.limits  # too few are left for a whole workgroup
        causes = "the workgroup's size" if slots else " and ".join(self.limits)
        return f"{reached}, limited by {causes}"


def occupancy(kernel: Descriptor, *, waves_per_group: int, lds_size: int) -> Occupancy:
    target, unit = kernel.target, kernel.target.compute_unit
    units = 2 if target.workgroup_processors and kernel.workgroup_processor_mode else 1
    simds = units * unit.simds
    width = kernel.wave_size // target.wave_sizes[0]  # a wave64 on RDNA takes two of each register
    vgprs = _rounded_up(width * (kernel.vgpr_granules + 1) * kernel.vgpr_granule, unit.vgpr_granule)

    waves = {Resource.WAVE_SLOTS: unit.waves, Resource.VGPRS: unit.vgprs // vgprs}
    if unit.sgprs:
        waves[Resource.SGPRS] = unit.sgprs // kernel.registers["s"]
    groups = {resource: count * simds // waves_per_group for resource, count in waves.items()}
    if lds_size:
        groups[Resource.LDS] = units * unit.lds // _rounded_up(lds_size, target.lds_granule)
    if waves_per_group > 1:
        groups[Resource.BARRIERS] = units * unit.barriers

    fitting = min(groups.values())
    limits = tuple(resource for resource, count in groups.items() if count == fitting)
    # clang asks for as many registers as the other limits leave to a wave, however few it uses.
    limits = tuple(resource for resource in limits if resource not in _REGISTERS) or limits
    return Occupancy(fitting * waves_per_group / simds, unit.waves, limits)


def _rounded_up(size: int, granule: int) -> int:
    return -(-size // granule) * granule
