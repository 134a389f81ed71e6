"""Image instructions, whose modifiers decide how many registers their operands have.

The table holds a template for each. Its facts are:
- `addresses`: the dwords (0 if invalid), a hex digit for each `dim`, then again with `a16`;
- `data`: the data dwords, where `dmask` does not decide them;
- `sizes`: a bit for each number of data registers that is valid;
- `list`: the most entries in a bracketed address list. A template without it takes one range;
- `groups`, `groups16`: for ray tracing, a digit for each entry's dwords, without and with `a16`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from wavesim.isa.encoding.forms import Form, Slot, parse_slot


def is_template(form: Form) -> bool:
    return "addresses" in form.facts


def specialise(template: Form, modifiers: Mapping[str, int]) -> Form:
    """The form for these modifiers. Listed addresses have the roles vaddr, vaddr1, vaddr2, ...

    Raises ValueError if there is none.
    """
    facts, a16 = template.facts, modifiers.get("a16", 0)
    addresses = facts["addresses"] >> 4 * (modifiers.get("dim", 0) + 8 * a16) & 15
    if not addresses:
        raise ValueError(f"{template.mnemonic} cannot have this dim with these addresses")
    data = facts.get("data") or modifiers.get("dmask", 0).bit_count() or 1
    data = (data + 1) // 2 if modifiers.get("d16") else data
    data += modifiers.get("tfe", 0)
    if not facts["sizes"] >> data & 1:
        raise ValueError(f"{template.mnemonic} cannot have {data} data registers")
    if "groups" in facts:
        groups = [int(digit) for digit in str(facts["groups16" if a16 else "groups"])]
    else:
        entries = min(addresses, facts.get("list", 1))
        groups = [1] * (entries - 1) + [addresses - entries + 1]
    return _resized(template, data, tuple(groups))


@lru_cache(maxsize=1024)
def _resized(template: Form, data: int, groups: tuple[int, ...]) -> Form:
    first, address, *descriptors = template.slots
    places = [64 + 8 * n for n in range(12)]
    if template.format != "MIMG":
        places = [*places[1:4], 56]
    slots = [_with_count(first, data), _with_count(address, groups[0])]
    for number, (count, low) in enumerate(zip(groups[1:], places, strict=False), 1):
        slots.append(parse_slot(f"vaddr{number},b{32 * count},[vo],{low + 7}:{low}^256", 32))
    form = replace(template, slots=(*slots, *descriptors), facts={})
    if template.format == "MIMG" and len(groups) > 1:
        extra = (len(groups) + 2) // 4
        form.size += 4 * extra
        if template.facts["list"] > 5:  # the NSA field is then the number of extra dwords
            form.mask, form.bits = form.mask | 6, form.bits & ~6 | extra << 1
    return form


def _with_count(slot: Slot, count: int) -> Slot:
    return replace(slot, type=f"b{32 * count}", count=count)
