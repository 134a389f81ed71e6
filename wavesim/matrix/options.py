"""The options of matrices and strategies, checked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from wavesim import limits
from wavesim.errors import StepLimitExceeded, UsageError, UsageTypeError
from wavesim.isa.coverage import named_targets
from wavesim.isa.targets import Target


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise UsageTypeError(f"{name} must be text, not {value!r}")
    if not value.strip():
        raise UsageError(f"{name} is empty")
    return value


def several(name: str, value: object, *, may_be_empty: bool = False) -> tuple[Any, ...]:
    """A list, or one item that stands for a list of itself."""
    if isinstance(value, str | bytes | Mapping | type) or not isinstance(value, Iterable):
        return (value,)
    # A set has no order of its own, and cells must have one.
    items = tuple(sorted(value, key=repr) if isinstance(value, set | frozenset) else value)
    if not items and not may_be_empty:
        raise UsageError(f"{name} is empty, so there would be nothing to check")
    return items


def targets(archs: object) -> list[Target]:
    return named_targets(several("archs", archs))


@contextmanager
def step_limit() -> Iterator[int]:
    """The `max_steps` of the code under test, which has no option to raise it."""
    try:
        yield limits.MATRIX_STEPS
    except StepLimitExceeded as error:
        error.hint = "look for an endless loop, or split the code: this limit is fixed"
        raise


def settle(record: object, **fields: object) -> None:
    """Replace fields of a frozen dataclass with their checked forms, while it is being made."""
    for name, value in fields.items():
        object.__setattr__(record, name, value)


def title(name: object, source: str) -> str:
    """The name that was given, or else the start of the source, on one line."""
    if name is not None:
        return text("name", name)
    line = "; ".join(" ".join(row.split()) for row in source.splitlines() if row.strip())
    return line if len(line) <= 60 else line[:57] + "..."


def bound_keywords(function: object) -> set[str]:
    """Those that a `partial` has fixed, and that a cell must therefore not replace."""
    return set(function.keywords) if isinstance(function, partial) else set()
