"""HTML built as a tree, so that users' text can only ever be text."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from wavesim.support.escapes import printable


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
