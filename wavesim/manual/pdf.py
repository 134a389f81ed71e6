"""The lines of a manual's PDF. Fonts tell headings, prose and code apart."""

from __future__ import annotations

import io
import logging
import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from wavesim import limits
from wavesim.errors import ManualError
from wavesim.manual.entries import CHAPTER, Line

_MARGIN = 0.04  # of a page's height; the running head and foot lie within it
_SAME_LINE = 3  # points between baselines
_WORD_GAP = 0.2  # of the font's size

# Without a handler, logging would print pdfminer's remarks on a damaged file beside our error.
logging.getLogger("pdfminer").addHandler(logging.NullHandler())
logging.getLogger("pdfplumber").addHandler(logging.NullHandler())


class Document:
    """An open PDF. A damaged one can raise any exception from inside pdfminer."""

    def __init__(self, data: bytes) -> None:
        try:
            import pdfplumber
        except ImportError:
            hint = "pip install 'wavesim[manual]'"
            raise ManualError("reading a PDF needs pdfplumber", hint=hint) from None
        self.pdf = pdfplumber.open(io.BytesIO(data))
        if len(self.pdf.pages) > limits.MANUAL_PAGES:
            raise ManualError(f"it has more than {limits.MANUAL_PAGES} pages")

    def title(self) -> str:
        cover = [line.text for page in self.pdf.pages[:1] for line in read_lines(page)]
        return " ".join([str(self.pdf.metadata.get("Title", "")), *cover])

    def instruction_pages(self) -> list[Any]:
        """The pages from the chapter of instructions on, or all where no bookmark names it."""
        pages = self.pdf.pages
        try:
            return pages[[page.page_obj.pageid for page in pages].index(self._bookmarked()) :]
        except Exception:  # bookmarks only save time
            return pages

    def _bookmarked(self) -> int:
        from pdfminer.pdftypes import resolve1

        outline = self.pdf.doc.get_outlines()
        place = next(place for _, title, place, _, _ in outline if CHAPTER.fullmatch(title))
        return int(resolve1(place)[0].objid)


def read_lines(page: Any) -> Iterator[Line]:
    """A page's lines from the top, without its running head and foot, which interrupt blocks."""
    _verify(page)
    low, high = _MARGIN * page.height, (1 - _MARGIN) * page.height
    # pdfminer's own glyphs: making pdfplumber's records of them would double the time.
    glyphs = [g for g in page.layout if hasattr(g, "fontname") and low < g.matrix[5] < high]
    page.close()
    rows: list[list[Any]] = []
    for glyph in sorted(glyphs, key=lambda g: -g.matrix[5]):
        if not rows or rows[-1][0].matrix[5] - glyph.matrix[5] > _SAME_LINE:
            rows.append([])
        rows[-1].append(glyph)
    for row in rows:
        row.sort(key=lambda glyph: glyph.x0)
        fonts = {glyph.fontname for glyph in row if glyph.get_text().strip()}
        if not fonts:
            continue
        if all("Mono" in font or "Courier" in font for font in fonts):
            yield Line("code", _text(row), page.page_number)
        else:
            bold = all("Bold" in font for font in fonts)
            yield Line("heading" if bold else "prose", _text(row).strip(), page.page_number)


def _verify(page: Any) -> None:
    """pdfminer passes over what it cannot unpack, and a block would lose lines unnoticed."""
    from pdfminer.pdftypes import LITERALS_FLATE_DECODE, resolve1

    for stream in map(resolve1, page.page_obj.contents):
        filters = [name for name, _ in stream.get_filters()]
        if stream.rawdata is not None and filters and filters[0] in LITERALS_FLATE_DECODE:
            packed = stream.rawdata
            if stream.decipher:
                packed = stream.decipher(stream.objid, stream.genno, packed, stream.attrs)
            unpacker = zlib.decompressobj()
            unpacker.decompress(packed, limits.MANUAL_PAGE_BYTES)
            if not unpacker.eof:
                raise ManualError(f"page {page.page_number} is cut short, or too large")


def _text(row: list[Any]) -> str:
    pieces = [row[0].get_text()]
    for before, glyph in pairwise(row):
        pieces += [" "] * (glyph.x0 - before.x1 > _WORD_GAP * glyph.size) + [glyph.get_text()]
    return "".join(pieces).replace("\xa0", " ").rstrip()
