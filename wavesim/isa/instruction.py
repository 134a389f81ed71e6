"""A decoded instruction: what the decoder, the assembler and the compiler agree on.

The record says what an instruction means, not where its bits sit, so it is alike for every
generation, and for the 32- and 64-bit encodings of one opcode.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

# Scalar registers are numbered as on RDNA3, whatever a generation's own operand codes are.
VCC, TTMP, NULL, M0, EXEC = 106, 108, 124, 125, 126


@dataclass(frozen=True, slots=True)
class Register:
    """`count` registers from `index` up."""

    file: str  # "s" (VCC, TTMP, NULL, M0 and EXEC too), "v" or "a"
    index: int
    count: int = 1
    half: int | None = None  # of a 16-bit operand: 0 for .l, 1 for .h, however that is encoded


@dataclass(frozen=True, slots=True)
class Inline:
    """An inline constant: an int from -16 to 64, or one of the floats. Its bits follow the type."""

    value: int | float


@dataclass(frozen=True, slots=True)
class Literal:
    """The 32 bits that follow the instruction, or if `wide` the 64: all of the operand's."""

    word: int
    wide: bool = False

    @property
    def size(self) -> int:
        return 8 if self.wide else 4


@dataclass(frozen=True, slots=True)
class Special:
    """A source that is no register: scc, vccz, execz, shared_base, private_limit, ..."""

    name: str


@dataclass(frozen=True, slots=True)
class Operand:
    """One operand in assembly order. An operand written `off` has the value None.

    Roles: `vdst` and `sdst` (written); `src0` to `src2` (read, the carry-in and v_cndmask's mask
    being `src2`, and a SOPK register that is only read `src0`); `imm` (the constant of v_fmaak,
    v_fmamk and s_setreg_imm32_b32); `simm16` (the raw unsigned field); and for memory `vaddr`,
    `saddr`, `sbase`, `srsrc`, `soffset`, `vdata` (stored, or DS data 0) and `vdata1`. What a load
    or an atomic returns goes to `vdst` or `sdst`; a buffer or image atomic has only `vdata`,
    and a scalar store or atomic `sdata`. Rarer ones are `src3` and `src4` (a matrix instruction's
    scales, or an export's fourth source), `offset` (s_prefetch's raw field), `ssamp` and `vaddr1`,
    `vaddr2`, ... (an image's sampler and listed addresses), `target` and `attr`. A tensor
    instruction's descriptor groups are `src0` to `src3`, and the LDS address of an asynchronous
    load or store is `vdata`.

    Types say how constants and neg/abs apply: `b16` `b32` `b64` (and wider) for integers and bits,
    `f16` `bf16` `f32` `f64`, `b16x2` `f16x2` `bf16x2` `f32x2`, and `mask` for one bit a lane.
    A matrix addend is an element and a count, such as `f32x8`. A result's type is only its width.
    v_fma_mix's sources are `f16`, as LLVM reads their constants, whatever `op_sel_hi` makes them.
    """

    role: str
    type: str
    value: Register | Inline | Literal | Special | int | None
    neg: bool = False
    abs: bool = False
    sext: bool = False


@dataclass(frozen=True, slots=True)
class Instruction:
    """`modifiers` has LLVM's names and leaves out those that are zero.

    Offsets are signed where the hardware's are. `omod` is the raw field, and `op_sel`,
    `op_sel_hi`, `neg_lo` and `neg_hi` are bit sets with src0 in bit 0. DPP16 always has `dpp_ctrl`
    (raw), beside `row_mask`, `bank_mask`, `bound_ctrl` and `fi`; DPP8 always has `dpp8` (raw).
    SDWA always has `src0_sel`, and `src1_sel` and `dst_sel` where the opcode has them. In VOP3, bit
    3 of `op_sel` is the destination's; bits that pick a half show in `Register.half` as well.
    """

    mnemonic: str  # without _e32, _e64, _dpp or _sdwa
    encoding: str  # RDNA3's name for the format (VOP3SD is VOP3, VOPD3 is VOPD), or TENSOR
    operands: tuple[Operand, ...]
    code: bytes
    modifiers: Mapping[str, int] = field(default_factory=dict, hash=False)
    partner: Instruction | None = None  # the second half of a VOPD pair

    def operand(self, role: str) -> Operand | None:
        return next((operand for operand in self.operands if operand.role == role), None)

    def modifier(self, name: str) -> int:
        return self.modifiers.get(name, 0)

    def __bytes__(self) -> bytes:
        return self.code
