"""A kernel and its launch. Everything is checked before anything runs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from wavesim import limits
from wavesim.compiler.code import Code
from wavesim.errors import LaunchError
from wavesim.isa.descriptor import Descriptor
from wavesim.isa.features import Ttmps
from wavesim.machine.batch import Dim3
from wavesim.machine.memory.scratch import Guard
from wavesim.machine.memory.space import AddressSpace
from wavesim.observers.chosen import Observers
from wavesim.observers.description import Description
from wavesim.runtime.dispatch import Dispatch, run_dispatch
from wavesim.runtime.launch import abi
from wavesim.runtime.launch.arguments import Packer, describe, infer_parameters
from wavesim.runtime.launch.overlay import code_for
from wavesim.runtime.result import Run
from wavesim.support.displayed import Displayed
from wavesim.support.options import whole
from wavesim.support.progress import Progress, check_progress, reporting
from wavesim.toolchain.loader.elf import align, corrupt
from wavesim.toolchain.loader.image import READ_AHEAD
from wavesim.toolchain.loader.metadata import KernelMetadata, Parameter
from wavesim.toolchain.loader.names import plain_name

if TYPE_CHECKING:
    from wavesim.observers.names import Chosen
    from wavesim.runtime.launch.module import Module
    from wavesim.toolchain.loader.declarations import Declaration

Extent = int | Sequence[int]
_count = partial(whole, error=LaunchError)
_LIKELY_BLOCK = 256


class Kernel(Displayed):
    """One kernel of a `Module`."""

    def __init__(
        self,
        module: Module,
        name: str,
        descriptor: Descriptor,
        metadata: KernelMetadata,
        code: Code,
    ) -> None:
        self._module, self._name, self._module_code = module, name, code
        self._descriptor, self._metadata = descriptor, metadata
        self._space: AddressSpace | None = None  # in place of the module's
        self._plain_name = plain_name(name)
        described = metadata.parameters or ()
        self._hidden = tuple(p for p in described if p.kind.startswith("hidden_"))
        ends = (parameter.offset + parameter.size for parameter in described)
        self._kernarg_size = max(descriptor.kernarg_size, metadata.kernarg_size, *ends)
        if self._kernarg_size > limits.KERNARG_BYTES:
            raise corrupt(f"kernel {name!r} has {self._kernarg_size:,} bytes of arguments")
        takes_arguments = descriptor.user_sgpr_kernarg_segment_ptr or descriptor.preload
        self._described = metadata.parameters is not None or not takes_arguments

    @property
    def name(self) -> str:
        """The kernel's symbol, mangled if it comes from C++."""
        return self._name

    @property
    def arch(self) -> str:
        return self._module.arch

    @property
    def wave_size(self) -> int:
        return self._descriptor.wave_size

    @property
    def block(self) -> tuple[int, ...] | None:
        """The only block that the kernel takes, if it was compiled for one."""
        return self._metadata.required_block or None

    @property
    def cluster(self) -> tuple[int, ...] | None:
        """The only cluster that the kernel takes, if it was compiled for one."""
        return self._metadata.required_cluster or None

    @cached_property
    def _code(self) -> Code:
        return code_for(self._descriptor, self._module_code, self._module)

    @cached_property
    def _explicit(self) -> tuple[Parameter, ...]:
        described = self._metadata.parameters or ()
        explicit = tuple(p for p in described if not p.kind.startswith("hidden_"))
        if not self._name.startswith("_Z"):  # only C++ pays for importing the demangler
            return explicit
        from wavesim.toolchain.loader.signatures import with_types

        return with_types(self._name, explicit)

    def __repr__(self) -> str:
        target = self._descriptor.target
        return f"<Kernel {self._signature()} for {target.name}, wave{self.wave_size}>"

    def launch(
        self,
        grid: Extent,
        block: Extent,
        args: Sequence[object] = (),
        *,
        cluster: Extent | None = None,
        shared_memory: int | None = None,
        stack_size: int | None = None,
        max_steps: int | None = limits.DEFAULT_MAX_STEPS,
        progress: Progress = False,
        semantics: object = None,
        trace: Chosen = None,
        check: str | Iterable[str] | None = None,
        profile: bool = False,
    ) -> Run:
        """Run `grid` workgroups of `block` work-items each, in place on the arrays in `args`.

        Arrays are buffers, NumPy scalars (`np.void` for a struct) go by value, None is a null
        pointer and `Local(nbytes)` an OpenCL local one. Python numbers are taken where the
        kernel's metadata names the type. An array is NumPy's, or any on the CPU that offers DLPack
        or the array interface. `args` may also be bytes: all explicit arguments, as one block.

        `cluster` is the workgroups of each cluster, on a target that has them. `grid` still counts
        workgroups, and must be a multiple of it. By default it is the kernel's own, or none.

        `shared_memory` is bytes of dynamic LDS; without it, a store past the kernel's LDS is a
        fault. `stack_size` is bytes of stack for each work-item beyond what the compiler counted;
        without it, so is a store past the kernel's scratch. `max_steps` limits the instructions of
        each wave.

        `progress` counts workgroups: True for a bar, or a function of `(done, total)`. `semantics`
        is a manual from `read_manual`, whose definitions then replace ours.

        `trace` keeps the history of some waves in the result: True for the first, a wave's number
        in the launch, `(workgroup, wave)`, or a list of those.

        `check` is "all", or any of "waits", "hazards", "races", "uninitialised" and "bounds". The
        bugs that they find in the kernel are raised together, as `CheckFailed`, once it has run.

        `profile` counts what each instruction does, for the result's `profile`.
        """
        if max_steps is not None:
            max_steps = _count("max_steps", max_steps, 1)
        check_progress(progress, LaunchError)
        dispatch, space = self._prepare(grid, block, args, shared_memory, stack_size, cluster)
        return self._run(
            dispatch,
            space,
            max_steps=max_steps,
            progress=progress,
            semantics=semantics,
            trace=trace,
            check=check,
            profile=profile,
        )

    def _run(
        self,
        dispatch: Dispatch,
        space: AddressSpace,
        *,
        max_steps: int | None,
        progress: Progress = False,
        semantics: object = None,
        trace: Chosen,
        check: str | Iterable[str] | None,
        profile: bool,
    ) -> Run:
        observers = Observers(
            lambda: self._describe(dispatch, semantics), trace=trace, check=check, profile=profile
        )
        if observers.checks_bounds:  # it reports those stores, and all the others
            dispatch = dispatch.without_write_guards()
        output = dispatch.printer.output if dispatch.printer else str
        with observers.watching(output), reporting(progress, self._plain_name) as report:
            run = run_dispatch(
                dispatch,
                self._code,
                space,
                max_steps=max_steps,
                progress=report,
                semantics=semantics,
                observers=observers.all,
            )
        return run._with_outcome_of(observers)

    def _describe(self, dispatch: Dispatch, semantics: object) -> Description:
        from wavesim.runtime.launch.functions import listing_of  # a plain launch lists no code

        return Description(
            listing=listing_of(self),
            semantics=semantics,
            grid=dispatch.grid,
            waves_per_group=-(-math.prod(dispatch.block) // self.wave_size),
            registers=self._descriptor.registers,
            lds_size=dispatch.lds_size,
            scratch_size=dispatch.scratch_size,
            spans_units=self._descriptor.spans_units,
            starts_defined=False,
            descriptor=self._descriptor,
            clang_version=self._module._image_at(self._code.base).file.clang_version(),
        )

    def _prepare(
        self,
        grid: Extent,
        block: Extent,
        args: Sequence[object],
        shared_memory: int | None,
        stack_size: int | None,
        cluster: Extent | None = None,
    ) -> tuple[Dispatch, AddressSpace]:
        """A launch that is ready to run, in an address space of its own."""
        descriptor = self._descriptor
        (groups, grid_rank), (items, block_rank) = _extent("grid", grid), _extent("block", block)
        together = self._cluster(cluster, groups)
        self._check_geometry(groups, items, together or (1, 1, 1))
        scratch_size = self._scratch_size(stack_size)
        dynamic_lds = 0 if shared_memory is None else _count("shared_memory", shared_memory, 0)
        packer = self._pack(args, descriptor.lds_size + dynamic_lds)
        shape = abi.Shape(groups, items, max(grid_rank, block_rank), packer.lds_size, scratch_size)
        abi.add_hidden_arguments(packer.block, self._hidden, shape, descriptor, packer.space)
        arguments, space = bytes(packer.block), packer.space
        kernarg, packet = abi.map_constant(space, arguments, "the kernel arguments"), 0
        if descriptor.user_sgpr_dispatch_ptr or self._code.target.ttmps is Ttmps.DISPATCH:
            packet = abi.map_packet(descriptor, shape, kernarg, space)
        dispatch = Dispatch(
            entry=descriptor.entry,
            grid=groups,
            block=items,
            mode=descriptor.mode,
            user_sgprs=abi.user_sgprs(
                descriptor, shape, arguments, space, kernarg=kernarg, packet=packet
            ),
            descriptor=descriptor,
            vgpr_count=descriptor.vgpr_count,
            lds_size=packer.lds_size,
            scratch_size=scratch_size,
            scratch_guard=self._scratch_guard(stack_size),
            guards_lds=shared_memory is None,
            packet=packet,
            printer=abi.printer_for(self._hidden, self._metadata.printf_formats),
            cluster=together,
        )
        return dispatch, space

    def _cluster(self, given: Extent | None, grid: Dim3) -> Dim3 | None:
        name, target, own = self._plain_name, self._code.target, self.cluster
        if given is None and own is None:
            return None
        cluster, _ = _extent("cluster", own if given is None else given)
        if own and cluster != own:
            raise LaunchError(f"{name} needs a cluster of {own}, not {cluster}")
        if not target.max_cluster:
            if cluster == (1, 1, 1):
                return None
            raise LaunchError(f"{target.name} has no clusters", hint="leave cluster out")
        if math.prod(cluster) > target.max_cluster:
            raise LaunchError(
                f"cluster {cluster} has {math.prod(cluster)} workgroups, "
                f"and {target.name} allows {target.max_cluster}"
            )
        if any(groups % size for groups, size in zip(grid, cluster, strict=True)):
            message = f"grid {grid} is not a whole number of clusters of {cluster}"
            raise LaunchError(message, hint="grid counts workgroups, not clusters")
        return cluster

    def _check_geometry(self, grid: Dim3, block: Dim3, cluster: Dim3) -> None:
        name, metadata = self._plain_name, self._metadata
        if metadata.required_block and block != metadata.required_block:
            raise LaunchError(f"{name} needs a block of {metadata.required_block}, not {block}")
        most = min(metadata.max_block, limits.WORKGROUP_ITEMS)
        if math.prod(block) > most:
            hint = "use a smaller block and a larger grid"
            if math.prod(block) <= limits.WORKGROUP_ITEMS:
                hint += ", or raise the kernel's reqd_work_group_size or __launch_bounds__"
            message = f"block {block} has {math.prod(block)} work-items, and {name} allows {most}"
            raise LaunchError(message, hint=hint)
        axes = zip("xyz", grid, block, cluster, metadata.max_grid, strict=True)
        for axis, groups, size, together, limit in axes:
            if axis != "x":
                limit = min(limit or 1 << 32, self._code.target.max_workgroups_yz * together)
            if groups * size >= 1 << 32:
                raise LaunchError(
                    f"the grid has {groups * size} work-items along {axis}, which is over 32 bits",
                    hint="grid counts workgroups, not work-items",
                )
            if limit and groups > limit:
                raise LaunchError(f"{name} allows {limit} workgroups along {axis}, not {groups}")

    def _scratch_size(self, stack_size: int | None) -> int:
        if stack_size is None:
            stack_size = limits.DEFAULT_STACK_SIZE if self._descriptor.uses_dynamic_stack else 0
        size = align(self._descriptor.scratch_size + _count("stack_size", stack_size, 0), 4)
        if size > limits.SCRATCH_BYTES:
            raise LaunchError(
                f"{self._plain_name} would have {size:,} bytes of scratch for each work-item, "
                f"and the limit is {limits.SCRATCH_BYTES:,}"
            )
        return size

    def _scratch_guard(self, stack_size: int | None) -> Guard:
        if self._descriptor.uses_dynamic_stack or stack_size:
            return Guard.ALL
        return Guard.WRITES if stack_size is None else Guard.NONE

    def _pack(self, args: Sequence[object], lds_size: int) -> Packer:
        name, target = self._plain_name, self._code.target
        parameters: tuple[Parameter, ...]
        if isinstance(args, bytes | bytearray | memoryview):
            block, parameters, args = self._block(bytes(args)), (), ()
            size = max(len(block), self._kernarg_size)
        elif isinstance(args, list | tuple):
            block, (parameters, size) = b"", self._parameters(args)
        else:
            raise LaunchError(f"args must be a list, a tuple or bytes, not {type(args).__name__}")
        size = max(size, 4 * self._descriptor.preload.stop, 1)
        space = (self._space or self._module._space).copy()
        mapped = self._module._mapped
        packer = Packer(
            name, align(size, READ_AHEAD), space, lds_size, self._declared, self._name_of, mapped
        )
        packer.block[: len(block)] = block
        packer.add(parameters, args)
        if packer.lds_size > target.max_lds:
            raise LaunchError(
                f"{name} would have {packer.lds_size:,} bytes of LDS "
                f"({self._descriptor.lds_size:,} of them static), "
                f"and {target.name} allows {target.max_lds:,}"
            )
        return packer

    def _block(self, data: bytes) -> bytes:
        """The explicit arguments, less any zeros with which a struct of them was padded."""
        declared = self._kernarg_size
        unknown = 0 if self._described else limits.KERNARG_BYTES
        room = min((p.offset for p in self._hidden), default=declared or unknown)
        ends = [p.offset + p.size for p in self._explicit]
        needed = max(ends, default=0 if self._hidden else declared)
        given = len(data) if ends else align(len(data), 16)  # the size may count padding
        if given < needed or len(data) > align(room, 16) or any(data[room:]):
            message = f"{self._plain_name} takes {needed or room} bytes of arguments"
            raise LaunchError(f"{message}, not {len(data)}", hint=f"it is {self._signature()}")
        return data[:room]

    def _declared(self, index: int) -> Declaration | None:
        parameters = self._module._declarations.get(self._name, [])
        return parameters[index] if len(parameters) == len(self._explicit) > index else None

    def _name_of(self, index: int) -> str:
        """With a line table, the name in the source; that can take another compile to find."""
        has_lines = self._module._line_table(self._descriptor.entry).rows
        declared = self._declared(index) if has_lines else None
        return (declared and declared.name) or f"argument {index}"

    def _parameters(self, args: Sequence[object]) -> tuple[tuple[Parameter, ...], int]:
        """Where each argument goes, and the size of them all."""
        name, declared = self._plain_name, self._kernarg_size
        if self._described:
            count = len(self._explicit)
            if len(args) != count:
                message = f"{name} takes {count} argument{'s' * (count != 1)}, not {len(args)}"
                raise LaunchError(message, hint=f"it is {self._signature()}")
            return self._explicit, declared
        parameters = infer_parameters(args)
        size = parameters[-1].offset + parameters[-1].size if parameters else 0
        if declared and not size <= declared <= align(size, 16):
            raise LaunchError(f"{name} takes {declared} bytes of arguments, not {size}")
        return parameters, max(size, declared)

    def _occupancy(self) -> str:
        """Before any launch, so with a likely block and no dynamic LDS."""
        from wavesim.observers.profiling.occupancy import occupancy

        descriptor, metadata = self._descriptor, self._metadata
        items = math.prod(metadata.required_block or [min(metadata.max_block, _LIKELY_BLOCK)])
        waves = -(-items // self.wave_size)
        fitting = occupancy(descriptor, waves_per_group=waves, lds_size=descriptor.lds_size)
        return f"{fitting}, in blocks of {items}"

    def _signature(self) -> str:
        parameters = ", ".join(map(describe, self._explicit)) if self._described else "..."
        return f"{self._plain_name}({parameters})"


def _extent(name: str, value: object) -> tuple[Dim3, int]:
    """Three sizes, and how many were given."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    sizes = value if isinstance(value, tuple | list) else (value,)
    if not 1 <= len(sizes) <= 3:
        raise LaunchError(f"{name} must have one to three sizes, not {len(sizes)}")
    x, y, z = [_count(name, size, 1) for size in sizes] + [1] * (3 - len(sizes))
    return (x, y, z), len(sizes)
