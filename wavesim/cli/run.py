"""`wavesim run`: one launch, with buffers from and to .npy files."""

from __future__ import annotations

import argparse
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavesim import limits
from wavesim.cli.arguments import FORMS, parse_argument, parse_sizes
from wavesim.cli.flags import check_outputs, noting_old_files
from wavesim.cli.programs import add_program_options, load_program, only_kernel
from wavesim.errors import ExecutionError, UsageError, WavesimError
from wavesim.runtime.launch.kernel import Kernel
from wavesim.runtime.result import Run
from wavesim.support.files import write_files


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"{FORMS}\nWithout --output, the buffers that changed are printed."
    add_program_options(parser)
    parser.add_argument("args", nargs="*", metavar="ARGUMENT", help="see below")
    add = parser.add_argument
    add("--grid", type=_sizes, default=(1,), help="workgroups, as 8 or 8x4 (default: 1)")
    add("--block", type=_sizes, required=True, help="work-items of each, as 256 or 16x16")
    add("--cluster", type=_sizes, help="workgroups of each cluster, as 4 or 2x2 (gfx1250)")
    add(
        "-o",
        "--output",
        type=_destination,
        action="append",
        default=[],
        metavar="N=FILE",
        help="write argument N (from 0) to a .npy file afterwards; may be repeated",
    )
    add("--shared-memory", type=int, metavar="BYTES", help="dynamic LDS")
    add("--stack-size", type=int, metavar="BYTES", help="dynamic stack for each work-item")
    add(
        "--max-steps",
        type=int,
        default=limits.DEFAULT_MAX_STEPS,
        metavar="N",
        help="instructions for each wave; 0 for no limit",
    )
    add("--trace", metavar="FILE", help="write a page that steps through a wave")
    add("--trace-wave", type=int, metavar="N", help="its number (default: 0, or one that fails)")
    add("--profile", action="store_true", help="print each instruction's counts, the worst first")
    add(
        "--check",
        nargs="?",
        const="all",
        metavar="NAMES",
        help="look for bugs: all by default, or some of waits,hazards,races,uninitialised,bounds",
    )


def run(options: argparse.Namespace) -> None:
    if options.trace is None and options.trace_wave is not None:
        raise UsageError("--trace-wave needs --trace FILE")
    outputs = [*(name for _, name in options.output), *filter(None, [options.trace])]
    check_outputs(outputs, spare=[options.file])
    # Only --output may replace an argument's file.
    files_read = [text.removeprefix("value:") for text in options.args]
    check_outputs(filter(None, [options.trace]), spare=filter(os.path.isfile, files_read))
    with noting_old_files(outputs), _removing_old_page(options.trace):
        _launch(options)


def _launch(options: argparse.Namespace) -> None:
    args = [parse_argument(text) for text in options.args]
    buffers = {index: arg for index, arg in enumerate(args) if isinstance(arg, np.ndarray)}
    for index, _ in options.output:
        if index not in buffers:
            raise UsageError(f"--output names argument {index}, which is not a buffer")
    before = {} if options.output else {index: array.tobytes() for index, array in buffers.items()}
    kernel = only_kernel(load_program(options, lines=True), options.kernel)
    launch = partial(
        kernel.launch if options.trace is None else _tracing(kernel),
        options.grid,
        options.block,
        args,
        cluster=options.cluster,
        shared_memory=options.shared_memory,
        stack_size=options.stack_size,
        max_steps=options.max_steps or None,
        check=options.check,
        profile=options.profile,
    )
    result, files = (launch(), {}) if options.trace is None else _traced(launch, options)
    write_files(files | {name: _to_npy(buffers[index]) for index, name in options.output})
    for index, old in before.items():
        if buffers[index].tobytes() != old:
            print(f"argument {index}:\n{np.array2string(buffers[index], floatmode='unique')}")
    if options.profile:
        print(result.profile)
    print(f"{result.instructions:,} wave-instructions")
    if result.approximate:
        print(f"rests on approximate {', '.join(sorted(result.approximate))}")


@contextmanager
def _removing_old_page(name: str | None) -> Iterator[None]:
    """A failure leaves its own page or none. A file that is not a page is not ours to remove."""
    old = os.stat(name) if name and os.path.isfile(name) else None
    try:
        yield
    except BaseException as error:
        from wavesim.notebook.player import is_page

        with suppress(OSError):  # the file stays, and `noting_old_files` says so
            if name and old and os.path.samestat(old, os.stat(name)) and is_page(name):
                os.unlink(os.path.realpath(name))
                error.add_note(f"this run has no page, so the earlier one in {name} was removed")
        raise


def _tracing(kernel: Kernel) -> Callable[..., Run]:
    from wavesim.notebook.culprit import launch_traced

    return partial(launch_traced, kernel)


def _traced(
    launch: Callable[..., Run], options: argparse.Namespace
) -> tuple[Run, dict[str, bytes]]:
    """A launch that fails leaves its page too, since that is when one is wanted most."""
    from wavesim.notebook.player import page

    try:
        result = launch(trace=options.trace_wave)
    except WavesimError as error:
        if traces := getattr(error, "traces", ()):
            write_files({options.trace: page(traces[0], error=str(error)).encode()})
        elif isinstance(error, ExecutionError):
            error.add_note(f"wave {options.trace_wave or 0} never started, so it has no trace")
        raise
    return result, {options.trace: page(result.trace).encode()}


def _sizes(text: str) -> tuple[int, ...]:
    try:
        return parse_sizes(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not sizes such as 64 or 16x16") from None


def _destination(text: str) -> tuple[int, str]:
    if not (match := re.fullmatch(r"(\d{1,9})=(.+)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form 0=out.npy")
    return int(match[1]), match[2]


def _to_npy(array: NDArray[Any]) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()
