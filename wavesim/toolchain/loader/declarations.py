"""The numbers behind a kernel's parameters, from the DWARF of a build that we made ourselves.

Metadata and symbols do not see through typedefs, into structs, or at all with `extern "C"`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from wavesim.toolchain.loader.dwarf import open_dwarf
from wavesim.toolchain.loader.elf import Elf
from wavesim.toolchain.loader.image import Image

Numbers = tuple[np.dtype[Any], ...]  # empty if nothing is known

_SECTIONS = [
    f".debug_{name}"
    for name in ("info", "abbrev", "str", "line_str", "str_offsets", "addr", "loclists", "rnglists")
]
_KINDS = {2: "u", 4: "f", 5: "i", 6: "i", 7: "u", 8: "u", 16: "u"}  # by DW_ATE_*
_COMPLEX = 3
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
_FIELDS = ("DW_TAG_member", "DW_TAG_inheritance")


def declared_numbers(code_object: bytes) -> dict[str, list[Numbers]]:
    """By function, the types of the numbers that each parameter holds or points to."""
    dwarf = open_dwarf(Image(Elf(memoryview(code_object)), 0), _SECTIONS)
    found = {}
    for entry in (entry for unit in dwarf.iter_CUs() for entry in unit.iter_DIEs()):
        name = entry.attributes.get("DW_AT_linkage_name") or entry.attributes.get("DW_AT_name")
        if entry.tag == "DW_TAG_subprogram" and name:
            parameters = (c for c in entry.iter_children() if c.tag == "DW_TAG_formal_parameter")
            found[name.value.decode()] = [
                tuple(dict.fromkeys(_numbers(parameter, follow=True))) for parameter in parameters
            ]
    return found


def _numbers(entry: Any, follow: bool) -> Iterator[np.dtype[Any]]:
    """With `follow`, a pointer stands for what it points to."""
    attributes = entry.attributes
    if entry.tag == "DW_TAG_base_type":
        encoding, size = attributes["DW_AT_encoding"].value, attributes["DW_AT_byte_size"].value
        if encoding == _COMPLEX:
            yield np.dtype(f"f{size // 2}")
        elif encoding in _KINDS:
            yield np.dtype(f"{_KINDS[encoding]}{min(size, 8)}")
    elif entry.tag in _POINTERS and not follow:
        yield np.dtype(np.uint64)
    elif entry.tag in _RECORDS:
        for field in entry.iter_children():
            if field.tag in _FIELDS and "DW_AT_declaration" not in field.attributes:  # not static
                yield from _numbers(field, follow=False)
    elif "DW_AT_type" in attributes:  # a typedef, a qualifier, an array, a field, ...
        inner = entry.get_DIE_from_attribute("DW_AT_type")
        yield from _numbers(inner, follow and entry.tag not in _POINTERS)
