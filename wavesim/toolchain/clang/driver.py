"""From a job to a code object: the cache, and the first compiler that knows the target."""

from __future__ import annotations

import re
import tempfile
from functools import cache
from pathlib import Path

from wavesim import limits
from wavesim.errors import CompileError
from wavesim.support.disk_cache import DiskCache
from wavesim.toolchain.clang import compilers, inputs
from wavesim.toolchain.clang.build import Build, build_for
from wavesim.toolchain.clang.compilers import Command
from wavesim.toolchain.clang.job import Job

_CACHE = DiskCache("kernels", limits.CACHED_KERNEL_BYTES)
_UNREAD_BITCODE = re.compile(r"cannot (?:link module|open file) '.*")
_VERSIONS = re.compile(r"\(Producer: '(?P<producer>[^']*)' Reader: '(?P<reader>[^']*)'\)")


def code_object(job: Job) -> bytes:
    """A relocatable code object, from the cache if nothing that went into it has changed."""
    commands = compilers.candidates(job.compiler, job.rocm.compiler if job.rocm else None)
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


def version(compiler: str | None, arch: str) -> str | None:
    """What the clang that builds for a target calls itself, if there is one."""
    for command in compilers.candidates(compiler):
        if found := _version(command, arch.partition(":")[0], compilers.identity(command)):
            return found
    return None


@cache
def _version(command: Command, arch: str, identity: object) -> str | None:
    with tempfile.TemporaryDirectory(prefix="wavesim-") as scratch:
        if not compilers.can_build(command, arch, Path(scratch)):
            return None
    return compilers.run(command, "--version").decode(errors="replace").partition("\n")[0].strip()


def _build_with_any(commands: list[Command], build: Build, key: bytes) -> bytes:
    arch, reasons = build.job.arch, []
    for command in commands:
        try:
            return _cached_build(command, build, key)
        except CompileError as error:
            if reason := _cannot_use_rocm(command, build.job, error):
                reasons.append(f"\n{command[0]}: {reason}")
            elif compilers.can_build(command, arch.partition(":")[0], build.folder):
                raise
    if reasons:
        hint = "install a clang that is at least as new as the one that built its library"
        raise CompileError(f"found no clang that can use this ROCm{''.join(reasons)}", hint=hint)
    tried = f" (tried {', '.join(command[0] for command in commands)})" if commands else ""
    raise CompileError(f"found no clang for {arch}{tried}", hint=compilers.install_hint(arch))


def _cannot_use_rocm(command: Command, job: Job, error: CompileError) -> str | None:
    """Why the failure is the compiler's. A clang cannot read the bitcode of a newer one."""
    if not job.rocm:
        return None
    if job.language == "hip" and compilers.is_zig(command):
        return "it lacks clang's own headers for HIP"
    unread = _UNREAD_BITCODE.search(error.diagnostics)
    # With these the file's name is of no use: clang 19 prints it from memory that it has freed.
    if unread and (versions := _VERSIONS.search(error.diagnostics)):
        return f"it is {versions['reader']}, and the library is from {versions['producer']}"
    return unread and f"it {unread[0]}"


def _cached_build(command: Command, build: Build, key: bytes) -> bytes:
    text = build.preprocessed(command) if inputs.may_include(build.job) else b""
    if inputs.assembler_includes(text):
        return build.code_object(command)
    if not (data := _CACHE.get(key + text)):
        data = build.code_object(command)
        _CACHE.put(key + text, data)
    return data
