"""Packs an .amdhsa_kernel block into the 64-byte kernel descriptor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from wavesim.isa.targets import Target
from wavesim.toolchain.asm.lexer import nearest
from wavesim.toolchain.asm.source import Line

SIZE = 64
ENTRY_OFFSET = 16  # of the distance from the descriptor to the code
PREFIX = ".amdhsa_"

_RSRC3, _RSRC1, _RSRC2, _PROPERTIES, _PRELOAD = (8 * offset for offset in (44, 48, 52, 56, 58))
_CDNA = ("cdna3", "cdna4")
_RDNA2 = ("rdna2",)
_RDNA2_AND_3 = ("rdna2", "rdna3", "rdna3.5")
_RDNA = (*_RDNA2_AND_3, "rdna4")
_ALL = (*_CDNA, *_RDNA)


@dataclass(frozen=True)
class _Setting:
    bit: int | None  # None if it only goes into other fields
    width: int = 1
    default: int = 0
    generations: tuple[str, ...] = _ALL
    user_sgprs: int = 0


_EXCEPTIONS = (
    "fp_ieee_invalid_op fp_denorm_src fp_ieee_div_zero fp_ieee_overflow fp_ieee_underflow "
    "fp_ieee_inexact int_div_zero"
)
_SETTINGS = {
    "group_segment_fixed_size": _Setting(0, 32),
    "private_segment_fixed_size": _Setting(32, 32),
    "kernarg_size": _Setting(64, 32),
    "next_free_vgpr": _Setting(None, 10),
    "next_free_sgpr": _Setting(None, 8),
    "reserve_vcc": _Setting(None, default=1),
    "reserve_flat_scratch": _Setting(None, default=1, generations=_RDNA2),
    "reserve_xnack_mask": _Setting(None),
    "accum_offset": _Setting(None, 9, generations=_CDNA),
    "tg_split": _Setting(_RSRC3 + 16, generations=_CDNA),
    "shared_vgpr_count": _Setting(_RSRC3, 4, generations=_RDNA2_AND_3),
    "inst_pref_size": _Setting(_RSRC3 + 4, 8, generations=_RDNA[1:]),
    "float_round_mode_32": _Setting(_RSRC1 + 12, 2),
    "float_round_mode_16_64": _Setting(_RSRC1 + 14, 2),
    "float_denorm_mode_32": _Setting(_RSRC1 + 16, 2),
    "float_denorm_mode_16_64": _Setting(_RSRC1 + 18, 2, default=3),
    "dx10_clamp": _Setting(_RSRC1 + 21, default=1, generations=_CDNA + _RDNA2_AND_3),
    "round_robin_scheduling": _Setting(_RSRC1 + 21, generations=("rdna4",)),
    "ieee_mode": _Setting(_RSRC1 + 23, default=1, generations=_CDNA + _RDNA2_AND_3),
    "fp16_overflow": _Setting(_RSRC1 + 26),
    "workgroup_processor_mode": _Setting(_RSRC1 + 29, default=1, generations=_RDNA),
    "memory_ordered": _Setting(_RSRC1 + 30, default=1, generations=_RDNA),
    "forward_progress": _Setting(_RSRC1 + 31, default=1, generations=_RDNA),
    "enable_private_segment": _Setting(_RSRC2, generations=_CDNA + _RDNA[1:]),
    "system_sgpr_private_segment_wavefront_offset": _Setting(_RSRC2, generations=_RDNA2),
    "user_sgpr_count": _Setting(_RSRC2 + 1, 5),
    "system_sgpr_workgroup_id_x": _Setting(_RSRC2 + 7, default=1),
    "system_sgpr_workgroup_id_y": _Setting(_RSRC2 + 8),
    "system_sgpr_workgroup_id_z": _Setting(_RSRC2 + 9),
    "system_sgpr_workgroup_info": _Setting(_RSRC2 + 10),
    "system_vgpr_workitem_id": _Setting(_RSRC2 + 11, 2),
    **{
        f"exception_{name}": _Setting(_RSRC2 + 24 + n) for n, name in enumerate(_EXCEPTIONS.split())
    },
    "user_sgpr_private_segment_buffer": _Setting(_PROPERTIES, generations=_RDNA2, user_sgprs=4),
    "user_sgpr_dispatch_ptr": _Setting(_PROPERTIES + 1, user_sgprs=2),
    "user_sgpr_queue_ptr": _Setting(_PROPERTIES + 2, user_sgprs=2),
    "user_sgpr_kernarg_segment_ptr": _Setting(_PROPERTIES + 3, user_sgprs=2),
    "user_sgpr_dispatch_id": _Setting(_PROPERTIES + 4, user_sgprs=2),
    "user_sgpr_flat_scratch_init": _Setting(_PROPERTIES + 5, generations=_RDNA2, user_sgprs=2),
    "user_sgpr_private_segment_size": _Setting(_PROPERTIES + 6, user_sgprs=1),
    "wavefront_size32": _Setting(_PROPERTIES + 10, generations=_RDNA),
    "uses_dynamic_stack": _Setting(_PROPERTIES + 11),
    "user_sgpr_kernarg_preload_length": _Setting(_PRELOAD, 7, generations=_CDNA, user_sgprs=1),
    "user_sgpr_kernarg_preload_offset": _Setting(_PRELOAD + 7, 9, generations=_CDNA),
}
_CDNA_RESERVED_SGPRS = 6  # VCC, the scratch base and the XNACK mask


def pack_descriptor(
    given: Mapping[str, tuple[int, Line]], target: Target, wave_size: int, start: Line
) -> bytes:
    """The descriptor for the settings of a block, which are named without their prefix."""
    settings = {n: s for n, s in _SETTINGS.items() if any(map(target.has, s.generations))}
    values = {name: setting.default for name, setting in settings.items()}
    if "wavefront_size32" in values:
        values["wavefront_size32"] = int(wave_size == 32)
    for name, (value, line) in given.items():
        _check_setting(name, value, line, settings, target)
        values[name] = value
    for name in ("next_free_vgpr", "next_free_sgpr", "accum_offset"):
        if name in settings and name not in given:
            raise start.error(f"the kernel needs {PREFIX}{name}")
    implied = sum(values[name] * setting.user_sgprs for name, setting in settings.items())
    if "user_sgpr_count" not in given:
        values["user_sgpr_count"] = implied
    if problem := _find_conflict(values, implied, target, wave_size):
        name, message = problem
        raise (given[name][1] if name in given else start).error(f"{PREFIX}{name} {message}")

    bits = sum(values[name] << s.bit for name, s in settings.items() if s.bit is not None)
    shares_registers = "accum_offset" in values
    granule = 8 if shares_registers or wave_size == 32 else 4
    bits |= _blocks(values["next_free_vgpr"], granule) << _RSRC1
    if shares_registers:
        bits |= _blocks(values["next_free_sgpr"] + _CDNA_RESERVED_SGPRS, 8) << _RSRC1 + 6
        bits |= _blocks(values["accum_offset"], 4) << _RSRC3
    return bits.to_bytes(SIZE, "little")


def _blocks(registers: int, granule: int) -> int:
    """Register counts are stored in granules, less one."""
    return max(registers - 1, 0) // granule


def _check_setting(
    name: str, value: int, line: Line, settings: Mapping[str, _Setting], target: Target
) -> None:
    if name not in _SETTINGS:
        hint = nearest(PREFIX + name, (PREFIX + each for each in settings))
        raise line.error(f"unknown kernel setting {PREFIX}{name}", hint=hint)
    if name not in settings:
        raise line.error(f"{target.name} has no {PREFIX}{name}")
    if value >> settings[name].width:
        most = (1 << settings[name].width) - 1
        raise line.error(f"{PREFIX}{name} must be from 0 to {most}, not {value}")


def _find_conflict(
    values: Mapping[str, int], implied: int, target: Target, wave_size: int
) -> tuple[str, str] | None:
    """A setting that cannot go with the others, and why."""
    vgprs, most_vgprs = values["next_free_vgpr"], 512 if "accum_offset" in values else 256
    if vgprs > most_vgprs:
        return "next_free_vgpr", f"can be at most {most_vgprs}"
    if values["next_free_sgpr"] > target.sgpr_count + 2 * (most_vgprs == 256):
        return "next_free_sgpr", f"can be at most {target.sgpr_count}"
    if not implied <= values["user_sgpr_count"] <= 16:
        return "user_sgpr_count", f"must be at most 16, and at least the {implied} that are enabled"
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
