"""How far the loops of some code reach. That guides the schedule, and decides no result."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from wavesim.errors import DecodeError
from wavesim.isa.encoding.decode import decode
from wavesim.isa.targets import Target

# The bits that mark a SOPP instruction with a negative operand, on every target.
_MASK, _SOPP_BACKWARD = 0xFF80_8000, 0xBF80_8000
# Compilers give one loop several tops. So another around it counts as the same loop, unless it is
# longer by more than one part in this many.
_SLACK = 8


class Loops:
    """Code is searched word by word, not decoded in order, so a literal may pass for a branch."""

    def __init__(self, data: bytes, base: int, target: Target, wave_size: int) -> None:
        words = np.frombuffer(data, "<u4", len(data) // 4)
        self._jumps: list[tuple[int, int]] = []  # the end of each branch back, and where it goes
        self._ends: dict[int, int] = {}
        for offset in (4 * np.flatnonzero(words & _MASK == _SOPP_BACKWARD)).tolist():
            with suppress(DecodeError):
                mnemonic = decode(data, offset, target, wave_size).mnemonic
                if mnemonic.startswith(("s_branch", "s_cbranch_")):
                    end = base + offset + 4
                    distance = int.from_bytes(data[offset : offset + 2], "little", signed=True)
                    self._jumps.append((end, end + 4 * distance))

    def end(self, top: int) -> int:
        """The address after the last branch back into the loop at `top`, or else `top`."""
        if top not in self._ends:
            end = top
            for source, target in self._jumps:
                wraps = target < top and (top - target) + (source - end) < (end - top) // _SLACK
                if wraps or top <= target < max(end, top + 1):
                    end = source
            self._ends[top] = end
        return self._ends[top]
