"""Reads and writes operands. Halves, op_sel, neg, abs, DPP, SDWA and EXEC are applied only here."""

from __future__ import annotations

from collections.abc import Mapping

from wavesim.compiler.effects import Fact, Service
from wavesim.compiler.lower.constants import constant_bits
from wavesim.compiler.lower.dpp import routing
from wavesim.compiler.lower.segment import Segment
from wavesim.errors import PseudocodeError, UnsupportedInstruction
from wavesim.isa.instruction import (
    M0,
    NULL,
    TTMP,
    VCC,
    Instruction,
    Operand,
    Register,
    Special,
)
from wavesim.isa.registers import SCC, number_of
from wavesim.isa.targets import PRIVATE_BASE, SHARED_BASE, Target
from wavesim.pcode.nodes import PER_LANE, VECTOR, Node, Ops, ones
from wavesim.pcode.types import Type, find_type, integer

SOURCES = {"src0": 0, "src1": 1, "src2": 2}

_APERTURES = {
    "shared_base": SHARED_BASE,
    "shared_limit": SHARED_BASE + ones(32),
    "private_base": PRIVATE_BASE,
    "private_limit": PRIVATE_BASE + ones(32),
}
_F32 = Type("f32", "f", 32)
_INDEXING = 1 << 27  # in MODE
_SDWA_FIELDS = [(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32)]
_SDWA_SIGN_EXTEND, _SDWA_PRESERVE = 1, 2


def is_trap_register(operand: Operand) -> bool:
    """Only a trap handler can write one."""
    register = operand.value
    return isinstance(register, Register) and register.file == "s" and TTMP <= register.index < NULL


def is_scalar(operand: Operand) -> bool:
    """Whether it is anything but a vector register."""
    return not isinstance(operand.value, Register) or operand.value.file == "s"


def overlap(first: Operand, second: Operand) -> bool:
    a, b = first.value, second.value
    if not isinstance(a, Register) or not isinstance(b, Register) or a.file != b.file:
        return False
    return a.index < b.index + b.count and b.index < a.index + a.count


class Operands:
    """With `exact`, vector registers are right in inactive lanes too.

    The constants of the roles and modifiers in `blanks` are left open, for a template.
    """

    def __init__(
        self,
        segment: Segment,
        instruction: Instruction,
        target: Target,
        exact: bool,
        blanks: Mapping[str, int] = {},
    ) -> None:
        self.blanks = blanks
        self.segment, self.registers, self.graph = segment, segment.registers, segment.graph
        self.instruction, self.target, self.exact = instruction, target, exact
        self.dpp = routing(self.graph, instruction, self.registers.exec)
        self.dpp_role = "src0"  # the source that DPP moves
        self.indices: dict[str, Node] = {}  # by role, what is added to a vector register's number
        indexing = target.vector_modes and segment.mode & _INDEXING
        if indexing and instruction.encoding.startswith("VOP"):
            self.indices = self._mode_indices()

    def _mode_indices(self) -> dict[str, Node]:
        """Under GPR indexing, M0 has an index and a bit for each operand that takes it."""
        graph, m0 = self.graph, self.registers.scalar(M0)
        sources = [o.role for o in self.instruction.operands if o.role in (*SOURCES, "imm")]
        bits = {"vdst": 15, **{role: 12 + n for n, role in enumerate(sources)}}
        index, zero = graph.resize(graph.extract(m0, 0, 8), 32), graph.const(0, 32)
        return {r: graph.select(graph.extract(m0, bit, 1), index, zero) for r, bit in bits.items()}

    def type_of(self, operand: Operand) -> Type:
        if operand.type == "mask":
            return integer("b", self.graph.wave_size)
        found = find_type(operand.type)
        if found is None:
            raise PseudocodeError(f"{operand.role} has the unknown type {operand.type}")
        return found

    # Reading

    def raw(self, operand: Operand, type: Type | None = None, signed: bool = False) -> Node:
        """Whole registers with no modifier. A constant has the bits that it would as a `type`."""
        graph, value, type = self.graph, operand.value, type or self.type_of(operand)
        width = max(32, self.type_of(operand).width)
        if isinstance(value, Register):
            node = self._register(operand, value)
        elif isinstance(value, Special):
            node = graph.resize(self._special(value.name, width), width)
        else:
            position = self.blanks.get(operand.role)
            blank = None if position is None else self.segment.blank(position)
            if type.name in ("bf16", "bf16x2") and self.target.bf16_inline_is_f32:
                type = _F32
            node = constant_bits(graph, value, blank, type, signed, width)
        if self.dpp and operand.role == self.dpp_role:
            moved = graph.shuffle(node, self.dpp.source)
            return graph.select(self.dpp.valid, moved, graph.const(0, node.width))
        return node

    def _register(self, operand: Operand, register: Register) -> Node:
        if register.file == "s":
            return self.registers.scalar(register.index, register.count)
        if operand.role in self.indices:
            numbers = self._indexed(operand, register)
            return self.graph.concat([self.segment.read_indexed(VECTOR, n) for n in numbers])
        first = number_of(register, self.target)
        indices = range(first, first + register.count)
        return self.graph.concat([self.registers.vector(i, self.exact) for i in indices])

    def _indexed(self, operand: Operand, register: Register) -> list[Node]:
        """The numbers of an operand's registers, with its index added."""
        graph, index = self.graph, self.indices[operand.role]
        self.segment.traits.alone, first = True, number_of(register, self.target)
        return [
            graph.binary(Ops.ADD, index, graph.const(first + i, 32)) for i in range(register.count)
        ]

    def _special(self, name: str, width: int) -> Node:
        graph = self.graph
        if name.startswith("private_") and self.target.shared_scratch:
            raise UnsupportedInstruction(
                f"the operand {name} is reserved on {self.target.name}, though LLVM encodes it",
                hint="src_flat_scratch_base_lo has the flat address of the wave's scratch",
            )
        if name in _APERTURES:
            return graph.const(_APERTURES[name], 64)
        if name.startswith("flat_scratch_base"):
            base = graph.first_lane(graph.effect(Service.FACT, Fact.SCRATCH_BASE, width=64))
            return graph.extract(base, 32, 32) if name.endswith("hi") and width == 32 else base
        if name == "scc":
            return self.registers.scalar(SCC)
        if name in ("vccz", "execz"):
            words = graph.wave_size // 32
            mask = self.registers.scalar(VCC, words) if name == "vccz" else self.registers.exec()
            return graph.compare(Ops.EQ, mask, graph.const(0, mask.width))
        raise UnsupportedInstruction(f"the operand {name} is for graphics, which is not modelled")

    def read(self, operand: Operand, signed: bool = False) -> Node:
        graph, type = self.graph, self.type_of(operand)
        node = self.raw(operand, type, signed)
        if operand.type == "mask":
            return self._mask(node)
        if operand.role in SOURCES and self._is_packed(type):
            if type.width == 64 and self.target.pk_f32_repeats_scalars and is_scalar(operand):
                node = graph.concat([graph.extract(node, 0, 32)] * 2)
            return self._packed(node, SOURCES[operand.role], type)
        if (selector := self._sdwa_selector(operand)) is not None:
            node = graph.resize(graph.extract(node, *_SDWA_FIELDS[selector]), 32, operand.sext)
        if type.width < 32:
            node = graph.extract(node, 16 * self._half(operand), type.width)
        element = (type.element or type).width
        signs = sum(1 << (top - 1) for top in range(element, node.width + 1, element))
        if operand.abs:
            node = graph.binary(Ops.AND, node, graph.const(~signs, node.width))
        return graph.binary(Ops.XOR, node, graph.const(signs * operand.neg, node.width))

    def _mask(self, node: Node) -> Node:
        """An active lane's bit of `x & EXEC` is its bit of x, which often is a ready boolean."""
        if node.op is Ops.AND and not self.exact and self.registers.exec() in node.args:
            return node.args[node.args[0] is self.registers.exec()]
        return node

    def _half(self, operand: Operand) -> int:
        if isinstance(operand.value, Register):
            return operand.value.half or 0
        selectable = operand.role in SOURCES and self.instruction.encoding != "VOP3P"
        return self.instruction.modifier("op_sel") >> SOURCES[operand.role] & 1 if selectable else 0

    def _is_packed(self, type: Type) -> bool:
        pair = type.element is not None and type.width == 2 * type.element.width
        return pair and self.instruction.encoding == "VOP3P"

    def _packed(self, node: Node, position: int, type: Type) -> Node:
        graph, modifier, width = self.graph, self.instruction.modifier, type.width // 2
        # neg flips the top bit of 16-bit integers too.
        negates = width == 16 or (type.element or type).is_float
        halves = []
        for select, negate in (("op_sel", "neg_lo"), ("op_sel_hi", "neg_hi")):
            half = graph.extract(node, width * (modifier(select) >> position & 1), width)
            if negates and modifier(negate) >> position & 1:
                half = graph.binary(Ops.XOR, half, graph.const(1 << width - 1, width))
            halves.append(half)
        return graph.concat(halves)

    def _sdwa_selector(self, operand: Operand) -> int | None:
        if "src0_sel" not in self.instruction.modifiers or operand.role not in ("src0", "src1"):
            return None
        return self.instruction.modifier(f"{operand.role}_sel")

    # Writing

    def write(self, operand: Operand, node: Node, exec_mask: Node) -> None:
        """Lanes outside `exec_mask` keep their vector registers, and get 0 in a mask."""
        graph, register = self.graph, operand.value
        if not isinstance(register, Register):
            raise PseudocodeError(f"{operand.role} is not a register, so it cannot be written")
        if is_trap_register(operand):
            return
        node = graph.resize(node, self.type_of(operand).width)
        if operand.type == "mask":
            self.write_mask(register.index, node, exec_mask)
        elif register.file == "s":
            self.write_scalar(register.index, graph.resize(node, 32 * register.count))
        else:
            self._write_vector(operand, register, node, exec_mask)

    def write_scalar(self, index: int, node: Node) -> None:
        if node.spread == PER_LANE:
            raise PseudocodeError("a scalar register cannot take a value that differs by lane")
        self.registers.set_scalar(index, node)

    def write_mask(self, index: int, node: Node, exec_mask: Node) -> None:
        graph = self.graph
        if self.dpp or node.spread == PER_LANE:
            writes = self.dpp.writes if self.dpp else graph.true
            node = graph.ballot(graph.binary(Ops.AND, graph.lanes(node), writes))
        self.write_scalar(
            index, graph.binary(Ops.AND, graph.resize(node, exec_mask.width), exec_mask)
        )

    def _write_vector(
        self, operand: Operand, register: Register, node: Node, exec_mask: Node
    ) -> None:
        graph, old = self.graph, self._register(operand, register)
        if "dst_sel" in self.instruction.modifiers:  # SDWA, but for the forms that fill a register
            node = self._sdwa_result(graph.resize(node, 32), old)
        elif register.half is None and self.target.zeroes_high_half:
            node = graph.resize(node, old.width)
        elif node.width < 32:
            node = graph.insert(old, 16 * (register.half or 0), node)
        for i, (new, kept) in enumerate(zip(graph.words(node), graph.words(old), strict=True)):
            word = graph.select(self.dpp.writes, new, kept) if self.dpp else new
            if operand.role in self.indices:
                number = self._indexed(operand, register)[i]
                self.segment.write_indexed(VECTOR, number, word, self.registers.active(exec_mask))
            else:
                self.registers.set_vector(number_of(register, self.target) + i, word, exec_mask)

    def _sdwa_result(self, node: Node, old: Node) -> Node:
        graph, unused = self.graph, self.instruction.modifier("dst_unused")
        low, width = _SDWA_FIELDS[self.instruction.modifier("dst_sel")]
        part = graph.extract(node, 0, width)
        if unused == _SDWA_PRESERVE:
            return graph.insert(old, low, part)
        extended = graph.resize(part, 32, unused == _SDWA_SIGN_EXTEND)
        return graph.binary(Ops.SHL, extended, graph.const(low, 32))
