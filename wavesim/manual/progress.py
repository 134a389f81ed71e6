"""A progress bar on the standard error."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


def with_bar(items: Sequence[T], label: str, shown: bool | None = None) -> Iterable[T]:
    """Unless `shown` says otherwise, it appears only on a terminal or in a notebook."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    if shown is None:
        shown = console.is_jupyter or console.is_terminal
    return track(items, label, console=console) if shown else items
