"""The wait states of CDNA1 to CDNA4.

The figures are those of each manual's "Manually Inserted Wait States" and of its table for matrix
instructions, and LLVM's GCNHazardRecognizer has the same but where a comment says otherwise.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from wavesim.isa.instruction import Register
from wavesim.limits import CACHED_INSTRUCTIONS
from wavesim.observers.checks.hazards.operations import (
    EXEC,
    M0,
    SCALARS,
    VCC,
    VGPRS,
    Kind,
    Operation,
    Part,
    hardware,
)
from wavesim.observers.checks.hazards.rules import (
    Fillers,
    Pending,
    Rule,
    Source,
    Table,
    Use,
    unmarked,
)

MANUAL, LLVM = Source
VALU, MFMA, XDL, SGEMM, DGEMM = Kind.VALU, Kind.MFMA, Kind.XDL, Kind.SGEMM, Kind.DGEMM
WRITES, VALUES, ADDEND, FACTORS = Part.WRITES, Part.VALUES, Part.ADDEND, Part.FACTORS
Count = Callable[[Operation], int]

_MODE, _HARDWARE = hardware(1), hardware(*range(64))
_SKIP_VECTORS = 1 << 28  # in MODE
_LANE = Kind.READ_LANE | Kind.WRITE_LANE
_ACC = Kind.ACC_READ | Kind.ACC_WRITE
_SETS_SCALAR, _SETS_EXEC = Use(VALU, WRITES, SCALARS), Use(VALU, WRITES, EXEC)
_SETS_VECTOR = Use(VALU, WRITES, VGPRS, but=MFMA)
_STORED = Use(Kind.WIDE_STORE, Part.DATA)
_SHAPE = re.compile(r"_(\d+)x\d+x\d+")


def _keeps_vskip(pending: Pending, second: Operation) -> bool:
    return not (pending.first.mode ^ second.mode) & _SKIP_VECTORS


def _same_opcode(pending: Pending, second: Operation) -> bool:
    return pending.first.instruction.mnemonic == second.instruction.mnemonic


# Two rows cannot be broken here: s_rfe is refused, and no SGPR's number reaches VCC.
_COMMON = (
    Rule("s_setreg writes {}, and it is used",
         Use(Kind.SETREG, WRITES, _HARDWARE), Use(Kind.SETREG | Kind.GETREG, Part.TOUCHES), 2,
         MANUAL),
    Rule("s_setvskip writes {}, and it is read",
         Use(Kind.SET_VSKIP), Use(Kind.GETREG, Part.READS, _MODE), 2, MANUAL),
    Rule("s_setreg changes VSKIP, and a vector instruction follows",
         Use(Kind.SETREG, WRITES, _MODE), Use(VALU | Kind.MEMORY), 2, MANUAL, unless=_keeps_vskip),
    Rule("the VALU writes {}, and a source is whether that is zero",
         _SETS_SCALAR, Use(VALU, Part.FLAGS), 5, MANUAL),
    Rule("the VALU writes {}, and it selects a lane",
         _SETS_SCALAR, Use(_LANE, Part.SRC1), 4, MANUAL),
    Rule("the VALU writes {}, and v_div_fmas reads it",
         Use(VALU, WRITES, VCC), Use(Kind.DIV_FMAS), 4, MANUAL),
    # LLVM also counts the EXEC that governs the access.
    Rule("the VALU writes {}, and a vector memory instruction reads it",
         _SETS_SCALAR, Use(Kind.VMEM, VALUES), 5, MANUAL),
    Rule("the SALU writes {}, and an instruction takes it as it issues",
         Use(Kind.SALU, WRITES, M0), Use(Kind.TAKES_M0), 1, MANUAL),
    # LLVM counts every operand. Only the first crosses lanes, and AMD's kernels rely on that.
    Rule("the VALU writes {}, and DPP reads it", _SETS_VECTOR, Use(Kind.DPP, Part.SRC0), 2, MANUAL),
    Rule("the VALU writes {}, and DPP follows", _SETS_EXEC, Use(Kind.DPP), 5, MANUAL),
    Rule("the VALU writes {}, and a matrix instruction follows", _SETS_EXEC, Use(MFMA), 4, MANUAL),
    Rule("the VALU writes {}, and a matrix instruction reads it",
         _SETS_VECTOR._replace(but=MFMA | Kind.ACC_WRITE), Use(MFMA, VALUES), 2, MANUAL),
    Rule("a scalar store may still be only in its cache when the wave ends",
         Use(Kind.SCALAR_STORE), Use(Kind.END), lambda store: 1 - store.instruction.modifier("glc"),
         LLVM, cure=Fillers("s_dcache_wb", Use(Kind.SCALAR_WRITE_BACK))),
)  # fmt: skip

# The manuals count any write. A load comes back too late to matter, and LLVM leaves it alone.
_STORE_TEXT = "a store of over 64 bits reads {}, and the VALU overwrites it"
_OLD_STORE = Rule(_STORE_TEXT, _STORED._replace(but=Kind.SGPR_OFFSET), Use(VALU, WRITES), 1, MANUAL)


@lru_cache(maxsize=CACHED_INSTRUCTIONS)
def passes(mfma: Operation) -> int:
    """How long a matrix instruction takes, in wait states."""
    instruction, generation = mfma.instruction, mfma.target.generation
    shape, result = _SHAPE.search(instruction.mnemonic), instruction.operands[0].value
    assert shape and isinstance(result, Register)
    rows = int(shape[1])
    if mfma.kind & DGEMM:
        return 4 if rows == 4 else 16 if generation == "cdna4" else 8
    if "f8f6f4" in instruction.mnemonic:  # the formats from 2 on have six bits or four
        is_narrow = min(instruction.modifier("cbsz"), instruction.modifier("blgp")) >= 2
        return rows // 4 if is_narrow else rows // 2
    is_one_block = result.count * 64 == rows * rows
    is_doubled = generation in ("cdna3", "cdna4") and mfma.kind & XDL and is_one_block
    return rows // 4 if is_doubled else rows // 2


def _passes_and(more: int, if_two: int | None = None) -> Count:
    return lambda mfma: if_two if if_two is not None and passes(mfma) == 2 else passes(mfma) + more


def _by_shape(small: int, large: int) -> Count:
    """For the two f64 instructions: 4x4x4 and 16x16x4."""
    return lambda mfma: small if passes(mfma) == 4 else large


def _same_registers(pending: Pending, second: Operation) -> bool:
    return pending.first.parts[WRITES] == second.parts[ADDEND]


def _accumulates(pending: Pending, second: Operation) -> bool:
    """The one case in which a result is handed straight on."""
    return _same_registers(pending, second) and passes(pending.first) == passes(second)


def _to_addend(first: Kind, second: Kind, count: int | Count, *, forwards: bool = True) -> Rule:
    return Rule(
        "a matrix instruction writes {}, and another adds to it",
        Use(first, WRITES), Use(second, ADDEND), count, MANUAL,
        unless=_accumulates if forwards else None,
    )  # fmt: skip


def _from_result(first: Kind, count: Count, to_memory: Count | None = None) -> tuple[Rule, ...]:
    result, text = Use(first, WRITES), "a matrix instruction writes {}, and "
    return (
        Rule(text + "another multiplies by it", result, Use(MFMA, FACTORS), count, MANUAL),
        Rule(text + "the VALU reads it", result, Use(VALU, VALUES, but=MFMA), count, MANUAL),
        Rule(text + "the VALU overwrites it", result, Use(VALU, WRITES, but=MFMA), count, MANUAL),
        Rule(text + "a memory instruction reads it",
             result, Use(Kind.MEMORY, VALUES), to_memory or count, MANUAL),
        Rule(text + "a load overwrites it", result, Use(Kind.MEMORY, WRITES), count, LLVM),
    )  # fmt: skip


def _from_addend(first: Kind) -> tuple[Rule, ...]:
    addend, text = Use(first, ADDEND, VGPRS), "a matrix instruction adds to {}, and "
    return (
        Rule(text + "the VALU overwrites it",
             addend, Use(VALU, WRITES, but=MFMA), _passes_and(-1), MANUAL),
        Rule(text + "a load overwrites it",
             addend, Use(Kind.MEMORY, WRITES), _passes_and(-1), LLVM),
    )  # fmt: skip


def _doubles(to_addend: int, to_valu: int) -> tuple[Rule, ...]:
    """The figures are those of 16x16x4. LLVM lets CDNA4's VALU overwrite the result after 11."""
    return (
        *_from_result(DGEMM, _by_shape(6, to_valu), _by_shape(9, 18)),
        Rule("a matrix instruction writes {}, and another adds to it",
             Use(DGEMM, WRITES), Use(DGEMM, ADDEND), _by_shape(4, to_addend), MANUAL,
             unless=lambda pending, second: _accumulates(pending, second) and passes(second) > 4),
        Rule("an f64 matrix instruction is followed by an f64 FMA",
             Use(DGEMM), Use(Kind.FMA_F64), 2, LLVM),
    )  # fmt: skip


_ACC_WRITTEN = Use(Kind.ACC_WRITE, WRITES)
_ACC_TEXT = "v_accvgpr_write writes {}, and "
CDNA1 = Table((
    *_COMMON,
    _OLD_STORE,
    _to_addend(MFMA, MFMA, 2),
    Rule("a matrix instruction writes {}, and another multiplies by it",
         Use(MFMA, WRITES), Use(MFMA, FACTORS), 4, MANUAL),
    Rule("a matrix instruction writes {}, and v_accvgpr_read reads it",
         Use(MFMA, WRITES), Use(Kind.ACC_READ, VALUES), _passes_and(2), MANUAL),
    Rule("a matrix instruction writes {}, and v_accvgpr_write overwrites it",
         Use(MFMA, WRITES), _ACC_WRITTEN, _passes_and(-1), MANUAL),
    Rule("a matrix instruction adds to {}, and v_accvgpr_write overwrites it",
         Use(MFMA, ADDEND), _ACC_WRITTEN, _passes_and(-3), MANUAL),
    Rule("the VALU writes {}, and v_accvgpr_write reads it",
         _SETS_VECTOR, Use(Kind.ACC_WRITE, VALUES), 2, MANUAL),
    Rule("the VALU writes {}, and v_accvgpr_write follows",
         _SETS_EXEC, Use(Kind.ACC_WRITE), 4, MANUAL),
    Rule(_ACC_TEXT + "a matrix instruction adds to it", _ACC_WRITTEN, Use(MFMA, ADDEND), 1, MANUAL),
    Rule(_ACC_TEXT + "a matrix instruction multiplies by it",
         _ACC_WRITTEN, Use(MFMA, FACTORS), 3, MANUAL),
    Rule(_ACC_TEXT + "v_accvgpr_read reads it",
         _ACC_WRITTEN, Use(Kind.ACC_READ, VALUES), 3, MANUAL),
    Rule("v_accvgpr_read writes {}, and a memory instruction reads it",
         Use(Kind.ACC_READ, WRITES), Use(Kind.MEMORY, VALUES), 2, LLVM),
    Rule("the VALU writes {}, and a memory instruction reads it past a move of an AGPR",
         _SETS_VECTOR, Use(Kind.MEMORY, VALUES), 2, LLVM, mark=Use(_ACC), unless=unmarked),
))  # fmt: skip

_DOT = Use(Kind.DOT, WRITES)
_SINCE_CDNA2 = (
    *_COMMON,
    Rule(_ACC_TEXT + "a matrix instruction reads it", _ACC_WRITTEN, Use(MFMA, VALUES), 2, MANUAL),
    Rule("a dot product writes {}, and another multiplies by it",
         _DOT, Use(Kind.DOT, FACTORS), 3, MANUAL),
    # LLVM leaves out a matrix instruction as the second.
    Rule("a dot product writes {}, and another opcode uses it",
         _DOT, Use(VALU | Kind.MEMORY, Part.TOUCHES), 3, MANUAL, unless=_same_opcode),
)  # fmt: skip
CDNA2 = Table((
    *_SINCE_CDNA2,
    _OLD_STORE,
    _to_addend(XDL | SGEMM, XDL | SGEMM, _passes_and(0)),
    _to_addend(XDL | SGEMM, DGEMM, _passes_and(1), forwards=False),
    *_from_result(XDL | SGEMM, _passes_and(3)),
    *_from_addend(XDL | SGEMM),
    *_doubles(9, 11),
    Rule("the VALU writes {}, and a memory instruction reads it past an f64 matrix instruction",
         _SETS_VECTOR, Use(Kind.MEMORY, VALUES), 2, LLVM, mark=Use(DGEMM), unless=unmarked),
))  # fmt: skip

_SINCE_CDNA3 = (
    *_SINCE_CDNA2,
    Rule(_STORE_TEXT, _STORED._replace(but=Kind.SGPR_OFFSET), Use(VALU, WRITES), 2, MANUAL),
    # The manuals exempt this, and so does LLVM 22. Its pull request 197267 measured it on gfx950.
    Rule(_STORE_TEXT, _STORED, Use(VALU, WRITES), 1, LLVM),
    # LLVM also waits before a carry or a mask. The manuals need not, and AMD's kernels do not.
    Rule("the VALU writes {}, and reads it as a value", _SETS_SCALAR, Use(VALU, VALUES), 2, MANUAL),
    Rule("the VALU writes {}, and a single lane is read or written",
         _SETS_EXEC, Use(_LANE), 4, MANUAL),
    Rule("the VALU writes {}, and one of its lanes is read",
         _SETS_VECTOR, Use(Kind.READ_LANE, Part.SRC0), 1, MANUAL),
    Rule("a result is shifted into a part of {}, and the VALU uses it",
         Use(Kind.PARTIAL, WRITES, VGPRS), Use(VALU, Part.TOUCHES), 1, MANUAL),
    Rule("a transcendental writes {}, and another kind of instruction reads it",
         Use(Kind.TRANS, WRITES), Use(VALU, VALUES, but=Kind.TRANS), 1, MANUAL),
    Rule("a matrix instruction of two passes writes {}, and another adds to it",
         Use(XDL | SGEMM, WRITES), Use(MFMA, ADDEND), lambda mfma: 2 * (passes(mfma) == 2), MANUAL),
    _to_addend(SGEMM, SGEMM | DGEMM, _passes_and(0)),
    *_from_result(SGEMM, _passes_and(2)),
    *_from_addend(XDL),
)  # fmt: skip
CDNA3 = Table((
    *_SINCE_CDNA3,
    _to_addend(XDL, XDL, _passes_and(1)),
    _to_addend(XDL, SGEMM | DGEMM, _passes_and(1), forwards=False),  # LLVM 22 lets it forward
    _to_addend(SGEMM, XDL, _passes_and(0)),  # LLVM has none, as on CDNA4
    *_from_result(XDL, _passes_and(3)),
    *_doubles(9, 11),
    _to_addend(DGEMM, SGEMM, _by_shape(4, 9), forwards=False),
))  # fmt: skip
CDNA4 = Table((
    *_SINCE_CDNA3,
    _to_addend(XDL, XDL, _passes_and(2)),
    _to_addend(XDL, SGEMM | DGEMM, _passes_and(2, if_two=3), forwards=False),
    *_from_result(XDL, _passes_and(4, if_two=5)),
    *_doubles(17, 19),
    _to_addend(DGEMM, SGEMM, _by_shape(4, 17), forwards=False),
    Rule("v_cmpx writes {}, and lanes are swapped",
         Use(Kind.CMPX, WRITES, EXEC), Use(Kind.PERMLANE), 4, MANUAL),
    Rule("the VALU writes {}, and its lanes are swapped",
         _SETS_VECTOR, Use(Kind.PERMLANE, VALUES), 2, MANUAL),
))  # fmt: skip
