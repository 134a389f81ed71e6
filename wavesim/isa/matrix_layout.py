"""Which lane, register and bits hold each element of a matrix instruction's operands."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

from wavesim.errors import UnsupportedInstruction, UsageError
from wavesim.isa.dtypes import value_type
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import Instruction, Operand
from wavesim.isa.semantics import built_in
from wavesim.isa.targets import DEFAULT_ARCH, Target, find_target
from wavesim.numerics import layouts
from wavesim.numerics.layouts import Layout, Shape
from wavesim.numerics.matrix_elements import scale_format, small_format

# Those that move operands, or choose their formats.
_MODIFIERS = (
    "cbsz", "abid", "blgp", "op_sel", "op_sel_hi", "index_key", "neg_lo", "matrix_a_fmt",
    "matrix_b_fmt", "matrix_a_scale", "matrix_b_scale", "matrix_a_scale_fmt", "matrix_b_scale_fmt",
)  # fmt: skip
_ROLES = {
    "A": "src0",
    "B": "src1",
    "C": "src2",
    "D": "vdst",
    "index": "src2",
    "A scale": "src3",
    "B scale": "src4",
}
# The type of a scale, where that is not its format's name. No dtype has the values of an e5m3.
_SCALE_TYPES = {"e4m3": "fp8", "e5m3": "u8"}


def modifiers_of(instruction: Instruction) -> dict[str, int]:
    return {name: instruction.modifier(name) for name in _MODIFIERS}


def operand_of(instruction: Instruction, name: str, found: Mapping[str, Layout]) -> Operand | None:
    """What holds one of the layouts that were found. A sparse instruction adds to its result."""
    return instruction.operand(_ROLES["D" if name == "C" and "index" in found else name])


@cache
def matrix_mnemonics(target: Target) -> Sequence[str]:
    mnemonics = load_tables(target, target.wave_size()).mnemonics
    return sorted(mnemonic for mnemonic in mnemonics if _variables(mnemonic, target))


def operand_layouts(
    mnemonic: str,
    *,
    arch: str = DEFAULT_ARCH,
    wave_size: int | None = None,
    modifiers: Mapping[str, int] | None = None,
) -> dict[str, Layout]:
    """The layouts of "A", "B", "C" and "D", and of "index", "A scale" and "B scale" if it has them.

    `modifiers` are those of a decoded instruction. Some move operands, or choose their formats.
    """
    target, given = find_target(arch), defaultdict(int, modifiers or {})
    if mnemonic not in (known := matrix_mnemonics(target)):
        hint = "it has " + (", ".join(known) or "none")
        raise UsageError(f"{mnemonic!r} is not a matrix instruction of {target.name}", hint=hint)
    shape = _shape(_variables(mnemonic, target), target, wave_size)
    types = operand_types(mnemonic, target, given)
    bits = {name: value_type(type).width for name, type in types.items()}
    routing = (0, 0, 0) if shape.mixed else (given["cbsz"], given["abid"], given["blgp"])
    found = dict(
        zip("AB", layouts.routed_factors(shape, bits["A"], bits["B"], *routing), strict=True)
    )
    for name in "CD":
        found[name] = layouts.result_layout(shape, bits[name], high_half=bool(given["op_sel"] & 4))
    if shape.sparse:
        key = given["index_key"] or (0 if given["cbsz"] & 3 else given["abid"])
        found["index"] = layouts.index_layout(shape, bits["A"], key)
    if shape.scale_block:
        if shape.is_mfma:
            choices = [
                2 * (given["op_sel_hi"] >> n & 1) + (given["op_sel"] >> n & 1) for n in (0, 1)
            ]
        else:
            choices = [given["matrix_a_scale"], given["matrix_b_scale"]]
        found["A scale"], found["B scale"] = layouts.scale_layouts(shape, *choices)
    return found


def operand_types(mnemonic: str, target: Target, modifiers: Mapping[str, int]) -> dict[str, str]:
    """The type of the elements of each of its matrices, named as by `operand_layouts`."""
    names, given = _variables(mnemonic, target), defaultdict(int, modifiers)
    types = {"A": names["A"], "B": names.get("B", names["A"])}
    types |= {"C": names.get("C", names["D"]), "D": names["D"]}
    # An MFMA has the first of each pair of selectors, and a WMMA the second.
    codes = given["cbsz"] | given["matrix_a_fmt"], given["blgp"] | given["matrix_b_fmt"]
    for position, (operand, code) in enumerate(zip("AB", codes, strict=True)):
        sign = "ui"[given["neg_lo"] >> position & 1]
        meanings = {"iu8": f"{sign}8", "iu4": f"{sign}4", "xf32": "f32"}
        if target.fnuz_fp8:
            meanings |= {"fp8": "fp8fnuz", "bf8": "bf8fnuz"}
        if types[operand] == "f8f6f4":
            types[operand] = small_format(code).name
        types[operand] = meanings.get(types[operand], types[operand])
    if int(names.get("SCALE_BLOCK", 0)):
        scales = [scale_format(given[f"matrix_{name}_scale_fmt"]).name.lower() for name in "ab"]
        _check_scales([types["A"], types["B"]], scales)
        types["A scale"], types["B scale"] = (_SCALE_TYPES.get(name, name) for name in scales)
    return types


def _check_scales(factors: Sequence[str], scales: Sequence[str]) -> None:
    pairs = list(zip(factors, scales, strict=True))
    of_fp4 = {scale for factor, scale in pairs if factor == "fp4"}
    if len(of_fp4) > 1 or any(factor != "fp4" and scale != "e8m0" for factor, scale in pairs):
        a, b = (f"{factor} with {scale} scales" for factor, scale in pairs)
        hint = "only fp4 can have scales other than e8m0, and two fp4 matrices need the same kind"
        raise UnsupportedInstruction(f"{a} cannot multiply {b}", hint=hint)


def _shape(names: Mapping[str, str], target: Target, wave_size: int | None) -> Shape:
    assert target.matrix_layout, "a target with matrix instructions has a layout"
    size = int(names.get("M", 16))
    return Shape(
        target.matrix_layout,
        target.wave_size(wave_size),
        size,
        depth=int(names["K"]),
        blocks=int(names.get("BLOCKS", 1)),
        sparse=names.get("SPARSE") == "1",
        tiles=int(names.get("ROWS", size)) // size,
        mixed=names["A"] == "f8f6f4",
        scale_block=int(names.get("SCALE_BLOCK", 0)),
    )


def _variables(mnemonic: str, target: Target) -> Mapping[str, str]:
    """The shape and types that matrix.pcode gives an instruction, or nothing for any other."""
    definition = built_in().definition(mnemonic, target)
    return definition.bindings if definition and definition.source.origin == "matrix.pcode" else {}
