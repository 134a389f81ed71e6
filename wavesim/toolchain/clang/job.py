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

LANGUAGES = {".cl": "opencl", ".clc": "opencl", ".hip": "hip", ".cpp": "hip", ".cu": "hip"}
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


def make_job(
    source: FilePath, language: str | None, arch: str, wave_size: int | None, options: Sequence[str]
) -> Job:
    target = find_target(arch)
    is_list = isinstance(options, Sequence) and not isinstance(options, str)
    if not is_list or not all(isinstance(option, str) for option in options):
        raise UsageTypeError(f"options must be a list of strings, such as ['-O3'], not {options!r}")
    text, path = _read_source(source)
    if language is None and path is not None:
        language = LANGUAGES.get(Path(path).suffix.lower())
    if language is None:
        language = "hip" if "__global__" in text else "opencl"
    if language not in ("opencl", "hip"):
        raise UsageError(f"language must be 'opencl' or 'hip', not {language!r}")
    arch = arch.strip().lower()
    arch = arch if _TARGET_ID.fullmatch(arch) else target.name
    for option in options:
        wave_size = _WAVE_SIZES.get(option) if wave_size is None else wave_size
        _check_agrees(option, arch, wave_size)
    return Job(text, path, language, arch, target.wave_size(wave_size), tuple(options))


def _check_agrees(option: str, arch: str, wave_size: int | None) -> None:
    """clang would obey the option, while our header and a matrix's report follow the argument."""
    name, _, value = option.partition("=")
    if name in ("-mcpu", "--offload-arch") and value != arch:
        raise UsageError(f"the option {option} contradicts the arch {arch}", hint="set arch alone")
    if _WAVE_SIZES.get(option, wave_size) != wave_size:
        raise UsageError(f"the option {option} contradicts the wave size {wave_size}")


def _read_source(source: FilePath) -> tuple[str, str | None]:
    if not isinstance(source, str | os.PathLike):
        raise UsageTypeError(f"compile takes source text or a path, not {type(source).__name__}")
    name = os.fsdecode(source)
    one_name = "\n" not in name and os.path.splitext(name)[1].lower() in LANGUAGES
    if isinstance(source, os.PathLike) or one_name:
        text, path = decode_text(read_file(name, limits.SOURCE_BYTES, CompileError)), name
    elif len(name) > limits.SOURCE_BYTES:
        raise CompileError(f"the source is over the limit of {limits.SOURCE_BYTES:,} characters")
    else:
        text, path = name.removeprefix("\ufeff"), None
    if "\0" in text:
        hint = "if it is UTF-16 or UTF-32, save it as UTF-8; wavesim.load takes code objects"
        raise CompileError(f"{path or 'the source'} is not text: it has a NUL byte", hint=hint)
    return text, path and os.path.abspath(path)
