"""The GPUs we model. Other code asks a target about its features, never about its name."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

from wavesim.errors import UsageError, UsageTypeError

DEFAULT_ARCH = "gfx1100"
_ECC_OFF = ":sramecc-"
_SUFFIXES = re.compile(r"(:(sramecc|xnack)[+-]?)*")
SHARED_BASE, PRIVATE_BASE = 1 << 48, 2 << 48  # where we put the flat apertures, 4 GiB each


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    generation: str
    tables: str  # the target whose encoding tables this one uses
    elf_machine: int  # EF_AMDGPU_MACH in a code object's flags
    wave_sizes: tuple[int, ...] = (32, 64)  # the first is the default
    sgpr_count: int = 106
    vgpr_count: int = 256
    max_lds: int = 65536
    lds_granule: int = 1024  # an allocation is rounded up to this
    lds_size_unit: int = 512  # what COMPUTE_PGM_RSRC2 counts LDS in
    max_workgroups_yz: int = 0xFFFFFFFF  # along each of y and z
    default_mode: int = 0x3F0  # the MODE that compilers ask for
    features: frozenset[str] = frozenset()

    def __reduce__(self) -> tuple[Any, ...]:
        """Caches go by identity, so a copy is the target itself."""
        return find_target, (self.arch,)

    @property
    def arch(self) -> str:
        """What finds this target again: its name, and any suffix that changes results."""
        return self.name + _ECC_OFF * (self is WITHOUT_ECC.get(self.name))

    def has(self, feature: str) -> bool:
        """Whether the target has a feature, or belongs to a generation of that name."""
        return feature in self.features or feature == self.generation

    def wave_size(self, requested: int | None = None) -> int:
        if requested is None:
            return self.wave_sizes[0]
        if requested not in self.wave_sizes:
            allowed = " or ".join(map(str, self.wave_sizes))
            raise UsageError(f"wave_size={requested!r} is not valid: {self.name} has {allowed}")
        return int(requested)


_RDNA2 = Target("gfx1030", "rdna2", "gfx1030", 0x36)
_RDNA3 = Target("gfx1100", "rdna3", "gfx1100", 0x41)
_RDNA3_5 = Target("gfx1151", "rdna3.5", "gfx1151", 0x4A, features=frozenset({"dispatch_ttmps"}))
# Its workgroup ids for y and z share a register.
_RDNA4 = Target("gfx1201", "rdna4", "gfx1201", 0x4E, max_workgroups_yz=1 << 16, default_mode=0x0F0)
_CDNA3 = Target(
    "gfx942",
    "cdna3",
    "gfx942",
    0x4C,
    wave_sizes=(64,),
    sgpr_count=102,
    lds_granule=512,
    features=frozenset({"agprs", "vector_modes", "zeroes_high_half", "sram_ecc", "dispatch_ttmps"}),
)
_CDNA4 = replace(
    _CDNA3,
    name="gfx950",
    generation="cdna4",
    tables="gfx950",
    elf_machine=0x4F,
    max_lds=163840,
    lds_granule=1280,
    lds_size_unit=1280,
)

# Targets that run another's instructions, less any that its table says they lack.
_SIBLINGS = {
    _RDNA2: {
        "gfx1031": 0x37, "gfx1032": 0x38, "gfx1033": 0x39, "gfx1034": 0x3E, "gfx1035": 0x3D,
        "gfx1036": 0x45, "gfx10-3-generic": 0x53,
    },
    _RDNA3: {"gfx1101": 0x46, "gfx1102": 0x47, "gfx1103": 0x44, "gfx11-generic": 0x54},
    _RDNA3_5: {"gfx1150": 0x43, "gfx1152": 0x55, "gfx1153": 0x58},
    _RDNA4: {"gfx1200": 0x48, "gfx12-generic": 0x59},
    _CDNA3: {"gfx9-4-generic": 0x5F},
    _CDNA4: {},
}  # fmt: skip

TARGETS = {
    name: replace(model, name=name, elf_machine=machine)
    for model, siblings in _SIBLINGS.items()
    for name, machine in {model.name: model.elf_machine, **siblings}.items()
}

# Without error correction a load can keep half of a register, and code built for that relies on it.
WITHOUT_ECC = {
    name: replace(target, features=target.features - {"sram_ecc"})
    for name, target in TARGETS.items()
    if target.has("sram_ecc")
}


def find_target(arch: str) -> Target:
    """The target of a gfx name. Of its feature suffixes, only `:sramecc-` changes anything."""
    if not isinstance(arch, str):
        raise UsageTypeError(f"arch must be a name such as {DEFAULT_ARCH!r}, not {arch!r}")
    name, colon, suffixes = arch.strip().lower().partition(":")
    target = TARGETS.get(name)
    if target is None:
        raise UsageError(f"wavesim has no target {arch!r}", hint="it has " + ", ".join(TARGETS))
    if not _SUFFIXES.fullmatch(colon + suffixes):
        hint = "there are :sramecc+, :sramecc-, :xnack+ and :xnack-"
        raise UsageError(f"{arch!r} has a suffix that wavesim does not know", hint=hint)
    return WITHOUT_ECC.get(name, target) if _ECC_OFF in colon + suffixes else target
