"""A bit-exact, vectorised emulator for AMD GPU machine code.

Public names load on first use, so that a program pays only for the parts it touches.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wavesim.asm.program import Program, assemble
    from wavesim.checks.findings import CheckFailed, Finding
    from wavesim.clang.driver import compile
    from wavesim.errors import (
        AssemblyError,
        CodeObjectError,
        CompileError,
        Deadlock,
        DecodeError,
        ExecutionError,
        LaunchError,
        ManualError,
        MemoryFault,
        StepLimitExceeded,
        Trap,
        UnsupportedInstruction,
        UsageError,
        WavesimError,
    )
    from wavesim.host.entry import run_asm
    from wavesim.interactive.function import Op, op
    from wavesim.interactive.wave import Wave
    from wavesim.isa.disassembly import disassemble
    from wavesim.launch.arguments import Local
    from wavesim.launch.kernel import Kernel
    from wavesim.launch.module import Module, load
    from wavesim.manual.reader import read_manual
    from wavesim.mode import Mode
    from wavesim.result import Run

__version__ = "0.2.0"

_SUBMODULES = ("builder", "debug", "matrix", "notebook", "strategies", "tinygrad", "triton")
_HOMES = {
    "asm.program": "Program assemble",
    "errors": (
        "AssemblyError CodeObjectError CompileError Deadlock DecodeError ExecutionError "
        "LaunchError ManualError MemoryFault StepLimitExceeded Trap UnsupportedInstruction "
        "UsageError WavesimError"
    ),
    "isa.disassembly": "disassemble",
    "manual.reader": "read_manual",
    "launch.module": "Module load",
    "launch.kernel": "Kernel",
    "launch.arguments": "Local",
    "result": "Run",
    "mode": "Mode",
    "host.entry": "run_asm",
    "interactive.wave": "Wave",
    "interactive.function": "Op op",
    "checks.findings": "CheckFailed Finding",
    "clang.driver": "compile",
}

__all__ = [
    "AssemblyError",
    "CheckFailed",
    "CodeObjectError",
    "CompileError",
    "Deadlock",
    "DecodeError",
    "ExecutionError",
    "Finding",
    "Kernel",
    "LaunchError",
    "Local",
    "ManualError",
    "MemoryFault",
    "Mode",
    "Module",
    "Op",
    "Program",
    "Run",
    "StepLimitExceeded",
    "Trap",
    "UnsupportedInstruction",
    "UsageError",
    "Wave",
    "WavesimError",
    "assemble",
    "compile",
    "disassemble",
    "load",
    "op",
    "read_manual",
    "run_asm",
]


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext wavesim` calls."""
    import_module("wavesim.notebook.magics").register(shell)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"wavesim.{name}")
    for module, names in _HOMES.items():
        if name in names.split():
            value = globals()[name] = getattr(import_module(f"wavesim.{module}"), name)
            return value
    raise AttributeError(f"module 'wavesim' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
