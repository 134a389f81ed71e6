"""Times Triton's matrix kernels against its own interpreter, and checks every result.

    python -m benchmarks.matrix_kernels --arch gfx942 --work matmul-f16

Each is the first launch in a new process, after Triton has compiled it, so it includes wavesim's
own compiling. The interpreter needs torch, and always runs in f16. Pinning to cores needs Linux.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from functools import partial
from importlib import import_module
from typing import NamedTuple

import ml_dtypes
import numpy as np

from wavesim.isa.targets import find_target

INTERPRETER = "interpreter"
ARCHES = ["gfx942", "gfx950", "gfx1100", "gfx1201"]


class Work(NamedTuple):
    kernel: str
    dtype: str


WORK = {
    "matmul-f16": Work("matmul", "float16"),
    "matmul-bf16": Work("matmul", "bfloat16"),
    "matmul-fp8": Work("matmul", "float8_e4m3fn"),
    "attention": Work("attention", "float16"),
}


class Timing(NamedTuple):
    cpu: float
    products: int
    megabytes: float  # the peak, over what the process held before the launch


def measure(work: Work, arch: str) -> Timing:
    from benchmarks import triton_kernels

    dtype = np.dtype(work.dtype)
    if dtype == ml_dtypes.float8_e4m3fn and find_target(arch).fnuz_fp8:
        dtype = np.dtype(ml_dtypes.float8_e4m3fnuz)
    workload = getattr(triton_kernels, work.kernel)(dtype)
    kernel, grid, arguments, constants, expected, products = workload
    if arch == INTERPRETER:
        tensor = import_module("torch").from_numpy
        tensors = [tensor(x) if isinstance(x, np.ndarray) else x for x in arguments]
        launch = partial(kernel[grid], *tensors, **constants)
    else:
        import wavesim.triton

        wavesim.triton.compile(kernel, *arguments, arch=arch, **constants)
        launch = partial(wavesim.triton.launch, kernel, grid, *arguments, arch=arch, **constants)
    with open("/proc/self/statm") as status:
        held = int(status.read().split()[1]) * resource.getpagesize()
    start = time.process_time()
    launch()
    cpu = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    np.testing.assert_allclose(arguments[0], expected, rtol=0, atol=2e-3 * abs(expected).max())
    return Timing(cpu, products, (peak - held) / 1e6)


def in_new_process(work: Work, arch: str) -> Timing:
    chosen = sorted(os.sched_getaffinity(0))[-1:]
    settings = {"TRITON_INTERPRET": str(int(arch == INTERPRETER)), "TRITON_DEFAULT_FP_FUSION": "1"}
    printed = subprocess.check_output(
        [sys.executable, "-m", "benchmarks.matrix_kernels", "--child", *work, arch],
        env=os.environ | settings,
        preexec_fn=partial(os.sched_setaffinity, 0, chosen),
    )
    return Timing(*json.loads(printed))


def row(name: str, arch: str, options: argparse.Namespace) -> str:
    """The best of each, from runs that take turns."""
    work = WORK[name]
    jobs = [(work, arch), (work._replace(dtype="float16"), INTERPRETER)]
    rounds = [[in_new_process(*job) for job in jobs] for _ in range(options.runs)]
    ours, theirs = (min(timings) for timings in zip(*rounds, strict=True))
    cells = [name, arch, f"{ours.cpu:.2f}", f"{ours.cpu / ours.products * 1e9:.2f}"]
    cells += [f"{theirs.cpu:.2f}", f"{theirs.cpu / ours.cpu:.2f}x", f"{ours.megabytes:.0f}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--arch", nargs="+", default=ARCHES)
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        kernel, dtype, arch = options.child
        print(json.dumps(measure(Work(kernel, dtype), arch)))
        return
    print("| Work | Target | CPU s | ns a product | Interpreter s | Speed-up | MB |")
    print("|---" * 7 + "|")
    for name in options.work:
        for arch in options.arch:
            print(row(name, arch, options), flush=True)


if __name__ == "__main__":
    main()
