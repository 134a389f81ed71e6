"""From OpenCL C or HIP source to a code object, with no ROCm.

Nothing is linked: the loader takes clang's relocatable object as it is.
"""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import msgpack

from wavesim import __version__, limits
from wavesim.clang import compilers, headers
from wavesim.clang.compilers import Command
from wavesim.disk_cache import DiskCache
from wavesim.errors import CodeObjectError, CompileError, UsageError, UsageTypeError
from wavesim.files import FilePath, decode_text, read_file
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.launch.module import Module, load

LANGUAGES = {".cl": "opencl", ".clc": "opencl", ".hip": "hip", ".cpp": "hip", ".cu": "hip"}

_CACHE = DiskCache("kernels", limits.CACHED_KERNEL_BYTES)
_NO_FILE = "<source>"
_TARGET_ID = re.compile(r"[\w-]+(:(xnack|sramecc)[+-])*")


def compile(
    source: FilePath,
    *,
    language: str | None = None,
    arch: str = DEFAULT_ARCH,
    wave_size: int | None = None,
    options: Sequence[str] = (),
) -> Module:
    """Compile OpenCL C or HIP device code, given as text or as a path, and load it.

    `language` is "opencl" or "hip". Without it a file's suffix decides, and text is HIP if it has
    `__global__` in it. `options` go to clang after our own, which include -O2.
    """
    data = compile_object(source, language, arch, wave_size, options)
    try:
        module = load(data)
    except CodeObjectError as error:
        hint = "there is no device library: define it, or see what wavesim's header has"
        undefined = "does not define" in error.message
        raise CompileError(error.message, hint=hint if undefined else error.hint) from None
    text, path = _read_source(source)
    module._texts[path or _NO_FILE] = text
    return module


@dataclass(frozen=True)
class _Job:
    text: str
    path: str | None
    language: str
    arch: str
    wave_size: int
    options: tuple[str, ...]


def compile_object(
    source: FilePath, language: str | None, arch: str, wave_size: int | None, options: Sequence[str]
) -> bytes:
    """A relocatable code object, from the cache if nothing that went into it has changed."""
    job = _make_job(source, language, arch, wave_size, options)
    commands = compilers.candidates()
    ours = [path.read_bytes() for path in sorted(headers.INCLUDE.iterdir())]
    key = repr([__version__, job, list(map(compilers.identity, commands))]).encode()
    key += b"".join(ours)
    if entry := _CACHE.get(key):
        data, folder, inputs = msgpack.unpackb(entry)
        unmoved = not inputs or folder == os.getcwdb()
        if unmoved and all(_digest(name) == digest for name, digest in inputs):
            return bytes(data)
    try:
        with tempfile.TemporaryDirectory(prefix="wavesim-") as scratch:
            data, names = _build_with_any(commands, job, Path(scratch))
    except OSError as cause:
        raise CompileError(f"cannot compile in a temporary folder: {cause}") from None
    names += [os.fsencode(option) for option in job.options if os.path.isfile(option)]
    _CACHE.put(key, msgpack.packb([data, os.getcwdb(), [(n, _digest(n)) for n in names]]))
    return data


def _digest(name: bytes) -> bytes | None:
    try:
        return sha256(read_file(os.fsdecode(name), limits.FILE_BYTES)).digest()
    except UsageError:
        return None


def _make_job(
    source: FilePath, language: str | None, arch: str, wave_size: int | None, options: Sequence[str]
) -> _Job:
    target = find_target(arch)
    is_list = isinstance(options, Sequence) and not isinstance(options, str)
    if not is_list or not all(isinstance(option, str) for option in options):
        raise UsageTypeError(f"options must be a list of strings, such as ['-O3'], not {options!r}")
    if wave_size is None and "-mwavefrontsize64" in options:
        wave_size = 64
    text, path = _read_source(source)
    if language is None and path is not None:
        language = LANGUAGES.get(Path(path).suffix.lower())
    if language is None:
        language = "hip" if "__global__" in text else "opencl"
    if language not in ("opencl", "hip"):
        raise UsageError(f"language must be 'opencl' or 'hip', not {language!r}")
    arch = arch.strip().lower()
    arch = arch if _TARGET_ID.fullmatch(arch) else target.name
    return _Job(text, path, language, arch, target.wave_size(wave_size), tuple(options))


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
        hint = "wavesim.load takes code objects"
        raise CompileError(f"{path or 'the source'} is not text: it has a NUL byte", hint=hint)
    return text, path and os.path.abspath(path)


def _build_with_any(commands: list[Command], job: _Job, folder: Path) -> tuple[bytes, list[bytes]]:
    """The object, and the user's headers that went into it."""
    headers.write_generated(folder, job.language)
    for command in commands:
        try:
            return _build(command, job, folder), list(_included(folder))
        except CompileError:
            if compilers.can_build(command, job.arch.partition(":")[0], folder):
                raise
    tried = f" (tried {', '.join(command[0] for command in commands)})" if commands else ""
    raise CompileError(f"found no clang for {job.arch}{tried}", hint=compilers.INSTALL_HINT)


def _build(command: Command, job: _Job, folder: Path) -> bytes:
    source, output = folder / "source", folder / "kernel.o"
    definitions, options = _split_definitions(job.options)
    name = (job.path or _NO_FILE).replace("\\", "/").replace('"', "'").replace("\n", " ")
    if job.language == "hip":
        definitions += "#include <assert.h>\n"  # only now is NDEBUG known
    (folder / "definitions").write_bytes(definitions.encode(errors="replace"))
    source.write_bytes(f'#line 1 "{name}"\n{job.text}\n'.encode(errors="replace"))

    wave64 = ["-mwavefrontsize64"] if job.wave_size == 64 else []
    machine = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={job.arch}", "-nogpulib", *wave64]
    flags: list[str | Path] = ["-O2", "-fno-color-diagnostics", "-nostdinc", "-isystem", folder]
    flags += ["-isystem", headers.INCLUDE, f"-D__WAVESIM_WAVE_SIZE={job.wave_size}"]
    flags += ["-include", headers.INCLUDE / f"wavesim_{job.language}.h"]
    flags += ["-include", folder / "definitions"]
    flags += ["-iquote", os.path.dirname(job.path) if job.path else "."]
    flags += ["-Xclang", "-header-include-file", "-Xclang", folder / "included", *options, source]
    if job.language == "opencl":
        language = ["-x", "cl", "-cl-std=CL2.0", "-cl-no-stdinc"]
        compilers.run(command, *language, *machine, *flags, "-c", "-o", output)
    else:
        # Asked for a HIP object, clang would call a linker. Assembly needs none.
        language = ["-x", "hip", "-std=c++17", "--cuda-device-only", "--no-gpu-bundle-output"]
        language += [f"--offload-arch={job.arch}", "-nogpulib", "-nogpuinc", *wave64]
        language += ["-Xclang", "-fbfloat16-excess-precision=none"]  # HIP rounds each step
        compilers.run(command, *language, *flags, "-S", "-o", folder / "kernel.s")
        compilers.run(command, *machine, "-c", folder / "kernel.s", "-o", output)
    return read_file(output, limits.FILE_BYTES, CompileError)


def _split_definitions(options: Sequence[str]) -> tuple[str, list[str]]:
    """-D and -U as lines of source, which come too late to rename anything in our header."""
    lines, others = [], []
    remaining = iter(options)
    for option in remaining:
        if option[:2] not in ("-D", "-U"):
            others.append(option)
            continue
        name, equals, value = (option[2:] or next(remaining, "")).partition("\n")[0].partition("=")
        lines.append(f"#undef {name.partition('(')[0]}\n")
        if option[:2] == "-D":
            lines.append(f"#define {name} {value if equals else 1}\n")
    return '#line 1 "<options>"\n' + "".join(lines), others


def _included(folder: Path) -> Iterator[bytes]:
    ours = os.fsencode(folder), os.fsencode(headers.INCLUDE)
    for line in (folder / "included").read_bytes().splitlines():
        name = re.sub(rb"\\(.)", rb"\1", line)
        if not name.startswith(ours):
            yield name
