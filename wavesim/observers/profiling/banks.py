"""Which lanes of an LDS access meet in a bank."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from wavesim.compiler.effects import LOAD, UPDATE, AccessKind
from wavesim.isa.compute_units import Banks, Phase
from wavesim.numerics.lanes import Array, frozen
from wavesim.observers.profiling.footprint import IDLE, Footprint, each_wave, without_repeats


class Service(NamedTuple):
    """How LDS serves one kind and size of access."""

    phase: Phase
    shares: bool  # lanes that use one dword are served together, as those of an atomic cannot be

    @classmethod
    def of(cls, banks: Banks, kind: AccessKind, size: int) -> Service:
        by_dwords = banks.loads if kind is LOAD else banks.stores
        return cls(by_dwords[min(-(-size // 4), len(by_dwords)) - 1], kind is not UPDATE)


class Meeting(NamedTuple):
    """The lanes of one phase that use a bank, which serves them in `turns`."""

    phase: int
    bank: int
    turns: int
    lanes: tuple[int, ...]


@cache
def _phases(phase: Phase, wave_size: int) -> Array:
    """A row of lanes for each."""
    found = {tuple(sorted(lane ^ shift for lane in phase.lanes)) for shift in range(wave_size)}
    return frozen(np.array(sorted(found))[:, :wave_size])


def _dwords(service: Service, footprint: Footprint) -> Array:
    """By wave, phase, lane of the phase, and dword of the lane."""
    return footprint.units(4).take(_phases(service.phase, footprint.active.shape[1]), axis=1)


def _turns(service: Service, dwords: Array) -> Array:
    """By bank, wave and phase."""
    banks, rows = service.phase.banks, dwords.reshape(np.prod(dwords.shape[:2]), -1)
    rows = without_repeats(rows) if service.shares else rows
    places = (rows & (banks - 1)) * len(rows) + np.arange(len(rows))[:, None]
    used = places[rows != IDLE] if rows.min() == IDLE else places.ravel()
    return np.bincount(used, minlength=banks * len(rows)).reshape(banks, *dwords.shape[:2])


def _conflicts(service: Service, footprint: Footprint) -> Array:
    longest = _turns(service, _dwords(service, footprint)).max(axis=0)
    extra: Array = np.maximum(longest - 1, 0).sum(axis=1)
    return extra


def conflicts(service: Service, footprint: Footprint) -> Array:
    """The extra turns that each wave takes. Moving every lane by a dword only renames the banks."""
    return each_wave(_conflicts, service, footprint, period=4)


def meetings(service: Service, footprint: Footprint) -> list[Meeting]:
    """Of one wave."""
    dwords, banks = _dwords(service, footprint), service.phase.banks
    turns, lanes = (
        _turns(service, dwords)[:, 0].T,
        _phases(service.phase, footprint.active.shape[1]),
    )
    found = []
    for phase, bank in np.argwhere(turns).tolist():
        own = dwords[0, phase]
        users = lanes[phase][((own != IDLE) & (own % banks == bank)).any(axis=1)]
        found.append(Meeting(phase, bank, int(turns[phase, bank]), tuple(users.tolist())))
    return found
