"""A second opinion on waits, barriers and caches, which shares no code with the checks.

It replays each wave's path alone, in plain Python, and knows instructions only by the text that
llvm-objdump prints. The emulator supplies just the paths and the addresses.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np

from tests.llvm_tools import run_tool
from wavesim.machine.hooks import Observer

MEMORY_WAIT = re.compile(r"s_waitcnt(_v[ms]cnt|_lgkmcnt)? |s_wait_(load|store|ds|km)cnt")
WRITE_BACK = re.compile(r"buffer_wbl2|global_wb")
INVALIDATION = re.compile(r"buffer_(gl\d_inv|inv|wbinvl1)|global_inv")
WIDE = re.compile(r" sc1|SCOPE_(DEV|SYS)|gl1_inv|wbinvl1")  # it reaches beyond a workgroup
COUNTERS = {
    "gfx9": {"load": "vmcnt", "store": "vmcnt", "ds": "lgkmcnt", "scalar": "lgkmcnt"},
    "gfx10": {"load": "vmcnt", "store": "vscnt", "ds": "lgkmcnt", "scalar": "lgkmcnt"},
    "gfx12": {"load": "loadcnt", "store": "storecnt", "ds": "dscnt", "scalar": "kmcnt"},
}


def listing(path, wave_size):
    """The text of each instruction, by address."""
    lines = run_tool("llvm-objdump-22", "-d", f"--mattr=+wavefrontsize{wave_size}", path).decode()
    return {int(at, 16): text for text, at in re.findall(r"^\t(.*?)\s*// (\w+):", lines, re.M)}


@dataclass(eq=False)
class Touch:
    kind: str
    space: str
    size: int
    starts: list

    def bytes(self):
        return {(self.space, start + i) for start in self.starts for i in range(self.size)}


class Paths(Observer):
    """For each (workgroup, wave), a list of (address, touches), with no touches."""

    def __init__(self, origin):
        self.origin, self.paths, self.waves = origin, defaultdict(list), None

    def before(self, waves, step):
        if waves is not self.waves:
            self.waves = waves
            self.current = [self.paths[waves.batch.identify(slot)] for slot in waves.slots.tolist()]
        step = waves.pc - self.origin, ()
        for path in self.current:
            path.append(step)
        return False


class PathsAndTouches(Paths):
    def access(self, waves, access):
        shape = (waves.size, access.active.wave_size)
        offsets = np.broadcast_to(access.offset, shape)
        for path, row, lanes in zip(
            self.current, offsets, np.broadcast_to(access.active.bits, shape), strict=True
        ):
            places = defaultdict(list)
            for offset in row[lanes].tolist():
                space = access.space
                if space == "flat":
                    space = ["global", "lds", "scratch"][min(offset >> 48, 2)]
                places[space].append(
                    (access.base + offset) % 2 ** (64 if space == "global" else 32)
                )
            places.pop("scratch", None)
            address, touches = path[-1]
            new = (Touch(access.kind, s, access.size, a) for s, a in places.items())
            path[-1] = address, (*touches, *new)


def registers(text):
    found = set()
    for file, one, first, last in re.findall(r"\b([vsa])(?:(\d+)|\[(\d+):(\d+)\])", text):
        found |= {f"{file}{n}" for n in range(int(one or first), int(one or last) + 1)}
    for name in re.findall(r"\bvcc(?:_lo|_hi)?\b", text):
        found |= {"vcc_lo", "vcc_hi"} if name == "vcc" else {name}
    return found


@cache
def parse(text):
    """The kinds of memory operation that it is, the registers that it loads, and all the others."""
    name, _, operands = text.partition(" ")
    first, _, rest = operands.partition(",")
    returns = "atomic" in name and re.search(r" (glc|sc0|th:TH_ATOMIC_RETURN)", text)
    loads = returns or re.search(r"_load|_read|_rtn|permute|swizzle", name)
    if re.match(r"s_(buffer_)?load", name):
        kinds = ("scalar",)
    elif name.startswith("ds_"):
        kinds = ("ds",)
    elif re.match(r"(global|scratch|flat|buffer)_(load|store|atomic)", name):
        kinds = ("load" if loads else "store", *["ds"] * name.startswith("flat"))
    else:
        counted = {"buffer_inv": "load", "global_inv": "load"}
        counted |= {"buffer_wbl2": "store", "global_wb": "store"}
        return ((counted[name],) if name in counted else ()), set(), registers(operands)
    return (
        (kinds, registers(first), registers(rest)) if loads else (kinds, set(), registers(operands))
    )


@cache
def counts(text):
    name, _, operands = text.partition(" ")
    if name == "s_waitcnt":
        return {counter: int(n) for counter, n in re.findall(r"(\w+)\((\d+)\)", operands)}
    value, names = int(operands.split()[-1], 0), re.findall(r"(?<=_)[a-z]+cnt", name)
    return dict(zip(reversed(names), [value & 63, value >> 8], strict=False))


@dataclass(eq=False)
class Operation:
    kinds: tuple
    loaded: set
    touches: list
    issued: int  # after this many barriers
    landed: int  # and complete before any further one than this
    text: str
    invalidated: set  # "device" and "own" since the last atomic, and "group" since a barrier too
    overtaken: bool = False  # by an atomic on global memory
    dirty: bool = False  # in a cache that other workgroups do not see, until it is written back
    flushes: tuple = ()  # the stores that it writes back


class Replay:
    """One wave, with the instructions at the addresses `removed` left out."""

    def __init__(self, path, texts, removed, arch):
        self.cdna, self.arch = arch.startswith("gfx9"), arch
        self.invalidated, self.has_acquired, self._stale = set(), False, {}
        self.counters = COUNTERS[{"gfx9": "gfx9", "gfx12": "gfx12"}.get(arch[:-2], "gfx10")]
        self.operations, self.hazard, self.barriers = [], None, 0
        self.flying = []  # (operation, kind), oldest first
        for address, touches in path:
            if address not in removed:
                self.step(texts[address], touches)

    def step(self, text, touches):
        kinds, loaded, others = parse(text)
        for operation, kind in self.flying:
            in_turn = kinds == operation.kinds == (kind,) and kind != "scalar"
            in_turn &= not (kind == "load" and self.arch.startswith("gfx12"))
            if operation.loaded & (others if in_turn else others | loaded):
                self.hazard = f"{text} does not wait for its load"
        if MEMORY_WAIT.match(text):
            for counter, count in counts(text).items():
                self.wait(counter, count)
        elif re.match(r"s_barrier(_signal|$)", text):
            self.barriers += 1
            self.invalidated = self.invalidated - {"group"}
            for operation, kind in self.flying:
                # On CDNA a workgroup shares one cache, which keeps its global accesses in order.
                if kind == "ds" or not self.cdna:
                    operation.landed = self.barriers
        elif kinds:
            if any((touch.kind, touch.space) == ("atomic", "global") for touch in touches):
                for operation, _ in self.flying:
                    operation.overtaken = True
                for operation in self.operations:
                    operation.overtaken |= operation.dirty
                self.invalidated, self.has_acquired = set(), True
            self.issue(text, kinds, loaded, touches)
        if INVALIDATION.match(text):
            reach = {"group"} if "gl1" not in text else set()
            reach |= {"own"} if reach and self.has_acquired else set()
            self.invalidated = (
                self.invalidated | reach | ({"device"} if WIDE.search(text) else set())
            )

    def issue(self, text, kinds, loaded, touches):
        at = self.barriers
        operation = Operation(kinds, loaded, touches, at, at, text, self.invalidated)
        if self.arch in ("gfx942", "gfx950", "gfx1250") and not WIDE.search(text):
            operation.dirty = any((t.kind, t.space) == ("store", "global") for t in touches)
        elif WRITE_BACK.match(text):
            operation.flushes = [earlier for earlier in self.operations if earlier.dirty]
        self.operations.append(operation)
        self.flying += [(operation, kind) for kind in kinds]

    def wait(self, counter, count):
        """An operation is complete if more than `count` cannot be complete without it."""
        behind, left = defaultdict(int), []
        for operation, kind in reversed(self.flying):
            if self.counters[kind] == counter:
                unordered = kind == "scalar" or (self.cdna and len(operation.kinds) > 1)
                behind["any"] += not unordered
                if count == 0 or (not unordered and behind["any"] > count):
                    for store in operation.flushes:
                        store.dirty = False
                    continue
            left.append((operation, kind))
        self.flying = left[::-1]

    @cached_property
    def stored(self):
        return {place for place in self.bytes(["store"]) if place[0] == "global"}

    def stale(self, group, apart):
        if apart not in self._stale:
            self._stale[apart] = self.bytes(["load"], lambda o: is_stale(o, self, group, apart))
        return self._stale[apart]

    def bytes(self, kinds, chosen=lambda operation: True):
        touches = (t for o in self.operations if chosen(o) for t in o.touches if t.kind in kinds)
        return set().union(*(touch.bytes() for touch in touches))


def conflict(one, other):
    """Whether `other` touches bytes that `one` changes, in an interval that the change reaches."""
    for n in range(one.barriers + 1):
        for changes, rivals in (
            (("store",), ("load", "store", "atomic")),
            (("atomic",), ("load", "store")),
        ):
            changed = one.bytes(changes, lambda o, n=n: o.issued <= n <= o.landed)
            if changed and changed & other.bytes(rivals, lambda o, n=n: o.issued == n):
                return True
    return False


def is_stale(load, reader, group, apart):
    """Whether a load of what another wave has stored can come from a cache."""
    arch, text = reader.arch, load.text
    if WIDE.search(text) or " glc" in text:
        return False
    spans_units = arch.startswith(("gfx10", "gfx11", "gfx120"))
    acquirers = [wave for wave in group if wave.has_acquired and wave is not reader]
    # What the wave learnt from its own atomic, a later barrier does not hide again.
    since = "own" if apart and not acquirers and reader.has_acquired else "group"
    if spans_units and since not in load.invalidated:
        return True
    return apart and not any("device" in x.invalidated for x in [load, *acquirers])


def hazard(paths, texts, removed, arch):
    """Why the launch needs the instructions at `removed`, or None if it does not."""
    waves = {who: Replay(path, texts, removed, arch) for who, path in paths.items()}
    for wave in waves.values():
        if wave.hazard:
            return wave.hazard
    # Without barriers and atomics, no wait can matter to another wave.
    if not any(re.search("s_barrier|atomic", text) for text in texts.values()):
        return None
    groups = defaultdict(list)
    for (workgroup, _), wave in waves.items():
        groups[workgroup].append(wave)
    for (a, one), (b, other) in combinations(waves.items(), 2):
        for first, second, home in (one, other, b[0]), (other, one, a[0]):
            if a[0] == b[0] and conflict(first, second):
                return f"waves {a} and {b} conflict"
            early = first.bytes(["store"], lambda operation: operation.overtaken)
            if (
                a[0] != b[0]
                and early
                and any(s == "global" for s, _ in early & second.bytes(["load"]))
            ):
                return f"one of waves {a} and {b} announces a store that is not complete"
            if first.stored & second.stale(groups[home], apart=a[0] != b[0]):
                return f"one of waves {a} and {b} may read from before the other's store"
    return None
