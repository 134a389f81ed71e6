"""Packs an .amdhsa_kernel block into the 64-byte kernel descriptor."""

from __future__ import annotations

from collections.abc import Mapping

from wavesim.isa.descriptor import FIELDS, SIZE, Descriptor, extra_sgprs
from wavesim.isa.targets import Target
from wavesim.toolchain.asm.lexer import nearest
from wavesim.toolchain.asm.source import Line

PREFIX = ".amdhsa_"


# A setting has the name of its field, but for these.
_RENAMED = {
    "group_segment_fixed_size": "lds_size",
    "private_segment_fixed_size": "scratch_size",
    "system_sgpr_private_segment_wavefront_offset": "enable_private_segment",
}
_NO_SETTING = {"lds_size", "scratch_size", "entry_distance", "lds_units", "float_mode"}
_NO_SETTING |= {"rsrc1", "rsrc2", "exceptions", "vgpr_granules", "sgpr_granules", "accum_granules"}
_NO_SETTING |= {"flat_scratch_is_nv"}
_FIELD_OF = {name: name for name in FIELDS if name not in _NO_SETTING} | _RENAMED
# The largest value of each setting. Those named here only go into other fields.
_MOST = {name: FIELDS[field].most for name, field in _FIELD_OF.items()} | {
    "next_free_vgpr": 1024,
    "next_free_sgpr": 255,
    "accum_offset": 511,
    "reserve_vcc": 1,
    "reserve_flat_scratch": 1,
    "reserve_xnack_mask": 1,
}
_DEFAULTS = {
    "float_denorm_mode_16_64": 3,
    "dx10_clamp": 1,
    "ieee_mode": 1,
    "workgroup_processor_mode": 1,
    "memory_ordered": 1,
    "forward_progress": 1,
    "system_sgpr_workgroup_id_x": 1,
    "reserve_vcc": 1,
    "reserve_flat_scratch": 1,
    "reserve_xnack_mask": 1,
}


def pack_descriptor(
    given: Mapping[str, tuple[int, Line]], target: Target, wave_size: int, start: Line
) -> bytes:
    """The descriptor for the settings of a block, which are named without their prefix."""
    settings = _settings_of(target)
    defaults = _DEFAULTS | {"wavefront_size32": int(wave_size == 32)}
    values = {name: defaults.get(name, 0) for name in settings}
    for name, (value, line) in given.items():
        _check_setting(name, value, line, settings, target)
        values[name] = value
    for name in ("next_free_vgpr", "next_free_sgpr", "accum_offset"):
        if name in settings and name not in given:
            raise start.error(f"the kernel needs {PREFIX}{name}")
    fields = {field: values[name] for name, field in _FIELD_OF.items() if name in values}
    packed = Descriptor(target).replace(**fields)
    if "user_sgpr_count" not in given:
        values["user_sgpr_count"] = packed.enabled_user_sgprs
    if problem := _find_conflict(values, packed.enabled_user_sgprs, target, wave_size):
        name, message = problem
        raise (given[name][1] if name in given else start).error(f"{PREFIX}{name} {message}")

    packed = packed.replace(
        user_sgpr_count=values["user_sgpr_count"],
        vgpr_granules=_blocks(values["next_free_vgpr"], packed.vgpr_granule),
    )
    if target.allocates_sgprs:
        kept = (values.get(f"reserve_{name}", 1) for name in ("vcc", "flat_scratch", "xnack_mask"))
        sgprs = values["next_free_sgpr"] + extra_sgprs(*kept)
        packed = packed.replace(sgpr_granules=_blocks(sgprs, 8))
    if target.unified_vgprs:
        packed = packed.replace(accum_granules=_blocks(values["accum_offset"], 4))
    return packed.bits.to_bytes(SIZE, "little")


def _settings_of(target: Target) -> list[str]:
    offered = {
        "reserve_flat_scratch": not target.architected_scratch,
        "accum_offset": target.unified_vgprs,
        "tg_split": target.threadgroup_split,
        "named_barrier_count": target.allocates_barriers,
        "shared_vgpr_count": target.shared_vgprs,
        "inst_pref_size": target.instruction_prefetch,
        "dx10_clamp": target.ieee_mode_bits,
        "round_robin_scheduling": target.round_robin_scheduling,
        "ieee_mode": target.ieee_mode_bits,
        "workgroup_processor_mode": target.workgroup_processors,
        "memory_ordered": target.ordering_settings,
        "forward_progress": target.ordering_settings,
        "enable_private_segment": target.architected_scratch,
        "system_sgpr_private_segment_wavefront_offset": not target.architected_scratch,
        "user_sgpr_private_segment_buffer": not target.architected_scratch,
        "user_sgpr_flat_scratch_init": not target.architected_scratch,
        "wavefront_size32": 32 in target.wave_sizes,
        "user_sgpr_kernarg_preload_length": target.kernarg_preload,
        "user_sgpr_kernarg_preload_offset": target.kernarg_preload,
    }
    return [name for name in _MOST if offered.get(name, True)]


def _blocks(registers: int, granule: int) -> int:
    """Register counts are stored in granules, less one."""
    return max(registers - 1, 0) // granule


def _check_setting(name: str, value: int, line: Line, settings: list[str], target: Target) -> None:
    if name not in _MOST:
        hint = nearest(PREFIX + name, (PREFIX + each for each in settings))
        raise line.error(f"unknown kernel setting {PREFIX}{name}", hint=hint)
    if name not in settings:
        raise line.error(f"{target.name} has no {PREFIX}{name}")
    if not 0 <= value <= _MOST[name]:
        raise line.error(f"{PREFIX}{name} must be from 0 to {_MOST[name]}, not {value}")


def _find_conflict(
    values: Mapping[str, int], implied: int, target: Target, wave_size: int
) -> tuple[str, str] | None:
    """A setting that cannot go with the others, and why."""
    vgprs, most_vgprs = values["next_free_vgpr"], target.vgpr_count * (1 + target.unified_vgprs)
    if vgprs > most_vgprs:
        return "next_free_vgpr", f"can be at most {most_vgprs}"
    if values["next_free_sgpr"] > target.sgpr_count + (0 if target.allocates_sgprs else 2):
        return "next_free_sgpr", f"can be at most {target.sgpr_count}"
    if not implied <= values["user_sgpr_count"] <= target.max_user_sgprs:
        bounds = f"at most {target.max_user_sgprs}, and at least the {implied} that are enabled"
        return "user_sgpr_count", f"must be {bounds}"
    if values.get("wavefront_size32", 0) != (wave_size == 32):
        return (
            "wavefront_size32",
            f"disagrees with the code, which is assembled for wave{wave_size}",
        )
    if values.get("shared_vgpr_count") and wave_size == 32:
        return "shared_vgpr_count", "must be 0 in wave32"
    offset = values.get("accum_offset", 4)
    if offset % 4 or not 4 <= offset <= min(256, max(vgprs + 3, 4)):
        return "accum_offset", "must be a multiple of 4 from 4 to 256, within the kernel's VGPRs"
    preload = "user_sgpr_kernarg_preload_"
    preloaded = values.get(preload + "length", 0)
    if preloaded and 0 < values["kernarg_size"] < 4 * (preloaded + values[preload + "offset"]):
        return preload + "length", "reaches past the kernel's arguments"
    return None
