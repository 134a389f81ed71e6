"""Opens a manual's file and tells which manual it is."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from wavesim import limits
from wavesim.errors import ManualError, UsageTypeError
from wavesim.manual import cache, markdown
from wavesim.manual.entries import Entry, Line, read_entries
from wavesim.manual.manual import ARCHES, Manual
from wavesim.support.files import decode_text, read_file, refuse_binary, split_lines
from wavesim.support.progress import Progress, check_progress, counted, reporting

_TITLE = re.compile(
    r'(RDNA ?\d(?:\.\d)?|CDNA ?\d|MI[123]00)["”]?\s+Instruction\s+Set\s+Architecture'
)
_KNOWN = "wavesim reads AMD's manuals for " + ", ".join(ARCHES) + ", as PDF or as Markdown"


def read_manual(
    path: str | os.PathLike[str], *, fallback: bool = True, progress: Progress = None
) -> Manual:
    """The pseudocode of one of AMD's instruction set manuals, to pass as `semantics=`.

    An ALU instruction that the manual does not define formally runs on the built-in definition
    and is listed in `Manual.fallbacks`; with `fallback=False` it is refused instead. A PDF is slow
    to read the first time, so `progress` counts its pages.
    """
    if not isinstance(path, str | os.PathLike):
        raise UsageTypeError(f"path must be the name of a file, not {type(path).__name__}")
    check_progress(progress)
    data = read_file(path, limits.MANUAL_BYTES, ManualError)
    try:
        if b"%PDF-" in data[:1024]:
            name, entries = _from_pdf(data, progress)
        else:
            rows = split_lines(refuse_binary(decode_text(data), "it", ManualError))
            name = _identify(markdown.title(rows))
            entries = _at_least(1, read_entries(markdown.read_lines(rows), "line"))
    except ManualError as error:
        message = f"cannot read the manual {os.fspath(path)!r}: {error.message}"
        raise ManualError(message, hint=error.hint) from error.__cause__
    return Manual(name, entries, fallback=fallback)


def _from_pdf(data: bytes, progress: Progress) -> tuple[str, list[Entry]]:
    if found := cache.load(data):
        return found
    try:
        from wavesim.manual.pdf import Document, read_lines
    except ImportError:
        hint = "pip install 'wavesim[manual]'"
        raise ManualError("reading a PDF needs pdfplumber", hint=hint) from None
    with _damage_named():
        document = Document(data)
        name = _identify(document.title())
    lines: list[Line] = []
    with reporting(progress, f"Reading the {name} manual") as report:
        for page in counted(document.instruction_pages, report):
            with _damage_named():
                lines += read_lines(page)
    entries = _at_least(limits.MANUAL_FEWEST_ENTRIES, read_entries(lines, "page"))
    cache.store(data, name, entries)
    return name, entries


@contextmanager
def _damage_named() -> Iterator[None]:
    """pdfplumber raises anything at all for a damaged file."""
    try:
        yield
    except ManualError:
        raise
    except Exception as error:
        raise ManualError("the PDF is damaged or locked", hint="download it again") from error


def _identify(title: str) -> str:
    match = _TITLE.search(title)
    if match is None:
        raise ManualError("it is not an instruction set manual that wavesim knows", hint=_KNOWN)
    name = match[1].replace(" ", "").removesuffix(".0")
    name = {"MI100": "CDNA1", "MI200": "CDNA2", "MI300": "CDNA3"}.get(name, name)
    if name in ("RDNA1", "RDNA2", "CDNA1", "CDNA2"):
        raise ManualError(f"{name}'s pseudocode is too informal to run", hint=_KNOWN)
    if name not in ARCHES:
        raise ManualError(f"wavesim does not read the {name} manual", hint=_KNOWN)
    return name


def _at_least(fewest: int, entries: list[Entry]) -> list[Entry]:
    count = sum(bool(entry.pseudocode) for entry in entries)
    hint = "it may be cut short, or scanned; download it again"
    if not count:
        raise ManualError("it has no chapter of instructions with pseudocode", hint=hint)
    if count < fewest:
        message = f"it has pseudocode for only {count} instructions, not {fewest} or more"
        raise ManualError(message, hint=hint)
    return entries
