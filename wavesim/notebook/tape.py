"""Some steps of a trace, as the data that browser/tape.js reads."""

from __future__ import annotations

import base64
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from wavesim import limits
from wavesim.compiler.steps import compiler_for
from wavesim.debug import Snapshot, Trace
from wavesim.isa.instruction import EXEC, M0, VCC
from wavesim.isa.registers import SCC
from wavesim.isa.vgpr_msbs import msb_bits
from wavesim.notebook.registers import FORMATS, Column, Named, in_use, pair_starts
from wavesim.numerics.lanes import Array
from wavesim.observers.listing import Line
from wavesim.observers.tracing.snapshot import describe_wave
from wavesim.observers.tracing.trace import between
from wavesim.support.escapes import printable


class _Form(NamedTuple):
    """An instruction in a MODE, which decides its VGPRs and whether its result is a guess."""

    address: int  # or _NOWHERE
    mode: int


_NOWHERE = -1


def part_around(trace: Trace, step: int) -> range:
    """The steps that fit a notebook: the first ones if `step` is there, or those around it."""

    def earliest(end: int) -> int:
        return bisect_left(range(end), end, key=lambda start: _end(trace, start))

    start = earliest(step) and min((earliest(step) + step + 1) // 2, earliest(len(trace)))
    return range(start, _end(trace, start))


def _end(trace: Trace, start: int) -> int:
    """The step at which a part that begins at `start` is full."""
    end = min(len(trace), start + limits.PLAYED_STEPS)
    tables = trace.vector_writes, trace.accesses, trace._recording.lds
    for rows in tables:
        room = limits.PLAYED_BYTES // len(tables) // rows.itemsize
        if (over := bisect_left(rows["step"], start) + room) < len(rows):
            end = min(end, max(int(rows["step"][over]), start + 1))
    return end


def tape(trace: Trace, steps: range) -> dict[str, Any]:
    """Steps in it count from its `start`."""
    listing, first, last = trace._listing, trace.state(steps.start), trace.state(steps.stop)
    forms, path = _forms(trace, steps, last)
    lines = _lines(trace, {form.address for form in forms} - {_NOWHERE})
    mnemonics = [listing.mnemonics(line.address) for line in lines]
    states = range(steps.start, steps.stop + 1)  # the last also shows what it sees and does next
    accesses = between(trace.accesses, states.start, states.stop)
    access_names, name_indices = np.unique(accesses[["space", "kind"]], return_inverse=True)
    # A `Wave` has LDS whether or not its code uses any.
    uses_lds = "lds" in access_names["space"] or first.lds.any() or len(trace._recording.lds)
    lds = first.lds if uses_lds else first.lds[:0]
    named = Named.by(listing, [line.address for line in lines], forms)
    return {
        "title": printable(f"{listing.name}: {describe_wave((trace.workgroup, trace.wave))}"),
        "target": f"{trace.arch} wave{trace.wave_size}",
        "lanes": trace.wave_size,
        "formats": FORMATS,
        "start": steps.start,
        "total": len(trace),
        "truncated": trace.truncated,
        "ended": last.done,
        "lines": _line_data(trace, steps, lines, mnemonics),
        "forms": _form_data(trace, forms, lines, ran=set(np.unique(path[:-1]).tolist())),
        "pseudocode": {
            name: printable(trace._semantics.pseudocode(name, last._target).rstrip())
            for name in sorted({name for names in mnemonics for name in names})
        },
        "accessNames": [{"space": space, "kind": kind} for space, kind in access_names.tolist()],
        "ldsSize": len(lds),
        **_registers(first, last, named),
        "packed": {
            "path": _packed(path),
            "first": {
                "vectors": _packed(first._contents.vectors),
                "scalars": _packed(first._contents.scalars),
                "lds": _packed(np.pad(lds, (0, -len(lds) % 4)).view(np.uint32)),
            },
            "vectors": _columns(trace.vector_writes, steps, "register lanes values"),
            "scalars": _columns(trace.scalar_writes, steps, "register value"),
            "lds": _columns(trace._recording.lds, states, "word value"),
            "accesses": _columns(accesses, states, "size lanes addresses values")
            | {"name": _packed(name_indices)},
        },
    }


def _packed(array: Array) -> str:
    """As 32-bit words, compressed. A 64-bit mask or address gives two."""
    words = np.ascontiguousarray(array, np.uint64 if array.dtype == np.uint64 else np.uint32)
    return base64.b64encode(zlib.compress(words.ravel().data, level=1)).decode()


def _columns(rows: Array, steps: range, fields: str) -> dict[str, str]:
    rows = between(rows, steps.start, steps.stop)
    columns = {"step": _packed(rows["step"] - np.uint32(steps.start))}
    return columns | {name: _packed(rows[name]) for name in fields.split()}


def _next_address(state: Snapshot) -> int:
    return _NOWHERE if state.done or state.pc is None else state.pc


def _forms(trace: Trace, steps: range, last: Snapshot) -> tuple[list[_Form], Array]:
    """Those that occur, and which of them comes next in each state."""
    taken = trace._steps[steps.start : steps.stop]
    addresses, places = np.unique(
        np.append(taken["address"], _next_address(last)), return_inverse=True
    )
    keys, path = np.unique(
        places << 32 | np.append(taken["mode"], int(last.mode)), return_inverse=True
    )
    return [_Form(int(addresses[key >> 32]), key & 0xFFFF_FFFF) for key in keys.tolist()], path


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


def _tally(addresses: Array) -> Counter[int]:
    found, counts = np.unique(addresses, return_counts=True)
    return Counter(dict(zip(found.tolist(), counts.tolist(), strict=True)))


def _line_data(
    trace: Trace, steps: range, lines: Sequence[Line], mnemonics: Sequence[list[str]]
) -> list[Mapping[str, object]]:
    """Visits are of the whole trace, with the arrival at an instruction that failed."""
    visits = _tally(np.append(trace.addresses, _next_address(trace.state())))
    earlier = _tally(trace.addresses[: steps.start])
    return [
        {
            "address": f"{line.address:x}",
            "text": line.annotated,
            "labels": list(map(printable, line.labels)),
            "source": printable(str(line.source)) if line.source and line.source.file else "",
            "mnemonics": names,
            "visits": visits[line.address],
            "earlier": earlier[line.address],
        }
        for line, names in zip(lines, mnemonics, strict=True)
    ]


def _form_data(
    trace: Trace, forms: Sequence[_Form], lines: Sequence[Line], ran: set[int]
) -> list[Mapping[str, object]]:
    listing, places = trace._listing, {line.address: index for index, line in enumerate(lines)}
    code, start = listing.code, listing.addresses.start
    compiler = compiler_for(code.target, code.wave_size, trace._semantics)

    def described(index: int, address: int, mode: int) -> Mapping[str, object]:
        if address not in places:
            return {"mode": mode}
        line = (msb_bits(code.target) and listing.line(address, mode)) or lines[places[address]]
        guess = index in ran and compiler.step(code.data, address - start, mode).traits.approximate
        return {
            "mode": mode,
            "line": places[address],
            "text": line.annotated,
            "approximate": bool(guess),
        }

    return [described(index, *form) for index, form in enumerate(forms)]


def _registers(first: Snapshot, last: Snapshot, named: Named) -> Mapping[str, object]:
    (vectors, scalars), (later_vectors, later_scalars) = in_use(first, named), in_use(last)

    def places(is_vector: bool, numbers: Iterable[int], format: str) -> list[Mapping[str, object]]:
        columns = (Column(is_vector, number, format, first._target) for number in sorted(numbers))
        return [{"name": column.name, "numbers": list(column.numbers)} for column in columns]

    def file(is_vector: bool, numbers: set[int]) -> Mapping[str, object]:
        starts = pair_starts(numbers, named.pairs(is_vector))
        return {
            "singles": places(is_vector, numbers, "u32"),
            "pairs": places(is_vector, starts, "u64"),
        }

    mask = first.wave_size // 32
    specials = ("exec", EXEC, mask), ("vcc", VCC, mask), ("scc", SCC, 1), ("m0", M0, 1)
    return {
        "vectorCount": len(first._contents.vectors),
        "vectors": file(True, {*vectors, *later_vectors}),
        "scalars": file(False, {*scalars, *later_scalars}),
        "specials": [
            {"name": name, "numbers": list(range(n, n + count))} for name, n, count in specials
        ],
    }
