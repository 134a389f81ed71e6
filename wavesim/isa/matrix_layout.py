"""Which lane, register and bits hold each element of a matrix instruction's operands."""

from __future__ import annotations

from collections.abc import Mapping

from wavesim.errors import UsageError
from wavesim.isa.dtypes import value_type
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.semantics import built_in
from wavesim.isa.targets import DEFAULT_ARCH, Target, find_target
from wavesim.numerics import layouts
from wavesim.numerics.layouts import Layout, Shape
from wavesim.numerics.matmul import small_format

# Those that move operands, or choose their formats.
MODIFIERS = ("cbsz", "abid", "blgp", "op_sel", "op_sel_hi", "index_key", "neg_lo")


def matrix_mnemonics(target: Target) -> list[str]:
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
    target, given = find_target(arch), dict(modifiers or {})
    if mnemonic not in (known := matrix_mnemonics(target)):
        hint = "it has " + (", ".join(known) or "none")
        raise UsageError(f"{mnemonic!r} is not a matrix instruction of {target.name}", hint=hint)
    names = _variables(mnemonic, target)
    sizes = int(names.get("M", 16)), int(names["K"]), int(names.get("BLOCKS", 1))
    assert target.matrix_layout, "a target with matrix instructions has a layout"
    shape = Shape(
        target.matrix_layout, target.wave_size(wave_size), *sizes, names.get("SPARSE") == "1"
    )
    cbsz, abid, blgp, op_sel = (given.get(name, 0) for name in ("cbsz", "abid", "blgp", "op_sel"))

    is_mixed = "SCALED" in names
    types = operand_types(mnemonic, target, given)
    a_bits, b_bits, d_bits = (value_type(types[name]).width for name in "ABD")
    is_routed = shape.family == "cdna" and not (is_mixed or shape.sparse)
    routing = (cbsz, abid, blgp) if is_routed else (0, 0, 0)
    a, b = layouts.routed_factors(shape, a_bits, b_bits, *routing)
    result = layouts.result_layout(shape, d_bits, high_half=bool(op_sel & 4))
    found = {"A": a, "B": b, "C": result, "D": result}
    if shape.sparse:
        key = given.get("index_key", 0 if cbsz & 3 else abid)
        found["index"] = layouts.index_layout(shape, a_bits, key)
    if names.get("SCALED") == "1":
        high = given.get("op_sel_hi", 0)
        a_byte, b_byte = (2 * (high >> n & 1) + (op_sel >> n & 1) for n in (0, 1))
        found["A scale"] = layouts.scale_layout(shape, a_byte)
        found["B scale"] = layouts.scale_layout(shape, b_byte).transposed()
    return found


def operand_types(mnemonic: str, target: Target, modifiers: Mapping[str, int]) -> dict[str, str]:
    """The type of the elements of each of its matrices, named as by `operand_layouts`."""
    names = _variables(mnemonic, target)
    types = {"A": names["A"], "B": names.get("B", names["A"]), "C": names["D"], "D": names["D"]}
    for position, (operand, selector) in enumerate((("A", "cbsz"), ("B", "blgp"))):
        sign = "ui"[modifiers.get("neg_lo", 0) >> position & 1]
        meanings = {"iu8": f"{sign}8", "iu4": f"{sign}4", "xf32": "f32"}
        if target.fnuz_fp8:
            meanings |= {"fp8": "fp8fnuz", "bf8": "bf8fnuz"}
        if "SCALED" in names:
            meanings["f8f6f4"] = small_format(modifiers.get(selector, 0)).name
        types[operand] = meanings.get(types[operand], types[operand])
    return types | ({"A scale": "e8m0", "B scale": "e8m0"} if names.get("SCALED") == "1" else {})


def _variables(mnemonic: str, target: Target) -> Mapping[str, str]:
    """The shape and types that matrix.pcode gives an instruction, or nothing for any other."""
    definition = built_in().definition(mnemonic, target)
    return definition.bindings if definition and definition.source.origin == "matrix.pcode" else {}
