"""pdfminer, held to our limits and made to raise errors.

Left to itself it passes over what is damaged, so that a block would lose lines unnoticed, and
unpacks whatever it meets.
"""

from __future__ import annotations

import io
import logging
import zlib
from typing import Any

from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LTPage
from pdfminer.pdfdocument import PDFDocument, PDFXRefStream
from pdfminer.pdfinterp import PDFPageInterpreter
from pdfminer.pdfpage import PDFPage
from pdfminer.pdfparser import PDFParser
from pdfminer.pdftypes import LITERALS_FLATE_DECODE, PDFStream, int_value
from pdfminer.psparser import PSKeyword, literal_name

from wavesim import limits
from wavesim.errors import ManualError
from wavesim.manual.strict_fonts import StrictFonts

_SAVED_STATES = 1000  # PDF's own limit was 28

# Without a handler, logging would print pdfminer's remarks on a damaged file beside our error.
logging.getLogger("pdfminer").addHandler(logging.NullHandler())


class StrictDocument(PDFDocument):
    def __init__(self, data: bytes) -> None:
        super().__init__(_Parser(data))
        self._fonts = StrictFonts()
        for table in self.xrefs:
            if isinstance(table, PDFXRefStream):
                listed = sum(abs(count) for _, count in table.ranges)
                if listed > len(table.data or b""):
                    raise ValueError("a table of objects is shorter than it says")

    def layout(self, page: PDFPage) -> LTPage:
        """The page's own text, without that of its figures."""
        device = _Glyphs(self._fonts)
        _Interpreter(self._fonts, device).process_page(page)
        return device.get_result()


class _Parser(PDFParser):
    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))
        self.room = limits.MANUAL_BYTES  # for all its streams, unpacked

    def do_keyword(self, pos: int, token: PSKeyword) -> None:
        super().do_keyword(pos, token)
        if token is self.KEYWORD_STREAM:
            ((start, stream),) = self.pop(1)
            if not isinstance(stream, PDFStream):
                raise ValueError("the file ends where a stream should start")
            self.push((start, _Stream(stream, self)))


class _Stream(PDFStream):
    def __init__(self, stream: PDFStream, parser: _Parser) -> None:
        super().__init__(stream.attrs, stream.rawdata or b"", stream.decipher)
        self._parser = parser

    def decode(self) -> None:
        filters = [name for name, _ in self.get_filters()]
        if len(filters) > 1 or any(name not in LITERALS_FLATE_DECODE for name in filters):
            hint = "use the file as AMD publishes it"
            raise ManualError("it is packed in a way that wavesim does not read", hint=hint)
        if filters:
            self._try_unpacking()
        super().decode()

    def _try_unpacking(self) -> None:
        packed, unpacker = self.rawdata or b"", zlib.decompressobj()
        if self.decipher:
            packed = self.decipher(self.objid or 0, self.genno or 0, packed, self.attrs)
        size = len(unpacker.decompress(packed, max(self._parser.room, 0) + 1))
        self._parser.room -= size
        if self._parser.room < 0:
            raise ManualError(f"it unpacks past the limit of {limits.MANUAL_BYTES:,} bytes")
        if not unpacker.eof:
            raise ValueError("a stream is cut short")
        ((_, options),) = self.get_filters()
        if options and int_value(options.get("Columns", 0)) > size:
            raise ValueError("a stream is shorter than one of its rows")


class _Glyphs(PDFPageAggregator):
    def render_char(self, *arguments: Any, **options: Any) -> float:
        if len(self.cur_item) >= (limit := limits.MANUAL_PAGE_CHARACTERS):
            raise ManualError(f"a page is over the limit of {limit:,} characters")
        return super().render_char(*arguments, **options)

    def paint_path(self, *arguments: Any, **options: Any) -> None:
        """Lines and boxes say nothing."""


class _Interpreter(PDFPageInterpreter):
    """Each method is the operator of its name."""

    def do_Do(self, name: Any) -> None:
        """A figure is not drawn. It may draw others, as often as it likes."""

    def do_Tf(self, name: Any, size: Any) -> None:
        if literal_name(name) not in self.fontmap:
            raise ValueError("a font is missing")
        super().do_Tf(name, size)

    def do_q(self) -> None:
        if len(self.gstack) >= _SAVED_STATES:
            raise ValueError("a page saves its state without end")
        super().do_q()
