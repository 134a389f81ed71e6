"""How users name registers, lanes and waves."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from wavesim import limits
from wavesim.errors import UsageError
from wavesim.isa.registers import AGPR_COUNT, SPECIAL, number_of, parse_register, plain_name
from wavesim.isa.targets import Target
from wavesim.machine.batch import Dim3
from wavesim.support.options import whole

WaveName = int | tuple[int | Sequence[int], int]
Chosen = bool | WaveName | Sequence[WaveName] | None


class RegisterLanes(NamedTuple):
    """Registers, by the engine's numbers, and the lanes of them that are meant."""

    is_vector: bool
    numbers: range
    lanes: int


def find_place(register: object, lane: object, target: Target, wave_size: int) -> RegisterLanes:
    """A lane of VCC or EXEC picks the word that has its bit. Other scalars ignore it."""
    lanes, words = (1 << wave_size) - 1, slice(wave_size // 32)
    if lane is not None:
        number = whole("lane", lane, 0, wave_size - 1)
        lanes, words = 1 << number, slice(number // 32, number // 32 + 1)
    counts = {"v": target.vgpr_count, "s": target.sgpr_count, "a": AGPR_COUNT * target.agprs}
    found, name = parse_register(register), plain_name(register)
    if found and (name in SPECIAL or found.index + found.count <= counts[found.file]):
        first = number_of(found, target)
        numbers, is_mask = range(first, first + found.count), name in ("vcc", "exec")
        return RegisterLanes(found.file != "s", numbers[words] if is_mask else numbers, lanes)
    hint = 'write "v3", "v[2:3]", "s4", "vcc", "exec", "scc" or "m0"'
    raise UsageError(f"{register!r} is not a register of {target.name}", hint=hint)


def wave_number(name: object, grid: Dim3, waves_per_group: int) -> int:
    """A wave's place in its launch, from that or from `(workgroup, wave)`."""
    if not isinstance(name, tuple):
        return whole("a wave's number", name, 0, prod(grid) * waves_per_group - 1)
    group = (name[0] if isinstance(name[0], tuple | list) else name[:1]) if len(name) == 2 else ()
    if not 1 <= len(group) <= 3:
        raise UsageError(f"{name!r} is not (workgroup, wave)", hint="give several waves in a list")
    x, y, z = (
        whole(f"a workgroup's {axis}", index, 0, size - 1)
        for axis, index, size in zip("xyz", [*group, 0, 0], grid, strict=False)
    )
    wave = whole("a wave's number in its workgroup", name[1], 0, waves_per_group - 1)
    return ((z * grid[1] + y) * grid[0] + x) * waves_per_group + wave


def wave_numbers(chosen: object, grid: Dim3, waves_per_group: int) -> list[int]:
    """What a `trace=` argument asks for."""
    if isinstance(chosen, np.ndarray):
        chosen = chosen.tolist()
    names = [0] if chosen is True else chosen if isinstance(chosen, list | range) else [chosen]
    if len(names[: limits.TRACED_WAVES + 1]) > limits.TRACED_WAVES:
        raise UsageError(f"at most {limits.TRACED_WAVES:,} waves can be traced at once")
    return list(dict.fromkeys(wave_number(name, grid, waves_per_group) for name in names))
