"""The lines of a manual's PDF. Fonts tell headings, prose and code apart."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, pairwise

from pdfminer.layout import LTChar
from pdfminer.pdfpage import PDFPage
from pdfminer.pdftypes import resolve1
from pdfminer.utils import decode_text

from wavesim import limits
from wavesim.errors import ManualError
from wavesim.manual.entries import CHAPTER, Line
from wavesim.manual.strict_pdf import StrictDocument

_MARGIN = 0.04  # of a page's height; the running head and foot lie within it
_SAME_LINE = 3  # points between baselines
_WORD_GAP = 0.2  # of the font's size


class Document:
    """An open PDF, whose pages count from 1. A damaged one can raise anything from pdfminer."""

    def __init__(self, data: bytes) -> None:
        self._pdf = StrictDocument(data)
        count = resolve1(resolve1(self._pdf.catalog["Pages"])["Count"])
        if count > limits.MANUAL_PAGES:
            raise ManualError(f"it has {count:,} pages, and the limit is {limits.MANUAL_PAGES:,}")
        self._pages = dict(enumerate(islice(PDFPage.create_pages(self._pdf), count + 1), 1))
        if len(self._pages) != count:
            raise ValueError(f"it does not have the {count} pages that it says")

    def title(self) -> str:
        stated = (resolve1(info.get("Title")) for info in self._pdf.info)
        titles = [decode_text(title) for title in stated if isinstance(title, bytes)]
        return " ".join([*titles, *(line.text for line in self.read_lines(1))])

    def instruction_pages(self) -> range:
        """The pages from the chapter of instructions on, or all where no bookmark names it."""
        try:
            first = self._bookmarked()
        except Exception:  # bookmarks only save time
            first = 1
        numbers = range(first, len(self._pages) + 1)
        # Unpacking is much quicker than reading, so too much is refused before any is read.
        room = limits.MANUAL_BYTES
        for number in numbers:
            if (room := room - self._unpacked_size(number)) < 0:
                raise ManualError(
                    f"its pages unpack past the limit of {limits.MANUAL_BYTES:,} bytes"
                )
        return numbers

    def _bookmarked(self) -> int:
        outline = self._pdf.get_outlines()
        place = next(place for _, title, place, _, _ in outline if CHAPTER.fullmatch(title))
        wanted = resolve1(place)[0].objid
        return next(number for number, page in self._pages.items() if page.pageid == wanted)

    def _unpacked_size(self, number: int) -> int:
        size = sum(len(resolve1(stream).get_data()) for stream in self._pages[number].contents)
        if size > (limit := limits.MANUAL_PAGE_BYTES):
            raise ManualError(f"page {number} unpacks past the limit of {limit:,} bytes")
        return size

    def read_lines(self, number: int) -> Iterator[Line]:
        """A page's lines from the top, without its running head and foot, which cut blocks."""
        self._unpacked_size(number)
        layout = self._pdf.layout(self._pages[number])
        glyphs = [item for item in layout if isinstance(item, LTChar)]
        if not glyphs:
            yield Line("blank", "", number)
        low, high = _MARGIN * layout.height, (1 - _MARGIN) * layout.height
        for row in _rows([glyph for glyph in glyphs if low < glyph.matrix[5] < high]):
            fonts = {glyph.fontname for glyph in row if glyph.get_text().strip()}
            if not fonts:
                continue
            if all("Mono" in font or "Courier" in font for font in fonts):
                yield Line("code", _text(row), number)
            else:
                bold = all("Bold" in font for font in fonts)
                yield Line("heading" if bold else "prose", _text(row).strip(), number)


def _rows(glyphs: list[LTChar]) -> Iterator[list[LTChar]]:
    rows: list[list[LTChar]] = []
    for glyph in sorted(glyphs, key=lambda g: -g.matrix[5]):
        if not rows or rows[-1][0].matrix[5] - glyph.matrix[5] > _SAME_LINE:
            rows.append([])
        rows[-1].append(glyph)
    return (sorted(row, key=lambda glyph: glyph.x0) for row in rows)


def _text(row: list[LTChar]) -> str:
    pieces = [row[0].get_text()]
    for before, glyph in pairwise(row):
        pieces += [" "] * (glyph.x0 - before.x1 > _WORD_GAP * glyph.size) + [glyph.get_text()]
    return "".join(pieces).replace("\xa0", " ").rstrip()
