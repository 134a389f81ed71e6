"""Finds and runs clang."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

from wavesim import limits
from wavesim.errors import CompileError

Command = tuple[str, ...]

OLDEST = 19
_OLDEST_FOR = {"gfx950": 20, "gfx1153": 20, "gfx1154": 24, "gfx9-4-generic": 20}
_ZIG_HEADERS = (
    "libcxx/include libcxxabi/include include "
    "libc/include/x86_64-linux-musl libc/include/generic-musl"
)
_LIBCXX_SETTINGS = (
    "ABI_VERSION=1 ABI_NAMESPACE=__1 HAS_MUSL_LIBC=1 HAS_THREADS=0 PSTL_BACKEND_SERIAL "
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE REMOVE_TRANSITIVE_INCLUDES "
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE"
)


def install_hint(arch: str) -> str:
    name = arch.partition(":")[0]
    if name in ("gfx940", "gfx941"):
        return f"install clang {OLDEST}: the newest have dropped {name}"
    version = _OLDEST_FOR.get(name, OLDEST)
    if name == "gfx1154":  # the wheel's is too old
        return f"install clang {version} or newer"
    return f"install clang {version} or newer, or wavesim's [compile] extra (pip install ziglang)"


def candidates(compiler: str | None = None, first: Path | None = None) -> list[Command]:
    """`compiler` or $WAVESIM_CLANG alone. Else `first`, clang, clang-NN from newest, and Zig's."""
    if chosen := compiler or os.environ.get("WAVESIM_CLANG"):
        path = shutil.which(chosen) or (_wheels_zig() if chosen == "zig" else None)
        if path is None:
            option = "compiler" if compiler else "WAVESIM_CLANG"
            raise CompileError(f"{option} names {chosen!r}, which is not a program")
        return [(path, "clang") if Path(path).stem == "zig" else (path,)]
    versions = {
        int(match[1])
        for folder in os.get_exec_path()
        for name in _names_in(folder)
        if (match := re.fullmatch(r"clang-(\d+)(\.exe)?", name))
    }
    names = ["clang", *(f"clang-{v}" for v in sorted(versions, reverse=True) if v >= OLDEST)]
    names = [str(first), *names] if first else names
    found: list[Command] = [(path,) for name in names if (path := shutil.which(name))]
    if zig := _wheels_zig():
        found.append((zig, "clang"))
    return found


def is_zig(command: Command) -> bool:
    return command[1:] == ("clang",)


def library_flags(command: Command) -> list[str]:
    """What finds a compiler's C++ library. Zig brings libc++, but sets it up only for `zig c++`."""
    library = Path(command[0]).resolve().parent / "lib"
    if not is_zig(command) or not (library / "libcxx").is_dir():
        return []
    flags = ["-nostdinc", *(f"-D_LIBCPP_{setting}" for setting in _LIBCXX_SETTINGS.split())]
    return flags + [f"-idirafter{library / folder}" for folder in _ZIG_HEADERS.split()]


def _wheels_zig() -> str | None:
    spec = find_spec("ziglang")
    return shutil.which("zig", path=os.path.dirname(spec.origin)) if spec and spec.origin else None


def _names_in(folder: str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name.startswith("clang-")]
    except OSError:
        return []


def identity(command: Command) -> tuple[str, int, int]:
    """What changes when a compiler is replaced."""
    status = os.stat(command[0])
    return os.path.realpath(command[0]), status.st_size, status.st_mtime_ns


def run(command: Command, *args: str | Path) -> bytes:
    """What it printed. Raises CompileError, with the compiler's own words, unless it succeeds."""
    try:
        done = subprocess.run(
            [*command, *args],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=limits.COMPILE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise CompileError(f"clang did not finish in {limits.COMPILE_SECONDS} s") from None
    except (OSError, ValueError) as cause:
        raise CompileError(f"cannot run {command[0]}: {cause}") from None
    if done.returncode:
        diagnostics = done.stderr.decode(errors="replace").strip()
        raise CompileError(_summary(diagnostics, done.returncode), diagnostics=diagnostics)
    return done.stdout


def _summary(diagnostics: str, status: int) -> str:
    """The first few errors, each with its line of source, and none of the notes."""
    errors = re.findall(r"^.*\berror: .*(?:\n +\d* \|.*){0,2}", diagnostics, re.MULTILINE)
    more = [f"and {len(errors) - 3} more errors"] if len(errors) > 3 else []
    return "\n".join(errors[:3] + more) or f"clang ended with status {status}"


def can_build(command: Command, arch: str, folder: Path) -> bool:
    """Whether a clang is new enough, and has a back end for the target."""
    probe = folder / "probe.cl"
    probe.write_text(f'_Static_assert(__clang_major__ >= {OLDEST}, "");\n')
    flags = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={arch}", "-nogpulib", "-cl-no-stdinc"]
    try:
        run(command, *flags, "-c", probe, "-o", folder / "probe.o")
    except CompileError:
        return False
    return True
