"""Which pairs of accesses need an order. Machine code does not mark every atomic load and store,
so the part that an access plays is also told from the code and from its wave's other accesses."""

from __future__ import annotations

from enum import Enum, IntEnum, auto
from typing import NamedTuple

from wavesim.compiler.effects import LOAD, STORE, UPDATE
from wavesim.compiler.steps import Step
from wavesim.observers.checks.caches import Scope
from wavesim.observers.checks.disputes import Case
from wavesim.observers.checks.history import Operation


class Part(IntEnum):
    PLAIN = auto()
    GUESS = auto()  # a load with which a compare and swap begins
    UNLOCK = auto()  # a store to what its wave last took with an atomic
    MODIFY = auto()  # a store of something made from what its wave last loaded there


class Role(NamedTuple):
    operation: Operation
    part: Part


class Need(Enum):
    NOTHING = auto()
    COMPLETION = auto()  # atomics: the first must be complete if a flag has announced it
    ORDER = auto()
    ORDER_OR_SAME_VALUE = auto()


def _swaps(step: Step) -> bool:
    return any(word in step.instruction.mnemonic for word in ("cmpswap", "cmpst"))


def _resets(store: Operation, update: Operation) -> bool:
    """Whether a wave sets a counter back, having counted once. That took no lock."""
    return update.counts and store.stores_constant and not update.uses.polls


def roles_of(case: Case) -> list[Role]:
    parts, last = [Part.PLAIN] * len(case.touches), dict[int, int]()
    for index, touch in enumerate(case.touches):
        own, previous = touch.operation, last.get(touch.wave)
        last[touch.wave] = index
        if previous is None:
            continue
        before = case.touches[previous].operation
        if before.kind is LOAD and own.kind is UPDATE and _swaps(own.step):
            parts[previous] = Part.GUESS
        elif own.kind is STORE and before.kind is UPDATE and before.returns:
            parts[index] = Part.PLAIN if _resets(own, before) else Part.UNLOCK
        elif own.kind is STORE and before.kind is LOAD and own.pc in before.uses.in_wave.stores:
            parts[index] = Part.MODIFY
    if any(touch.operation.kind is UPDATE for touch in case.touches):
        for index in last.values():  # its compare and swap may be still to come
            own = case.touches[index].operation
            if own.kind is LOAD and any(map(_swaps, own.uses.in_lane.stores.values())):
                parts[index] = Part.GUESS
    return [Role(touch.operation, part) for touch, part in zip(case.touches, parts, strict=True)]


def need(first: Role, second: Role, apart: Scope, in_one_group: bool) -> Need:
    """For accesses by waves that may run so far apart."""
    reader, writer = sorted((first, second), key=lambda role: _RANKS[role.operation.kind])
    one, other = reader.operation, writer.operation
    is_wide = min(one.reach, other.reach) >= apart
    if other.kind is LOAD:
        return Need.NOTHING
    if one.kind is LOAD:
        if reader.part is Part.GUESS and other.kind is UPDATE:
            return Need.NOTHING
        if not (is_wide and one.acquires) or (writer.part is Part.MODIFY and not one.uses.polls):
            return Need.ORDER
        if other.is_volatile and one.is_volatile and one.is_passed_on:
            return Need.ORDER
        is_data = reader is second and not one.uses.in_wave.steers
        return Need.COMPLETION if is_data else Need.NOTHING
    if is_wide and _is_atomic(reader) and _is_atomic(writer):
        return Need.NOTHING
    if one.kind is UPDATE:
        is_flag = is_wide and one.returns and one.uses.polls
        return Need.NOTHING if is_flag else Need.ORDER
    if Part.MODIFY in (first.part, second.part):
        return Need.ORDER
    # In a workgroup, two instructions that agree by chance are more likely a missing barrier.
    is_meant = one is other or not in_one_group or (one.stores_constant and other.stores_constant)
    return Need.ORDER_OR_SAME_VALUE if is_meant else Need.ORDER


_RANKS = {LOAD: 0, UPDATE: 1, STORE: 2}


def _is_atomic(role: Role) -> bool:
    return role.part is Part.UNLOCK or (role.operation.is_marked and role.part is not Part.MODIFY)
