"""A bit-exact, vectorised emulator for AMD GPU machine code.

Public names load on first use, so that a program pays only for the parts it touches.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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
    from wavesim.isa.mode import Mode
    from wavesim.isa.syntax.disassembly import disassemble
    from wavesim.manual.reader import read_manual
    from wavesim.observers.checks.findings import CheckFailed, Finding
    from wavesim.observers.profiling.profile import Profile
    from wavesim.runtime.compile import compile
    from wavesim.runtime.host.entry import run_asm
    from wavesim.runtime.interactive.fragments import pack_matrices, unpack_matrix
    from wavesim.runtime.interactive.function import Op, op
    from wavesim.runtime.interactive.wave import Wave
    from wavesim.runtime.launch.arguments import Local
    from wavesim.runtime.launch.kernel import Kernel
    from wavesim.runtime.launch.module import Module, load
    from wavesim.runtime.result import Run
    from wavesim.toolchain.asm.program import Program, assemble

__version__ = "0.2.0"

_SUBMODULES = ("builder", "debug", "matrix", "notebook", "strategies", "tinygrad", "triton")
_HOMES = {
    "toolchain.asm.program": "Program assemble",
    "errors": (
        "AssemblyError CodeObjectError CompileError Deadlock DecodeError ExecutionError "
        "LaunchError ManualError MemoryFault StepLimitExceeded Trap UnsupportedInstruction "
        "UsageError WavesimError"
    ),
    "isa.syntax.disassembly": "disassemble",
    "manual.reader": "read_manual",
    "runtime.launch.module": "Module load",
    "runtime.launch.kernel": "Kernel",
    "runtime.launch.arguments": "Local",
    "runtime.result": "Run",
    "isa.mode": "Mode",
    "runtime.host.entry": "run_asm",
    "runtime.interactive.wave": "Wave",
    "runtime.interactive.fragments": "pack_matrices unpack_matrix",
    "runtime.interactive.function": "Op op",
    "observers.checks.findings": "CheckFailed Finding",
    "observers.profiling.profile": "Profile",
    "runtime.compile": "compile",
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
    "Profile",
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
    "pack_matrices",
    "read_manual",
    "run_asm",
    "unpack_matrix",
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
