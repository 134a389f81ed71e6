"""Reads a kernel's descriptor, and refuses one that its target could not start."""

from __future__ import annotations

from wavesim.isa.descriptor import SIZE, Descriptor
from wavesim.isa.targets import Target
from wavesim.toolchain.loader.elf import corrupt
from wavesim.toolchain.loader.image import Image


def read_descriptor(image: Image, address: int, target: Target, name: str) -> Descriptor:
    bits = int.from_bytes(image.view(address, SIZE).tobytes(), "little")
    found = Descriptor(target, bits, address)
    if found.wave_size not in target.wave_sizes:
        raise corrupt(f"kernel {name!r} asks for wave{found.wave_size}, which {target.name} lacks")
    wanted, given = found.enabled_user_sgprs, found.user_sgpr_count
    if wanted > given:
        raise corrupt(f"kernel {name!r} enables {wanted} user SGPRs but has room for {given}")
    return found
