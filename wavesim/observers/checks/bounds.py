"""Finds what hardware answers silently: LDS, scratch and registers beyond what was asked for."""

from __future__ import annotations

import numpy as np

from wavesim.compiler.effects import GLOBAL, LDS, LOAD, SCRATCH, STORE, UPDATE, AccessKind
from wavesim.compiler.steps import Step
from wavesim.isa.instruction import EXEC, M0, Register
from wavesim.machine.hooks import Access
from wavesim.machine.memory.buffer import BufferAccess
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.accesses import addresses, by_space
from wavesim.observers.checks.registers import Relative, all_operands, relative_of
from wavesim.observers.checks.report import Check, Report, place_facts

_WIDEST_LOAD = 16
# Triton gives every descriptor this size, and its masked lanes an offset of about 1 << 31.
_TRITONS_EXTENT = (1 << 31) - 2
_NEGATIVE_OFFSETS = 3 << 30
_TRITONS_MASKED_LANE = (1 << 31) - 1  # its address in LDS
_FILES = {
    "v": ("VGPRs", ".amdhsa_next_free_vgpr"),
    "a": ("AGPRs", ".amdhsa_next_free_vgpr"),
    "s": ("SGPRs", ".amdhsa_next_free_sgpr"),
}
_OPTIONS = {LDS: "shared_memory", SCRATCH: "stack_size"}
_VERBS = {LOAD: "a load", STORE: "a store", UPDATE: "an atomic"}


class Bounds(Check):
    def __init__(self, report: Report) -> None:
        self.report = report
        self.sizes = {LDS: report.run.lds_size, SCRATCH: report.run.scratch_size}

    def _beyond(self, step: Step) -> list[Register]:
        """The registers that it names, and that the kernel has not asked for."""
        counts, target = self.report.run.registers, step.compiler.target
        return [
            register
            for operand in all_operands(step.instruction)
            if isinstance(register := operand.value, Register)
            and register.index + register.count > counts[register.file]
            and (register.file != "s" or register.index < target.sgpr_count)
        ]

    def sees_start(self, step: Step) -> bool:
        return step.traits.alone or bool(self._beyond(step))

    def before(self, waves: Waves, step: Step) -> bool:
        for register in self._beyond(step) if self.report.wants("bounds", waves.pc) else ():
            self._check_register(waves, register, np.ones((1, 1), bool))
        if step.traits.alone and (relative := relative_of(step)):
            self._check_selected(waves, relative)
        return False

    def _check_selected(self, waves: Waves, relative: Relative) -> None:
        m0 = np.broadcast_to(waves.s[M0], (waves.size, 1))
        active = waves.active(*(waves.s[EXEC + i] for i in range(waves.batch.wave_size // 32)))
        for value in np.unique(m0).tolist():
            for register in relative.selected(waves, value):
                users = (m0 == value) & (register.file == "s" or active.mask != 0)
                self._check_register(waves, register, users)

    def _check_register(self, waves: Waves, register: Register, users: Array) -> None:
        file, last = register.file, register.index + register.count - 1
        count = self.report.run.registers[file]
        if last >= count and users.any():
            name, directive = _FILES[file]
            site, _ = self.report.first(waves, users, by_lane=False)
            message = f"{file}{last} is beyond the {count} {name} that the descriptor asks for"
            self.report.add("bounds", site, message, f"raise {directive}")

    def access(self, waves: Waves, access: Access) -> None:
        if access.space is not GLOBAL and self.report.wants("bounds", waves.pc):
            for part in by_space(access):
                if part.space is not GLOBAL:
                    self._check_range(waves, part)

    def buffer(self, waves: Waves, kind: AccessKind, buffer: BufferAccess) -> None:
        is_tritons = buffer.extent == _TRITONS_EXTENT
        negative = buffer.active.bits & is_tritons & (buffer.offset >= _NEGATIVE_OFFSETS)
        if not (negative.any() and self.report.wants("bounds", waves.pc)):
            return
        site, row = self.report.first(waves, negative)
        offsets = np.broadcast_to(buffer.offset, (waves.size, waves.batch.wave_size))
        first = int(offsets[row, site.lanes[0]]) - (1 << 32)
        outcome = "reads zero" if kind is LOAD else "is dropped"
        self.report.add(
            "bounds",
            site,
            f"{_VERBS[kind]} at the negative offset {first} {outcome}",
            "mask the lane, or pass a tensor that starts at the first element you need",
        )

    def _check_range(self, waves: Waves, access: Access) -> None:
        size = self.sizes[access.space]
        if 0 <= access.base <= size - access.size - int(access.offset.max()):
            return
        address, end = addresses(access), size
        if access.kind is LOAD:
            # Compilers widen an aligned load past its object, which is harmless if memory is there.
            given = getattr(waves.batch.memory(access.space), "size", size)
            end = min(size + -size % _WIDEST_LOAD, given)
        outside = ((address >= size) | (address + access.size > end)) & access.active.bits
        if access.space is LDS and access.kind is STORE:
            outside &= address != _TRITONS_MASKED_LANE
        if not outside.any():
            return
        site, row = self.report.first(waves, outside)
        first = int(np.broadcast_to(address, (waves.size, outside.shape[1]))[row, site.lanes[0]])
        name = "LDS" if access.space is LDS else "scratch"
        self.report.add(
            "bounds",
            site,
            f"{_VERBS[access.kind]} at bytes {first}-{first + access.size - 1} "
            f"is outside the {size} bytes of {name}",
            f"check the index, or ask for more {name} with {_OPTIONS[access.space]}",
            **place_facts(access.space, first),
        )
