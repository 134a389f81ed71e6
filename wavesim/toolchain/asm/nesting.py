"""The macros, repeats and includes that are being expanded, counted against the limits."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from wavesim import limits
from wavesim.toolchain.asm.source import Line

_EXIT = re.compile(r"\.(?:exitm|end)\b", re.IGNORECASE)


@dataclass
class Body:
    lines: list[Line]

    @cached_property
    def characters(self) -> int:
        return sum(len(line.text) for line in self.lines)

    @cached_property
    def has_escapes(self) -> bool:
        return any("\\" in line.text for line in self.lines)

    @cached_property
    def may_exit(self) -> bool:
        return any(_EXIT.search(line.text) for line in self.lines)


@dataclass(slots=True)
class Condition:
    line: Line
    active: bool
    decided: bool  # a branch was taken, or the whole block is skipped
    in_else: bool = False


@dataclass
class Frame:
    lines: Iterator[Line]
    opener: Line | None = None  # None for the text itself
    conditions: list[Condition] = field(default_factory=list)


class Nesting:
    """A stack of frames, and how much they have added to the text."""

    def __init__(self, lines: list[Line]) -> None:
        self.frames = [Frame(iter(lines))]
        self.lines = self.characters = self.calls = 0
        self.effects = 0  # labels, statements and calls: whatever a later line could tell had run
        self.has_refused = False

    def charge(self, line: Line, lines: int = 0, characters: int = 0, calls: int = 0) -> None:
        self.lines += lines
        self.characters += characters
        self.calls += calls
        if self.lines > limits.EXPANDED_LINES:
            limit = f"{limits.EXPANDED_LINES} lines"
        elif self.characters > limits.EXPANDED_CHARACTERS:
            limit = f"{limits.EXPANDED_CHARACTERS} characters"
        elif self.calls > limits.MACRO_CALLS:
            limit = f"{limits.MACRO_CALLS} macro calls"
        else:
            return
        self.has_refused = True
        hint = "check the counts of repeats, and what ends each recursion"
        raise line.error(f"expansion passes the limit of {limit}", hint=hint)

    def push(
        self,
        line: Line,
        body: Body,
        copies: Iterable[Iterable[Line]],
        passes: int,
        alike: bool = False,
    ) -> None:
        """Open a frame that gives the lines of `passes` copies of a body, which may be `alike`.

        Passes that are sure to run are counted now, and those that may be left as each begins.
        """
        if len(self.frames) > limits.MACRO_DEPTH:
            raise line.error(f"macros, repeats and includes nest at most {limits.MACRO_DEPTH} deep")
        if not (body.lines and passes):
            return
        if body.may_exit:
            copies = self._counted(line, body, copies)
        else:
            self.charge(line, passes * len(body.lines), passes * body.characters)
        frame = Frame(iter(()), line)
        if alike and passes > 1:
            copies = self._until_idle(line, frame, iter(copies), passes)
        frame.lines = chain.from_iterable(copies)
        self.frames.append(frame)

    def _until_idle(
        self, line: Line, frame: Frame, copies: Iterator[Iterable[Line]], passes: int
    ) -> Iterator[Iterable[Line]]:
        """After a pass with no effect, the others can only do the same, and are just counted."""
        for left in reversed(range(passes)):
            effects, lines, characters = self.effects, self.lines, self.characters
            was_open = bool(frame.conditions)
            yield next(copies)
            if self.effects == effects and not (was_open or frame.conditions):
                lines, characters = self.lines - lines, self.characters - characters
                self.charge(line, left * lines, left * characters)
                return

    def _counted(
        self, line: Line, body: Body, copies: Iterable[Iterable[Line]]
    ) -> Iterator[Iterable[Line]]:
        for copy in copies:
            self.charge(line, len(body.lines), body.characters)
            yield copy
