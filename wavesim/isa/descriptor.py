"""The 64-byte kernel descriptor: how a kernel wants its waves set up."""

from __future__ import annotations

from functools import cached_property

from wavesim.isa.targets import Target

SIZE = 64
ENTRY_OFFSET = 16  # in bytes, of the distance from the descriptor to the code
_RSRC3, _RSRC1, _RSRC2, _PROPERTIES, _PRELOAD = (8 * offset for offset in (44, 48, 52, 56, 58))
_BARRIER_GRANULE, _MOST_BARRIERS = 4, 16

# The user SGPRs that a kernel can ask for, in register order, with their sizes.
USER_SGPRS = {
    "private_segment_buffer": 4,
    "dispatch_ptr": 2,
    "queue_ptr": 2,
    "kernarg_segment_ptr": 2,
    "dispatch_id": 2,
    "flat_scratch_init": 2,
    "private_segment_size": 1,
}


def extra_sgprs(vcc: int, flat_scratch: int, xnack_mask: int) -> int:
    """Those above a kernel's own, where it allocates SGPRs. Each pair lies below the one before."""
    return 6 if flat_scratch else 4 if xnack_mask else 2 if vcc else 0


class BitField:
    def __init__(self, bit: int, width: int = 1) -> None:
        self.bit, self.most = bit, (1 << width) - 1

    def __get__(self, descriptor: Descriptor, owner: type) -> int:
        return (descriptor.bits >> self.bit) & self.most


class Descriptor:
    """Most fields have the name of the `.amdhsa_` directive that sets them."""

    lds_size = BitField(0, 32)
    scratch_size = BitField(32, 32)
    kernarg_size = BitField(64, 32)
    entry_distance = BitField(8 * ENTRY_OFFSET, 64)

    accum_granules = BitField(_RSRC3, 6)  # every count of granules is stored less one
    shared_vgpr_count = BitField(_RSRC3, 4)
    inst_pref_size = BitField(_RSRC3 + 4, 8)
    named_barrier_count = BitField(_RSRC3 + 14, 3)  # in granules
    tg_split = BitField(_RSRC3 + 16)

    rsrc1 = BitField(_RSRC1, 32)
    vgpr_granules = BitField(_RSRC1, 6)
    sgpr_granules = BitField(_RSRC1 + 6, 4)
    float_mode = BitField(_RSRC1 + 12, 8)  # the next four
    float_round_mode_32 = BitField(_RSRC1 + 12, 2)
    float_round_mode_16_64 = BitField(_RSRC1 + 14, 2)
    float_denorm_mode_32 = BitField(_RSRC1 + 16, 2)
    float_denorm_mode_16_64 = BitField(_RSRC1 + 18, 2)
    dx10_clamp = BitField(_RSRC1 + 21)
    round_robin_scheduling = BitField(_RSRC1 + 21)
    ieee_mode = BitField(_RSRC1 + 23)
    fp16_overflow = BitField(_RSRC1 + 26)
    flat_scratch_is_nv = BitField(_RSRC1 + 27)
    workgroup_processor_mode = BitField(_RSRC1 + 29)
    memory_ordered = BitField(_RSRC1 + 30)
    forward_progress = BitField(_RSRC1 + 31)

    rsrc2 = BitField(_RSRC2, 32)
    enable_private_segment = BitField(_RSRC2)
    user_sgpr_count = BitField(
        _RSRC2 + 1, 6
    )  # with at most 16, its top bit asks for a trap handler
    system_sgpr_workgroup_id_x = BitField(_RSRC2 + 7)
    system_sgpr_workgroup_id_y = BitField(_RSRC2 + 8)
    system_sgpr_workgroup_id_z = BitField(_RSRC2 + 9)
    system_sgpr_workgroup_info = BitField(_RSRC2 + 10)
    system_vgpr_workitem_id = BitField(_RSRC2 + 11, 2)  # the last axis that has one
    lds_units = BitField(_RSRC2 + 15, 9)  # which the command processor fills in
    exceptions = BitField(_RSRC2 + 24, 7)  # those that trap: the next seven
    exception_fp_ieee_invalid_op = BitField(_RSRC2 + 24)
    exception_fp_denorm_src = BitField(_RSRC2 + 25)
    exception_fp_ieee_div_zero = BitField(_RSRC2 + 26)
    exception_fp_ieee_overflow = BitField(_RSRC2 + 27)
    exception_fp_ieee_underflow = BitField(_RSRC2 + 28)
    exception_fp_ieee_inexact = BitField(_RSRC2 + 29)
    exception_int_div_zero = BitField(_RSRC2 + 30)

    user_sgpr_private_segment_buffer = BitField(_PROPERTIES)
    user_sgpr_dispatch_ptr = BitField(_PROPERTIES + 1)
    user_sgpr_queue_ptr = BitField(_PROPERTIES + 2)
    user_sgpr_kernarg_segment_ptr = BitField(_PROPERTIES + 3)
    user_sgpr_dispatch_id = BitField(_PROPERTIES + 4)
    user_sgpr_flat_scratch_init = BitField(_PROPERTIES + 5)
    user_sgpr_private_segment_size = BitField(_PROPERTIES + 6)
    wavefront_size32 = BitField(_PROPERTIES + 10)
    uses_dynamic_stack = BitField(_PROPERTIES + 11)
    user_sgpr_kernarg_preload_length = BitField(_PRELOAD, 7)
    user_sgpr_kernarg_preload_offset = BitField(_PRELOAD + 7, 9)

    def __init__(self, target: Target, bits: int = 0, address: int = 0) -> None:
        self.target, self.bits, self.address = target, bits, address

    def replace(self, **values: int) -> Descriptor:
        """A copy with some fields set, in the order given."""
        bits = self.bits
        for name, value in values.items():
            field = FIELDS[name]
            bits = (bits & ~(field.most << field.bit)) | ((value & field.most) << field.bit)
        return Descriptor(self.target, bits, self.address)

    @property
    def entry(self) -> int:
        prologue = self.target.preload_prologue if self.preload else 0
        return (self.address + self.entry_distance + prologue) % (1 << 64)

    @property
    def wave_size(self) -> int:
        return 32 if self.wavefront_size32 else 64

    @property
    def vgpr_granule(self) -> int:
        usual = 8 if self.wave_size == 32 or self.target.unified_vgprs else 4
        return max(usual, self.target.vgpr_count // (FIELDS["vgpr_granules"].most + 1))

    @property
    def vgpr_count(self) -> int:
        return min((self.vgpr_granules + 1) * self.vgpr_granule, self.target.vgpr_count)

    @property
    def accum_offset(self) -> int:
        """The VGPR that is also a0, where the two share an allocation."""
        return 4 * (self.accum_granules + 1)

    @property
    def registers(self) -> dict[str, int]:
        """How many a wave is given of each of the files "s", "v" and "a"."""
        target, vgprs = self.target, self.vgpr_count
        sgprs = 16 * (self.sgpr_granules // 2 + 1)  # counted in eights, and given in sixteens
        agprs = vgprs * target.agprs
        if target.unified_vgprs:  # AGPRs are the top of the allocation, which VGPRs also reach
            agprs = max((self.vgpr_granules + 1) * self.vgpr_granule - self.accum_offset, 0)
        return {"s": sgprs if target.allocates_sgprs else target.sgpr_count, "v": vgprs, "a": agprs}

    @property
    def spans_units(self) -> bool:
        """Whether a workgroup's waves may reach memory by different ways, and so out of order."""
        return self.target.two_cache_ports or bool(
            self.tg_split if self.target.threadgroup_split else self.workgroup_processor_mode
        )

    @property
    def named_barriers(self) -> int:
        if not self.target.allocates_barriers:
            return _MOST_BARRIERS
        return min(self.named_barrier_count * _BARRIER_GRANULE, _MOST_BARRIERS)

    @property
    def first_system_sgpr(self) -> int:
        return self.user_sgpr_count % (2 * self.target.max_user_sgprs)

    @cached_property
    def mode(self) -> int:
        mode = self.float_mode | (self.fp16_overflow << 23)
        if not self.target.ieee_mode_bits:
            return mode | ((self.flat_scratch_is_nv << 26) & self.target.writable_mode_bits)
        return mode | (self.dx10_clamp << 8) | (self.ieee_mode << 9) | (self.exceptions << 12)

    @cached_property
    def user_sgprs(self) -> tuple[str, ...]:
        return tuple(name for name in USER_SGPRS if getattr(self, f"user_sgpr_{name}"))

    @cached_property
    def preload(self) -> range:
        """The dwords of the arguments that follow the user SGPRs."""
        first = self.user_sgpr_kernarg_preload_offset
        return range(first, first + self.user_sgpr_kernarg_preload_length)

    @property
    def enabled_user_sgprs(self) -> int:
        """The least `user_sgpr_count` that has room for all that is asked for."""
        return sum(USER_SGPRS[name] for name in self.user_sgprs) + len(self.preload)


FIELDS = {name: field for name, field in vars(Descriptor).items() if isinstance(field, BitField)}
