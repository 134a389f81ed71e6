"""The fast paths of matrix instructions give the bits of the plain adders."""

import zlib

import numpy as np
import pytest

from tests.numerics.placement import CASES, bits_of
from wavesim.numerics import fragments, matmul
from wavesim.numerics.exact_sums import ExactFloatSum, ExactIntegerSum
from wavesim.numerics.formats import F32, FORMATS, encode
from wavesim.numerics.narrow_sums import NarrowSum
from wavesim.numerics.wide_sums import WideSum

pytestmark = pytest.mark.thorough

SMALL_FORMATS = ["fp8", "bf8", "fp6", "bf6", "fp4"]
FLOATS = [c for c in CASES if c.d == "f32" and c.a != "f32" and c.arch != "gfx1151"]
FLOATS += [
    case._replace(a=a, b=b)
    for case in FLOATS
    if case.scale_block and "f8f6f4" in case.mnemonic
    for a, b in [("bf8", "bf8"), ("fp4", "fp8"), ("bf8", "bf6")]
]
SUB_BYTES = [
    c._replace(a=a, b="fp4")
    for c in FLOATS
    for a in ("fp4", "fp6")
    if c.a == "fp4" and (a == "fp4" or "f8f6f4" in c.mnemonic)
]
WIDE = [c for c in FLOATS if c.arch == "gfx908"]
ADDED = [c for c in FLOATS if c not in WIDE + SUB_BYTES]
EXACT = [
    c
    for c in ADDED + SUB_BYTES
    if not c.sparse and c.family != "rdna3" and c.arch != "gfx90a" and c.a != "xf32"
]
INTEGERS = [c for c in CASES if c.d == "i32" and not c.sparse and c.arch != "gfx1151"]


def kind(case):
    """CDNA5 has CDNA4's adders, so only its layouts and scales are new."""
    if case.family == "cdna5":
        return case.family, bits_of(case.a), case.d, case.sparse, case.rows, case.scale_block == 16
    early = case.arch in ("gfx908", "gfx90a") and (case.arch, "1k" in case.mnemonic)
    return case.family, early, case.a, case.b[-1], case.sparse, case.blocks > 1, case.scale_block


# One for each way of adding, and of reading the operands. The slow run takes them all.
ONE_OF_EACH = {kind(case): case for case in ADDED + WIDE + SUB_BYTES + INTEGERS}.values()


def every(cases):
    listed = [pytest.param(c, marks=() if c in ONE_OF_EACH else pytest.mark.slow) for c in cases]
    return pytest.mark.parametrize("case", listed, ids=lambda c: f"{c}-{c.a}-{c.b}")


def one(arch, mnemonic):
    return next(c for c in ADDED if (c.arch, c.mnemonic) == (arch, mnemonic))


def execute(case, a, b, c, extra, signed, clamp, scale_code):
    """`extra` is four registers, for the index of a sparse A or for the scales."""
    x, y = FORMATS.get(case.a, case.a), FORMATS.get(case.b, case.b)
    a, b, c, d = list(a), list(b), list(c), FORMATS.get(case.d, case.d)
    if case.family == "rdna3":
        return matmul.wmma_rdna3(x, d, case.lanes, a, b, c, 0, signed, 0, clamp, 0)
    if case.family == "rdna4":
        index = extra[0] if case.sparse else None
        return matmul.wmma_rdna4(
            x, y, d, case.depth, case.lanes, a, b, c, signed, 0, clamp, 0, index
        )
    if case.arch in ("gfx908", "gfx90a"):
        sizes = case.size, case.depth, case.blocks
        return matmul.early_mfma(case.arch == "gfx90a", x, *sizes, a, b, c, 0, 0, 0, 0)
    if case.family == "cdna5" and case.mnemonic.endswith("f4"):
        codes = SMALL_FORMATS.index(case.a), SMALL_FORMATS.index(case.b)
        scales = case.scale_block, 0, 1, scale_code, scale_code, list(extra[:2]), list(extra[2:])
        return matmul.wmma_small(case.rows, *codes, a, b, c, 0, 0, 0, *scales * bool(scales[0]))
    if case.family == "cdna5":
        index = list(extra[:2]) if case.sparse else None
        return matmul.wmma_cdna5(x, y, d, d, case.depth, a, b, c, signed, 0, clamp, 0, index)
    if case.sparse:
        return matmul.smfmac(x, y, case.size, case.depth, a, b, c, extra[0], 0, 0)
    if "f8f6f4" in case.mnemonic:
        codes = SMALL_FORMATS.index(case.a), SMALL_FORMATS.index(case.b)
        return matmul.mfma_scaled(case.size, case.depth, a, b, c, *codes, *extra[:2], 0)
    return matmul.mfma(x, y, case.size, case.depth, case.blocks, a, b, c, 0, 0, 0, clamp << 23)


class Trial:
    """Random operands of an instruction, as (wave, lane, item) arrays of patterns."""

    def __init__(self, case, monkeypatch, waves=12, path=NarrowSum):
        self.path, self.signed, self.clamp, self.scale_code = path, 0, 0, 0
        self.case, self.monkeypatch, self.waves = case, monkeypatch, waves
        self.rng = np.random.default_rng(zlib.crc32(repr(case).encode()))
        self.formats = [FORMATS.get(name, F32) for name in (case.a, case.b)]
        self.extra = self.rng.integers(0, 2**32, (4, waves, case.lanes), np.uint32)
        if not case.sparse:
            self.scales(124, 130)

    def scales(self, low, high):
        octets = self.extra.view(np.uint8)
        octets[...] = self.rng.integers(low, high + 1, octets.shape)

    def shape(self, elements):
        return self.waves, self.case.lanes, max(elements // self.case.lanes, 1)

    def numbers(self, fmt, shape, low, high, mantissa):
        """With exponents from `low` to `high`, as far as the format has finite ones."""
        fields = self.rng.integers(low, high + 1, shape) + fmt.bias
        fractions = self.rng.integers(0, fmt.smallest_normal, shape)
        if mantissa == "full":
            fractions = fmt.mantissa_mask - fractions % 2
        elif mantissa == "sparse":  # these make ties, and sums that cancel
            fractions = 1 << fractions % (2 * fmt.mantissa_bits) & fmt.mantissa_mask
        size = np.minimum(fields.clip(0) << fmt.mantissa_bits | fractions, fmt.largest)
        signs = self.rng.integers(0, 2, shape) * fmt.sign
        return size | (signs * (size > 0) if fmt.specials == "fnuz" else signs)

    def factors(self, low, high, mantissa="any"):
        case = self.case
        sizes = case.rows * case.stored_depth, case.size * case.depth
        return [
            self.numbers(fmt, self.shape(case.copies * size), low, high, mantissa)
            for fmt, size in zip(self.formats, sizes, strict=True)
        ]

    def accumulators(self, low, high, mantissa="any"):
        shape = self.shape(self.case.blocks * self.case.rows * self.case.size)
        return self.numbers(F32, shape, low, high, mantissa)

    def zeroed(self, fmt, patterns):
        """From none of a wave's elements to all, keeping their signs."""
        share = np.linspace(-0.1, 1.1, self.waves)[self.rng.permutation(self.waves), None, None]
        zeros = patterns & fmt.sign * (fmt.specials != "fnuz")
        return np.where(self.rng.random(patterns.shape) < share, zeros, patterns)

    def result(self, a, b, c, shortcuts):
        operands = map(packed, (a, b, c), (bits_of(self.case.a), bits_of(self.case.b), 32))
        with self.monkeypatch.context() as patch, np.errstate(all="ignore"):
            patch.setattr(matmul, "_shortcuts", shortcuts)
            options = self.signed, self.clamp, self.scale_code
            return np.stack(execute(self.case, *operands, self.extra, *options), -1)

    def plain(self, a, b, c):
        return self.result(a, b, c, lambda *_: ())

    def compare(self, a, b, c):
        """For each tile of waves, whether the fast path took it."""
        taken, real = [], matmul._shortcuts

        def watched(wiring, add):
            [path] = [each for each in real(wiring, add) if isinstance(each, self.path)]

            def shortcut(*arguments):
                taken.append(path(*arguments))
                return taken[-1]

            return [shortcut]

        np.testing.assert_array_equal(self.result(a, b, c, watched), self.plain(a, b, c))
        assert taken
        return taken


def packed(patterns, bits):
    """As (register, wave, lane)."""
    spread = (patterns[..., None] >> np.arange(bits) & 1).astype(np.uint8)
    rows = np.packbits(spread.reshape(*patterns.shape[:2], -1), -1, bitorder="little")
    return np.moveaxis(rows.view(np.uint32), -1, 0).copy()


@every(ADDED)
@pytest.mark.parametrize("mantissa", ["any", "sparse"])
def test_ordinary_sums_are_fast_and_the_same(case, mantissa, monkeypatch):
    trial = Trial(case, monkeypatch)
    assert all(trial.compare(*trial.factors(-4, 1, mantissa), trial.accumulators(0, 12, mantissa)))
    # These reach the denormals of f16 and of bytes, and C is from far below to far above.
    wide = trial.factors(-17, 15, mantissa)
    assert all(trial.compare(*wide, trial.accumulators(-40, 70, mantissa)))


@every(ADDED)
def test_sums_that_cancel_are_fast_and_the_same(case, monkeypatch):
    trial = Trial(case, monkeypatch)
    a, b = trial.factors(-9, 2, "sparse")
    nothing = 0 * trial.accumulators(0, 0)
    total = trial.plain(a, b, nothing).astype(np.int64)
    nudge = trial.rng.integers(0, 4, total.shape) * (total != 0)
    assert all(trial.compare(a, b, total ^ F32.sign ^ nudge))
    assert all(trial.compare(*trial.factors(0, 0, "sparse"), nothing))


@every(ADDED)
def test_the_largest_significands_overflow_no_count(case, monkeypatch):
    trial = Trial(case, monkeypatch)
    if not case.sparse:
        trial.scales(127, 127)
    a, b = trial.factors(0, 0, "full")
    a, b = a & trial.formats[0].magnitude_mask, b & trial.formats[1].magnitude_mask
    a[::2] |= trial.formats[0].sign
    small = trial.factors(-14, -6)[0]
    a = np.where(trial.rng.random(a.shape) < 0.05, small, a)
    assert all(trial.compare(a, b, trial.accumulators(2, 9)))
    assert all(trial.compare(a, b, trial.accumulators(26, 32, "sparse")))


@every(ADDED)
def test_zeros_of_either_sign_are_fast_and_the_same(case, monkeypatch):
    trial = Trial(case, monkeypatch)
    a, b = map(trial.zeroed, trial.formats, trial.factors(-16, 3))
    c = trial.zeroed(F32, trial.accumulators(-60, 10, "sparse"))
    assert all(trial.compare(a, b, c))
    assert all(trial.compare(a * 0, b, c))


@every(ADDED)
def test_what_is_not_finite_or_is_a_denormal_f32_takes_the_plain_path(case, monkeypatch):
    trial = Trial(case, monkeypatch, waves=1)
    specials = [(2, bits) for bits in (1, 0x807FFFFF, F32.largest, F32.infinity, F32.default_nan)]
    for n, fmt in enumerate(trial.formats):
        specials += [(n, fmt.infinity), (n, fmt.default_nan)] * (fmt.specials != "none")
        is_flushed = case.arch in ("gfx1100", "gfx90a")
        specials += [(n, fmt.quiet_bit)] * (fmt.exponent_bits == 8 and not is_flushed)
    for operand, bits in specials:
        operands = [*trial.factors(-2, 2), trial.accumulators(-2, 2)]
        operands[operand][0, 0, 0] = bits
        assert not any(trial.compare(*operands))


@every([case for case in ADDED if case.a == "bf16" and not case.sparse])
def test_sums_are_the_same_on_both_sides_of_the_admitted_ranges(case, monkeypatch):
    trial, taken = Trial(case, monkeypatch, waves=3), []
    edges = [(low, low + 2, 2 * low + 3) for low in (*range(-51, -45), *range(53, 58), 62)]
    edges += [(low, 30, 0) for low in range(-36, -31)]
    edges += [(0, 0, c_low) for c_low in (*range(-101, -92), *range(109, 114), 125)]
    for low, high, c_low in edges:
        a, b = map(trial.zeroed, trial.formats, trial.factors(low, high, "sparse"))
        c = trial.zeroed(F32, trial.accumulators(c_low, c_low + 2))
        taken += trial.compare(a, b, c)
    assert 10 < sum(taken) < len(taken) - 10


@every(EXACT)
def test_small_integers_go_to_blas(case, monkeypatch):
    trial = Trial(case, monkeypatch, path=ExactFloatSum)
    trial.scales(127, 128)
    a, b = (
        trial.zeroed(fmt, trial.rng.choice([encode(fmt, n) for n in range(-4, 5)], like.shape))
        for fmt, like in zip(trial.formats, trial.factors(0, 0), strict=True)
    )
    c = trial.rng.integers(-(2**24), 2**24, trial.accumulators(0, 0).shape).astype(np.float32)
    assert all(trial.compare(a, b, trial.zeroed(F32, c.view(np.uint32))))
    for special in (1, F32.infinity, F32.default_nan):
        c.view(np.uint32)[-1, 0, 0] = special
        assert not all(trial.compare(a, b, c.view(np.uint32)))
    if trial.formats[0].specials != "none":
        a[-1, 0, 0] = trial.formats[0].default_nan
        assert not all(trial.compare(a, b, 0 * c.view(np.uint32)))


@every(EXACT)
def test_blas_is_refused_before_any_cut_can_lose_a_bit(case, monkeypatch):
    """The spread of the factors, the size of C and its last bit each cross their bound."""
    trial, taken = Trial(case, monkeypatch, waves=2, path=ExactFloatSum), []
    trial.scales(127, 127)

    def attempt(low, c_high, c_grain):
        a, b = trial.factors(low, 1)
        a, b = (x & ~(fmt.mantissa_mask >> 2) for x, fmt in zip((a, b), trial.formats, strict=True))
        c = trial.accumulators(c_high - 9, c_high).astype(np.uint32).view(np.float32)
        c = np.round(c * 2.0**-c_grain) * 2.0**c_grain
        taken.extend(trial.compare(a, b, c.view(np.uint32)))

    for low in (-1, -2, -3, -4, -5, -8, -9, -10, -11):
        attempt(low, 2, -10)
    for c_high in (16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 30, 34):
        attempt(-3, c_high, -2)
    for c_grain in (-20, -21, -22, -23, -24, -26):
        attempt(-3, -2, c_grain)
    assert 3 < sum(taken) < len(taken) - 3


@every(INTEGERS)
@pytest.mark.parametrize("signed", range(4))
def test_integers_go_to_blas_unless_they_may_saturate(case, signed, monkeypatch):
    trial = Trial(case, monkeypatch, path=ExactIntegerSum)
    trial.signed, bits = signed, bits_of(case.a)
    shape = (*trial.shape(0)[:2], max(trial.factors(0, 0)[0].shape[2], 32 // bits))
    a, b = trial.rng.integers(0, 2**bits, (2, *shape))
    a[0] = b[0] = 2**bits - 1
    c = trial.rng.integers(-200, 200, trial.accumulators(0, 0).shape)
    assert all(trial.compare(a, b, c + 2**31))
    trial.clamp = 1
    assert all(trial.compare(a, b, c))
    saturates = case.arch not in ("gfx908", "gfx90a")
    assert set(trial.compare(a, b, c + 2**31)) == {not saturates}


@every([case for case in SUB_BYTES if case.a == "fp4" and case.scale_block])
def test_fp4_goes_to_blas_until_its_scales_are_too_far_apart(case, monkeypatch):
    trial = Trial(case, monkeypatch, waves=2, path=ExactFloatSum)
    (a, b), c = trial.factors(-1, 2), 0 * trial.accumulators(0, 0)
    ones = [127, 0x78, 0x38] if case.family == "cdna5" else [127]
    for trial.scale_code, one in enumerate(ones):
        taken = []
        for spread in range(1, 40, 3):
            trial.scales(one - spread, one + spread)
            taken += trial.compare(a, b, c)
        assert taken[:2] == [True, True]
        assert not taken[-1]


@every(WIDE)
def test_exact_sums_go_to_blas_but_for_the_waves_that_float64_cannot_hold(case, monkeypatch):
    trial = Trial(case, monkeypatch, waves=24, path=WideSum)
    for mantissa in ("any", "sparse"):
        (a, b), c = trial.factors(-4, 1, mantissa), trial.accumulators(0, 12, mantissa)
        assert all(trial.compare(a, b, c))
        # A tie that only a tiny product or a tiny C breaks.
        (fine_a, fine_b), fine_c = trial.factors(-30, -14), trial.accumulators(-90, -20)
        a[1:5, :, 1::2], b[1:5, :, 1::2], c[5:8] = (
            fine_a[1:5, :, 1::2],
            fine_b[1:5, :, 1::2],
            fine_c[5:8],
        )
        c[1:5] += 6 << 23
        a[8, 0, 0], c[9, 0, 0] = trial.formats[0].infinity, F32.default_nan
        assert all(trial.compare(a, b, c))
    a, b = map(trial.zeroed, trial.formats, trial.factors(-4, 1))
    assert all(trial.compare(a, b, trial.zeroed(F32, trial.accumulators(0, 4))))
    assert not any(trial.compare(*trial.factors(-24, 15), c))


def test_scales_are_admitted_by_the_factors_that_they_scale(monkeypatch):
    trial = Trial(one("gfx950", "v_mfma_scale_f32_32x32x64_f8f6f4"), monkeypatch, waves=2)
    (a, b), c = trial.factors(-3, 3), trial.accumulators(-3, 3)
    for scale, zeros, admitted in [(0, 1, 1), (254, 1, 1), (255, 1, 0), (0, 0, 0), (254, 0, 0)]:
        trial.extra[0, 0] = scale
        blocks = a * np.array([not zeros, 1])[:, None, None]
        assert trial.compare(blocks, b, c) == [admitted]


def test_a_nan_slows_only_its_own_tile_of_waves(monkeypatch):
    monkeypatch.setattr(fragments, "_SHORTCUT_ELEMENTS", 4096)
    trial = Trial(one("gfx942", "v_mfma_f32_32x32x8_f16"), monkeypatch, waves=11)
    c = trial.accumulators(0, 4)
    c[5, 0, 0] = F32.default_nan
    assert sorted(trial.compare(*trial.factors(-3, 3), c)) == [False, True, True]


def test_kept_factors_are_not_mistaken_for_others_that_differ_in_one_element(monkeypatch):
    trial = Trial(one("gfx1201", "v_wmma_f32_16x16x16_f16"), monkeypatch)
    (a, b), c = trial.factors(-3, 3), trial.accumulators(0, 4)
    for wave in range(trial.waves):
        a[wave, 7, 3] ^= 0x100
        assert all(trial.compare(a, b, c))


def test_small_tiles_change_no_bit_and_raise_no_float_warning(monkeypatch):
    trial = Trial(one("gfx942", "v_mfma_f32_32x32x8_bf16"), monkeypatch, waves=24)
    (a, b), c = trial.factors(-3, 3), trial.accumulators(0, 4)
    a[::8, 0, 0] = trial.formats[0].infinity
    expected = trial.plain(a, b, c)
    monkeypatch.setattr(fragments, "_SHORTCUT_ELEMENTS", 4096)
    np.testing.assert_array_equal(trial.result(a, b, c, matmul._shortcuts), expected)
