"""How each of our objects looks in a notebook, and as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from wavesim import limits
from wavesim.compiler.code import Code
from wavesim.debug import Debugger, Snapshot, Stop, Trace
from wavesim.errors import ExecutionError, Rows, UsageError, UsageTypeError, WavesimError
from wavesim.isa.targets import find_target
from wavesim.notebook.document import (
    Cell,
    Columns,
    Legend,
    Note,
    Part,
    Title,
    Values,
    Verbatim,
    View,
)
from wavesim.notebook.profiles import profile_parts
from wavesim.notebook.registers import Format, register_parts, snapshot_of
from wavesim.observers.checks.findings import CheckFailed, Finding
from wavesim.observers.listing import Line, Listing
from wavesim.observers.profiling.profile import Profile
from wavesim.observers.tracing.snapshot import describe_wave
from wavesim.runtime.interactive.function import Op
from wavesim.runtime.interactive.wave import Wave
from wavesim.runtime.launch.functions import listing_of
from wavesim.runtime.launch.kernel import Kernel
from wavesim.runtime.launch.module import Module
from wavesim.runtime.result import Run
from wavesim.runtime.verdict import Verdict
from wavesim.support.options import whole
from wavesim.toolchain.asm.program import Program

_CONTEXT = 3  # instructions on each side of the next one
_COMMONEST = 8


def show(
    thing: object,
    *,
    format: Format = "hex",
    registers: Sequence[str] | None = None,
    state: int = 0,
) -> View:
    """The view that a notebook gives of an object, with options for the registers in it.

    `format` is for all vector registers, or maps names to formats: `{"v0": "f32"}`. `registers`
    names those to show in place of all that are in use. `state` picks one of a `Wave`'s batch.
    """
    if not isinstance(thing, Wave) and whole("state", state):
        hint = "for a step of a trace, show trace.state(step)"
        raise UsageError("state= picks one of a Wave's batch", hint=hint)
    parts: list[Part] = []
    snapshot = None
    match thing:
        case Wave():
            snapshot = snapshot_of(thing, state)
        case Snapshot():
            snapshot = thing
        case Debugger():
            return show(thing.stop, format=format, registers=registers)
        case Stop():
            title = Title(f"Stop: {thing.reason}", thing.detail and f"({thing.detail})")
            parts += _error(thing.error) if thing.error else [title]
            parts += _approximate(thing.approximate)
            snapshot = thing.state
        case WavesimError():
            parts += _error(thing)
            snapshot = thing.state if isinstance(thing, ExecutionError) else None
        case Trace():
            parts += _trace(thing)
            snapshot = thing.state()
        case Program():
            parts += _program(thing)
        case Kernel():
            parts += _kernel(thing)
        case Module():
            parts += _module(thing)
        case Run():
            parts += _run(thing)
        case Profile():
            parts += profile_parts(thing)
        case Verdict():
            parts += _verdict(thing)
        case Op():
            parts += _op(thing)
        case Finding():
            parts += _finding(thing)
        case _:
            raise UsageTypeError(f"there is no view of {type(thing).__name__}")
    if snapshot:
        parts += [*_whereabouts(snapshot), *register_parts(snapshot, format, registers)]
        parts += _legend(snapshot)
    return View(parts)


def show_after(run: Run, wave: Wave, format: Format) -> View:
    """A wave, with the guesses that the run made on the way, and any profile."""
    profile = profile_parts(run._profile) if run._profile else ()
    return View([*show(wave, format=format)._parts, *_approximate(run.approximate), *profile])


def _whereabouts(state: Snapshot) -> Iterator[Part]:
    facts = [f"{state.arch} wave{state.wave_size}"]
    facts += [] if state.step is None else [f"after {_counted(state.step, 'step')}"]
    if state.done:
        facts.append("ended")
    elif state.location:
        facts.append(f"at {state.location}")
    name = describe_wave((state.workgroup, state.wave)).removeprefix("the ")
    yield Title(name[0].upper() + name[1:], ", ".join(facts))
    listing, pc = state._listing, state.pc
    if listing and pc is not None and state.instruction:
        yield _listing(listing.around(pc, _CONTEXT), pc)


def _legend(state: Snapshot) -> Iterator[Part]:
    written = "just changed" if state.step is None else "just written"
    samples = {
        Cell("next instruction", is_next=True): state.instruction,
        Cell(written, marked=True): state._marks.vectors or state._marks.scalars,
        Cell("(inactive lane)", dimmed=True): state.exec.bit_count() < state.wave_size,
    }
    if shown := [sample for sample, is_used in samples.items() if is_used]:
        yield Legend(shown)


def _listing(lines: Sequence[Line], pc: int | None = None) -> Columns:
    rows, last, blank = [], None, Cell("")
    for line in lines:
        address, text, source = line.address, line.annotated, line.source
        rows += [(blank, blank, Cell(f"{label}:"), blank) for label in line.labels]
        place = (source.file, source.line) if source and source.file else None
        here = address == pc
        is_noted = place != last or (here and place)
        note = (str(source) if place else "no source line") if is_noted else ""
        arrow, number = Cell("=>" * here), Cell(f"{address:#x}", dimmed=True)
        rows.append((arrow, number, Cell(f"  {text}", is_next=here), Cell(note, dimmed=not here)))
        last = place
    return Columns(rows)


def _whole_listing(listing: Listing, span: range) -> Iterator[Part]:
    lines = list(islice(listing.lines(span), limits.SHOWN_LINES + 1))
    yield _listing(lines[: limits.SHOWN_LINES])
    if len(lines) > limits.SHOWN_LINES:
        yield Note(f"{span.stop - lines[-1].address:,} more bytes: `wavesim disasm` lists them.")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _program(program: Program) -> Iterator[Part]:
    size = _counted(len(program.code), "byte")
    yield Title("Program", f"for {program.arch} wave{program.wave_size}, {size}")
    code = Code(program.code, 0, find_target(program.arch), program.wave_size, program.labels)
    yield from _whole_listing(Listing.of_program(program, code), range(len(program.code)))


def _kernel(kernel: Kernel) -> Iterator[Part]:
    descriptor, listing = kernel._descriptor, listing_of(kernel)
    yield Title(kernel._signature(), f"for {kernel._module.arch} wave{kernel.wave_size}")
    facts = {
        "VGPRs": str(descriptor.vgpr_count),
        "LDS": _counted(descriptor.lds_size, "byte"),
        "scratch": _counted(descriptor.scratch_size, "byte"),
        "mode": f"{descriptor.mode:x}",
        "occupancy": kernel._occupancy(),
    }
    yield Values([(name, Cell(value)) for name, value in facts.items()])
    for span in listing.functions([descriptor.entry - listing.origin]):
        yield from _whole_listing(listing, span)


def _module(module: Module) -> Iterator[Part]:
    yield Title("Module", f"for {module.arch}, {_counted(len(module), 'kernel')}")
    kernels = islice(module.values(), limits.SHOWN_LINES)
    yield Columns([(Cell(k._signature()), Cell(f"wave{k.wave_size}")) for k in kernels])


def _approximate(mnemonics: frozenset[str]) -> Iterator[Part]:
    if mnemonics:
        yield Values([("approximate", Cell(", ".join(sorted(mnemonics))))])


def _verdict(verdict: Verdict) -> Iterator[Part]:
    if verdict.proved:
        yield Title("Proved", "for every state that the rule is claimed for")
    else:
        yield Title("Not proved", f"but no difference in {_counted(verdict.cases, 'case')}")
        yield Note(verdict.reason)
    yield from _approximate(verdict.approximate)


def _run(run: Run) -> Iterator[Part]:
    yield Title("Run", f"of {_counted(run.instructions, 'wave-instruction')}")
    yield from _approximate(run.approximate)
    if run.traces:
        rows = [
            (Cell(describe_wave((trace.workgroup, trace.wave))), Cell(_length(trace)))
            for trace in run.traces[: limits.SHOWN_LINES]
        ]
        yield Columns(rows)
    if run._profile:
        yield from profile_parts(run._profile)


def _length(trace: Trace) -> str:
    return _counted(len(trace), "step") + " (truncated)" * trace.truncated


def _trace(trace: Trace) -> Iterator[Part]:
    yield Title("Trace", f"of {trace._listing.name}, {_length(trace)}")
    yield Values([(name, Cell(f"{n:,}")) for name, n in islice(trace.mix.items(), _COMMONEST)])


def _op(op: Op) -> Iterator[Part]:
    yield Title(op.text, f"on {op.arch}; evidence: {op.evidence}")
    sides = ("takes", op.inputs), ("gives", op.outputs)
    rows = [
        (Cell(side), Cell(name), Cell(type), Cell(f"{dtype}{list(shape) or ''}"))
        for side, operands in sides
        for name, type, dtype, shape in operands
    ]
    yield Columns(rows)
    yield Verbatim(op.pseudocode.rstrip())


def _error(error: WavesimError) -> Iterator[Part]:
    first, _, rest = error.message.partition("\n")
    yield Title(f"{type(error).__name__}:", first)
    if rest:
        yield Verbatim(rest)
    yield _labelled(error._all_rows())
    yield from map(Verbatim, getattr(error, "__notes__", ()))
    for finding in error.findings if isinstance(error, CheckFailed) else ():
        yield from _finding(finding)


def _finding(finding: Finding) -> Iterator[Part]:
    yield Title(f"{finding.kind}:", finding.message)
    yield _labelled(finding._all_rows())


def _labelled(rows: Rows) -> Columns:
    return Columns([(Cell(label, dimmed=True), Cell(text)) for label, text in rows])
