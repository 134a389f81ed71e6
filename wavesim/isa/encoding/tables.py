"""A target's encoding tables, read from `data/` and parsed an opcode at a time.

A table is lines of `key<TAB>value` in sections; docs/contributing/tables.md describes them.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache, cached_property, partial

from wavesim.isa.encoding.forms import Field, Form, Format, parse_field, parse_modifier, parse_slot
from wavesim.isa.encoding.operand_codes import OperandCodes
from wavesim.isa.targets import Target

DATA = os.path.join(os.path.dirname(__file__), "data")
_PREFIX = 0xFF800000  # the bits that nearly always settle the format

INHERITED, REMOVED = ("aliases", "opcodes", "shapes"), "-"

Sections = dict[str, dict[str, str]]


def parse_sections(text: str) -> Sections:
    sections = {}
    for block in text.split("\n\n")[1:]:  # after the heading comment
        title, *lines = block.strip("\n").split("\n")
        sections[title.strip("[]")] = dict(line.split("\t", 1) for line in lines)
    return sections


@cache
def read_sections(name: str) -> Sections:
    """A whole table. The file of one with a base has only what differs in its long sections."""
    with open(os.path.join(DATA, f"{name}.txt"), encoding="ascii") as file:
        sections = parse_sections(file.read())
    if base := sections.pop("base", None):
        for title in INHERITED:
            merged = read_sections(base["table"])[title] | sections[title]
            sections[title] = {key: value for key, value in merged.items() if value != REMOVED}
    return sections


def _parse_format(name: str, text: str) -> Format:
    mask, bits, opcode, fields = text.split("\t")
    return Format(name, int(mask, 16), int(bits, 16), parse_field(opcode), fields)


@cache
def _symbols(text: str) -> tuple[dict[int, str], dict[str, int]]:
    numbers = {name: int(number) for number, name in (pair.split("=") for pair in text.split())}
    return {number: name for name, number in reversed(numbers.items())}, numbers


class Tables:
    """Every form of one target at one wave size, by opcode and by mnemonic."""

    def __init__(self, target: Target, wave_size: int, sections: Sections) -> None:
        self.target = target
        self.wave_size = wave_size
        self.formats = {
            name: _parse_format(name, text) for name, text in sections["formats"].items()
        }
        names = {int(code): name for code, name in sections["codes"].items()}
        self.codes = OperandCodes(names, target.vgpr_count)
        self._sections = sections
        self._lacking = frozenset(sections["lacks"].get(target.name, "").split())
        # Entries are parsed as they are used. A race only parses one twice.
        self._formats_at = cache(self._find_formats)
        self._slot = cache(partial(parse_slot, wave_size=wave_size))
        self.forms_at = cache(self._parse_opcode)

    def __reduce__(self) -> tuple[object, ...]:  # the caches cannot be pickled
        return load_tables, (self.target, self.wave_size)

    def format_of(self, word: int) -> Format | None:
        for candidate in self._formats_at(word & _PREFIX):  # narrower formats come first
            # Two instructions that act as one are two again if the second is of another kind.
            if word & candidate.mask == candidate.bits and (
                not candidate.mask >> 64
                or self.forms_at(candidate.name, candidate.opcode.get(word))
            ):
                return candidate
        return None

    def forms(self, mnemonic: str) -> tuple[Form, ...]:
        """The forms of a mnemonic (no suffix, no alias), shortest first; none if it is unknown."""
        places = self._places.get(mnemonic, ())
        forms = (form for place in places for form in self.forms_at(*place))
        return tuple(sorted(forms, key=lambda form: form.size))

    def all_forms(self) -> Iterator[Form]:
        for mnemonic in self.mnemonics:
            yield from self.forms(mnemonic)

    @cached_property
    def mnemonics(self) -> tuple[str, ...]:
        """Every mnemonic of the target, sorted. The v_dual ones have no forms in wave64."""
        return tuple(sorted(self._places))

    @cached_property
    def aliases(self) -> dict[str, str]:
        """Other mnemonics that LLVM takes for this target, each with the one it stands for."""
        aliases = self._sections["aliases"]
        return {alias: name for alias, name in aliases.items() if name in self._places}

    def symbols(self, kind: str) -> dict[int, str]:
        """The names that LLVM prints for one kind of number: `hwreg`, `sendmsg`, `format`, ..."""
        return _symbols(self._sections["symbols"].get(kind, ""))[0]

    def numbers(self, kind: str) -> dict[str, int]:
        """The inverse of `symbols`, with older names too."""
        return _symbols(self._sections["symbols"].get(kind, ""))[1]

    def counters(self, kind: str) -> dict[str, Field]:
        """The fields of `waitcnt` or `depctr`. Each holds its largest value unless it is named."""
        fields = {}
        for name, mask in self.numbers(kind).items():
            bits = [bit for bit in range(16) if mask >> bit & 1]
            fields[name] = Field(tuple((bit, 1, at) for at, bit in enumerate(bits)))
        return fields

    @cached_property
    def _places(self) -> dict[str, list[tuple[str, int]]]:
        places: dict[str, list[tuple[str, int]]] = {}
        for key, entry in self._sections["opcodes"].items():
            format_name, opcode = key.split()
            mnemonic = entry.partition("\t")[0]
            if mnemonic not in self._lacking:
                places.setdefault(mnemonic, []).append((format_name, int(opcode)))
        return places

    def _find_formats(self, prefix: int) -> list[Format]:
        formats = self.formats.values()
        return [each for each in formats if not (prefix ^ each.bits) & each.mask & _PREFIX]

    def _parse_opcode(self, format_name: str, opcode: int) -> tuple[Form, ...]:
        """The forms of an opcode, in the order to try them on a word."""
        entry = self._sections["opcodes"].get(f"{format_name} {opcode}", "\t")
        mnemonic, shapes = entry.split("\t")
        if mnemonic in self._lacking:
            return ()
        forms = (self._parse_form(mnemonic, format_name, opcode, name) for name in shapes.split())
        return tuple(f for f in forms if f.facts.get("wave", self.wave_size) == self.wave_size)

    def _parse_form(self, mnemonic: str, format_name: str, opcode: int, shape: str) -> Form:
        head, slots, modifiers = self._sections["shapes"][shape].split("\t")
        suffix, size, mask, bits, *facts = head.split()
        return Form(
            mnemonic,
            format_name,
            opcode,
            suffix.strip("-"),
            int(size),
            int(mask, 16),
            self.formats[format_name].opcode.put(int(bits, 16), opcode),
            tuple([self._slot(text) for text in slots.strip("-").split()]),
            tuple([parse_modifier(text) for text in modifiers.strip("-").split()]),
            {name: int(value, 0) for name, value in (fact.split("=") for fact in facts)},
        )


def load_tables(target: Target, wave_size: int | None = None) -> Tables:
    """The tables of a target. Operand widths follow `wave_size`, by default the target's own."""
    return _load(target, target.wave_size(wave_size))


@cache
def _load(target: Target, wave_size: int) -> Tables:
    return Tables(target, wave_size, read_sections(target.tables))
