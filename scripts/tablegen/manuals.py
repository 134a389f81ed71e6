"""Field positions and opcode numbers from the tables of AMD's manuals, PDF or Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from wavesim.isa.encoding.tables import Tables

_CAPTION = re.compile(r"Table \d+\. *(.*?)\W*$")
_BITS = re.compile(r"\[(\d+(?::\d+)?)\]")
_MNEMONIC = re.compile(r"[A-Z][A-Z0-9]*_[A-Z0-9_]+")
_FORMATS = {  # what we call the formats that the manuals name differently
    "VOP3A": ("VOP3",), "VOP3B": ("VOP3",), "VOP3SD": ("VOP3",), "VBUFFER": ("MUBUF", "MTBUF"),
    "VFLAT": ("FLAT",), "VGLOBAL": ("GLOBAL",), "VSCRATCH": ("SCRATCH",), "VDSDIR": ("LDSDIR",),
    "VIMAGE": ("VIMAGE", "TENSOR"),
}  # fmt: skip

Rows = Iterator[tuple[str, list[str]]]  # the cells of each row, with its table's caption


@dataclass
class ManualTables:
    fields: dict[str, dict[str, str]] = field(default_factory=dict)  # format, field, bits
    opcodes: dict[str, dict[int, str]] = field(default_factory=dict)  # format, opcode, mnemonic


def absent_opcodes(manual: ManualTables, tables: Tables) -> list[tuple[str, int, str]]:
    """The format, number and mnemonic of each opcode that a manual has and a table has not."""
    absent = []
    for name, opcodes in manual.opcodes.items():
        for opcode, mnemonic in opcodes.items():
            forms = tables.forms(tables.aliases.get(mnemonic, mnemonic))
            formats = _FORMATS.get(name, (name,))
            if not any(form.format in formats and form.opcode == opcode for form in forms):
                absent.append((name, opcode, mnemonic))
    return absent


def read_tables(path: Path) -> ManualTables:
    """The tables of the chapter on microcode formats."""
    tables = ManualTables()
    for caption, cells in _pdf_rows(path) if path.suffix == ".pdf" else _markdown_rows(path):
        name = caption.split()[0].rstrip(",")
        if caption.endswith("Fields") and (bits := _BITS.match(cells[1])):
            tables.fields.setdefault(name, {}).setdefault(cells[0].lower(), bits[1])
        elif caption.endswith("Opcodes"):
            name += caption[-9] if caption.endswith("-Opcodes") else ""  # VOPD X-Opcodes
            for number, mnemonic in pairwise(cells):
                if number.isdigit() and _MNEMONIC.fullmatch(mnemonic):
                    tables.opcodes.setdefault(name, {})[int(number)] = mnemonic.lower()
    return tables


def _pdf_rows(path: Path) -> Rows:
    import pdfplumber

    with pdfplumber.open(path) as pdf:
        caption = "-"
        for page in pdf.pages[_first_page(pdf) :]:
            lines = page.extract_text_lines()
            if any(re.match(r"Chapter \d+\. Instructions", line["text"]) for line in lines):
                return
            found = [(line["top"], m[1]) for line in lines if (m := _CAPTION.match(line["text"]))]
            for table in sorted(page.find_tables(), key=lambda table: table.bbox[1]):
                caption = next((c for top, c in reversed(found) if top < table.bbox[1]), caption)
                for row in table.extract():
                    yield caption, [(cell or "").replace("\n", "") for cell in row]
            caption = found[-1][1] if found else caption
            page.close()


def _first_page(pdf: object) -> int:
    """Where the contents say that the chapter starts. Front matter only puts it later."""
    for page in pdf.pages[:12]:  # type: ignore[attr-defined]
        if found := re.search(r"^\d+\. Microcode Formats[. ]+(\d+)", page.extract_text(), re.M):
            return int(found[1]) + 6
    raise ValueError("the contents list no chapter on microcode formats")


def _markdown_rows(path: Path) -> Rows:
    text = path.read_text(encoding="utf-8").replace("\\_", "_")
    caption = "-"
    for line in text[text.index("SOP2 Fields") - 20 :].splitlines():
        if line.startswith("|"):
            cells = [re.sub(r"<br>|[ *]", "", cell) for cell in line.split("|")[1:-1]]
            if len(cells) > 1:
                yield caption, cells
        elif found := _CAPTION.search(line):
            caption = found[1] or "-"
        elif re.search(r"^#.*\. VSCRATCH", line):  # CDNA5's table of them has no caption
            caption = "VSCRATCH Opcodes"
        elif re.search(r"^#.*Chapter \d+\. Instructions", line):
            return
