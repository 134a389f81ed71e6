"""Cell magics. Their lines name variables and literals, and are never evaluated."""

from __future__ import annotations

import argparse
import ast
import builtins
import re
import shlex
from collections import ChainMap, Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import numpy as np

from wavesim import limits
from wavesim.errors import ExecutionError, UsageError, WavesimError
from wavesim.isa.registers import SPECIAL, parse_register, plain_name
from wavesim.isa.targets import DEFAULT_ARCH
from wavesim.notebook.culprit import launch_traced, run_traced
from wavesim.notebook.registers import FORMATS
from wavesim.notebook.results import Namespace, Results
from wavesim.notebook.views import show_after
from wavesim.runtime.compile import compile
from wavesim.runtime.interactive.wave import Wave
from wavesim.runtime.launch.arguments import Local
from wavesim.runtime.launch.kernel import Kernel
from wavesim.runtime.launch.module import Module, load
from wavesim.support.escapes import printable

_SPECIAL = ("exec", "vcc", "scc", "m0", "mode")
_KERNEL_NAME = re.compile(r"(?:\bvoid|\.amdhsa_kernel)\s+(\w+)")  # for a cell that does not build
_MARKS = {
    "opencl": "starts with `kernel void`",
    "hip": "starts with `__global__ void`, and a template needs an instantiation",
    "amdgcn": "needs an .amdhsa_kernel block; %%wave runs bare instructions",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, magic: str) -> None:
        super().__init__(prog=f"%%{magic}", add_help=False, allow_abbrev=False)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # or -1e-3 would be an option
        self.add_argument("--arch", help="the target")
        self.add_argument("--wave-size", type=int, choices=(32, 64))
        self.add_argument("--max-steps", type=int, default=limits.DEFAULT_MAX_STEPS, metavar="N")
        self.add_argument("--check", nargs="?", const="all", metavar="NAMES", help="alone, all")
        self.add_argument("--profile", action="store_true", help="show each instruction's counts")
        self.add_argument("--trace", type=_variable, metavar="NAME", help="keep the trace as NAME")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{self.prog}: {message}", hint=f"{self.prog}? lists the options")

    def read(self, line: str) -> argparse.Namespace:
        try:
            words = shlex.split(line, comments=True)
        except ValueError as cause:
            self.error(str(cause))
        return self.parse_intermixed_args(words)


def _variable(text: str) -> str:
    if not text.isidentifier():
        raise argparse.ArgumentTypeError(f"{text!r} cannot be the name of a variable")
    return text


def _value(text: str, namespace: Namespace) -> Any:
    if text in namespace:
        return namespace[text]
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    raise UsageError(f"{text!r} is neither a variable nor a literal", hint="assign it first")


def _sizes(text: str, namespace: Namespace) -> Any:
    is_product = re.fullmatch(r"[1-9]\d*(x\d+)+", text)
    return _value(text.replace("x", ",") if is_product else text, namespace)


def _halves(text: str) -> tuple[str, str]:
    left, equals, right = text.partition("=")
    if not (left and equals and right):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form left=right")
    return left, right


# %%wave


def _wave_parser() -> _Parser:
    parser = _Parser("wave")
    parser.description = "Run the cell's assembly on a wave, and show the wave."
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        type=_halves,
        metavar="REGISTER=VALUE",
        help="v1=x, v2.f32=0.5, exec=0xff, or s[0:1]=&array for an array's address",
    )
    add("-o", "--output", type=_halves, action="append", default=[], metavar="NAME=REGISTER")
    add("--wave", type=_variable, metavar="NAME", help="go on with this Wave, or keep a new one")
    add("--format", choices=FORMATS, help="by default, the types of the inputs and outputs")
    return parser


def _registers(wave: Wave, text: str, value: object = None) -> tuple[object, str, str]:
    """What to get or set an attribute of, that attribute, and the registers' name."""
    name, dot, type = text.partition(".")
    if plain_name(text) in _SPECIAL:
        return wave, plain_name(text), ""
    register = parse_register(name)
    if not register or plain_name(name) in SPECIAL or (dot and not type.isidentifier()):
        raise UsageError(f"{text!r} is not a register", hint="write v1, v1.f32, s[0:1] or exec")
    registers = getattr(wave, register.file)[register.index : register.index + register.count - 1]
    return registers, type or _type_of(value, 32 * register.count), name


def _type_of(value: object, width: int) -> str:
    if isinstance(value, np.ndarray | np.generic):
        dtype = value.dtype
        return "bf16" if dtype.name == "bfloat16" else f"{dtype.kind}{8 * dtype.itemsize}"
    numbers = value if isinstance(value, list | tuple | range) else [value]
    if any(isinstance(number, float) for number in numbers):
        return f"f{width}"
    return f"{'i' if any(isinstance(n, int) and n < 0 for n in numbers) else 'u'}{width}"


def _chosen_wave(options: argparse.Namespace, namespace: Namespace) -> Wave:
    wave = namespace.get(options.wave)
    if wave is None:
        return Wave(arch=options.arch or DEFAULT_ARCH, wave_size=options.wave_size)
    if not isinstance(wave, Wave):
        raise UsageError(f"{options.wave} is a {type(wave).__name__}, not a Wave")
    if options.arch not in (None, wave.arch) or options.wave_size not in (None, wave.wave_size):
        raise UsageError(f"{options.wave} is {wave!r}", hint="delete it to make another")
    return wave


def _run_wave(options: argparse.Namespace, cell: str, results: Results) -> object:
    namespace = results.namespace
    inputs = [source.removeprefix("&") for _, source in options.inputs]
    results.promise([options.trace, *(name for name, _ in options.output)], inputs=inputs)
    wave, formats = _chosen_wave(options, namespace), {}
    outputs = [(name, *_registers(wave, text)) for name, text in options.output]
    for name, owner, attribute, _ in outputs:
        if not name.isidentifier():
            raise UsageError(f"{name!r} cannot be the name of a variable", hint="write -o y=v0.f32")
        getattr(owner, attribute)  # refuses a wrong type before anything runs
    wave.load("\n" + cell)  # so that lines are numbered as in the cell
    for text, source in options.inputs:
        value = _value(source.removeprefix("&"), namespace)
        value = wave.map(value) if source.startswith("&") else value
        owner, attribute, name = _registers(wave, text, value)
        setattr(owner, attribute, value)
        formats[name] = "hex" if source.startswith("&") else attribute
    if options.wave:
        namespace[options.wave] = wave
    start = partial(run_traced, wave) if options.trace else wave.run
    run = start(max_steps=options.max_steps or None, check=options.check, profile=options.profile)
    if options.trace:
        results.give(options.trace, run.trace)
    for variable, owner, attribute, name in outputs:
        value = getattr(owner, attribute)
        results.give(variable, value.copy() if isinstance(value, np.ndarray) else value)
        formats[name] = attribute
    shown = {name: format for name, format in formats.items() if format in FORMATS}
    return show_after(run, wave, options.format or shown)


# %%opencl, %%hip and %%amdgcn


def _kernel_parser(magic: str) -> _Parser:
    parser = _Parser(magic)
    parser.description = (
        "Build the cell, and make each kernel a variable. With --block, launch one as well."
    )
    add = parser.add_argument
    add("args", nargs="*", metavar="ARGUMENT", help="variables, literals, or local:BYTES")
    add("-k", "--kernel", metavar="NAME", help="the kernel to launch, if there are several")
    add("--grid", help="workgroups: 8, 8x4 or a variable")
    add("--block", help="work-items of each")
    add("--shared-memory", type=int, metavar="BYTES")
    add("--trace-wave", metavar="N", help="by its number; or else the first, or one that fails")
    add("--module", type=_variable, metavar="NAME", help="keep the Module as NAME")
    if magic != "amdgcn":
        add("-X", action="append", default=[], metavar="OPTION", help="for clang, as -X-O0")
        add("--rocm", metavar="FOLDER", help="use AMD's headers and device library")
    return parser


def _build(language: str, options: argparse.Namespace, cell: str) -> Module:
    if language == "amdgcn":
        module = load("\n" + cell, arch=options.arch)
        if any(options.wave_size not in (None, kernel.wave_size) for kernel in module.values()):
            message = f"the cell has a kernel that is not wave{options.wave_size}"
            raise UsageError(message, hint="its .amdhsa_wavefront_size32 sets the size")
        return module
    return compile(
        "\n" + cell,
        language=language,
        arch=options.arch or DEFAULT_ARCH,
        wave_size=options.wave_size,
        options=["-gline-tables-only", *options.X],
        rocm=options.rocm,
    )


def _argument(text: str, namespace: Namespace) -> object:
    if text.startswith("local:"):
        return Local(_value(text.removeprefix("local:"), namespace))
    return _value(text, namespace)


def _give_kernels(module: Module, results: Results, arguments: list[str]) -> None:
    """Overloads are left to the module, and a kernel replaces nothing but a kernel."""
    taken = ChainMap(results.namespace, vars(builtins))
    named = [(kernel._plain_name.rpartition("::")[2], kernel) for kernel in module.values()]
    counts = Counter(name for name, _ in named)
    for name, kernel in named:
        if not name.isidentifier() or name in arguments:
            continue
        if not isinstance(taken.get(name, kernel), Kernel):
            print(f"{name} keeps its value: rename the kernel, or reach it through --module NAME")
            continue
        results.promise([name])
        if counts[name] == 1:
            results.give(name, kernel)


def _run_kernel(language: str, options: argparse.Namespace, cell: str, results: Results) -> object:
    namespace = results.namespace
    results.promise([options.trace, options.module], inputs=options.args)
    of_launch = options.args, options.grid, options.kernel, options.trace, options.check
    if options.block is None and (any(of_launch) or options.profile):
        raise UsageError("a launch needs --block", hint="add, for instance, --grid 4 --block 64")
    if options.trace_wave and not options.trace:
        raise UsageError("--trace-wave needs --trace NAME")
    try:
        args = [_argument(text, namespace) for text in options.args]
        module = _build(language, options, cell)
        if not module and (options.block or not options.module):
            raise UsageError("the cell has no kernel", hint=f"a kernel {_MARKS[language]}")
    except BaseException:
        names = _KERNEL_NAME.findall(cell)
        results.promise(name for name in names if isinstance(namespace.get(name), Kernel))
        raise
    _give_kernels(module, results, options.args)
    results.give(options.module, module)
    if options.block is None:
        return module
    if options.kernel is None and len(module) != 1:
        raise UsageError(f"the cell has {len(module)} kernels", hint="choose one with -k NAME")
    kernel = module[options.kernel or next(iter(module))]
    launch = partial(launch_traced, kernel) if options.trace else kernel.launch
    run = launch(
        _sizes(options.grid or "1", namespace),
        _sizes(options.block, namespace),
        args,
        shared_memory=options.shared_memory,
        max_steps=options.max_steps or None,
        trace=_value(options.trace_wave, namespace) if options.trace_wave else None,
        check=options.check,
        profile=options.profile,
    )
    if options.trace:
        results.give(options.trace, run.trace)
    return run


def _magic(
    results: Results, parser: _Parser, action: Callable[[argparse.Namespace, str, Results], object]
) -> Callable[[str, str], object]:
    def magic(line: str, cell: str) -> object:
        options = None
        with results.of_cell():
            try:
                options = parser.read(line)
                return action(options, cell, results)
            except (WavesimError, KeyboardInterrupt) as error:
                if options and (traces := getattr(error, "traces", ())):
                    results.give(options.trace, traces[0])
                elif options and options.trace and isinstance(error, ExecutionError):
                    error.add_note("the traced wave never started, so it has no trace")
                # Our frames would bury the message. IPython shows what this gives in their place.
                vars(error)["_render_traceback_"] = partial(_told, error)
                raise error.with_traceback(None) from None

    magic.__doc__ = parser.format_help()
    return magic


def _told(error: BaseException) -> list[str]:
    name = type(error).__name__
    parts = [f"{name}: {error}" if error.args else name, *getattr(error, "__notes__", ())]
    return list(map(printable, parts))  # a notebook obeys a terminal's escapes in an error


def _show_faulting_wave(result: Any) -> None:
    from IPython.display import display

    error = result and result.error_in_exec
    if isinstance(error, ExecutionError) and error.state:
        display(error.state)  # type: ignore[no-untyped-call]


def register(shell: Any) -> None:
    from IPython.core.magic import no_var_expand

    results = Results(shell.user_ns)
    shell.events.register("post_execute", results.release)
    magics = {"wave": _magic(results, _wave_parser(), _run_wave)}
    for name in ("opencl", "hip", "amdgcn"):
        magics[name] = _magic(results, _kernel_parser(name), partial(_run_kernel, name))
    for name, magic in magics.items():
        shell.register_magic_function(no_var_expand(magic), "cell", name)
    if _show_faulting_wave not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _show_faulting_wave)
