"""Figures, drawn with Matplotlib and without pyplot's global state."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from wavesim.debug import Trace
from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa.matrix_layout import operand_layouts
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.notebook.player import traces_of
from wavesim.numerics.lanes import lane_bits
from wavesim.numerics.layouts import Layout
from wavesim.observers.tracing.snapshot import describe_wave
from wavesim.runtime.result import Run
from wavesim.support.escapes import without_math
from wavesim.support.extras import need
from wavesim.support.options import whole
from wavesim.toolchain.asm.program import assemble

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Traces = Trace | Run | Sequence[Trace]

_MOST_WAVES, _MOST_COLUMNS, _MOST_BARS = 16, 2000, 30
_UNITS = {  # the first prefix that fits
    "matrix": ("v_wmma", "v_swmmac", "v_mfma", "v_smfmac"),
    "vector": ("v_",),
    "waits and hints": ("s_wait", "s_nop", "s_delay_alu", "s_clause", "s_sleep"),
    "control": (
        "s_branch",
        "s_cbranch",
        "s_barrier",
        "s_endpgm",
        "s_setpc",
        "s_set_pc",
        "s_swap",
        "s_add_pc",
        "s_call",
    ),
    "memory": ("global_", "flat_", "scratch_", "buffer_", "tbuffer_", "s_load", "s_buffer"),
    "LDS": ("ds_",),
    "scalar": ("",),
}


def _figure(width: float, height: float) -> Figure:
    need("matplotlib.figure", "a plot", "notebook")
    from wavesim.notebook.figure import ShownFigure

    return ShownFigure(figsize=(width, height), layout="constrained")


def plot_exec(traces: Traces) -> Figure:
    """Which lanes were active at each step, with a strip for each wave."""
    found = traces_of(traces)
    if len(found) > _MOST_WAVES:
        hint = f"pass some of them, as run.traces[:{_MOST_WAVES}]"
        raise UsageError(f"{len(found)} waves are too many for one plot", hint=hint)
    figure = _figure(9, 0.6 + 1.7 * len(found))
    strips = figure.subplots(len(found), sharex=True, squeeze=False)[:, 0]
    for axes, trace in zip(strips, found, strict=True):
        size, steps = trace.wave_size, max(len(trace), 1)
        masks = trace.exec if len(trace) else np.zeros(1)
        active = lane_bits(masks.astype(f"u{size // 8}"), size)
        # A long trace is averaged, so that a brief divergence still shows.
        shares = [part.mean(axis=0) for part in np.array_split(active, min(steps, _MOST_COLUMNS))]
        extent = (0, steps, size - 0.5, -0.5)
        style: dict[str, Any] = {"aspect": "auto", "interpolation": "nearest", "vmin": 0}
        axes.imshow(np.transpose(shares), "Blues", extent=extent, vmax=1.3, **style)
        name = f"{trace._listing.name}, {describe_wave((trace.workgroup, trace.wave))}"
        axes.set_title(without_math(f"{name}: {active.mean():.0%} of lanes active"), size=10)
        axes.set(ylabel="lane", yticks=[*range(0, size, size // 4), size - 1])
    strips[-1].set(xlabel="step", xlim=(0, max(1, *map(len, found))))
    return figure


def _unit(mnemonic: str) -> str:
    return next(unit for unit, prefixes in _UNITS.items() if mnemonic.startswith(prefixes))


def plot_mix(traces: Traces) -> Figure:
    """How often the traced waves ran each instruction, coloured by its kind."""
    counts: Counter[str] = Counter()
    for trace in traces_of(traces):
        counts.update(trace.mix)
    commonest = counts.most_common(_MOST_BARS)
    figure = _figure(8, 1.4 + 0.2 * len(commonest))
    axes = figure.subplots()
    for number, unit in enumerate(_UNITS):
        bars = {row: count for row, (name, count) in enumerate(commonest) if _unit(name) == unit}
        if bars:
            share = sum(n for name, n in counts.items() if _unit(name) == unit) / counts.total()
            label = f"{unit} {share:.0%}"
            axes.barh(list(bars), list(bars.values()), color=f"C{number}", label=label)
    axes.set_yticks(range(len(commonest)), [name for name, _ in commonest], size=8)
    rarer = f"; {len(counts) - _MOST_BARS} rarer ones are left out" * (len(counts) > _MOST_BARS)
    axes.set(xlabel="times executed", ylim=(max(len(commonest), 1) - 0.5, -0.5))
    axes.locator_params(axis="x", integer=True)
    axes.set_title(f"{counts.total():,} instructions{rarer}", size=10)
    if commonest:
        axes.legend(loc="lower right", frameon=False)
    return figure


def plot_layout(
    instruction: str,
    *,
    arch: str = DEFAULT_ARCH,
    wave_size: int | None = None,
    operands: Sequence[str] = ("A", "B", "D"),
    block: int = 0,
) -> Figure:
    """The lane (as a number) and the register (as a colour) of each element of a matrix operand.

    `instruction` is a mnemonic, or a whole line with modifiers. `block` picks one of several
    products or, for RDNA3's A and B, one of the copies.
    """
    if not isinstance(instruction, str):
        raise UsageTypeError(f"plot_layout takes a mnemonic or a line, not {instruction!r}")
    target, mnemonic, modifiers = find_target(arch), instruction.strip().lower(), None
    wave_size = target.wave_size(wave_size)
    if len(mnemonic.split()) > 1:
        program = assemble(instruction, arch=arch, wave_size=wave_size)
        for found in list(program.instructions.values())[:1]:
            mnemonic, modifiers = found.mnemonic, found.modifiers
    layouts = operand_layouts(mnemonic, arch=arch, wave_size=wave_size, modifiers=modifiers)
    names: list[Any] = list(operands) if isinstance(operands, list | tuple) else [operands]
    if not names or not all(isinstance(name, str) and name in layouts for name in names):
        raise UsageError(f"operands must be among {list(layouts)}, not {operands!r}")
    chosen = [layouts[name] for name in names]
    block = whole("block", block, 0, max(len(layout.lane) for layout in chosen) - 1)
    rows, columns = zip(*(layout.lane.shape[1:] for layout in chosen), strict=True)
    widths = [count + 7 for count in columns]  # with room for the axis and the colours
    figure = _figure(0.17 * sum(widths), 0.17 * max(rows) + 1.4)
    panels = figure.subplots(1, len(chosen), squeeze=False, width_ratios=widths)[0]
    for axes, name, layout in zip(panels, names, chosen, strict=True):
        _draw_layout(axes, name, layout, block if block < len(layout.lane) else 0)
    figure.suptitle(f"{mnemonic} on {target.name} wave{wave_size}; numbers are lanes", size=10)
    return figure


def _draw_layout(axes: Any, name: str, layout: Layout, block: int) -> None:
    registers = layout.register[block]
    used = np.unique(registers)
    palette = need("matplotlib", "a plot", "notebook").colormaps["Spectral"].resampled(len(used))
    image = axes.imshow(
        np.searchsorted(used, registers), palette, vmin=-0.5, vmax=len(used) - 0.5, alpha=0.55
    )
    for (row, column), lane in np.ndenumerate(layout.lane[block]):
        axes.text(column, row, lane, ha="center", va="center", size=6, in_layout=False)
    bar = axes.figure.colorbar(image, cax=axes.inset_axes([1.03, 0, 0.7 / registers.shape[1], 1]))
    bar.set_ticks(range(len(used)), labels=[f"+{number}" for number in used], size=7)
    bar.set_label("register", size=8)
    which = f", {block + 1} of {len(layout.lane)}" * (len(layout.lane) > 1)
    axes.set_title(f"{name}: {layout.bits}-bit{which}", size=9)
    axes.locator_params(integer=True, min_n_ticks=1)
    axes.tick_params(labelsize=7)
