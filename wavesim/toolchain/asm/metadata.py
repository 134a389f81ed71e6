"""Turns an .amdgpu_metadata block from YAML into the MessagePack that a code object holds."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

import msgpack
import yaml

from wavesim import limits
from wavesim.errors import AssemblyError
from wavesim.toolchain.asm.source import Line

# LLVM reads YAML by a schema: these stay text even when they look like a number or a truth value.
_TEXT_KEYS = (".name", ".symbol", ".type_name", ".language", ".vec_type_hint", "amdhsa.printf")
_TEXT_TAGS = ("!str", "tag:yaml.org,2002:str")
_TRUTHS = {"true": True, "false": False}


def pack_metadata(lines: list[Line]) -> bytes:
    document = _Reader(lines).document()
    if not isinstance(document, dict):
        raise lines[0].error("the metadata must be a mapping, with keys such as amdhsa.kernels")
    return bytes(msgpack.packb(document, unicode_errors="replace"))


class _Reader:
    """Reads YAML's events rather than loading it, so that neither depth nor aliases can blow up."""

    def __init__(self, lines: list[Line]) -> None:
        self.lines = lines
        text = "\n".join(line.text.expandtabs() for line in lines)
        self.events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))

    def document(self) -> object:
        try:
            nodes = (event for event in self.events if isinstance(event, yaml.NodeEvent))
            documents = [self._node(event, "", 1) for event in nodes]
        except (yaml.YAMLError, UnicodeError) as error:
            problem = getattr(error, "problem", None) or "bad character"
            raise self._error(
                f"is not valid YAML: {problem}", getattr(error, "problem_mark", None)
            ) from None
        return documents[0] if documents else None

    def _node(self, event: Any, key: str, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            raise self._error("cannot use YAML aliases", event.start_mark)
        if isinstance(event, yaml.ScalarEvent):
            is_text = event.style or key in _TEXT_KEYS or event.tag in _TEXT_TAGS
            return event.value if is_text else _scalar(event.value)
        if depth > limits.ASSEMBLY_EXPRESSION_DEPTH:
            raise self._error("nests too deeply", event.start_mark)
        children = takewhile(lambda e: not isinstance(e, yaml.CollectionEndEvent), self.events)
        if isinstance(event, yaml.SequenceStartEvent):
            return [self._node(child, key, depth + 1) for child in children]
        mapping = {}
        for child in children:
            if not isinstance(child, yaml.ScalarEvent):
                raise self._error("can only have words as keys", child.start_mark)
            mapping[child.value] = self._node(next(self.events), child.value, depth + 1)
        return mapping

    def _error(self, message: str, mark: Any) -> AssemblyError:
        line = self.lines[min(mark.line, len(self.lines) - 1) if mark else 0]
        return line.error(f"the metadata {message}")


def _scalar(text: str) -> bool | int | str:
    try:
        number = int(text, 8 if text.startswith("0") and text.isdigit() else 0)
    except ValueError:
        return _TRUTHS.get(text.lower(), text)
    return number if -(1 << 63) <= number < 1 << 64 else text
