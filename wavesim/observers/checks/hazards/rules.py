"""What a row of a table of hazards is made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from wavesim.isa.encoding.tables import load_tables
from wavesim.observers.checks.hazards.operations import EVERY, Kind, Operation, Part


class Source(Enum):
    MANUAL = auto()  # the generation's own
    LLVM = auto()  # GCNHazardRecognizer, AMDGPUWaitSGPRHazards or SIInsertWaitcnts, and no manual


class Use(NamedTuple):
    """Instructions of any of some kinds and none of others, and some of their registers."""

    kind: Kind
    part: Part = Part.NONE
    within: int = EVERY
    but: Kind = Kind.NONE

    def of(self, operation: Operation) -> int:
        registers = operation.parts[self.part] & self.within
        matches = registers and operation.kind & self.kind and not operation.kind & self.but
        return registers if matches else 0


class Pending(NamedTuple):
    """An instruction that is the first of a rule's pair, and that nothing has yet put behind."""

    rule: Rule
    first: Operation
    pc: int
    registers: int
    age: int = 0  # by the rule's clock
    marked_at: int | None = None  # its age when the rule's `mark` first followed it
    outlived: int = 0  # how many of the rule's `lifetime` have followed it

    def if_live(self) -> Pending | None:
        needs = self.rule.needs(self.first)
        return self if self.registers and (needs is None or self.age < needs) else None


Condition = Callable[[Pending, Operation], object]
# From the registers that are primed before an operation, those for it and those after it.
Priming = Callable[[int, Operation], tuple[int, int]]


class Cure:
    """What must stand between the two instructions. Subclasses say what counts as that."""

    def ticks(self, pending: Pending, operation: Operation) -> int:
        """By how much an operation ages what is pending."""
        return 0

    def settles(self, pending: Pending, operation: Operation) -> bool:
        """Whether an operation ends the hazard, at any age."""
        return False

    def text(self, pending: Pending, missing: int) -> str:
        raise NotImplementedError

    def shortfall(self, pending: Pending, missing: int) -> str:
        return ""

    def need(self, pending: Pending, missing: int) -> int:
        """Of two breaches, the cure of the one with the greater need mends both."""
        return 0

    def applied(self, pending: Pending, breached: Pending, missing: int) -> Pending | None:
        """What would be left of something pending after the cure of a breach."""
        return None


class Padding(Cure):
    def need(self, pending: Pending, missing: int) -> int:
        return missing

    def applied(self, pending: Pending, breached: Pending, missing: int) -> Pending | None:
        return pending._replace(age=pending.age + missing).if_live()


@dataclass(frozen=True)
class WaitStates(Padding):
    """Every instruction is one, and `s_nop` up to 16."""

    def ticks(self, pending: Pending, operation: Operation) -> int:
        return operation.wait_states

    def text(self, pending: Pending, missing: int) -> str:
        return " and ".join(f"s_nop {min(left, 16) - 1}" for left in range(missing, 0, -16))

    def shortfall(self, pending: Pending, missing: int) -> str:
        return f" after {pending.age} of {pending.age + missing} wait states"


@dataclass(frozen=True)
class Fillers(Padding):
    """Other instructions of some kind, such as `example`."""

    example: str
    use: Use

    def ticks(self, pending: Pending, operation: Operation) -> int:
        return bool(self.use.of(operation))

    def text(self, pending: Pending, missing: int) -> str:
        return self.example if missing == 1 else f"{missing} x {self.example}"


@dataclass(frozen=True)
class Drain(Cure):
    """A wait until some of `s_wait_alu`'s counters are 0. Enough of `or_enough` also do."""

    counters: tuple[str, ...]
    or_enough: Use | None = None

    def ticks(self, pending: Pending, operation: Operation) -> int:
        return bool(self.or_enough and self.or_enough.of(operation))

    def settles(self, pending: Pending, operation: Operation) -> bool:
        return all(operation.dependencies.get(name) == 0 for name in self.counters)

    def text(self, pending: Pending, missing: int) -> str:
        return wait_text(pending.first, dict.fromkeys(self.counters, 0))


def wait_text(near: Operation, counts: dict[str, int]) -> str:
    name = "s_wait_alu" if load_tables(near.target).forms("s_wait_alu") else "s_waitcnt_depctr"
    return " ".join([name, *(f"depctr_{counter}({count})" for counter, count in counts.items())])


@dataclass(frozen=True, eq=False)
class Rule:
    """The second instruction may not follow the first, on a register that both use, until `count`
    ticks of the cure's clock have passed between them. With no count, only the cure will do.

    `text` is the finding's message, with `{}` for the register.
    """

    text: str
    first: Use
    second: Use
    count: int | Callable[[Operation], int] | None  # it may depend on the first
    source: Source
    _: KW_ONLY
    cure: Cure = WaitStates()
    unless: Condition | None = None  # for a pair that needs nothing
    until: Condition | None = None  # for an operation that ends the hazard, as the cure does
    mark: Use | None = None  # a third instruction that matters if it stands between
    lifetime: tuple[int, Use] | None = None  # so many such instructions end it, with no cure
    primed_by: Priming | None = None  # only for registers that earlier instructions have picked
    expert: bool = False  # only in expert scheduling mode
    since_clang: int = 0  # nearly every kernel from an older one breaks it, and is excused

    def needs(self, first: Operation) -> int | None:
        return self.count(first) if callable(self.count) else self.count

    def missing(self, pending: Pending, second: Operation, others: Sequence[Pending]) -> int:
        """The ticks that are lacking before an operation that uses the pending registers."""
        if self.unless and self.unless(pending, second):
            return 0
        needs = self.needs(pending.first)
        return 1 if needs is None else needs - pending.age

    def advanced(self, pending: Pending, operation: Operation) -> Pending | None:
        """What is left once an operation has run."""
        if self.cure.settles(pending, operation) or (self.until and self.until(pending, operation)):
            return None
        _, first, pc, registers, age, marked_at, outlived = pending
        if self.lifetime and self.lifetime[1].of(operation):
            outlived += 1
            if outlived == self.lifetime[0]:
                return None
        if self.first.part is Part.WRITES and not self.primed_by:  # a later write replaces it
            registers &= ~operation.parts[Part.WRITES]
        if self.mark and marked_at is None and self.mark.of(operation):
            marked_at = age
        age += self.cure.ticks(pending, operation)
        return Pending(self, first, pc, registers, age, marked_at, outlived).if_live()


@dataclass(frozen=True, eq=False)
class Table:
    rules: Sequence[Rule]

    @cache  # noqa: B019
    def for_clang(self, version: int | None) -> Table:
        rules = [rule for rule in self.rules if version is None or version >= rule.since_clang]
        return self if len(rules) == len(self.rules) else Table(rules)


def unmarked(pending: Pending, second: Operation) -> bool:
    return pending.marked_at is None
