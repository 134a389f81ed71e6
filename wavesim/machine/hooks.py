"""How tools watch a run from outside the engine. An observer must change no state."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from wavesim.compiler.effects import AccessKind, Space

if TYPE_CHECKING:
    from wavesim.compiler.blocks import Block
    from wavesim.compiler.steps import Step
    from wavesim.errors import ExecutionError
    from wavesim.machine.barriers import Phases
    from wavesim.machine.batch import Batch
    from wavesim.machine.memory.access import Words
    from wavesim.machine.memory.buffer import BufferAccess
    from wavesim.machine.waves import Waves
    from wavesim.numerics.lanes import Active, Array


class Access(NamedTuple):
    """`size` bytes at `base + offset` in each active lane. A scalar load uses lane 0."""

    kind: AccessKind
    space: Space
    active: Active
    base: int
    offset: Array
    size: int
    words: Words  # loaded, stored, or an atomic's operands


class Observer:
    """With any observer, waves run one instruction at a time, on the same schedule as without."""

    reads_registers = True  # if none does but for EXEC, waves run a piece at a time, fused

    def start(self, batch: Batch) -> None:
        """A batch of workgroups is admitted. Several can be live at once."""

    def sees_start(self, step: Step) -> bool:
        """Whether `before` is called for a step. It is asked once, to save a call at each run."""
        return type(self).before is not Observer.before

    def sees_end(self, step: Step) -> bool:
        """The same for `after`."""
        return type(self).after is not Observer.after

    def before(self, waves: Waves, step: Step) -> bool:
        """The waves are about to execute a step. Return True to pause the scheduler here."""
        return False

    def before_piece(self, waves: Waves, piece: Block) -> None:
        """In place of `before` and `after`, for one of `Block.pieces`."""

    def access(self, waves: Waves, access: Access) -> None:
        """The current step has touched memory."""

    def buffer(self, waves: Waves, kind: AccessKind, buffer: BufferAccess) -> None:
        """The current step goes through a descriptor. `access` sees only the lanes in range."""

    def after(self, waves: Waves, step: Step) -> None:
        """The step is done, but `waves.pc` is still its address."""

    def signalled(self, waves: Waves, phases: Phases) -> None:
        """The current step has signalled a barrier."""

    def released(self, waves: Waves, phases: Phases) -> None:
        """The waves pass a barrier, which joins them to those that `signalled` the same phase."""

    def fault(self, waves: Waves, error: ExecutionError) -> None:
        """The run ends with an error, which names one of these waves. They stand at its place."""

    def finish(self, batch: Batch) -> None:
        """Every wave of the batch has ended."""
