"""Global memory with the host's buffers in it. Only a kernel that asks for one gets this kind."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from wavesim.machine.host.addresses import HEAP, HOST_CALLS, PRINTF_BUFFER, WINDOW
from wavesim.machine.host.buffer import Formats, PrintfBuffer
from wavesim.machine.host.calls import HostCalls, no_heap
from wavesim.machine.host.transcript import Transcript
from wavesim.machine.memory.access import Atomic, Reach, Words
from wavesim.machine.memory.global_memory import GlobalMemory, full_address
from wavesim.machine.memory.space import AddressSpace
from wavesim.numerics.lanes import Array


class Hosted(NamedTuple):
    device: HostCalls | PrintfBuffer
    at: Reach  # from its start


def _window(at: Reach) -> int | None:
    """The one that the first active lane is in."""
    _, active, base, offset, _ = at
    if not active.any:
        return None
    wave, lane = (0, 0) if active.all else divmod(int(active.bits.argmax()), active.wave_size)
    address = base + offset.item(wave % offset.shape[0], lane % offset.shape[1])
    start: int = address % (1 << 64) // WINDOW * WINDOW
    return start if start in (HOST_CALLS, PRINTF_BUFFER, HEAP) else None


class HostedMemory(GlobalMemory):
    """The buffers are not in the address space, so every fast path leaves them to these methods."""

    def __init__(self, space: AddressSpace, formats: Formats, transcript: Transcript) -> None:
        super().__init__(space)
        self.transcript, self._formats = transcript, formats
        self.buffer: PrintfBuffer | None = None

    @cached_property
    def _calls(self) -> HostCalls:
        return HostCalls(HOST_CALLS, self.transcript)

    def _hosted(self, at: Reach) -> Hosted | None:
        """The buffer that all the lanes reach, and where. Otherwise those that stray will fault."""
        if (start := _window(at)) is None:
            return None
        if start == HEAP:
            raise no_heap()
        if start == PRINTF_BUFFER:
            self.buffer = self.buffer or PrintfBuffer(self._formats, self.transcript)
        device = self.buffer if start == PRINTF_BUFFER and self.buffer else self._calls
        within = full_address(at.base - start, at.offset)
        if np.any((within > device.size - at.size) & at.active.bits):
            return None
        return Hosted(device, at._replace(base=0, offset=within))

    def is_hosts(self, at: Reach) -> bool:
        return _window(at) is not None

    def load(self, at: Reach) -> Words:
        hosted = self._hosted(at)
        return hosted.device.load(hosted.at) if hosted else super().load(at)

    def store(self, at: Reach, words: Words) -> None:
        hosted = self._hosted(at)
        return hosted.device.store(hosted.at, words) if hosted else super().store(at, words)

    def check_store(self, at: Reach) -> None:
        if not self._hosted(at):
            super().check_store(at)

    def atomic(self, at: Reach, atomic: Atomic) -> Array:
        hosted = self._hosted(at)
        return hosted.device.atomic(hosted.at, atomic) if hosted else super().atomic(at, atomic)
