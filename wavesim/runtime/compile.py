"""From OpenCL C, HIP or LLVM IR to a code object, with no ROCm.

Nothing is linked: the loader takes clang's relocatable object as it is.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from wavesim.errors import CodeObjectError, CompileError
from wavesim.isa.targets import DEFAULT_ARCH
from wavesim.runtime.launch.module import Module, load
from wavesim.support.files import FilePath
from wavesim.toolchain.clang.driver import code_object
from wavesim.toolchain.clang.job import NO_FILE, make_job

_WITH_TYPES = ("-g", "-gdwarf-4", "-fstandalone-debug")


def compile(
    source: FilePath,
    *,
    language: str | None = None,
    arch: str = DEFAULT_ARCH,
    wave_size: int | None = None,
    options: Sequence[str] = (),
    compiler: FilePath | None = None,
) -> Module:
    """Compile OpenCL C, HIP device code or LLVM IR, given as text or as a path, and load it.

    `language` is "opencl", "hip" or "llvm". Without it a file's suffix decides, and text is IR if
    it has a `define`, or HIP if it has `__global__`. IR goes to the back end as written, as with
    llc. `options` go to clang after our own, which include -O2. `compiler` names the clang to use.
    """
    job = make_job(source, language, arch, wave_size, options, compiler)
    data = code_object(job)
    try:
        module = load(data)
    except CodeObjectError as error:
        hint = "there is no device library: define it, or see what wavesim's header has"
        undefined = "does not define" in error.message
        raise CompileError(error.message, hint=hint if undefined else error.hint) from None
    module._texts[job.path or NO_FILE] = job.text
    if job.language != "llvm":
        module._debug_build = lambda: code_object(
            replace(job, options=(*job.options, *_WITH_TYPES))
        )
    return module
