"""Start-up, `op`, snippets, WMMA, growth, targets and cores, each as a ratio from one run.

python -m benchmarks.ratios --peer tinygrad=test.mockgpu.amd.emu
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import wavesim
from benchmarks.peers import peer_launcher
from benchmarks.timing import medians, ratio
from tests.corpus import check_results, fresh_arguments
from tests.corpus.cases import BENCHMARKS
from tests.llvm_tools import CORPUS, build
from wavesim.isa.coverage import main_targets
from wavesim.matrix import Matrix, Random, Snippet

Rows = Iterator[tuple[str, str]]

_SAXPY = """
import sys, numpy as np, wavesim
x, y = np.ones(1024, np.float32), np.ones(1024, np.float32)
wavesim.load(sys.argv[1])["saxpy"].launch(4, 256, [y, x, np.float32(2), np.uint32(1024)])
assert (y == 3).all()
"""


def start_up(peers: dict[str, str]) -> Rows:
    def python(*arguments: str) -> Callable[[], object]:
        return partial(subprocess.run, [sys.executable, "-c", *arguments], check=True)

    times = medians(python(_SAXPY, str(build(CORPUS / "saxpy.cl"))), python("import numpy"), runs=9)
    yield "Import, load and launch saxpy, against importing NumPy", ratio(*times)


def array_function(peers: dict[str, str]) -> Rows:
    a, b, c = np.random.default_rng(0).standard_normal((3, 1 << 24), np.float32)
    add, fma = wavesim.op("v_add_f32"), wavesim.op("v_fma_f32")
    assert np.array_equal(add(a, b), a + b)
    assert np.allclose(fma(a, b, c), a * b + c, atol=1e-5)
    rcp, exp = wavesim.op("v_rcp_f32"), wavesim.op("v_exp_f32")
    assert np.allclose(rcp(a[a != 0]) * a[a != 0], 1) and np.allclose(exp(a), np.exp2(a))
    jobs = partial(add, a, b), partial(fma, a, b, c), partial(rcp, a), partial(exp, a)
    plain, *ours = medians(partial(np.add, a, b), *jobs)
    for op, seconds in zip((add, fma, rcp, exp), ours, strict=True):
        yield f"`{op.mnemonic}` on 2^24 elements, against `np.add`", ratio(seconds, plain)


def scalar_matrix(peers: dict[str, str]) -> Rows:
    def run(text: str, argument: str, result: str) -> None:
        snippet = Snippet(text, inputs={argument: "u32"}, outputs={result: "u32"})
        assert Matrix(snippet, reference=lambda a: a * a ^ a, inputs=Random(1 << 21)).run(workers=1)

    scalar = partial(run, "s_mul_i32 s1, s0, s0 \n s_xor_b32 s1, s1, s0", "s0", "s1")
    vector = partial(run, "v_mul_lo_u32 v1, v0, v0 \n v_xor_b32 v1, v1, v0", "v0", "v1")
    yield "2^21 cases of a scalar snippet, against a vector one", ratio(*medians(scalar, vector))


def matrix_multiply(peers: dict[str, str]) -> Rows:
    kernel = wavesim.load(build(CORPUS / "wmma.cl"))["wmma"]
    a, b = np.random.default_rng(0).standard_normal((2, 256, 256)).astype(np.float16)
    exact = a.astype(np.float64) @ b.astype(np.float64)

    def multiply(launch: Callable[..., object]) -> None:
        c = np.zeros((256, 256), np.float32)
        launch((16, 16, 1), (32, 1, 1), [c, a, b, np.uint32(256), np.uint32(256)])
        assert np.allclose(c, exact, atol=1e-2)

    title = "A WMMA f16 multiply of 256 cubed"
    if not peers:
        yield title, f"{medians(partial(multiply, kernel.launch))[0] * 1e3:,.1f} ms"
    for name, peer in peers.items():
        launchers = (kernel.launch, peer_launcher(peer, kernel))
        yield (
            f"{title}, against {name}",
            ratio(*medians(*(partial(multiply, x) for x in launchers))),
        )


def growth(peers: dict[str, str]) -> Rows:
    kernel = wavesim.load(build(CORPUS / "hash.cl"))["hash"]
    data = np.random.default_rng(0).integers(0, 1 << 32, 100_000 * 32, np.uint32)
    out = np.empty_like(data)
    few, many = (partial(kernel.launch, n // 8, 256, [out, data, 16]) for n in (10_000, 100_000))
    yield "100,000 waves of `hash`, against 10,000", ratio(*medians(many, few))
    tracemalloc.start()
    many()
    yield (
        "Peak memory of that launch, beyond its buffers",
        f"{tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB",
    )
    tracemalloc.stop()


def mapped_arrays(peers: dict[str, str]) -> Rows:
    def launches(count: int) -> Callable[[], None]:
        module = wavesim.load(build(CORPUS / "saxpy.cl"))
        for _ in range(count):
            module.map(np.zeros(16, np.float32))
        x, y = np.ones(64, np.float32), np.zeros(64, np.float32)
        args = [y, np.uint64(module.map(x)) if count else x, np.float32(2), np.uint32(64)]

        def job() -> None:
            y[:] = 0
            for _ in range(200):
                module["saxpy"].launch(1, 64, args)
            assert (y == 400).all()

        return job

    times = medians(launches(3000), launches(0), runs=9)
    yield "200 small launches from a module with 3,000 mapped arrays, against none", ratio(*times)


def targets(peers: dict[str, str]) -> Rows:
    archs = [target.name for target in main_targets()]
    costs: dict[str, dict[str, float]] = {arch: {} for arch in archs}
    for case in BENCHMARKS:
        launch = case.make(np.random.default_rng(0), 16 if case.name == "serial" else 128)
        kernels = [wavesim.load(build(case.source, arch))[case.kernel] for arch in archs]
        jobs, lanes = [], []
        for kernel in kernels:
            args = fresh_arguments(launch)
            jobs.append(partial(kernel.launch, launch.grid, launch.block, args))
            lanes.append(jobs[-1]().instructions * kernel.wave_size)
            check_results(launch, args)
        for arch, seconds, count in zip(archs, medians(*jobs), lanes, strict=True):
            costs[arch][case.name] = seconds / count
    base = costs.pop("gfx1100")
    for arch, own in costs.items():
        ratios = {name: cost / base[name] for name, cost in own.items()}
        mean, worst = (
            statistics.geometric_mean(ratios.values()),
            max(ratios, key=ratios.__getitem__),
        )
        title = f"A lane-instruction of the benchmarks on {arch}, against gfx1100"
        yield title, f"{mean:.2f}x (at worst {ratios[worst]:.2f}x, on {worst})"


def two_cores(peers: dict[str, str]) -> Rows:
    command = [sys.executable, "-m", "wavesim", "matrix", "v_add_f16", "--random", "500000000"]
    seconds = []
    for workers in ("1", "2"):
        start = time.perf_counter()
        subprocess.run([*command, "-j", workers], check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
    yield "A long matrix on one core, against two, in wall time", ratio(*seconds)


MEASURES = {
    f.__name__: f
    for f in (
        start_up,
        array_function,
        scalar_matrix,
        matrix_multiply,
        growth,
        mapped_arrays,
        targets,
        two_cores,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=LIBRARY_OR_MODULE")
    parser.add_argument("--only", nargs="+", default=list(MEASURES), choices=list(MEASURES))
    options = parser.parse_args()
    peers = dict(text.split("=", 1) for text in options.peer)
    print("| Work | Result |\n|---|---|")
    for name in options.only:
        for row in MEASURES[name](peers):
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
