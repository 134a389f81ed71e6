"""The waves that stand at one address, and the services that generated code calls on them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from wavesim.compiler.effects import (
    FLAT,
    GLOBAL,
    LOAD,
    STORE,
    UPDATE,
    AccessKind,
    BarrierAction,
    BarrierKind,
    Fact,
    Halt,
    Indexing,
    Space,
)
from wavesim.errors import ExecutionError, MemoryFault, Trap, UnsupportedInstruction
from wavesim.isa.instruction import NULL
from wavesim.machine.barriers import WORKGROUP
from wavesim.machine.hooks import Access
from wavesim.machine.memory import strides
from wavesim.machine.memory.access import ZERO, Atomic, Reach, Update, Words, any_bits
from wavesim.machine.memory.buffer import BufferAccess
from wavesim.machine.memory.strides import KnownStrides
from wavesim.machine.memory.tensor import TileMove
from wavesim.numerics.lanes import Active, Array, as_array, select, uniform_active
from wavesim.state import RegisterFile, Scalar, State, add_for_each
from wavesim.support import approximations

if TYPE_CHECKING:
    from wavesim.machine.batch import Batch

Error = TypeVar("Error", bound=ExecutionError)

_SIGNALS = BarrierAction.SIGNAL, BarrierAction.SIGNAL_FIRST
_SIZE = attrgetter("size")
_STOPS = {Halt.UNSUPPORTED: UnsupportedInstruction, Halt.FAULT: MemoryFault}


class Waves(State):
    """`slots` are their numbers in the batch."""

    __slots__ = (
        "_active",
        "batch",
        "known_strides",
        "memo",
        "mode",
        "pc",
        "runs_singly",
        "slots",
        "steps",
    )

    def __init__(self, batch: Batch, slots: Array, pc: int, mode: int) -> None:
        self.batch, self.slots, self.size = batch, slots, len(slots)
        self.pc, self.mode = pc, mode
        self.s = RegisterFile(batch.initial_scalar, slots)
        self.v = RegisterFile(batch.initial_vector, slots)
        self.steps = 0  # executed since they were last counted in the batch
        self.runs_singly = False  # they are in `Block.run_singly`
        self.memo: dict[Any, Any] = {}
        self.known_strides: KnownStrides | None = None
        self._active: tuple[Any, Any, Any] = (None, None, None)

    # Splitting and merging

    def count_steps(self) -> None:
        if self.steps:
            add_for_each(self.batch.steps, self.slots, self.steps)
            self.steps = 0

    def subset(self, chosen: Array) -> Waves:
        """The waves at some positions among these."""
        part = Waves(self.batch, self.slots.take(chosen), self.pc, self.mode)
        part.steps = self.steps
        part.take(self, chosen)
        return part

    @staticmethod
    def merge(groups: Sequence[Waves]) -> Waves:
        first = groups[0]
        if len(groups) == 1:
            return first
        steps = max(groups, key=_SIZE).steps  # so that the largest group need not be counted
        for group in groups:
            group.steps -= steps
            group.count_steps()
        slots = np.concatenate([group.slots for group in groups])
        whole = Waves(first.batch, slots, first.pc, first.mode)
        whole.steps = steps
        whole.join(groups)
        return whole

    # Lanes

    def active(self, low: Scalar, high: Scalar | None = None) -> Active:
        """The lanes of a mask, given as one word or two."""
        last_low, last_high, active = self._active
        if low is not last_low or high is not last_high:
            size = self.batch.wave_size
            if isinstance(low, int) and not isinstance(high, np.ndarray):
                active = uniform_active(low | (high or 0) << 32, size)
            elif high is None:
                active = Active(_array(low, np.uint32), size)
            else:
                active = Active(_array(high, np.uint32).astype(np.uint64) << 32 | low, size)
            self._active = low, high, active
        return active  # type: ignore[no-any-return]

    def blame(self, error: Error, lanes: Array, by_lane: bool = True) -> Error:
        """Name the first wave that has any of `lanes`, and those."""
        lanes = np.broadcast_to(lanes, (self.size, self.batch.wave_size))
        row = int(lanes.any(axis=1).argmax())
        error.workgroup, error.wave = self.batch.identify(int(self.slots[row]))
        error.lanes = tuple(np.flatnonzero(lanes[row]).tolist()) if by_lane else ()
        return error

    def stop(self, where: Active, by_lane: bool, kind: Halt, reason: str, code: int) -> None:
        if where.any:
            error = Trap(reason, code=code) if kind is Halt.TRAP else _STOPS[kind](reason)
            raise self.blame(error, where.bits, by_lane)

    def approximate(self, where: Active, mnemonic: str) -> None:
        if where.any:
            self.note_approximate([mnemonic])

    def note_approximate(self, mnemonics: Collection[str]) -> None:
        self.batch.approximate.update(mnemonics)
        approximations.note(mnemonics)

    # Memory

    def reach(self, space: Space, active: Active, base: int, offset: Scalar, size: int) -> Reach:
        if isinstance(offset, np.ndarray):
            return Reach(self, active, base, offset, size)
        if space is FLAT:  # its offset alone picks the aperture
            return Reach(self, active, base, as_array(offset, np.uint64), size)
        return Reach(self, active, base + offset, ZERO, size)

    def _report(self, kind: AccessKind, space: Space, at: Reach, words: Words) -> None:
        if self.batch.global_memory.is_hosts(at):
            return
        access = Access(kind, space, at.active, at.base, at.offset, at.size, words)
        for observer in self.batch.observers:
            observer.access(self, access)

    def load(self, space: Space, active: Active, base: int, offset: Scalar, size: int) -> Words:
        at = self.reach(space, active, base, offset, size)
        words = self.batch.memory(space).load(at)
        if self.batch.observers:
            self._report(LOAD, space, at, words)
        return words

    def store(
        self, space: Space, active: Active, base: int, offset: Scalar, size: int, words: Words
    ) -> None:
        at = self.reach(space, active, base, offset, size)
        self.batch.memory(space).store(at, words)
        if self.batch.observers:
            self._report(STORE, space, at, words)

    def advance(self, index: Array, amount: Scalar) -> Array:
        """The sum of a register that may be an index, and of a number that all lanes share."""
        result: Array = index + amount
        if self.known_strides:
            self.known_strides.advanced(index, int(amount), result)
        return result

    @staticmethod
    def signed_offset(words: Array) -> Array:
        """Few are negative, and the others are faster if they stay 32 bits wide."""
        return words.view(np.int32).astype(np.uint64) if any_bits(words) >> 31 else words

    def load_elements(
        self, active: Active, bases: Scalar, index: Array, high: Scalar, form: Indexing, size: int
    ) -> Words:
        """A global load of `bases + {high, index} * size`: most are elements of one array."""
        base = bases if type(bases) is int else _shared(bases)
        if base is None:
            return self.load(
                GLOBAL, active, 0, _element_offset(index, high, form, size) + bases, size
            )
        if not high if type(high) is int else _is_zero(high):
            found = None
            if index.size >= strides.FEWEST_LANES:
                self.known_strides = self.known_strides or KnownStrides()
                found = self.known_strides.of(index)
            words = self.batch.global_memory.load_elements(base, index, found, size)
            if words:
                if self.batch.observers:
                    offset = _element_offset(index, high, form, size)
                    self._report(LOAD, GLOBAL, Reach(self, active, base, offset, size), words)
                return words
        return self.load(GLOBAL, active, base, _element_offset(index, high, form, size), size)

    def store_elements(
        self,
        active: Active,
        bases: Scalar,
        index: Array,
        high: Scalar,
        form: Indexing,
        size: int,
        words: Words,
    ) -> None:
        base, plain = _shared(bases), not self.batch.observers and _is_zero(high)
        if base is None:
            address = _element_offset(index, high, form, size) + bases
            self.store(GLOBAL, active, 0, address, size, words)
        elif not (
            plain
            and self.batch.global_memory.store_elements(self, active, base, index, size, words)
        ):
            self.store(GLOBAL, active, base, _element_offset(index, high, form, size), size, words)

    def atomic(
        self,
        space: Space,
        active: Active,
        base: int,
        offset: Scalar,
        size: int,
        update: Update,
        operands: Words,
        returns: bool,
    ) -> Array:
        at = self.reach(space, active, base, offset, size)
        found = self.batch.memory(space).atomic(at, Atomic(update, operands, returns))
        if self.batch.observers:
            self._report(UPDATE, space, at, operands)
        return found

    def check_store(
        self, space: Space, active: Active, base: int, offset: Scalar, size: int
    ) -> None:
        """Fault now if the store would, for an instruction that makes several."""
        self.batch.memory(space).check_store(self.reach(space, active, base, offset, size))

    buffer = BufferAccess

    def _report_buffer(self, kind: AccessKind, buffer: BufferAccess) -> None:
        for observer in self.batch.observers:
            observer.buffer(self, kind, buffer)

    def load_buffer(self, buffer: BufferAccess, size: Scalar, whole: bool, count: int) -> Words:
        self._report_buffer(LOAD, buffer)
        return buffer.load(self, size, whole, count)

    def store_buffer(self, buffer: BufferAccess, size: Scalar, whole: bool, words: Words) -> None:
        self._report_buffer(STORE, buffer)
        buffer.store(self, size, whole, words)

    def atomic_buffer(
        self, buffer: BufferAccess, size: int, update: Update, operands: Words, returns: bool
    ) -> Array:
        self._report_buffer(UPDATE, buffer)
        return buffer.atomic(self, size, update, operands, returns)

    def move_tile(self, *fields: Any) -> None:
        TileMove(*fields).run(self)

    def load_scalar(self, wanted: Scalar, base: int, offset: Scalar, size: int) -> Sequence[Scalar]:
        """Words for the waves in which `wanted` holds: ints, if the arguments are."""
        uniform = not isinstance(wanted, np.ndarray) and not isinstance(offset, np.ndarray)
        if uniform and wanted and not self.batch.observers:
            words = self.batch.global_memory.load_uniform(base + int(offset), size)
            if words:
                return words
        first_lanes = _array(wanted, bool).astype(f"u{self.batch.wave_size // 8}")
        active = Active(first_lanes, self.batch.wave_size)
        loaded = self.load(GLOBAL, active, base, offset, size)
        return [word.item(0) if uniform else word[:, :1].copy() for word in loaded]

    # Registers whose numbers are known only now. Out of range, reads see register 0.

    def _numbers(
        self, number: Scalar, valid: Callable[[int], bool]
    ) -> list[tuple[int | None, Array]]:
        numbers = _array(number, np.uint32)
        return [(n if valid(n) else None, numbers == n) for n in np.unique(numbers).tolist()]

    def read_vector(self, number: Scalar) -> Array:
        result = ZERO
        for index, chosen in self._numbers(number, self.batch.has_vector):
            result = np.where(chosen, self.v[index or 0], result)
        return result

    def write_vector(self, number: Scalar, value: Scalar, active: Active) -> None:
        for index, chosen in self._numbers(number, self.batch.has_vector):
            if index is not None:
                self.v[index] = active.where(chosen).blend(_array(value, np.uint32), self.v[index])

    def read_scalar(self, number: Scalar) -> Array:
        result = ZERO
        for index, chosen in self._numbers(number, self.batch.has_scalar):
            result = np.where(chosen, _array(self.s[index or 0], np.uint32), result)
        return result

    def write_scalar(self, number: Scalar, value: Scalar, wanted: Scalar) -> None:
        for index, chosen in self._numbers(number, self.batch.has_scalar):
            if index is not None and index != NULL:
                new, old = _array(value, np.uint32), _array(self.s[index], np.uint32)
                merged = select(chosen & _array(wanted, bool), new, old)
                self.s[index] = merged.item() if len(merged) == 1 else merged

    # The scheduler's side

    def barrier(
        self, action: BarrierAction, kind: BarrierKind, number: Scalar, members: Scalar
    ) -> Array:
        barriers, slots, answer = self.batch.barriers, self.slots, ZERO
        if action in _SIGNALS:
            answer = self._signal(kind, number, members, action is not _SIGNALS[0])
        elif action is BarrierAction.INIT:
            barriers.init(slots, number, members)
        elif action is BarrierAction.JOIN:
            barriers.join(slots, number)
        elif action is BarrierAction.LEAVE:
            answer = barriers.leave(slots)
        else:
            answer = barriers.state(kind, slots, number)
        return answer if answer is ZERO else answer.astype(np.uint32)[:, None]

    def _signal(self, kind: BarrierKind, number: Scalar, members: Scalar, asks: bool) -> Array:
        barriers, slots = self.batch.barriers, self.slots
        if kind is WORKGROUP:
            first = barriers.first_in_workgroup(slots) if asks else ZERO
            barriers.signal_workgroup(slots)
            if not self.batch.observers:
                return first
            phases = barriers.workgroup_phases(barriers.signals, slots)
        else:
            phases, first = barriers.signal(kind, slots, number, members)
        for observer in self.batch.observers:
            observer.signalled(self, phases)
        return first

    def fact(self, name: Fact) -> Array:
        self.count_steps()
        return self.batch.fact(name, self.slots)[:, None].astype(np.uint64)


def _array(value: Scalar, dtype: type) -> Array:
    return value if isinstance(value, np.ndarray) else as_array(value, dtype)


def _is_zero(value: Scalar) -> bool:
    return not (np.count_nonzero(value) if isinstance(value, np.ndarray) else value)


def _shared(value: Scalar) -> int | None:
    """The number that every lane has, if they have the same."""
    if not isinstance(value, np.ndarray):
        return value
    first = value.item(0)
    return first if value.item(-1) == first and (value == first).all() else None


def _element_offset(index: Array, high: Scalar, form: Indexing, size: int) -> Array:
    shift = size.bit_length() - 1
    if _is_zero(high) and int(index.max()) << shift < 1 << 31:  # all forms agree, in fewer bytes
        return index << shift
    if form is Indexing.WIDE:
        whole: Array = _array(high, np.uint32).astype(np.uint64) << 32 | index
        return whole << shift
    if form is Indexing.SIGNED:
        return index.view(np.int32).astype(np.uint64) << shift
    return index << shift if form is Indexing.WRAPPED else Waves.signed_offset(index << shift)
