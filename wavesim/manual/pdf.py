"""The lines of a manual's PDF. Fonts tell headings, prose and code apart."""

from __future__ import annotations

import io
import logging
import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import pdfplumber
from pdfplumber.page import Page
from pdfplumber.utils.clustering import cluster_objects
from pdfplumber.utils.pdfinternals import resolve

from wavesim import limits
from wavesim.errors import ManualError
from wavesim.manual.entries import CHAPTER, Line

_MARGIN = 0.04  # of a page's height; the running head and foot lie within it
_SAME_LINE = 3  # points between baselines
_WORD_GAP = 0.2  # of the font's size

# Without a handler, logging would print the libraries' remarks on a damaged file beside our error.
for _library in ("pdfminer", "pdfplumber"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Document:
    """An open PDF. A damaged one can raise anything."""

    def __init__(self, data: bytes) -> None:
        self._pdf = pdfplumber.open(io.BytesIO(data))
        count = resolve(resolve(self._pdf.doc.catalog["Pages"])["Count"])
        if count > limits.MANUAL_PAGES:
            raise ManualError(f"it has {count:,} pages, and the limit is {limits.MANUAL_PAGES:,}")
        if len(self._pdf.pages) != count:
            raise ValueError(f"it does not have the {count} pages that it says")
        self.instruction_pages = self._pdf.pages[self._bookmarked() :]
        # Unpacking is much quicker than reading, so too much is refused before any is read.
        room = limit = limits.MANUAL_BYTES
        for page in dict.fromkeys([self._pdf.pages[0], *self.instruction_pages]):
            if (room := room - _unpacked_size(page)) < 0:
                raise ManualError(f"its pages unpack past the limit of {limit:,} bytes")

    def title(self) -> str:
        cover = (line.text for line in read_lines(self._pdf.pages[0]))
        return " ".join([str(self._pdf.metadata.get("Title", "")), *cover])

    def _bookmarked(self) -> int:
        """The index of the page where the chapter of instructions starts, or else 0."""
        try:
            outline = self._pdf.doc.get_outlines()
            place = next(place for _, title, place, _, _ in outline if CHAPTER.fullmatch(title))
            return [page.page_obj.pageid for page in self._pdf.pages].index(resolve(place)[0].objid)
        except Exception:  # bookmarks only save time
            return 0


def _unpacked_size(page: Page) -> int:
    """pdfplumber would unpack any amount, and pass over the damaged part of a stream."""
    size, limit = 0, limits.MANUAL_PAGE_BYTES
    for stream in map(resolve, page.page_obj.contents):
        data, unpacker = stream.get_rawdata(), zlib.decompressobj()
        if stream.decipher:
            data = stream.decipher(stream.objid, stream.genno, data, stream.attrs)
        packed = bool(stream.get_filters())
        size += len(unpacker.decompress(data, limit + 1) if packed else data)
        if size > limit:
            raise ManualError(f"page {page.page_number} unpacks past the limit of {limit:,} bytes")
        if packed and not unpacker.eof:
            raise ValueError("a stream is cut short")
    return size


def read_lines(page: Page) -> Iterator[Line]:
    """A page's lines from the top, without its running head and foot, which cut blocks."""
    number, limit = page.page_number, limits.MANUAL_PAGE_CHARACTERS
    if len(page.layout) > limit:  # before each is described, which costs more
        raise ManualError(f"page {number} is over the limit of {limit:,} characters")
    glyphs = page.chars
    page.close()  # or it would keep them
    if not glyphs:
        yield Line("blank", "", number)
    body = [glyph for glyph in glyphs if _MARGIN < _baseline(glyph) / page.height < 1 - _MARGIN]
    for row in reversed(cluster_objects(body, _baseline, _SAME_LINE)):
        fonts = {glyph["fontname"] for glyph in row if glyph["text"].strip()}
        if "unknown" in fonts:  # its code would be taken for prose
            raise ValueError("a font is missing")
        if not fonts:
            continue
        if all("Mono" in font or "Courier" in font for font in fonts):
            yield Line("code", _text(row), number)
        else:
            bold = all("Bold" in font for font in fonts)
            yield Line("heading" if bold else "prose", _text(row).strip(), number)


def _baseline(glyph: dict[str, Any]) -> float:
    return float(glyph["matrix"][5])


def _text(row: list[dict[str, Any]]) -> str:
    """With its indentation, which pdfplumber's own lines drop."""
    row = sorted(row, key=lambda glyph: glyph["x0"])
    text: str = row[0]["text"]
    for before, glyph in pairwise(row):
        text += " " * (glyph["x0"] - before["x1"] > _WORD_GAP * glyph["size"]) + glyph["text"]
    return text.replace("\xa0", " ").rstrip()
