"""Traces of waves, and a debugger. Both watch the engine from outside, and change no result."""

from wavesim.debug.debugger import Debugger, Stop
from wavesim.debug.snapshot import Snapshot
from wavesim.debug.trace import Trace, Write

__all__ = ["Debugger", "Snapshot", "Stop", "Trace", "Write"]
