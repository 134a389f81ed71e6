"""Rules on an instruction's operands taken together. Each operand's own are in its slot.

The assembler applies them, and so does a wave that reaches the instruction. The decoder does not,
so that such code can still be disassembled.
"""

from __future__ import annotations

from wavesim.isa.encoding.decode import find_forms
from wavesim.isa.encoding.forms import Form, type_bits
from wavesim.isa.encoding.tables import Tables
from wavesim.isa.instruction import M0, NULL, VCC, Instruction, Literal, Operand, Register, Special
from wavesim.isa.registers import name_of

_SOURCES = ("src0", "src1", "src2")
_VCC_PAIR = Register("s", VCC, 2)
_PAIR_BUS = 2  # scalar values that the halves of a VOPD pair may read between them


def violation(instruction: Instruction, tables: Tables) -> str | None:
    """The first rule that a decoded instruction (or VOPD pair) breaks, as a message."""
    if instruction.mnemonic.startswith("ds_gws") and tables.target.unified_vgprs:
        registers = [
            each.value for each in instruction.operands if isinstance(each.value, Register)
        ]
        return "the register must be even" if any(each.index % 2 for each in registers) else None
    if not instruction.encoding.startswith("VOP"):
        return None
    form = find_forms(int.from_bytes(instruction.code, "little"), tables)[0]
    if instruction.partner:
        return _pair_violation(instruction, instruction.partner, form, tables)
    return (
        _bus_violation(instruction, form)
        or _overlap_violation(instruction, form)
        or _select_violation(instruction, form)
    )


def _scalar_values(operands: list[Operand]) -> set[object]:
    """The different things that operands read over the constant bus."""
    values: set[object] = set()
    for operand in operands:
        value = operand.value
        if isinstance(value, Literal):  # read twice if it is read at two widths
            values.add(("literal", type_bits(operand.type) > 32))
        elif isinstance(value, Special) and value.name != "lds_direct":
            values.add(value)
        elif isinstance(value, Register) and value.file == "s" and value.index != NULL:
            values.add(Register("s", value.index, value.count))
    return values


def _bus_violation(instruction: Instruction, form: Form) -> str | None:
    limit = form.facts.get("bus")  # what is left beside any value that the opcode always reads
    if limit is None:
        return None
    pairs = zip(instruction.operands, form.slots, strict=True)
    sources = [
        operand for operand, slot in pairs if slot.syntax == "code" and slot.role in _SOURCES
    ]
    if form.mnemonic == "v_writelane_b32":
        sources = [
            each for each in sources if (each.role, each.value) != ("src1", Register("s", M0))
        ]
    values = _scalar_values(sources)
    if form.mnemonic.startswith("v_div_fmas"):
        values.discard(_VCC_PAIR)
    if len(values) <= limit:
        return None
    return (
        f"the sources read {len(values)} different scalar values; the constant bus carries {limit}"
    )


def _overlap_violation(instruction: Instruction, form: Form) -> str | None:
    if not form.facts.get("whole_overlap"):
        return None
    result, addend = (instruction.operand(role) for role in ("vdst", "src2"))
    if result is None or addend is None:
        return None
    first, second = result.value, addend.value
    if not isinstance(first, Register) or not isinstance(second, Register):
        return None
    partly = first.file == second.file and 0 < abs(first.index - second.index) < first.count
    return "src2 must be the destination, or not overlap it" if partly else None


def _select_violation(instruction: Instruction, form: Form) -> str | None:
    if not form.facts.get("low_scalars"):
        return None
    high = instruction.modifier("op_sel") | instruction.modifier("op_sel_hi")
    for place, operand in enumerate(instruction.operands[1:]):
        is_scalar = _scalar_values([operand]) and not isinstance(operand.value, Literal)
        if is_scalar and high >> place & 1:
            return f"{operand.role} is scalar, so its entries in op_sel and op_sel_hi must be 0"
    return None


def _pair_violation(x: Instruction, y: Instruction, form: Form, tables: Tables) -> str | None:
    values = _scalar_values(
        [each for half in (x, y) for each in half.operands if each.role != "vdst"]
    )
    if any(each.mnemonic == "v_dual_cndmask_b32" and not each.operand("src2") for each in (x, y)):
        values.add(_VCC_PAIR)
    if len(values) > _PAIR_BUS:
        return f"the pair reads {len(values)} different scalar values; the constant bus carries 2"
    ports = _ports(x), _ports(y)
    first, second = (each["vdst"] for each in ports)
    if set(_numbers(first)) & set(_numbers(second)):
        return "the destinations of a pair must not overlap"
    if tables.target.dual_moves_share_banks and x.mnemonic == y.mnemonic == "v_dual_mov_b32":
        return None
    shared = _SOURCES if "VOPD3X" in tables.formats else _SOURCES[:2]  # ports that can share a VGPR
    for role, banks in zip(_SOURCES, (4, 4, 4 if form.format == "VOPD3X" else 2), strict=True):
        if not all(role in each for each in ports):
            continue
        first, second = (each[role] for each in ports)
        if first == second and role in shared and tables.target.dual_halves_share_sources:
            continue
        if {n % banks for n in _numbers(first)} & {n % banks for n in _numbers(second)}:
            names = f"{name_of(first)} and {name_of(second)}"
            return f"{role} operands {names} are in the same VGPR bank"
    return None


def _numbers(register: Register) -> range:
    return range(register.index, register.index + register.count)


def _ports(half: Instruction) -> dict[str, Register]:
    """The VGPRs that a VOPD half writes, and those that it reads through each source port."""
    ports = {
        operand.role: operand.value
        for operand in half.operands
        if isinstance(operand.value, Register) and operand.value.file == "v"
    }
    if "fmamk" in half.mnemonic:
        ports["src2"] = ports.pop("src1")
    elif "fmac" in half.mnemonic or "dot2acc" in half.mnemonic:
        ports["src2"] = ports["vdst"]
    return ports
