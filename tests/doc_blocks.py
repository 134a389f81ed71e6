"""Reads the fenced blocks of a page and runs them. docs/contributing/testing.md has the tags."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.llvm_tools import need_any_clang, need_module, run_tool, tool
from tests.manual.books import real_manual
from wavesim.cli import main

ROOT = Path(__file__).parent.parent


class Block(NamedTuple):
    language: str
    tags: dict[str, str]
    text: str


def blocks(markdown):
    found = re.findall(r"^```(\w*)(.*)\n((?s:.*?))^```", markdown, re.MULTILINE)
    return [
        Block(language, dict(tag.partition("=")[::2] for tag in tags.split()), text)
        for language, tags, text in found
    ]


def _checkout():
    """A copy, since some commands write into it."""
    for name in ("benchmarks", "examples", "scripts", "tests", "wavesim"):
        shutil.copytree(ROOT / name, name, ignore=shutil.ignore_patterns("__pycache__"))


def _manuals():
    Path("manuals").symlink_to(real_manual("AMD_rdna3_isa.pdf").parent.resolve())


def _peer(name):
    variable = f"WAVESIM_{name.upper()}"
    folder = os.environ.get(variable) or pytest.skip(f"set {variable} to a checkout of {name}")
    Path(name).symlink_to(Path(folder).resolve())


def _hip_library():
    Path("filters.hip").write_text("""
        struct dim3 { unsigned x, y, z; };
        extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
        __attribute__((global)) void blur(float *image) {}""")
    tool("clang-offload-bundler-22")
    options = "-nogpuinc -nogpulib -nostdinc --offload-arch=gfx942 --target=x86_64-linux-gnu"
    run_tool("clang-22", *options.split(), "-fPIC", "-c", "filters.hip")
    run_tool("ld.lld-22", "-shared", "filters.o", "-o", "libfilters.so")


NEEDS = {
    "clang": need_any_clang,
    "checkout": _checkout,
    "examples": lambda: shutil.copytree(ROOT / "examples", "examples"),
    "hip-library": _hip_library,
    "iree": lambda: need_module("iree"),
    "manuals": _manuals,
    "remu": lambda: _peer("remu"),
    "tinygrad": lambda: _peer("tinygrad"),
    "torch": lambda: need_module("torch"),
    "triton": lambda: need_module("triton"),
}


def assert_shows(shown, printed):
    """`...` stands for any text."""
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, printed, flags), f"it prints:\n{printed}"


class Reader:
    """Follows a page from the top, in the current folder."""

    def __init__(self, capfd):
        self.capfd, self.shell = capfd, None
        self.names, self.met, self.count = {}, set(), 0

    def follow(self, block):
        for need in block.tags.get("needs", "").split(","):
            if need and need not in self.met:
                NEEDS[need]()
                self.met.add(need)
        if "file" in block.tags:
            Path(block.tags["file"]).write_text(block.text, "utf-8")
        elif "from" in block.tags:
            assert_shows(f"...{block.text}...", (ROOT / block.tags["from"]).read_text("utf-8"))
        elif block.language == "text":
            assert_shows(block.text, self.printed())
        else:
            self.printed()
            getattr(self, block.language)(block.text)

    def printed(self):
        return "".join(self.capfd.readouterr())

    def python(self, text):
        if "wavesim.compile(" in text:
            need_any_clang()
        self.count += 1
        file = Path(f"example_{self.count}.py").resolve()  # Triton reads a kernel's source
        file.write_text(text, "utf-8")
        exec(compile(text, file, "exec"), self.names)

    def ipython(self, text):
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config

        if self.shell is None:
            config = Config({"HistoryManager": {"enabled": False}})
            with pytest.MonkeyPatch.context() as patch:
                patch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # it replaces this
                self.shell = InteractiveShell(
                    config=config, ipython_dir=os.getcwd(), user_ns=self.names
                )
        exec(self.shell.transform_cell(text), self.names)

    def sh(self, text):
        for command in text.replace("\\\n", "").splitlines():
            assert self.status(command) == 0, f"{command}\n{self.printed()}"

    def console(self, text):
        for session in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            command, _, shown = session.partition("\n")
            status = self.status(command)
            assert_shows(shown, self.printed())
            assert (status != 0) == shown.startswith("wavesim: ")

    def status(self, command):
        if command.startswith("wavesim ") and ">" not in command:  # much quicker in this process
            return main(shlex.split(command, comments=True)[1:])
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        return subprocess.run(["sh", "-ec", command], env={**os.environ, "PATH": path}).returncode
