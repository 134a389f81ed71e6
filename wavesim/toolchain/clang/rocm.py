"""AMD's own headers and device library, in a ROCm installation or in Triton's wheel."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wavesim.errors import CompileError, UsageTypeError
from wavesim.support.files import FilePath

HINT = "rocm=FOLDER (--rocm) compiles with AMD's own headers and device library"

_ROOTS = (".", "backends/amd")  # the second is for Triton's package
_BITCODE = (  # ROCm, its newer releases, distributions, and Triton
    "amdgcn/bitcode",
    "lib/llvm/amdgcn/bitcode",
    "lib/llvm/lib/clang/*/lib/amdgcn/bitcode",
    "lib*/amdgcn/bitcode",
    "lib/*/amdgcn/bitcode",
    "lib/llvm-*/lib/clang/*/amdgcn/bitcode",
    "lib/clang/*/amdgcn/bitcode",
    "lib",
)
_COMPILERS = ("llvm/bin/clang", "lib/llvm/bin/clang")

# The library's switches, and the options by which clang's driver would set and clear them.
_FAST = "-ffast-math -cl-fast-relaxed-math"
_SWITCHES = {
    "finite_only_opt": (
        f"{_FAST} -ffinite-math-only -cl-finite-math-only",
        "-fno-fast-math -fno-finite-math-only",
    ),
    "unsafe_math_opt": (
        f"{_FAST} -funsafe-math-optimizations -cl-unsafe-math-optimizations",
        "-fno-fast-math -fno-unsafe-math-optimizations",
    ),
    "daz_opt": (
        "-fgpu-flush-denormals-to-zero -fcuda-flush-denormals-to-zero -cl-denorms-are-zero",
        "-fno-gpu-flush-denormals-to-zero -fno-cuda-flush-denormals-to-zero",
    ),
    "correctly_rounded_sqrt32": (
        "-fhip-fp32-correctly-rounded-divide-sqrt -cl-fp32-correctly-rounded-divide-sqrt",
        "-fno-hip-fp32-correctly-rounded-divide-sqrt",
    ),
}


@dataclass(frozen=True)
class Rocm:
    include: Path
    libraries: tuple[Path, ...]  # in the order in which they are linked
    compiler: Path | None


def find_rocm(folder: FilePath, language: str) -> Rocm:
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise UsageTypeError(f"rocm must be a folder such as '/opt/rocm', not {folder!r}")
    given = Path(os.fsdecode(folder)).expanduser().absolute()
    hint = "name a ROCm installation, such as /opt/rocm, or the folder of Triton's package"
    if not given.is_dir():
        raise CompileError(f"rocm names {given}, which is not a folder", hint=hint)
    found = (
        (given / root, file.parent)
        for root in _ROOTS
        for pattern in _BITCODE
        for file in sorted((given / root).glob(f"{pattern}/ocml.bc"), reverse=True)
    )
    root, bitcode = next(found, (given, given))
    names = ["opencl.bc"] * (language == "opencl") + ["ocml.bc", "ockl.bc"]
    needed = [bitcode / name for name in names]
    if language == "opencl" and needed[1].is_file():
        hint = "OpenCL C needs a ROCm installation: Triton's wheel serves only HIP and LLVM IR"
    for path in needed + [root / "include/hip/hip_runtime.h"] * (language == "hip"):
        if not path.is_file():
            raise CompileError(f"rocm names {given}, which has no {path.name}", hint=hint)
    compiler = next((root / name for name in _COMPILERS if (root / name).is_file()), None)
    return Rocm(root / "include", tuple(needed), compiler)


def constants(language: str, arch: str, wave_size: int, options: Sequence[str]) -> str:
    """LLVM IR for what the library asks about its target. Triton's wheel has no files for it."""
    values = {
        "ISA_version": f"i32 {_isa_version(arch)}",
        "ABI_version": f"i32 {100 * code_object_version(options)}",
        "wavefrontsize64": f"i8 {int(wave_size == 64)}",
        "wavefrontsize_log2": f"i32 {wave_size.bit_length() - 1}",
    }
    for name, (sets, clears) in _SWITCHES.items():
        is_set = name == "correctly_rounded_sqrt32" and language != "opencl"
        for option in options:
            is_set = option in sets.split() or (is_set and option not in clears.split())
        values[name] = f"i8 {int(is_set)}"
    line = "@__oclc_{} = linkonce_odr hidden addrspace(4) constant {}\n"
    return "".join(line.format(*item) for item in values.items())


def code_object_version(options: Sequence[str]) -> int:
    """As far as it moves the hidden arguments, which 6 does not."""
    return 4 if "-mcode-object-version=4" in options else 5


def _isa_version(arch: str) -> int:
    name = arch.partition(":")[0]
    if generic := re.fullmatch(r"gfx(\d+)(?:-(\d))?-generic", name):
        return 1000 * int(generic[1]) + 100 * int(generic[2] or 0)
    return 1000 * int(name[3:-2]) + 100 * int(name[-2]) + int(name[-1], 16)
