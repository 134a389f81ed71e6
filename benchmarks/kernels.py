"""Times the corpus's benchmark kernels, beside any peers, and checks every result.

    python -m benchmarks.kernels --peer remu=libremu.so --peer tinygrad=test.mockgpu.amd.emu

Each emulator runs each kernel in a new process. "Cold" is the first launch, and "warm" the median
of the next five, with fresh inputs; both are CPU seconds for the whole launch.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import wavesim
from benchmarks import bare_numpy
from benchmarks.peers import Launcher, peer_launcher
from tests.corpus import check_results, fresh_arguments
from tests.corpus.cases import BENCHMARKS
from tests.llvm_tools import build

CASES = {case.name: case for case in BENCHMARKS}
WARM_RUNS = 5
BARE = "bare NumPy"


class Timing(NamedTuple):
    cold: float
    warm: float
    instructions: int


def measure(name: str, peer: str | None, options: argparse.Namespace) -> Timing:
    case = CASES[name]
    kernel = wavesim.load(build(case.source, options.arch))[case.kernel]
    extra: dict[str, Any] = {"check": "all"} if options.check else {}
    extra |= {"profile": True} if options.profile else {}
    launcher: Launcher = partial(kernel.launch, **extra)
    if peer == BARE:
        launcher = partial(bare_numpy.launch, name)
    elif peer:
        launcher = peer_launcher(peer, kernel)
    seconds, run = [], None
    for seed in range(1 + WARM_RUNS):
        launch = case.make(np.random.default_rng(seed), options.scale)
        args = fresh_arguments(launch)
        start = time.process_time()
        run = launcher(launch.grid, launch.block, args)
        seconds.append(time.process_time() - start)
        check_results(replace(launch, atol=1e-4) if peer == BARE else launch, args)
    return Timing(seconds[0], statistics.median(seconds[1:]), getattr(run, "instructions", 0))


def in_new_process(name: str, peer: str | None) -> Timing | None:
    """None if the emulator crashes or gets the kernel wrong."""
    command = [
        sys.executable,
        "-m",
        "benchmarks.kernels",
        *sys.argv[1:],
        "--child",
        name,
        peer or "",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode and peer in (None, BARE):
        sys.exit(done.stderr)
    return None if done.returncode else Timing(*json.loads(done.stdout.splitlines()[-1]))


def _cell(timing: Timing | None) -> str:
    return f"{timing.warm * 1e3:,.1f} ({timing.cold * 1e3:,.0f})" if timing else "fails"


def report(options: argparse.Namespace) -> None:
    peers = dict(text.split("=", 1) for text in options.peer)
    headings = ["Kernel", "Wave-instructions", "wavesim", f"Against {BARE}", *peers]
    headings += ["Speed-up"] * bool(peers)
    print("Milliseconds, warm (cold)\n")
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    ratios = []
    for name in options.only:
        ours, bare, *theirs = (in_new_process(name, peer) for peer in (None, BARE, *peers.values()))
        assert ours and bare
        row = [name, f"{ours.instructions:,}", _cell(ours), f"{ours.warm / bare.warm:.1f}x"]
        row += map(_cell, theirs)
        if any(theirs):
            ratio = min(timing.warm for timing in theirs if timing) / ours.warm
            ratios += [ratio] if name != "serial" else []
            row.append(f"{ratio:.1f}x")
        print("|", " | ".join(row), "|", flush=True)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nGeometric mean over {len(ratios)} parallel kernels: {mean:.1f}x the fastest peer")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=LIBRARY_OR_MODULE")
    parser.add_argument("--only", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--scale", type=int, default=128)
    parser.add_argument("--arch", default="gfx1100", help="peers run only gfx1100")
    parser.add_argument("--check", action="store_true", help="launch with every check on")
    parser.add_argument("--profile", action="store_true", help="launch with a profile")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(measure(options.child[0], options.child[1] or None, options)))
    else:
        report(options)


if __name__ == "__main__":
    main()
