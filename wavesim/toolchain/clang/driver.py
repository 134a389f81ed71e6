"""From a job to a code object: the cache, and the first compiler that knows the target."""

from __future__ import annotations

import tempfile
from pathlib import Path

from wavesim import limits
from wavesim.errors import CompileError
from wavesim.support.disk_cache import DiskCache
from wavesim.toolchain.clang import compilers, inputs
from wavesim.toolchain.clang.build import Build, build_for
from wavesim.toolchain.clang.compilers import Command
from wavesim.toolchain.clang.job import Job

_CACHE = DiskCache("kernels", limits.CACHED_KERNEL_BYTES)


def code_object(job: Job) -> bytes:
    """A relocatable code object, from the cache if nothing that went into it has changed."""
    commands = compilers.candidates(job.compiler)
    key = inputs.key_of(job, commands)
    if not inputs.may_include(job) and (data := _CACHE.get(key)):
        return data
    try:
        with tempfile.TemporaryDirectory(prefix="wavesim-") as scratch:
            build = build_for(job, Path(scratch))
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
