"""What the memory spaces share. An address is a `base` for all lanes plus each one's `offset`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from wavesim.compiler.effects import Combine
from wavesim.errors import MemoryFault
from wavesim.machine.memory.strides import Axis, Index, pattern_of
from wavesim.numerics.lanes import Active, Array, as_array, frozen

if TYPE_CHECKING:
    from wavesim.machine.batch import Batch

Words = Sequence[Array]  # one array a register; a byte or a half sits in the low bits
Update = Combine | Callable[..., Array]  # an atomic operation by name, or as f(old, *operands)

ZERO = frozen(as_array(0, np.uint32))
SHIFTS = {1: 0, 2: 1, 4: 2, 8: 3}


class Owner(Protocol):
    """The waves that make an access."""

    batch: Batch
    pc: int  # of their instruction if it is observed or run singly, or else of its block
    mode: int  # at `pc`
    runs_singly: bool
    size: int
    slots: Array  # their numbers in the batch
    memo: dict[Any, Any]  # for whatever a space has worked out about these waves

    def blame(self, error: MemoryFault, lanes: Array) -> MemoryFault: ...


class Reach(NamedTuple):
    """`size` bytes at `base + offset`, in each active lane of some waves."""

    owner: Owner
    active: Active
    base: int
    offset: Array
    size: int

    def picked(self) -> Picked:
        return Picked(self.owner, self.active)

    def short_address(self) -> Array:
        return wrapped_sum(self.base, self.offset)

    def refuse(self, message: str, lanes: Array, **facts: object) -> MemoryFault:
        """The fault of those lanes whose 32-bit addresses are out of range."""
        first = int(np.broadcast_to(self.short_address(), lanes.shape)[lanes][0])
        detail = f"the first lane asked for bytes {first}-{first + self.size - 1}"
        return self.owner.blame(MemoryFault(message, address=first, detail=detail, **facts), lanes)


class Atomic(NamedTuple):
    update: Update
    operands: Words
    returns: bool


class Addressable(Protocol):
    """Either an access takes effect in all its lanes, or it faults and takes none."""

    def load(self, at: Reach) -> Words: ...

    def store(self, at: Reach, words: Words) -> None: ...

    def check_store(self, at: Reach) -> None:
        """Fault if the store would."""

    def atomic(self, at: Reach, atomic: Atomic) -> Array: ...


class Picked:
    """The active lanes of some waves as one flat run, in the order in which they take effect."""

    def __init__(self, owner: Owner, active: Active) -> None:
        self.shape = (owner.size, active.wave_size)
        self.mask = None if active.all else self.full(active.bits)

    def full(self, array: Array) -> Array:
        return array if array.shape == self.shape else np.broadcast_to(array, self.shape)

    def take(self, array: Array) -> Array:
        return self.full(array).ravel() if self.mask is None else self.full(array)[self.mask]

    def put(self, values: Array) -> Array:
        """The inverse of `take`, with zero in inactive lanes."""
        if self.mask is None:
            return values.reshape(self.shape)
        result = np.zeros(self.shape, values.dtype)
        result[self.mask] = values
        return result

    def take_bytes(self, words: Words, size: int) -> Array:
        """A row of `size` bytes for each lane."""
        return np.stack([self.take(word) for word in words], 1).view(np.uint8)[:, :size]

    def put_bytes(self, rows: Array) -> Words:
        padded = np.zeros((len(rows), word_count(rows.shape[1]) * 4), np.uint8)
        padded[:, : rows.shape[1]] = rows
        return [self.put(column.copy()) for column in padded.view(np.uint32).T]


def word_count(size: int) -> int:
    return (size + 3) // 4


def any_bits(array: Array) -> int:
    """The OR of all elements: one pass gives their alignment and a bound on them."""
    return int(np.bitwise_or.reduce(array, None))


def gather(view: Array, index: Index, size: int, step: int = 1) -> Words:
    """Raises IndexError rather than read past the end."""
    if size <= 4:
        return [index.read(view)]
    return [index.read(view[word * step :]) for word in range(size // 4)]


def scatter(view: Array, index: Index, picked: Picked, words: Words, step: int = 1) -> None:
    """Where lanes collide, the last one wins."""
    count = len(words)
    if scatter_strided(view, index, picked, words, step):
        return
    places = picked.take(index.array)
    if count > 1 and step == 1 and _may_stagger(places, count):
        view[places[:, None] + np.arange(count)] = np.stack(list(map(picked.take, words)), 1)
        return
    for number, word in enumerate(words):
        view[number * step :][places] = picked.take(word)


def scatter_strided(view: Array, index: Index, picked: Picked, words: Words, step: int = 1) -> bool:
    """False, with nothing stored, unless all lanes have places of their own at even strides."""
    if index.array.shape != picked.shape or not index.strides:
        return False
    start, whole = index.strides
    if len(words) > 1:
        whole = pattern_of((Axis(len(words), step), *whole.axes))
    if start + whole.last >= len(view) or not whole.distinct:
        return False
    for number, word in enumerate(words):
        window = index.strides.window(view[number * step :])
        lanes = True if picked.mask is None else picked.mask.reshape(window.shape)
        np.copyto(window, picked.full(word).reshape(window.shape), "unsafe", lanes)
    return True


def _may_stagger(index: Array, count: int) -> bool:
    """Whether runs of `count` words may overlap in part. Then they must be written lane by lane."""
    if count.bit_count() == 1:
        return any_bits(index) % count != 0
    return bool((index % count).any())


def wrapped_sum(base: int, offset: Array) -> Array:
    """A 32-bit address."""
    low = offset.astype(np.uint32, copy=False)
    return low + np.uint32(base & 0xFFFFFFFF) if base else low


def check_aligned(at: Reach, address: Array) -> None:
    if any_bits(address) % at.size and (wrong := (address % at.size != 0) & at.active.bits).any():
        first = int(np.broadcast_to(address, wrong.shape)[wrong][0])
        detail = f"address {first:#x} is not a multiple of {at.size}"
        message = f"an atomic of {at.size} bytes is misaligned"
        error = MemoryFault(message, access="atomic", address=first, detail=detail)
        raise at.owner.blame(error, wrong)
