"""What each kind of input costs at ten times its usual size. Linear cost is 10x.

python -m benchmarks.sizes
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from itertools import islice

import numpy as np

import wavesim
from benchmarks.timing import medians, ratio
from tests.llvm_tools import CORPUS, assemble_with_llvm, build
from wavesim.matrix import Matrix, Random, Snippet

Job = Callable[[], None]

_UNUSED = iter(range(1 << 20, 1 << 31))  # literals, so that no instruction is compiled already
_KERNEL = """
.text
.globl k{0}
.p2align 8
k{0}: s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k{0}
  .amdhsa_next_free_vgpr 1
  .amdhsa_next_free_sgpr 1
.end_amdhsa_kernel
"""


def _lines(count: int) -> str:
    """All different, so that no cache hides their cost, with labels and forward branches."""
    return "".join(
        f"v_add_nc_u32 v0, {n}, v0\ns_cbranch_scc1 over{n}\nover{n}:\n" for n in range(count // 2)
    )


def _assembling(text: str, count: int) -> Job:
    def job() -> None:
        assert len(wavesim.assemble(text).instructions) == count

    return job


def assembling(count: int) -> Job:
    return _assembling(_lines(count), count)


def macros(count: int) -> Job:
    macro = ".macro bump n\nv_add_nc_u32 v0, \\n, v0\n.endm\n.set i, 0\n"
    return _assembling(f"{macro}.rept {count}\nbump i\n.set i, i + 1\n.endr", count)


def disassembling(count: int) -> Job:
    code = bytes(wavesim.assemble(_lines(count)))

    def job() -> None:
        assert len(wavesim.disassemble(code).splitlines()) == count

    return job


def loading(count: int) -> Job:
    data = assemble_with_llvm("".join(map(_KERNEL.format, range(count))))

    def job() -> None:
        assert len(wavesim.load(data)) == count

    return job


def long_program(count: int) -> Job:
    def job() -> None:
        numbers, wave = list(islice(_UNUSED, count)), wavesim.Wave()
        wave.run([f"v_add_nc_u32 v0, {number}, v0" for number in numbers])
        assert wave.vgpr[0, 0] == sum(numbers) % 2**32

    return job


def looping(count: int, trace: bool = False) -> Job:
    loop = "again: v_add_nc_u32 v0, 1, v0\ns_add_u32 s0, s0, 1\n"
    program = wavesim.assemble(f"{loop}s_cmp_lt_u32 s0, {count // 4}\ns_cbranch_scc1 again")

    def job() -> None:
        wave = wavesim.Wave()
        run = wave.run(program, trace=trace)
        assert (run.trace.state() if trace else wave).vgpr[0, 0] == count // 4

    return job


def states(count: int) -> Job:
    def job() -> None:
        wave = wavesim.Wave(batch=count, lds_size=0)
        wave.s[0].u32 = np.arange(count, dtype=np.uint32)
        wave.run("v_mul_lo_u32 v0, s0, 3")
        assert wave.vgpr[-1, 0, 0] == 3 * (count - 1)

    return job


def checking(count: int) -> Job:
    kernel, size = wavesim.load(build(CORPUS / "saxpy.cl"))["saxpy"], 32 * count

    def job() -> None:
        x, y = np.ones((2, size), np.float32)
        kernel.launch(size // 256, 256, [y, x, 2.0, size], check="all")
        assert (y == 3).all()

    return job


def _passing(matrix: Matrix) -> Job:
    def job() -> None:
        assert matrix.run(workers=1, progress=False).ok

    return job


def cases(count: int) -> Job:
    return _passing(Matrix("v_add_f32", inputs=Random(count)))


def cells(count: int) -> Job:
    snippet = partial(Snippet, inputs={"v1": "u32"}, outputs={"v0": "u32"})
    copies = [snippet(f"s_nop {n}\nv_not_b32 v0, v1") for n in range(count)]
    return _passing(Matrix(copies, reference=np.invert, inputs=Random(1000)))


# What is counted, the usual count, and what makes a job of a count.
INPUTS: dict[str, tuple[str, int, Callable[[int], Job]]] = {
    "assembling": ("Instructions assembled", 5_000, assembling),
    "macros": ("Macro calls in a `.rept`", 2_000, macros),
    "disassembling": ("Instructions disassembled", 5_000, disassembling),
    "loading": ("Kernels in a code object", 500, loading),
    "program": ("New instructions that a wave runs once", 500, long_program),
    "looping": ("Steps of a loop", 100_000, looping),
    "tracing": ("Steps traced, and the last state rebuilt", 20_000, partial(looping, trace=True)),
    "states": ("States of a `Wave`", 2_000, states),
    "checking": ("Waves under all the checks", 4_000, checking),
    "cases": ("Cases of a matrix cell", 1_000_000, cases),
    "cells": ("Cells of a matrix", 300, cells),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", default=list(INPUTS), choices=list(INPUTS))
    print("| Input | Usual size | Ten times that, against it |\n|---|---|---|")
    for name in parser.parse_args().only:
        title, usual, make = INPUTS[name]
        result = ratio(*medians(make(10 * usual), make(usual), runs=3))
        print(f"| {title} | {usual:,} | {result} |", flush=True)


if __name__ == "__main__":
    main()
