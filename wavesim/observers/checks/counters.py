"""Which counters an instruction raises, and which a wait waits for, in each scheme."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from wavesim.compiler.steps import Step
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.features import WaitCounters
from wavesim.isa.instruction import Instruction
from wavesim.isa.targets import Target
from wavesim.limits import CACHED_INSTRUCTIONS
from wavesim.observers.checks.registers import VECTORS, all_operands, halves, register_set


class Queue(NamedTuple):
    """Operations that share a counter. If `ordered`, they complete in the order of their issue."""

    counter: str
    depth: int  # the counter's largest value: a wave stalls rather than pass it
    ordered: bool = True


class Scheme(NamedTuple):
    queues: dict[str, Queue]
    joins: dict[str, tuple[str, ...]]  # the queues of each kind of operation
    cache_controls: dict[str, str]  # the kind of operation that each counts as


_SEPARATE = {
    **{kind: (kind,) for kind in ("load", "store", "ds", "scalar")},
    "flat load": ("load", "ds"),
    "flat store": ("store", "ds"),
}
_STORES_APART = Scheme(
    {
        "load": Queue("vmcnt", 63),
        "store": Queue("vscnt", 63),
        "ds": Queue("lgkmcnt", 63),
        "scalar": Queue("lgkmcnt", 63, ordered=False),
    },
    _SEPARATE,
    {},
)
_EACH_KIND = Scheme(
    {
        "load": Queue("loadcnt", 63),
        "store": Queue("storecnt", 63),
        "ds": Queue("dscnt", 63),
        "scalar": Queue("kmcnt", 31, ordered=False),
    },
    _SEPARATE,
    {"global_inv": "load", "global_wb": "store", "global_wbinv": "store"},
)
_SHARED = Scheme(
    {
        "load": Queue("vmcnt", 63),
        "flat": Queue("vmcnt", 63, ordered=False),
        "ds": Queue("lgkmcnt", 15),
        "scalar": Queue("lgkmcnt", 15, ordered=False),
    },
    _SEPARATE
    | {"store": ("load",)}
    | dict.fromkeys(["flat load", "flat store"], ("flat", "scalar")),
    {"buffer_inv": "load", "buffer_wbl2": "load"},
)
SCHEMES = {
    WaitCounters.SHARED: _SHARED,
    WaitCounters.STORES_APART: _STORES_APART,
    WaitCounters.EACH_KIND: _EACH_KIND,
}

# Where each wait has its counts, as shifts. s_waitcnt's fields are in the encoding tables.
_WAITS = {
    **{f"s_waitcnt_{name}": {name: 0} for name in ("vmcnt", "vscnt", "lgkmcnt")},
    **{f"s_wait_{name}": {name: 0} for name in ("loadcnt", "storecnt", "dscnt", "kmcnt")},
    **{f"s_wait_{name}_dscnt": {name: 8, "dscnt": 0} for name in ("loadcnt", "storecnt")},
}
_VECTOR_MEMORY = frozenset(["GLOBAL", "SCRATCH", "FLAT", "MUBUF", "MTBUF"])
_ANSWERED_LATER = ("s_sendmsg_rtn", "s_get_barrier_state")
_BYPASSES = {"load": ("glc", "sc0", "sc1", "scope"), "store": ("sc0", "sc1", "scope")}


class Usage(NamedTuple):
    """Sets of registers have two bits for each: its halves."""

    reads: int
    writes: int
    queues: tuple[str, ...]  # those that it joins; it writes its registers when it leaves them
    waits: dict[str, int]  # how many it lets stay in each queue
    coherent: bool  # a load or store that goes past the caches, as an atomic one does


def _named(step: Step, results: bool) -> int:
    total, target = 0, step.compiler.target
    for operand in all_operands(step.instruction):
        if (operand.role in ("vdst", "sdst")) == results:
            bits, half = halves(register_set(operand, target)), getattr(operand.value, "half", None)
            total |= bits if half is None else (bits & -bits) << half
    return total


def _registers(step: Step) -> tuple[int, int]:
    """Operands count whether or not their values matter. The graph adds those with no operand."""
    instruction, flow = step.instruction, step.flow
    reads, writes = _named(step, results=False), _named(step, results=True)
    reads |= 0 if step.traits.alone else halves(flow.reads.scalars)
    written = halves(flow.scalars_written | flow.vectors_written << VECTORS)
    if not writes:  # a buffer atomic returns into its data
        return reads, written
    if "d16" in instruction.mnemonic and writes.bit_count() == 2:
        in_part = "format" not in instruction.mnemonic or instruction.mnemonic.endswith("_x")
        if in_part and not step.compiler.target.sram_ecc:
            writes = (writes & -writes) << ("_hi" in instruction.mnemonic)
    return reads, writes | halves(flow.scalars_written)


def _kind(instruction: Instruction, scheme: Scheme, returns: bool) -> str | None:
    mnemonic, encoding = instruction.mnemonic, instruction.encoding
    if encoding == "SMEM" or mnemonic.startswith(_ANSWERED_LATER):
        return "scalar"
    if encoding == "DS":
        return "ds"
    if encoding not in _VECTOR_MEMORY:
        return None
    if not instruction.operands:
        return scheme.cache_controls.get(mnemonic)
    return "flat " * (encoding == "FLAT") + ("load" if returns or "_load" in mnemonic else "store")


def _counts(instruction: Instruction, target: Target, queues: dict[str, Queue]) -> dict[str, int]:
    mnemonic, operand = instruction.mnemonic, instruction.operand("simm16")
    value = operand.value if operand and isinstance(operand.value, int) else 0
    if mnemonic == "s_wait_idle" or (
        mnemonic == "s_waitcnt" and target.wait_counters is WaitCounters.EACH_KIND
    ):
        return {queue.counter: 0 for queue in queues.values()}
    if mnemonic == "s_waitcnt":
        fields = load_tables(target).counters("waitcnt")
        return {name: field.get(value) for name, field in fields.items()}
    return {name: (value >> shift) & 63 for name, shift in _WAITS.get(mnemonic, {}).items()}


@lru_cache(maxsize=CACHED_INSTRUCTIONS)
def usage_of(step: Step) -> Usage:
    instruction, target = step.instruction, step.compiler.target
    scheme, (reads, writes) = SCHEMES[target.wait_counters], _registers(step)
    counts = _counts(instruction, target, scheme.queues)
    waits = {
        name: count
        for name, queue in scheme.queues.items()
        if (count := counts.get(queue.counter, queue.depth)) < (queue.depth if queue.ordered else 1)
    }
    kind = _kind(instruction, scheme, bool(writes))
    bypasses = _BYPASSES["store" if step.traits.has_effects else "load"]
    queues = scheme.joins[kind] if kind else ()
    return Usage(reads, writes, queues, waits, any(map(instruction.modifier, bypasses)))
