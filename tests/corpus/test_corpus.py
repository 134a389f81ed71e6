"""Real compiler output gives the results of the NumPy references."""

import shutil

import numpy as np
import pytest

import wavesim
from tests.corpus import check_case
from tests.corpus.cases import CASES
from tests.llvm_tools import NEWER_THAN_CLANG_19, build


def builds(case):
    """Every build of a case. The default run takes the main one, and one that varies by case."""
    every = [
        (arch, wave_size, opt, clang)
        for arch, wave_size in case.targets()
        for opt in ("O2", "O0")
        for clang in ((22,) if arch in NEWER_THAN_CLANG_19 else (19, 22))
    ]
    turn = 7 * CASES.index(case)
    main = next((b for b in every if b[0] == "gfx1100"), every[0])
    sample = {main, every[turn % len(every)]}
    if not shutil.which("clang-19"):  # each build then reads wavesim's header, which is slow
        sample = {main}
    for arch, wave_size, opt, clang in every:
        marks = () if (arch, wave_size, opt, clang) in sample else pytest.mark.slow
        name = f"{case.name}-{arch}-wave{wave_size}-{opt}-clang{clang}"
        yield pytest.param(case, arch, wave_size, opt, clang, id=name, marks=marks)


@pytest.mark.parametrize(
    ("case", "arch", "wave_size", "opt", "clang"), [b for case in CASES for b in builds(case)]
)
def test_kernel_matches_its_reference(case, arch, wave_size, opt, clang):
    check_case(case, wavesim.load(build(case.source, arch, wave_size, opt, clang)))


@pytest.mark.parametrize("opt", ["O2", "O0"])
def test_a_compiled_wmma_kernel_is_not_a_guess(opt):
    case = next(case for case in CASES if case.name == "wmma")
    launch = case.make(np.random.default_rng(0), 1)
    kernel = wavesim.load(build(case.source, "gfx1100", 32, opt, 22))[case.kernel]
    assert not kernel.launch(launch.grid, launch.block, launch.args).approximate
