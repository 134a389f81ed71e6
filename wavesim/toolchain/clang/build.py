"""clang's command lines for one job, in a folder of its own."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from wavesim import limits
from wavesim.errors import CompileError
from wavesim.support.files import read_file
from wavesim.toolchain.clang import compilers, headers, llvm_ir
from wavesim.toolchain.clang.compilers import Command
from wavesim.toolchain.clang.job import NO_FILE, Job

# clang looks beside the source first, where nothing of ours may hide a user's header.
_SOURCE = "alone/wavesim-source"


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
        return headers.generated(job.language) | {
            _SOURCE: f'#line 1 "{name}"\n{job.text}\n',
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
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(text.encode(errors="replace"))

    def preprocessed(self, command: Command) -> bytes:
        """The source with all that it includes, alike from one folder to the next."""
        compilers.run(command, *self._flags(), "-E", "-o", self.folder / "kernel.i")
        return self._read("kernel.i").replace(os.fsencode(self.folder.name), b"")

    def code_object(self, command: Command) -> bytes:
        for arguments in self.steps():
            compilers.run(command, *arguments)
        return self._read("kernel.o")

    def _read(self, name: str) -> bytes:
        return read_file(self.folder / name, limits.FILE_BYTES, CompileError)

    def _flags(self) -> list[str | Path]:
        job, folder = self.job, self.folder
        flags: list[str | Path] = [*self._language(), "-O2", "-fno-color-diagnostics", "-nostdinc"]
        flags += ["-isystem", folder, "-isystem", headers.INCLUDE]
        flags += [f"-D__WAVESIM_WAVE_SIZE={job.wave_size}"]
        flags += ["-include", headers.INCLUDE / f"wavesim_{job.language}.h"]
        flags += ["-include", folder / "definitions"]
        if job.path:
            return [*flags, "-iquote", os.path.dirname(job.path), *self._options, folder / _SOURCE]
        return [*flags, *self._options, "-iquote", ".", folder / _SOURCE]

    def _language(self) -> list[str]:
        if self.job.language == "opencl":
            return ["-x", "cl", "-cl-std=CL2.0", "-cl-no-stdinc", *self._machine]
        flags = ["-x", "hip", "-std=c++17", "--cuda-device-only", "--no-gpu-bundle-output"]
        flags += [f"--offload-arch={self.job.arch}", "-nogpulib", "-nogpuinc", *self._wave64]
        return [*flags, "-Xclang", "-fbfloat16-excess-precision=none"]  # HIP rounds each step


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


def build_for(job: Job, folder: Path) -> Build:
    return (BackEndBuild if job.language == "llvm" else Build)(job, folder)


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
