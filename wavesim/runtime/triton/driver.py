"""The driver that Triton's runtime talks to, and the two ways of making it the active one."""

from __future__ import annotations

import operator
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, wraps
from importlib import import_module
from typing import Any, NoReturn

from triton import JITFunction
from triton.backends import backends
from triton.backends.compiler import GPUTarget
from triton.runtime import Autotuner
from triton.runtime import driver as drivers

from wavesim import limits
from wavesim.errors import CompileError, UsageError
from wavesim.isa.targets import Target
from wavesim.runtime.triton.launcher import load_kernel, refusal, run_compiled
from wavesim.runtime.triton.tensors import adapt

_COMPUTE_UNITS = 8  # few, so that a persistent kernel's loop goes round on a test's small input
_LOCK = threading.RLock()


@dataclass(frozen=True)
class Driver:
    """Triton names these methods. The driver is also its own `utils`."""

    target: Target
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Triton would fail late, with pages of IR.
        if self.target.name in ("gfx940", "gfx941"):
            hint = "choose gfx942, which has the same instructions"
            raise CompileError(f"Triton cannot compile for {self.target.name}", hint=hint)
        if self.target.generation in ("rdna1", "rdna2"):
            name = f"{self.target.name} ({self.target.generation.upper()})"
            hint = "choose a later arch, such as gfx1100"
            raise CompileError(f"Triton cannot compile for {name}", hint=hint)

    def __call__(self) -> Driver:
        """It stands where a backend has its driver's class."""
        return self

    def is_active(self) -> bool:
        return True

    def get_current_device(self) -> str:
        """Triton keys its caches by this, so each target is a device."""
        return f"wavesim {self.target.arch}"

    def set_current_device(self, device: object) -> None:
        """There is one."""

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        return GPUTarget("hip", self.target.name, self.target.wave_size())

    def get_active_torch_device(self) -> Any:
        return import_module("torch").device("cpu")

    def get_device_interface(self) -> Any:
        return import_module("torch").cpu

    def get_benchmarker(self) -> Callable[..., list[float]]:
        return _run_once

    def get_empty_cache_for_benchmark(self) -> NoReturn:
        raise UsageError("wavesim does not model time, so there is nothing to benchmark")

    @property
    def utils(self) -> Driver:
        return self

    def get_device_properties(self, device: object = None) -> dict[str, Any]:
        return {
            "arch": self.target.name,
            "warpSize": self.target.wave_size(),
            "max_shared_mem": self.target.max_lds,
            "multiprocessor_count": _COMPUTE_UNITS,
            "max_num_regs": 1 << 16,
            "max_threads_per_sm": 2 * limits.WORKGROUP_ITEMS,
        }

    def load_binary(self, name: str, binary: bytes, shared: int, device: object) -> tuple[Any, ...]:
        """A module, a function, its registers, its spilled words and its largest block."""
        kernel = load_kernel(binary)
        descriptor = kernel._descriptor
        spilled = descriptor.scratch_size // 4
        return name, name, descriptor.vgpr_count, spilled, limits.WORKGROUP_ITEMS

    def unload_module(self, module: object) -> None:
        """`load_kernel` forgets by itself."""

    def launcher_cls(self, source: object, metadata: object) -> Callable[..., None]:
        compiled = sys._getframe(1).f_locals["self"]  # we need its IR, which Triton does not pass

        def launch(x: int, y: int, z: int, *rest: Any) -> None:
            _stream, _function, _packed, described, on_enter, on_exit, *args = rest
            grid = [operator.index(size) for size in (x, y, z)]
            if on_enter:
                on_enter(described)
            run_compiled(compiled, grid, args, (installed() or self).options)
            if on_exit:
                on_exit(described)

        return launch


def _run_once(call: Callable[[], object], quantiles: Sequence[float], **_: object) -> list[float]:
    """Every config costs the same, so the autotuner takes the first that works."""
    call()
    return [1.0] * len(quantiles)


@contextmanager
def standing_in(driver: Driver) -> Iterator[None]:
    with _LOCK:
        previous = drivers._active  # reading `active` would look for a GPU
        drivers.set_active(driver)
        try:
            yield
        finally:
            drivers.set_active(previous)


def activate(driver: Driver) -> None:
    with _LOCK:
        _wrap_runs()
        backends["amd"] = replace(backends["amd"], driver=driver)  # libraries look for a GPU here
        drivers._default = driver
        drivers.set_active(driver)


def installed() -> Driver | None:
    driver = backends["amd"].driver
    return driver if isinstance(driver, Driver) else None


@cache
def _wrap_runs() -> None:
    for kind in (JITFunction, Autotuner):
        kind.run = _on_any_array(kind.run)


def _on_any_array(run: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(run)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        def adapted(name: str, value: Any) -> Any:
            try:
                return adapt(value)
            except UsageError as error:
                raise refusal(getattr(self, "base_fn", self).__name__, name, error) from None

        if isinstance(driver := drivers._active, Driver):
            names = self.arg_names + self.arg_names[-1:] * len(args)
            args = tuple(map(adapted, names, args))
            kwargs |= {key: adapted(key, kwargs[key]) for key in self.arg_names if key in kwargs}
            if isinstance(self, Autotuner):
                _keep_from_clocks(self, driver.target)
        return run(self, *args, **kwargs)

    return wrapper


def _keep_from_clocks(tuner: Any, target: Target) -> None:
    """A tuner may have a timer of its own, and its file of timings is shared with real GPUs."""
    if getattr(tuner, "_wavesim_target", None) is not target:
        tuner._wavesim_target, tuner.do_bench, tuner.cache_results = target, _run_once, False
        tuner.cache.clear()
