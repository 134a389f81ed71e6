"""pdfminer's fonts, held to our limit. It lists every code of a range, however wide that is."""

from __future__ import annotations

import io
from collections.abc import Iterable
from typing import Any

from pdfminer.cmapdb import CMapBase, CMapParser
from pdfminer.pdfinterp import PDFResourceManager
from pdfminer.pdftypes import PDFStream, dict_value, list_value, resolve1
from pdfminer.psparser import literal_name

from wavesim import limits
from wavesim.errors import ManualError

_RANGE_LENGTHS = {"W": 3, "W2": 5}  # the first code, the last, and their metrics


class StrictFonts(PDFResourceManager):
    def __init__(self) -> None:
        super().__init__()
        self._codes = _Codes()

    def get_font(self, objid: object, spec: Any) -> Any:
        if "BaseFont" not in spec and "CharProcs" not in spec:
            raise ValueError("a font has no name")
        # A Type0 font comes here again, as its descendant.
        if objid not in self._cached_fonts and literal_name(spec.get("Subtype")) != "Type0":
            self._count_codes(spec)
        return super().get_font(objid, spec)

    def _count_codes(self, spec: Any) -> None:
        for key, length in _RANGE_LENGTHS.items():
            self._count_ranges(list_value(spec.get(key, [])), length)
        if isinstance(stream := resolve1(spec.get("ToUnicode")), PDFStream):
            CMapParser(self._codes, io.BytesIO(stream.get_data())).run()
        elif _takes_codes_from_its_file(spec):
            hint = "use the file as AMD publishes it"
            raise ManualError("a font does not say what its characters are", hint=hint)

    def _count_ranges(self, items: Iterable[Any], length: int) -> None:
        numbers: list[float] = []
        for item in map(resolve1, items):
            if isinstance(item, list):  # one code, with metrics for it and the next ones
                self._codes.charge(len(item))
                numbers.clear()
            elif isinstance(item, int | float):
                numbers.append(item)
            if len(numbers) == length:
                self._codes.charge(max(int(numbers[1] - numbers[0]) + 1, 1))
                numbers.clear()


class _Codes(CMapBase):
    """Counts what a map would hold."""

    def __init__(self) -> None:
        super().__init__()
        self._count = 0

    def add_cid2unichr(self, cid: int, code: Any) -> None:
        self.charge(1 + len(code) // 8 if isinstance(code, bytes) else 1)

    def charge(self, count: int) -> None:
        self._count += count
        if self._count > (limit := limits.MANUAL_FONT_CODES):
            raise ManualError(f"its fonts are over the limit of {limit:,} characters")


def _takes_codes_from_its_file(spec: Any) -> bool:
    is_composite = literal_name(spec.get("Subtype")).startswith("CIDFont")
    return is_composite and "FontFile2" in dict_value(spec.get("FontDescriptor", {}))
