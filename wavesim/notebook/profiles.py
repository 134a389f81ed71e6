"""The view of a profile: source lines with their instructions, the worst first."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, zip_longest
from operator import attrgetter

from wavesim import limits
from wavesim.errors import spans
from wavesim.notebook.document import Cell, Columns, Fold, Folds, Note, Part, Title, Values
from wavesim.observers.listing import Line
from wavesim.observers.profiling.banks import meetings
from wavesim.observers.profiling.profile import Counts, LdsAccess, Profile
from wavesim.observers.tracing.snapshot import describe_wave

Rows = list[tuple[Line, Counts]]

_HEADINGS = ("executions", "lanes", "conflicts", "cache lines", "")


def profile_parts(profile: Profile) -> Iterator[Part]:
    listing, rows = profile._listing, list(profile._rows())
    code, total = listing.code, Counts.sum(counts for _, counts in rows)
    yield Title("Profile", f"of {listing.name} on {code.target.name} wave{code.wave_size}")
    facts = {
        "executions": f"{total.executions:,}",
        "lanes": _active(total, code.wave_size),
        "bank conflicts": f"{total.bank_conflicts:,}",
        "cache lines": f"{total.cache_lines:,}",
    }
    if profile._occupancy:
        facts["occupancy"] = str(profile._occupancy)
    yield Values([(name, Cell(value)) for name, value in facts.items()])
    yield Folds(_HEADINGS, list(_folds(rows, code.wave_size)))
    if len(rows) > limits.SHOWN_LINES:
        yield Note(f"{limits.SHOWN_LINES} of {len(rows):,} instructions: records() has them all.")
    yield Note(
        "These are counts, not times. Conflicts are extra turns of LDS, and a cache line has "
        f"{code.target.compute_unit.cache_line} bytes."
    )
    if not code.fragment and not any(line.source for line, _ in rows):
        yield Note("Compile with -g to see source lines.")


def _shown(rows: Rows) -> set[int]:
    """The addresses of the worst by each count in turn, so that no long loop hides an access."""

    def ranked(count: Callable[[Counts], int]) -> list[int]:
        worst_first = sorted(rows, key=lambda row: -count(row[1]))
        return [line.address for line, counts in worst_first if count(counts)]

    rankings = map(ranked, map(attrgetter, ("weight", "bank_conflicts", "cache_lines")))
    in_turn = (at for rank in zip_longest(*rankings) for at in rank if at is not None)
    return set(islice(dict.fromkeys(in_turn), limits.SHOWN_LINES))


def _folds(rows: Rows, wave_size: int) -> Iterator[Fold]:
    # A line of assembly would only repeat its instruction.
    has_source = any(line.source and line.source.file for line, _ in rows)
    width = len(hex(max((line.address for line, _ in rows), default=0)))
    by_source: dict[str, Rows] = {}
    for line, counts in sorted(rows, key=lambda row: -row[1].weight):
        place = str(line.source or "no source line") if has_source else ""
        by_source.setdefault(place, []).append((line, counts))
    totals = {place: Counts.sum(counts for _, counts in own) for place, own in by_source.items()}
    shown = _shown(rows)
    for rank, place in enumerate(sorted(totals, key=lambda place: -totals[place].weight)):
        listed = [(line, counts) for line, counts in by_source[place] if line.address in shown]
        if place and (listed or rank < limits.SHOWN_LINES):
            yield Fold([*_numbers(totals[place], wave_size), Cell(place)], heads=True)
        for line, counts in listed:
            text = Cell(f"{'  ' * has_source}{line.address:#{width}x}  {line.annotated}")
            inside = list(_banks(counts.worst)) if counts.worst else []
            cells = [*_numbers(counts, wave_size), text]
            yield Fold(cells, inside, in_text=counts.bank_conflicts > 0)


def _active(counts: Counts, wave_size: int) -> str:
    """Never 100% while any lane was idle."""
    return f"{100 * counts.lanes // (wave_size * counts.executions or 1)}%"


def _numbers(counts: Counts, wave_size: int) -> Sequence[Cell]:
    conflicts, lines = counts.bank_conflicts, counts.cache_lines
    return (
        Cell(f"{counts.executions:,}"),
        Cell(_active(counts, wave_size)),
        Cell(f"{conflicts:,}" if conflicts or counts.worst else "", marked=conflicts > 0),
        Cell(f"{lines:,}" if lines else ""),
    )


def _banks(access: LdsAccess) -> Iterator[Part]:
    found = meetings(access.service, access.footprint)
    clashes = [meeting for meeting in found if meeting.turns > 1]
    wave, banks = describe_wave((access.workgroup, access.wave)), access.service.phase.banks
    if clashes:
        yield Note(f"At worst, in {wave}, these lanes meet in the {banks} banks:")
    else:
        yield Note(f"No lanes meet. This is how {wave} uses the {banks} banks:")
    rows = [
        (
            Cell(f"phase {meeting.phase}", dimmed=True),
            Cell(f"bank {meeting.bank}"),
            Cell(f"{meeting.turns} turns" if clashes else "", marked=bool(clashes)),
            Cell(f"lane{'s' * (len(meeting.lanes) > 1)} {spans(meeting.lanes)}"),
        )
        for meeting in clashes or found
    ]
    yield Columns(rows)
