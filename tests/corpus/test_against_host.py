"""Kernels give the bits that the same C gives on the host, in 3-D workgroups with partial waves."""

import ctypes
from functools import cache
from math import prod
from pathlib import Path

import numpy as np
import pytest

import wavesim
from tests.corpus.random_kernels import FLAGS, random_kernel
from tests.isa.semantics.targets import MACHINES
from tests.llvm_tools import CORPUS, build, run_tool
from wavesim.compiler import blocks

pytestmark = pytest.mark.thorough

FOLDER = Path(__file__).with_name("portable")
KERNELS = sorted(path.stem for path in FOLDER.glob("*.cl") if path.stem != "builtins")
GRID, BLOCK, ROW = (2, 2, 2), (5, 7, 2), 128
EDGES = [0, 1, 0xFF, 0x8000, 0x7F800000, 0x7FFF8000, 2**31 - 1, 2**31, 0x80808080, 2**32 - 1]


def source(name):
    """A file's kernel, or for a number a random one."""
    text = random_kernel(name) if isinstance(name, int) else (FOLDER / f"{name}.cl").read_text()
    return text.replace('#include "portable.h"', (FOLDER / "portable.h").read_text())


def flags(name):
    return FLAGS if isinstance(name, int) else []


def fresh_buffers():
    random, shape = np.random.default_rng(1), (prod(GRID) * prod(BLOCK), ROW)
    inputs = random.integers(0, 2**32, shape, np.uint32)
    inputs = np.where(random.random(shape) < 0.25, random.choice(np.uint32(EDGES), shape), inputs)
    return np.zeros(shape, np.uint32), inputs, np.zeros(64, np.uint32)


@pytest.fixture(scope="module")
def on_host(tmp_path_factory):
    @cache
    def run(name):
        library = tmp_path_factory.mktemp("host") / "kernel.so"
        kernel = ["-x", "cl", "-cl-std=CL2.0", "-O1", "-fPIC", f"-I{CORPUS}", "-c", "-"]
        kernel += [*flags(name), "-Xclang", "-ffloat16-excess-precision=none"]
        run_tool("clang-22", *kernel, "-o", f"{library}.o", input=source(name).encode())
        objects = [f"{library}.o", FOLDER / "host.c", "-lm"]
        run_tool("clang-22", "-shared", "-fPIC", *objects, "-o", library)
        arrays = [np.uint32(GRID + BLOCK), *fresh_buffers()]
        ctypes.CDLL(str(library)).launch(*(ctypes.c_void_p(x.ctypes.data) for x in arrays))
        return arrays[1:]

    return run


def emulated(name, machine, opt, clang, monkeypatch):
    monkeypatch.setattr(blocks, "FUSE_AFTER", 1)  # as a large grid would
    buffers = fresh_buffers()
    module = wavesim.load(build(source(name), *machine, opt, clang, flags(name)))
    module["test"].launch(GRID, BLOCK, buffers)
    return buffers


def builds(names):
    """Each kernel on each machine. The default run takes one optimised build of each."""
    for turn, name in enumerate(names):
        for place, machine in enumerate(MACHINES):
            usual = place == turn % len(MACHINES)
            opt = "O2" if usual else f"O{(turn + place) % 4}"
            clang = 19 if (turn + place) % 3 == 1 else 22
            marks = () if usual and name != "spills" else pytest.mark.slow
            label = f"{name}-{machine[0]}-wave{machine[1]}-{opt}-clang{clang}"
            yield pytest.param(name, machine, opt, clang, id=label, marks=marks)


def random_builds(count):
    for seed in range(count):
        settings = MACHINES[seed % len(MACHINES)], f"O{'123s'[seed % 4]}", 22
        yield pytest.param(seed, *settings, id=f"random{seed}", marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("name", "machine", "opt", "clang"), [*builds(KERNELS), *random_builds(40)]
)
def test_kernel_matches_the_host(name, machine, opt, clang, on_host, monkeypatch):
    expected = on_host(name)
    assert expected[0].any()
    for got, want in zip(emulated(name, machine, opt, clang, monkeypatch), expected, strict=True):
        np.testing.assert_array_equal(got, want)


def lane_results(wave, lane, same):
    """What builtins.cl gives, from the input rows of one wave."""
    total, own = 0, wave[lane]
    for i in range(own[2] & 3):
        active = [n for n, row in enumerate(wave) if row[2] & 3 > i]
        total = total * 3 + sum(wave[n][4 + i] & 1 for n in active if n < lane)
        total += wave[active[0]][8 + i]
        before = wave[lane - 1]
        total += before[12 + i] + before[0] if lane % 16 and lane - 1 in active else 77
        total += wave[lane ^ 1][16 + i] ^ wave[lane ^ 1][1] if lane ^ 1 in active else 0
    read, permuted = wave[same[0] & 3], wave[lane & 32 | own[2] & 3]
    counters = [prod(BLOCK) % 13, (7 - prod(BLOCK)) % 13]
    return [x % 2**32 for x in (*counters, total, read[0] + read[1], permuted[0] * permuted[1])]


@pytest.mark.parametrize(("name", "machine", "opt", "clang"), list(builds(["builtins"])))
def test_lanes_that_have_left_a_loop_take_no_part(name, machine, opt, clang, monkeypatch):
    outputs, inputs, _ = emulated(name, machine, opt, clang, monkeypatch)
    rows, items, size, expected = inputs.tolist(), prod(BLOCK), machine[1], []
    for group in range(prod(GRID)):
        for first in range(0, items, size):
            wave = rows[group * items : (group + 1) * items][first : first + size]
            expected += [lane_results(wave, lane, rows[group]) for lane in range(len(wave))]
    assert outputs[:, :5].tolist() == expected
