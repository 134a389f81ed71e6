"""An instruction as the tables see it: its kinds, and its registers by what they are for."""

from __future__ import annotations

import re
from collections import defaultdict
from enum import Enum, Flag, auto
from functools import cache, reduce
from operator import or_

from wavesim.compiler.steps import Step
from wavesim.isa import instruction as numbers
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import Instruction, Literal, Operand, Register, Special
from wavesim.isa.registers import HARDWARE_REGISTERS
from wavesim.observers.checks.counters import usage_of
from wavesim.observers.checks.registers import VECTORS, all_operands, register_set

# Sets of registers. Those of s_setreg have bits among the scalar ones.
EVERY = -1
VGPRS = EVERY << VECTORS  # AGPRs too
SGPRS = (1 << numbers.NULL) - 1  # with VCC and the trap temporaries
VCC, M0, EXEC = 3 << numbers.VCC, 1 << numbers.M0, 3 << numbers.EXEC
SCALARS = SGPRS | M0 | EXEC


def hardware(*ids: int) -> int:
    return sum(1 << HARDWARE_REGISTERS + number for number in ids)


class Kind(Flag):
    NONE = 0
    # The unit, from the encoding
    SALU = auto()
    PROGRAM = auto()  # waits, branches and messages
    SMEM = auto()
    VALU = auto()
    DS = auto()
    BUFFER = auto()
    SEGMENT = auto()  # global and scratch
    FLAT = auto()
    TENSOR = auto()
    VMEM = BUFFER | SEGMENT | FLAT
    MEMORY = VMEM | DS
    ANY = SALU | PROGRAM | SMEM | VALU | MEMORY | TENSOR
    # From the name
    TRANS = auto()
    DOT = auto()
    F64 = auto()
    MAYBE_F64 = auto()  # on f64, but LLVM counts it with the ordinary VALU
    FMA_F64 = auto()
    CMPX = auto()
    DIV_FMAS = auto()
    PERMLANE = auto()
    READ_LANE = auto()
    WRITE_LANE = auto()
    V_NOP = auto()
    ACC_READ = auto()
    ACC_WRITE = auto()
    SGEMM = auto()  # MFMA on f32
    DGEMM = auto()  # on f64
    XDL = auto()  # on narrower types
    MFMA = SGEMM | DGEMM | XDL
    WMMA = auto()
    WMMA_F32 = auto()  # it runs on the ordinary VALU
    WMMA_SCALED = auto()  # it issues as two
    SETREG = auto()
    GETREG = auto()
    SET_VSKIP = auto()
    SET_STATE = auto()
    SET_MSBS = auto()
    DENORM_MODE = auto()
    FLOAT_ATOMIC = auto()
    BRANCH = auto()
    CALL = auto()  # or a return
    WAIT = auto()
    ARRIVAL = auto()
    SCALAR_STORE = auto()
    SCALAR_WRITE_BACK = auto()
    END = auto()
    TAKES_M0 = auto()  # as it issues
    # From the operands and modifiers
    DPP = auto()
    PARTIAL = auto()  # it shifts its result into a part of a register
    WIDE_RESULT = auto()  # of eight registers or more
    WIDE_STORE = auto()
    SGPR_OFFSET = auto()
    LITERAL = auto()


class Part(Enum):
    """Which of an instruction's registers."""

    NONE = auto()  # the instruction counts whatever its registers are
    READS = auto()  # with those that no operand names
    WRITES = auto()
    RESULTS = auto()  # those that operands name
    TOUCHES = auto()
    VALUES = auto()  # all that it reads, but for carries, masks and the EXEC that governs it
    MASKS = auto()  # with a bit for each lane
    FLAGS = auto()  # VCC and EXEC, where a source is VCCZ or EXECZ
    SRC0 = auto()
    SRC1 = auto()
    FACTORS = auto()  # of a product, with any indices and scales
    UNSCALED = auto()  # the same without the scales
    ADDEND = auto()
    DATA = auto()  # of a store
    SCRATCH_BASE = auto()  # the SGPRs that share a path with it, where it is a source


_UNITS = {
    **dict.fromkeys(["SOP1", "SOP2", "SOPC", "SOPK"], Kind.SALU),
    **dict.fromkeys(["MUBUF", "MTBUF", "MIMG"], Kind.BUFFER),
    **dict.fromkeys(["GLOBAL", "SCRATCH"], Kind.SEGMENT),
    **{"SOPP": Kind.PROGRAM, "SMEM": Kind.SMEM, "DS": Kind.DS, "FLAT": Kind.FLAT},
    "TENSOR": Kind.TENSOR,
}
_NAMES = {
    Kind.TRANS: r"v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos|tanh)_",
    Kind.DOT: r"v_dot\d",
    Kind.F64: r"v_.*f64",
    Kind.MAYBE_F64: r"v_(cvt|fmac|fma[am]k|wmma|(cmpx?|dual|pk)_\w+)_f64",
    Kind.FMA_F64: r"v_fmac?_f64",
    Kind.CMPX: r"v_cmpx_",
    Kind.DIV_FMAS: r"v_div_fmas_",
    Kind.PERMLANE: r"v_permlane",
    Kind.READ_LANE: r"v_read(first)?lane_",
    Kind.WRITE_LANE: r"v_writelane_",
    Kind.V_NOP: r"v_nop",
    Kind.ACC_READ: r"v_accvgpr_read",
    Kind.ACC_WRITE: r"v_accvgpr_write",
    Kind.SGEMM: r"v_mfma_.*[\d_]f32$",
    Kind.DGEMM: r"v_mfma_f64",
    Kind.XDL: r"v_s?mfmac?_[fi]32_(?!.*[\d_]f32$)|v_mfma_scale_",
    Kind.WMMA: r"v_s?wmmac?_",
    Kind.WMMA_F32: r"v_wmma_.*_f(32|64)$",
    Kind.WMMA_SCALED: r"v_wmma_scale",
    Kind.SETREG: r"s_setreg_",
    Kind.GETREG: r"s_getreg_",
    Kind.SET_VSKIP: r"s_setvskip",
    Kind.SET_STATE: r"s_set(halt|prio)",
    Kind.SET_MSBS: r"s_set_vgpr_msb",
    Kind.DENORM_MODE: r"s_denorm_mode",
    Kind.FLOAT_ATOMIC: r"(buffer|global|flat)_atomic_f",
    Kind.BRANCH: r"s_c?branch",
    Kind.CALL: r"s_((set|swap)_?pc|call)_",
    Kind.WAIT: r"s_wait",
    Kind.ARRIVAL: r"ds_atomic_async_barrier_arrive",
    Kind.SCALAR_STORE: r"s_(buffer_|scratch_)?store_",
    Kind.SCALAR_WRITE_BACK: r"s_dcache_wb",
    Kind.END: r"s_endpgm",
    Kind.TAKES_M0: r"s_sendmsg|s_ttracedata$|s_movrel|ds_gws_|.*_addtid_|.*_(load|store)_lds_",
}
_ACCUMULATES = re.compile(r"v_(dual_|pk_)?(f?mac_|dot\d(c|acc)_|s[mw][fm]mac_)")
_SWAPS = re.compile(r"v_(permlane\d+_)?swap")
_PACKS_BYTES = re.compile(r"v_cvt_(scalef32_)?(sr_)?(pk_)?(fp8|bf8|fp4)_")
_WHOLE_DWORD = 6  # as SDWA's dst_sel
_SPECIALS = {
    "vccz": (Part.FLAGS, VCC),
    "execz": (Part.FLAGS, EXEC),
    "flat_scratch_base_lo": (Part.SCRATCH_BASE, 1 << 102),
    "flat_scratch_base_hi": (Part.SCRATCH_BASE, 1 << 103),
}
_ROLES = {"src0": Part.SRC0, "src1": Part.SRC1, "vdata": Part.DATA}
Sets = tuple[int, int]  # of the registers read, and of those written
_SIDES = {Part.READS: 0, Part.VALUES: 0, Part.WRITES: 1, Part.RESULTS: 1}


@cache
def _kind_by_name(mnemonic: str, encoding: str) -> Kind:
    unit = _UNITS.get(encoding, Kind.VALU)
    return reduce(or_, (kind for kind, name in _NAMES.items() if re.match(name, mnemonic)), unit)


def _is_partial(instruction: Instruction) -> bool:
    mnemonic, op_sel = instruction.mnemonic, instruction.modifier("op_sel")
    if "dst_sel" in instruction.modifiers:
        return instruction.modifier("dst_sel") != _WHOLE_DWORD
    if packs := _PACKS_BYTES.match(mnemonic):
        return packs[4] == "fp4" or bool(op_sel & 0b1100)
    return "_mixhi_" in mnemonic or (instruction.encoding == "VOP3" and bool(op_sel & 0b1000))


def _count(operand: Operand | None) -> int:
    return operand.value.count if operand and isinstance(operand.value, Register) else 0


def _kind(instruction: Instruction) -> Kind:
    modifiers, encoding = instruction.modifiers, instruction.encoding
    found = {
        Kind.DPP: "dpp_ctrl" in modifiers or "dpp8" in modifiers,
        Kind.PARTIAL: _is_partial(instruction),
        # LLVM adds buffer loads into LDS. The manuals do not, and AMD's kernels rely on that.
        Kind.TAKES_M0: "gds" in modifiers or ("lds" in modifiers and encoding != "MUBUF"),
        Kind.WIDE_RESULT: _count(instruction.operand("vdst")) >= 8,
        Kind.WIDE_STORE: _count(instruction.operand("vdata")) > 2 and encoding != "DS",
        Kind.SGPR_OFFSET: _count(instruction.operand("soffset")) > 0,
        Kind.LITERAL: any(isinstance(each.value, Literal) for each in all_operands(instruction)),
    }
    named = _kind_by_name(instruction.mnemonic, encoding)
    return reduce(or_, (kind for kind, holds in found.items() if holds), named)


class Operation:
    def __init__(self, step: Step, named: Sets = (0, 0), selected: Sets = (0, 0)) -> None:
        """Where M0 picks registers, the `selected` ones take the place of the `named`."""
        instruction, target = step.instruction, step.compiler.target
        self.instruction: Instruction = instruction
        self.target, self.mode = target, step.mode
        self.wave_size: int = step.compiler.wave_size
        self.kind, usage = _kind(instruction), usage_of(step)
        self.queues, self.waits = usage.queues, usage.waits
        field = instruction.operand("simm16")
        self.simm16 = field.value if field and isinstance(field.value, int) else 0
        self.wait_states = (self.simm16 & 15) + 1 if instruction.mnemonic == "s_nop" else 1
        self.dependencies = self._dependencies()
        self.parts: dict[Part, int] = defaultdict(int, {Part.NONE: EVERY})
        for half in filter(None, [instruction, instruction.partner]):
            self._add_named(half)
        self._add_unnamed(step)
        parts = self.parts
        for part, side in _SIDES.items():
            parts[part] = parts[part] & ~named[side] | selected[side]
        parts[Part.TOUCHES] = parts[Part.READS] | parts[Part.WRITES]

    def _dependencies(self) -> dict[str, int]:
        """The counts of `s_wait_alu` that it waits for, by names such as `va_vdst`."""
        mnemonic = self.instruction.mnemonic
        if mnemonic not in ("s_wait_alu", "s_waitcnt_depctr", "s_wait_idle"):
            return {}
        word = 0 if mnemonic == "s_wait_idle" else self.simm16
        return {
            name.removeprefix("depctr_"): field.get(word)
            for name, field in load_tables(self.target).counters("depctr").items()
            if field.get(word) != field.get(0xFFFF)
        }

    def _add_named(self, half: Instruction) -> None:
        parts = self.parts
        accumulates, swaps = _ACCUMULATES.match(half.mnemonic), _SWAPS.match(half.mnemonic)
        for operand in half.operands:
            registers, role = register_set(operand, self.target), operand.role
            if isinstance(operand.value, Special) and operand.value.name in _SPECIALS:
                part, behind = _SPECIALS[operand.value.name]
                parts[part] |= behind
            is_result = role in ("vdst", "sdst")
            if is_result or swaps:
                parts[Part.RESULTS] |= registers
            if is_result and not (accumulates or swaps):
                continue
            parts[Part.MASKS if operand.type == "mask" else Part.VALUES] |= registers
            is_addend = is_result if accumulates else role == "src2"
            parts[Part.ADDEND if is_addend else Part.FACTORS] |= registers
            parts[Part.UNSCALED] |= 0 if is_addend or role in ("src3", "src4") else registers
            if role in _ROLES:
                parts[_ROLES[role]] |= registers

    def _add_unnamed(self, step: Step) -> None:
        parts, flow = self.parts, step.rough_flow
        reads = 0 if step.traits.alone else flow.reads.scalars & SCALARS
        writes = flow.scalars_written & SCALARS
        if self.kind & Kind.BUFFER:  # an atomic returns into its data
            writes |= flow.vectors_written << VECTORS
        elif self.kind & Kind.VALU:
            parts[Part.MASKS] |= reads & VCC & ~parts[Part.VALUES]
        elif self.kind & Kind.SETREG:
            writes |= hardware(self.simm16 & 63)
        elif self.kind & Kind.GETREG:
            reads |= hardware(self.simm16 & 63)
        parts[Part.READS] = reads | parts[Part.VALUES] | parts[Part.MASKS]
        parts[Part.WRITES] = writes | parts[Part.RESULTS]
