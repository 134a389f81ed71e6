"""Kernels that cooperate, or lean on the ABI, give the results of NumPy on every machine."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import wavesim
from tests.isa.semantics.targets import MACHINES
from tests.llvm_tools import need_any_clang

FOLDER = Path(__file__).with_name("hip")
OPTIONS = {
    "arguments": ["-mllvm", "-amdgpu-kernarg-preload-count=16"],
    "denormals": ["-fgpu-flush-denormals-to-zero"],
    "fast_math": ["-ffast-math", "-mno-amdgpu-ieee", "-fdenormal-fp-math=preserve-sign"],
}


def words(*shape):
    return np.random.default_rng(0).integers(2**32, size=shape, dtype=np.uint32)


def look_back(launch, tiles=24):
    data = words(tiles * 128)
    want = data.cumsum(dtype=np.uint32)
    launch(tiles, 128, [data, np.zeros(tiles, np.uint64), np.zeros(1, np.uint32)])
    return data, want


def grid_barrier(launch, blocks=5, size=100):
    data = words(blocks * size)
    want = data + 3 * data[::-1]
    launch(blocks, size, [data, np.zeros(1, np.uint32)])
    return data, want + 3 * want[::-1] + 1


def pipeline(launch):
    out, fed = np.zeros((3, 32), np.uint32), words(3, 5, 64)
    launch(3, 256, [out, fed])
    return out, sum(fed[:, step, np.arange(32) ^ 1] * 7 ** (4 - step) for step in range(5))


def shared_in_calls(launch):
    data = words(2, 70).view(np.int32) >> 1
    want = np.roll(data, -156, axis=1)[:, ::-1] + data[:, np.arange(70) ^ 1].astype(np.int8)
    launch(2, 70, [data], shared_memory=8 * 70)
    return data, want


def arguments(launch):
    table = np.zeros((), np.dtype([("tag", "i1"), ("steps", "i2", 301), ("scale", "f8")], True))
    table["tag"], table["steps"], table["scale"] = -9, np.arange(301) * 7 - 500, 0.25
    scalars = [np.int8(-3), np.uint16(65000), np.True_, np.float16(1.5), np.int64(-5 << 33)]
    out, want = np.zeros(70), []
    launch(1, 70, [out, *scalars, np.float32(0.125), table[()]])
    for i in range(70):
        total = -9
        for at in range(4 * i % 50, 4 * i + 1, 50):
            total = at * 7 - 500 - 3 * (at == i) - 2 * total
        want.append(total / 4 + 65000 + 1 + 1.5 - 5 + 0.125)
    return out, np.array(want)


def descriptors(launch):
    out, rows, i = np.zeros(60, np.uint32), words(3, 41), np.arange(60)
    launch(1, 70, [out, rows, np.int32(41)])
    padded = np.pad(rows, [(0, 0), (0, 30)])
    return out, padded[i % 3, i] - padded[i % 3, i + 1] + padded.view(np.uint8)[i % 3, i - 5]


def assembly(launch):
    data = words(70)
    mixed = (data & 0xFFFFFF) * 5 + (0xB0000000 >> 3)
    want = np.where(data % 3 == 0, data, np.where(mixed & 1, 7, mixed))
    launch(1, 70, [data, np.uint32(13)])
    return data, want


@np.errstate(all="ignore")
def denormals(launch):
    def flushed(values):
        return np.where(abs(values) < 2.0**-126, values * 0, values)

    x, y = (words(2, 512) & 0x9FFFFFFF).view(np.float32) * np.float32([[1], [2.0**62]])
    x[::2], y[::3] = x[::2] * 2.0**-40, y[::3] * 2.0**70
    out, wide = np.zeros((2, 512), np.float32), words(512).astype(np.uint64).view(np.float64)
    want = [flushed(flushed(x) / flushed(y)).ravel(), flushed(flushed(x) * flushed(y)), wide / 3]
    launch(1, 512, [out, wide, x, y])
    return np.concatenate([*out, wide]), np.concatenate(want)


def fast_math(launch):
    values, out = (words(3, 3, 70) % 41 / 4 - 5).astype(np.float32), np.zeros((3, 10, 70))
    launch(1, 70, [out, values])
    a, b, c = values.transpose(1, 0, 2)
    want = [(a + b) * 2, a * b * 4, (a - c) / 2, a * b - c, 3 - abs(a) * b, np.clip(a * c, 0, 1)]
    want += [np.max([a, b, -c], 0), np.floor(a * 2) * 2, np.where(a > b, abs(c), -c), a * b + c]
    return out, np.stack(want, 1)


def staging(launch):
    def folded(values, count):
        rest = folded(values[1:], count // 2) if count > 1 else 0
        return values[i % count] + i + 3 * rest

    i, data, out = np.arange(128, dtype=np.uint32), words(2, 128), np.zeros((2, 128), np.uint32)
    launch(2, 128, [out, data], stack_size=8192)  # LLVM multiplies an alloca by the wave size
    return out, np.array([folded(row[i ^ 5][60:], 9 + n) for n, row in enumerate(data)])


PROGRAMS = [
    *(look_back, grid_barrier, pipeline, shared_in_calls),
    *(arguments, descriptors, assembly, denormals, fast_math, staging),
]


def launcher(program, arch, wave_size, opt, **options):
    need_any_clang()
    name = program.__name__
    flags = ["-w", opt, *OPTIONS.get(name, [])]
    module = wavesim.compile(FOLDER / f"{name}.hip", arch=arch, wave_size=wave_size, options=flags)
    return partial(module[name].launch, **options)


def builds():
    """Each program on each machine. The default run takes one build of the first four."""
    for turn, program in enumerate(PROGRAMS):
        for place, (arch, wave_size) in enumerate(MACHINES):
            usual = place == turn
            opt = "-O2" if usual else f"-O{'013s'[(turn + place) % 4]}"
            # Unoptimised, "s" operands fail.
            opt = "-O1" if opt == "-O0" and program is assembly else opt
            label = f"{program.__name__}-{arch}-wave{wave_size}{opt}"
            marks = () if usual and turn < 4 else pytest.mark.slow
            yield pytest.param(program, arch, wave_size, opt, id=label, marks=marks)


@pytest.mark.parametrize(("program", "arch", "wave_size", "opt"), list(builds()))
def test_program_matches_numpy_and_passes_the_checks(program, arch, wave_size, opt):
    np.testing.assert_array_equal(*program(launcher(program, arch, wave_size, opt, check="all")))


def test_a_wave_that_spins_on_lds_soon_lets_the_other_run():
    launch = launcher(pipeline, *MACHINES[PROGRAMS.index(pipeline)], "-O2", max_steps=2000)
    np.testing.assert_array_equal(*pipeline(launch))


@pytest.mark.slow
@pytest.mark.parametrize(("program", "sizes"), [(look_back, [3000]), (grid_barrier, [200, 1024])])
def test_workgroups_wait_for_each_other_across_batches(program, sizes):
    np.testing.assert_array_equal(*program(launcher(program, "gfx1100", 32, "-O2"), *sizes))
