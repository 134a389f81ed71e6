import array
import pickle

import ml_dtypes
import numpy as np
import pandas as pd
import pytest

import wavesim
from wavesim import op


def test_arguments_broadcast_across_many_pieces():
    a, b = np.arange(300, dtype=np.uint32)[:, None], np.arange(257, dtype=np.uint32)[::-1]
    assert np.array_equal(op("v_mad_u32_u24")(a, b, 7), a * b + 7)


def test_numbers_give_a_numpy_scalar_and_empty_arrays_an_empty_one():
    result = op("v_add_f32")(1, 0.5)
    assert type(result) is np.float32 and result == 1.5
    assert op("v_add_f32")(np.zeros((0, 3), np.float32), 1).shape == (0, 3)


def test_an_unsigned_array_is_raw_bits_but_a_list_is_values():
    assert op("v_add_f32")(np.array([0x3F800000], np.uint32), [1]).tolist() == [2.0]


@pytest.mark.parametrize(
    "argument",
    [
        np.ones(2),
        np.ones(2, np.int32),
        np.ones(2, np.uint16),
        np.float64(1),
        np.ones(2, ">f4"),
        "1",
        None,
    ],
)
def test_any_other_dtype_is_a_type_error(argument):
    with pytest.raises(TypeError, match="src0") as caught:
        op("v_add_f32")(argument, 1.0)
    assert isinstance(caught.value, wavesim.WavesimError)


def test_untyped_operands_take_any_dtype_of_their_width():
    result = op("v_cndmask_b32")(np.float32(1), np.array([-1, -2], np.int32), [False, True])
    assert result.dtype == np.uint32 and result.tolist() == [0x3F800000, 0xFFFFFFFE]


def test_carries_and_scc_come_after_the_destination():
    total, carry = op("v_add_co_u32")([2**32 - 1, 1], 1)
    assert (total.tolist(), carry.tolist(), carry.dtype) == ([0, 2], [True, False], bool)
    total, scc = op("s_addc_u32")([2**32 - 1, 1, 1], 0, [True, True, False])
    assert (total.tolist(), scc.tolist()) == ([0, 2, 1], [True, False, False])


def test_implicit_inputs_follow_the_sources():
    assert op("v_fmac_f32")(2, 3, [1, 10]).tolist() == [7, 16]
    assert op("v_div_fmas_f32")(1, 1, 0, [False, True]).tolist() == [1.0, 2.0**-64]


def test_a_line_brings_modifiers_constants_and_repeated_registers():
    assert op("v_add_f32 v0, -|v1|, v2 clamp")([-0.25, 4], 1).tolist() == [0.75, 0]
    assert op("v_fma_f32 v0, v1, v1, 2.0")([3, 4]).tolist() == [11, 18]
    assert op("v_sub_nc_u32 v0, s9, v0")([10, 20], [1, 2]).tolist() == [9, 18]
    assert op("v_sub_f16 v0.h, v1.h, v1.l")([5, 6], 1).tolist() == [4, 5]


def test_an_accumulator_may_share_its_register_with_a_source():
    assert op("v_fmac_f32 v0, v0, v1")(2, 3) == 8
    assert op("v_fmac_f16 v0.h, v0.l, v1.l")(2, 3, 4) == 10


def test_a_register_that_is_read_in_two_ways_is_one_argument_of_plain_bits():
    assert op("v_mad_u32_u16 v0, v1.l, v2.l, v1")(0x10002, 3) == 0x10008
    halves = op("v_fma_mix_f32 v0, v1, v1, v2 op_sel:[0,1,0] op_sel_hi:[1,1,0]")
    assert halves(np.uint32(0x42004000), 1) == 3 * 2 + 1
    half_and_whole = op("v_fma_mix_f32 v0, v1, v1, v2 op_sel:[1,0,0] op_sel_hi:[1,0,0]")
    assert half_and_whole(np.float32(4), 1) == 2.25 * 4 + 1


def test_a_large_integer_is_rounded_once():
    just_above_a_tie = 2**60 + 2**36 + 1
    assert op("v_add_f32")([just_above_a_tie, -just_above_a_tie], 0).tolist() == [
        2**60 + 2**37,
        -(2**60 + 2**37),
    ]


def test_packed_operands_have_a_trailing_axis_or_are_whole_words():
    add = op("v_pk_add_f16")
    assert add(np.array([[1, 2], [3, 4]], np.float16), [10, 20]).tolist() == [[11, 22], [13, 24]]
    assert add(np.array([0x40003C00], np.uint32), 1).tolist() == [[2, 3]]
    with pytest.raises(wavesim.UsageError, match="last axis"):
        add(np.zeros(3, np.float16), 1)


def test_bf16_uses_ml_dtypes():
    pair = np.array([1, 2], ml_dtypes.bfloat16)
    result = op("v_dot2_bf16_bf16")(pair, pair, 1)
    assert result.dtype == ml_dtypes.bfloat16 and result == 6


@pytest.mark.parametrize(
    ("arch", "dtype"),
    [
        ("gfx1201", ml_dtypes.float8_e4m3fn),
        ("gfx942", ml_dtypes.float8_e4m3fnuz),
        ("gfx950", ml_dtypes.float8_e4m3fn),
    ],
)
def test_fp8_conversions_use_the_targets_ml_dtype(arch, dtype):
    pairs = np.array([[1.5, -2], [0.25, 240]], dtype)
    assert op("v_cvt_f32_fp8", arch=arch)(pairs).tolist() == pairs.tolist()
    assert op("v_cvt_pk_f32_fp8", arch=arch)(pairs).tolist() == pairs.tolist()
    packed = op("v_cvt_pk_fp8_f32", arch=arch)([1.5, 0.25], [-2, 240])
    assert packed.dtype == dtype and packed.tolist() == pairs.tolist()
    assert op("v_cvt_sr_fp8_f32", arch=arch)(1.5, 0).dtype == dtype


def test_a_selector_does_not_change_what_an_fp8_operand_is():
    assert op("v_cvt_f32_bf8 v0, v1 byte_sel:2", arch="gfx1201")(3) == 3
    scaled = op("v_cvt_scalef32_pk_fp8_f32 v0, v1, v2, v3 op_sel:[0,0,0,1]", arch="gfx950")
    assert scaled(4, 6, 2).tolist() == [2, 3]


def test_a_dot_takes_both_halves_of_its_factors():
    assert op("v_dot2c_f32_bf16", arch="gfx950")([1, 2], [3, 4], 5) == 16


def test_mode_changes_the_rounding():
    up = wavesim.Mode(rounding="toward_positive")
    assert op("v_add_f32")(1, 2.0**-40, mode=up) == np.nextafter(np.float32(1), np.float32(2))


def test_compares_give_bools_in_either_wave_size():
    values = np.arange(100, dtype=np.int32)
    for wave_size in (32, 64):
        for name in ("v_cmp_lt_i32", "v_cmpx_lt_i32"):
            assert np.array_equal(op(name, wave_size=wave_size)(values, 70), values < 70)


@pytest.mark.parametrize(
    "text",
    [
        "v_readlane_b32",
        "v_writelane_b32",
        "v_mov_b32 v0, v1 row_shl:1",
        "v_mbcnt_lo_u32_b32",
        "ds_load_b32",
        "s_branch",
        "v_add_nc_u32 v0, exec_lo, v1",
        "v_cndmask_b32 v0, v1, v2, exec_lo",
        "v_add_co_ci_u32 v0, vcc_lo, s0, v1, s0",
    ],
)
def test_what_is_not_a_function_of_its_operands_points_to_wave(text):
    with pytest.raises(wavesim.UsageError, match="Wave"):
        op(text)


def test_wrong_counts_and_shapes_are_named():
    with pytest.raises(TypeError, match="takes 2 arguments, not 1"):
        op("v_add_f32")(1)
    with pytest.raises(wavesim.UsageError, match="do not broadcast"):
        op("v_add_f32")([1, 2], [1, 2, 3])
    with pytest.raises(wavesim.UsageError, match="one instruction, not 2"):
        op("v_nop\nv_nop")


def test_an_op_shows_its_operands_pseudocode_and_numpy():
    bfe = op("v_bfe_i32")
    assert [(x.name, x.type) for x in bfe.inputs] == [
        ("src0", "i32"),
        ("src1", "u32"),
        ("src2", "u32"),
    ]
    assert bfe.outputs[0].dtype == np.int32
    assert "T = i32" in bfe.pseudocode and "bit_field" in bfe.pseudocode
    assert "# v_bfe_i32 v0, v1, v2, v3" in bfe.numpy_source()


def test_an_op_survives_pickling():
    assert pickle.loads(pickle.dumps(op("v_mul_f32 v0, -v1, v2")))(2, 3) == -6


@pytest.mark.parametrize("make", [pd.Series, lambda x: array.array(x.dtype.char, x), memoryview])
def test_whatever_has_a_dtype_is_held_to_it(make):
    assert op("v_add_f32")(make(np.array([0x3F800000], np.uint32)), 1).tolist() == [2.0]
    with pytest.raises(TypeError, match="cannot take float64"):
        op("v_add_f32")(make(np.array([1.1])), 1)


def test_a_list_of_numpy_floats_keeps_its_signalling_nans():
    nans = np.array([0x7F800001, 0x7FC00001], np.uint32).view(np.float32)
    assert op("v_cmp_class_f32")(list(nans), 1).tolist() == [True, False]
    assert op("v_mov_b32")([nans, nans]).tolist() == [[0x7F800001, 0x7FC00001]] * 2


def test_a_list_of_arrays_or_of_unsigned_scalars_means_what_their_array_does():
    one, add = np.array([0x3F800000], np.uint32), op("v_add_f32")
    assert add([one, one], 0).tolist() == [[1.0], [1.0]]
    assert add(list(one), 0).tolist() == [1.0]
    assert op("v_add_f64")([2**63], [np.sqrt(4.0) * 2**62]).tolist() == [2.0**64]
    with pytest.raises(TypeError, match="cannot take float64"):
        add([np.ones(1)], 0)
    with pytest.raises(TypeError, match="same dtype"):
        add([one, [1]], 0)


def test_an_op_tells_its_wave_size():
    options = {}, {"wave_size": 64}, {"arch": "gfx942"}
    assert [op("v_add_f32", **each).wave_size for each in options] == [32, 64, 64]


def test_a_broadcast_too_large_for_memory_is_refused():
    column = np.broadcast_to(np.float32(1), (1 << 30, 1))
    with pytest.raises(wavesim.UsageError, match="does not fit in memory"):
        op("v_add_f32")(column, column.T)


def test_true_is_no_mode():
    with pytest.raises(TypeError, match="a mode must be"):
        op("v_add_f32")(1, 1, mode=True)
