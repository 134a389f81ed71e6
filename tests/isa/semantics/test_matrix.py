import random

import numpy as np
import pytest

import wavesim
from tests.isa.semantics import matrix_machine as machine
from tests.numerics import sums
from tests.numerics.placement import CASES, bits_of, describe, places

SATURATE = 1 << 23 | 0x3F0
PAIRS = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)]
MODELS = {"gfx908": "cdna1", "gfx90a": "cdna2", "gfx942": "cdna3", "gfx950": "cdna4"}
FLOAT_CASES = [case for case in CASES if case.d != "i32"]
INTEGER_CASES = [case for case in CASES if case.d == "i32" and case.arch != "gfx1151"]
SMALL_FORMATS = ["fp8", "bf8", "fp6", "bf6", "fp4"]


def way_of_adding(case):
    if case.family == "cdna5":  # it has CDNA4's adders, and differs in how it ends
        return case.family, bits_of(case.a), case.c, case.d
    model = MODELS.get(case.arch, case.family)
    return model, case.a, case.b, case.d, case.sparse, case.scale_block, "1k" in case.mnemonic


# The slow run takes every shape.
ONE_OF_EACH = {way_of_adding(case): case for case in FLOAT_CASES}


def every(cases):
    return pytest.mark.parametrize("case", cases, ids=str)


def named(*specs):
    """Cases from `arch lanes mnemonic`."""
    return every([describe(arch, int(n), name) for arch, n, name in map(str.split, specs)])


def shapes(case):
    blocks, rows, size = case.blocks, case.rows, case.size
    return (blocks, rows, case.stored_depth), (blocks, case.depth, size), (blocks, rows, size)


def encoded(name, numbers):
    """Small integers in a format."""
    if name.startswith("i"):
        return numbers % 2 ** bits_of(name)
    distinct, inverse = np.unique(numbers, return_inverse=True)
    patterns = [sums.nearest(name, sums.Fraction(int(n))) for n in distinct]
    if name in ("fp4", "fp6", "bf6"):  # `nearest` would reserve the top exponent
        table = {
            sums.number(name, bits).value: bits for bits in range(2 ** bits_of(name) - 1, -1, -1)
        }
        patterns = [table[n] for n in distinct]
    return np.array(patterns, np.uint64)[inverse].reshape(numbers.shape)


def small_integers(case):
    """Positive, so that even RDNA3 adds them exactly."""
    rng = np.random.default_rng(0)
    return [rng.integers(0, 4, shape) for shape in shapes(case)]


def as_bits(case, *matrices):
    return [encoded(*pair) for pair in zip((case.a, case.b, case.c), matrices, strict=True)]


def indices(case):
    if not case.sparse:
        return None
    picked = np.random.default_rng(2).integers(0, 6, (1, case.size, case.depth // 4))
    return np.array(PAIRS)[picked].reshape(1, case.size, -1)


def partners(case, index):
    """The row of B that each element of A multiplies."""
    k = np.arange(case.stored_depth)
    return k // 2 * 4 + index if case.sparse else np.broadcast_to(k, shapes(case)[0])


def products(case, a, b, index=None):
    """Indexed by [block, row, stored k, column]."""
    return a[..., None] * b[np.arange(case.blocks)[:, None, None], partners(case, index)]


def awkward_matrices(case, rng):
    def draw(name, shape):
        return np.array(sums.awkward(rng, name, np.prod(shape), 0.002), np.uint64).reshape(shape)

    a, b, c = shapes(case)
    return draw(case.a, a), draw(case.b, b[::2] + b[1:2]).swapaxes(1, 2), draw(case.c, c)


def fused_chain(name, a, b, c):
    for x, y in zip(a, b, strict=True):
        terms = [sums.number(name, bits).value for bits in (x, y, c)]
        if any(isinstance(term, float) for term in terms) or not terms[0] * terms[1] + terms[2]:
            return None  # the tests of v_fma cover special values
        c = sums.nearest(name, terms[0] * terms[1] + terms[2])
    return c


def expected_sum(case, row, column, c, **options):
    if case.a in ("f32", "f64"):
        return fused_chain(case.a, row, column, c)
    model = MODELS.get(case.arch, case.family)
    if model in ("cdna1", "cdna2"):
        step = 2 if case.mnemonic.endswith("bf16") else 4
        return sums.early_dot(model, case.a, row, column, c, step)
    if model == "cdna5":
        return sums.cdna5_dot((case.a, case.b, case.c, case.d), row, column, c, **options)
    return sums.dot(model, (case.a, case.b, case.d), row, column, c, **options)


@every(CASES)
def test_every_matrix_instruction_multiplies_and_writes_only_its_result(case):
    (a, b, c), index = small_integers(case), indices(case)
    wave = machine.loaded(case, *as_bits(case, a, b, c), index)
    expected = machine.loaded(case, *as_bits(case, a, b, c), index)
    total = products(case, a, b, index).sum(2) + c
    machine.put_matrix(expected, case, "D", encoded(case.d, total))
    wave.exec = 0x00F0_0F01  # which matrix instructions ignore
    run = wave.run(machine.line(case))
    np.testing.assert_array_equal(wave.vgpr, expected.vgpr)
    np.testing.assert_array_equal(wave.agpr, expected.agpr)
    assert wave.exec == 0x00F0_0F01
    is_guess = case.arch in ("gfx908", "gfx90a", "gfx1250")  # that they ignore it
    assert run.approximate == ({case.mnemonic} if is_guess else set())


@pytest.mark.parametrize(
    ("case", "samples"),
    [(case, 8) for case in ONE_OF_EACH.values()]
    + [pytest.param(case, 100, marks=pytest.mark.slow) for case in FLOAT_CASES],
    ids=str,
)
def test_float_results_equal_the_exact_model_of_their_generation(case, samples):
    rng = random.Random(str(case))
    (a, b, c), index = awkward_matrices(case, rng), indices(case)
    # Rounding up and flushing change nothing.
    mode = 0x3F5 if case.a == "f32" and case.family == "cdna" else 0x005
    found = machine.multiply(case, a, b, c, index, mode=mode)
    while samples:
        n, i, j = (rng.randrange(size) for size in c.shape)
        column = b[n, partners(case, index)[n, i], j].tolist()
        expected = expected_sum(case, a[n, i].tolist(), column, int(c[n, i, j]))
        if expected is not None:
            assert hex(found[n, i, j]) == hex(expected)
            samples -= 1


@pytest.mark.parametrize(("signs", "clamp"), [(1, False), (2, True)])
@every(INTEGER_CASES)
def test_integer_sums_wrap_or_saturate_after_each_step(case, signs, clamp):
    rng, bits, index = np.random.default_rng(signs), bits_of(case.a), indices(case)
    signs = 3 if case.family == "cdna" else signs
    a, b = (
        rng.integers(0, 2**bits, shape) - (signs >> n & 1) * 2 ** (bits - 1)
        for n, shape in enumerate(shapes(case)[:2])
    )
    c = (rng.integers(-(4**bits), 4**bits, shapes(case)[2]) % 2**32) - 2**31
    steps = {"rdna3": 16 // bits, "rdna4": case.stored_depth // 2, "cdna": 16, "cdna5": 64}
    step, saturates = steps[case.family], clamp and case.arch not in ("gfx908", "gfx90a")
    total, terms = c, products(case, a, b, index)
    for k in range(0, case.stored_depth, step):
        total = total + terms[:, :, k : k + step].sum(2)
        total = total.clip(-(2**31), 2**31 - 1) if saturates else total
    if case.family == "cdna":
        options = {"mode": SATURATE if clamp else 0x3F0}
    else:
        options = {"modifiers": f"neg_lo:[{signs & 1},{signs >> 1},0]" + " clamp" * clamp}
    found = machine.multiply(case, *as_bits(case, a, b, c), index, **options)
    np.testing.assert_array_equal(found, total % 2**32)


@pytest.mark.parametrize(("low", "high"), [(1, 2), (6, 0), (3, 5), (4, 4)])
@named(
    "gfx1100 32 v_wmma_f32_16x16x16_f16",
    "gfx1100 64 v_wmma_bf16_16x16x16_bf16",
    "gfx1201 32 v_wmma_f16_16x16x16_f16",
    "gfx1201 64 v_wmma_f32_16x16x16_bf16",
)
def test_neg_lo_and_neg_hi_negate_halves_of_the_factors_and_are_neg_and_abs_of_c(case, low, high):
    a, b, c = awkward_matrices(case, random.Random(0))
    text = " ".join(
        f"{name}:[{bits & 1},{bits >> 1 & 1},{bits >> 2}]"
        for name, bits in (("neg_lo", low), ("neg_hi", high))
    )
    found = machine.multiply(case, a, b, c, modifiers=text)
    for half, bits in enumerate((low, high)):
        a[:, :, half::2] ^= (bits & 1) << 15
        b[:, half::2] ^= (bits & 2) << 14
    sign = 2 ** (bits_of(case.d) - 1)
    c = (c % sign if high & 4 else c) ^ (sign if low & 4 else 0)
    np.testing.assert_array_equal(found, machine.multiply(case, a, b, c))


@named("gfx1100 32 v_wmma_f16_16x16x16_f16", "gfx1151 64 v_wmma_bf16_16x16x16_bf16")
def test_op_sel_moves_c_and_d_to_the_high_halves_and_spares_the_low_ones(case):
    a, b, c = small_integers(case)
    wave = machine.loaded(case, *as_bits(case, a, b, c + 1))
    machine.put_matrix(wave, case, "C", encoded(case.d, c), high=True)
    low = machine.get_result(wave, case)
    wave.run(machine.line(case, "op_sel:[0,0,1]"))
    np.testing.assert_array_equal(machine.get_result(wave, case, True), encoded(case.d, a @ b + c))
    np.testing.assert_array_equal(machine.get_result(wave, case), low)


@named("gfx1100 32 v_wmma_f32_16x16x16_f16", "gfx1100 64 v_wmma_i32_16x16x16_iu8")
def test_each_sixteen_rdna3_lanes_use_their_own_copy_of_a_and_b(case):
    a, b = np.random.default_rng(0).integers(0, 4, (2, case.copies, 16, 16))
    found = machine.multiply(case, *as_bits(case, a, b, np.zeros((1, 16, 16), int)))
    rows = np.arange(16)
    np.testing.assert_array_equal(found[0], encoded(case.d, (a @ b)[rows % case.copies, rows]))


@named(
    "gfx1100 32 v_wmma_f32_16x16x16_f16",
    "gfx1100 64 v_wmma_f16_16x16x16_f16",
    "gfx1100 32 v_wmma_bf16_16x16x16_bf16",
    "gfx1100 32 v_wmma_i32_16x16x16_iu4",
    "gfx1201 64 v_wmma_f16_16x16x16_f16",
    "gfx1201 32 v_wmma_bf16_16x16x16_bf16",
    "gfx1201 32 v_wmma_f32_16x16x16_fp8_bf8",
    "gfx942 64 v_mfma_f32_32x32x8_f16",
    "gfx942 64 v_mfma_f64_16x16x4_f64",
    "gfx942 64 v_mfma_f64_4x4x4_4b_f64",
    "gfx950 64 v_mfma_i32_16x16x64_i8",
    "gfx90a 64 v_mfma_f32_16x16x8bf16",
    "gfx90a 64 v_mfma_f64_16x16x4f64",
    "gfx1250 32 v_wmma_f32_16x16x4_f32",
    "gfx1250 32 v_wmma_bf16_16x16x32_bf16",
    "gfx1250 32 v_wmma_bf16f32_16x16x32_bf16",
    "gfx1250 32 v_wmma_f16_16x16x128_fp8_bf8",
    "gfx1250 32 v_wmma_scale16_f32_32x16x128_f4",
    "gfx1250 32 v_wmma_i32_16x16x64_iu8",
)
def test_an_inline_constant_fills_all_of_c(case):
    a, b, c = small_integers(case)
    wave = machine.loaded(case, *as_bits(case, a, b, c))
    wave.run(machine.line(case, c="2" if case.d == "i32" else "2.0"))
    np.testing.assert_array_equal(machine.get_result(wave, case), encoded(case.d, a @ b + 2))


@every([case for case in CASES if case.sparse and case.a in ("f16", "i8", "iu8", "iu4")])
def test_a_key_picks_the_last_set_of_sparse_indices(case):
    (a, b, c), index = small_integers(case), indices(case)
    key = 16 // (places(case, "A")[1].max() + 1) - 1
    key = 1 if case.family == "cdna5" else key
    text = f"{'abid' if case.family == 'cdna' else 'index_key'}:{key}" if key else ""
    found = machine.multiply(case, *as_bits(case, a, b, c), index, text, key)
    np.testing.assert_array_equal(found, encoded(case.d, products(case, a, b, index).sum(2) + c))


@named("gfx942 64 v_smfmac_f32_16x16x32_f16")
def test_cbsz_makes_a_sparse_instruction_use_the_first_set(case):
    (a, b, c), index = small_integers(case), indices(case)
    found = machine.multiply(case, *as_bits(case, a, b, c), index, "cbsz:1 abid:2")
    np.testing.assert_array_equal(found, encoded(case.d, products(case, a, b, index).sum(2) + c))


@pytest.mark.parametrize(
    ("cbsz", "abid", "sources"),
    [
        (1, 1, [1, 1, 3, 3]),
        (2, 2, [2] * 4),
        (1, 2, [0, 0, 2, 2]),
        (3, 5, [0] * 4),
        (0, 3, [0, 1, 2, 3]),
    ],
)
@named(
    "gfx942 64 v_mfma_f32_16x16x1_4b_f32",
    "gfx950 64 v_mfma_i32_16x16x4_4b_i8",
    "gfx908 64 v_mfma_f32_16x16x2bf16",
)
def test_cbsz_and_abid_share_a_block_of_a(case, cbsz, abid, sources):
    a, b, c = small_integers(case)
    found = machine.multiply(case, *as_bits(case, a, b, c), modifiers=f"cbsz:{cbsz} abid:{abid}")
    np.testing.assert_array_equal(found, encoded(case.d, a[sources] @ b + c))


@pytest.mark.parametrize("blgp", range(1, 8))
@named("gfx942 64 v_mfma_f32_16x16x4_4b_f16", "gfx90a 64 v_mfma_i32_16x16x4i8")
def test_blgp_redirects_the_lanes_of_b(case, blgp):
    a, b, c = small_integers(case)
    lane = 16 * np.arange(4)
    source = {1: lane % 32, 2: lane % 32 + 32, 3: (lane + 16) % 64}.get(blgp, [16 * blgp - 64] * 4)
    found = machine.multiply(case, *as_bits(case, a, b, c), modifiers=f"blgp:{blgp}")
    np.testing.assert_array_equal(found, encoded(case.d, a @ b[np.array(source) // 16] + c))


@named("gfx942 64 v_mfma_f32_32x32x1_2b_f32", "gfx950 64 v_mfma_f32_32x32x4_2b_f16")
def test_a_broadcast_over_too_many_blocks_reads_a_from_the_first_sixteen_lanes(case):
    a, b, c = small_integers(case)
    found = machine.multiply(case, *as_bits(case, a, b, c), modifiers="cbsz:2 abid:3")
    np.testing.assert_array_equal(found, encoded(case.d, a[0, np.arange(32) % 16] @ b + c))


@pytest.mark.parametrize("text", ["cbsz:2 abid:3 blgp:2", "blgp:5"])
@named(
    "gfx942 64 v_mfma_f32_32x32x8_f16",
    "gfx942 64 v_mfma_f32_16x16x8_xf32",
    "gfx942 64 v_mfma_f32_16x16x32_fp8_bf8",
    "gfx950 64 v_mfma_i32_32x32x16_i8",
    "gfx950 64 v_mfma_f32_16x16x32_bf16",
)
def test_a_single_block_of_narrow_factors_ignores_cbsz_abid_and_blgp(case, text):
    a, b, c = small_integers(case)
    found = machine.multiply(case, *as_bits(case, a, b, c), modifiers=text)
    np.testing.assert_array_equal(found, encoded(case.d, a @ b + c))


@named(
    "gfx942 64 v_mfma_f32_32x32x2_f32",
    "gfx908 64 v_mfma_f32_32x32x8f16",
    "gfx90a 64 v_mfma_f32_32x32x8bf16_1k",
)
def test_a_single_block_obeys_blgp_if_it_is_f32_or_before_cdna3(case):
    a, b, c = small_integers(case)
    found = machine.multiply(case, *as_bits(case, a, b, c), modifiers="blgp:2")
    np.testing.assert_array_equal(
        found, encoded(case.d, a @ np.tile(b[:, case.depth // 2 :], (2, 1)) + c)
    )


@pytest.mark.parametrize("negated", range(3))
@named("gfx942 64 v_mfma_f64_16x16x4_f64")
def test_neg_negates_an_f64_operand(case, negated):
    a, b, c = (matrix + 1 for matrix in small_integers(case))
    text = "neg:[{},{},{}]".format(*(int(n == negated) for n in range(3)))
    found = machine.multiply(case, *as_bits(case, a, b, c), modifiers=text)
    np.testing.assert_array_equal(found.view(np.float64), a @ b - c if negated == 2 else c - a @ b)


@named("gfx942 64 v_mfma_f32_32x32x2_f32")
def test_only_the_factors_of_an_f32_mfma_obey_the_denormal_mode(case):
    assert (machine.multiply(case, 1, 0x3F800000, 4, mode=0x3F0) == 6).all()
    assert (machine.multiply(case, 1, 0x3F800000, 4, mode=0x3C0) == 4).all()


@pytest.mark.parametrize(
    ("spec", "factor", "infinity"),
    [
        ("gfx1100 32 v_wmma_f16_16x16x16_f16", 0x7000, 0x7C00),
        ("gfx1201 32 v_wmma_f16_16x16x16_f16", 0x7000, 0x7C00),
        ("gfx942 64 v_mfma_f32_16x16x4_f32", 0x70000000, 0x7F800000),
    ],
)
def test_fp16_ovfl_saturates_an_overflow_but_keeps_an_infinite_c(spec, factor, infinity):
    arch, lanes, mnemonic = spec.split()
    case = describe(arch, int(lanes), mnemonic)
    assert (machine.multiply(case, factor, factor, 0) == infinity).all()
    assert (machine.multiply(case, factor, factor, 0, mode=SATURATE) == infinity - 1).all()
    assert (machine.multiply(case, factor, factor, infinity, mode=SATURATE) == infinity).all()


@pytest.mark.parametrize(("a_code", "b_code"), [(0, 4), (1, 2), (2, 3), (3, 0), (4, 1)])
@every([case for case in CASES if "f8f6f4" in case.mnemonic])
def test_modifiers_pick_the_small_formats(case, a_code, b_code):
    case = case._replace(a=SMALL_FORMATS[a_code], b=SMALL_FORMATS[b_code])
    a, b, c = small_integers(case)
    names = ("cbsz", "blgp") if case.family == "cdna" else ("matrix_a_fmt", "matrix_b_fmt")
    text = f"{names[0]}:{a_code} {names[1]}:{b_code}"
    found = machine.multiply(case, *as_bits(case, -a, b, c), modifiers=text)
    np.testing.assert_array_equal(found, encoded(case.d, c - a @ b))


@pytest.mark.parametrize(("a_byte", "b_byte"), [(0, 3), (2, 1)])
@every([case for case in CASES if "mfma_scale" in case.mnemonic])
def test_each_32_factors_take_the_scale_in_the_selected_byte(case, a_byte, b_byte):
    a, b, c = small_integers(case)
    wave = machine.loaded(case, *as_bits(case, a, b, c))
    scales = np.random.default_rng(3).integers(125, 130, (2, case.depth // 32, case.size))
    scales[0, 1, 5] = 255
    wave.vgpr[:, machine.SCALES] = scales[0].ravel() << 8 * a_byte
    wave.vgpr[:, machine.SCALES + 2] = scales[1].ravel() << 8 * b_byte
    text = f"op_sel:[{a_byte & 1},{b_byte & 1},0] op_sel_hi:[{a_byte >> 1},{b_byte >> 1},0]"
    wave.run(machine.line(case, text))
    gains = 2.0 ** (scales.clip(0, 130).repeat(32, axis=1) - 127)
    expected = ((a * gains[0].T) @ (b * gains[1]) + c).astype(np.float32).view(np.uint32)
    expected[0, 5] = 0xFFC00000
    np.testing.assert_array_equal(machine.get_result(wave, case), expected)


@pytest.mark.parametrize(("code", "gain"), [(242, 1), (247, 4), (5, 8)], ids=["1.0", "-4.0", "s5"])
@pytest.mark.parametrize("low", [32, 41], ids=["A", "B"])
@every([case for case in CASES if "mfma_scale" in case.mnemonic])
def test_a_scale_that_is_no_vgpr_is_the_exponent_of_an_f32(case, low, code, gain):
    wave = machine.loaded(case, 0x38, 0x38, 0)  # ones in fp8
    wave.s[5].u32 = 0x4100_0001
    # The hardware takes such scales, but LLVM 22's syntax does not.
    word = int.from_bytes(bytes(wavesim.assemble(machine.line(case), arch=case.arch)), "little")
    wave.run((word & ~(511 << low) | code << low).to_bytes(16, "little"))
    assert (machine.get_result(wave, case).view(np.float32) == case.depth * gain).all()


@pytest.mark.parametrize("saturate", [False, True])
@pytest.mark.parametrize(("a_code", "b_code"), [(0, 0), (4, 1), (3, 3), (2, 4)])
@named("gfx950 64 v_mfma_scale_f32_32x32x64_f8f6f4")
def test_extreme_scales_give_the_sums_of_the_exact_model(case, a_code, b_code, saturate):
    case = case._replace(a=SMALL_FORMATS[a_code], b=SMALL_FORMATS[b_code])
    a, b, c = awkward_matrices(case, random.Random(0))
    a[0, :, 3], b[0, 5], c[:] = 0, 0, c * (np.arange(32) % 2 == 0)
    wave = machine.loaded(case, a, b, c)
    scales = np.random.default_rng(0).choice([0, 1, 60, 120, 127, 190, 254], (2, 2, 32))
    scales[0, 0, 7] = scales[1, 1, 9] = 255
    wave.mode = SATURATE if saturate else 0x3F0
    wave.vgpr[:, [machine.SCALES, machine.SCALES + 2]] = scales.reshape(2, 64).T
    wave.run(machine.line(case, f"cbsz:{a_code} blgp:{b_code}"))
    found = machine.get_result(wave, case)[0]
    for i in range(32):
        pairs = scales[:, :, i].T.repeat(32, axis=0).tolist()
        gains = [sums.scale("e8m0", x) * sums.scale("e8m0", y) for x, y in pairs]
        row, column = a[0, i].tolist(), b[0, :, i].tolist()
        expected = expected_sum(case, row, column, int(c[0, i, i]), gains=gains, saturate=saturate)
        assert found[i, i] == expected


@named(
    "gfx1100 32 v_wmma_f32_16x16x16_f16",
    "gfx1201 64 v_swmmac_f16_16x16x32_f16",
    "gfx942 64 v_mfma_f32_32x32x16_fp8_bf8",
    "gfx1250 32 v_swmmac_bf16f32_16x16x64_bf16",
)
def test_a_large_batch_equals_its_waves_run_one_by_one(case):
    options = {"arch": case.arch, "wave_size": case.lanes, "lds_size": 0}
    batch = wavesim.Wave(batch=150, **options)
    state = np.random.default_rng(0).integers(0, 2**32, (150, case.lanes, 98)) & 0xBFFFBFFF
    state[70, :, 1] = 0x7C007F7F
    batch.vgpr[..., :98] = state
    batch.run(machine.line(case))
    for n in (0, 69, 70, 149):
        wave = wavesim.Wave(**options)
        wave.vgpr[:, :98] = state[n]
        wave.run(machine.line(case))
        np.testing.assert_array_equal(batch.vgpr[n], wave.vgpr)
