"""Assembly as a subject."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from wavesim.asm.program import assemble
from wavesim.errors import UsageError
from wavesim.interactive.wave import Wave
from wavesim.matrix.datatypes import Array, comma, dtype_label
from wavesim.matrix.options import settle, step_limit, text, title
from wavesim.matrix.registers import Place, named_types, places
from wavesim.matrix.subjects import PLACEHOLDER, Function, Setting, Subject, Variant, needed

_WAVES = 512  # at a time, each with an LDS of its own


@dataclass(frozen=True)
class Snippet(Subject):
    """Assembly, with the registers that hold its arguments and results, and their types.

    `{dtype}` in the text or in a type stands for each dtype of the matrix. Other registers start
    at zero. Cases fill the lanes in order, or a wave each if any argument or result is scalar.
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
    return type if type is None or isinstance(type, str) else dtype_label(type)


@dataclass(frozen=True)
class _Variant(Variant):
    name: str
    dtype: str
    snippet: Snippet

    def subject_alone(self) -> Subject:
        return self.snippet

    def _filled(self, types: Mapping[str, object]) -> dict[str, object]:
        return {k: v and str(v).replace(PLACEHOLDER, self.dtype) for k, v in types.items()}

    def _parts(self) -> tuple[str, dict[str, object], dict[str, object]]:
        source = self.snippet.text.replace(PLACEHOLDER, self.dtype)
        return source, self._filled(self.snippet.inputs), self._filled(self.snippet.outputs)

    def build(self, setting: Setting) -> Function:
        source, inputs, outputs = self._parts()
        return _Function(source, places("inputs", inputs), places("outputs", outputs), setting)

    def python(self, setting: Setting, arguments: Sequence[str]) -> str:
        call = comma([*arguments, *setting.keywords("arch", "wave_size", "mode")])
        snippet = "wavesim.matrix.Snippet({!r}, inputs={}, outputs={})".format(*self._parts())
        return f"{snippet}({call})"


class _Function(Function):
    def __init__(
        self, source: str, inputs: list[Place], outputs: list[Place], setting: Setting
    ) -> None:
        self._program = assemble(source, arch=setting.arch, wave_size=setting.wave_size)
        self._sources, self._results, self._setting = inputs, outputs, setting
        self.inputs = tuple(place.port for place in inputs)
        self.outputs = tuple(place.port for place in outputs)
        by_lane = all(place.by_lane for place in (*inputs, *outputs))
        self._lanes = self._program.wave_size if by_lane else 1

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        step = _WAVES * self._lanes
        starts = range(0, len(arrays[0]), step)
        pieces = [self._run([array[start : start + step] for array in arrays]) for start in starts]
        return [np.concatenate(column) for column in zip(*pieces, strict=True)]

    def _run(self, arrays: Sequence[Array]) -> list[Array]:
        count, size, setting = len(arrays[0]), self._program.wave_size, self._setting
        batch = -(-count // self._lanes)
        wave = Wave(arch=setting.arch, wave_size=size, batch=batch, semantics=setting.semantics)
        wave.mode = setting.effective_mode
        # Spare lanes repeat the last case, since zeros might fault or never finish.
        order = np.minimum(np.arange(batch * self._lanes), count - 1).reshape(batch, -1)
        by_lane = np.broadcast_to(order, (batch, size))
        for place, bits in zip(self._sources, arrays, strict=True):
            place.write(wave, bits[by_lane if place.by_lane else order[:, 0]])
        with step_limit() as most:
            wave.run(self._program, max_steps=most)
        results = [(place, place.read(wave)) for place in self._results]
        return [
            place.port.recast(bits[:, : self._lanes] if place.by_lane else bits)[:count]
            for place, bits in results
        ]
