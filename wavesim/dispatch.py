"""Runs a grid of workgroups, in batches small enough for a cache."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from wavesim.code import Code
from wavesim.memory.space import AddressSpace

Dim3 = tuple[int, int, int]


@dataclass(frozen=True)
class Dispatch:
    """What the command processor is told: where waves start, and what they start with."""

    entry: int
    grid: Dim3  # in workgroups
    block: Dim3
    mode: int
    user_sgprs: tuple[int, ...]  # from s0 upward
    rsrc2: int  # COMPUTE_PGM_RSRC2: the user SGPR count, and which system registers follow
    vgpr_count: int
    lds_size: int = 0
    scratch_size: int = 0  # for each lane
    dynamic_stack: bool = False  # the scratch size is a guess, so running past it is a fault


def run_dispatch(
    dispatch: Dispatch,
    code: Code,
    space: AddressSpace,
    *,
    max_steps: int | None,
    progress: Callable[[int, int], None] | None = None,
) -> int:
    """Run every workgroup to its end, and give the number of wave-instructions executed.

    `progress` is told how many workgroups are done, and of how many.
    """
    raise NotImplementedError
