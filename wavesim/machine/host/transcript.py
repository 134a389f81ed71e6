"""What the waves of one batch have printed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from wavesim import limits
from wavesim.machine.batch import Batch
from wavesim.machine.host.printf import Arguments, formatted


class Turn(NamedTuple):
    """A message's place in the output, whichever wave was first to run."""

    workgroup: int
    barriers: int  # that its wave had passed
    slot: int
    call: int
    lane: int


@dataclass
class Allowance:
    """The bytes that a launch may still print."""

    room: int
    has_dropped: bool = False


class Complaint(NamedTuple):
    """The first that a wave wrote to standard error, as a failed assertion does."""

    turn: Turn
    text: bytes
    lanes: list[int]


class Transcript:
    def __init__(self, batch: Batch, allowance: Allowance) -> None:
        self.batch, self.allowance = batch, allowance
        self.messages: list[tuple[Turn, bytes]] = []
        self.complaints: dict[int, Complaint] = {}  # by slot
        self._calls = 0

    @property
    def is_full(self) -> bool:
        return self.allowance.room < 0

    def turns(self, slots: list[int], lanes: list[int]) -> list[Turn]:
        """Those of some lanes that make a call together now."""
        self._calls += 1
        width, barriers = self.batch.waves_per_group, self.batch.waits[slots].tolist()
        return [
            Turn(slot // width, passed, slot, self._calls, lane)
            for slot, passed, lane in zip(slots, barriers, lanes, strict=True)
        ]

    def print(self, turn: Turn, template: bytes, arguments: Arguments) -> int:
        """Gives what printf does: the count of bytes, or -1."""
        if (room := self.allowance.room) < 0:
            return -1
        if text := formatted(template, arguments, room):
            self.messages.append((turn, text[:room]))
            self.allowance.room -= len(text)
            self.allowance.has_dropped |= self.is_full
        return -1 if self.is_full else len(text)

    def complain(self, turn: Turn, template: bytes, arguments: Arguments) -> None:
        first = self.complaints.get(turn.slot)
        if first is None:
            text = formatted(template, arguments, limits.ASSERTION_BYTES)[: limits.ASSERTION_BYTES]
            self.complaints[turn.slot] = Complaint(turn, text, [turn.lane])
        elif first.turn.call == turn.call:
            first.lanes.append(turn.lane)

    def text(self) -> bytes:
        complaints = [(each.turn, each.text) for each in self.complaints.values()]
        return b"".join(text for _, text in sorted(self.messages + complaints))
