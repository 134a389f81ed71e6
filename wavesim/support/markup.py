"""HTML built as a tree, so that users' text can only ever be text."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """With the characters that terminals obey, and that XML forbids, written as escapes."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def without_math(text: str) -> str:
    """Matplotlib would read what stands between dollars as mathematics."""
    return printable(text).replace("$", r"\$")


def tag(name: str, /, *children: Element | str, **attributes: str) -> Element:
    element = Element(name, {k.rstrip("_"): printable(v) for k, v in attributes.items()})
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        else:
            element.text = (element.text or "") + printable(child)
    return element
