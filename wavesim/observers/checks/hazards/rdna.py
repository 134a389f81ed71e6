"""The dependencies that RDNA and gfx1250 leave to the program.

Their manuals have few, so most are errata from LLVM. It does not follow those into a call or out
of one, and neither does a rule that ends `_at_a_call`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from wavesim.observers.checks.hazards.operations import (
    EXEC,
    M0,
    SCALARS,
    SGPRS,
    VCC,
    VGPRS,
    Kind,
    Operation,
    Part,
    hardware,
)
from wavesim.observers.checks.hazards.rules import (
    Condition,
    Cure,
    Drain,
    Fillers,
    Pending,
    Priming,
    Rule,
    Source,
    Table,
    Use,
    unmarked,
    wait_text,
)

MANUAL, LLVM = Source
VALU, SALU, MEMORY, WMMA = Kind.VALU, Kind.SALU, Kind.MEMORY, Kind.WMMA
READS, WRITES, VALUES, FACTORS = Part.READS, Part.WRITES, Part.VALUES, Part.FACTORS

_V_NOPS = Fillers("v_nop", Use(VALU))
_MOVES = Fillers("v_mov_b32 v0, v0", Use(VALU, but=Kind.V_NOP))  # a v_nop is dropped too early
_ANY_SALU = Use(SALU, but=Kind.WAIT)
_EVEN_SGPRS = SGPRS // 3


def _at(kind: Kind) -> Condition:
    return lambda pending, operation: operation.kind & kind


_at_a_call = _at(Kind.CALL)

_PERMLANE = Rule(
    "v_cmpx writes {}, and the VALU's next instruction permutes lanes",
    Use(Kind.CMPX, WRITES, EXEC), Use(Kind.PERMLANE), 1, MANUAL, cure=_V_NOPS, until=_at_a_call,
)  # fmt: skip
_DENORM_MODE = Rule(
    "a float atomic is followed by s_denorm_mode",
    Use(Kind.FLOAT_ATOMIC), Use(Kind.DENORM_MODE), 3, LLVM, until=_at(VALU | Kind.WAIT),
)  # fmt: skip
_WMMA = Rule(
    "a matrix instruction writes {}, and the VALU's next instruction multiplies by it",
    Use(WMMA, WRITES), Use(WMMA, FACTORS), 1, MANUAL, cure=_V_NOPS, until=_at_a_call,
)  # fmt: skip


# RDNA1


def _has_read_its_scalars(pending: Pending, operation: Operation) -> bool:
    """LLVM takes a wait for all loads to cover a store too."""
    drained = {queue for queue, count in operation.waits.items() if count == 0}
    is_done = drained.issuperset(pending.first.queues) or drained >= {"load", "ds"}
    return is_done or bool(operation.kind & (VALU | Kind.CALL))


def _has_loaded(pending: Pending, operation: Operation) -> bool:
    return operation.waits.get("scalar") == 0 or bool(operation.kind & Kind.CALL)


def _orders_scalar_writes(pending: Pending, operation: Operation) -> bool:
    return bool(Use(VALU, WRITES, SCALARS).of(operation) or operation.kind & Kind.CALL)


@dataclass(frozen=True)
class _StoreWait(Cure):
    def settles(self, pending: Pending, operation: Operation) -> bool:
        return operation.waits.get("store") == 0

    def text(self, pending: Pending, missing: int) -> str:
        return "s_waitcnt_vscnt null, 0"


def _across_a_branch(text: str, first: Kind, second: Kind) -> Rule:
    return Rule(
        text, Use(first), Use(second), None, LLVM,
        cure=_StoreWait(), mark=Use(Kind.BRANCH), unless=unmarked, until=_at(MEMORY | Kind.CALL),
    )  # fmt: skip


_NOT_FLAT = Kind.BUFFER | Kind.SEGMENT
RDNA1 = Table((
    replace(_PERMLANE, cure=_MOVES),
    _DENORM_MODE,
    Rule("a vector memory instruction reads {}, and a scalar one overwrites it",
         Use(MEMORY, READS, SCALARS), Use(SALU | Kind.SMEM, Part.RESULTS), None, LLVM,
         cure=Drain(("vm_vsrc",)), until=_has_read_its_scalars),
    Rule("a scalar load reads {}, and the VALU overwrites it",
         Use(Kind.SMEM, READS), Use(VALU, WRITES, SCALARS), 1, LLVM,
         cure=Fillers("s_mov_b32 null, 0", _ANY_SALU), until=_has_loaded),
    # LLVM also counts the EXEC that governs an access to memory.
    Rule("the SALU reads {}, and the VALU overwrites it",
         Use(SALU, READS, EXEC), Use(VALU, WRITES), None, LLVM,
         cure=Drain(("sa_sdst",)), until=_orders_scalar_writes),
    _across_a_branch("an LDS access and a branch are followed by a vector memory access",
                     Kind.DS, _NOT_FLAT),
    _across_a_branch("a vector memory access and a branch are followed by an LDS access",
                     _NOT_FLAT, Kind.DS),
))  # fmt: skip

# LLVM has no such hazard here, so the manual is taken at its word: nothing may stand between.
RDNA2 = Table((replace(_PERMLANE, cure=replace(_MOVES, use=Use(Kind.ANY))), _DENORM_MODE))


# RDNA3

_VALU_RESULTS = Drain(("va_vdst",), or_enough=Use(VALU))
_DRAINS_THE_VALU = MEMORY | Kind.CALL  # a memory instruction waits for va_vdst itself


class _PartialForwarding(Rule):
    """Of two sources, the later was written at most 4 VALU instructions ago, and the earlier at
    most 2 before that, with a write of EXEC between."""

    def missing(self, pending: Pending, second: Operation, others: Sequence[Pending]) -> int:
        sources = self.second.of(second)
        latest = min(
            other.age for other in others if other.rule is self and other.registers & sources
        )
        between = pending.age - latest - 1
        return latest <= 4 and pending.marked_at is not None and pending.marked_at <= between <= 2


def _read_as_a_mask(primed: int, operation: Operation) -> tuple[int, int]:
    """In wave64, until it is overwritten."""
    if operation.wave_size == 32 or operation.kind & Kind.CALL:
        return 0, 0
    return primed, primed & ~operation.parts[WRITES] | Use(VALU, Part.MASKS, SGPRS).of(operation)


def _last_read_as_a_mask(primed: int, operation: Operation) -> tuple[int, int]:
    """Before version 22, LLVM let a wait or any other scalar source of the VALU end that."""
    is_other = Use(VALU, READS, SGPRS | M0).of(operation) or operation.kind & Kind.LITERAL
    is_over = (operation.kind & VALU and is_other) or operation.dependencies.get("sa_sdst") == 0
    return _read_as_a_mask(0 if is_over else primed, operation)


def _scalar_results(
    text: str, source: Source, priming: Priming, since_clang: int, drains: Kind = Kind.NONE
) -> list[Rule]:
    """The SALU's rule, and then the VALU's, whose results are safe once the SALU has read one.

    All are safe after one of `drains`.
    """

    def rule(unit: str, first: Use, readers: Kind, counter: str, settled_by: Use) -> Rule:
        return Rule(
            unit + text, first, Use(readers, READS), None, source,
            cure=Drain((counter,)), primed_by=priming, since_clang=since_clang,
            until=lambda pending, operation: operation.kind & drains or settled_by.of(operation),
        )  # fmt: skip

    scalar = SALU | Kind.PROGRAM
    by_salu = Use(SALU, WRITES, SGPRS, but=Kind.CALL)
    return [
        rule("the SALU", by_salu, scalar | VALU, "sa_sdst", Use(Kind.NONE)),
        *(
            rule("the VALU", Use(VALU, WRITES, within), VALU, counter, Use(scalar, READS, within))
            for within, counter in ((SGPRS & ~VCC, "va_sdst"), (VCC, "va_vcc"))
        ),
    ]


_MASK_TEXT = " overwrites {}, which the VALU has read as a mask, and it is read"
_RDNA3 = (
    _PERMLANE,
    _WMMA,
    _PartialForwarding(
        "the VALU writes {} before EXEC changes, and reads it with a result from after",
        Use(VALU, WRITES, VGPRS), Use(VALU, VALUES), lambda first: 8 * (first.wave_size == 64),
        LLVM, cure=_VALU_RESULTS, mark=Use(SALU, WRITES, EXEC), until=_at(_DRAINS_THE_VALU)),
    *_scalar_results(_MASK_TEXT, LLVM, _read_as_a_mask, 22),
    _scalar_results(_MASK_TEXT, LLVM, _last_read_as_a_mask, 0)[0],
)  # fmt: skip
RDNA3 = Table((
    *_RDNA3,
    Rule("a transcendental writes {}, and the VALU reads it too soon",
         Use(Kind.TRANS, WRITES), Use(VALU, VALUES), 6, LLVM,
         cure=_VALU_RESULTS, lifetime=(2, Use(Kind.TRANS)), until=_at(_DRAINS_THE_VALU)),
))  # fmt: skip
RDNA3_5 = Table(_RDNA3)


# RDNA4 and gfx1250


@dataclass(frozen=True)
class _InOrder(Cure):
    """A wait that leaves no more outstanding than have followed the first in order."""

    counter: str
    largest: int  # that a wait can ask for
    pipelines: Callable[[Kind], Kind]  # those with which an operation completes in order

    def is_in_order(self, pending: Pending, operation: Operation) -> bool:
        return bool(self.pipelines(pending.first.kind) & self.pipelines(operation.kind))

    def ticks(self, pending: Pending, operation: Operation) -> int:
        if pending.age >= _DEEPEST or not self.is_in_order(pending, operation):
            return 0
        return 2 if operation.kind & Kind.WMMA_SCALED else 1

    def settles(self, pending: Pending, operation: Operation) -> bool:
        """An access that is complete has read its registers."""
        counts = [operation.waits.get(queue) for queue in pending.first.queues]
        counts.append(operation.dependencies.get(self.counter))
        return any(count is not None and count <= pending.age for count in counts)

    def text(self, pending: Pending, missing: int) -> str:
        return wait_text(pending.first, {self.counter: min(pending.age, self.largest)})

    def need(self, pending: Pending, missing: int) -> int:
        return -pending.age

    def applied(self, pending: Pending, breached: Pending, missing: int) -> Pending | None:
        return pending if pending.age < min(breached.age, self.largest) else None


_DEEPEST = 63  # of all counters
_LONGEST = 64  # VALU instructions, which take twice the cycles of the slowest one
_STATUS, _STATE = hardware(2), hardware(4)


@cache
def _memory_pipelines(kind: Kind) -> Kind:
    return Kind.FLAT if kind & Kind.SEGMENT else kind & MEMORY


@cache
def _valu_pipelines(kind: Kind) -> Kind:
    if kind & Kind.MAYBE_F64:
        return Kind.F64 | VALU
    if kind & (WMMA | Kind.DOT) and not kind & Kind.WMMA_F32:
        return WMMA
    return kind & Kind.TRANS or kind & Kind.F64 or kind & VALU


@cache
def _cdna5_pipelines(kind: Kind) -> Kind:
    """The LLVM of Triton 3.9 relies on this order. Version 22 waits for all."""
    return _valu_pipelines(kind) | (VALU if WMMA | Kind.WIDE_RESULT in kind else Kind.NONE)


def _expert_results(pipelines: Callable[[Kind], Kind]) -> Rule:
    cure = _InOrder("va_vdst", 14, pipelines)

    def is_taken(pending: Pending, operation: Operation) -> bool:
        """Another pipeline reads a result only once it is there."""
        is_read = Use(VALU, VALUES, pending.registers).of(operation)
        return bool(is_read) and not cure.is_in_order(pending, operation)

    return Rule(
        "in expert scheduling mode the VALU writes {}, and a memory instruction uses it",
        Use(VALU, WRITES, VGPRS), Use(MEMORY, Part.TOUCHES), None, LLVM,
        cure=cure, until=is_taken, lifetime=(_LONGEST, Use(VALU)), expert=True,
    )  # fmt: skip


_SOURCES = _InOrder("vm_vsrc", 6, _memory_pipelines)
_GFX12 = (
    _PERMLANE,
    _WMMA,
    Rule("s_sethalt or s_setprio is followed by a read of {}",
         Use(Kind.SET_STATE), Use(Kind.GETREG, READS, _STATUS | _STATE), 1, MANUAL),
    Rule("in expert scheduling mode a memory instruction reads {}, and it is overwritten",
         Use(MEMORY, READS, VGPRS), Use(VALU | MEMORY, WRITES), None, LLVM,
         cure=_SOURCES, unless=_SOURCES.is_in_order, expert=True),
)  # fmt: skip


def _read_by_the_valu(primed: int, operation: Operation) -> tuple[int, int]:
    """Both registers of each pair, for good. LLVM has an option to clear them with ds_nop."""
    read = Use(VALU, READS, SGPRS).of(operation)
    primed |= ((read | read >> 1) & _EVEN_SGPRS) * 3
    return primed, 0 if operation.instruction.mnemonic == "ds_nop" else primed


RDNA4 = Table((
    _expert_results(_valu_pipelines),
    *_GFX12,
    *_scalar_results(" writes {}, of a pair that the VALU has read, and it is read again",
                     MANUAL, _read_by_the_valu, 20, drains=Kind.SMEM | Kind.BUFFER),
))  # fmt: skip

_FOUR_BITS = 4  # as the format of a factor


def _beside(wmma: Operation) -> int:
    """How many VALU instructions can run while a matrix instruction does.

    These are the figures of LLVM after version 22, which has twice as many for some 8-bit floats.
    """
    instruction = wmma.instruction
    mnemonic = instruction.mnemonic
    formats = {instruction.modifier("matrix_a_fmt"), instruction.modifier("matrix_b_fmt")}
    if formats == {_FOUR_BITS} or re.match(r"v_wmma_.*x64_[fb][pf]8", mnemonic):
        return 1
    dense = 8 if mnemonic.endswith("iu8") else 4
    return dense // 2 if mnemonic.startswith("v_swmmac") else dense


def _overlapped(text: str, first: Use, second: Use, count: int | None = None) -> Rule:
    """LLVM 22 lets a transcendental follow a matrix instruction at once. Later ones do not."""
    return Rule(text, first, second, count or _beside, MANUAL, cure=_V_NOPS, until=_at_a_call)


class _Idle(Drain):
    def text(self, pending: Pending, missing: int) -> str:
        return "s_wait_alu 0"


_PRODUCT = Use(WMMA, WRITES, but=Kind.WMMA_F32)
_NOT_WMMA, _NOT_TRANS = Use(VALU, WRITES, but=WMMA), Use(VALU, WRITES, but=Kind.TRANS)
_ARRIVES = Use(Kind.ARRIVAL)
CDNA5 = Table((
    _expert_results(_cdna5_pipelines),
    *_GFX12,
    Rule("a matrix instruction writes {}, and another multiplies by it too soon",
         _PRODUCT, Use(WMMA, FACTORS, but=Kind.WMMA_F32), lambda wmma: _beside(wmma) + 1, MANUAL,
         cure=_V_NOPS, until=_at_a_call),
    _overlapped("a matrix instruction writes {}, and the VALU uses it too soon",
                _PRODUCT, _NOT_WMMA._replace(part=Part.TOUCHES)),
    _overlapped("a matrix instruction multiplies by {}, and the VALU overwrites it too soon",
                _PRODUCT._replace(part=Part.UNSCALED), _NOT_WMMA),
    _overlapped("a transcendental writes {}, and the VALU's next instruction reads it",
                Use(Kind.TRANS, WRITES), _NOT_TRANS._replace(part=VALUES), 1),
    _overlapped("a transcendental reads {}, and the VALU's next instruction overwrites it",
                Use(Kind.TRANS, VALUES), _NOT_TRANS, 1),
    Rule("s_setreg writes {}, and s_set_vgpr_msb follows",
         Use(Kind.SETREG, WRITES, hardware(1)), Use(Kind.SET_MSBS), 1, MANUAL),
    Rule("{} is read while the VALU may still be changing it",
         Use(VALU), Use(Kind.GETREG, READS, _STATUS | _STATE | hardware(17, 18)), None, MANUAL,
         cure=_Idle(("va_vdst", "va_sdst", "va_vcc")), until=_at(VALU)),
    Rule("a memory instruction may not have read its registers before an asynchronous arrival",
         Use(MEMORY), _ARRIVES, None, LLVM, cure=Drain(("vm_vsrc",)), until=_at(MEMORY)),
    Rule("an asynchronous arrival may not have read its register before a memory instruction",
         _ARRIVES, Use(MEMORY), None, LLVM, cure=Drain(("vm_vsrc",))),
    Rule("{} is written, and the base of scratch is read through the same path",
         Use(SALU | VALU, WRITES, 3 << 102), Use(SALU | VALU, Part.SCRATCH_BASE), 8, LLVM,
         cure=Drain(("sa_sdst", "va_sdst"), or_enough=Use(SALU | VALU, WRITES, SGPRS))),
))  # fmt: skip
