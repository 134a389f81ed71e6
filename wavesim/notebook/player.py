"""A trace to step through: as a widget, or as one page that needs no network."""

from __future__ import annotations

import base64
import hashlib
import json
import os
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import tostring

import numpy as np

from wavesim import limits
from wavesim.compiler.steps import compiler_for
from wavesim.debug import Snapshot, Trace
from wavesim.errors import UsageTypeError
from wavesim.isa.registers import name_of, register_at
from wavesim.notebook.document import asset
from wavesim.notebook.registers import FORMATS, check_format, in_use
from wavesim.numerics.lanes import Array
from wavesim.observers.listing import Line
from wavesim.observers.tracing.snapshot import describe_wave
from wavesim.observers.tracing.trace import between
from wavesim.runtime.result import Run
from wavesim.support.extras import need
from wavesim.support.files import FilePath, write_files
from wavesim.support.markup import printable, tag

if TYPE_CHECKING:
    from wavesim.notebook.widget import Player

_START = 'mount(document.querySelector("main"), JSON.parse(document.scripts[0].textContent));\n'
_PAGE_STYLE = ":root { color-scheme: light dark } body { margin: 16px } main { --ws-height: 70vh }"


def traces_of(thing: object) -> tuple[Trace, ...]:
    if isinstance(thing, Run):
        return (thing.trace, *thing.traces[1:])
    traces = tuple(thing) if isinstance(thing, list | tuple) else (thing,)
    if not traces or not all(isinstance(trace, Trace) for trace in traces):
        raise UsageTypeError(f"this takes a trace or a traced run, not {type(thing).__name__}")
    return traces


def play(trace: Trace | Run, *, step: int = 0, format: str = "hex") -> Player:
    """A widget that steps through a trace, forward and back. Its `step` and `format` can be set.

    `step` counts as in `Trace.state`. Of a long trace, it holds only the part around that step.
    """
    need("anywidget", "the widget", "notebook")
    from wavesim.notebook.widget import Player

    return Player(traces_of(trace)[0], step, format)


def save_html(trace: Trace | Run, path: FilePath, *, step: int = 0, format: str = "hex") -> None:
    """Write what `play` shows as one page, which works offline."""
    if not isinstance(path, str | os.PathLike):
        raise UsageTypeError(f"path must be the name of a file, not {path!r}")
    write_files({os.fspath(path): page(traces_of(trace)[0], step, format).encode()})


def page(trace: Trace, step: int = 0, format: str = "hex", error: str = "") -> str:
    """With the text of an error, it opens at the end of the trace."""
    step = trace._index("step", -1 if error else step)
    data = player_data(trace, step)
    data.update(step=step, format=check_format(format), error=printable(error))
    script, style = asset("player.js") + _START, asset("player.css") + _PAGE_STYLE
    policy = f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", content=policy, **{"http-equiv": "Content-Security-Policy"}),
        tag("meta", name="viewport", content="width=device-width"),
        tag("title", data["title"]),
        tag("style", style),
    )
    # With no "<" in it, nothing in the data can end its element.
    embedded = tag("script", json.dumps(data).replace("<", "\\u003c"), type="application/json")
    body = tag("body", tag("main"), embedded, tag("script", script, type="module"))
    return "<!doctype html>\n" + tostring(
        tag("html", head, body, lang="en"), "unicode", method="html"
    )


def is_page(path: str) -> bool:
    """Whether a file ends as `page` ends one."""
    ending = f"{_START}</script></body></html>".encode()
    with suppress(OSError), open(path, "rb") as file:
        file.seek(-len(ending), os.SEEK_END)
        return file.read() == ending
    return False


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _packed(array: Array) -> str:
    """As 32-bit words. A 64-bit mask gives two."""
    words = array if array.dtype == np.uint64 else array.astype(np.uint32)
    return base64.b64encode(words.tobytes()).decode()


def _end(trace: Trace, start: int) -> int:
    """The step at which a player that begins at `start` is full."""
    end = min(len(trace), start + limits.PLAYED_STEPS)
    for rows in (trace.vector_writes, trace.accesses):
        over = bisect_left(rows["step"], start) + limits.PLAYED_BYTES // 2 // rows.itemsize
        if over < len(rows):
            end = min(end, max(int(rows["step"][over]), start + 1))
    return end


def _part(trace: Trace, step: int) -> range:
    """The steps that a player holds: the first ones if `step` is there, or those around it."""

    def earliest(end: int) -> int:
        return bisect_left(range(end), end, key=lambda start: _end(trace, start))

    start = earliest(step) and min((earliest(step) + step + 1) // 2, earliest(len(trace)))
    return range(start, _end(trace, start))


def _columns(rows: Array, steps: range, fields: str) -> dict[str, str]:
    rows = between(rows, steps.start, steps.stop)
    columns = {"step": _packed(rows["step"] - np.uint32(steps.start))}
    return columns | {name: _packed(rows[name]) for name in fields.split()}


def _accesses(trace: Trace, steps: range) -> dict[int, list[str]]:
    """A line for each kind of access that a step makes."""
    found: dict[tuple[int, str, str], tuple[int, int, int]] = {}
    for row in between(trace.accesses, steps.start, steps.stop).tolist():
        step, kind, space, size, lanes, addresses, _ = row
        reached = [address for n, address in enumerate(addresses.tolist()) if lanes >> n & 1]
        low, high, others = found.get((step, kind, space), (1 << 64, 0, 0))
        found[step, kind, space] = (
            min(low, *reached),
            max(high, max(reached) + size),
            lanes | others,
        )
    lines: dict[int, list[str]] = {}
    for (step, kind, space), (low, high, lanes) in found.items():
        who = f"{lanes.bit_count()} lane{'s' * (lanes.bit_count() > 1)}"
        text = f"{space} {kind} by {who}, within {low:#x} to {high - 1:#x}"
        lines.setdefault(step - steps.start, []).append(text)
    return lines


def _lines(trace: Trace, visited: set[int]) -> list[Line]:
    """The functions that ran, or only the instructions that did if those are too long."""
    listing = trace._listing
    spans = listing.functions(visited)
    every = (line for span in spans for line in listing.lines(span))
    lines = {line.address: line for line in islice(every, limits.PLAYED_LINES + 1)}
    if len(lines) > limits.PLAYED_LINES:
        lines = {}
    lines |= {at: line for at in visited - lines.keys() if (line := listing.line(at))}
    return [lines[address] for address in sorted(lines)]


def _guesses(trace: Trace, steps: range) -> set[int]:
    """The addresses of the instructions that ran in a form or a MODE that is approximate."""
    listing, part = trace._listing, slice(steps.start, steps.stop)
    code, start = listing.code, listing.addresses.start
    compiler = compiler_for(code.target, code.wave_size, trace._semantics)
    ran = set(zip(trace.addresses[part].tolist(), trace._steps["mode"][part].tolist(), strict=True))
    return {at for at, mode in ran if compiler.step(code.data, at - start, mode).traits.approximate}


def _line_data(line: Line, mnemonics: list[str]) -> Mapping[str, object]:
    return {
        "address": f"{line.address:x}",
        "text": line.annotated,
        "labels": list(map(printable, line.labels)),
        "source": printable(str(line.source)) if line.source and line.source.file else "",
        "mnemonics": mnemonics,
    }


def _registers(first: Snapshot, last: Snapshot) -> Mapping[str, object]:
    (vectors, scalars), (later_vectors, later_scalars) = in_use(first), in_use(last)
    vectors, scalars = sorted({*vectors, *later_vectors}), sorted({*scalars, *later_scalars})
    return {
        "vectors": [[n, name_of(register_at(True, n, first._target))] for n in vectors],
        "scalars": [[n, name_of(register_at(False, n, first._target))] for n in scalars],
        "firstVectors": _packed(first._contents.vectors[vectors]),
        "firstScalars": _packed(first._contents.scalars),
    }


def player_data(trace: Trace, step: int) -> dict[str, Any]:
    """What player.js reads, for the part around a step. Steps in it count from its `start`."""
    steps, listing = _part(trace, step), trace._listing
    first, last = trace.state(steps.start), trace.state(steps.stop)
    addresses = [
        *trace.addresses[steps.start : steps.stop].tolist(),
        None if last.done else last.pc,
    ]
    lines = _lines(trace, {address for address in addresses if address is not None})
    places = {line.address: index for index, line in enumerate(lines)}
    mnemonics = [listing.mnemonics(line.address) for line in lines]
    modes = trace._steps["mode"][steps.start : steps.stop]
    return {
        "title": printable(f"{listing.name}: {describe_wave((trace.workgroup, trace.wave))}"),
        "target": f"{trace.arch} wave{trace.wave_size}",
        "lanes": trace.wave_size,
        "formats": FORMATS,
        "start": steps.start,
        "total": len(trace),
        "truncated": trace.truncated,
        "ended": last.done,
        "path": [places.get(-1 if address is None else address, -1) for address in addresses],
        "modes": _packed(np.append(modes, int(last.mode))),
        "lines": list(map(_line_data, lines, mnemonics)),
        "pseudocode": {
            name: printable(trace._semantics.pseudocode(name, last._target).rstrip())
            for name in sorted({name for names in mnemonics for name in names})
        },
        "vectorWrites": _columns(trace.vector_writes, steps, "register lanes values"),
        "scalarWrites": _columns(trace.scalar_writes, steps, "register value"),
        "approximate": sorted(f"{address:x}" for address in _guesses(trace, steps)),
        "accesses": _accesses(trace, steps),
        **_registers(first, last),
    }
