"""The host's side of ROCm's host calls, by which HIP and Triton print.

A wave pops a packet from a stack, fills it, pushes it on another, rings a doorbell and waits. Here
each wave sees a buffer of its own with one packet, so that none has to wait for another.
"""

from __future__ import annotations

from itertools import compress

import numpy as np

from wavesim import limits
from wavesim.errors import UnsupportedInstruction
from wavesim.machine.host.printf import padded_arguments
from wavesim.machine.host.transcript import Transcript, Turn
from wavesim.machine.memory.access import Atomic, Reach, Words
from wavesim.machine.memory.global_memory import GlobalMemory
from wavesim.machine.memory.space import AddressSpace
from wavesim.numerics.lanes import Array, lane_bits

# include/wavesim_printf.h, in the toolchain, is a wave's side of this layout.
_BUFFER = np.dtype(
    [
        *((name, "<u8") for name in ("headers", "payloads", "doorbell", "free", "ready", "mask")),
        ("header", [("next", "<u8"), ("lanes", "<u8"), ("service", "<u4"), ("control", "<u4")]),
        ("signal", [("kind", "<u8"), ("value", "<u8"), ("mailbox", "<u8"), ("rest", "<u8", 4)]),
        ("payload", "<u8", (64, 8)),
    ]
)
_PRINTF, _DEVICE_MEMORY = 2, 3  # services

# A lane's first word describes the other seven, which are the next part of its message.
_BEGINS, _ENDS, _LENGTH_SHIFT = 1, 2, 5
_TO_STANDARD_ERROR = 1  # in the first word of a message
_FAILED = (1 << 64) - 1


def no_heap() -> UnsupportedInstruction:
    return UnsupportedInstruction(
        "the kernel calls malloc, free, new or delete, and wavesim has no device heap",
        hint="pass the memory in as an array",
    )


def _offset(field: str) -> int:
    assert _BUFFER.fields
    return _BUFFER.fields[field][1]


_DOORBELL = _offset("signal") + 8  # its value


class HostCalls:
    """The memory at `base`. Its accesses give addresses from there."""

    size = _BUFFER.itemsize

    def __init__(self, base: int, transcript: Transcript) -> None:
        self._transcript = transcript
        self._buffers = buffers = np.zeros(transcript.batch.size, _BUFFER)
        for pointer, field in (
            ("headers", "header"),
            ("payloads", "payload"),
            ("doorbell", "signal"),
        ):
            buffers[pointer] = base + _offset(field)
        buffers["free"] = 1  # packet 0, with a tag to tell it from an empty stack
        self._memory = GlobalMemory(AddressSpace())
        self._memory.space.map_at(0, buffers.view(np.uint8), "the host-call buffer")
        self._unfinished: dict[tuple[int, int], tuple[Turn, bytearray]] = {}  # by slot and lane
        self._heard = np.zeros((len(buffers), 64), bool)  # the lanes that have one of those
        self._room = limits.PRINTF_ARGUMENT_BYTES

    def _own(self, at: Reach) -> Reach:
        return at._replace(offset=at.offset + at.owner.slots[:, None].astype(np.uint64) * self.size)

    def load(self, at: Reach) -> Words:
        return self._memory.load(self._own(at))

    def store(self, at: Reach, words: Words) -> None:
        self._memory.store(self._own(at), words)

    def atomic(self, at: Reach, atomic: Atomic) -> Array:
        found = self._memory.atomic(self._own(at), atomic)
        rings = (at.active.bits & (at.offset == _DOORBELL)).any(axis=1)
        if rings.any():
            self._serve(np.sort(at.owner.slots[np.broadcast_to(rings, at.owner.size)]))
        return found

    def _serve(self, slots: Array) -> None:
        headers = self._buffers["header"][slots]
        for service in set(headers["service"].tolist()) - {_PRINTF}:
            if service == _DEVICE_MEMORY:
                raise no_heap()
            message = f"the kernel asks the host for service {service}, and only printf is modelled"
            raise UnsupportedInstruction(message)
        size = self._transcript.batch.wave_size  # a wave32's mask may have anything above
        rows, lanes = np.nonzero(lane_bits(headers["lanes"][:, None].astype(f"u{size // 8}"), size))
        payloads = self._buffers["payload"]
        payloads[slots[rows], lanes, 0] = self._print(
            slots[rows], lanes, payloads[slots[rows], lanes]
        )
        self._buffers["header"]["control"][slots] = 0
        self._buffers["ready"][slots] = 0

    def _print(self, slots: Array, lanes: Array, parts: Array) -> Array:
        """Take a part of a message from each lane, and give the replies."""
        describing = parts[:, 0]
        begins, ends = describing & _BEGINS != 0, describing & _ENDS != 0
        replies = np.where(ends, np.uint64(_FAILED), describing & ~np.uint64(_BEGINS))
        if self._transcript.is_full:  # an assertion is still heard
            begins &= parts[:, 1] & _TO_STANDARD_ERROR != 0
        if begins.any():
            for turn in self._transcript.turns(slots[begins].tolist(), lanes[begins].tolist()):
                self._unfinished[turn.slot, turn.lane] = turn, bytearray()
        heard = np.flatnonzero(begins | self._heard[slots, lanes])
        self._heard[slots[heard], lanes[heard]] = ~ends[heard]
        keys = list(zip(slots[heard].tolist(), lanes[heard].tolist(), strict=True))
        sizes = (describing[heard] >> _LENGTH_SHIFT & 7) * 8
        self._room -= int(sizes.sum())
        data = parts[heard, 1:].tobytes()
        for start, size, key in zip(range(0, len(data), 56), sizes.tolist(), keys, strict=True):
            self._unfinished[key][1].extend(data[start : start + size])
        counts = [self._finish(key) for key in compress(keys, ends[heard].tolist())]
        replies[heard[ends[heard]]] = np.array(counts, np.int64).view(np.uint64)
        while self._room < 0:
            self._drop_latest()
        return replies

    def _drop_latest(self) -> None:
        key, (_, message) = self._unfinished.popitem()
        self._heard[key], self._transcript.allowance.has_dropped = False, True
        self._room += len(message)

    def _finish(self, key: tuple[int, int]) -> int:
        turn, message = self._unfinished.pop(key)
        self._room += len(message)
        arguments = padded_arguments(bytes(message))
        stream, template = arguments(False) or b"\0", arguments(True) or b""
        if stream[0] & _TO_STANDARD_ERROR:
            self._transcript.complain(turn, template, arguments)
            return 0
        return self._transcript.print(turn, template, arguments)
