"""The options that several subcommands share, so that each means the same in all."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from wavesim.errors import UsageError
from wavesim.isa.targets import DEFAULT_ARCH
from wavesim.support.files import replaced_by_writing


def add_target(parser: argparse.ArgumentParser, from_input: bool = True) -> None:
    default = f"the input's own, or {DEFAULT_ARCH}" if from_input else DEFAULT_ARCH
    parser.add_argument("--arch", metavar="GFX", help=f"the target (default: {default})")
    parser.add_argument("--wave-size", type=int, choices=(32, 64), help="lanes in a wave")


def add_targets(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--arch",
        action="append",
        metavar="GFX",
        help="a target, or `all` for one of each generation; may be repeated",
    )


def check_outputs(outputs: Iterable[str], *, spare: Iterable[str | os.PathLike[str]] = ()) -> None:
    """Refuses, before the work and not after it, files that cannot or should not be written."""
    inputs, seen = set(map(os.path.realpath, spare)), set()
    for name in outputs:
        path = os.path.realpath(name)
        if path in inputs:
            raise UsageError(f"{name} is an input, so it cannot be an output too")
        if path in seen:
            raise UsageError(f"{name} is named as an output twice")
        seen.add(path)
        replaced_by_writing(name)


@contextmanager
def noting_old_files(outputs: Iterable[str]) -> Iterator[None]:
    """If the work fails, its error names the files that could be taken for its results."""
    before = {name: os.stat(name) for name in outputs if os.path.isfile(name)}
    try:
        yield
    except BaseException as error:
        for name, old in before.items():
            # `write_files` puts a new file in the old one's place.
            if os.path.isfile(name) and os.path.samestat(old, os.stat(name)):
                error.add_note(f"{name} was not written, and holds what it held before")
        raise
