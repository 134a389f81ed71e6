"""Hypothesis strategies for lanes, waves and programs, and assertions."""

from importlib.util import find_spec

if find_spec("hypothesis") is None:
    raise ModuleNotFoundError(
        "wavesim.strategies needs Hypothesis: pip install 'wavesim[hypothesis]'", name="hypothesis"
    )

from wavesim.strategies.assertions import assert_same_bits
from wavesim.strategies.code import instructions, programs
from wavesim.strategies.equivalence import assert_equivalent
from wavesim.strategies.states import WaveState, wave_states
from wavesim.strategies.values import bit_patterns, exec_masks, lanes, modes, operands

__all__ = [
    "WaveState",
    "assert_equivalent",
    "assert_same_bits",
    "bit_patterns",
    "exec_masks",
    "instructions",
    "lanes",
    "modes",
    "operands",
    "programs",
    "wave_states",
]
