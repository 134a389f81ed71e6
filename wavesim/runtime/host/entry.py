"""The entry point that tinygrad's mock GPU and remu share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Sized

from wavesim import limits
from wavesim.errors import LaunchError, MemoryFault
from wavesim.isa.descriptor import Descriptor
from wavesim.isa.mode import Mode
from wavesim.isa.targets import Target, find_target
from wavesim.machine.batch import Dim3
from wavesim.runtime.dispatch import Dispatch, run_dispatch
from wavesim.runtime.host.code import HostCode, code_at
from wavesim.runtime.host.memory import HostSpace, given_space, process_space
from wavesim.support.options import whole

_GENERATIONS = {"rdna3": "gfx1151", "rdna4": "gfx1201", "cdna": "gfx950"}
_WORD, _LAST_ADDRESS = 0xFFFFFFFF, (1 << 64) - 1


def run_asm(
    lib: int,
    lib_sz: int,
    gx: int,
    gy: int,
    gz: int,
    lx: int,
    ly: int,
    lz: int,
    args_ptr: int,
    rsrc2: int = 0x19C,
    scratch_size: int = 0,
    arch: str = "rdna3",
    user_data: Sequence[int] | None = None,
    *,
    mode: int | None = None,
    valid_mem_ranges: Iterable[tuple[int, int]] | None = None,
    max_steps: int | None = limits.DEFAULT_MAX_STEPS,
) -> int:
    """Run `gx, gy, gz` workgroups of `lx, ly, lz` on the code at host address `lib`, and give 0.

    `user_data` fills s0 upward, or else `args_ptr` is in s[0:1]. `rsrc2` has the size of LDS, and
    `scratch_size` is for each lane. `arch` is rdna3, rdna4, cdna or a gfx name. An address outside
    `valid_mem_ranges`, or without them outside the process's mappings, is a `MemoryFault`.
    """
    target = target_of(arch)
    lib, lib_sz = _number("lib", lib), _number("lib_sz", lib_sz)
    if max_steps is not None:
        max_steps = whole("max_steps", max_steps, 1, error=LaunchError)
    wanted = Descriptor(target).replace(rsrc2=_number("rsrc2", rsrc2, _WORD))
    most = target.max_workgroups_yz
    dispatch = Dispatch(
        entry=lib,
        grid=(_number("gx", gx, _WORD), _number("gy", gy, most), _number("gz", gz, most)),
        block=_block(lx, ly, lz),
        mode=target.default_mode if mode is None else int(Mode(mode)),
        user_sgprs=_user_sgprs(user_data, _number("args_ptr", args_ptr)),
        # Callers leave the field for work-item ids at 0, and expect x, y and z.
        descriptor=wanted.replace(system_vgpr_workitem_id=2),
        vgpr_count=target.vgpr_count,
        lds_size=min(wanted.lds_units * target.lds_size_unit, target.max_lds),
        scratch_size=_number("scratch_size", scratch_size, limits.SCRATCH_BYTES),
    )
    space = process_space() if valid_mem_ranges is None else given_space(valid_mem_ranges)
    code = _code(space, lib, lib_sz, target)
    run_dispatch(dispatch, code, space, max_steps=max_steps)
    return 0


def target_of(arch: str) -> Target:
    return find_target(_GENERATIONS.get(arch, arch) if isinstance(arch, str) else arch)


def _number(name: str, value: int, most: int = _LAST_ADDRESS) -> int:
    return whole(name, value, 0, most, error=LaunchError)


def _user_sgprs(user_data: Sequence[int] | None, args_ptr: int) -> tuple[int, ...]:
    if not isinstance(user_data, Sized | None):
        raise LaunchError(f"user_data must be a list of 32-bit words, not {user_data!r}")
    if user_data is None or not len(user_data):
        return args_ptr & _WORD, args_ptr >> 32
    if len(user_data) > 32:
        raise LaunchError(f"user_data has {len(user_data)} words, and at most 32 fit")
    return tuple(_number("each word of user_data", word, _WORD) for word in user_data)


def _block(*sizes: int) -> Dim3:
    x, y, z = (_number("a workgroup's size", size) for size in sizes)
    if not 1 <= x * y * z <= limits.WORKGROUP_ITEMS:
        raise LaunchError(
            f"a workgroup has 1 to {limits.WORKGROUP_ITEMS} work-items, not {x * y * z}"
        )
    return x, y, z


def _code(space: HostSpace, lib: int, size: int, target: Target) -> HostCode:
    """The code need not be among the ranges that the kernel may touch."""
    region = space.find(lib, 4) or process_space().find(lib, 4)
    if region is None:
        raise MemoryFault(f"the code at {lib:#x} is not in mapped memory", address=lib)
    return code_at(region.base, lib, min(lib + size, region.end), target)
