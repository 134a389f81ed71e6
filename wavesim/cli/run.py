"""`wavesim run`: one launch, with buffers from and to .npy files."""

from __future__ import annotations

import argparse
import io
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavesim import limits
from wavesim.cli.programs import add_program_options, load_program, only_kernel
from wavesim.errors import UsageError, WavesimError
from wavesim.files import read_file, write_files
from wavesim.launch.arguments import SCALARS, Local, pack_number
from wavesim.result import Run

INTERMIXED = True

_FORMS = """\
arguments, in the kernel's order:
  x.npy            a buffer with the file's contents; the file is not changed
  zeros:f32:64x64  a buffer of zeros
  f32:2.5  u8:0xff a scalar: i8 to i64, u8 to u64, f16, f32, f64 or bool
  2.5  1000        a scalar, where the kernel names its type
  value:p.npy      the file's bytes by value, for a struct or a vector
  local:1024       bytes of local memory
  null             a null pointer

Without --save, the buffers that changed are printed.
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _FORMS
    add_program_options(parser)
    parser.add_argument("args", nargs="*", metavar="ARGUMENT", help="see below")
    parser.add_argument("--grid", type=_sizes, default=(1,), help="workgroups, as 8 or 8x4")
    parser.add_argument("--block", type=_sizes, required=True, help="work-items of each, as 16x16")
    parser.add_argument(
        "-o",
        "--save",
        type=_destination,
        action="append",
        default=[],
        metavar="N=FILE",
        help="write argument N (from 0) to a .npy file afterwards",
    )
    parser.add_argument("--shared-memory", type=int, default=0, metavar="BYTES")
    parser.add_argument("--stack-size", type=int, metavar="BYTES")
    parser.add_argument(
        "--max-steps",
        type=int,
        default=limits.DEFAULT_MAX_STEPS,
        metavar="N",
        help="instructions for each wave; 0 for no limit",
    )
    parser.add_argument("--trace", metavar="FILE", help="write a page that steps through a wave")
    parser.add_argument(
        "--trace-wave", type=int, metavar="N", help="its number in the launch (default: 0)"
    )
    parser.add_argument(
        "--check",
        nargs="?",
        const="all",
        metavar="NAMES",
        help="look for bugs: all (the default), or some of waits,races,uninitialised,bounds",
    )


def run(options: argparse.Namespace) -> None:
    args = [_argument(text) for text in options.args]
    buffers = {index: arg for index, arg in enumerate(args) if isinstance(arg, np.ndarray)}
    for index, _ in options.save:
        if index not in buffers:
            raise UsageError(f"--save names argument {index}, which is not a buffer")
    if len({name for _, name in options.save}) < len(options.save):
        raise UsageError("--save names one file twice")
    if options.trace is None and options.trace_wave is not None:
        raise UsageError("--trace-wave needs --trace FILE")
    if any(name == options.trace for _, name in options.save):
        raise UsageError("--trace and --save name one file")
    before = {} if options.save else {index: array.tobytes() for index, array in buffers.items()}
    kernel = only_kernel(load_program(options), options.kernel)
    launch = partial(
        kernel.launch,
        options.grid,
        options.block,
        args,
        shared_memory=options.shared_memory,
        stack_size=options.stack_size,
        max_steps=options.max_steps or None,
        check=options.check,
    )
    result, files = (launch(), {}) if options.trace is None else _traced(launch, options)
    write_files(files | {name: _to_npy(buffers[index]) for index, name in options.save})
    for index, old in before.items():
        if buffers[index].tobytes() != old:
            print(f"argument {index}:\n{np.array2string(buffers[index], floatmode='unique')}")
    print(f"{result.instructions:,} wave-instructions")


def _traced(
    launch: Callable[..., Run], options: argparse.Namespace
) -> tuple[Run, dict[str, bytes]]:
    """A launch that fails leaves its page too, since that is when one is wanted most."""
    from wavesim.notebook.player import page

    try:
        result = launch(trace=options.trace_wave or 0)
    except WavesimError as error:
        for trace in getattr(error, "traces", ()):
            write_files({options.trace: page(trace, error=str(error)).encode()})
        raise
    return result, {options.trace: page(result.trace).encode()}


def _sizes(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d{1,20}([x,]\d{1,20})*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not sizes such as 64 or 16x16")
    return tuple(map(int, re.split("[x,]", text)))


def _destination(text: str) -> tuple[int, str]:
    if not (match := re.fullmatch(r"(\d{1,9})=(.+)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form 0=out.npy")
    return int(match[1]), match[2]


def _argument(text: str) -> object:
    form, _, rest = text.partition(":")
    if form == "value":
        return np.void(_from_npy(rest).tobytes())
    if text.lower().endswith(".npy"):
        return _from_npy(text)
    try:
        if form == "zeros":
            name, _, shape = rest.partition(":")
            return np.zeros(_sizes(shape), SCALARS[name])
        if form == "local":
            return Local(int(rest))
        if rest:
            return np.frombuffer(pack_number(_number(rest), SCALARS[form]), SCALARS[form])[0]
        return None if text == "null" else _number(text)
    except UsageError as error:
        raise UsageError(f"argument {text!r}: {error.message}") from None
    except (KeyError, ValueError, argparse.ArgumentTypeError):
        hint = "write x.npy, zeros:f32:64, f32:2.5, 2.5, value:p.npy, local:1024 or null"
        raise UsageError(f"cannot read argument {text!r}", hint=hint) from None


def _number(text: str) -> int | float:
    try:
        return int(text, 0)
    except ValueError:
        return float(text)


def _from_npy(name: str) -> NDArray[Any]:
    file = io.BytesIO(read_file(name, limits.FILE_BYTES))
    try:
        with warnings.catch_warnings(action="ignore"):
            array = np.lib.format.read_array(file, allow_pickle=False)
    except Exception as cause:  # NumPy lets the errors of its header's parser through
        raise UsageError(f"{name} is not a .npy file of numbers: {cause}") from None
    return array.astype(array.dtype.newbyteorder("<"), order="C")


def _to_npy(array: NDArray[Any]) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()
