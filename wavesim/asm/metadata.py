"""Turns an .amdgpu_metadata block from YAML into the MessagePack that a code object holds."""

from __future__ import annotations

from typing import Any

import msgpack
import yaml

from wavesim import limits
from wavesim.asm.source import Line

# LLVM reads YAML by a schema: these stay text even when they look like a number or a truth value.
_TEXT_KEYS = (".name", ".symbol", ".type_name", ".language", ".vec_type_hint", "amdhsa.printf")
_TRUTHS = {"true": True, "false": False}


def pack_metadata(lines: list[Line]) -> bytes:
    text = "\n".join(line.text.expandtabs() for line in lines)
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        document = _build(list(_events(text, loader, lines)))
    except (yaml.YAMLError, UnicodeError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        line = lines[min(mark.line, len(lines) - 1)] if mark else lines[0]
        raise line.error(f"the metadata is not valid YAML: {problem or 'bad character'}") from None
    if not isinstance(document, dict):
        raise lines[0].error("the metadata must be a mapping, with keys such as amdhsa.kernels")
    return bytes(msgpack.packb(document, unicode_errors="replace"))


def _events(text: str, loader: Any, lines: list[Line]) -> Any:
    """Events rather than a loaded document, so that neither depth nor aliases can blow up."""
    depth = 0
    for event in yaml.parse(text, loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        line = lines[min(getattr(event.start_mark, "line", 0), len(lines) - 1)]
        if depth > limits.ASSEMBLY_EXPRESSION_DEPTH:
            raise line.error("the metadata nests too deeply")
        if isinstance(event, yaml.AliasEvent):
            raise line.error("the metadata cannot use YAML aliases")
        if isinstance(event, yaml.NodeEvent | yaml.CollectionEndEvent):
            yield event


def _build(events: list[Any]) -> Any:
    stream = iter(events)

    def node(event: Any, key: str) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            is_text = (
                event.style or key in _TEXT_KEYS or event.tag in ("!str", "tag:yaml.org,2002:str")
            )
            return event.value if is_text else _scalar(event.value)
        items: list[Any] = []
        is_mapping = isinstance(event, yaml.MappingStartEvent)
        while not isinstance(child := next(stream), yaml.CollectionEndEvent):
            items.append(node(child, str(items[-1]) if is_mapping and len(items) % 2 else key))
        return dict(zip(map(str, items[::2]), items[1::2], strict=True)) if is_mapping else items

    return node(next(stream), "") if events else None


def _scalar(text: str) -> bool | int | str:
    try:
        number = int(text, 0)
    except ValueError:
        return _TRUTHS.get(text.lower(), text)
    return number if -(1 << 63) <= number < 1 << 64 else text
