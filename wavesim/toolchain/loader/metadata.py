"""The MessagePack note that describes a code object's kernels and their arguments."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeVar

import msgpack

from wavesim import limits
from wavesim.toolchain.loader.elf import Elf, corrupt

T = TypeVar("T")

_NT_AMDGPU_METADATA = 32


@dataclass(frozen=True)
class Parameter:
    """One of a kernel's parameters, as its compiler describes it."""

    kind: str  # global_buffer, by_value, dynamic_shared_pointer, hidden_block_count_x, ...
    offset: int
    size: int
    name: str | None = None
    type_name: str | None = None
    alignment: int = 1  # of what a local pointer points to


@dataclass(frozen=True)
class KernelMetadata:
    """What is known of a kernel beyond its descriptor. Hand-written kernels may say nothing."""

    parameters: tuple[Parameter, ...] | None = None
    kernarg_size: int = 0
    max_block: int = limits.WORKGROUP_ITEMS
    required_block: tuple[int, ...] = ()
    required_cluster: tuple[int, ...] = ()
    max_grid: tuple[int, ...] = (0, 0, 0)  # 0 for no limit
    printf_formats: tuple[str, ...] = ()  # those of the whole code object


class Metadata:
    def __init__(self, file: Elf) -> None:
        # A linker keeps the note of each object that it joins.
        self._notes = [_unpack(note) for note in file.notes("AMDGPU", _NT_AMDGPU_METADATA)]

    def target_name(self) -> str | None:
        names = (_field(note, "amdhsa.target", "").rpartition("--")[2] for note in self._notes)
        return next(filter(None, names), None)

    def kernels(self) -> dict[str, KernelMetadata]:
        """By the name of the descriptor's symbol."""
        nothing: list[Any] = []
        return {
            _field(entry, ".symbol", ""): _kernel(entry, formats)
            for note in self._notes
            for formats in [tuple(map(str, _field(note, "amdhsa.printf", nothing)))]
            for entry in _field(note, "amdhsa.kernels", nothing)
        }


def _unpack(note: bytes) -> Any:
    try:
        return msgpack.unpackb(note, unicode_errors="replace")
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException):
        raise corrupt("its metadata is not MessagePack") from None


def _field(record: Any, key: str, default: T) -> T:
    """A value of the default's type. Numbers are never negative."""
    if not isinstance(record, dict):
        raise corrupt(f"its metadata has no map where {key} belongs")
    value: T = record.get(key, default)
    if type(value) is not type(default) or (isinstance(value, int) and value < 0):
        raise corrupt(f"its metadata has a bad value for {key}")
    return value


def _sizes(entry: Any, key: str) -> tuple[int, ...]:
    """Three, or none if they are missing or all 0."""
    nothing: list[Any] = []
    sizes = _field(entry, key, nothing)
    if len(sizes) not in (0, 3) or any(type(size) is not int for size in sizes):
        raise corrupt(f"its metadata has a bad value for {key}")
    return tuple(sizes) if any(sizes) else ()


def _kernel(entry: Any, printf_formats: tuple[str, ...]) -> KernelMetadata:
    nothing: list[Any] = []
    parameters = tuple(map(_parameter, _field(entry, ".args", nothing)))
    return KernelMetadata(
        parameters=parameters if ".args" in entry else None,
        kernarg_size=_field(entry, ".kernarg_segment_size", 0),
        max_block=_field(entry, ".max_flat_workgroup_size", 0) or limits.WORKGROUP_ITEMS,
        required_block=_sizes(entry, ".reqd_workgroup_size"),
        required_cluster=_sizes(entry, ".cluster_dims"),
        max_grid=tuple(_field(entry, f".max_num_workgroups_{axis}", 0) for axis in "xyz"),
        printf_formats=printf_formats,
    )


def _parameter(entry: Any) -> Parameter:
    parameter = Parameter(
        kind=_field(entry, ".value_kind", ""),
        offset=_field(entry, ".offset", 0),
        size=_field(entry, ".size", 0),
        name=_field(entry, ".name", "") or None,
        type_name=_field(entry, ".type_name", "") or None,
        alignment=_field(entry, ".pointee_align", 0) or 16,
    )
    sizes = {"global_buffer": 8, "dynamic_shared_pointer": 4}
    if not entry.keys() >= {".value_kind", ".offset", ".size"}:
        raise corrupt("an argument in its metadata lacks .value_kind, .offset or .size")
    if parameter.size != sizes.get(parameter.kind, parameter.size):
        raise corrupt(f"its metadata has a {parameter.kind} of {parameter.size} bytes")
    return parameter
