"""LLVM's tools for the tests, and a cache of the kernels that they build."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from wavesim.isa.targets import TARGETS
from wavesim.support.files import write_files
from wavesim.toolchain.clang import compilers
from wavesim.toolchain.clang.driver import code_object
from wavesim.toolchain.clang.job import make_job

CACHE = Path(__file__).resolve().parent.parent / "build" / "test-kernels"
CORPUS = Path(__file__).resolve().parent / "corpus" / "kernels"
NEWER_THAN_CLANG_19 = ("gfx950", "gfx9-4-generic", "gfx1250")


def missing(what):
    """Skip for want of a tool. CI installs them all, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"needs {what}")


def tool(name):
    """The path of a program such as `llvm-mc-22`."""
    return shutil.which(name) or missing(name)


def need_module(name):
    """For tests of a client such as Triton."""
    if find_spec(name) is None:
        missing(name)


def need_any_clang():
    """For tests of `wavesim.compile`, which takes whichever it finds."""
    if not _has_clang():
        missing("clang 19 or newer, or ziglang")


@cache
def _has_clang():
    with tempfile.TemporaryDirectory() as folder:
        return any(compilers.can_build(c, "gfx1100", Path(folder)) for c in compilers.candidates())


def run_tool(name, *args, **options):
    """The standard output of a program that must succeed."""
    done = subprocess.run([tool(name), *map(str, args)], capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(source, arch="gfx1100", wave_size=None, opt="O2", clang=19, flags=()):
    """The path of the code object for OpenCL C, given as a path or as text.

    Text may include the corpus's "prelude.h". `flags=["-c"]` gives a relocatable object and
    `flags=["-S"]` assembly.
    """
    version = max(clang, 22) if arch in NEWER_THAN_CLANG_19 else clang
    text = source.read_text() if isinstance(source, Path) else source
    command = ["-x", "cl", "-cl-std=CL2.0", "-nogpulib", "-target", "amdgcn-amd-amdhsa"]
    command += [f"-mcpu={arch}", f"-{opt}", f"-I{CORPUS}", *flags]
    command += ["-mwavefrontsize64"] if wave_size == 64 else []
    key = repr([text, (CORPUS / "prelude.h").read_text(), version, command])
    suffix = ".s" if "-S" in flags else ".o" if "-c" in flags else ".hsaco"
    output = CACHE / (hashlib.sha256(key.encode()).hexdigest()[:24] + suffix)
    if not output.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        if not (flags or os.environ.get("CI") or shutil.which(f"clang-{version}")):
            return _build_with_any_clang(text, arch, wave_size, opt, output.with_suffix(".any.o"))
        tool(f"ld.lld-{version}")
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            draft = Path(folder, output.name)
            run_tool(f"clang-{version}", *command, "-", "-o", draft, input=text.encode())
            draft.replace(output)
    return output


def _build_with_any_clang(text, arch, wave_size, opt, output):
    """Without Debian's clang, another (Zig's, say) still lets most tests run."""
    need_any_clang()
    if arch not in TARGETS:
        missing(f"Debian's clang, for {arch}")
    if not output.exists():
        options = [f"-{opt}", f"-I{CORPUS}"]
        write_files({str(output): code_object(make_job(text, "opencl", arch, wave_size, options))})
    return output


def assemble_with_llvm(text, arch="gfx1100", flags=()):
    """The bytes of a relocatable code object, from llvm-mc."""
    command = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-filetype=obj", *flags]
    return run_tool("llvm-mc-22", *command, input=text.encode())
