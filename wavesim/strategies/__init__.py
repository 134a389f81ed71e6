"""Hypothesis strategies for lanes, waves and programs, and assertions."""

from importlib.util import find_spec

if not (find_spec("hypothesis") and find_spec("z3")):
    raise ModuleNotFoundError(
        "wavesim.strategies needs Hypothesis and Z3: pip install 'wavesim[hypothesis]'",
        name="z3" if find_spec("hypothesis") else "hypothesis",
    )

from wavesim.runtime.verdict import Verdict
from wavesim.strategies.assertions import assert_same_bits
from wavesim.strategies.code import instructions, programs
from wavesim.strategies.equivalence import assert_equivalent
from wavesim.strategies.states import WaveState, wave_states
from wavesim.strategies.values import bit_patterns, exec_masks, lanes, modes, operands

__all__ = [
    "Verdict",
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
