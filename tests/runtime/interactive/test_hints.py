"""Following the hint for an array of the wrong dtype gives right values."""

import re

import ml_dtypes
import numpy as np
import pytest

import wavesim
from wavesim.errors import UsageTypeError


def followed(use, x):
    """What each expression in the hint gives."""
    with pytest.raises(UsageTypeError) as refusal:
        use(x)
    return [eval(text, {"np": np, "x": x}) for text in re.findall("`(.*?)`", refusal.value.hint)]


def test_int4_values_are_packed_as_codes():
    dot = wavesim.op("v_dot8_i32_i4", arch="gfx942")
    x = np.array([-8, -1, 0, 1, 2, 3, 4, 7], ml_dtypes.int4)
    packed = followed(lambda x: dot(x, 0, 0), x)[-1]
    assert dot(packed, packed, 0) == 144


@pytest.mark.parametrize(
    ("type", "x", "words"),
    [
        ("f32", np.float64(1.5), [0x3FC00000]),
        ("f32", np.int64(2), [0x40000000, 2]),
        ("f32", np.array(1.5, ">f4"), [0x3FC00000]),
        ("f32", np.array(1.5, ml_dtypes.float4_e2m1fn), [0x3FC00000]),
        ("bf16", np.float64(1 + 2**-8 + 2**-40), [0x3F81]),  # through f32 it would be a tie
        ("b32", np.float64(1.5), [0x3FC00000]),
        ("b32", np.int64(-1), [0xFFFFFFFF]),
        ("b32", np.int64(1 << 32), []),
        ("b32", np.float16([1.5]), [0x3E00, 0x3E00]),
        ("u32", np.float32(1.5), [0x3FC00000]),
        ("u32", np.float64(1.5), []),
        ("u32", np.int64(-1), [0xFFFFFFFF]),
        ("i32", np.float64(-2), [0xFFFFFFFE]),
        ("i32", np.float64("nan"), []),
        ("i16", np.int64(70_000), []),
        ("u16x2", np.int64(0x12345678), [0x12345678]),
        ("u16x2", np.int64([1, 2]), [0x20001, 0x20001]),
        ("f32", np.complex64(1j), []),
        ("f32", np.array(1.5, object), [0x3FC00000]),
    ],
)
def test_each_conversion_in_a_hint_keeps_the_values_or_the_bits(type, x, words):
    wave, found = wavesim.Wave(), []
    for converted in followed(lambda x: setattr(wave.v[0], type, x), x):
        setattr(wave.v[0], type, converted)
        found.append(wave.vgpr[0, 0])
    assert found == words


def test_a_mask_of_lanes_is_not_cast_to_one_bool():
    select = wavesim.op("v_cndmask_b32")
    assert followed(lambda x: select(5, 7, x), np.uint32([0xF0])) == []
    (mask,) = followed(lambda x: select(5, 7, x), np.int64([0, 1]))
    assert select(5, 7, mask).tolist() == [5, 7]
