"""Finds the templates of image instructions; wavesim.isa.encoding.images explains their facts."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import product

from scripts.tablegen import probe_bits
from scripts.tablegen.llvm import Probe
from scripts.tablegen.probe import Draft
from scripts.tablegen.text import Line, parse_register
from wavesim.isa.encoding.forms import VGPR_CODE, Field, Slot


def find_templates(draft: Draft) -> Probe[list[Draft]]:
    if not (yield from _find_example(draft)):
        return []
    _add_slots(draft)
    yield from probe_bits.find_modifiers(draft)
    if "dim" in draft.modifiers:  # which are valid depends on a16, as the address counts record
        draft.modifiers["dim"].ranges = ()
    yield from _count_addresses(draft)
    yield from _count_data(draft)
    fields = draft.layout.fields
    if draft.layout.format != "MIMG":
        draft.facts["list"] = 5 if "vaddr4" in fields else 4
        yield from _find_groups(draft, 0)
        return [draft]
    if "nsa" not in fields:
        return [draft]
    nsa = fields["nsa"]
    listed = replace(draft, word=nsa.put(draft.word, 1), facts=dict(draft.facts))
    listed.facts["list"] = 1 + 4 * nsa.values
    yield from _count_listed_addresses(listed)
    if nsa.values == 1:
        yield from _find_groups(listed, 4)
    else:
        listed.fixed &= ~nsa.mask
        listed.ignored |= nsa.mask
    return [draft, listed] if listed.facts["addresses"] else [draft]


def _field(draft: Draft, name: str) -> Field:
    """One that a generation lacks, as CDNA does `dim`, has no bits."""
    return draft.layout.fields.get(name, Field())


def _find_example(draft: Draft) -> Probe[bool]:
    fields = draft.layout.fields
    ray_bits = sum(fields[name].mask for name in ("r128", "unrm") if name in fields)
    words = [
        _field(draft, "dim").put(fields["dmask"].put(draft.word | extra, dmask), dim)
        for extra, dim, dmask in product((0, ray_bits), (0, 6), (1, 3, 15))
    ]
    lines = yield from draft.check([draft.code(word) for word in words])
    for word, line in zip(words, lines, strict=True):
        if line:
            draft.word, draft.line = word, line
            draft.fixed |= fields["nsa"].mask if "nsa" in fields else 0
            return True
    return False


def _add_slots(draft: Draft) -> None:
    operands, fields = draft.layout.operands, draft.layout.fields
    data_role = "vdata" if re.search("store|atomic", draft.line.mnemonic) else "vdst"
    address = operands.get("vaddr") or fields["vaddr0"]
    # With AGPRs as data come the other rules of a unified file: tuples start at even numbers.
    to_agprs = tuple((low, ones, 9) for low, ones, _ in _field(draft, "acc").runs)
    for role, runs, accepts in (
        (data_role, operands["vdata"].runs + to_agprs, "va" if to_agprs else "vo"),
        ("vaddr", address.runs, "v" if to_agprs else "vo"),
    ):
        draft.slots.append(Slot(role, "b32", 1, "code", Field(runs, VGPR_CODE), accepts))
    for position, role in list(enumerate(("srsrc", "ssamp"), 2))[: len(draft.line.operands) - 2]:
        ((low, ones, _),) = operands[role].runs
        run = (low, ones, 2) if ones == 31 else (low, 127, 0)
        (count,) = _counts(draft.line, position)
        draft.slots.append(Slot(role, f"b{32 * count}", count, "code", Field((run,)), "st"))
    used = sum(slot.field.mask for slot in draft.slots)
    for name, where in fields.items():
        if name.startswith(("vaddr", "ssamp", "samp")):
            draft.ignored |= where.mask & ~used


def _counts(line: Line, position: int) -> list[int]:
    """The size of each register range in an operand."""
    tokens = re.findall(r"[vs](?:\d+|\[[\d:]+\])", line.operands[position])
    return [register[2] for register in map(parse_register, tokens) if register]


def _addressing_words(draft: Draft) -> list[int]:
    a16, dim = _field(draft, "a16"), _field(draft, "dim")
    return [a16.put(dim.put(draft.word, n % 8), n // 8) for n in range(16)]


def _count_addresses(draft: Draft) -> Probe[None]:
    lines = yield from draft.check([draft.code(word) for word in _addressing_words(draft)])
    counts = [sum(_counts(line, 1)) if line else 0 for line in lines]
    draft.facts["addresses"] = sum(count << 4 * n for n, count in enumerate(counts))


def _count_listed_addresses(draft: Draft) -> Probe[None]:
    """Keep those of the counts for one range that LLVM also takes as a list."""
    nsa = draft.layout.fields["nsa"]
    counts = [draft.facts["addresses"] >> 4 * n & 15 for n in range(16)]
    extras = [min(max((count + 2) // 4, 1), nsa.values) for count in counts]
    pairs = zip(_addressing_words(draft), extras, strict=True)
    lines = yield from draft.check([draft.code(nsa.put(w, n)) + bytes(4 * n) for w, n in pairs])
    kept = [n for n, line in enumerate(lines) if line and sum(_counts(line, 1)) == counts[n]]
    draft.facts["addresses"] = sum(counts[n] << 4 * n for n in kept)


def _count_data(draft: Draft) -> Probe[None]:
    fields, extra = draft.layout.fields, _field(draft, "tfe")
    (count,) = _counts(draft.line, 0)
    if "dmask" not in draft.modifiers or count > fields["dmask"].get(draft.word).bit_count():
        draft.facts["data"] = count
    words = [
        fields["dmask"].put(fields["d16"].put(extra.put(draft.word, tfe), d16), dmask)
        for dmask, d16, tfe in product((1, 3, 7, 15), range(2), range(2))
    ]
    lines = yield from draft.check([draft.code(word) for word in words])
    draft.facts["sizes"] = sum({1 << _counts(line, 0)[0] for line in lines if line})


def _find_groups(draft: Draft, extra: int) -> Probe[None]:
    if "bvh" in draft.line.mnemonic:
        words = [draft.layout.fields["a16"].put(draft.word, a16) for a16 in range(2)]
        lines = yield from draft.check([draft.code(word) + bytes(extra) for word in words])
        for name, line in zip(("groups", "groups16"), lines, strict=True):
            if line:
                draft.facts[name] = int("".join(map(str, _counts(line, 1))))
