"""Says what a stray access was probably meant for."""

from __future__ import annotations

from wavesim.compiler.effects import LOAD, STORE, UPDATE, AccessKind
from wavesim.errors import MemoryFault
from wavesim.machine.memory.space import AddressSpace
from wavesim.numerics.lanes import Array

_VERBS = {LOAD: "load", STORE: "store", UPDATE: "update"}
_NULL_PAGE = 1 << 32


def stray_access(
    space: AddressSpace, addresses: Array, size: int, access: AccessKind, is_tile: bool = False
) -> MemoryFault:
    """`addresses` are those of the lanes of one wave that are at fault, or of its tile's runs."""
    first, count = int(addresses[0]), addresses.size
    who = f"{count} lanes {_VERBS[access]}" if count > 1 else f"1 lane {_VERBS[access]}s"
    asked = f"the lane{'s' * (count > 1)} asked for"
    mend = f"guard the {access}"
    if is_tile:
        who, asked = f"a tensor instruction {_VERBS[access]}s", "its tile has"
        mend = "check the tensor's sizes and strides,"
    low, high = int(addresses.min()), int(addresses.max()) + size - 1
    region = space.nearest(first)
    if region is None:
        what = "through a null pointer" if first < _NULL_PAGE else "outside every buffer"
        hint = "check the pointer: pass an array for it, or an address that map() gave"
        detail = f"{asked} addresses {low:#x}-{high:#x}"
        return MemoryFault(
            f"{who} {what}", access=access.value, address=first, detail=detail, hint=hint
        )
    if first < region.base:
        what, hint = "before the start of", "check for a negative index"
    elif first + size > region.end:
        what, hint = "past the end of", f"{mend} or enlarge '{region.name}'"
    else:
        what, hint = "into the read-only", "pass an array that is writeable"
    low, high = low - region.base, high - region.base
    return MemoryFault(
        f"{who} {what} buffer '{region.name}' ({region.data.size} bytes)",
        access=access.value,
        address=first,
        buffer=str(region.name),
        detail=f"{asked} bytes {low}{'-' if low >= 0 else ' to '}{high}",
        hint=hint,
    )
