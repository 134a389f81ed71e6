"""What running code gives back."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Run:
    """The outcome of `Kernel.launch` or `Wave.run`."""

    instructions: int
    """Wave-instructions executed: one instruction of one wave counts once."""
