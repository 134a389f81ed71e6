"""A pytest plugin for a tinygrad checkout: the CPU time that its tests spend in the emulator.

    PYTHONPATH=WAVESIM_CHECKOUT DEV=MOCKKFD+AMD:LLVM:gfx1100 \\
        python -m pytest -p benchmarks.emulator_time test/backend/test_dtype_alu.py

Run it again with `-p wavesim.tinygrad` added. Both start cold, in a new process.
"""

from __future__ import annotations

import time
from importlib import import_module
from typing import Any

_seconds: list[float] = []


def pytest_sessionstart() -> None:
    remu = import_module("test.mockgpu.helpers").PythonRemu
    run_asm = remu.run_asm

    def timed(*arguments: Any) -> Any:
        start = time.process_time()
        try:
            return run_asm(*arguments)
        finally:
            _seconds.append(time.process_time() - start)

    remu.run_asm = timed


def pytest_terminal_summary(terminalreporter: Any) -> None:
    terminalreporter.line(f"{len(_seconds):,} dispatches, {sum(_seconds):.2f} s in the emulator")
