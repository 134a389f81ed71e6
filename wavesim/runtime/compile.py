"""From OpenCL C or HIP source to a code object, with no ROCm.

Nothing is linked: the loader takes clang's relocatable object as it is.
"""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wavesim import limits
from wavesim.errors import CodeObjectError, CompileError
from wavesim.isa.targets import DEFAULT_ARCH
from wavesim.runtime.launch.module import Module, load
from wavesim.support.disk_cache import DiskCache
from wavesim.support.files import FilePath
from wavesim.toolchain.clang import compilers, inputs
from wavesim.toolchain.clang.build import Build
from wavesim.toolchain.clang.compilers import Command
from wavesim.toolchain.clang.job import NO_FILE, Job, make_job

_CACHE = DiskCache("kernels", limits.CACHED_KERNEL_BYTES)
_WITH_TYPES = ("-g", "-gdwarf-4", "-fstandalone-debug")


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
    job = make_job(source, language, arch, wave_size, options)
    data = code_object(job)
    try:
        module = load(data)
    except CodeObjectError as error:
        hint = "there is no device library: define it, or see what wavesim's header has"
        undefined = "does not define" in error.message
        raise CompileError(error.message, hint=hint if undefined else error.hint) from None
    module._texts[job.path or NO_FILE] = job.text
    module._debug_build = lambda: code_object(replace(job, options=(*job.options, *_WITH_TYPES)))
    return module


def code_object(job: Job) -> bytes:
    """A relocatable code object, from the cache if nothing that went into it has changed."""
    commands = compilers.candidates()
    key = inputs.key_of(job, commands)
    if not inputs.may_include(job) and (data := _CACHE.get(key)):
        return data
    try:
        with tempfile.TemporaryDirectory(prefix="wavesim-") as scratch:
            build = Build(job, Path(scratch))
            build.write_files()
            return _build_with_any(commands, build, key)
    except OSError as cause:
        raise CompileError(f"cannot compile in a temporary folder: {cause}") from None


def _build_with_any(commands: list[Command], build: Build, key: bytes) -> bytes:
    arch = build.job.arch
    for command in commands:
        try:
            return _cached_build(command, build, key)
        except CompileError:
            if compilers.can_build(command, arch.partition(":")[0], build.folder):
                raise
    tried = f" (tried {', '.join(command[0] for command in commands)})" if commands else ""
    raise CompileError(f"found no clang for {arch}{tried}", hint=compilers.install_hint(arch))


def _cached_build(command: Command, build: Build, key: bytes) -> bytes:
    text = build.preprocessed(command) if inputs.may_include(build.job) else b""
    if inputs.assembler_includes(text):
        return build.code_object(command)
    if not (data := _CACHE.get(key + text)):
        data = build.code_object(command)
        _CACHE.put(key + text, data)
    return data
