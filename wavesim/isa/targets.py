"""The GPUs we model. Other code asks a target about its features, never about its name."""

from __future__ import annotations

from dataclasses import dataclass, replace

from wavesim.errors import UsageError, UsageTypeError

DEFAULT_ARCH = "gfx1100"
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
    lds_granule: int = 512
    default_mode: int = 0x3F0  # the MODE that compilers ask for
    features: frozenset[str] = frozenset()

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


_RDNA3 = Target("gfx1100", "rdna3", "gfx1100", 0x41)
_RDNA3_5 = replace(_RDNA3, name="gfx1151", generation="rdna3.5", tables="gfx1151", elf_machine=0x4A)

TARGETS = {target.name: target for target in (_RDNA3, _RDNA3_5)}


def find_target(arch: str) -> Target:
    """The target of a gfx name. Feature suffixes such as `:xnack-` change nothing we model."""
    if not isinstance(arch, str):
        raise UsageTypeError(f"arch must be a name such as {DEFAULT_ARCH!r}, not {arch!r}")
    target = TARGETS.get(arch.partition(":")[0].strip().lower())
    if target is None:
        raise UsageError(f"wavesim has no target {arch!r}", hint="it has " + ", ".join(TARGETS))
    return target
