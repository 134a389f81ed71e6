"""The names that an instruction's pseudocode can use. docs/contributing/semantics.md lists them."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple, TypeVar

from wavesim.compiler.effects import (
    FLAT,
    GLOBAL,
    LDS,
    SCRATCH,
    AccessKind,
    BarrierAction,
    BarrierKind,
    Event,
    Fact,
    Halt,
    Service,
    Space,
)
from wavesim.compiler.lower.memory import Memory, atomic, buffer_place, check_store, move_tile
from wavesim.compiler.lower.operands import SOURCES, Operands, is_scalar, is_trap_register, overlap
from wavesim.compiler.lower.register_file import HardwareRegisters, ScalarFile, VectorFile
from wavesim.compiler.lower.segment import Segment
from wavesim.errors import PseudocodeError, UnsupportedInstruction
from wavesim.isa.instruction import EXEC, M0, VCC, Inline, Instruction, Operand, Register
from wavesim.isa.mode import effective_mode
from wavesim.isa.registers import NEW_MODE, SCALAR_COUNT, SCC, number_of
from wavesim.numerics.mode import OVERRIDES
from wavesim.pcode.elaborate import Elaborator
from wavesim.pcode.nodes import PER_LANE, Const, Node
from wavesim.pcode.types import BIT, U32, U64, Type, integer
from wavesim.pcode.values import Item, Operators, Value, constant

_OPERAND_NAMES = {
    **{f"S{n}": f"src{n}" for n in range(5)},
    **{"SIMM32": "imm", "SIMM16": "simm16"},
    **{"DATA": "vdata", "DATA2": "vdata1"},
    **{role.upper(): role for role in ("vaddr", "saddr", "sbase", "srsrc", "soffset")},
}
_NUMBER_NAMES = {"SRC0": "S0", "SRC1": "S1", "SRC2": "S2", "DST": "D0", "VDST": "D0"}
_SCALAR_NAMES = {"SCC": SCC, "M0": M0, "EXEC_LO": EXEC, "EXEC_HI": EXEC + 1}
_MODIFIER_NAMES = {"CLAMP": "clamp", "OPSEL": "op_sel", "OPSEL_HI": "op_sel_hi"}

Named = TypeVar("Named", bound=StrEnum)


class Use(NamedTuple):
    """The pseudocode reads or writes the bits of `name` from `low` up as a `view`."""

    name: str
    view: Type
    low: int
    written: bool


def name_operands(instruction: Instruction) -> dict[str, Operand]:
    """An instruction's operands by the names that pseudocode has for them."""
    roles = {operand.role: operand for operand in instruction.operands}
    named = {name: roles[role] for name, role in _OPERAND_NAMES.items() if role in roles}
    if "sdata" in roles:
        named["DATA"] = roles["sdata"]
    results = [roles[role] for role in ("vdst", "sdst") if role in roles]
    return named | {f"D{i}": operand for i, operand in enumerate(results)}


class InstructionMachine:
    def __init__(self, segment: Segment, operands: Operands) -> None:
        self.segment, self.graph, self.registers = segment, segment.graph, segment.registers
        self.operands, self.instruction = operands, operands.instruction
        self.float_mode = effective_mode(segment.mode, operands.target)
        self.operators = Operators(self.graph, lambda: self.float_mode)
        self.uses: list[Use] = []
        self.held: dict[str, Type] = {}
        self.ignores_exec = self.ignores_clamp = False
        self.is_vector = not self.instruction.encoding.startswith(("SOP", "SMEM"))
        self.named = name_operands(self.instruction)

    def _carry(self, role: str) -> Operand | None:
        """The operand that the pseudocode's VCC means, if it is not the register of that name."""
        operand = self.instruction.operand(role)
        return operand if operand and operand.type == "mask" else None

    # The elaborator's side

    def has(self, name: str) -> bool:
        return name in self.named or name in _READERS

    def note(self, name: str, view: Type, low: int, written: bool) -> None:
        self.uses.append(Use(name, view, low, written))

    def read(self, name: str, view: Type | None) -> Item:
        if name not in self.named:
            return _READERS[name](self)
        return _plain_bits(self.operands.read(self.named[name], bool(view and view.signed)))

    def _mask_words(self) -> int:
        return self.graph.wave_size // 32 if self.is_vector else 2

    def _vcc(self) -> Value:
        if carry := self._carry("src2"):
            return _plain_bits(self.operands.read(carry))
        return _plain_bits(self.registers.scalar(VCC, self._mask_words()))

    def _number(self, name: str) -> int:
        operand = self.named.get(name)
        if operand is None or not isinstance(register := operand.value, Register):
            raise UnsupportedInstruction(f"{self.instruction.mnemonic} needs a register as {name}")
        self.segment.names_registers = True
        return number_of(register, self.operands.target)

    def _source_flags(self, flag: str, modifier: str) -> Value:
        """A bit for each source, whether it is written on the operand or as a list."""
        sources = [o for o in self.instruction.operands if o.role in SOURCES and getattr(o, flag)]
        bits = self.instruction.modifier(modifier) | sum(1 << SOURCES[o.role] for o in sources)
        return self._unsigned(bits)

    def _unsigned(self, number: int) -> Value:
        return Value(self.graph.const(number, 32), U32)

    # Functions. The elaborator passes itself first.

    def modifier(self, _: Elaborator, name: str) -> int | Value:
        if name in self.operands.blanks:  # an offset, which has a sign everywhere but in LDS
            node = self.segment.blank(self.operands.blanks[name])
            return Value(node, U32 if self.instruction.encoding == "DS" else integer("i", 32))
        return self.instruction.modifier(name)

    def present(self, _: Elaborator, name: str) -> int:
        """Whether the instruction has the operand, and it is not `off`."""
        return int(name in self.named and self.named[name].value is not None)

    def is_inline(self, _: Elaborator, name: str) -> int:
        return int(isinstance(self._operand(name).value, Inline))

    def is_scalar(self, _: Elaborator, name: str) -> int:
        return int(is_scalar(self._operand(name)))

    def overwrites_source(self, _: Elaborator) -> int:
        """Whether D0 shares a register with a source: of the second half, if there is one."""
        self.segment.names_registers = True
        reader, result = self.instruction.partner or self.instruction, self._operand("D0")
        return int(any(overlap(result, x) for x in reader.operands if x.role in SOURCES))

    def raw(self, _: Elaborator, name: str, type: Type | None = None) -> Value:
        if not isinstance(type, Type | None):
            raise PseudocodeError("raw takes an operand's name and a type")
        if type:
            self.note(name, type, 0, written=False)
        return _plain_bits(self.operands.raw(self._operand(name), type))

    def holds(self, _: Elaborator, name: str, element: Type, count: Item) -> None:
        """What an operand is to `op`, where the definition handles it as plain bits."""
        number = constant(count)
        packed = Type(f"{element}x{number}", "v", number * element.width, element)
        self.held[name] = element if number == 1 else packed

    def _operand(self, name: str) -> Operand:
        if name not in self.named:
            raise PseudocodeError(f"the instruction has no operand {name}")
        return self.named[name]

    def set_float_mode(self, e: Elaborator, *names: str) -> None:
        for name in names:
            if name not in OVERRIDES:
                raise PseudocodeError(f"{name} is not one of {', '.join(OVERRIDES)}")
            mode = constant(e.scope.get((None, "FLOAT_MODE")))
            e.scope.variables[None, "FLOAT_MODE"] = OVERRIDES[name](mode)

    def buffer_memory(self, _: Elaborator, fields: Item) -> Memory:
        mnemonic = self.instruction.mnemonic
        return buffer_place(self.segment, self.operators, self.is_vector, mnemonic, fields)

    def move_tile(self, e: Elaborator, kind: str, fields: Item) -> None:
        move_tile(self.segment, e, self.instruction.mnemonic, _member(AccessKind, kind), fields)

    def same_registers(self, _: Elaborator, first: str, second: str) -> int:
        return int(self._number(first) == self._number(second))

    def all_lanes(self, _: Elaborator) -> None:
        self.ignores_exec = self.graph.crosses_lanes = True

    def dpp_moves(self, _: Elaborator, name: str) -> None:
        self.operands.dpp_role = self._operand(name).role

    def relative(self, _: Elaborator, name: str, index: Item) -> None:
        self.operands.indices[self._operand(name).role] = self.operators.cast(index, U32).node

    # This refuses while compiling. A primitive must not raise: it may be pruned, or run twice.
    def check_matrix_formats(self, _: Elaborator) -> None:
        from wavesim.isa.matrix_layout import modifiers_of, operand_types

        operand_types(
            self.instruction.mnemonic, self.operands.target, modifiers_of(self.instruction)
        )

    def ignore_clamp(self, _: Elaborator) -> None:
        self.ignores_clamp = True

    def approximate(self, e: Elaborator) -> None:
        """The result is a guess in this form of the instruction, or in the lanes that get here."""
        guard, mnemonic = e.scope.guard, self.instruction.mnemonic
        if isinstance(guard, Const):
            self.segment.traits.approximate |= {mnemonic}
        # Fusing can make a guard constant, and only the traits of single instructions are read.
        if not isinstance(guard, Const) or len(self.segment.marks) > 1:
            lanes = self._lanes(guard, self.is_vector and not self.ignores_exec)
            self.graph.effect(Service.APPROXIMATE, lanes, mnemonic)

    def _lanes(self, guard: Node, under_exec: bool) -> Node:
        if under_exec:
            return self.segment.active(guard)
        return self.registers.active(self.graph.ballot(guard))

    def event(self, e: Elaborator, name: str) -> None:
        if not isinstance(e.scope.guard, Const):
            raise PseudocodeError(f"the event {name} cannot depend on a register")
        self.segment.traits.event = _member(Event, name)

    def poll(self, _: Elaborator) -> None:
        self.segment.traits.polls = True

    def wait_at(self, e: Elaborator, kind: str) -> None:
        self.event(e, Event.BARRIER)
        self.segment.traits.barrier = _member(BarrierKind, kind)

    def barrier(
        self, e: Elaborator, action: str, kind: str, number: Item = 0, members: Item = 0
    ) -> Value:
        if not isinstance(e.scope.guard, Const):
            raise PseudocodeError("what is done to a barrier cannot depend on a register")
        self.segment.traits.has_effects = True
        names = _member(BarrierAction, action), _member(BarrierKind, kind)
        counts = (self.operators.cast(item, U32).node for item in (number, members))
        answer = self.graph.effect(Service.BARRIER, *names, *counts, width=32)
        return Value(self.graph.first_lane(answer), integer("i", 32))

    def stop(self, e: Elaborator, kind: str, reason: str, code: Item = 0) -> None:
        """Raise an error in the waves, or active lanes, that get here."""
        guard = e.scope.guard
        by_lane = self.is_vector and not isinstance(guard, Const)
        where = self._lanes(guard, by_lane)
        self.segment.traits.may_fault = True
        self.graph.effect(Service.STOP, where, by_lane, _member(Halt, kind), reason, constant(code))

    def ask(self, _: Elaborator, fact: str) -> Value:
        """A number that the scheduler knows about each wave."""
        self.segment.traits.alone = True
        answer = self.graph.effect(Service.FACT, _member(Fact, fact), width=64)
        return Value(self.graph.first_lane(answer), U64)

    # Results

    def store(self, results: dict[str, Item], exec_mask: Node) -> None:
        """Write back what the pseudocode assigned."""
        graph, operands = self.graph, self.operands
        if self.ignores_exec:
            exec_mask = graph.const(-1, graph.wave_size)
        results = dict(results)
        if "D0" in results and is_trap_register(self.named["D0"]):
            results.pop("SCC", None)  # a write that is dropped leaves SCC too
        self.float_mode = constant(results.pop("FLOAT_MODE", self.float_mode))
        for name, (node, _) in results.items():
            if name in self.named:
                operands.write(self.named[name], self._modified(name, node), exec_mask)
            elif name == "VCC" and (carry := self._carry("sdst")):
                operands.write(carry, node, exec_mask)
            elif name in ("VCC", "EXEC") and self.is_vector:
                operands.write_mask(VCC if name == "VCC" else EXEC, node, exec_mask)
            else:
                self._store_state(name, node)

    def _store_state(self, name: str, node: Node) -> None:
        places = _SCALAR_NAMES | {"VCC": VCC, "EXEC": EXEC, "MODE": NEW_MODE}
        if name == "PC" and node.spread < PER_LANE:
            if node is not self.segment.address(self.segment.size + len(self.instruction.code)):
                self.segment.jump(node)
        elif name in places:
            self.operands.write_scalar(places[name], node)
            if name == "MODE":
                self.segment.set_mode(node)
        else:
            raise PseudocodeError(f"{name} cannot be assigned this")

    def _modified(self, name: str, node: Node) -> Node:
        """Apply omod, then clamp, to each float that was written to the result."""
        omod, clamp = self.instruction.modifier("omod"), self.instruction.modifier("clamp")
        if name != "D0" or self.ignores_clamp or not (omod or clamp):
            return node
        floats = {
            u.low: u.view for u in self.uses if u.name == name and u.written and u.view.is_float
        }
        native, mode = self.operators.native, self.float_mode
        for low, type in floats.items():
            value = Value(self.graph.extract(node, low, type.width), type)
            if omod:
                value = native("modifiers.omod", type, type, value, omod, mode)
            if clamp:
                value = native("modifiers.clamp", type, type, value, mode)
            node = self.graph.insert(node, low, value.node)
        return node


def _member(kind: type[Named], name: str) -> Named:
    try:
        return kind(name)
    except ValueError:
        raise PseudocodeError(f"{name} is not one of {', '.join(kind)}") from None


def _plain_bits(node: Node) -> Value:
    return Value(node, BIT if node.width == 1 else integer("b", node.width))


def _scalar(index: int, m: InstructionMachine) -> Value:
    return _plain_bits(m.registers.scalar(index))


def _modifier(name: str, m: InstructionMachine) -> Value:
    return m._unsigned(m.instruction.modifier(name))


def _number(name: str, m: InstructionMachine) -> Value:
    return m._unsigned(m._number(name))


def _memory(space: Space, m: InstructionMachine, is_scalar: bool = False) -> Memory:
    return Memory(m.segment, m.operators, space, is_scalar, not m.ignores_exec)


def _function(name: str, m: InstructionMachine) -> Any:
    return getattr(m, name)


_FUNCTIONS = (
    "modifier present is_inline is_scalar raw holds all_lanes dpp_moves relative ignore_clamp "
    "check_matrix_formats event poll barrier wait_at stop ask approximate move_tile same_registers "
    "overwrites_source"
)
_ATOMIC, _ATOMIC_NO_RESULT = partial(atomic, True), partial(atomic, False)

_READERS: dict[str, Callable[[InstructionMachine], Item]] = {
    **{name: partial(_scalar, index) for name, index in _SCALAR_NAMES.items()},
    **{name: partial(_modifier, modifier) for name, modifier in _MODIFIER_NAMES.items()},
    **{name: partial(_number, operand) for name, operand in _NUMBER_NAMES.items()},
    "VGPR": lambda m: VectorFile(m.segment, m.operators, m.operands.target.vgpr_count),
    "SGPR": lambda m: ScalarFile(m.segment, m.operators, SCC),
    "HW_REGISTERS": lambda m: HardwareRegisters(m.segment, m.operators, SCALAR_COUNT),
    **{f"{space}_memory": partial(_memory, space) for space in (GLOBAL, FLAT, SCRATCH)},
    "ds_memory": partial(_memory, LDS),
    "scalar_memory": partial(_memory, GLOBAL, is_scalar=True),
    **{name: partial(_function, name) for name in _FUNCTIONS.split()},
    "float_mode": lambda m: m.set_float_mode,
    "buffer_memory": lambda m: m.buffer_memory,
    "check_store": lambda _: check_store,
    "atomic": lambda _: _ATOMIC,
    "atomic_update": lambda _: _ATOMIC_NO_RESULT,
    "VCC": InstructionMachine._vcc,
    "EXEC": lambda m: _plain_bits(m.registers.scalar(EXEC, m._mask_words())),
    "NEG": lambda m: m._source_flags("neg", "neg_lo"),
    "ABS": lambda m: m._source_flags("abs", "neg_hi"),
    "PC": lambda m: Value(m.segment.address(m.segment.size), U64),
    "NEXT_PC": lambda m: Value(m.segment.address(m.segment.size + len(m.instruction.code)), U64),
    "MODE": lambda m: m._unsigned(m.segment.mode),
    "FLOAT_MODE": lambda m: m.float_mode,
    "laneId": lambda m: Value(m.graph.lane_id(), U32),
    "WAVE_SIZE": lambda m: m.graph.wave_size,
    "WAVE32": lambda m: int(m.graph.wave_size == 32),
    "WAVE64": lambda m: int(m.graph.wave_size == 64),
}
# These trust their arguments, so they are only for our own definitions.
PRIVATE_NAMES = frozenset(name for name in _READERS if name.islower()) - {"raw"}
