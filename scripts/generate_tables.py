"""Regenerate the encoding tables: python -m scripts.generate_tables [TARGET ...]

Needs llvm-mc-22, and for RDNA3 and RDNA3.5 the PDF manuals in the folder WAVESIM_MANUALS.
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import NamedTuple

from scripts.tablegen import names, relatives, table
from scripts.tablegen.layouts import Family, written_fields
from scripts.tablegen.manuals import absent_opcodes, read_tables
from scripts.tablegen.probe import Machine
from wavesim.isa.encoding.tables import DATA, INHERITED, REMOVED, Sections, Tables, read_sections
from wavesim.isa.targets import TARGETS


class Source(NamedTuple):
    family: str
    manual: str
    base: str | None = None  # a table that has most of the same lines


SOURCES = {
    "gfx1100": Source("rdna3", "AMD_rdna3_isa.pdf"),
    "gfx1151": Source("rdna3", "AMD_rdna3_5_isa.pdf", base="gfx1100"),
    "gfx1201": Source("rdna4", "rdna4.md"),
    "gfx942": Source("cdna", "cdna3.md"),
    "gfx950": Source("cdna", "cdna4.md", base="gfx942"),
    "gfx90a": Source("cdna2", "cdna2.md", base="gfx942"),
    "gfx908": Source("cdna1", "cdna1.md", base="gfx90a"),
    "gfx1030": Source("rdna2", "rdna2.md"),
    "gfx1010": Source("rdna1", "rdna1.md", base="gfx1030"),
    "gfx1011": Source("rdna1", "rdna1.md", base="gfx1010"),
    "gfx1013": Source("rdna1", "rdna1.md", base="gfx1010"),
    "gfx1250": Source("cdna5", "cdna5.md"),
    "gfx1251": Source("cdna5", "cdna5.md", base="gfx1250"),
}


# The manuals list a VOP3 form of this one, but LLVM has none.
_ONLY_IN_MANUALS = [("VOP3", 386, "v_readfirstlane_b32")]


def generate(arch: str, manuals: Path) -> Sections:
    source = SOURCES[arch]
    if not source.manual.endswith(".pdf"):
        return _probe(arch, Family(source.family, written_fields(source.family)))
    manual = read_tables(manuals / source.manual)
    sections = _probe(arch, Family(source.family, manual.fields))
    absent = absent_opcodes(manual, Tables(TARGETS[arch], 32, sections))
    if absent != _ONLY_IN_MANUALS:
        raise ValueError(f"{source.manual} and llvm-mc disagree on {absent}")
    return sections


def _probe(arch: str, family: Family) -> Sections:
    machine = Machine.of(arch, family.rules.wave_sizes)
    drafts = table.find_forms(machine, family)
    forms = [table.form_of(draft) for draft in drafts]
    opcodes, shapes = table.form_sections(forms)
    return {
        "formats": table.format_section(family, forms),
        "codes": {str(code): name for code, name in machine.codes.names.items()},
        "symbols": names.find_symbols(machine.llvm, drafts),
        "lacks": relatives.find_lacking(arch, machine.wave_sizes[0], drafts),
        "aliases": relatives.find_aliases(machine.llvm, drafts),
        "opcodes": opcodes,
        "shapes": shapes,
    }


def file_text(arch: str, sections: Sections) -> str:
    if base := SOURCES[arch].base:
        sections = {"base": {"table": base}} | sections
        for title in INHERITED:
            theirs = read_sections(base)[title]
            ours = dict.fromkeys(theirs, REMOVED) | sections[title]
            sections[title] = {
                key: value for key, value in ours.items() if value != theirs.get(key)
            }
    blocks = [
        "\n".join([f"[{title}]", *(f"{key}\t{value}" for key, value in entries.items())])
        for title, entries in sections.items()
    ]
    heading = f"# Encodings of {arch}. Made by scripts/generate_tables.py."
    return "\n\n".join([heading, *blocks]) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(SOURCES))
    for arch in parser.parse_args().targets or SOURCES:
        text = file_text(arch, generate(arch, Path(os.environ.get("WAVESIM_MANUALS", "."))))
        Path(DATA, f"{arch}.txt").write_text(text, encoding="ascii", newline="\n")


if __name__ == "__main__":
    main()
