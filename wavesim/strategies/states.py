"""Whole waves."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from wavesim.errors import UnknownName
from wavesim.isa.mode import Mode
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.matrix.datatypes import Array, Value, comma
from wavesim.matrix.registers import TypedRegister, places
from wavesim.runtime.interactive.wave import Wave
from wavesim.strategies.values import Filler, exec_masks

_DEFAULT_REGISTERS = (*(f"{file}{n}" for file in "vs" for n in range(8)), "vcc", "scc", "m0")
_SHOWN = 4  # lanes of a register


@dataclass(frozen=True, repr=False, eq=False)
class WaveState:
    """Drawn by `wave_states`. `state["v0"]` is a register's values, and `wave()` a new wave."""

    arch: str
    wave_size: int
    exec: int
    mode: Mode
    _contents: Mapping[TypedRegister, Array]

    def wave(self, *, semantics: object = None) -> Wave:
        """A new wave in this state."""
        wave = Wave(arch=self.arch, wave_size=self.wave_size, semantics=semantics)
        self._put_in(wave)
        return wave

    def _put_in(self, wave: Wave) -> None:
        wave.exec, wave.mode = self.exec, self.mode
        for place, bits in self._contents.items():
            place.write(wave, bits)

    def __getitem__(self, register: str) -> Any:
        drawn = {place.port.name: place for place in self._contents}
        if (place := drawn.get(register)) is None:
            raise UnknownName(f"{register!r} was not drawn", hint=f"there are {comma(drawn)}")
        return self._contents[place].copy().view(place.port.dtype.numpy)[()]

    def _in_lane(self, lane: int) -> Iterator[Value]:
        for place, bits in self._contents.items():
            yield place.port.value(bits[lane] if place.by_lane else bits)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Hypothesis would otherwise print every field of a dataclass."""
        printer.text(repr(self))

    def __repr__(self) -> str:
        """Only what is not zero."""
        lines = [f"{self.arch} wave{self.wave_size}, exec {self.exec:#x}, {self.mode!r}"]
        for place, bits in self._contents.items():
            if not bits.any():
                continue
            if not place.by_lane:
                lines.append(f"{place.port.name} = {place.port.value(bits)}")
                continue
            used = np.flatnonzero(bits.reshape(self.wave_size, -1).any(1))
            shown = [f"lane {n}: {place.port.value(bits[n])}" for n in used[:_SHOWN]]
            shown += [f"and {len(used) - _SHOWN} more"] * (len(used) > _SHOWN)
            lines.append(f"{place.port.name} = {', '.join(shown)}")
        return "<WaveState " + "\n  ".join(lines) + ">"


def wave_states(
    registers: Mapping[str, object] | Sequence[str] = _DEFAULT_REGISTERS,
    *,
    arch: str = DEFAULT_ARCH,
    wave_size: int | None = None,
    exec: int | st.SearchStrategy[int] | None = None,
    mode: int | st.SearchStrategy[int] | None = None,
) -> st.SearchStrategy[WaveState]:
    """These registers are filled, as in `{"v0": "f32", "s[2:3]": "u64"}`, and the rest zero.

    By default EXEC is drawn from `exec_masks` and MODE is the target's; each may be a value or a
    strategy. All registers shrink together, to one lane.
    """
    return states_of(places("registers", registers), arch, wave_size, exec, mode)


def states_of(
    filled: Sequence[TypedRegister],
    arch: str,
    wave_size: int | None,
    exec: int | st.SearchStrategy[int] | None,
    mode: int | st.SearchStrategy[int] | None,
) -> st.SearchStrategy[WaveState]:
    target = find_target(arch)
    size = target.wave_size(wave_size)
    blank = Wave(arch=arch, wave_size=size)
    for place in filled:
        place.read(blank)  # refuses a register that the target lacks
    if exec is None:
        exec = exec_masks(wave_size=size)
    elif not isinstance(exec, st.SearchStrategy):
        blank.exec = exec
        exec = st.just(blank.exec)
    if not isinstance(mode, st.SearchStrategy):
        mode = st.just(Mode(target.default_mode if mode is None else mode))

    @st.composite
    def wave_states(draw: st.DrawFn) -> WaveState:
        filler = Filler(draw, size)
        contents = {
            place: filler.lanes(place.port) if place.by_lane else filler.scalar(place.port)
            for place in filled
            if place.file != "exec"
        }
        return WaveState(target.arch, size, draw(exec), Mode(draw(mode)), contents)

    return wave_states()
