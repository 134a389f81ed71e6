"""COMPUTE_PGM_RSRC1 and COMPUTE_PGM_RSRC2: the registers that say how waves start."""

from __future__ import annotations

from typing import NamedTuple

from wavesim.isa.targets import Target


class Rsrc2(NamedTuple):
    scratch: bool
    user_sgpr_count: int
    workgroup_ids: tuple[bool, ...]  # whether each of x, y and z is wanted
    workgroup_info: bool
    work_item_axes: int
    lds_units: int
    exceptions: int  # those that trap

    @classmethod
    def of(cls, bits: int) -> Rsrc2:
        return cls(
            scratch=bool(bits & 1),
            user_sgpr_count=(bits >> 1) & 31,
            workgroup_ids=tuple(bool((bits >> bit) & 1) for bit in (7, 8, 9)),
            workgroup_info=bool((bits >> 10) & 1),
            work_item_axes=((bits >> 11) & 3) + 1,
            lds_units=(bits >> 15) & 0x1FF,
            exceptions=(bits >> 24) & 0x7F,
        )


def initial_mode(rsrc1: int, rsrc2: int, target: Target) -> int:
    rounding_and_denormals, fp16_overflow = (rsrc1 >> 12) & 0xFF, (rsrc1 >> 26) & 1
    mode = rounding_and_denormals | fp16_overflow << 23
    if target.has("rdna4"):  # its MODE has none of the rest
        return mode
    dx10_clamp, ieee = (rsrc1 >> 21) & 1, (rsrc1 >> 23) & 1
    return mode | dx10_clamp << 8 | ieee << 9 | Rsrc2.of(rsrc2).exceptions << 12
