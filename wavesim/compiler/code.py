"""Machine code at an address."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial

from wavesim.compiler.blocks import Block, shared_block
from wavesim.compiler.liveness import Liveness, Start, Stretch
from wavesim.compiler.loops import Loops
from wavesim.compiler.lower.registers import Live
from wavesim.compiler.steps import Step, compiler_for, text_of
from wavesim.errors import (
    DecodeError,
    ExecutionError,
    PseudocodeError,
    Trap,
    UnsupportedInstruction,
)
from wavesim.isa.encoding.decode import decode
from wavesim.isa.semantics import Semantics
from wavesim.isa.targets import Target
from wavesim.isa.vgpr_msbs import with_msbs

_LONGEST_BLOCK = 200

Blocks = dict[Start, Block]


class Code:
    """Executable bytes, decoded and compiled as waves reach them. Keep it to keep that work."""

    def __init__(
        self,
        data: bytes,
        base: int,
        target: Target,
        wave_size: int,
        symbols: Mapping[str, int],
        *,
        origin: int | None = None,
        fragment: bool = False,
        returns: frozenset[int] = frozenset(),
    ) -> None:
        """`symbols` gives the addresses of functions and labels, for error messages.

        `origin` is the address that users know as 0, if that is not `base`.
        A `fragment` ends where its bytes do, and its registers are looked at afterwards. It also
        ends where it returns to its caller: `returns` has the address after each such jump.
        """
        self.data, self.base, self.target, self.wave_size = data, base, target, wave_size
        self.symbols, self.fragment, self.returns = symbols, fragment, returns
        self.origin, self.end = base if origin is None else origin, base + len(data)
        self.source_at: Callable[[int], object] | None = None  # for errors
        self._blocks: dict[Semantics, Blocks] = {}
        self._liveness: dict[Semantics, Liveness] = {}

    @cached_property
    def loops(self) -> Loops:
        return Loops(self.data, self.base, self.target, self.wave_size)

    def known_blocks(self, semantics: Semantics) -> Blocks:
        return self._blocks.setdefault(semantics, {})

    def block(self, pc: int, mode: int, semantics: Semantics) -> Block:
        """The steps from `pc` to the next one that the scheduler must see."""
        if not self.base <= pc < self.end or (pc - self.base) % 4:
            what = "runs off the end of" if pc == self.end else f"jumps to {pc:#x}, which is not in"
            lost = "check function pointers; a stack_size too small also loses return addresses"
            hint = lost if pc == 0 else "end every path with s_endpgm"
            raise Trap(f"a wave {what} its code", hint=hint)
        compiler, offset = compiler_for(self.target, self.wave_size, semantics), pc - self.base
        steps = [compiler.step(self.data, offset, mode)]
        # A bad instruction is an error only for a wave that gets there.
        with suppress(ExecutionError, PseudocodeError):
            while not (steps[-1].traits.ends_block or steps[-1].traits.alone):
                offset += steps[-1].size
                if offset >= len(self.data) or len(steps) == _LONGEST_BLOCK:
                    break
                step = compiler.step(self.data, offset, steps[-1].next_mode)
                if step.traits.alone:
                    break
                steps.append(step)
        if self.fragment:
            block = shared_block(tuple(steps))
        else:
            block = Block(steps, partial(self._live_after, pc, semantics))
        self.known_blocks(semantics)[pc, mode] = block
        return block

    def _live_after(self, pc: int, semantics: Semantics, offset: int, step: Step) -> Live:
        liveness = self._liveness.setdefault(semantics, Liveness(partial(self._stretch, semantics)))
        return liveness.before(_successors(pc + offset, step))

    def _stretch(self, semantics: Semantics, start: Start) -> Stretch | None:
        try:
            block = self.known_blocks(semantics).get(start) or self.block(*start, semantics)
        except (ExecutionError, PseudocodeError):
            return None
        flows = [step.rough_flow for step in block.steps]
        return Stretch(flows, _successors(start[0] + block.offsets[-2], block.steps[-1]))

    def public_pc(self, pc: int) -> int:
        """A wave's address as every public `pc` has it. A wild jump can make it negative."""
        return (pc - self.origin + (1 << 63)) % (1 << 64) - (1 << 63)

    def location(self, pc: int) -> str:
        """`name+0x4c`, from the nearest symbol at or before an address."""
        if not self.base <= pc <= self.end:
            return hex(pc % (1 << 64))
        before = [(address, name) for name, address in self.symbols.items() if address <= pc]
        address, name = max(before, key=lambda pair: pair[0], default=(self.origin, ""))
        return f"{name}+{pc - address:#x}" if name else f"{pc - address:#x}"

    def describe(self, error: ExecutionError, pc: int, mode: int = 0) -> None:
        error.pc, error.location = self.public_pc(pc), self.location(pc)
        if isinstance(error, DecodeError):
            error.offset = error.pc
        if self.base <= pc < self.end:
            error.source = self.source_at and self.source_at(pc)
            with suppress(DecodeError):
                error.instruction = self.text(pc, mode)

    def text(self, pc: int, mode: int) -> str:
        """The instruction at an address, with the VGPRs that it uses in a MODE if they exist."""
        instruction = decode(self.data, pc - self.base, self.target, self.wave_size)
        with suppress(UnsupportedInstruction):
            instruction = with_msbs(instruction, mode, self.target)
        return text_of(instruction, self.target)


def _successors(pc: int, step: Step) -> list[Start] | None:
    targets = step.rough_flow.targets
    return None if targets is None else [(pc + target, step.next_mode) for target in targets]
