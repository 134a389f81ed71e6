"""The 64-byte kernel descriptor: how a kernel wants its waves set up."""

from __future__ import annotations

import struct
from dataclasses import dataclass

from wavesim.isa.resources import Rsrc2, initial_mode
from wavesim.isa.targets import Target
from wavesim.toolchain.loader.elf import corrupt

SIZE = 64

# The user SGPRs that a kernel can ask for, in register order, with their sizes.
USER_SGPRS = {
    "private_segment_buffer": 4,
    "dispatch_ptr": 2,
    "queue_ptr": 2,
    "kernarg_segment_ptr": 2,
    "dispatch_id": 2,
    "flat_scratch_init": 2,
    "private_segment_size": 1,
}

_LAYOUT = struct.Struct("<III4xq20xIIIHH4x")
_PRELOAD_PROLOGUE = 256  # bytes of code for firmware that cannot preload arguments


@dataclass(frozen=True)
class Descriptor:
    address: int
    entry: int
    wave_size: int
    lds_size: int
    scratch_size: int
    kernarg_size: int
    vgpr_count: int
    mode: int
    rsrc1: int
    rsrc2: int
    rsrc3: int
    user_sgprs: tuple[str, ...]
    preload: range  # dwords of the arguments that follow the user SGPRs
    dynamic_stack: bool


def read_descriptor(data: bytes, address: int, target: Target, name: str) -> Descriptor:
    lds, scratch, kernarg, entry, rsrc3, rsrc1, rsrc2, properties, preloaded = _LAYOUT.unpack(data)
    wave_size = 32 if properties >> 10 & 1 else 64
    user_sgprs = tuple(field for bit, field in enumerate(USER_SGPRS) if properties >> bit & 1)
    preload = range(preloaded >> 7, (preloaded >> 7) + (preloaded & 127))
    wanted = sum(map(USER_SGPRS.__getitem__, user_sgprs)) + len(preload)
    given = Rsrc2.of(rsrc2).user_sgpr_count
    if wave_size not in target.wave_sizes:
        raise corrupt(f"kernel {name!r} asks for wave{wave_size}, which {target.name} lacks")
    if wanted > given:
        raise corrupt(f"kernel {name!r} enables {wanted} user SGPRs but has room for {given}")
    granule = 8 if wave_size == 32 or target.has("agprs") else 4
    return Descriptor(
        address=address,
        entry=address + entry + (_PRELOAD_PROLOGUE if preload else 0),
        wave_size=wave_size,
        lds_size=lds,
        scratch_size=scratch,
        kernarg_size=kernarg,
        vgpr_count=min(((rsrc1 & 63) + 1) * granule, target.vgpr_count),
        mode=initial_mode(rsrc1, rsrc2, target),
        rsrc1=rsrc1,
        rsrc2=rsrc2,
        rsrc3=rsrc3,
        user_sgprs=user_sgprs,
        preload=preload,
        dynamic_stack=bool(properties >> 11 & 1),
    )
