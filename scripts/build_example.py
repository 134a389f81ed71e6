"""Rebuilds the code object that `wavesim demo` runs, from the source beside it."""

from wavesim.cli.demo import EXAMPLE
from wavesim.toolchain.clang.driver import code_object
from wavesim.toolchain.clang.job import make_job

if __name__ == "__main__":
    source = EXAMPLE.with_suffix(".cl").read_text()
    EXAMPLE.write_bytes(code_object(make_job(source, "opencl", "gfx1100", None, ["-fno-ident"])))
