"""The manuals' names for operands, instruction fields and wave state, beside those of ours."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

from wavesim.compiler.lower.machine import PRIVATE_NAMES, InstructionMachine
from wavesim.errors import PseudocodeError
from wavesim.isa.encoding.forms import parse_field
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import Register
from wavesim.numerics.mode import IEEE
from wavesim.pcode.types import U32, Type, integer
from wavesim.pcode.values import External, Item, Value

LANE_MASKS = ("VCC", "D1")

_SOURCES = ("S0", "S1", "S2")
_FIELDS = ("OPSEL", "OPSEL_HI", "NEG", "ABS", "INST", "SDWA_SRC0_SEL")
_STATE = ("WAVE_MODE", "WAVE_STATUS")
_NUMBERS = {"SRC0": "S0", "SRC1": "S1", "SRC2": "S2", "DST": "D0", "VDST": "D0"}
_WHOLE_DWORD = 6  # an SDWA selector


class _Record(External):
    def __init__(self, name: str, members: Mapping[str, Item]) -> None:
        self.name, self.members = name, members

    def member(self, name: str) -> Item:
        if name not in self.members:
            raise PseudocodeError(f"{self.name}.{name} is not modelled")
        return self.members[name]


class ManualMachine:
    """`reads_fields` says whether the pseudocode has looked at the instruction's modifiers."""

    def __init__(self, machine: InstructionMachine, pseudocode: str) -> None:
        self.machine, self.instruction = machine, machine.instruction
        self.graph, self.target = machine.graph, machine.operands.target
        self.is_vector = machine.is_vector
        self.reads_fields = False
        self._mentions = Counter(re.findall(r"\w+", re.sub("//.*", "", pseudocode)))
        # The operand code must not pick a part of a source that the pseudocode picks again.
        selector = "OPSEL" if self.instruction.encoding == "VOP3P" else "SDWA_SRC0_SEL"
        self._picks_parts = selector in pseudocode

    @property
    def writes_high_half(self) -> bool:
        """Whether D0 is that half already, so that the pseudocode must not pick it again."""
        result = self.instruction.operand("vdst")
        return bool(result and isinstance(result.value, Register) and result.value.half)

    def has(self, name: str) -> bool:
        if name in PRIVATE_NAMES:
            return False
        return name in _FIELDS or name in _STATE or self.machine.has(self._ours(name))

    def is_unknown(self, name: str) -> bool:
        """Whether a name that is assigned looks like state that we lack: nothing reads it."""
        return name.isupper() and self._mentions[name] == 1 and not self.has(name)

    def note(self, name: str, view: Type, low: int, written: bool) -> None:
        """The built-in definition says what types the operands have."""

    def read(self, name: str, view: Type | None) -> Item:
        if name in _FIELDS:
            self.reads_fields = True
            return self._field(name)
        if name in _STATE:
            return self._state(name)
        if name == "HW_REGISTERS":
            raise PseudocodeError("the hardware registers are described in prose")
        if name in _NUMBERS and self.is_vector:
            self._require_plain_vgpr(_NUMBERS[name])
        operand = self.machine.named.get(name)
        if name in _SOURCES and operand:
            scalar_half = operand.type == "f16" and not self.is_vector  # an SGPR has no halves
            if scalar_half or self._picks_parts:
                whole = self.machine.operands.raw(operand)
                return Value(whole, integer("b", whole.width))
        return self.machine.read(self._ours(name), view)

    def _ours(self, name: str) -> str:
        """A source that the instruction lacks is its constant, or else its accumulator."""
        named = self.machine.named
        if name in named or name not in (*_SOURCES, "SIMM16", "SIMM64"):
            return name
        return next((other for other in ("SIMM16", "SIMM32", "D0") if other in named), name)

    def _require_plain_vgpr(self, name: str) -> None:
        operand = self.machine.named.get(name)
        register = operand.value if operand else None
        operands = self.machine.operands
        routed = operands.dpp or operands.indices or "src0_sel" in self.instruction.modifiers
        signed = operand and (operand.neg or operand.abs)
        if routed or signed or not isinstance(register, Register) or register.file == "s":
            raise PseudocodeError(f"the pseudocode takes {name} for a plain vector register")

    def _field(self, name: str) -> Item:
        """Fields as they are encoded, whatever LLVM calls them."""
        if name == "SDWA_SRC0_SEL":
            return self._number(self.instruction.modifiers.get("src0_sel", _WHOLE_DWORD))
        formats = load_tables(self.target, self.graph.wave_size).formats
        layout = formats.get(self.instruction.encoding)
        word = int.from_bytes(self.instruction.code, "little")
        pairs = (pair.split("=") for pair in (layout.fields.split() if layout else ()))
        fields = {field.upper(): parse_field(bits).get(word) for field, bits in pairs}
        fields.setdefault("ABS", fields.get("NEG_HI", 0))
        fields["OPSEL_HI"] = fields.get("OPSEL_HI", 0) | fields.get("OPSEL_HI2", 0) << 2
        if name == "INST":
            return _Record(name, {field: self._number(value) for field, value in fields.items()})
        return self._number(fields.get(name, 0))

    def _state(self, name: str) -> _Record:
        if name == "WAVE_MODE":
            return _Record(name, {"IEEE": int(bool(self.machine.float_mode & IEEE))})
        return _Record(name, {"COND_DBG_SYS": 0, "COND_DBG_USER": 0})  # no debugger is attached

    def _number(self, number: int) -> Value:
        return Value(self.graph.const(number, 32), U32)
