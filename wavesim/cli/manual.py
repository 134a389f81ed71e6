"""`wavesim manual check`: AMD's pseudocode against the built-in definitions."""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator
from textwrap import fill

from wavesim.errors import UsageError
from wavesim.manual.check.compare import Comparison, Report
from wavesim.manual.check.errata import ERRATA
from wavesim.manual.reader import read_manual
from wavesim.support.progress import counted, reporting


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["check"], help="compare the two definitions")
    parser.add_argument("file", metavar="FILE", help="the manual, as PDF or Markdown")
    parser.add_argument(
        "--select",
        action="append",
        metavar="GLOB",
        help="check only the mnemonics that match, such as 'v_div_*'; may be repeated",
    )
    parser.epilog = "The status is 1 if a difference has no erratum, or an erratum no difference."


def run(options: argparse.Namespace) -> int:
    manual = read_manual(options.file)
    comparison = Comparison(manual, ERRATA)
    mnemonics = comparison.mnemonics([pattern.lower() for pattern in options.select or ["*"]])
    if not mnemonics:
        wanted = f" that matches {' or '.join(options.select)}" if options.select else ""
        raise UsageError(f"the {manual.name} manual has no ALU instruction{wanted}")
    with reporting(None, "Comparing") as progress:
        report = comparison.run(counted(mnemonics, progress))
    print(f"The {manual.name} manual against wavesim's {manual.arch}")
    for line in _lines(report):
        print(line)
    return int(not report.passed)


def _lines(report: Report) -> Iterator[str]:
    yield (
        f"Compared {len(report.compared)} instructions on {report.cases:,} cases, "
        f"and ran {report.examples} worked examples"
    )
    by_reason = defaultdict(list, {"the manual has no pseudocode": report.no_pseudocode})
    for mnemonic, reason in report.not_run.items():
        by_reason[reason.partition(" (")[0].removeprefix(f"{mnemonic} is ")].append(mnemonic)
    if report.not_run or report.no_pseudocode:
        yield "\nNot compared"
        yield from (_listed(reason, names) for reason, names in by_reason.items() if names)
    if report.explained:
        yield "\nDifferences that an erratum explains (docs/reference/errata.md), with their cases"
        for erratum, counts in report.explained.items():
            yield _listed(erratum.name, (f"{name}\N{NBSP}{n:,}" for name, n in counts.items()))
    if report.unexplained:
        yield "\nUnexplained differences"
        for difference in report.unexplained:
            yield f"  {difference.instruction} ({difference.place}), cases: {difference.count:,}"
            yield f"    {difference.sample}"
    if report.stale:
        yield "\nErrata that no longer apply"
        yield from (f"  {erratum.name}: {mnemonic}" for erratum, mnemonic in report.stale)
    problems = f"{len(report.unexplained)} unexplained, {len(report.stale)} no longer applying"
    if not report.compared:
        problems = "nothing could be compared"
    yield "\nPassed: no difference is unexplained" if report.passed else f"\nFailed: {problems}"


def _listed(label: str, items: Iterable[str]) -> str:
    text = fill(
        f"{label}: {', '.join(items)}", 100, initial_indent="  ", subsequent_indent="      "
    )
    return text.replace("\N{NBSP}", " ")
