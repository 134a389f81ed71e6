from functools import partial

import numpy as np
import pytest

import wavesim
from tests.numerics import captured_transcendentals as captured
from tests.numerics import reference as ref
from tests.numerics import reference_functions as model
from tests.targets import ARCHS
from wavesim.numerics import transcendental
from wavesim.numerics.formats import FORMATS

FUNCTIONS = ["rcp", "sqrt", "rsq", "exp", "log", "sin", "cos"]
BASIS, PRIME = 0xCBF29CE484222325, 0x100000001B3


def fnv(words):
    digest = BASIS
    for bits in words.tolist():
        digest = (digest ^ bits) * PRIME % 2**64
    return digest


def check(name, function, inputs, mode=ref.DEFAULT_MODE):
    fmt = ref.BY_NAME[name]
    got = getattr(transcendental, function)(FORMATS[name], np.array(inputs, fmt.dtype), mode)
    ref.assert_bits(got, [model.transcendental(fmt, function, x, mode) for x in inputs], inputs)


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize("mnemonic", captured.POINTS)
def test_every_target_gives_the_captured_results(mnemonic, arch):
    pairs = [[int(x, 16) for x in pair.split(":")] for pair in captured.POINTS[mnemonic].split()]
    inputs, want = np.array(pairs, f"uint{mnemonic[-2:]}").T
    ref.assert_bits(wavesim.op(mnemonic, arch=arch)(inputs).view(want.dtype), want, inputs)


@pytest.mark.parametrize(("function", "mode", "want"), captured.HALVES)
def test_half_exp_and_log_equal_silicon_on_every_input(function, mode, want):
    inputs = np.arange(1 << 16, dtype=np.uint32)
    assert fnv(getattr(transcendental, function)(FORMATS["f16"], inputs, mode)) == want


@pytest.mark.slow
@pytest.mark.parametrize(("mnemonic", "inputs", "want"), captured.SWEEPS)
def test_a_sweep_of_the_core_range_equals_silicon(mnemonic, inputs, want):
    if isinstance(inputs, range):
        inputs = np.arange(inputs.start, inputs.stop, dtype=np.uint32)
    else:
        inputs = np.arange(1 << 24, dtype=np.float32) * np.float32(inputs / 2**24)
    assert fnv(wavesim.op(mnemonic)(inputs).view(np.uint32)) == want


@pytest.mark.slow
@pytest.mark.parametrize(("mnemonic", "first", "want"), captured.RANGES)
def test_eight_binades_of_angles_equal_silicon(mnemonic, first, want):
    starts = np.arange(first, first + (1 << 26), 4096, np.uint32)
    digests, op = np.full(len(starts), BASIS, np.uint64), wavesim.op(mnemonic, arch="gfx1030")
    for step in range(4096):
        digests = (digests ^ op(starts + step).view(np.uint32)) * np.uint64(PRIME)
    assert fnv(digests) == want


@pytest.mark.parametrize("function", FUNCTIONS)
def test_f32_results_follow_the_rules(function):
    cases = ref.Cases(function)
    inputs = [cases.near(ref.F32, cases.randint(100, 135)) for _ in range(1000)]
    # On both sides of 1 and of each eighth of a turn, at every distance.
    for centre in np.float32([0.125, 0.25, 0.375, 0.5, 0.75, 1]).view(np.uint32).tolist():
        distances = [*(1 << n for n in range(22)), *(cases.getrandbits(n) for n in range(1, 22))]
        inputs += [centre + side * distance for distance in distances for side in (-1, 1)]
    check("f32", function, inputs + [cases.single(ref.F32) for _ in range(500)])


@pytest.mark.parametrize("function", ["rcp", "rsq", "sqrt"])
@pytest.mark.parametrize("mode", [0x3F0, 0x30F, 0x340, 0x380])
def test_f64_results_follow_the_rules(function, mode):
    cases = ref.Cases(function)
    fractions = [0, 1, 2**23 - 1, 2**23, 2**49, 2**50, 2**50 + 1, 2**51 - 1, 2**52 - 2, 2**52 - 1]
    inputs = [field << 52 | x for field in (0, 1, 1022, 1023, 2045, 2046) for x in fractions]
    check("f64", function, inputs + [cases.getrandbits(64) for _ in range(1000)], mode)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_large_batch_gives_what_its_waves_do(function):
    inputs = np.random.default_rng(0).integers(0, 1 << 32, (2500, 32), np.uint32)
    of_singles = partial(getattr(transcendental, function), FORMATS["f32"], mode=ref.DEFAULT_MODE)
    parts = [of_singles(part) for part in np.split(inputs, 10)]
    assert np.array_equal(of_singles(inputs), np.concatenate(parts))
