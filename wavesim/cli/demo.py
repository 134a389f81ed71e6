"""`wavesim demo`: real compiler output, run and checked, with nothing else installed."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np

from wavesim.errors import UsageError
from wavesim.runtime.launch.module import load

EXAMPLE = Path(__file__).parent / "example" / "matmul.hsaco"

_TILE, _LARGEST = 16, 4096


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size", type=int, default=256, metavar="N", help="the matrices' side (default: 256)"
    )


def run(options: argparse.Namespace) -> int:
    size = options.size
    if size % _TILE or not 0 < size <= _LARGEST:
        raise UsageError(f"--size must be a multiple of {_TILE} up to {_LARGEST}, not {size}")
    # Sums of products of small integers are exact in any order, so every bit must agree.
    a, b = np.random.default_rng(0).integers(-50, 50, (2, size, size)).astype(np.float32)
    c = np.full_like(a, np.nan)

    module = load(EXAMPLE)
    print(f"Multiplying two {size}x{size} matrices on an emulated {module.arch}")
    print(f"  kernel  {EXAMPLE.with_suffix('.cl')}")
    start = time.perf_counter()
    result = module["matmul"].launch((size // _TILE,) * 2, (_TILE, _TILE), [c, a, b, size])
    seconds = time.perf_counter() - start
    print(f"  ran     {result.instructions:,} wave-instructions in {seconds:.2f} s")

    wrong = np.count_nonzero(c != a.astype(np.float64) @ b)
    verdict = (
        f"{wrong:,} of {c.size:,} results differ from" if wrong else f"all {c.size:,} results match"
    )
    print(f"  check   {verdict} NumPy")
    return int(wrong > 0)
