"""What tells one GPU from another. Code asks a target what it does, never what it is called.

Pseudocode asks too: `TARGET.sram_ecc`, `TARGET.lds_load_address_bits`, `TARGET.ttmps.dispatch`.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wavesim.isa.compute_units import ComputeUnit
    from wavesim.numerics.layouts import Family


class Ttmps(Enum):
    """What a wave starts with in its trap temporaries."""

    UNSET = auto()
    DISPATCH = auto()  # the packet's address, the workgroup's ids and the wave's number
    WORKGROUP_IDS = auto()  # those ids, which no SGPR has, with y and z in one register


class HardwareRegisters(Enum):
    """The numbers and fields of what s_getreg reads."""

    GFX9 = auto()  # MODE has the depth of the branch stack
    GFX10 = auto()
    GFX12 = auto()  # SCC has left STATUS, and the clock has 64 bits


class BufferDescriptor(Enum):
    """Its layout, and the rules of range and swizzle that go with that."""

    GFX9 = auto()  # a data format and a number format
    GFX10 = auto()  # one format of seven bits, and a choice of range checks
    GFX11 = auto()  # one of six bits, and two sizes of swizzled element
    GFX12 = auto()  # and a scale for the stride
    GFX1250 = auto()  # a base of 57 bits, a size of 45, and no format


class WaitCounters(Enum):
    SHARED = auto()  # vmcnt and lgkmcnt
    STORES_APART = auto()  # and vscnt
    EACH_KIND = auto()  # loadcnt, storecnt, dscnt and kmcnt; s_waitcnt waits for them all
    WITH_TRANSFERS = auto()  # and asynccnt and tensorcnt


class AtomicDenormals(Enum):
    """What an atomic addition of f32 outside LDS does with them, whatever MODE says."""

    KEPT = auto()
    FLUSHED = auto()
    UNKNOWN = auto()  # the manual flushes them, but LLVM relies on their being kept


class MemoryModel(Enum):
    """The caches, and the marks and fences that keep them coherent, as AMDGPUUsage has them."""

    GFX9 = auto()  # one cache for each compute unit, which stores go through
    GFX942 = auto()  # and several L2 caches, which must be written back
    GFX10 = auto()  # L0 and L1, which glc and dlc go past
    GFX11 = auto()  # glc goes past both
    GFX12 = auto()  # each instruction has a scope
    GFX1250 = auto()  # a workgroup shares its first cache, and L2 must be written back


class LosingNan(Enum):
    """Which of two NaNs that lose is the result of min and max."""

    FIRST = auto()
    SECOND = auto()
    BY_FORM = auto()  # the second, but for the forms that were measured to give the first


class DotSum(Enum):
    """How a dot product adds floats, by the generation on which that was measured."""

    RDNA3 = auto()
    RDNA4 = auto()
    CDNA4 = auto()
    UNMEASURED = auto()  # it borrows CDNA4's rule
    FLUSHING = auto()  # and so does this, but denormal sources and results are zero


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Features:
    """No field has a default, so that a new target cannot inherit a guess."""

    name: str
    generation: str  # for `on` and evidence in pseudocode, and to choose a manual
    tables: str  # the target whose encoding tables this one uses
    elf_machine: int  # EF_AMDGPU_MACH in a code object's flags
    generic: str | None  # the generic target whose code runs here
    xnack: bool  # a code object's flags have a setting for it

    # Registers
    wave_sizes: tuple[int, ...]  # the first is the default
    sgpr_count: int
    vgpr_count: int
    agprs: bool
    unified_vgprs: bool  # VGPRs and AGPRs share an allocation, and tuples start at even numbers
    allocates_sgprs: bool  # a kernel asks for a number, with six for VCC, scratch and XNACK
    register_halves: bool  # a 16-bit operand can name either half of a VGPR
    zeroes_high_half: bool  # a 16-bit result clears the rest of its register
    sram_ecc: bool  # a load cannot keep half of a register
    vector_modes: bool  # MODE can index vector registers, and skip vector instructions
    setreg_sets_vgpr_msbs: bool  # a literal for any field of MODE has them in its bits 19:12
    hardware_registers: HardwareRegisters

    # Launches
    max_workgroups_yz: int  # along each of y and z
    max_cluster: int  # workgroups; 0 if there are no clusters
    allocates_barriers: bool  # a kernel asks for its named barriers
    packed_work_item_ids: bool  # x, y and z share v0
    architected_scratch: bool  # or else a kernel reaches it by a buffer descriptor in its SGPRs
    ttmps: Ttmps
    wave_number_bit: int  # where the workgroup's info SGPR has it; 6 is the ordered append term
    kernarg_preload: bool  # arguments can arrive in SGPRs
    preload_prologue: int  # bytes of code before such a kernel, for firmware that cannot preload
    max_user_sgprs: int
    workgroup_processors: bool  # a workgroup can run on a pair of compute units
    threadgroup_split: bool  # a workgroup's waves can run on any compute units
    two_cache_ports: bool  # so that a workgroup's accesses pass each other even on one unit
    shared_vgprs: bool  # the halves of a wave64 can share registers
    instruction_prefetch: bool  # a kernel says how much code to fetch ahead
    round_robin_scheduling: bool  # a kernel can ask for it
    ordering_settings: bool  # a kernel can ask for ordered memory and for forward progress

    # Floats
    default_mode: int  # the MODE that compilers ask for
    writable_mode_bits: int
    ieee_mode_bits: bool  # MODE has IEEE, DX10_CLAMP and traps; or else the first two always hold
    always_omod: bool  # output modifiers apply whatever MODE says
    saturates_infinity: bool  # FP16_OVFL makes infinity finite too, in 8-bit and stochastic f16
    fnuz_fp8: bool  # fp8 and bf8 are the formats without infinity or a negative zero
    losing_nan: LosingNan
    dot_sum: DotSum
    matrix_layout: Family | None

    # Memory
    max_lds: int
    lds_granule: int  # an allocation is rounded up to this
    lds_size_unit: int  # what COMPUTE_PGM_RSRC2 counts LDS in
    lds_checks_each_dword: bool  # or else an access is in range or out of it as a whole
    lds_load_address_bits: int  # of M0, for a load from memory into LDS
    lds_load_aligns: bool  # such a load drops the low two bits of its place in LDS
    lds_addtid_bits: int  # of M0, for an access at each lane's number
    signed_lane_offsets: bool  # from a scalar base, in global and flat instructions
    shared_scratch: bool  # a flat address names a wave and a lane, and all of it picks the aperture
    flat_offset_skips_global: bool  # a flat access that lands in global memory loses its offset
    buffer_descriptor: BufferDescriptor
    format_stores_repeat_x: bool  # the components that a store lacks are its first, and not 0
    scalar_buffer_checks_start: bool  # a dword is in range if its first byte is
    wait_counters: WaitCounters
    memory_model: MemoryModel

    # Float atomics outside LDS. What is unknown makes a run approximate.
    atomic_min_max_flush: bool  # they flush denormals as MODE says
    atomic_infinity_unknown: bool  # the sign of the NaN that opposite infinities add to
    atomic_denormals: AtomicDenormals
    flat_atomic_flush_unknown: bool  # whether one that lands in LDS flushes as MODE says

    # Single instructions
    permutes_whole_wave: bool  # or else each half of a wave64 permutes within itself
    dpp_moves_shifted_value: bool  # in v_lshlrev and its like, and not the count
    pk_fmac_repeats_inline: bool  # an inline constant is in both halves for v_pk_fmac_f16
    pk_f32_repeats_scalars: bool  # a scalar source has 32 bits, which fill both halves
    bf16_inline_is_f32: bool  # an inline bf16 is the high half of that f32, and not a low half
    dual_moves_share_banks: bool  # the second of two v_dual_mov_b32 reads through the src2 port
    dual_halves_share_sources: bool  # both halves of a VOPD may read one VGPR as src0, or as src1
    deallocates_vgprs: bool  # s_sendmsg has MSG_DEALLOC_VGPRS

    compute_unit: ComputeUnit  # for profiles and occupancy
