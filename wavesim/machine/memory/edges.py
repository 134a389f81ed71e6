"""Dwords that are only partly in a buffer.

Compilers do an atomic on 8 or 16 bits through the aligned dword around it: as a masked or packed
atomic, or as a load and then a compare-and-swap loop. At a buffer's edge, the rest of that dword
reads as zero and must stay so. Any other access to it is a fault.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from wavesim.compiler.effects import LOAD
from wavesim.errors import DecodeError, ExecutionError, MemoryFault
from wavesim.isa.encoding.decode import decode
from wavesim.isa.targets import Target
from wavesim.machine.memory.access import Owner, Picked, Update, Words
from wavesim.machine.memory.atomics import apply_atomic
from wavesim.machine.memory.faults import stray_access
from wavesim.machine.memory.space import AddressSpace
from wavesim.numerics.lanes import Array

_LOOK_AHEAD = 1024  # instructions; -O0 code is long
_SWAPS = ("_atomic_cmpswap", "_atomic_cmpswap_b32")
_LEAVES = ("s_endpgm", "s_setpc_b64", "s_set_pc_i64", "s_add_pc_i64", "s_branch")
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
        self._unmapped = sum(0xFF << 8 * n for n in range(4) if n not in self._bytes)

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
        if _is_swap(update, operands):  # judged even where its comparison would fail
            first, second = operands
            return not ((first ^ second) & self._outside | first & self._unmapped).any()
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


class LateFault(ExecutionError):
    """Carries to the scheduler the fault of a load that was let through."""

    def __init__(self, fault: MemoryFault, load_pc: int, load_mode: int) -> None:
        super().__init__(fault.message)
        self.fault, self.load_pc, self.load_mode = fault, load_pc, load_mode


@dataclass
class OpenLoad:
    pc: int
    mode: int
    words: dict[int, Array] = field(default_factory=dict)  # the lanes that read each address


class EdgeLoads:
    """Loads of edge words taken for the start of an atomic, until a swap bears that out."""

    def __init__(self, space: AddressSpace) -> None:
        self._space = space
        self.open: dict[int, OpenLoad] = {}  # by the wave's slot

    def admit(self, owner: Owner, picked: Picked, edge: EdgeWord) -> bool:
        batch = owner.batch
        if not (owner.runs_singly or batch.stepwise):
            return False  # `pc` is not the load's, but a block that faults is run again singly
        if not _nears_swap(self._space, owner.pc, batch.target, batch.wave_size):
            return False
        slots = picked.take(owner.slots[:, None])[edge.lanes]
        lanes = picked.take(np.arange(batch.wave_size)[None, :])[edge.lanes]
        for slot in np.unique(slots).tolist():
            load = self.open.setdefault(slot, OpenLoad(owner.pc, owner.mode))
            if load.pc != owner.pc:
                raise self._fault(owner, slot, min(load.words))
            load.words[edge.address] = lanes[slots == slot]
        return True

    def swapped(
        self, owner: Owner, picked: Picked, address: Array, update: Update, operands: Words
    ) -> None:
        """A wave's next compare-and-swap must be on all the edge words that it has loaded."""
        if not (self.open and _is_swap(update, operands)):
            return
        slots = picked.take(owner.slots[:, None])
        for slot in sorted(self.open.keys() & set(slots.tolist())):
            if stray := self.open[slot].words.keys() - set(address[slots == slot].tolist()):
                raise self._fault(owner, slot, min(stray))
            del self.open[slot]

    def ended(self, owner: Owner) -> None:
        if self.open and (slots := self.open.keys() & set(owner.slots.tolist())):
            raise self._fault(owner, min(slots), min(self.open[min(slots)].words))

    def _fault(self, owner: Owner, slot: int, address: int) -> LateFault:
        load = self.open[slot]
        lanes = load.words[address]
        fault = stray_access(self._space, np.full(lanes.size, address, np.uint64), 4, LOAD)
        fault.detail = f"{fault.detail}; the wave ran on, as this might have begun a narrow atomic"
        fault.workgroup, fault.wave = owner.batch.identify(slot)
        fault.lanes = tuple(lanes.tolist())
        return LateFault(fault, load.pc, load.mode)


def _is_swap(update: Update, operands: Words) -> bool:
    """A packed addition has two operands too, but changes a word that equals neither."""
    if len(operands) != 2:
        return False
    word, others = np.ones(1, np.uint32), [np.full(1, 2, each.dtype) for each in operands]
    if others[0].itemsize > word.itemsize:
        return False
    apply_atomic(word, np.zeros(1, np.intp), update, others, True)
    return bool(word[0] == 1)


def _nears_swap(space: AddressSpace, pc: int, target: Target, wave_size: int) -> bool:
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
