"""Users' text, made safe to show."""

from __future__ import annotations

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """With the characters that terminals obey, and that XML forbids, written as escapes."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def without_math(text: str) -> str:
    """Matplotlib would read what stands between dollars as mathematics."""
    return printable(text).replace("$", r"\$")
