"""Machine code as lines that show each address and encoding, and that assemble again."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from wavesim.isa.syntax.disassembly import listing
from wavesim.isa.targets import Target

_PLAIN_LABEL = re.compile(r"[A-Za-z_.$][\w.$]*", re.ASCII)


def listing_lines(
    code: bytes, address: int, target: Target, wave_size: int, labels: Mapping[str, int]
) -> Iterator[str]:
    names: dict[int, list[str]] = {}
    for name, place in labels.items():
        names.setdefault(place - address, []).append(name)
    for offset, piece, text in listing(code, target, wave_size):
        for name in names.get(offset, ()):
            yield f"{name}:" if _PLAIN_LABEL.fullmatch(name) else f"// {name!a}:"
        words = " ".join(piece[at : at + 4][::-1].hex() for at in range(0, len(piece), 4))
        yield f"    {text:<59} // {address + offset:08X}: {words.upper()}"
