"""Matrices that are packed, multiplied and unpacked give NumPy's product."""

import ml_dtypes
import numpy as np
import pytest

from wavesim import UsageError, Wave, pack_matrices, unpack_matrix
from wavesim.isa.matrix_layout import matrix_mnemonics
from wavesim.isa.targets import find_target

WMMA = "v_wmma_f32_16x16x16_f16"
SPARSE = "v_swmmac_f32_16x16x32_f16"


def check(wave, line, low=0):
    """Small whole numbers, which no adder rounds. RDNA3's loses a little on negative products."""
    random = np.random.default_rng(len(line))
    a, b, c = (random.integers(low, 3, unpack_matrix(wave, line, x).shape) for x in "ABC")
    if "smfmac" in line or "swmmac" in line:
        fours = np.broadcast_to([0, 0, 1, 1], (*a.shape[:-1], a.shape[-1] // 4, 4))
        a = a * random.permuted(fours, axis=-1).reshape(a.shape)
    text = pack_matrices(wave, line, a.tolist(), b.tolist(), c.tolist())
    for name, matrix in zip("ABC", (a, b, c), strict=True):
        assert unpack_matrix(wave, line, name).tolist() == matrix.tolist()
    wave.run(text)
    assert unpack_matrix(wave, line).tolist() == (a @ b + c).tolist(), line


@pytest.mark.parametrize(
    ("arch", "line", "low"),
    [
        ("gfx1100", WMMA, 0),
        ("gfx1100", "v_wmma_f16_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7] op_sel:[0,0,1]", 0),
        ("gfx1100", "v_wmma_i32_16x16x16_iu4 v[0:7], v[8:9], v[10:11], v[0:7] neg_lo:[1,1,0]", -8),
        ("gfx1201", SPARSE + " v[0:7], v[8:11], v[12:19], v20 index_key:1", -2),
        ("gfx942", "v_mfma_f32_4x4x4_16b_f16 a[0:3], v[0:1], a[4:5], a[0:3]", -2),
        ("gfx942", "v_smfmac_f32_16x16x64_fp8_bf8", -2),
        ("gfx942", "v_mfma_f64_16x16x4_f64", -2),
        ("gfx908", "v_mfma_f32_16x16x2bf16", -2),
        ("gfx90a", "v_mfma_f64_4x4x4f64", -2),
        ("gfx1250", "v_swmmac_bf16f32_16x16x64_bf16", -2),
        ("gfx1250", "v_swmmac_f16_16x16x128_fp8_bf8", -2),
        ("gfx1250", "v_wmma_scale16_f32_32x16x128_f4", -2),
    ],
)
def test_a_product_is_numpys(arch, line, low):
    check(Wave(arch=arch, batch=2), line, low)


@pytest.mark.slow
@pytest.mark.parametrize(
    "arch", ["gfx1100", "gfx1201", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1250"]
)
def test_every_instruction_gives_numpys_product(arch):
    target = find_target(arch)
    for size in target.wave_sizes:
        for mnemonic in matrix_mnemonics(target):
            check(Wave(arch=arch, wave_size=size), mnemonic)


def test_scales_apply_to_each_32_factors():
    line = "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:7], v[8:13], 0, v14, v14"
    line += " op_sel:[0,1,0] op_sel_hi:[0,1,0] cbsz:4 blgp:2"
    random, wave = np.random.default_rng(0), Wave(arch="gfx950")
    a, b = random.integers(-3, 4, (16, 128)), random.integers(-3, 4, (128, 16))
    a_scale, b_scale = (
        2.0 ** random.integers(-1, 2, (16, 4)),
        2.0 ** random.integers(-1, 2, (4, 16)),
    )
    factors = a.astype(ml_dtypes.float4_e2m1fn), b.astype(ml_dtypes.float6_e2m3fn)
    scales = {"a_scale": a_scale.astype(ml_dtypes.float8_e8m0fnu), "b_scale": b_scale.tolist()}
    wave.run(pack_matrices(wave, line, *factors, **scales))
    expected = (a * a_scale.repeat(32, 1)) @ (b * b_scale.repeat(32, 0))
    assert unpack_matrix(wave, line).tolist() == expected.tolist()
    with pytest.raises(UsageError, match="cannot hold 3"):
        pack_matrices(wave, line, *factors, a_scale=3)


def test_gfx1250s_scales_may_have_mantissas():
    line = "v_wmma_scale16_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], 0, v[40:41], v[42:43]"
    line += " matrix_b_scale:1 matrix_a_scale_fmt:{0} matrix_b_scale_fmt:{0}"
    random, wave = np.random.default_rng(0), Wave(arch="gfx1250")
    a, b = random.integers(-3, 4, (32, 128)), random.integers(-3, 4, (128, 16))
    eighths = random.integers(8, 16, (32, 8))
    for code, a_scale in (2, eighths / 8), (1, 0x70 + eighths):  # e4m3, and the bytes of e5m3
        text = line.format(code)
        wave.run(pack_matrices(wave, text, a.tolist(), b.tolist(), a_scale=a_scale.tolist()))
        assert unpack_matrix(wave, text).tolist() == ((a * eighths.repeat(16, 1) / 8) @ b).tolist()


def test_elements_land_where_the_manual_has_them():
    wave, a = Wave(), np.zeros((16, 16), np.float16)
    wave.vgpr, a[3, 5] = 0xFFFFFFFF, 1
    pack_matrices(wave, f"{WMMA} v[0:7], v[8:15], v[16:23], v[0:7]", a, 0)
    assert np.argwhere(wave.vgpr[:, :24]).tolist() == [[3, 10], [19, 10]]
    assert (wave.vgpr[3, 10], wave.vgpr[:, 24:].min()) == (0x3C000000, 0xFFFFFFFF)


@pytest.mark.parametrize(
    ("line", "arguments", "message"),
    [
        (WMMA, {"a": np.ones((16, 8), np.float16)}, "has the shape"),
        (WMMA, {"a": np.ones(16, np.float16)}, "has the shape"),
        (WMMA, {"a": np.ones((16, 16))}, "cannot take float64"),
        (WMMA, {"a_scale": 2}, "no operand 'A scale'"),
        (f"{WMMA} v[0:7], v[8:11], v[8:11], v[0:7]", {"b": 2}, "two different elements"),
        (f"{WMMA} v[0:7], v[8:11], v[12:15], 1.0", {"c": 2}, "not in vector registers"),
        (SPARSE, {}, "row 0 has more in columns 0 to 3"),
        ("v_wmma_i32_16x16x16_iu4", {"a": 16}, "cannot hold 16"),
        ("v_wmma_i32_16x16x16_iu8", {"a": -1}, "cannot hold -1"),
        ("v_add_f32", {}, "not a matrix instruction"),
    ],
)
def test_what_does_not_fit_is_refused_and_changes_nothing(line, arguments, message):
    wave = Wave(arch="gfx1201")
    with pytest.raises(UsageError, match=message):
        pack_matrices(wave, line, **{"a": 1, "b": 1} | arguments)
    assert not wave.vgpr.any()
