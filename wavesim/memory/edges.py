"""Dwords that are only partly in a buffer.

Compilers do an atomic on 8 or 16 bits through the aligned dword around it: as a masked or packed
atomic, or as a load and then a compare-and-swap loop. At a buffer's edge, the rest of that dword
reads as zero and must stay so. Any other access to it is a fault.
"""

from __future__ import annotations

import numpy as np

from wavesim.errors import DecodeError
from wavesim.isa.decode import decode
from wavesim.isa.targets import Target
from wavesim.memory.access import Update, Words
from wavesim.memory.atomics import apply_atomic
from wavesim.memory.space import AddressSpace
from wavesim.numerics.lanes import Array

# A wave's `pc` may be a whole block before its load, and -O0 code is long.
_LOOK_AHEAD = 1024  # instructions
_SWAPS = ("_atomic_cmpswap", "_atomic_cmpswap_b32")
_LEAVES = ("s_endpgm", "s_setpc_b64", "s_branch")
# The operations that have an operand which leaves bytes alone, and that operand.
_IDENTITIES = {"add": 0, "sub": 0, "or": 0, "xor": 0, "and": 0xFFFFFFFF}


class EdgeWord:
    """One such dword, and the lanes that ask for it."""

    def __init__(self, space: AddressSpace, address: int, lanes: Array) -> None:
        self.address, self.lanes = address, lanes
        self._bytes: dict[int, Array] = {}
        for number, at in enumerate(range(address, address + 4)):
            if region := space.find(at, 1, True) or space.find(at):
                self._bytes[number] = region.data[at - region.base :][:1]
        self._writable = [number for number, byte in self._bytes.items() if byte.flags.writeable]
        self._outside = sum(0xFF << 8 * n for n in range(4) if n not in self._writable)

    @property
    def is_writable(self) -> bool:
        return bool(self._writable)

    def read(self) -> Array:
        return np.array([sum(b.item() << 8 * n for n, b in self._bytes.items())], np.uint32)

    def _history(self, update: Update, operands: Words) -> Array:
        """What each lane would find, and then what the last would leave."""
        word, index = self.read(), np.zeros(self.lanes.size, np.intp)
        return np.append(apply_atomic(word, index, update, operands, True), word)

    def confines(self, update: Update, operands: Words) -> bool:
        """Whether an atomic keeps to the bytes that can be written."""
        if isinstance(update, str):
            identity = _IDENTITIES.get(update)
            if identity is None or ((operands[0] ^ identity) & self._outside).any():
                return False
        return not ((self._history(update, operands) ^ self.read()) & self._outside).any()

    def apply(self, update: Update, operands: Words) -> Array:
        history = self._history(update, operands)
        for number in self._writable:
            self._bytes[number][0] = history[-1:].view(np.uint8)[number]
        return history[:-1]


def nears_swap(space: AddressSpace, pc: int, target: Target, wave_size: int) -> bool:
    """Whether a dword compare-and-swap is a short way ahead of `pc`, along any branch."""
    code, queue = space.find(pc), [pc]
    if code is None:
        return False
    for at in queue:
        if len(queue) > _LOOK_AHEAD:
            break
        if not code.base <= at < code.end:
            continue
        try:
            found = decode(code.data[at - code.base :][:32].tobytes(), 0, target, wave_size)
        except DecodeError:
            continue
        if found.mnemonic.endswith(_SWAPS):
            return True
        end = at + len(found.code)
        following = [] if found.mnemonic in _LEAVES else [end]
        if found.mnemonic.startswith(("s_branch", "s_cbranch_")):
            following.append(end + 4 * int.from_bytes(found.code[:2], "little", signed=True))
        queue += [address for address in following if address not in queue]
    return False
