"""Options and loading for the subcommands that take a program in any form."""

from __future__ import annotations

import argparse
from pathlib import Path

from wavesim.cli.flags import add_target
from wavesim.errors import UsageError
from wavesim.isa.targets import DEFAULT_ARCH
from wavesim.runtime.compile import compile
from wavesim.runtime.launch.functions import functions_of
from wavesim.runtime.launch.kernel import Kernel
from wavesim.runtime.launch.module import Module, load
from wavesim.toolchain.clang.job import LANGUAGES


def add_program_options(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "file",
        type=Path,
        nargs=None if required else "?",
        metavar="FILE",
        help="a code object, bundle, HIP program, or .s, .cl, .hip, .ll or .bc source",
    )
    parser.add_argument("-k", "--kernel", metavar="NAME", help="one of the file's kernels")
    add_target(parser)
    parser.add_argument(
        "-X",
        dest="clang_options",
        action="append",
        default=[],
        metavar="OPTION",
        help="an option for clang, such as -X-DN=64 or -X-O0",
    )
    parser.add_argument("--compiler", metavar="CLANG", help="the clang to use, such as clang-19")
    parser.add_argument(
        "--rocm", metavar="FOLDER", help="use AMD's headers and device library, as in /opt/rocm"
    )
    parser.add_argument(
        "--language",
        choices=sorted(set(LANGUAGES.values())),
        help="compile the file as this, whatever its suffix",
    )


def load_program(options: argparse.Namespace, *, lines: bool = False) -> Module:
    is_source = options.language or options.file.suffix.lower() in LANGUAGES
    module = _compiled(options, lines) if is_source else _loaded(options)
    if not (module or module.globals or any(functions_of(module, None))):
        raise UsageError(f"{options.file} has no code")
    return module


def _compiled(options: argparse.Namespace, lines: bool) -> Module:
    return compile(
        options.file,
        language=options.language,
        arch=options.arch or DEFAULT_ARCH,
        wave_size=options.wave_size,
        options=["-gline-tables-only"] * lines + options.clang_options,
        compiler=options.compiler,
        rocm=options.rocm,
    )


def _loaded(options: argparse.Namespace) -> Module:
    given = {"-X": options.clang_options, "--compiler": options.compiler, "--rocm": options.rocm}
    for flag in filter(given.get, given):
        raise UsageError(f"{flag} is for OpenCL C, HIP and LLVM IR, which {options.file} is not")
    module = load(options.file, arch=options.arch)
    if options.wave_size and any(k.wave_size != options.wave_size for k in module.values()):
        raise UsageError(f"{options.file} is not built for wave{options.wave_size}")
    return module


def only_kernel(module: Module, name: str | None) -> Kernel:
    if name is not None:
        return module[name]
    if len(module) != 1:
        hint = "choose one with --kernel; `wavesim info` lists them" if module else None
        raise UsageError(f"the file has {len(module)} kernels", hint=hint)
    return next(iter(module.values()))
