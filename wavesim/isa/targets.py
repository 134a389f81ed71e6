"""The GPUs we model. features.py says what each field means."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from enum import Enum
from functools import cache, cached_property
from typing import Any

from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa import compute_units
from wavesim.isa.features import (
    AtomicDenormals,
    BufferDescriptor,
    DotSum,
    Features,
    HardwareRegisters,
    LosingNan,
    MemoryModel,
    Ttmps,
    WaitCounters,
)

DEFAULT_ARCH = "gfx1100"
_ECC_OFF = ":sramecc-"
_SUFFIXES = re.compile(r"(:(sramecc|xnack)[+-]?)*")
SHARED_BASE, PRIVATE_BASE = 1 << 48, 2 << 48  # where we put the flat apertures, 4 GiB each
# With shared scratch the private one is this large. The lane is in bits 56:52, the wave in 51:32.
SHARED_SCRATCH_BASE = 1 << 58


class Target(Features):
    def __repr__(self) -> str:
        return f"<Target {self.arch}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Caches go by identity, so a copy is the target itself."""
        return find_target, (self.arch,)

    @property
    def arch(self) -> str:
        """What finds this target again: its name, and any suffix that changes results."""
        return self.name + _ECC_OFF * (self is WITHOUT_ECC.get(self.name))

    @property
    def first_agpr(self) -> int:
        """The engine's number for a0."""
        return self.vgpr_count

    @cached_property
    def conditions(self) -> Mapping[str, bool]:
        """Each word that `on` and `unless` can have in pseudocode, and whether it holds here."""
        found = {name: name == self.generation for name in GENERATIONS}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, bool):
                found[field.name] = value
            elif isinstance(value, Enum):
                found |= {f"{field.name}.{way.name.lower()}": way is value for way in type(value)}
        return found

    def wave_size(self, requested: int | None = None) -> int:
        if requested is None:
            return self.wave_sizes[0]
        if requested not in self.wave_sizes:
            allowed = " or ".join(map(str, self.wave_sizes))
            raise UsageError(f"wave_size={requested!r} is not valid: {self.name} has {allowed}")
        return int(requested)


class Overlaid(Target):
    """A target as one kernel has it, whose VGPRs from `first_agpr` up are its AGPRs."""

    base: Target
    accum_offset: int

    def __reduce__(self) -> tuple[Any, ...]:
        return overlaid, (self.base, self.accum_offset)

    @property
    def arch(self) -> str:
        return self.base.arch

    @property
    def first_agpr(self) -> int:
        return self.accum_offset


@cache
def overlaid(base: Target, accum_offset: int) -> Target:
    target = Overlaid(**{field.name: getattr(base, field.name) for field in fields(base)})
    target.base, target.accum_offset = base, accum_offset
    return target


# Each generation gives every field: one made by `replace` would answer a new field unasked.
_RDNA1 = Target(
    name="gfx1010", generation="rdna1", tables="gfx1010", elf_machine=0x33,
    generic="gfx10-1-generic", xnack=True,
    wave_sizes=(32, 64), sgpr_count=106, vgpr_count=256, agprs=False, unified_vgprs=False,
    allocates_sgprs=False, register_halves=False, zeroes_high_half=False, sram_ecc=False,
    vector_modes=False, setreg_sets_vgpr_msbs=False, hardware_registers=HardwareRegisters.GFX10,
    max_workgroups_yz=0xFFFFFFFF, max_cluster=0, allocates_barriers=False,
    packed_work_item_ids=False, architected_scratch=False, ttmps=Ttmps.UNSET,
    kernarg_preload=False, preload_prologue=0, max_user_sgprs=16, workgroup_processors=True,
    threadgroup_split=False, two_cache_ports=False, shared_vgprs=True, instruction_prefetch=False,
    round_robin_scheduling=False, ordering_settings=True,
    wave_number_bit=6,
    default_mode=0x3F0, writable_mode_bits=0x089FFFFF, ieee_mode_bits=True, always_omod=False,
    saturates_infinity=False, fnuz_fp8=False, losing_nan=LosingNan.FIRST, dot_sum=DotSum.UNMEASURED,
    matrix_layout=None,
    max_lds=65536, lds_granule=512, lds_size_unit=512, lds_checks_each_dword=False,
    lds_load_address_bits=16, lds_load_aligns=True, buffer_descriptor=BufferDescriptor.GFX10,
    lds_addtid_bits=16, signed_lane_offsets=False, shared_scratch=False,
    format_stores_repeat_x=False, scalar_buffer_checks_start=True,
    wait_counters=WaitCounters.STORES_APART, memory_model=MemoryModel.GFX10,
    flat_offset_skips_global=True,
    atomic_min_max_flush=True, atomic_infinity_unknown=False,
    atomic_denormals=AtomicDenormals.UNKNOWN, flat_atomic_flush_unknown=False,
    permutes_whole_wave=False, dpp_moves_shifted_value=True, pk_fmac_repeats_inline=False,
    pk_f32_repeats_scalars=False, bf16_inline_is_f32=False,
    dual_moves_share_banks=False, dual_halves_share_sources=False, deallocates_vgprs=False,
    compute_unit=compute_units.RDNA1,
)  # fmt: skip
_RDNA2 = Target(
    name="gfx1030", generation="rdna2", tables="gfx1030", elf_machine=0x36,
    generic="gfx10-3-generic", xnack=False,
    wave_sizes=(32, 64), sgpr_count=106, vgpr_count=256, agprs=False, unified_vgprs=False,
    allocates_sgprs=False, register_halves=False, zeroes_high_half=False, sram_ecc=False,
    vector_modes=False, setreg_sets_vgpr_msbs=False, hardware_registers=HardwareRegisters.GFX10,
    max_workgroups_yz=0xFFFFFFFF, max_cluster=0, allocates_barriers=False,
    packed_work_item_ids=False, architected_scratch=False, ttmps=Ttmps.UNSET,
    kernarg_preload=False, preload_prologue=0, max_user_sgprs=16, workgroup_processors=True,
    threadgroup_split=False, two_cache_ports=False, shared_vgprs=True, instruction_prefetch=False,
    round_robin_scheduling=False, ordering_settings=True,
    wave_number_bit=20,
    default_mode=0x3F0, writable_mode_bits=0x089FFFFF, ieee_mode_bits=True, always_omod=False,
    saturates_infinity=False, fnuz_fp8=False, losing_nan=LosingNan.FIRST, dot_sum=DotSum.UNMEASURED,
    matrix_layout=None,
    max_lds=65536, lds_granule=1024, lds_size_unit=512, lds_checks_each_dword=False,
    lds_load_address_bits=16, lds_load_aligns=True, buffer_descriptor=BufferDescriptor.GFX10,
    lds_addtid_bits=16, signed_lane_offsets=False, shared_scratch=False,
    format_stores_repeat_x=False, scalar_buffer_checks_start=True,
    wait_counters=WaitCounters.STORES_APART, memory_model=MemoryModel.GFX10,
    flat_offset_skips_global=False,
    atomic_min_max_flush=True, atomic_infinity_unknown=False,
    atomic_denormals=AtomicDenormals.UNKNOWN, flat_atomic_flush_unknown=False,
    permutes_whole_wave=False, dpp_moves_shifted_value=True, pk_fmac_repeats_inline=False,
    pk_f32_repeats_scalars=False, bf16_inline_is_f32=False,
    dual_moves_share_banks=False, dual_halves_share_sources=False, deallocates_vgprs=False,
    compute_unit=compute_units.RDNA2,
)  # fmt: skip
_RDNA3 = Target(
    name="gfx1100", generation="rdna3", tables="gfx1100", elf_machine=0x41, generic="gfx11-generic",
    xnack=False,
    wave_sizes=(32, 64), sgpr_count=106, vgpr_count=256, agprs=False, unified_vgprs=False,
    allocates_sgprs=False, register_halves=True, zeroes_high_half=False, sram_ecc=False,
    vector_modes=False, setreg_sets_vgpr_msbs=False, hardware_registers=HardwareRegisters.GFX10,
    max_workgroups_yz=0xFFFFFFFF, max_cluster=0, allocates_barriers=False,
    packed_work_item_ids=True, architected_scratch=True, ttmps=Ttmps.UNSET, kernarg_preload=False,
    preload_prologue=0, max_user_sgprs=16, workgroup_processors=True, threadgroup_split=False,
    two_cache_ports=False, shared_vgprs=True, instruction_prefetch=True,
    round_robin_scheduling=False, ordering_settings=True,
    wave_number_bit=20,
    default_mode=0x3F0, writable_mode_bits=0x08BFFFFF, ieee_mode_bits=True, always_omod=False,
    saturates_infinity=False, fnuz_fp8=False, losing_nan=LosingNan.FIRST, dot_sum=DotSum.RDNA3,
    matrix_layout="rdna3",
    max_lds=65536, lds_granule=1024, lds_size_unit=512, lds_checks_each_dword=False,
    lds_load_address_bits=16, lds_load_aligns=False, buffer_descriptor=BufferDescriptor.GFX11,
    lds_addtid_bits=16, signed_lane_offsets=False, shared_scratch=False,
    format_stores_repeat_x=False, scalar_buffer_checks_start=True,
    wait_counters=WaitCounters.STORES_APART, memory_model=MemoryModel.GFX11,
    flat_offset_skips_global=False,
    atomic_min_max_flush=True, atomic_infinity_unknown=True,
    atomic_denormals=AtomicDenormals.UNKNOWN, flat_atomic_flush_unknown=False,
    permutes_whole_wave=False, dpp_moves_shifted_value=False, pk_fmac_repeats_inline=True,
    pk_f32_repeats_scalars=False, bf16_inline_is_f32=False,
    dual_moves_share_banks=False, dual_halves_share_sources=False, deallocates_vgprs=True,
    compute_unit=compute_units.RDNA3,
)  # fmt: skip
_RDNA3_5 = Target(
    name="gfx1151", generation="rdna3.5", tables="gfx1151", elf_machine=0x4A,
    generic="gfx11-generic", xnack=False,
    wave_sizes=(32, 64), sgpr_count=106, vgpr_count=256, agprs=False, unified_vgprs=False,
    allocates_sgprs=False, register_halves=True, zeroes_high_half=False, sram_ecc=False,
    vector_modes=False, setreg_sets_vgpr_msbs=False, hardware_registers=HardwareRegisters.GFX10,
    max_workgroups_yz=0xFFFFFFFF, max_cluster=0, allocates_barriers=False,
    packed_work_item_ids=True, architected_scratch=True, ttmps=Ttmps.DISPATCH,
    kernarg_preload=False, preload_prologue=0, max_user_sgprs=16, workgroup_processors=True,
    threadgroup_split=False, two_cache_ports=False, shared_vgprs=True, instruction_prefetch=True,
    round_robin_scheduling=False, ordering_settings=True,
    wave_number_bit=20,
    default_mode=0x3F0, writable_mode_bits=0x08BFFFFF, ieee_mode_bits=True, always_omod=False,
    saturates_infinity=False, fnuz_fp8=False, losing_nan=LosingNan.FIRST, dot_sum=DotSum.RDNA3,
    matrix_layout="rdna3",
    max_lds=65536, lds_granule=1024, lds_size_unit=512, lds_checks_each_dword=False,
    lds_load_address_bits=16, lds_load_aligns=False, buffer_descriptor=BufferDescriptor.GFX11,
    lds_addtid_bits=16, signed_lane_offsets=False, shared_scratch=False,
    format_stores_repeat_x=False, scalar_buffer_checks_start=True,
    wait_counters=WaitCounters.STORES_APART, memory_model=MemoryModel.GFX11,
    flat_offset_skips_global=False,
    atomic_min_max_flush=True, atomic_infinity_unknown=True,
    atomic_denormals=AtomicDenormals.UNKNOWN, flat_atomic_flush_unknown=False,
    permutes_whole_wave=False, dpp_moves_shifted_value=False, pk_fmac_repeats_inline=True,
    pk_f32_repeats_scalars=False, bf16_inline_is_f32=False,
    dual_moves_share_banks=False, dual_halves_share_sources=False, deallocates_vgprs=True,
    compute_unit=compute_units.RDNA3,
)  # fmt: skip
_RDNA4 = Target(
    name="gfx1201", generation="rdna4", tables="gfx1201", elf_machine=0x4E, generic="gfx12-generic",
    xnack=False,
    wave_sizes=(32, 64), sgpr_count=106, vgpr_count=256, agprs=False, unified_vgprs=False,
    allocates_sgprs=False, register_halves=True, zeroes_high_half=False, sram_ecc=False,
    vector_modes=False, setreg_sets_vgpr_msbs=False, hardware_registers=HardwareRegisters.GFX12,
    max_workgroups_yz=1 << 16, max_cluster=0, allocates_barriers=False, packed_work_item_ids=True,
    architected_scratch=True, ttmps=Ttmps.WORKGROUP_IDS, kernarg_preload=False, preload_prologue=0,
    max_user_sgprs=16, workgroup_processors=True, threadgroup_split=False, two_cache_ports=False,
    shared_vgprs=False, instruction_prefetch=True, round_robin_scheduling=True,
    ordering_settings=True,
    wave_number_bit=20,
    default_mode=0x0F0, writable_mode_bits=0x098000FF, ieee_mode_bits=False, always_omod=True,
    saturates_infinity=False, fnuz_fp8=False, losing_nan=LosingNan.FIRST, dot_sum=DotSum.RDNA4,
    matrix_layout="rdna4",
    max_lds=65536, lds_granule=1024, lds_size_unit=512, lds_checks_each_dword=True,
    lds_load_address_bits=16, lds_load_aligns=False, buffer_descriptor=BufferDescriptor.GFX12,
    lds_addtid_bits=16, signed_lane_offsets=False, shared_scratch=False,
    format_stores_repeat_x=True, scalar_buffer_checks_start=False,
    wait_counters=WaitCounters.EACH_KIND, memory_model=MemoryModel.GFX12,
    flat_offset_skips_global=False,
    atomic_min_max_flush=True, atomic_infinity_unknown=False,
    atomic_denormals=AtomicDenormals.KEPT, flat_atomic_flush_unknown=False,
    permutes_whole_wave=True, dpp_moves_shifted_value=False, pk_fmac_repeats_inline=True,
    pk_f32_repeats_scalars=False, bf16_inline_is_f32=False,
    dual_moves_share_banks=True, dual_halves_share_sources=True, deallocates_vgprs=True,
    compute_unit=compute_units.RDNA4,
)  # fmt: skip
_CDNA1 = Target(
    name="gfx908", generation="cdna1", tables="gfx908", elf_machine=0x30, generic=None,
    xnack=True,
    wave_sizes=(64,), sgpr_count=102, vgpr_count=256, agprs=True, unified_vgprs=False,
    allocates_sgprs=True, register_halves=False, zeroes_high_half=True, sram_ecc=True,
    vector_modes=True, setreg_sets_vgpr_msbs=False, hardware_registers=HardwareRegisters.GFX9,
    max_workgroups_yz=0xFFFFFFFF, max_cluster=0, allocates_barriers=False,
    packed_work_item_ids=False, architected_scratch=False, ttmps=Ttmps.UNSET,
    kernarg_preload=False, preload_prologue=0, max_user_sgprs=16, workgroup_processors=False,
    threadgroup_split=False, two_cache_ports=False, shared_vgprs=False, instruction_prefetch=False,
    round_robin_scheduling=False, ordering_settings=False,
    wave_number_bit=6,
    default_mode=0x3F0, writable_mode_bits=0x1F9FFFFF, ieee_mode_bits=True, always_omod=False,
    saturates_infinity=False, fnuz_fp8=False, losing_nan=LosingNan.SECOND,
    dot_sum=DotSum.UNMEASURED, matrix_layout="cdna1",
    max_lds=65536, lds_granule=512, lds_size_unit=512, lds_checks_each_dword=False,
    lds_load_address_bits=16, lds_load_aligns=False, buffer_descriptor=BufferDescriptor.GFX9,
    lds_addtid_bits=16, signed_lane_offsets=False, shared_scratch=False,
    format_stores_repeat_x=False, scalar_buffer_checks_start=True,
    wait_counters=WaitCounters.SHARED, memory_model=MemoryModel.GFX9,
    flat_offset_skips_global=False,
    atomic_min_max_flush=False, atomic_infinity_unknown=False,
    atomic_denormals=AtomicDenormals.FLUSHED, flat_atomic_flush_unknown=True,
    permutes_whole_wave=True, dpp_moves_shifted_value=True, pk_fmac_repeats_inline=False,
    pk_f32_repeats_scalars=False, bf16_inline_is_f32=False,
    dual_moves_share_banks=False, dual_halves_share_sources=False, deallocates_vgprs=False,
    compute_unit=compute_units.CDNA1,
)  # fmt: skip
_CDNA2 = Target(
    name="gfx90a", generation="cdna2", tables="gfx90a", elf_machine=0x3F, generic=None,
    xnack=True,
    wave_sizes=(64,), sgpr_count=102, vgpr_count=256, agprs=True, unified_vgprs=True,
    allocates_sgprs=True, register_halves=False, zeroes_high_half=True, sram_ecc=True,
    vector_modes=True, setreg_sets_vgpr_msbs=False, hardware_registers=HardwareRegisters.GFX9,
    max_workgroups_yz=0xFFFFFFFF, max_cluster=0, allocates_barriers=False,
    packed_work_item_ids=True, architected_scratch=False, ttmps=Ttmps.UNSET, kernarg_preload=True,
    preload_prologue=256, max_user_sgprs=16, workgroup_processors=False, threadgroup_split=True,
    two_cache_ports=False, shared_vgprs=False, instruction_prefetch=False,
    round_robin_scheduling=False, ordering_settings=False,
    wave_number_bit=6,
    default_mode=0x3F0, writable_mode_bits=0x1F9FFFFF, ieee_mode_bits=True, always_omod=False,
    saturates_infinity=False, fnuz_fp8=False, losing_nan=LosingNan.SECOND, dot_sum=DotSum.FLUSHING,
    matrix_layout="cdna1",
    max_lds=65536, lds_granule=512, lds_size_unit=512, lds_checks_each_dword=False,
    lds_load_address_bits=16, lds_load_aligns=False, buffer_descriptor=BufferDescriptor.GFX9,
    lds_addtid_bits=16, signed_lane_offsets=False, shared_scratch=False,
    format_stores_repeat_x=False, scalar_buffer_checks_start=True,
    wait_counters=WaitCounters.SHARED, memory_model=MemoryModel.GFX9,
    flat_offset_skips_global=False,
    atomic_min_max_flush=False, atomic_infinity_unknown=False,
    atomic_denormals=AtomicDenormals.FLUSHED, flat_atomic_flush_unknown=True,
    permutes_whole_wave=True, dpp_moves_shifted_value=True, pk_fmac_repeats_inline=False,
    pk_f32_repeats_scalars=False, bf16_inline_is_f32=False,
    dual_moves_share_banks=False, dual_halves_share_sources=False, deallocates_vgprs=False,
    compute_unit=compute_units.CDNA2,
)  # fmt: skip
_CDNA3 = Target(
    name="gfx942", generation="cdna3", tables="gfx942", elf_machine=0x4C, generic="gfx9-4-generic",
    xnack=True,
    wave_sizes=(64,), sgpr_count=102, vgpr_count=256, agprs=True, unified_vgprs=True,
    allocates_sgprs=True, register_halves=False, zeroes_high_half=True, sram_ecc=True,
    vector_modes=True, setreg_sets_vgpr_msbs=False, hardware_registers=HardwareRegisters.GFX9,
    max_workgroups_yz=0xFFFFFFFF, max_cluster=0, allocates_barriers=False,
    packed_work_item_ids=True, architected_scratch=True, ttmps=Ttmps.DISPATCH,
    kernarg_preload=True, preload_prologue=256, max_user_sgprs=16, workgroup_processors=False,
    threadgroup_split=True, two_cache_ports=False, shared_vgprs=False, instruction_prefetch=False,
    round_robin_scheduling=False, ordering_settings=False,
    wave_number_bit=20,
    default_mode=0x3F0, writable_mode_bits=0x1F9FFFFF, ieee_mode_bits=True, always_omod=False,
    saturates_infinity=True, fnuz_fp8=True, losing_nan=LosingNan.SECOND, dot_sum=DotSum.UNMEASURED,
    matrix_layout="cdna",
    max_lds=65536, lds_granule=512, lds_size_unit=512, lds_checks_each_dword=False,
    lds_load_address_bits=16, lds_load_aligns=False, buffer_descriptor=BufferDescriptor.GFX9,
    lds_addtid_bits=16, signed_lane_offsets=False, shared_scratch=False,
    format_stores_repeat_x=False, scalar_buffer_checks_start=True,
    wait_counters=WaitCounters.SHARED, memory_model=MemoryModel.GFX942,
    flat_offset_skips_global=False,
    atomic_min_max_flush=False, atomic_infinity_unknown=False,
    atomic_denormals=AtomicDenormals.UNKNOWN, flat_atomic_flush_unknown=True,
    permutes_whole_wave=True, dpp_moves_shifted_value=True, pk_fmac_repeats_inline=False,
    pk_f32_repeats_scalars=False, bf16_inline_is_f32=False,
    dual_moves_share_banks=False, dual_halves_share_sources=False, deallocates_vgprs=False,
    compute_unit=compute_units.CDNA3,
)  # fmt: skip
_CDNA4 = Target(
    name="gfx950", generation="cdna4", tables="gfx950", elf_machine=0x4F, generic="gfx9-4-generic",
    xnack=True,
    wave_sizes=(64,), sgpr_count=102, vgpr_count=256, agprs=True, unified_vgprs=True,
    allocates_sgprs=True, register_halves=False, zeroes_high_half=True, sram_ecc=True,
    vector_modes=True, setreg_sets_vgpr_msbs=False, hardware_registers=HardwareRegisters.GFX9,
    max_workgroups_yz=0xFFFFFFFF, max_cluster=0, allocates_barriers=False,
    packed_work_item_ids=True, architected_scratch=True, ttmps=Ttmps.DISPATCH,
    kernarg_preload=True, preload_prologue=256, max_user_sgprs=16, workgroup_processors=False,
    threadgroup_split=True, two_cache_ports=False, shared_vgprs=False, instruction_prefetch=False,
    round_robin_scheduling=False, ordering_settings=False,
    wave_number_bit=20,
    default_mode=0x3F0, writable_mode_bits=0x1F9FFFFF, ieee_mode_bits=True, always_omod=False,
    saturates_infinity=True, fnuz_fp8=False, losing_nan=LosingNan.BY_FORM, dot_sum=DotSum.CDNA4,
    matrix_layout="cdna",
    max_lds=163840, lds_granule=1280, lds_size_unit=1280, lds_checks_each_dword=False,
    lds_load_address_bits=18, lds_load_aligns=False, buffer_descriptor=BufferDescriptor.GFX9,
    lds_addtid_bits=16, signed_lane_offsets=False, shared_scratch=False,
    format_stores_repeat_x=False, scalar_buffer_checks_start=True,
    wait_counters=WaitCounters.SHARED, memory_model=MemoryModel.GFX942,
    flat_offset_skips_global=False,
    atomic_min_max_flush=False, atomic_infinity_unknown=False,
    atomic_denormals=AtomicDenormals.UNKNOWN, flat_atomic_flush_unknown=True,
    permutes_whole_wave=True, dpp_moves_shifted_value=True, pk_fmac_repeats_inline=False,
    pk_f32_repeats_scalars=False, bf16_inline_is_f32=False,
    dual_moves_share_banks=False, dual_halves_share_sources=False, deallocates_vgprs=False,
    compute_unit=compute_units.CDNA4,
)  # fmt: skip
_CDNA5 = Target(
    name="gfx1250", generation="cdna5", tables="gfx1250", elf_machine=0x49, generic=None,
    xnack=True,
    wave_sizes=(32,), sgpr_count=106, vgpr_count=1024, agprs=False, unified_vgprs=False,
    allocates_sgprs=False, register_halves=True, zeroes_high_half=False, sram_ecc=True,
    vector_modes=False, setreg_sets_vgpr_msbs=True, hardware_registers=HardwareRegisters.GFX12,
    max_workgroups_yz=1 << 16, max_cluster=16, allocates_barriers=True, packed_work_item_ids=True,
    architected_scratch=True, ttmps=Ttmps.WORKGROUP_IDS, kernarg_preload=True, preload_prologue=0,
    max_user_sgprs=32, workgroup_processors=False, threadgroup_split=False, two_cache_ports=True,
    shared_vgprs=False, instruction_prefetch=True, round_robin_scheduling=True,
    ordering_settings=True,
    wave_number_bit=20,
    default_mode=0x0F0, writable_mode_bits=0x0F8FF0FF, ieee_mode_bits=False, always_omod=True,
    saturates_infinity=True, fnuz_fp8=False, losing_nan=LosingNan.FIRST, dot_sum=DotSum.RDNA4,
    matrix_layout="cdna5",
    max_lds=327680, lds_granule=2048, lds_size_unit=2048, lds_checks_each_dword=True,
    lds_load_address_bits=20, lds_load_aligns=False, buffer_descriptor=BufferDescriptor.GFX1250,
    lds_addtid_bits=20, signed_lane_offsets=True, shared_scratch=True,
    format_stores_repeat_x=True, scalar_buffer_checks_start=False,
    wait_counters=WaitCounters.WITH_TRANSFERS, memory_model=MemoryModel.GFX1250,
    flat_offset_skips_global=False,
    atomic_min_max_flush=False, atomic_infinity_unknown=False,
    atomic_denormals=AtomicDenormals.KEPT, flat_atomic_flush_unknown=False,
    permutes_whole_wave=True, dpp_moves_shifted_value=False, pk_fmac_repeats_inline=True,
    pk_f32_repeats_scalars=True, bf16_inline_is_f32=True,
    dual_moves_share_banks=True, dual_halves_share_sources=True, deallocates_vgprs=True,
    compute_unit=compute_units.CDNA5,
)  # fmt: skip

# Targets that run another's instructions, less any that its table says they lack.
_SIBLINGS = {
    _RDNA1: {"gfx10-1-generic": 0x52},
    # These have more instructions, dot products and ray tracing, and so tables of their own.
    replace(_RDNA1, name="gfx1011", tables="gfx1011", elf_machine=0x34): {"gfx1012": 0x35},
    replace(_RDNA1, name="gfx1013", tables="gfx1013", elf_machine=0x42): {},
    _RDNA2: {
        "gfx1031": 0x37, "gfx1032": 0x38, "gfx1033": 0x39, "gfx1034": 0x3E, "gfx1035": 0x3D,
        "gfx1036": 0x45, "gfx10-3-generic": 0x53,
    },
    _RDNA3: {"gfx1101": 0x46, "gfx1102": 0x47, "gfx1103": 0x44, "gfx11-generic": 0x54},
    _RDNA3_5: {"gfx1150": 0x43, "gfx1152": 0x55, "gfx1153": 0x58, "gfx1154": 0x57},
    _RDNA4: {"gfx1200": 0x48, "gfx12-generic": 0x59},
    _CDNA1: {},
    _CDNA2: {},
    _CDNA3: {"gfx940": 0x40, "gfx941": 0x4B, "gfx9-4-generic": 0x5F},
    _CDNA4: {},
    _CDNA5: {},
    # This one has DPP on 64-bit operands too.
    replace(
        _CDNA5, name="gfx1251", tables="gfx1251", elf_machine=0x5A, setreg_sets_vgpr_msbs=False
    ): {},
}  # fmt: skip

GENERATIONS = tuple(dict.fromkeys(model.generation for model in _SIBLINGS))
TARGETS = {
    name: replace(model, name=name, elf_machine=machine)
    for model, siblings in _SIBLINGS.items()
    for name, machine in {model.name: model.elf_machine, **siblings}.items()
}
# These have RDNA2's register file. Nothing is published of gfx1154's.
for _name in ("gfx1102", "gfx1103", "gfx11-generic", "gfx1150", "gfx1152", "gfx1153", "gfx1154"):
    TARGETS[_name] = replace(TARGETS[_name], compute_unit=compute_units.RDNA2)

# Without error correction a load can keep half of a register, and code built for that relies on it.
WITHOUT_ECC = {
    name: replace(target, sram_ecc=False) for name, target in TARGETS.items() if target.sram_ecc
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
