"""One wave, or many states of one, to set up, run and look at."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np

from wavesim import limits
from wavesim.compiler.code import Code
from wavesim.errors import UsageError, WavesimError
from wavesim.exec import Scheduler
from wavesim.isa.dtypes import to_bits
from wavesim.isa.instruction import EXEC, M0, VCC, Instruction
from wavesim.isa.mode import Mode
from wavesim.isa.registers import SCC
from wavesim.isa.semantics import chosen_semantics
from wavesim.isa.targets import DEFAULT_ARCH, Target, find_target
from wavesim.machine.hooks import Observer
from wavesim.machine.memory.space import AddressSpace
from wavesim.machine.views import RegisterFile, assign
from wavesim.numerics.lanes import Array, ballot, frozen
from wavesim.observers.chosen import Observers
from wavesim.observers.description import Description
from wavesim.pcode.types import BIT, integer
from wavesim.runtime.interactive.returns import returns_in
from wavesim.runtime.interactive.storage import CODE_BASE, Storage, StoredBatch
from wavesim.runtime.result import Run
from wavesim.support.displayed import Displayed
from wavesim.support.host_floats import host_floats
from wavesim.support.options import whole
from wavesim.toolchain.asm.program import Program, assemble

if TYPE_CHECKING:
    from wavesim.observers.names import Chosen

Source = str | Program | bytes | bytearray | memoryview | Iterable[Instruction | str]
_COPIED = ("_before", "_pick", "_program", "_semantics", "_space", "_storage")


class Wave(Displayed):
    """One wave to set up and run. It starts zeroed, with EXEC full and the MODE of compiled code.

    With `batch`, that many states run one program. Every array then gains a leading axis, and
    `exec`, `vcc`, `scc` and `m0` are arrays. Each state has its own LDS and `scratch_size` bytes of
    scratch a lane; mapped arrays are shared.
    """

    __slots__ = (
        "__weakref__",
        "_before",
        "_code",
        "_image",
        "_pick",
        "_program",
        "_semantics",
        "_space",
        "_storage",
    )

    def __init__(
        self,
        *,
        arch: str = DEFAULT_ARCH,
        wave_size: int | None = None,
        batch: int | None = None,
        lds_size: int | None = None,
        scratch_size: int | None = None,
        semantics: object = None,
    ) -> None:
        target = find_target(arch)
        if scratch_size is not None:
            scratch_size = whole("scratch_size", scratch_size, 0, limits.SCRATCH_BYTES)
        self._storage = Storage(
            target,
            target.wave_size(wave_size),
            1 if batch is None else whole("batch", batch, 1, limits.WAVE_BATCH),
            target.max_lds if lds_size is None else whole("lds_size", lds_size, 0, target.max_lds),
            scratch_size,
        )
        self._pick: int | slice = 0 if batch is None else slice(None)
        self._semantics = chosen_semantics(semantics)
        self._space = AddressSpace()
        self._program: Program | None = None
        self._before: tuple[Array, Array] | None = None  # the first state, before the last run

    def __repr__(self) -> str:
        batch = f", batch={self.batch}" if self.batch else ""
        return f"Wave(arch={self.arch!r}, wave_size={self.wave_size}{batch})"

    def __getstate__(self) -> dict[str, Any]:
        """Without compiled code, which cannot be pickled."""
        state = {name: getattr(self, name) for name in _COPIED}
        return state | {"image": self._image.tobytes() if self._program else b""}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name in _COPIED:
            setattr(self, name, state[name])
        if self._program:
            self._install(self._program, bytearray(state["image"]))

    def __copy__(self) -> Wave:
        """It has its own registers, LDS and scratch, and shares the arrays mapped so far."""
        own = {"_storage": deepcopy(self._storage), "_space": self._space.copy()}
        other = object.__new__(type(self))
        other.__setstate__(self.__getstate__() | own)
        return other

    @property
    def arch(self) -> str:
        return self._storage.target.arch

    @property
    def wave_size(self) -> int:
        return self._storage.wave_size

    @property
    def batch(self) -> int | None:
        return None if self._pick == 0 else self._storage.count

    # Arrays. They stay live across runs, and assigning to one fills it.

    def _vectors(self, registers: slice) -> Array:
        words: Array = self._storage.vectors[registers].transpose(1, 2, 0)[self._pick]
        return words

    @property
    def vgpr(self) -> Array:
        """The vector registers, as (lanes, registers) of uint32."""
        return self._vectors(slice(self._storage.target.vgpr_count))

    @vgpr.setter
    def vgpr(self, value: object) -> None:
        _fill(self.vgpr, value, "vgpr")

    @property
    def agpr(self) -> Array:
        """CDNA's accumulation registers. Other targets have none."""
        return self._vectors(slice(self._storage.target.vgpr_count, None))

    @agpr.setter
    def agpr(self, value: object) -> None:
        if not self.agpr.size:
            raise UsageError(f"{self.arch} has no accumulation registers")
        _fill(self.agpr, value, "agpr")

    @property
    def sgpr(self) -> Array:
        return self._storage.scalars[self._pick, : self._storage.target.sgpr_count]

    @sgpr.setter
    def sgpr(self, value: object) -> None:
        _fill(self.sgpr, value, "sgpr")

    @property
    def lds(self) -> Array:
        return self._storage.lds[self._pick, : self._storage.lds_size]

    @lds.setter
    def lds(self, value: object) -> None:
        _fill(self.lds, value, "lds")

    @property
    def v(self) -> RegisterFile:
        return RegisterFile("v", self.vgpr)

    @property
    def a(self) -> RegisterFile:
        return RegisterFile("a", self.agpr)

    @property
    def s(self) -> RegisterFile:
        """Scalar registers as types. Past the SGPRs come VCC at 106 and ttmp0 at 108."""
        return RegisterFile("s", self._storage.scalars[self._pick, :124])

    # Integers

    def _column(self, index: int, width: int = 32) -> Array:
        words = self._storage.scalars[:, index : index + width // 32]
        return words.view(f"u{width // 8}")[:, 0]

    def _get(self, column: Array) -> Any:
        return column if self.batch else column.item()

    def _set_mask(self, index: int, value: object, name: str) -> None:
        """A mask can also be given as a bool for each lane, or one for all."""
        size = self.wave_size
        if _holds_bools(value):
            lanes = np.empty((self._storage.count, size), bool)
            assign(lanes, to_bits(value, BIT, name), name)
            value = ballot(lanes, size)[:, 0]
        _fill_integer(self._column(index, size), value, name)

    @property
    def exec(self) -> Any:
        return self._get(self._column(EXEC, self.wave_size))

    @exec.setter
    def exec(self, value: object) -> None:
        self._set_mask(EXEC, value, "exec")

    @property
    def vcc(self) -> Any:
        return self._get(self._column(VCC, self.wave_size))

    @vcc.setter
    def vcc(self, value: object) -> None:
        self._set_mask(VCC, value, "vcc")

    @property
    def scc(self) -> Any:
        return self._get(self._column(SCC))

    @scc.setter
    def scc(self, value: object) -> None:
        assign(self._column(SCC), to_bits(_plain(value), BIT, "scc"), "scc")

    @property
    def m0(self) -> Any:
        return self._get(self._column(M0))

    @m0.setter
    def m0(self, value: object) -> None:
        _fill_integer(self._column(M0), value, "m0")

    @property
    def mode(self) -> Any:
        """A `Mode`; or a read-only array, if the states of a batch have different ones."""
        mode = _agreed(self._storage.modes)
        return Mode(mode) if isinstance(mode, int) else mode

    @mode.setter
    def mode(self, value: object) -> None:
        _fill_integer(self._storage.modes, value, "mode")

    @property
    def pc(self) -> Any:
        """Bytes from the start of the program; or a read-only array, if states have parted."""
        return _agreed(self._storage.offsets)

    @pc.setter
    def pc(self, value: object) -> None:
        assign(self._storage.offsets, to_bits(_plain(value), integer("u", 32), "pc"), "pc")
        self._storage.restart()

    @property
    def done(self) -> bool:
        """Whether every state has reached s_endpgm or the end of the loaded program."""
        storage, size = self._storage, len(self._program.code) if self._program else 0
        return bool((storage.ended | (storage.offsets == size)).all())

    @property
    def program(self) -> Program | None:
        return self._program

    # Running

    def map(self, array: Array) -> int:
        """Make an array global memory, in place, and give its address."""
        return self._space.map(array, f"array {len(self._space.regions)}")

    def load(self, program: Source) -> None:
        """Take text, a `Program`, machine code or built instructions, and go to its start."""
        target, size = self._storage.target, self.wave_size
        if isinstance(program, bytes | bytearray | memoryview):
            program = Program(code=bytes(program), arch=target.arch, wave_size=size)
        elif not isinstance(program, Program):
            source = [program] if isinstance(program, Instruction) else program
            program = assemble(source, arch=target.arch, wave_size=size)
        theirs = find_target(program.arch)
        needs_ecc_off = target.sram_ecc and not theirs.sram_ecc
        if needs_ecc_off or (theirs.tables, program.wave_size) != (target.tables, size):
            made_for = f"{program.arch} wave{program.wave_size}"
            raise UsageError(f"the program is for {made_for}, and this is {target.arch} wave{size}")
        self._install(program, bytearray(program.code + program.data))
        self._storage.offsets[:] = 0
        self._storage.restart()

    def _install(self, program: Program, image: bytearray) -> None:
        self._code = code_of(program, self._storage.target)
        self._program, self._image = program, np.frombuffer(image, np.uint8)

    def run(
        self,
        program: Source | None = None,
        *,
        max_steps: int | None = limits.DEFAULT_MAX_STEPS,
        trace: Chosen = None,
        check: str | Iterable[str] | None = None,
        profile: bool = False,
    ) -> Run:
        """Run a program to s_endpgm, a function's return or its end. With none, go on.

        After an error, the registers are as they were at its instruction, and `pc` is there.
        `trace` keeps history in the result: True, or in a batch the numbers of some states.
        `check` and `profile` are as for `Kernel.launch`. For checks, the state before the run
        counts as written and complete.
        """
        if max_steps is not None:
            max_steps = whole("max_steps", max_steps, 1)
        if program is not None:
            self.load(program)
        observers = Observers(self._describe, trace=trace, check=check, profile=profile)
        with observers.watching():
            run = self._execute(max_steps, stop_quietly=False, observers=observers.all)
        return run._with_outcome_of(observers)

    def step(self, count: int = 1) -> Run:
        """Execute the next `count` instructions of each state that has not ended."""
        return self._execute(whole("count", count, 1), stop_quietly=True)

    def _loaded(self) -> Program:
        if self._program is None:
            raise UsageError("no program is loaded", hint="call wave.load(program) first")
        return self._program

    def _describe(self) -> Description:
        from wavesim.observers.listing import Listing  # a plain run lists no code

        storage, target = self._storage, self._storage.target
        return Description(
            listing=Listing.of_program(self._loaded(), self._code),
            semantics=self._semantics,
            grid=(storage.count, 1, 1),
            waves_per_group=1,
            registers={"s": target.sgpr_count, "v": target.vgpr_count, "a": target.vgpr_count},
            lds_size=storage.lds_size,
            scratch_size=storage.scratch_size,
            spans_units=True,
            starts_defined=True,
        )

    def _execute(
        self, steps: int | None, stop_quietly: bool, observers: Sequence[Observer] = ()
    ) -> Run:
        self._loaded()
        if self._storage.interrupted:
            hint = "load a program, or set pc, to go on from the registers as they are"
            raise UsageError("the last run was interrupted, so pc is not exact", hint=hint)
        self._before = self._storage.vectors[:, 0].copy(), self._storage.scalars[0].copy()
        space = self._space.copy()
        space.map_at(CODE_BASE, self._image, "program")
        batch = StoredBatch(self._storage, space, observers)
        scheduler = Scheduler(batch, self._code, self._semantics, steps, stop_quietly=stop_quietly)
        try:
            with host_floats():
                while scheduler.live:
                    for _ in scheduler.turn():
                        pass
        except BaseException as error:
            self._storage.interrupted = not isinstance(error, WavesimError)
            raise
        finally:
            for waves in scheduler.groups():
                waves.count_steps()
                batch.retire(waves, ended=False)
            self._storage.clocks += batch.steps
        return Run(instructions=int(batch.steps.sum()), approximate=frozenset(batch.approximate))


def code_of(program: Program, target: Target) -> Code:
    labels = {name: CODE_BASE + offset for name, offset in program.labels.items()}
    returns = frozenset(CODE_BASE + offset for offset in returns_in(program))
    size = program.wave_size
    return Code(program.code, CODE_BASE, target, size, labels, fragment=True, returns=returns)


def _holds_bools(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_holds_bools, value))
    return isinstance(value, bool) or getattr(value, "dtype", None) == np.dtype(bool)


def _plain(value: object) -> object:
    """Integers of any dtype are taken by value where the register is itself just a number."""
    is_integers = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "iu"
    return np.asarray(value).tolist() if is_integers else value


def _fill(destination: Array, value: object, name: str) -> None:
    assign(destination, to_bits(value, integer("u", destination.itemsize * 8), name), name)


def _fill_integer(destination: Array, value: object, name: str) -> None:
    """A negative int stands for its two's complement, so -1 is every lane."""
    modulus = 1 << 8 * destination.itemsize
    if isinstance(value, int) and -modulus // 2 <= value < 0:
        value += modulus
    same = getattr(value, "dtype", None) == destination.dtype
    _fill(destination, value if same else _plain(value), name)


def _agreed(values: Array) -> int | Array:
    first: int = values.item(0)
    return first if (values == first).all() else frozen(values.copy())
