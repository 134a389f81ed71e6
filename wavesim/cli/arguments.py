"""A kernel's arguments, as `wavesim run` takes them."""

from __future__ import annotations

import io
import math
import re
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavesim import limits
from wavesim.errors import UsageError
from wavesim.runtime.launch.arguments import Local, pack_number
from wavesim.runtime.launch.types import SCALARS
from wavesim.support.files import read_file

FORMS = """\
arguments, in the kernel's order:
  x.npy             a buffer with the file's contents; the file is not changed
  zeros:f32:64x64   a buffer of zeros
  f32:-2.5 u8:0xff  a scalar: i8 to i64, u8 to u64, f16, f32, f64 or bool
  2.5 1000          a scalar, where the kernel names its type
  value:p.npy       the file's bytes by value, for a struct or a vector
  local:1024        bytes of local memory
  null              a null pointer
"""


def parse_sizes(text: str) -> tuple[int, ...]:
    """`16x16` or `16,16`. Anything else is a ValueError."""
    if not re.fullmatch(r"\d{1,20}([x,]\d{1,20})*", text):
        raise ValueError(text)
    return tuple(map(int, re.split("[x,]", text)))


def parse_argument(text: str) -> object:
    form, _, rest = text.partition(":")
    if form == "value":
        return np.void(_from_npy(rest).tobytes())
    if text.lower().endswith(".npy"):
        return _from_npy(text)
    try:
        if form == "zeros":
            name, _, shape = rest.partition(":")
            return np.zeros(parse_sizes(shape), SCALARS[name])
        if form == "local":
            return Local(int(rest))
        if rest:
            return _scalar(rest, SCALARS[form])
        return None if text == "null" else _number(text)
    except UsageError as error:
        raise UsageError(f"argument {text!r}: {error.message}", hint=error.hint) from None
    except (KeyError, ValueError):
        hint = "write x.npy, zeros:f32:64, f32:2.5, 2.5, value:p.npy, local:1024 or null"
        raise UsageError(f"cannot read argument {text!r}", hint=hint) from None


def _scalar(text: str, dtype: np.dtype[Any]) -> object:
    value: float
    if dtype.kind == "f":
        if "0x" in text.lower():
            raise UsageError("hex could mean the value or the bits", hint="write it in decimal")
        value = _float(text)  # even of "-0", which as an integer has no sign
    elif dtype.kind == "b" and text.lower() in ("true", "false"):
        value = text.lower() == "true"
    elif not isinstance(value := _number(text), int):
        raise UsageError(f"{dtype} needs a whole number")
    return np.frombuffer(pack_number(value, dtype), dtype)[0]


def _number(text: str) -> int | float:
    if re.fullmatch(r"[+-]?0\d+", text):
        raise UsageError("a leading zero could mean octal", hint="leave it out")
    try:
        return int(text, 0)
    except ValueError:
        return _float(text)


def _float(text: str) -> float:
    value = float(text)
    if math.isinf(value) and "inf" not in text.lower():
        raise UsageError("the value is outside the range of any float")
    return value


def _from_npy(name: str) -> NDArray[Any]:
    file = io.BytesIO(read_file(name, limits.FILE_BYTES))
    try:
        with warnings.catch_warnings(action="ignore"):
            array = np.lib.format.read_array(file, allow_pickle=False)
    except Exception as cause:  # NumPy lets the errors of its header's parser through
        raise UsageError(f"cannot read {name} as a .npy file of numbers: {cause}") from None
    if array.dtype.kind in "SU":
        raise UsageError(f"{name} holds text, not numbers")
    return array.astype(array.dtype.newbyteorder("<"), order="C")
