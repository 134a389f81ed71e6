"""The macros, repeats and includes that are being expanded, held to the limits on expansion.

To reach a limit takes as long as to assemble the largest program that is allowed. So a text is
refused as soon as what it has expanded so far shows where it is heading.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise

from wavesim import limits
from wavesim.asm.source import Line
from wavesim.errors import AssemblyError

REPEATS = (".rept", ".rep", ".irp", ".irpc")

# In shares of a limit, summed over the three, so that a text within them all uses at most 3.
_FORECAST_EVERY = 1 / 128
_TOO_LITTLE = 1 / 512  # for a frame to say anything about what follows it
_TOO_MUCH = 4
_LARGE, _FAR_TOO_MUCH = 1 / 64, 64  # has run and is forecast, where a symbol may yet end it
_LOOK_AHEAD = 16  # lines; few, so that one large call is not the pattern for many small ones


@dataclass
class Body:
    lines: list[Line]

    @cached_property
    def characters(self) -> int:
        return sum(len(line.text) for line in self.lines)

    @cached_property
    def is_uneven(self) -> bool:
        """Whether a pass can end the repeat, or has text put in that the next one has not."""
        return any("\\" in line.text or ".exitm" in line.text.lower() for line in self.lines)

    def calls_after(self, line: Line, macros: Container[str]) -> int:
        """How many calls of these macros closely follow a line, in its own block."""
        start = bisect_right(self.lines, line.number or 0, key=lambda each: each.number or 0)
        calls = depth = 0
        for word in map(_first_word, self.lines[start : start + _LOOK_AHEAD]):
            if depth == 0 and word.startswith((".end", ".else")):
                break
            depth += word.startswith((".if", ".macro", *REPEATS)) - word.startswith(".end")
            calls += depth == 0 and word in macros
        return calls


@dataclass
class Condition:
    line: Line
    active: bool
    decided: bool  # a branch was taken, or the whole block is skipped
    varies: bool  # it or one around it reads a symbol, so it may come out otherwise next time
    in_else: bool = False


@dataclass
class Frame:
    body: Body
    lines: Iterator[Line]
    opener: Line | None = None  # None for the text itself
    passes: int = 1
    begun: int = 1
    conditions: list[Condition] = field(default_factory=list)
    used_before: float = 0.0
    used_inside: float = 0.0  # what had been used once the frame's own lines were counted
    chances_before: int = 0

    @property
    def varies(self) -> bool:
        return bool(self.conditions) and self.conditions[-1].varies


class Nesting:
    """A stack of frames. Each is counted against the limits, all passes at once, as it opens."""

    def __init__(self, lines: list[Line], assembled_bytes: Callable[[], int]) -> None:
        self._assembled_bytes = assembled_bytes
        self.frames = [Frame(Body(lines), iter(lines))]
        self.lines = self.characters = self.calls = 0
        self.choices = 0  # conditions that vary
        self._chances = 0  # frames that were opened under a condition that varies
        self._next_forecast = _FORECAST_EVERY
        self.has_refused = False

    def charge(self, line: Line, lines: int = 0, characters: int = 0, calls: int = 0) -> None:
        self.lines += lines
        self.characters += characters
        self.calls += calls
        if (
            self.lines > limits.EXPANDED_LINES
            or self.characters > limits.EXPANDED_CHARACTERS
            or self.calls > limits.MACRO_CALLS
        ):
            raise self._refusal(line, "passes", self._counts())

    def push(self, line: Line, body: Body, copies: Iterable[Iterable[Line]], passes: int) -> None:
        """Open a frame that gives the lines of `passes` copies of a body."""
        if len(self.frames) > limits.MACRO_DEPTH:
            raise line.error(f"macros, repeats and includes nest at most {limits.MACRO_DEPTH} deep")
        if not (body.lines and passes):
            return
        self._chances += self.frames[-1].varies
        frame = Frame(body, chain.from_iterable(copies), line, passes, chances_before=self._chances)
        if passes > 1:
            frame.lines = self._watched(frame, line, copies)
        frame.used_before = self._used()
        self.charge(line, passes * len(body.lines), passes * body.characters)
        frame.used_inside = self._used()
        self.frames.append(frame)
        if frame.used_inside >= self._next_forecast:
            self._next_forecast = frame.used_inside + _FORECAST_EVERY
            if self._is_hopeless():
                raise self._refusal(self.frames[1].opener or line, "would pass", self._counts())

    def _watched(
        self, frame: Frame, line: Line, copies: Iterable[Iterable[Line]]
    ) -> Iterator[Line]:
        """The lines of a repeat. If two passes cost just the same, the others are taken to."""
        starts, choices = [], self.choices
        for frame.begun, copy in enumerate(copies, 1):
            if frame.begun <= 3:
                starts.append(self._counts())
            if frame.begun == 3 and self._is_steady(frame):
                ends = [
                    first + (second - first) * frame.passes * (third - second == second - first)
                    for first, second, third in zip(*starts, strict=True)
                ]
                if self.choices > choices:  # skipped lines count, but make no bytes
                    ends[-1] = 0
                if any(end > limit for end, limit in zip(ends, _limits().values(), strict=True)):
                    raise self._refusal(line, "would pass", ends)
            yield from copy

    def _counts(self) -> list[int]:
        """In the order of `_limits`."""
        return [self.lines, self.characters, self.calls, self._assembled_bytes()]

    def _is_steady(self, frame: Frame) -> bool:
        """Whether nothing has shown that later passes or calls may expand to less."""
        is_uneven = frame.passes > 1 and frame.body.is_uneven
        return frame.chances_before == self._chances and not is_uneven

    def _used(self) -> float:
        return (
            self.lines / limits.EXPANDED_LINES
            + self.characters / limits.EXPANDED_CHARACTERS
            + self.calls / limits.MACRO_CALLS
        )

    def _is_hopeless(self) -> bool:
        """Forecast from the inside out, as if passes and like calls cost what earlier ones did."""
        used, not_run, to_come, is_steady = self._used(), 0.0, 0.0, True
        openers = Counter(_first_word(frame.opener) for frame in self.frames if frame.opener)
        recursive = {word for word, count in openers.items() if count > 1}
        for frame, parent in pairwise(reversed(self.frames)):
            assert frame.opener is not None
            passes_left, word = frame.passes - frame.begun, _first_word(frame.opener)
            not_run += (frame.used_inside - frame.used_before) * passes_left / frame.passes
            is_steady &= self._is_steady(frame)
            if used - frame.used_before < _TOO_LITTLE:
                continue
            to_come += (used - frame.used_inside + to_come) * passes_left / frame.begun
            alike = recursive if word in recursive else {word}
            calls = parent.body.calls_after(frame.opener, alike - {".include"})
            to_come += (used - frame.used_before + to_come) * calls
            if is_steady and to_come > _TOO_MUCH:
                return True
        return used - not_run > _LARGE and to_come > _FAR_TOO_MUCH

    def _refusal(self, line: Line, verb: str, counts: list[int]) -> AssemblyError:
        """Names the limit that the counts are nearest to, or furthest past."""
        self.has_refused = True
        pairs = zip(counts, _limits().items(), strict=True)
        _, limit, unit = max((count / limit, limit, unit) for count, (unit, limit) in pairs)
        return line.error(
            f"expansion {verb} the limit of {limit} {unit}",
            hint="check the counts of repeats, and what ends each recursion",
        )


def _first_word(line: Line) -> str:
    return "".join(line.text[:200].lower().split(maxsplit=1)[:1])


def _limits() -> dict[str, int]:
    return {
        "lines": limits.EXPANDED_LINES,
        "characters": limits.EXPANDED_CHARACTERS,
        "macro calls": limits.MACRO_CALLS,
        "bytes": limits.ASSEMBLED_BYTES,
    }
