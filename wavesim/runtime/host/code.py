"""Code in host memory, whose end is not known and whose address may be reused."""

from __future__ import annotations

from typing import cast

from wavesim.compiler.blocks import Block
from wavesim.compiler.code import Code
from wavesim.isa.semantics import Semantics
from wavesim.isa.targets import Target
from wavesim.limits import CACHED_HOST_KERNELS
from wavesim.runtime.host.memory import host_bytes

_known: dict[tuple[int, int, int, Target], HostCode] = {}


class HostCode(Code):
    """It is decoded in place as waves reach it, and remembers the bytes that it has compiled."""

    def __init__(self, start: int, entry: int, end: int, target: Target) -> None:
        data = cast(bytes, host_bytes(start, end))  # slices of it are bytes
        super().__init__(data, start, target, target.wave_size(), {"kernel": entry}, origin=entry)
        self._compiled: dict[int, bytes] = {}

    def block(self, pc: int, mode: int, semantics: Semantics) -> Block:
        block, offset = super().block(pc, mode, semantics), pc - self.base
        if block.size > len(self._compiled.get(offset, b"")):
            self._compiled[offset] = self.data[offset : offset + block.size]
        return block

    def is_current(self) -> bool:
        data = self.data
        return all(data[at : at + len(was)] == was for at, was in list(self._compiled.items()))


def code_at(start: int, entry: int, end: int, target: Target) -> HostCode:
    """The kernel at `entry`, whose functions may lie anywhere from `start` to `end`."""
    key = (start + (entry - start) % 4, entry, end, target)
    code = _known.get(key)
    if code is None or not code.is_current():
        if len(_known) >= CACHED_HOST_KERNELS:
            _known.clear()
        code = _known[key] = HostCode(*key)
    return code
