"""Runs the AMD binary of a `@triton.jit` function on NumPy arrays.

Triton's own runtime binds, specialises and compiles, so the binary is the one that a GPU would get.
We stand in for its driver while it does, and then for its launcher.
"""

from __future__ import annotations

import copy
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

if find_spec("triton") is None:
    raise ModuleNotFoundError(
        "wavesim.triton needs Triton: pip install 'wavesim[triton]'", name="triton"
    )

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray
from triton import JITFunction
from triton.backends.compiler import GPUTarget
from triton.runtime import Autotuner, Heuristics, driver

from wavesim import limits
from wavesim.errors import CompileError, LaunchError, MemoryFault, UsageError, UsageTypeError
from wavesim.isa.targets import DEFAULT_ARCH, Target, find_target
from wavesim.machine.memory.space import host_alignment
from wavesim.numerics.formats import FORMATS
from wavesim.runtime.launch.arguments import pack_number
from wavesim.runtime.launch.kernel import Extent, Kernel
from wavesim.runtime.launch.module import load
from wavesim.runtime.launch.types import SCALARS
from wavesim.runtime.result import Run

__all__ = ["compile", "launch"]

_LAUNCH_OPTIONS = {
    name
    for name, parameter in inspect.signature(Kernel.launch).parameters.items()
    if parameter.kind == parameter.KEYWORD_ONLY and name != "shared_memory"
}
_ELEMENTS = {
    *(dtype.name for dtype in SCALARS.values()),
    *(fmt.dtype_name for fmt in FORMATS.values() if fmt.width >= 8),
}
_DRIVER_LOCK = threading.RLock()


def launch(
    kernel: Any, grid: Extent | Callable[[dict[str, Any]], Extent], /, *args: Any, **kwargs: Any
) -> Run:
    """Do what `kernel[grid](*args, **kwargs)` does on a GPU, in place on NumPy arrays.

    Keywords are the kernel's parameters, Triton's options such as `num_warps`, `arch`, and the
    options of `Kernel.launch` such as `max_steps`. The kernel's parameters come first.
    """
    call = _Call(kernel, args, kwargs)
    sizes = grid(dict(call.arguments)) if callable(grid) else grid
    compiled = call.compile()
    if isinstance(sizes, tuple | list) and 0 in sizes:
        return Run(instructions=0)
    metadata = compiled.metadata
    if metadata.global_scratch_size or metadata.profile_scratch_size:
        raise LaunchError(f"{call.name} needs scratch buffers from Triton's allocator")
    loaded, values = _bind(_load(compiled.kernel), list(call.passed(compiled.src.signature)))
    try:
        return loaded.launch(
            sizes,
            metadata.num_warps * metadata.warp_size,
            [*values, None, None],  # the two scratch buffers
            shared_memory=metadata.shared,
            **call.launch_options,
        )
    except MemoryFault as fault:
        if fault.buffer is None and "__ockl_printf" in compiled.asm.get("llir", ""):
            fault.hint = "a device_print or a failed device_assert ends here: there is no printf"
        raise


def compile(kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Triton's `CompiledKernel` that `launch` runs for these arguments: see its `asm`."""
    return _Call(kernel, args, kwargs).compile()


class _Call:
    """One call's arguments, sorted into the kernel's, Triton's and ours."""

    def __init__(self, kernel: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self.function = _jit_function(kernel)
        self.name = self.function.__name__
        names = self.function.arg_names
        ours = {key for key in kwargs if key in {"arch", *_LAUNCH_OPTIONS} and key not in names}
        self.launch_options = {key: kwargs.pop(key) for key in ours}
        self.target = find_target(self.launch_options.pop("arch", DEFAULT_ARCH))
        if self.target.generation == "rdna2":  # Triton would fail late, with pages of IR
            hint = "choose a later arch, such as gfx1100"
            raise CompileError(f"Triton cannot compile for {self.target.name} (RDNA2)", hint=hint)
        while kernel is not self.function:
            _decorate(kernel, dict(zip(names, args, strict=False)), kwargs)
            kernel = kernel.fn
        self.options = {key: kwargs.pop(key) for key in list(kwargs) if key not in names}
        try:
            bound = self.function.signature.bind(*args, **kwargs)
        except TypeError as error:
            hint = f"it is {self.name}({', '.join(names)})"
            raise LaunchError(f"{self.name}: {error}", hint=hint) from None
        bound.apply_defaults()
        self.arguments: dict[str, Any] = bound.arguments
        self.bound = self.function.signature.bind_partial()
        for parameter in self.function.params:
            value = self.arguments[parameter.name]
            self.bound.arguments[parameter.name] = self._adapt(parameter, value)

    def _adapt(self, parameter: Any, value: Any) -> Any:
        """An argument in a form that Triton's runtime knows."""
        if isinstance(value, tuple):
            items = [self._adapt(parameter, item) for item in value]
            return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
        if isinstance(value, np.generic):
            return value.item()
        try:
            if isinstance(value, np.ndarray):
                if parameter.is_constexpr:
                    raise UsageError("an array cannot be a constexpr")
                return _Tensor(parameter.name, value.dtype.name, _memory_of(value))
            known = value is None or isinstance(value, int | float | str)
            if not (known or parameter.is_constexpr or type(value).__module__.startswith(_OWN)):
                hint = "pass a NumPy array, a number, None, or a tuple of those"
                raise UsageError(f"a kernel cannot take a {type(value).__name__}", hint=hint)
        except UsageError as error:
            raise self._refusal(parameter.name, error) from None
        return value

    def _refusal(self, name: str, error: UsageError) -> LaunchError:
        return LaunchError(f"argument {name!r} of {self.name}: {error.message}", hint=error.hint)

    def compile(self) -> Any:
        args, kwargs = self.bound.args, self.bound.kwargs | self.options
        try:
            with _standing_in(self.target):
                compiled = self.function.run(*args, grid=None, warmup=True, **kwargs)
        except Warning:
            raise
        except Exception as error:  # Triton's refusals have no common base
            if isinstance(error, KeyError) and "unrecognised" in str(error):
                hint = "keywords are its parameters, Triton's options, arch, " + ", ".join(
                    sorted(_LAUNCH_OPTIONS)
                )
                raise LaunchError(f"{self.name}: {error.args[0]}", hint=hint) from None
            text = "\n".join(map(str, _causes(error)))
            message = f"Triton cannot compile {self.name} for {self.target.name}: {text}"
            raise CompileError(message, diagnostics=text) from error
        if compiled is None:
            raise CompileError(f"a jit_cache_hook kept Triton from compiling {self.name}")
        return compiled

    def passed(self, signature: dict[str, Any]) -> Iterator[Any]:
        """The arguments that specialisation has left for the launch."""
        for name, value in self.bound.arguments.items():
            try:
                yield from _flatten(signature[name], value)
            except UsageError as error:
                raise self._refusal(name, error) from None


# Types, constants and functions, which Triton takes for any parameter.
_OWN = ("triton.language", "triton.runtime.jit", "triton.experimental.gluon.language")


def _jit_function(kernel: Any) -> Any:
    while isinstance(kernel, Autotuner | Heuristics):
        kernel = kernel.fn
    if not isinstance(kernel, JITFunction):
        interpreted = type(kernel).__name__ == "InterpretedFunction"
        raise UsageTypeError(
            f"the kernel must be a @triton.jit function, not {type(kernel).__name__}",
            hint="unset TRITON_INTERPRET" if interpreted else "pass it without [grid]",
        )
    return kernel


def _decorate(decorator: Any, positional: dict[str, Any], kwargs: dict[str, Any]) -> None:
    """Add to `kwargs` what a decorator would. With no time to tune for, the first config wins."""
    if isinstance(decorator, Heuristics):
        for name, heuristic in decorator.values.items():
            kwargs[name] = heuristic(positional | kwargs)
        return
    configs = decorator.configs
    if decorator.early_config_prune and len(configs) > 1:
        configs = list(decorator.early_config_prune(configs, positional, **kwargs))
    if not configs:
        raise LaunchError("early_config_prune left no config to launch")
    chosen = configs[0].all_kwargs()
    if twice := chosen.keys() & kwargs.keys():
        hint = "to choose a config, launch kernel.fn with **config.all_kwargs()"
        raise LaunchError(f"@triton.autotune sets {', '.join(sorted(twice))} already", hint=hint)
    kwargs.update(chosen)
    if configs[0].pre_hook:
        configs[0].pre_hook(positional | kwargs)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Triton reports a fault in a called function as a chain, with the reason last."""
    while error is not None:
        yield error
        error = error.__cause__


@dataclass(frozen=True)
class _Driver:
    """As much of a driver as compiling asks for. It is also its own device, which keys caches."""

    target: Target

    def get_current_device(self) -> _Driver:
        return self

    def get_current_stream(self, device: object) -> None:
        return None

    def get_current_target(self) -> Any:
        return GPUTarget("hip", self.target.name, self.target.wave_size())


@contextmanager
def _standing_in(target: Target) -> Iterator[None]:
    with _DRIVER_LOCK:
        previous = driver._active  # reading `active` would look for a GPU
        driver.set_active(_Driver(target))
        try:
            yield
        finally:
            driver.set_active(previous)


@dataclass(frozen=True, eq=False)
class _Tensor:
    """An array as Triton's runtime wants to see it."""

    name: str
    dtype: str
    memory: NDArray[Any]

    def data_ptr(self) -> int:
        return self.memory.ctypes.data

    def ptr_range(self) -> int:
        return self.memory.nbytes


def _memory_of(array: NDArray[Any]) -> NDArray[Any]:
    """Everything from an array's first element to its last, so that strided views work in place."""
    size = array.itemsize
    if array.dtype.name not in _ELEMENTS or not array.dtype.isnative:
        hint = "it has " + ", ".join(sorted(_ELEMENTS))
        raise UsageError(f"Triton has no element type for {array.dtype}", hint=hint)
    if array.flags.c_contiguous:
        return array
    axes = [axis for axis in zip(array.shape, array.strides, strict=True) if axis[0] > 1]
    if any(stride < 0 or stride % size for _, stride in axes):
        hint = "pass np.ascontiguousarray(array), and copy results back from it"
        raise UsageError(f"strides {array.strides} are negative or not whole elements", hint=hint)
    last = sum((count - 1) * stride for count, stride in axes) // size
    return as_strided(array.view(f"u{size}"), (last + 1,), (size,))


def _flatten(kind: Any, value: Any) -> Iterator[Any]:
    if isinstance(kind, tuple):
        for pair in zip(kind, value, strict=True):
            yield from _flatten(*pair)
    elif kind.startswith("*"):
        if not (value is None or isinstance(value, _Tensor)):
            raise UsageError(f"it is a pointer, and {value!r} is no array")
        yield value
    elif kind != "constexpr":
        yield _scalar(kind, value)


def _scalar(kind: str, value: Any) -> np.generic:
    """The bits that Triton's launcher would pass."""
    if not isinstance(value, int | float):
        raise UsageError(f"it has type {kind}, so it needs a number")
    if kind == "bf16":  # the launcher truncates
        return np.uint16(_scalar("fp32", value).view(np.uint32) >> 16)
    dtype = SCALARS["bool" if kind in ("i1", "u1") else kind.replace("fp", "f")]
    with np.errstate(all="ignore"):
        data = dtype.type(value).tobytes() if dtype.kind == "f" else pack_number(value, dtype)
    scalar: np.generic = np.frombuffer(data, dtype)[0]
    return scalar


@lru_cache(limits.CACHED_TRITON_KERNELS)
def _load(binary: bytes) -> Kernel:
    (kernel,) = load(binary).values()
    return kernel


def _bind(kernel: Kernel, values: list[Any]) -> tuple[Kernel, list[Any]]:
    """A copy of the kernel that sees the arrays under their names, and its arguments."""
    kernel = copy.copy(kernel)
    space = kernel._space = kernel._module._space.copy()
    tensors = [value for value in values if isinstance(value, _Tensor)]
    tensors.sort(key=lambda tensor: -host_alignment(tensor.memory))
    addresses = {tensor: np.uint64(space.map(tensor.memory, tensor.name)) for tensor in tensors}
    return kernel, [addresses[value] if isinstance(value, _Tensor) else value for value in values]
