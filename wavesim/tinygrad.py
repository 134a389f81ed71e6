"""Puts wavesim in place of the emulator in a tinygrad checkout's mock GPU.

Call `wavesim.tinygrad.install()`, or run tests with `pytest -p wavesim.tinygrad`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from mmap import PAGESIZE
from pathlib import Path
from types import FrameType
from typing import Any

from wavesim.errors import UsageError
from wavesim.isa.descriptor import Descriptor
from wavesim.limits import DEFAULT_MAX_STEPS
from wavesim.runtime.host.entry import run_asm, target_of

__all__ = ["install"]


def install(*, mode: int | None = None, max_steps: int | None = DEFAULT_MAX_STEPS) -> None:
    """Run every later AMD kernel on wavesim, with these options of `run_asm`.

    Without `mode`, each kernel has its own.
    The checkout must be the current folder, or be where `import tinygrad` leads.
    """
    checkout = _checkout()
    if str(checkout) not in sys.path[:1]:
        sys.path.insert(0, str(checkout))  # ahead of the standard library's own `test`

    run: Callable[..., int] = partial(run_asm, mode=mode, max_steps=max_steps)

    def run_on_mock_gpu(remu: Any, *launch: int) -> int:
        state = (remu.rsrc2, remu.scratch_size, remu.arch, remu.user_data)
        # A GPU maps whole pages, and compiled code may read on past a buffer's end.
        pages = [(at, size + -(at + size) % PAGESIZE) for at, size in remu.valid_mem_ranges]
        chosen = _kernel_mode(sys._getframe(1), remu) if mode is None else mode
        return run(*launch, *state, mode=chosen, valid_mem_ranges=pages or None)

    helpers: Any = import_module("test.mockgpu.helpers")
    emulator: Any = import_module("test.mockgpu.amd.emu")
    helpers.PythonRemu.run_asm = run_on_mock_gpu
    emulator.run_asm = run


def _kernel_mode(caller: FrameType, remu: Any) -> int | None:
    """The mock GPU's queue hands over all but RSRC1, so we read that from the queue's GPU.

    Wrapping the queue's class would mean importing it, which fixes the mock's target too early.
    """
    gpu = getattr(caller.f_locals.get("self"), "gpu", None)
    if gpu is None:  # a test that runs bare code
        return None
    rsrc1 = gpu.regs[caller.f_globals["regCOMPUTE_PGM_RSRC2"] - 1]
    return Descriptor(target_of(remu.arch)).replace(rsrc1=rsrc1, rsrc2=remu.rsrc2).mode


def _checkout() -> Path:
    spec = find_spec("tinygrad")
    folders = [Path(spec.origin).parents[1]] if spec and spec.origin else []
    for folder in [*folders, Path.cwd()]:
        if (folder / "test" / "mockgpu" / "helpers.py").is_file():
            return folder
    hint = "the PyPI package has none: run in a checkout of tinygrad, or put one on PYTHONPATH"
    raise UsageError("tinygrad's mock GPU was not found", hint=hint)


def pytest_addoption(parser: Any) -> None:
    text = "the MODE register in place of each kernel's own, such as 0x3c0 to flush f32 denormals"
    parser.addoption("--wavesim-mode", type=partial(int, base=0), help=text)


def pytest_configure(config: Any) -> None:
    import pytest

    try:
        install(mode=config.getoption("wavesim_mode"))
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
