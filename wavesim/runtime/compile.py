"""From OpenCL C, HIP or LLVM IR to a code object, with or without ROCm.

No linker runs: the loader takes clang's relocatable object as it is.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from wavesim.errors import CodeObjectError, CompileError
from wavesim.isa.targets import DEFAULT_ARCH
from wavesim.runtime.launch.module import Module, load
from wavesim.support.files import FilePath
from wavesim.toolchain.clang.driver import code_object
from wavesim.toolchain.clang.job import NO_FILE, Job, make_job
from wavesim.toolchain.clang.rocm import HINT

_WITH_TYPES = ("-g", "-gdwarf-4", "-fstandalone-debug")
# How clang says that a header, a name or an overload is missing.
_ROCM_MAY_HAVE = re.compile(
    r"file not found|undeclared|unknown type name|no (member|type|template) named|no matching"
    r"|no viable|invalid operands|is ambiguous|__host__ function|kernel call|ConfigureCall"
)
_HEAP_SYMBOL = re.compile(r"\b(_Zn[wa]m|_ZdaPv|malloc|free)")


def compile(
    source: FilePath,
    *,
    language: str | None = None,
    arch: str = DEFAULT_ARCH,
    wave_size: int | None = None,
    options: Sequence[str] = (),
    compiler: FilePath | None = None,
    rocm: FilePath | None = None,
) -> Module:
    """Compile OpenCL C, HIP device code or LLVM IR, given as text or as a path, and load it.

    `language` is "opencl", "hip" or "llvm". Without it a file's suffix decides, and text is IR if
    it has a `define`, or HIP if it has `__global__`. IR goes to the back end as written, as with
    llc. `options` go to clang after our own, which include -O2. `compiler` names the clang to use.

    `rocm` is the folder of a ROCm installation, or of Triton's package. AMD's own headers and
    device library then take the place of ours, so that whole files compile, host code included.
    """
    job = make_job(source, language, arch, wave_size, options, compiler, rocm)
    try:
        module = load(code_object(job))
    except CompileError as error:
        error.hint = error.hint or (
            HINT if _ROCM_MAY_HAVE.search(error.message) and not job.rocm else None
        )
        raise
    except CodeObjectError as error:
        raise CompileError(error.message, hint=_hint_for_link(job, error)) from None
    module._texts[job.path or NO_FILE] = job.text
    if job.language != "llvm":
        module._debug_build = lambda: code_object(
            replace(job, options=(*job.options, *_WITH_TYPES))
        )
    return module


def _hint_for_link(job: Job, error: CodeObjectError) -> str | None:
    if "does not define" not in error.message:
        return error.hint
    if _HEAP_SYMBOL.search(error.message):
        return "wavesim has no device heap for malloc or new: pass the memory in as an array"
    return "define it in this source, since no other is linked" + ("" if job.rocm else f"; {HINT}")
