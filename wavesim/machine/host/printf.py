"""C's printf, with OpenCL's vectors. A format is a kernel's text, so none may do harm."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from wavesim import limits

_CONVERSION = re.compile(
    rb"%([-+ #0']*+)(\*|\d*+)(?:\.(\*|\d*+))?(?:v(2|3|4|8|16))?(hh|hl|ll|[hljztL]|)"
    rb"([diouxXfFeEgGaAcspn%])"
)
_INTEGER_BYTES = {b"hh": 1, b"h": 2, b"hl": 4, b"": 4}  # the other lengths have 8
_FLOATS = {2: "<e", 4: "<f", 8: "<d"}
_DIGITS = {"d": "d", "i": "d", "u": "d", "o": "o", "x": "x", "X": "X"}
_EXACT_DIGITS = 800  # no double has more

# Gives the bytes of the next argument, told whether it is a string, or None after the last.
Arguments = Callable[[bool], bytes | None]


class Conversion(NamedTuple):
    """A width or a precision of None is `*`, and a negative precision is none at all."""

    text: bytes
    flags: str
    width: int | None
    precision: int | None
    elements: int
    integer_bytes: int
    letter: str


def padded_arguments(data: bytes) -> Arguments:
    """HIP's layout: a number takes 8 bytes, and a string with its NUL a multiple of 8."""
    at = 0

    def take(is_string: bool) -> bytes | None:
        nonlocal at
        start = at
        end = data.find(b"\0", start) if is_string else start
        at = len(data) if end < 0 else end // 8 * 8 + 8
        return data[start:at] or None

    return take


def formatted(template: bytes, arguments: Arguments, room: int) -> bytes:
    """The text, though not all of it once that is longer than `room`."""
    text = bytearray()
    for piece in _pieces(template):
        text += piece if isinstance(piece, bytes) else _converted(piece, arguments)
        if len(text) > room:
            break
    return bytes(text)


@lru_cache(maxsize=64)
def string_arguments(template: bytes) -> frozenset[int]:
    """The positions of the arguments that are strings."""
    strings, position = set(), 0
    for piece in _pieces(template):
        if isinstance(piece, Conversion):
            position += (piece.width, piece.precision).count(None)
            if piece.letter == "s":
                strings.add(position)
            position += 1
    return frozenset(strings)


@lru_cache(maxsize=64)
def _pieces(template: bytes) -> tuple[bytes | Conversion, ...]:
    return tuple(filter(None, _parse(template.partition(b"\0")[0])))


def _parse(template: bytes) -> Iterator[bytes | Conversion]:
    at = 0
    for match in _CONVERSION.finditer(template):
        flags, width, precision, elements, length, letter = match.groups()
        yield template[at : match.start()]
        at = match.end()
        if letter == b"%":
            yield letter
            continue
        yield Conversion(
            text=match[0],
            flags="".join(set(flags.decode())),
            width=_count(width),
            precision=-1 if precision is None else _count(precision),
            elements=int(elements or 1),
            integer_bytes=_INTEGER_BYTES.get(length, 8),
            letter=letter.decode(),
        )
    yield template[at:]


def _count(digits: bytes) -> int | None:
    return None if digits == b"*" else int(digits.lstrip(b"0")[:12] or 0)


def _converted(conversion: Conversion, arguments: Arguments) -> bytes:
    """A conversion that has no argument is shown as it was written."""
    flags, letter, count = conversion.flags, conversion.letter, conversion.elements
    width, precision = (
        _integer(arguments(False) or b"", 4, signed=True) if size is None else size
        for size in (conversion.width, conversion.precision)
    )
    if (data := arguments(letter == "s")) is None:
        return conversion.text
    if letter == "n":
        return b""
    flags += "-" * (width < 0)
    width, precision = (
        min(size, limits.OUTPUT_BYTES // count + 1) for size in (abs(width), precision)
    )
    size = len(data) // (4 if count == 3 else count)
    fields = (
        _field(conversion, data[index * size :][:size], flags, width, precision)
        for index in range(count)
    )
    return b",".join(fields)


def _field(conversion: Conversion, data: bytes, flags: str, width: int, precision: int) -> bytes:
    letter = conversion.letter
    if letter == "c":
        text = data[:1]
    elif letter == "s":
        text = data.partition(b"\0")[0][: None if precision < 0 else precision]
    elif letter == "p":
        address = _integer(data, 8, signed=False)
        text = b"%#x" % address if address else b"(nil)"
    else:
        if letter in _DIGITS:
            value = _integer(data, conversion.integer_bytes, signed=letter in "di")
            prefix, digits = _of_integer(value, letter, flags, precision)
            takes_zeros = precision < 0
        else:
            real = struct.unpack(_FLOATS[len(data)], data)[0] if len(data) in _FLOATS else math.nan
            prefix, digits = _of_float(real, letter, flags, precision)
            takes_zeros = math.isfinite(real)
        if takes_zeros and "0" in flags and "-" not in flags:
            digits = digits.rjust(width - len(prefix), "0")
        text = (prefix + digits).encode()
    return text.ljust(width) if "-" in flags else text.rjust(width)


def _integer(data: bytes, size: int, signed: bool) -> int:
    return int.from_bytes(data[:size], "little", signed=signed)


def _sign(negative: bool, flags: str) -> str:
    return "-" if negative else "+" if "+" in flags else " " if " " in flags else ""


def _of_integer(value: int, letter: str, flags: str, precision: int) -> tuple[str, str]:
    """What goes before any zeros of padding, and what goes after."""
    digits = format(abs(value), _DIGITS[letter]).zfill(precision) if value or precision else ""
    if letter in "di":
        return _sign(value < 0, flags), digits
    if "#" in flags and letter == "o" and not digits.startswith("0"):
        return "", "0" + digits
    return ("0" + letter if "#" in flags and letter in "xX" and value else ""), digits


def _of_float(value: float, letter: str, flags: str, precision: int) -> tuple[str, str]:
    prefix, alternate = _sign(math.copysign(1, value) < 0, flags), "#" * ("#" in flags)
    if not math.isfinite(value):
        digits = str(abs(value))
    elif letter in "aA":
        prefix, digits = prefix + "0x", _hexadecimal(abs(value), precision, bool(alternate))
    else:
        precision = 6 if precision < 0 else precision
        if letter in "gG" and not alternate:
            precision = min(precision, _EXACT_DIGITS)
        digits = f"%{alternate}.*{letter}" % (precision, abs(value))
    return (prefix.upper(), digits.upper()) if letter.isupper() else (prefix, digits)


def _hexadecimal(value: float, precision: int, keeps_point: bool) -> str:
    """As glibc writes it: a denormal starts with 0, and rounding up may leave a 2."""
    field, bits = divmod(struct.unpack("<Q", struct.pack("<d", value))[0], 1 << 52)
    exponent = max(field, 1) - 1023 if value else 0
    bits |= bool(field) << 52
    places = precision if 0 <= precision < 13 else 13
    digits = format(round(bits / 16 ** (13 - places)), "x").zfill(places + 1)
    fraction = digits[1:].rstrip("0") if precision < 0 else digits[1:].ljust(precision, "0")
    return f"{digits[0]}{'.' * bool(fraction or keeps_point)}{fraction}p{exponent:+}"
