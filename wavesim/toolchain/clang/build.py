"""clang's command lines for one job, in a folder of its own."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from wavesim import limits
from wavesim.errors import CompileError
from wavesim.support.files import read_file
from wavesim.toolchain.clang import compilers, headers, llvm_ir, rocm
from wavesim.toolchain.clang.compilers import Command
from wavesim.toolchain.clang.job import NO_FILE, Job

# clang looks beside the source first, where nothing of ours may hide a user's header.
_SOURCE = "alone/wavesim-source"
_CALLS_PRINTF = re.compile(rb"__printf_alloc\0|__ockl_printf_begin\0")
_ROUND_EACH_BFLOAT = ("-Xclang", "-fbfloat16-excess-precision=none")  # as HIP does


class Build:
    """Nothing touches `folder` before `write_files`."""

    def __init__(self, job: Job, folder: Path) -> None:
        self.job, self.folder = job, folder
        self._definitions, self._options = _split_definitions(job.options)
        self._wave64 = ["-mwavefrontsize64"] if job.wave_size == 64 else []
        self._machine = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={job.arch}", "-nogpulib"]
        self._machine += self._wave64

    def files(self) -> dict[str, str]:
        """The text of each file that clang reads from the folder."""
        job = self.job
        name = (job.path or NO_FILE).replace("\\", "/").replace('"', "'").replace("\n", " ")
        return self._headers() | {_SOURCE: f'#line 1 "{name}"\n{job.text}\n'}

    def _headers(self) -> dict[str, str]:
        job = self.job
        return headers.generated(job.language) | {
            "definitions": self._definitions + headers.after_definitions(job.language, job.text),
        }

    def steps(self) -> list[list[str | Path]]:
        """The arguments of each run of clang that leads to the code object."""
        output = self.folder / "kernel.o"
        if self.job.language == "opencl":
            return [[*self._flags(), "-c", "-o", output]]
        # Asked for a HIP object, clang would call a linker. Assembly needs none.
        assembly = self.folder / "kernel.s"
        return [
            [*self._flags(), "-S", "-o", assembly],
            [*self._machine, "-c", assembly, "-o", output],
        ]

    def write_files(self) -> None:
        for name, text in self.files().items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(text.encode(errors="replace"))

    def preprocessed(self, command: Command) -> bytes:
        """The source with all that it includes, alike from one folder to the next."""
        compilers.run(
            command, *self._flags(), *self._library(command), "-E", "-o", self.folder / "kernel.i"
        )
        return self._read("kernel.i").replace(os.fsencode(self.folder.name), b"")

    def code_object(self, command: Command) -> bytes:
        data = self._built(command)
        if self.job.language != "llvm" and not self.job.rocm and _CALLS_PRINTF.search(data):
            return self._built(command, "-D__WAVESIM_PRINTS", "-Qunused-arguments")
        return data

    def _built(self, command: Command, *more: str) -> bytes:
        for arguments in self.steps():
            compilers.run(command, *arguments, *self._library(command), *more)
        return self._read("kernel.o")

    def _read(self, name: str) -> bytes:
        return read_file(self.folder / name, limits.FILE_BYTES, CompileError)

    def _library(self, command: Command) -> list[str]:
        is_hip = self.job.language == "hip"
        return ["-Qunused-arguments", *compilers.library_flags(command)] if is_hip else []

    def _flags(self) -> list[str | Path]:
        job, folder = self.job, self.folder
        flags: list[str | Path] = [*self._language(), "-O2", "-fno-color-diagnostics"]
        flags += [*self._built_ins(), "-include", folder / "definitions"]
        if job.path:
            return [*flags, "-iquote", os.path.dirname(job.path), *self._options, folder / _SOURCE]
        return [*flags, *self._options, "-iquote", ".", folder / _SOURCE]

    def _language(self) -> list[str]:
        if self.job.language == "opencl":
            return ["-x", "cl", "-cl-std=CL2.0", *self._machine]
        flags = ["-x", "hip", "-std=c++17", "--cuda-device-only", "--no-gpu-bundle-output"]
        return [*flags, f"--offload-arch={self.job.arch}", "-nogpulib", "-nogpuinc", *self._wave64]

    def _built_ins(self) -> list[str | Path]:
        job = self.job
        flags: list[str | Path] = ["-isystem", self.folder, "-isystem", headers.INCLUDE]
        flags += [f"-D__WAVESIM_WAVE_SIZE={job.wave_size}"]
        flags += [f"-D__WAVESIM_CODE_OBJECT={rocm.code_object_version(job.options)}"]
        flags += ["-include", headers.INCLUDE / f"wavesim_{job.language}.h"]
        if job.language == "opencl":
            return [*flags, "-cl-no-stdinc", "-nostdinc"]
        # If it found a newer HIP on this machine, clang would wrap the C++ library for that.
        return [*flags, "--hip-version=3.5", *_ROUND_EACH_BFLOAT]


class BackEndBuild(Build):
    """Of LLVM IR, which needs no header and no preprocessor."""

    def files(self) -> dict[str, str]:
        return {_SOURCE: self.job.text}

    def steps(self) -> list[list[str | Path]]:
        flags = [*llvm_ir.AS_WRITTEN, *self._machine, "-O2", "-fno-color-diagnostics"]
        flags += ["-fno-crash-diagnostics", *self.job.options]
        return [[*flags, self.folder / _SOURCE, "-c", "-o", self.folder / "kernel.o"]]

    def preprocessed(self, command: Command) -> bytes:
        return self._read(_SOURCE)

    def code_object(self, command: Command) -> bytes:
        try:
            return super().code_object(command)
        except CompileError as error:  # IR has no #line
            ours, name = str(self.folder / _SOURCE), self.job.path or NO_FILE
            message, diagnostics = (
                x.replace(ours, name) for x in (error.message, error.diagnostics)
            )
            raise CompileError(message, diagnostics=diagnostics) from None


class Linked(Build):
    """Mixed into a build, it links ROCm's device library, with the constants that steer it."""

    def files(self) -> dict[str, str]:
        job = self.job
        constants = rocm.constants(job.language, job.arch, job.wave_size, job.options)
        return super().files() | {"constants.ll": constants}

    def steps(self) -> list[list[str | Path]]:
        assert self.job.rocm
        text, constants = self.folder / "constants.ll", self.folder / "constants.bc"
        first, *rest = super().steps()
        for library in (*self.job.rocm.libraries, constants):
            first += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", library]
        as_bitcode = [*llvm_ir.AS_WRITTEN, *self._machine, "-c", "-emit-llvm"]
        return [[*as_bitcode, text, "-o", constants], first, *rest]


class RocmBuild(Linked):
    """With AMD's headers in place of ours."""

    def _headers(self) -> dict[str, str]:
        return headers.beside_rocm() | {"definitions": self._definitions}

    def _built_ins(self) -> list[str | Path]:
        assert self.job.rocm
        if self.job.language == "opencl":
            # clang declares the built-in functions itself, and lowers printf after the first link.
            return ["-Xclang", "-mlink-builtin-bitcode-postopt"]
        # The version only turns on clang's wrappers of the C++ library.
        flags: list[str | Path] = ["--hip-version=6.0", "-include", "__clang_hip_runtime_wrapper.h"]
        flags += ["-include", "string.h"]  # which source for an older HIP takes for granted
        for name in "__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__":
            flags += [f"-D{name}={self.job.wave_size}"]  # HIP 6 needs them, and clang 22 has none
        include = self.job.rocm.include
        # In front, the system's own folder would hide the C++ library's wrappers of it.
        flags += [
            "-idirafter" if include.resolve() == Path("/usr/include") else "-isystem",
            include,
        ]
        if not (include / "hip/hip_fp16.h").exists():
            flags += ["-isystem", self.folder, "-idirafter", headers.INCLUDE, *_ROUND_EACH_BFLOAT]
        return flags


class RocmBackEndBuild(Linked, BackEndBuild):
    pass


def build_for(job: Job, folder: Path) -> Build:
    if job.language == "llvm":
        return (RocmBackEndBuild if job.rocm else BackEndBuild)(job, folder)
    return (RocmBuild if job.rocm else Build)(job, folder)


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
