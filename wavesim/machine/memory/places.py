"""Addresses as messages name them."""

from __future__ import annotations

from wavesim.machine.memory.space import AddressSpace


def place_name(memory: AddressSpace, space: str, address: int) -> str:
    if space != "global":
        return f"byte {address} of {'LDS' if space == 'ds' else space}"
    region = memory.find(address)
    return f"byte {address - region.base} of buffer '{region.name}'" if region else hex(address)
