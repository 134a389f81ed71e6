"""Traces of waves, and a debugger. Both watch the engine from outside, and change no result."""

from wavesim.debug.debugger import Debugger, Stop
from wavesim.observers.tracing.snapshot import Snapshot
from wavesim.observers.tracing.trace import Trace, Write

__all__ = ["Debugger", "Snapshot", "Stop", "Trace", "Write"]
