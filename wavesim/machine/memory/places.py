"""Addresses as messages name them."""

from __future__ import annotations

from wavesim.compiler.effects import GLOBAL, LDS, Space
from wavesim.machine.memory.space import AddressSpace


def place_name(memory: AddressSpace, space: Space, address: int) -> str:
    if space is not GLOBAL:
        return f"byte {address} of {'LDS' if space is LDS else space}"
    region = memory.find(address)
    return f"byte {address - region.base} of buffer '{region.name}'" if region else hex(address)
