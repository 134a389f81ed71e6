"""Machine code at an address."""

from __future__ import annotations

from collections.abc import Mapping

from wavesim.isa.targets import Target


class Code:
    """Executable bytes, decoded and compiled as waves reach them. Keep it to keep that work."""

    def __init__(
        self, data: bytes, base: int, target: Target, wave_size: int, symbols: Mapping[str, int]
    ) -> None:
        """`symbols` gives the addresses of functions and labels, for error messages."""
        self.data, self.base, self.target, self.wave_size = data, base, target, wave_size
        self.symbols = symbols
