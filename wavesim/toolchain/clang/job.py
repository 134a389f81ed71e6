"""What is to be compiled: the arguments of `compile`, checked and with their defaults."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wavesim import limits
from wavesim.errors import CompileError, UsageError, UsageTypeError
from wavesim.isa.targets import find_target
from wavesim.support.files import FilePath, decode_text, read_file
from wavesim.toolchain.clang import compilers, llvm_ir
from wavesim.toolchain.clang.rocm import Rocm, find_rocm

LANGUAGES = {".cl": "opencl", ".clc": "opencl", ".hip": "hip", ".cpp": "hip", ".cu": "hip"}
LANGUAGES |= {".ll": "llvm", ".bc": "llvm"}
NO_FILE = "<source>"

_TARGET_ID = re.compile(r"[\w-]+(:(xnack|sramecc)[+-])*")
_WAVE_SIZES = {"-mwavefrontsize64": 64, "-mno-wavefrontsize64": 32}


@dataclass(frozen=True)
class Job:
    text: str
    path: str | None
    language: str
    arch: str
    wave_size: int
    options: tuple[str, ...]
    compiler: str | None = None
    rocm: Rocm | None = None


def make_job(
    source: FilePath,
    language: str | None,
    arch: str,
    wave_size: int | None,
    options: Sequence[str],
    compiler: FilePath | None = None,
    rocm: FilePath | None = None,
) -> Job:
    target = find_target(arch)
    is_list = isinstance(options, Sequence) and not isinstance(options, str)
    if not is_list or not all(isinstance(option, str) for option in options):
        raise UsageTypeError(f"options must be a list of strings, such as ['-O3'], not {options!r}")
    if compiler is not None:
        if not isinstance(compiler, str | os.PathLike) or not compiler:
            raise UsageTypeError(f"compiler must be a program such as 'clang-19', not {compiler!r}")
        compiler = os.fsdecode(compiler)
    text, path = read_source(source, compiler)
    if language is None and path is not None:
        language = LANGUAGES.get(Path(path).suffix.lower())
    if language is None:
        language = "llvm" if llvm_ir.is_ir(text) else "hip" if "__global__" in text else "opencl"
    if language not in ("opencl", "hip", "llvm"):
        raise UsageError(f"language must be 'opencl', 'hip' or 'llvm', not {language!r}")
    arch = arch.strip().lower()
    arch = arch if _TARGET_ID.fullmatch(arch) else target.name
    for option in options:
        wave_size = _WAVE_SIZES.get(option) if wave_size is None else wave_size
        _check_agrees(option, arch, wave_size)
    if language == "llvm":
        wave_size = llvm_ir.wave_size_for(text, arch, wave_size, target.wave_size(None))
    wave_size, found = (
        target.wave_size(wave_size),
        None if rocm is None else find_rocm(rocm, language),
    )
    return Job(text, path, language, arch, wave_size, tuple(options), compiler, found)


def _check_agrees(option: str, arch: str, wave_size: int | None) -> None:
    """clang would obey the option, while our header and a matrix's report follow the argument."""
    name, _, value = option.partition("=")
    if name in ("-mcpu", "--offload-arch") and value != arch:
        raise UsageError(f"the option {option} contradicts the arch {arch}", hint="set arch alone")
    if _WAVE_SIZES.get(option, wave_size) != wave_size:
        raise UsageError(f"the option {option} contradicts the wave size {wave_size}")


def read_source(source: FilePath, compiler: str | None) -> tuple[str, str | None]:
    if not isinstance(source, str | os.PathLike):
        raise UsageTypeError(f"compile takes source text or a path, not {type(source).__name__}")
    name = os.fsdecode(source)
    one_name = "\n" not in name and os.path.splitext(name)[1].lower() in LANGUAGES
    if isinstance(source, os.PathLike) or one_name:
        data = read_file(name, limits.SOURCE_BYTES, CompileError)
        is_bitcode = data.startswith(llvm_ir.BITCODE)
        text, path = decode_text(_disassembled(name, compiler) if is_bitcode else data), name
    elif len(name) > limits.SOURCE_BYTES:
        raise CompileError(f"the source is over the limit of {limits.SOURCE_BYTES:,} characters")
    else:
        text, path = name.removeprefix("\ufeff"), None
    if "\0" in text:
        hint = "if it is UTF-16 or UTF-32, save it as UTF-8; wavesim.load takes code objects"
        raise CompileError(f"{path or 'the source'} is not text: it has a NUL byte", hint=hint)
    return text, path and os.path.abspath(path)


def _disassembled(path: str, compiler: str | None) -> bytes:
    """Bitcode as text, from the first compiler that is new enough to read it."""
    flags = [*llvm_ir.AS_WRITTEN, "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-S", "-emit-llvm"]
    error = CompileError(f"found no clang to read {path}", hint=compilers.install_hint(""))
    for command in compilers.candidates(compiler):
        try:
            return compilers.run(command, *flags, os.path.abspath(path), "-o", "-")
        except CompileError as refusal:
            error = refusal
    raise error
