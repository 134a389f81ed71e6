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
    writes_in_order: bool = True  # its registers too, and not only the counter


class Scheme(NamedTuple):
    queues: dict[str, Queue]
    joins: dict[str, tuple[str, ...]]  # the queues of each kind of operation
    cache_controls: dict[str, str]  # the kind of operation that each counts as


_SEPARATE = {
    **{kind: (kind,) for kind in ("load", "store", "ds", "scalar")},
    "load to lds": ("load",),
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
        "load": Queue("loadcnt", 63, writes_in_order=False),
        "store": Queue("storecnt", 63),
        "ds": Queue("dscnt", 63),
        "scalar": Queue("kmcnt", 31, ordered=False),
        "signal": Queue("kmcnt", 31, ordered=False),
    },
    _SEPARATE | {"signal": ("signal",)},
    {"global_inv": "load", "global_wb": "store", "global_wbinv": "store"},
)
_TRANSFERS = {
    "async load": Queue("asynccnt", 63),
    "async store": Queue("asynccnt", 63),
    "tensor": Queue("tensorcnt", 63),
}
_WITH_TRANSFERS = _EACH_KIND._replace(
    queues=_EACH_KIND.queues | _TRANSFERS,
    joins=_EACH_KIND.joins | {kind: (kind,) for kind in _TRANSFERS},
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
    WaitCounters.WITH_TRANSFERS: _WITH_TRANSFERS,
}

# Where each wait has its counts, as shifts. s_waitcnt's fields are in the encoding tables.
_WAITS = {
    **{f"s_waitcnt_{name}": {name: 0} for name in ("vmcnt", "vscnt", "lgkmcnt")},
    **{f"s_wait_{each.counter}": {each.counter: 0} for each in _WITH_TRANSFERS.queues.values()},
    **{f"s_wait_{name}_dscnt": {name: 8, "dscnt": 0} for name in ("loadcnt", "storecnt")},
}
_VECTOR_MEMORY = frozenset(["GLOBAL", "SCRATCH", "FLAT", "MUBUF", "MTBUF"])
_ANSWERED_LATER = ("s_sendmsg_rtn", "s_get_barrier_state")
_BYPASSES = {"load": ("glc", "sc0", "sc1", "scope"), "store": ("sc0", "sc1", "scope")}


class SumWait(NamedTuple):
    """A wait for the low six bits of a scalar register and a constant together."""

    counter: str
    register: int
    constant: int


class Usage(NamedTuple):
    """Sets of registers have two bits for each: its halves."""

    reads: int
    writes: int
    queues: tuple[str, ...]  # those that it joins; it writes its registers when it leaves them
    waits: dict[str, int]  # how many it lets stay in each queue
    coherent: bool  # a load or store that goes past the caches, as an atomic one does
    kind: str | None = None  # of operation, as `Scheme.joins` names them
    sum_wait: SumWait | None = None  # in place of `waits`
    clears_scalar_cache: bool = False


def _named(step: Step, results: bool) -> int:
    total, target = 0, step.compiler.target
    for operand in all_operands(step.instruction):
        if (operand.role in ("vdst", "sdst")) == results:
            bits, half = halves(register_set(operand, target)), getattr(operand.value, "half", None)
            total |= bits if half is None else (bits & -bits) << half
    return total


def _registers(step: Step) -> tuple[int, int]:
    """Operands count whether or not their values matter. The graph adds those with no operand."""
    instruction, flow = step.instruction, step.rough_flow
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
    if mnemonic == "s_barrier_signal_isfirst":
        return "signal"
    if encoding == "TENSOR":
        return "tensor"
    if "_async_" in mnemonic:  # an arrival at a barrier is in line with the loads
        return "async store" if "_store_" in mnemonic else "async load"
    if encoding == "DS":
        return "ds"
    if encoding not in _VECTOR_MEMORY or "_prefetch_" in mnemonic:
        return None
    if "_load" in mnemonic and ("_lds_" in mnemonic or instruction.modifier("lds")):
        return "load to lds"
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
    source, sum_wait = instruction.operand("src0"), None
    if counts and source and (register := register_set(source, target)):
        ((counter, constant),) = counts.items()
        counts, sum_wait = {}, SumWait(counter, register.bit_length() - 1, constant)
    waits = {
        name: count
        for name, queue in scheme.queues.items()
        if (count := counts.get(queue.counter, queue.depth)) < (queue.depth if queue.ordered else 1)
    }
    if instruction.mnemonic == "s_barrier_wait":  # the answer to a signal comes before the release
        waits["signal"] = 0
    kind = _kind(instruction, scheme, bool(writes))
    bypasses = _BYPASSES["store" if step.traits.has_effects else "load"]
    queues = scheme.joins[kind] if kind else ()
    coherent = any(map(instruction.modifier, bypasses))
    clears = instruction.mnemonic.startswith(("s_dcache_inv", "s_dcache_discard"))
    return Usage(reads, writes, queues, waits, coherent, kind, sum_wait, clears)
