"""Runs the AMD binaries of `@triton.jit` functions on arrays in the host's memory.

Call `install` and launch as on a GPU, run tests with `pytest -p wavesim.triton`, or call `launch`.
Triton's own runtime binds, specialises and compiles, so the binary is the one that a GPU would get.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import Any

if find_spec("triton") is None:
    raise ModuleNotFoundError(
        "wavesim.triton needs Triton: pip install 'wavesim[triton]'", name="triton"
    )

from triton import JITFunction, knobs
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner, Heuristics

from wavesim import limits
from wavesim.errors import CompileError, LaunchError, UsageError, UsageTypeError, WavesimError
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.observers.checks.session import chosen_kinds
from wavesim.runtime.launch.kernel import Extent, Kernel
from wavesim.runtime.result import Run
from wavesim.runtime.triton.driver import Driver, activate, installed, standing_in
from wavesim.runtime.triton.launcher import refusal, run_compiled
from wavesim.runtime.triton.tensors import adapt

__all__ = ["compile", "install", "launch"]

_LAUNCH_OPTIONS = {
    name
    for name, parameter in inspect.signature(Kernel.launch).parameters.items()
    if parameter.kind == parameter.KEYWORD_ONLY and name not in ("shared_memory", "cluster")
}
# Types, constants, functions and descriptors, which Triton takes for any parameter.
_OWN = ("triton.language", "triton.runtime.jit", "triton.tools", "triton.experimental.gluon")


def install(arch: str = DEFAULT_ARCH, **options: Any) -> None:
    """Run every later `kernel[grid](...)` on wavesim, with these options of `Kernel.launch`.

    Call it again to change the target or the options.
    """
    if unknown := options.keys() - _LAUNCH_OPTIONS:
        hint = "it has arch, " + ", ".join(sorted(_LAUNCH_OPTIONS))
        raise UsageTypeError(f"install has no option {min(unknown)!r}", hint=hint)
    if knobs.runtime.interpret:
        message = "Triton's interpreter would run the kernels, and wavesim none of them"
        raise UsageError(message, hint="unset TRITON_INTERPRET")
    if options.get("check") is not None:
        options["check"] = chosen_kinds(options["check"])
    activate(Driver(find_target(arch), options))


def launch(
    kernel: Any, grid: Extent | Callable[[dict[str, Any]], Extent], /, *args: Any, **kwargs: Any
) -> Run:
    """Do what `kernel[grid](*args, **kwargs)` does on a GPU, in place on CPU arrays.

    Keywords are the kernel's parameters, Triton's options such as `num_warps`, `arch`, and the
    options of `Kernel.launch` such as `max_steps`. The kernel's parameters come first.
    What `install` was given, if it was called, fills in the rest.
    """
    call = _Call(kernel, args, kwargs)
    sizes = grid(dict(call.arguments)) if callable(grid) else grid
    return run_compiled(call.compiled, sizes, call.passed, call.driver.options)


def compile(kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Triton's `CompiledKernel` that `launch` runs for these arguments: see its `asm`."""
    return _Call(kernel, args, kwargs).compiled


class _Call:
    """One call's arguments, sorted into the kernel's, Triton's and ours, and its binary."""

    def __init__(self, kernel: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self.function = _jit_function(kernel)
        self.name, names = self.function.__name__, self.function.arg_names
        ours = {key for key in kwargs if key in {"arch", *_LAUNCH_OPTIONS} and key not in names}
        defaults = installed() or Driver(find_target(DEFAULT_ARCH))
        options = {**defaults.options, **{key: kwargs.pop(key) for key in ours}}
        self.driver = Driver(find_target(options.pop("arch", defaults.target.arch)), options)
        skipped = None
        for keywords in _decorated(kernel, dict(zip(names, args, strict=False)), kwargs):
            try:
                self._build(args, keywords)
            except CompileError as error:
                if not isinstance(error.__cause__, CompileTimeAssertionFailure):
                    raise
                skipped = error
                continue
            skipped, needs = None, self.compiled.metadata
            block = needs.num_warps * needs.warp_size
            if needs.shared <= self.driver.target.max_lds and block <= limits.WORKGROUP_ITEMS:
                break
        if skipped:
            raise skipped

    def _build(self, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        names, signature = self.function.arg_names, self.function.signature
        options = {key: value for key, value in kwargs.items() if key not in names}
        try:
            bound = signature.bind(*args, **{key: kwargs[key] for key in names if key in kwargs})
        except TypeError as error:
            hint = f"it is {self.name}({', '.join(names)})"
            raise LaunchError(f"{self.name}: {error}", hint=hint) from None
        bound.apply_defaults()
        self.arguments = dict(bound.arguments)
        for parameter in self.function.params:
            try:
                value = bound.arguments[parameter.name] = adapt(self.arguments[parameter.name])
                _check(parameter, value)
            except UsageError as error:
                raise refusal(self.name, parameter.name, error) from None
        self.passed = list(bound.arguments.values())
        self.compiled = self._compile(bound.args, bound.kwargs | options)

    def _compile(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        try:
            with standing_in(self.driver):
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
            message = f"Triton cannot compile {self.name} for {self.driver.target.name}: {text}"
            raise CompileError(message, diagnostics=text) from error
        if compiled is None:
            raise CompileError(f"a jit_cache_hook kept Triton from compiling {self.name}")
        return compiled


def _check(parameter: Any, value: Any) -> None:
    if isinstance(value, tuple):
        for item in value:
            _check(parameter, item)
    elif parameter.is_constexpr:
        if hasattr(value, "data_ptr"):
            raise UsageError("an array cannot be a constexpr")
    elif not (
        isinstance(value, int | float | str | None)
        or hasattr(value, "data_ptr")
        or type(value).__module__.startswith(_OWN)
    ):
        hint = "pass an array, a number, None, or a tuple of those"
        raise UsageError(f"a kernel cannot take a {type(value).__name__}", hint=hint)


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


def _decorated(
    kernel: Any, positional: dict[str, Any], kwargs: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    """The keywords that the decorators would pass on, for each config in turn.

    Triton's autotuner would run the kernel for each, and `launch` runs it once.
    """
    if isinstance(kernel, Heuristics):
        for name, heuristic in kernel.values.items():
            kwargs = kwargs | {name: heuristic(positional | kwargs)}
        yield from _decorated(kernel.fn, positional, kwargs)
    elif isinstance(kernel, Autotuner):
        configs = kernel.configs
        if kernel.early_config_prune and len(configs) > 1:
            configs = list(kernel.early_config_prune(configs, positional, **kwargs))
        if not configs:
            raise LaunchError("early_config_prune left no config to launch")
        for config in configs:
            chosen = config.all_kwargs()
            if twice := chosen.keys() & kwargs.keys():
                hint = "to choose a config, launch kernel.fn with **config.all_kwargs()"
                raise LaunchError(f"@triton.autotune sets {min(twice)} already", hint=hint)
            if config.pre_hook:
                config.pre_hook(positional | kwargs | chosen)
            yield from _decorated(kernel.fn, positional, kwargs | chosen)
    else:
        yield kwargs


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Triton reports a fault in a called function as a chain, with the reason last."""
    while error is not None:
        yield error
        error = error.__cause__


def pytest_addoption(parser: Any) -> None:
    add = parser.getgroup("wavesim").addoption
    add("--wavesim-arch", default=DEFAULT_ARCH, help="the GPU that runs Triton's kernels")
    add("--wavesim-check", action="append", help="a check for every launch, or all; may repeat")
    add("--wavesim-max-steps", type=int, help="the most instructions that one wave may run")


def pytest_load_initial_conftests(early_config: Any) -> None:
    """A conftest.py may ask Triton for its target as it is imported."""
    _install_for_pytest(early_config.known_args_namespace)


def pytest_configure(config: Any) -> None:
    """A conftest.py that names us in `pytest_plugins` does so too late for the hook above."""
    _install_for_pytest(config.option)


def pytest_report_header(config: Any) -> str:
    return f"wavesim runs Triton's kernels as {config.option.wavesim_arch}"


def _install_for_pytest(given: Any) -> None:
    import pytest

    options = {"check": given.wavesim_check, "max_steps": given.wavesim_max_steps}
    try:
        install(given.wavesim_arch, **{k: v for k, v in options.items() if v is not None})
    except WavesimError as error:
        raise pytest.UsageError(str(error)) from None
