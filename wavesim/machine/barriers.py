"""The barriers of a batch: each workgroup's own, its named ones, and each cluster's.

Waves that execute an instruction together count as arriving one after another.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wavesim.compiler.effects import BarrierKind
from wavesim.numerics.lanes import Array
from wavesim.state import Scalar, add_for_each

ENDED = np.iinfo(np.int64).max  # in place of a count of barriers: nobody waits for such a wave
NONE = -1  # in place of a barrier, a phase or an answer, where an instruction does nothing

WORKGROUP, NAMED, CLUSTER = BarrierKind


class Phases(NamedTuple):
    """For each of some waves, a number for one round of one barrier, or `NONE`.

    A wave that passes a phase comes after the signals of all waves that have that kind and number.
    Numbers are not used twice in a batch.
    """

    kind: BarrierKind
    numbers: Array


def _ranks(keys: Array) -> Array:
    """For each, how many equal ones come before it."""
    order = keys.argsort(kind="stable")
    ranks, ordered = np.empty_like(order), keys[order]
    ranks[order] = np.arange(len(keys)) - ordered.searchsorted(ordered)
    return ranks


class Counted:
    """Barriers that count signals, whoever gives them, and tell the waves that have joined them."""

    def __init__(self, count: int, waves: int) -> None:
        self.count = count
        self.members, self.signals, self.rounds = np.zeros((3, count), np.int64)
        # A wave has one bit for a phase that it has yet to wait for, so it may miss another.
        self.joined, self.heard = np.full((2, waves), NONE)
        self.awaits = np.zeros(waves, bool)

    def _phases(self, barriers: Array, ahead: Scalar = 0) -> Array:
        phases: Array = (self.rounds[barriers] + ahead) * self.count + barriers
        return phases

    def _complete(self, barriers: Array, times: Scalar) -> None:
        told = np.isin(self.joined, barriers) & (self.heard == NONE)
        self.heard[told] = self._phases(self.joined[told])
        self.rounds[barriers] += times

    def signal(self, barriers: Array) -> tuple[Array, Array]:
        """The phase of each signal, and how many that had before it."""
        # One that already has all its signals, as when it has no members, never completes.
        periods = np.where(self.members > self.signals, self.members, ENDED)
        ahead, earlier = np.divmod(self.signals[barriers] + _ranks(barriers), periods[barriers])
        phases = self._phases(barriers, ahead)
        totals = self.signals + np.bincount(barriers, minlength=self.count)
        times, self.signals = np.divmod(totals, periods)
        self._complete(np.flatnonzero(times), times[times > 0])
        return phases, earlier

    def shrink(self, members: Array) -> None:
        """Some have fewer members, of whom none may be missing now."""
        done = (members < self.members) & (self.signals >= np.maximum(members, 1))
        self.members, self.signals[done] = members, 0
        self._complete(np.flatnonzero(done), 1)

    def blocked(self) -> Array:
        held: Array = self.awaits & (self.heard == NONE)
        return held


class Barriers:
    """`signals` and `waits` count, for each wave, its uses of its workgroup's barrier.

    Instructions do nothing to a barrier that does not exist. A lone wave has no named ones.
    """

    def __init__(self, shape: tuple[int, int], named: int, cluster_size: int) -> None:
        self.workgroups, self.width = shape
        size = self.workgroups * self.width
        self.signals, self.waits = np.zeros((2, size), np.int64)
        self.named_count, self.cluster_size = named if self.width > 1 else 0, cluster_size
        self.counted: dict[BarrierKind, Counted] = {}  # named ones are made when first used
        if cluster_size:
            cluster = self.counted[CLUSTER] = Counted(self.workgroups // cluster_size, size)
            cluster.members[:] = cluster_size
            cluster.joined[:] = np.arange(size) // (cluster_size * self.width)

    def _find(self, kind: BarrierKind, slots: Array, number: Scalar) -> tuple[Counted, Array]:
        """Which barrier each wave means, or `NONE`."""
        if kind not in self.counted:
            count = self.workgroups * self.named_count if kind is NAMED else 0
            self.counted[kind] = Counted(count, len(self.signals))
        counted = self.counted[kind]
        if kind is CLUSTER:
            return counted, counted.joined[slots]
        index = _each(number, slots) - 1
        exists = (index >= 0) & (index < self.named_count)
        return counted, np.where(exists, slots // self.width * self.named_count + index, NONE)

    def workgroup_phases(self, counters: Array, slots: Array) -> Phases:
        return Phases(WORKGROUP, (counters[slots] - 1) * self.workgroups + slots // self.width)

    # The instructions. An answer has a number for each wave.

    def signal_workgroup(self, slots: Array) -> None:
        add_for_each(self.signals, slots, 1)

    def first_in_workgroup(self, slots: Array) -> Array:
        """Whether each will be the first to signal."""
        if self.width == 1:
            return np.full(len(slots), NONE)
        groups = slots // self.width
        signals = self.signals.reshape(-1, self.width)[groups]
        leads = self.signals[slots] == (signals * (signals != ENDED)).max(axis=1)
        first: Array = leads & (_ranks(np.where(leads, groups, NONE)) == 0)
        return first

    def signal(
        self, kind: BarrierKind, slots: Array, number: Scalar, members: Scalar
    ) -> tuple[Phases, Array]:
        """A count of members that is not 0 replaces the last. Answers whether each is first."""
        counted, barriers = self._find(kind, slots, number)
        real, counts = barriers != NONE, _each(members, slots)
        counted.members[barriers[real & (counts > 0)]] = counts[real & (counts > 0)]
        phases, first = np.full((2, len(slots)), NONE)
        phases[real], earlier = counted.signal(barriers[real])
        first[real] = earlier == 0
        return Phases(kind, phases), first

    def init(self, slots: Array, number: Scalar, members: Scalar) -> None:
        named, barriers = self._find(NAMED, slots, number)
        real = barriers[barriers != NONE]
        named.rounds[real] += named.signals[real] > 0  # those signals are lost
        named.members[real], named.signals[real] = _each(members, slots)[barriers != NONE], 0

    def join(self, slots: Array, number: Scalar) -> None:
        named, barriers = self._find(NAMED, slots, number)
        obeyed = _each(number, slots) <= self.named_count
        named.joined[slots[obeyed]], named.heard[slots[obeyed]] = barriers[obeyed], NONE

    def leave(self, slots: Array) -> Array:
        """Answers whether each is the last, as one that had joined none is."""
        named, _ = self._find(NAMED, slots, 0)
        if not named.count:
            return np.full(len(slots), NONE)
        barriers, last = named.joined[slots], np.ones(len(slots), bool)
        real = barriers[barriers != NONE]
        last[barriers != NONE] = named.members[real] <= _ranks(real) + 1
        named.joined[slots] = named.heard[slots] = NONE
        named.shrink(np.maximum(named.members - np.bincount(real, minlength=named.count), 0))
        return last

    def state(self, kind: BarrierKind, slots: Array, number: Scalar) -> Array:
        """As s_get_barrier_state gives it, but for the count of named barriers."""
        if kind is WORKGROUP:
            signals = self.signals.reshape(-1, self.width)[slots // self.width]
            live = signals != ENDED
            arrived = live & (signals > signals.min(axis=1)[:, None])
            return _packed(arrived.sum(axis=1), live.sum(axis=1))
        counted, barriers = self._find(kind, slots, number)
        states = np.append(_packed(counted.signals, counted.members), 0)  # `NONE` finds the last
        return states.take(barriers)

    def flags(self, slots: Array) -> Array:
        """As STATE_PRIV has them: the barriers that a wave could pass, and which it has joined."""
        signalled = self.signals.reshape(-1, self.width).min(axis=1)[slots // self.width]
        flags: Array = ((signalled > self.waits[slots]) & (self.width > 1)) << 2
        if named := self.counted.get(NAMED):
            joined = named.joined[slots]
            number = np.where(joined == NONE, 0, joined % max(self.named_count, 1) + 1)
            flags |= (named.heard[slots] != NONE) << 3 | number << 4
        if cluster := self.counted.get(CLUSTER):
            flags |= (cluster.heard[slots] != NONE) << 16
        return flags

    # The scheduler's side

    def wait(self, kind: BarrierKind, slots: Array) -> None:
        if kind is WORKGROUP:
            add_for_each(self.waits, slots, 1)
        elif counted := self.counted.get(kind):
            counted.awaits[slots] = counted.joined[slots] != NONE

    def end(self, slots: Array) -> None:
        """Nobody waits for these waves any more, but at a named barrier that they did not leave."""
        self.signals[slots] = ENDED
        if self.cluster_size:
            live = (self.signals != ENDED).reshape(-1, self.cluster_size, self.width)
            self.counted[CLUSTER].shrink(live.any(axis=2).sum(axis=1))

    def may_pass(self) -> Array | None:
        """For each wave, or None if all may."""
        passes = None
        if self.signals.min() < self.waits.max():
            signalled = self.signals.reshape(-1, self.width).min(axis=1)
            passes = signalled.repeat(self.width) >= self.waits
        for counted in self.counted.values():
            passes = ~counted.blocked() if passes is None else passes & ~counted.blocked()
        return passes

    def release(self, kind: BarrierKind, slots: Array) -> Phases:
        """Waves pass a named barrier or their cluster's."""
        counted, _ = self._find(kind, slots, 0)
        phases = counted.heard[slots]
        counted.heard[slots], counted.awaits[slots] = NONE, False
        return Phases(kind, phases)

    def obstacle(self, kind: BarrierKind, slot: int) -> tuple[str, str | None]:
        """Why a wave can never pass, and a hint."""
        if kind is WORKGROUP:
            return "waves wait at a barrier that others of their workgroup never signal", None
        counted = self.counted[kind]
        barrier = counted.joined[slot]
        signals, members = counted.signals[barrier], counted.members[barrier]
        count = f"which has {signals} of the {members} signals that it needs"
        if kind is CLUSTER:
            hint = "one wave of each workgroup must signal it, and then every wave wait for it"
            return f"waves wait at their cluster's barrier, {count}", hint
        place = f"waves wait at named barrier {barrier % self.named_count + 1}"
        if not members:
            hint = "give their number to s_barrier_init, before any wave signals it"
            return f"{place}, which has no members", hint
        hint = "a wave must join before the barrier completes, and leave it if it ends early"
        return f"{place}, {count}", hint


def _each(value: Scalar, slots: Array) -> Array:
    return np.broadcast_to(np.ravel(value), slots.shape).astype(np.int64)


def _packed(signals: Array, members: Array) -> Array:
    return (signals & 127) << 16 | members << 4 | 1
