"""What `progress=` means, wherever it is taken."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import TypeAlias, TypeVar

from wavesim.errors import UsageTypeError, WavesimError

Reporter: TypeAlias = Callable[[int, int], object]
Progress: TypeAlias = Reporter | bool | None
T = TypeVar("T")

_QUIET_SECONDS = 1.0


def check_progress(progress: object, error: type[WavesimError] = UsageTypeError) -> None:
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise error(
            f"progress must be True, False, None or a function of (done, total), not {progress!r}"
        )


@contextmanager
def reporting(progress: Progress, label: str) -> Iterator[Reporter]:
    """The caller's function, or one that draws a bar on the standard error.

    True always draws it, False never, and None for long work in a terminal or a notebook.
    """
    if callable(progress):
        yield progress
    elif progress or (progress is None and _watched()):
        with ExitStack() as stack:
            yield _bar(stack, label, requested=bool(progress))
    else:
        yield lambda done, total: None


def counted(items: Sequence[T], report: Reporter) -> Iterator[T]:
    """The items, each reported as done when the next is asked for."""
    for done, item in enumerate(items, 1):
        yield item
        report(done, len(items))


def _watched() -> bool:
    if "ipykernel" in sys.modules and find_spec("ipywidgets"):  # rich draws with a widget there
        return True
    return sys.stderr is not None and not sys.stderr.closed and sys.stderr.isatty()


def _bar(stack: ExitStack, label: str, *, requested: bool) -> Reporter:
    """One that nobody asked for comes late, and goes when the work is done."""
    start, update = time.monotonic() + (0 if requested else _QUIET_SECONDS), None

    def report(done: int, total: int) -> None:
        nonlocal update
        if update is None and time.monotonic() >= start:
            update = _open_bar(stack, label, transient=not requested)
        if update is not None:
            update(done, total)

    return report


def _open_bar(stack: ExitStack, label: str, *, transient: bool) -> Reporter:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bar

    # The caller's own output, from other threads too, stays where it was going.
    console = Console(stderr=True)
    bar = Bar(console=console, transient=transient, redirect_stdout=False, redirect_stderr=False)
    task = stack.enter_context(bar).add_task(escape(label))
    return lambda done, total: bar.update(task, completed=done, total=total)
