"""Each memory model's caches, and the instructions that go past them or empty them.

The source is the "Memory Model" chapter of LLVM's AMDGPUUsage, and what LLVM 19 and 22 emit.
"""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from wavesim.isa.features import MemoryModel
from wavesim.isa.instruction import Instruction


class Scope(IntEnum):
    """How far apart two waves may run, and how far an access is seen without a fence."""

    UNIT, GROUP, CLUSTER, DEVICE, SYSTEM = range(5)


UNIT, GROUP, CLUSTER, DEVICE, SYSTEM = Scope


class Cache(NamedTuple):
    """One that can hold stale data. Waves that are `apart` or further do not share it."""

    apart: Scope
    invalidations: tuple[str, ...]
    cure: str


# It sees no vector store, not even of its own compute unit.
SCALAR_CACHE = Cache(UNIT, ("s_dcache_inv", "s_dcache_inv_vol"), "s_dcache_inv")

Marks = tuple[tuple[dict[str, int], Scope], ...]  # modifiers, of which the first that fit count


class Model(NamedTuple):
    caches: tuple[Cache, ...]
    loads: Marks
    stores: Marks = ()
    updates: Marks = ()  # only those that narrow an atomic, which otherwise reaches the device
    controls: Marks = ()  # of invalidations and write-backs, if they have scopes
    plain_load: Scope = UNIT
    plain_store: Scope = DEVICE  # where atomic stores have no mark, since all are written through
    write_backs: tuple[str, ...] = ()  # if parts of the device keep stores to themselves
    write_back_cure: str = ""

    def invalidated(self, instruction: Instruction) -> tuple[Cache, ...]:
        return tuple(
            cache
            for cache in (*self.caches, SCALAR_CACHE)
            if instruction.mnemonic in cache.invalidations
            and self._covers(instruction, cache.apart)
        )

    def writes_back(self, instruction: Instruction) -> bool:
        return instruction.mnemonic in self.write_backs and self._covers(instruction, DEVICE)

    def _covers(self, instruction: Instruction, scope: Scope) -> bool:
        return not self.controls or (marked_scope(instruction, self.controls) or UNIT) >= scope


def marked_scope(instruction: Instruction, marks: Marks) -> Scope | None:
    for modifiers, scope in marks:
        if all(instruction.modifier(name) == value for name, value in modifiers.items()):
            return scope
    return None


def streams(instruction: Instruction) -> bool:
    """Whether it goes past a cache because its data is used once, and not as an atomic does."""
    return bool(instruction.modifier("slc") or instruction.modifier("nt"))


_SC = (({"sc0": 1, "sc1": 1}, SYSTEM), ({"sc1": 1}, DEVICE), ({"sc0": 1}, GROUP))
_SCOPE = (({"scope": 3}, SYSTEM), ({"scope": 2}, DEVICE), ({"scope": 1}, CLUSTER))
_GL = (
    Cache(GROUP, ("buffer_gl0_inv",), "buffer_gl0_inv"),
    Cache(DEVICE, ("buffer_gl1_inv",), "buffer_gl1_inv"),
)
_INV = ("global_inv", "global_wbinv")
_GFX12 = Model(
    (
        Cache(GROUP, _INV, "global_inv scope:SCOPE_SE"),
        Cache(DEVICE, _INV, "global_inv scope:SCOPE_DEV"),
    ),
    loads=_SCOPE,
    stores=_SCOPE,
    updates=_SCOPE,
    controls=_SCOPE,
)

MODELS = {
    MemoryModel.GFX9: Model(
        (Cache(GROUP, ("buffer_wbinvl1", "buffer_wbinvl1_vol"), "buffer_wbinvl1_vol"),),
        loads=(({"glc": 1}, SYSTEM),),
    ),
    MemoryModel.GFX942: Model(
        (
            Cache(GROUP, ("buffer_inv",), "buffer_inv sc0"),
            Cache(DEVICE, ("buffer_inv",), "buffer_inv sc1"),
        ),
        loads=(*_SC, ({"glc": 1}, DEVICE)),  # a scalar load still has glc
        stores=_SC,
        controls=_SC,
        plain_store=UNIT,
        write_backs=("buffer_wbl2",),
        write_back_cure="buffer_wbl2 sc1",
    ),
    MemoryModel.GFX10: Model(_GL, loads=(({"glc": 1, "dlc": 1}, SYSTEM), ({"glc": 1}, GROUP))),
    MemoryModel.GFX11: Model(_GL, loads=(({"glc": 1, "dlc": 1}, SYSTEM), ({"glc": 1}, DEVICE))),
    MemoryModel.GFX12: _GFX12._replace(plain_store=UNIT),
    MemoryModel.GFX1250: _GFX12._replace(
        caches=(_GFX12.caches[0]._replace(apart=CLUSTER), _GFX12.caches[1]),
        plain_load=GROUP,
        plain_store=GROUP,
        write_backs=("global_wb", "global_wbinv"),
        write_back_cure="global_wb scope:SCOPE_DEV",
    ),
}
