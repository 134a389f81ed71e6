"""The names of a kernel's parameters and the numbers behind them, from DWARF.

Metadata and symbols do not see through typedefs, into structs, or at all with `extern "C"`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wavesim.errors import CodeObjectError
from wavesim.toolchain.loader.dwarf import open_dwarf
from wavesim.toolchain.loader.elf import reading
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


class Declaration(NamedTuple):
    name: str | None
    numbers: Numbers  # the types of those that it holds or points to


def declarations(image: Image) -> dict[str, list[Declaration]]:
    """By function. Debug information that is corrupt, or past a limit, counts as absent."""
    try:
        with reading("debug information"):
            return _functions(open_dwarf(image, _SECTIONS))
    except CodeObjectError:
        return {}


def _functions(dwarf: Any) -> dict[str, list[Declaration]]:
    found = {}
    for entry in (entry for unit in dwarf.iter_CUs() for entry in unit.iter_DIEs()):
        name = entry.attributes.get("DW_AT_linkage_name") or entry.attributes.get("DW_AT_name")
        if entry.tag == "DW_TAG_subprogram" and name:
            parameters = (c for c in entry.iter_children() if c.tag == "DW_TAG_formal_parameter")
            if declared := [_declaration(parameter) for parameter in parameters]:
                found[name.value.decode()] = declared
    return found


def _declaration(parameter: Any) -> Declaration:
    name = parameter.attributes.get("DW_AT_name")
    return Declaration(name and name.value.decode(), _numbers(parameter, follow=True))


def _numbers(entry: Any, follow: bool) -> Numbers:
    """With `follow`, a pointer stands for what it points to."""
    attributes = entry.attributes
    if entry.tag == "DW_TAG_base_type":
        return _base_numbers(attributes)
    if entry.tag in _POINTERS and not follow:
        return (np.dtype(np.uint64),)
    if entry.tag in _RECORDS:
        fields = (child for child in entry.iter_children() if child.tag in _FIELDS)
        stored = (field for field in fields if "DW_AT_declaration" not in field.attributes)
        return tuple(dict.fromkeys(n for field in stored for n in _numbers(field, follow=False)))
    if "DW_AT_type" in attributes:  # a typedef, a qualifier, an array, a field, ...
        inner = entry.get_DIE_from_attribute("DW_AT_type")
        return _numbers(inner, follow and entry.tag not in _POINTERS)
    return ()


def _base_numbers(attributes: Any) -> Numbers:
    encoding, size = attributes["DW_AT_encoding"].value, attributes["DW_AT_byte_size"].value
    if attributes["DW_AT_name"].value == b"__bf16":
        import ml_dtypes

        return (np.dtype(ml_dtypes.bfloat16),)
    if encoding == _COMPLEX:
        return (np.dtype(f"f{size // 2}"),)
    return (np.dtype(f"{_KINDS[encoding]}{min(size, 8)}"),) if encoding in _KINDS else ()
