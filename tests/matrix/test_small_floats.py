"""fp4, fp6, bf6 and e8m0, and the references of conversions to and from the small floats."""

import math
import os
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wavesim
from wavesim import UsageError, strategies
from wavesim.matrix import (
    MX_DTYPES,
    Arrays,
    Edges,
    Exact,
    Exhaustive,
    Expression,
    Matrix,
    Random,
    Snippet,
)
from wavesim.matrix.datatypes import TYPES
from wavesim.matrix.exact.operations import cast, saturating_cast
from wavesim.matrix.references import instruction_rules

FP4, E8M0 = ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e8m0fnu
FEW = [Edges(limit=200), Random(200, weighted=True)]
WIDEN = "v_cvt_scalef32_pk_f32_fp4"

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def conversions(arch):
    names = [cell.subject for cell in Matrix("v_cvt_*", archs=arch).cells]
    return [name for name in names if re.search("fp[468]|bf[68]|_sr_|bf16", name)]


@pytest.mark.parametrize(("arch", "count"), [("gfx1201", 8), ("gfx942", 8), ("gfx950", 61)])
def test_every_conversion_has_a_reference(arch, count):
    assert len(conversions(arch)) == count
    assert set(conversions(arch)) <= set(instruction_rules(arch))


@pytest.mark.parametrize(
    "name", ["v_cvt_pk_fp8_f32", "v_cvt_scalef32_sr_pk_fp4_f16", "v_cvt_scalef32_2xpk16_bf6_f32"]
)
def test_a_conversion_agrees_with_its_reference(name):
    report = Matrix(name, archs="gfx950", inputs=FEW).run(workers=1)
    assert report.ok, report


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["gfx1201", "gfx942", "gfx950"])
def test_every_conversion_agrees_with_its_reference(arch):
    modes = [None, 0x8003F0, 0x305, 0x80036A, 0x80039F]
    report = Matrix(conversions(arch), archs=arch, modes=modes, inputs=FEW).run(workers=1)
    assert report.ok, report


def test_op_takes_and_gives_values():
    widen = wavesim.op(WIDEN, arch="gfx950")
    for pair in (np.array([0.5, -6], FP4), [0.5, -6], np.uint8(0xF1), np.uint32(0xF1)):
        assert widen(pair, np.array(4, E8M0)).tolist() == [2, -24]
    narrowed = wavesim.op("v_cvt_scalef32_pk_fp4_f32", arch="gfx950")(1.0, -100.0, 2.0)
    assert (narrowed.dtype, narrowed.tolist()) == (FP4, [0.5, -6])


def test_six_bit_elements_run_across_words():
    widen = wavesim.op("v_cvt_scalef32_pk32_f32_fp6", arch="gfx950")
    codes = np.arange(5, 64, dtype=np.uint8)[:32]
    values = codes.view(ml_dtypes.float6_e2m3fn)
    number = sum(code << 6 * n for n, code in enumerate(codes.tolist()))
    for given_as in (values, codes, np.frombuffer(number.to_bytes(24, "little"), np.uint32)):
        assert widen(given_as, 1.0).tolist() == values.tolist()
    interleave = wavesim.op("v_cvt_scalef32_2xpk16_fp6_f32", arch="gfx950")
    assert interleave(values[::2].tolist(), values[1::2].tolist(), 1.0).tolist() == values.tolist()


@pytest.mark.parametrize(
    "pair", [0x21, [1, math.nan], np.uint32(0x100), np.uint8([1, 16]).view(FP4), np.float32([1, 2])]
)
def test_op_refuses_what_fp4_cannot_hold(pair):
    with pytest.raises(UsageError, match="is fp4"):
        wavesim.op(WIDEN, arch="gfx950")(pair, 1.0)


def test_a_snippet_has_elements_packed_in_its_registers():
    swap = Snippet("v_alignbit_b32 v1, v0, v0, 4", inputs={"v0": "fp4x8"}, outputs={"v1": "fp4x8"})
    assert Matrix(swap, reference=lambda x: np.roll(x, -1, 1), inputs=FEW).run().ok
    shift = Snippet("v_alignbit_b32 v1, v0, v0, 4", inputs={"v0": "u32"}, outputs={"v1": "u32"})
    assert Matrix(swap, reference=shift, inputs=FEW).run().ok
    assert Matrix(shift, reference=swap, inputs=FEW).run().ok
    leak = Snippet("v_lshrrev_b32 v1, 1, v0", inputs={"v0": "fp4"}, outputs={"v1": "fp4"})
    report = Matrix(leak, reference=lambda x: x.view("u1") >> 1, inputs=Exhaustive()).run()
    assert "nothing has set" in report.results[0].failures[0].cause


def test_a_failure_shows_packed_bits_and_runs_again(capsys):
    inputs = Arrays([[0.5, -6]], [1.0])
    matrix = Matrix(WIDEN, archs="gfx950", reference=lambda x, _: np.float32(0), inputs=inputs)
    (failure,) = matrix.run().results[0].failures
    assert str(failure.inputs[0]) == "0xf1 (0.5, -6)"
    exec(failure.python, {})
    assert capsys.readouterr().out == "[ 0.5 -6. ]\n"


def test_spare_bits_of_a_reference_are_refused():
    copy = Snippet("v_mov_b32 v1, v0", inputs={"v0": "fp4"}, outputs={"v1": "fp4"})
    report = Matrix(copy, reference=lambda x: x.view("u1") | 24, inputs=Arrays([-1.0])).run()
    assert "fp4 has 4" in report.results[0].error


@pytest.mark.parametrize("name", MX_DTYPES)
def test_casts_round_as_ml_dtypes_does(name):
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    expected = values.astype(TYPES[name].numpy)
    assert cast(0x3F0, values, TYPES[name]).tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("old", "new", "values", "expected"),
    [
        ("f32", "fp8", [1e9, -math.inf, 465, 17], [448, -448, 448, 16]),
        ("f32", "bf8", [math.inf, -1e9], [57344, -57344]),
        ("f64", "f16", [65520, -math.inf, 1], [65504, -65504, 1]),
        ("f32", "e8m0", [math.inf, 0, -1, 3], [2.0**127, 2.0**-127, 2.0**-127, 4]),
        ("i32", "e8m0", [0, -5, 5], [2.0**-127, 2.0**-127, 4]),
        ("i32", "fp8fnuz", [1000, -1000, 17], [240, -240, 16]),
        ("i64", "u8", [-1, 256, 7], [0, 255, 7]),
        ("u64", "i64", [2**64 - 1, 3], [2**63 - 1, 3]),
        ("f32", "i8", [200, -1.5], [127, -1]),
    ],
)
def test_a_saturating_cast_stops_at_the_ends_of_the_range(old, new, values, expected):
    a = np.array(values, TYPES[old].numpy)
    assert saturating_cast(0x3F0, a, TYPES[new]).tolist() == expected


def test_a_saturating_cast_keeps_a_nan():
    assert np.isnan(saturating_cast(0x3F0, np.float32([math.nan]), TYPES["fp8"])).all()


@pytest.mark.slow
def test_c_has_the_types(clang):
    pairs = [pair for name in MX_DTYPES for pair in (f"f32->{name}", f"{name}->f32")]
    pairs.append("u64->e8m0")
    compare = wavesim.matrix.Compare(nans="any")
    matrix = Matrix(
        Expression("a"), dtypes=pairs, reference=Exact("cast"), compare=compare, inputs=FEW
    )
    report = matrix.run(workers=1)
    assert report.ok, report


@settings(max_examples=20)
@given(st.sampled_from(MX_DTYPES), st.data())
def test_strategies_draw_only_the_bits_of_the_type(name, data):
    values, width = data.draw(strategies.lanes(name)), {"fp4": 4, "e8m0": 8}.get(name, 6)
    assert values.dtype == TYPES[name].numpy
    assert int(values.view(np.uint8).max()) >> width == 0
    assert data.draw(strategies.bit_patterns(name)) >> width == 0
    strategies.assert_same_bits(values, values.view(np.uint8))


@pytest.mark.slow
def test_the_manual_is_a_reference_for_operands_that_it_takes_as_whole_registers():
    path = Path(os.environ.get("WAVESIM_MANUALS", ""), "cdna4.md")
    if not path.is_file():
        pytest.skip("needs cdna4.md in the folder that WAVESIM_MANUALS names")
    names = ["v_cvt_scalef32_pk_f32_fp[48]", "v_cvt_scalef32_pk32_f32_fp6"]
    manual = wavesim.read_manual(path)
    report = Matrix(names, archs="gfx950", reference=manual, inputs=Random(64)).run(workers=1)
    assert report.ok, report
