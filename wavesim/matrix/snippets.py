"""Assembly as a subject."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from wavesim.errors import UsageError
from wavesim.isa.targets import find_target
from wavesim.matrix import constants, noise
from wavesim.matrix.datatypes import Array, comma, find_dtype
from wavesim.matrix.options import settle, step_limit, text, title
from wavesim.matrix.registers import TypedRegister, named_types, places
from wavesim.matrix.scalar_runs import ScalarRuns
from wavesim.matrix.subjects import (
    PLACEHOLDER,
    Function,
    Repeated,
    Setting,
    Subject,
    Variant,
    needed,
)
from wavesim.runtime.interactive.wave import Wave
from wavesim.toolchain.asm.program import Program, assemble

_WAVES = 512  # at a time, each with an LDS of its own
_FEWEST_WAVES = 128  # so that noise takes many values, however few the cases


@dataclass(frozen=True)
class Snippet(Subject):
    """Assembly, with the registers that hold its arguments and results, and their types.

    `{dtype}` in the text or in a type stands for each dtype of the matrix. All else starts
    as noise. Cases fill the lanes in order, or a wave each if any argument or result is scalar.
    """

    text: str
    _: KW_ONLY
    inputs: Mapping[str, object]
    outputs: Mapping[str, object]
    name: str | None = None

    def __post_init__(self) -> None:
        text("a snippet", self.text)
        settle(self, name=title(self.name, self.text))
        for side in ("inputs", "outputs"):
            types = named_types(side, getattr(self, side))
            if not types:
                raise UsageError(f"a snippet needs {side}", hint="name them, as in {'v0': 'f32'}")
            settle(self, **{side: {name: _spelt(type) for name, type in types.items()}})
            if PLACEHOLDER not in repr(types):
                places(side, types)

    def _variants(self, dtypes: Sequence[str] | None, setting: Setting) -> Iterator[Variant]:
        name = str(self.name)
        if PLACEHOLDER not in repr([self.text, self.inputs, self.outputs]):
            yield _Variant(name, places("inputs", self.inputs)[0].port.dtype.name, self)
            return
        for dtype in needed(dtypes, name):
            yield _Variant(name.replace(PLACEHOLDER, dtype), dtype, self)


def _spelt(type: object) -> str | None:
    return type if type is None or isinstance(type, str) else find_dtype(type).name


@dataclass(frozen=True)
class _Variant(Variant):
    name: str
    dtype: str
    snippet: Snippet

    def _filled(self, types: Mapping[str, object]) -> dict[str, object]:
        return {k: v and str(v).replace(PLACEHOLDER, self.dtype) for k, v in types.items()}

    def _parts(self) -> tuple[str, dict[str, object], dict[str, object]]:
        source = self.snippet.text.replace(PLACEHOLDER, self.dtype)
        return source, self._filled(self.snippet.inputs), self._filled(self.snippet.outputs)

    def build(self, setting: Setting) -> Function:
        source, inputs, outputs = self._parts()
        program = assemble(source, arch=setting.arch, wave_size=setting.wave_size)
        built = as_function(program, places("inputs", inputs), places("outputs", outputs), setting)
        built.numbers = (*constants.in_text(source), *built.numbers)
        return built

    def python(self, setting: Setting, arguments: Sequence[str]) -> str:
        call = comma([*arguments, *setting.keywords("arch", "wave_size", "mode")])
        snippet = "wavesim.matrix.Snippet({!r}, inputs={}, outputs={})".format(*self._parts())
        return f"{snippet}({call})"


def as_function(
    program: Program, inputs: list[TypedRegister], outputs: list[TypedRegister], setting: Setting
) -> Function:
    used = noise.footprint(program, setting.semantics)
    has_lanes = not used.is_scalar or any(place.by_lane for place in (*inputs, *outputs))
    kind = _Function if has_lanes or setting.check else _ScalarFunction  # checks watch a `Wave`
    return kind(program, used, inputs, outputs, setting)


class _Function(Repeated):
    sees_lanes = True

    def __init__(
        self,
        program: Program,
        used: noise.Footprint,
        inputs: list[TypedRegister],
        outputs: list[TypedRegister],
        setting: Setting,
    ) -> None:
        self._program, self._used = program, used
        self._sources, self._results, self._setting = inputs, outputs, setting
        self.inputs = tuple(place.port for place in inputs)
        self.outputs = tuple(place.port for place in outputs)
        by_lane = all(place.by_lane for place in (*inputs, *outputs))
        self._lanes = self._program.wave_size if by_lane else 1
        self.code = self._program.code + self._program.data
        self.numbers = tuple(constants.in_program(program))
        self._target = find_target(setting.arch)
        self._named = noise.Registers.of([*inputs, *outputs], self._target)
        self.copied = frozenset(self._unwritten())

    def _unwritten(self) -> Iterator[str]:
        for place in self._results:
            registers = noise.Registers.of([place], self._target)
            if not registers & self._used.writes:
                if not registers & noise.Registers.of(self._sources, self._target):
                    hint = "name the register that holds the result"
                    raise UsageError(f"the snippet never writes {place.port.name}", hint=hint)
                yield place.port.name

    def trials(self, arrays: Sequence[Array]) -> list[Array]:
        waves = -(-len(arrays[0]) // self._lanes)
        return self._in_pieces(arrays, copies=-(-_FEWEST_WAVES // waves))

    def retrials(self, arrays: Sequence[Array]) -> list[Array]:
        return self._in_pieces(arrays, copies=None)

    def _in_pieces(self, arrays: Sequence[Array], copies: int | None) -> list[Array]:
        step = _WAVES * self._lanes
        starts = range(0, len(arrays[0]), step)
        run = self._wave_each if self._lanes == 1 else self._lane_each
        pieces = [run([x[start : start + step] for x in arrays], copies) for start in starts]
        return [np.concatenate(column, axis=2) for column in zip(*pieces, strict=True)]

    def _lane_each(self, arrays: Sequence[Array], copies: int | None) -> list[Array]:
        count = len(arrays[0])
        # Spare lanes repeat the last case, since zeros might fault or never finish.
        cases = np.minimum(np.arange(count + -count % self._lanes), count - 1)
        cases = cases.reshape(-1, self._lanes)
        return [
            bits.reshape(len(bits), 1, -1, *port.axis)[:, :, :count]
            for port, bits in zip(self.outputs, self._in_fills(arrays, copies, cases), strict=True)
        ]

    def _wave_each(self, arrays: Sequence[Array], copies: int | None) -> list[Array]:
        """A case fills its wave. Then it has one lane among other cases, as a further "lane"."""
        own, lanes = np.arange(len(arrays[0])), np.arange(self._program.wave_size)
        results = self._in_fills(arrays, copies, np.repeat(own[:, None], len(lanes), axis=1))
        among_others, lane = results, own % 32
        if all(any(x.by_lane for x in side) for side in (self._sources, self._results)):
            cases = (own[:, None] + lanes - lane[:, None]) % len(own)
            among_others = self._in_fills(arrays, copies, cases, own)
        return [
            np.concatenate([mixed[:, None, own, lane], alone.swapaxes(1, 2)], axis=1)
            if place.by_lane
            else alone[:, None]
            for place, alone, mixed in zip(self._results, results, among_others, strict=True)
        ]

    def _in_fills(
        self,
        arrays: Sequence[Array],
        copies: int | None,
        cases: Array,
        scalar_cases: Array | None = None,
    ) -> list[Array]:
        """`cases` has the case of each lane of each wave. Results gain a first axis, of fills.

        Each of the `copies` of a wave has its own noise. With None, there are zeros for noise.
        """
        setting, (waves, size), seeds, runs = self._setting, cases.shape, None, []
        copy, rows = np.divmod(np.arange(batch := waves * (copies or 1)), waves)
        cases = cases[rows]
        scalar_cases = cases[:, 0] if scalar_cases is None else scalar_cases[rows]
        if copies:
            seeds = noise.seeds_of(arrays)[cases] + (size * copy[:, None]).astype(np.uint32)
            if self._lanes == 1:
                seeds += np.arange(size, dtype=np.uint32)
        for inverted in (False, True):
            wave = Wave(arch=setting.arch, wave_size=size, batch=batch, semantics=setting.semantics)
            wave.mode = setting.effective_mode
            noise.fill(wave, self._used, self._named, seeds, inverted=inverted)
            for place, bits in zip(self._sources, arrays, strict=True):
                place.write(wave, bits[cases if place.by_lane else scalar_cases])
            with step_limit() as most:
                wave.run(self._program, max_steps=most, check=(copies and setting.check) or None)
            runs.append([place.read(wave) for place in self._results])
        results = (np.concatenate(pair) for pair in zip(*runs, strict=True))
        return [bits.reshape(-1, waves, *bits.shape[1:]) for bits in results]


class _ScalarFunction(_Function):
    """All cases run at once, and only once if the code shows that nothing else can reach them."""

    def __init__(
        self,
        program: Program,
        used: noise.Footprint,
        inputs: list[TypedRegister],
        outputs: list[TypedRegister],
        setting: Setting,
    ) -> None:
        super().__init__(program, used, inputs, outputs, setting)
        for place in (*inputs, *outputs):
            if place.file == "s" and place.scalar_numbers.stop > self._target.sgpr_count:
                port = place.port
                raise UsageError(f"{setting.arch} has no {port.name} of type {port.type}")
        self._run = ScalarRuns(program, inputs, outputs, setting)
        self.sees_lanes = not noise.cannot_matter(program, inputs, outputs, setting.semantics)

    def _in_pieces(self, arrays: Sequence[Array], copies: int | None) -> list[Array]:
        count, size, seeds = len(arrays[0]), self._program.wave_size, None
        if copies and self.sees_lanes:
            seeds = (noise.seeds_of(arrays) + size * np.arange(copies, dtype="u4")[:, None]).ravel()
            arrays = [np.concatenate([array] * copies) for array in arrays]
        unset = partial(noise.scalar, target=self._target, wave_size=size, used=self._used)
        runs = [
            self._run(arrays, partial(unset, seeds=seeds, inverted=inverted))
            for inverted in ((False, True) if self.sees_lanes else (False,))
        ]
        results = (np.concatenate(column) for column in zip(*runs, strict=True))
        return [bits.reshape(-1, 1, count, *bits.shape[1:]) for bits in results]
