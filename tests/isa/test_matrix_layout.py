import importlib.util
import os
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tests.numerics.placement import CASES, INSTRUCTIONS, bits_of, describe, places
from wavesim import UsageError
from wavesim.isa.matrix_layout import matrix_mnemonics, operand_layouts
from wavesim.isa.targets import find_target

CALCULATED = {"gfx1100": "rdna3", "gfx1201": "rdna4", "gfx942": "cdna3"}
CALCULATED |= {"gfx908": "cdna1", "gfx90a": "cdna2"}


def layouts_of(case, **modifiers):
    return operand_layouts(case.mnemonic, arch=case.arch, wave_size=case.lanes, modifiers=modifiers)


def assert_placed(case, found):
    for operand, name in (("A", case.a), ("B", case.b), ("D", case.d)):
        layout, (lanes, items) = found[operand], places(case, operand)
        assert layout.bits == bits_of(name)
        np.testing.assert_array_equal(layout.lane, lanes, strict=True)
        np.testing.assert_array_equal(layout.offset, items * layout.bits, strict=True)


@pytest.mark.parametrize("arch", [*INSTRUCTIONS, "gfx1030", "gfx1010"])
def test_the_tests_know_every_matrix_instruction(arch):
    assert matrix_mnemonics(find_target(arch)) == sorted(INSTRUCTIONS.get(arch, []))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_layouts_equal_independent_formulas(case):
    assert_placed(case, layouts_of(case))


@pytest.mark.parametrize("mnemonic", ["v_mfma_f32_16x16x128_f8f6f4", "v_mfma_f32_32x32x64_f8f6f4"])
def test_the_layout_of_small_floats_follows_cbsz_and_blgp(mnemonic):
    case = describe("gfx950", 64, mnemonic)
    assert_placed(case._replace(a="bf6", b="fp4"), layouts_of(case, cbsz=3, blgp=4))


def located(layout, row, column):
    """The lane, the register, and the first and last bit, which can run on into the next one."""
    low = layout.low_bit[0, row, column]
    return layout.lane[0, row, column], layout.register[0, row, column], low, low + layout.bits - 1


def test_an_element_is_located_by_lane_register_and_bits():
    assert located(operand_layouts("v_wmma_f32_16x16x16_f16")["B"], 5, 3) == (3, 2, 16, 31)
    scaled = describe("gfx950", 64, "v_mfma_scale_f32_16x16x128_f8f6f4")
    found = layouts_of(scaled, cbsz=2, op_sel=1, op_sel_hi=2)
    assert located(found["A"], 1, 37) == (17, 0, 30, 35)
    assert located(found["A scale"], 1, 3) == (49, 0, 8, 15)
    assert located(found["B scale"], 3, 1) == (49, 0, 16, 23)


@pytest.mark.parametrize("mnemonic", ["v_add_f32", "v_mfma_f32_16x16x16_f16", "nothing"])
def test_another_mnemonic_is_refused_with_those_that_would_work(mnemonic):
    with pytest.raises(UsageError, match=r"(?s)not a matrix instruction of gfx1100.*v_wmma_f32"):
        operand_layouts(mnemonic)


@cache
def calculator_module():
    folder = os.environ.get("WAVESIM_MATRIX_CALCULATOR")
    if not folder:
        pytest.skip("set WAVESIM_MATRIX_CALCULATOR to a copy of amd_matrix_instruction_calculator")
    spec = importlib.util.spec_from_file_location(
        "calculator", Path(folder, "matrix_calculator.py")
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def calculated(case, matrix, block, row, column, modifiers):
    """The lanes, the first bit and the last bit that AMD's calculator gives."""
    module = calculator_module()
    kind = getattr(module, "InstCalcGfx" + {"rdna3": "11", "rdna4": "12", "cdna": "9"}[case.family])
    calculator = kind(
        case.mnemonic, module.dict_insts[CALCULATED[case.arch]][case.mnemonic], case.lanes
    )
    i, j, k = {"b": (0, column, row), "d": (row, column, 0)}.get(matrix, (row, 0, column))
    cbsz, abid, blgp = (modifiers.get(name, 0) for name in ("cbsz", "abid", "blgp"))
    select = modifiers.get("op_sel", 0) + modifiers.get("index_key", 0)
    blgp *= matrix == "b"
    _, text, lanes = calculator._get_reg_lanes(matrix, i, j, k, block, cbsz, abid, blgp, select)
    if pair := re.fullmatch(r"v\[(\d+):(\d+)\]", text):
        return lanes, 32 * int(pair[2]), 32 * int(pair[1]) + 31
    register, high, low = re.fullmatch(r"v(\d+)(?:\.\[(\d+):(\d+)\])?", text).groups()
    return lanes, 32 * int(register) + int(low or 0), 32 * int(register) + int(high or 31)


def variants(case):
    yield {}
    if case.family == "rdna3" and bits_of(case.d) == 16:
        yield {"op_sel": 4}
    elif case.sparse and case.family == "cdna":
        yield from ({"abid": 1}, {"cbsz": 1, "abid": 1})
    elif case.sparse and case.depth * 32 // case.lanes < 64:
        yield {"index_key": 1}
    elif case.blocks > 1 and case.d != "f64":
        yield from ({"cbsz": 1, "abid": 1, "blgp": blgp} for blgp in range(1, 8))
        yield {"cbsz": case.blocks.bit_length() - 1, "abid": case.blocks - 1}
    elif case.arch in ("gfx908", "gfx90a") and case.d != "f64":
        yield from ({"blgp": blgp} for blgp in range(1, 8))


@pytest.mark.parametrize("case", [case for case in CASES if case.arch in CALCULATED], ids=str)
def test_layouts_equal_those_of_amds_calculator(case):
    for modifiers in variants(case):
        for operand, layout in layouts_of(case, **modifiers).items():
            matrix = {"index": "k", "C": "d"}.get(operand, operand.lower())
            # The calculator places the two stored elements of a sparse group together.
            paired = case.sparse and matrix in "ak"
            copied = case.family == "rdna3" and matrix != "d"
            for block, row, column in np.ndindex(layout.lane.shape):
                dense = column // 2 * 4 if paired else column
                lanes, low, high = calculated(case, matrix, block, row, dense, modifiers)
                cell = block, row, column
                assert layout.lane[cell] == lanes[block * copied]
                assert layout.offset[cell] == low + layout.bits * (paired and column % 2)
                assert high - low + 1 == layout.bits * (1 + paired)
