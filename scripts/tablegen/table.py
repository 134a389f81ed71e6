"""Probes every opcode of a target, and writes the table's text."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from dataclasses import replace

from scripts.tablegen import (
    hardware,
    operand_types,
    probe,
    probe_bits,
    probe_images,
    probe_operands,
)
from scripts.tablegen.layouts import IMAGE_FORMATS, Family, Layout
from scripts.tablegen.llvm import Probe, run_probes
from scripts.tablegen.probe import Draft, Machine
from scripts.tablegen.text import MODIFIER_ORDER
from wavesim.isa.encoding.forms import Form


def find_opcodes(machine: Machine, family: Family) -> list[Draft]:
    """A first draft for each opcode that LLVM prints."""
    formats = family.formats()
    probes = (
        probe.find_variants(machine, layout, opcode)
        for layout in formats
        for opcode in _opcodes(layout, formats)
    )
    return [drafts[0] for drafts in run_probes(machine.arch, probes) if drafts]


def find_forms(machine: Machine, family: Family) -> list[Draft]:
    known = filter(hardware.exists, find_opcodes(machine, family))
    variants = run_probes(
        machine.arch,
        (
            probe.find_variants(machine, layout, draft.opcode)
            for draft in known
            for layout in family.variants(family.for_mnemonic(draft.layout, draft.line.mnemonic))
        ),
    )
    drafts = [draft for each in variants for draft in each]
    completed = run_probes(machine.arch, map(_complete, drafts))
    for draft, results in zip(drafts, completed, strict=True):
        if not results:
            logging.info("%s prints but does not assemble %s", machine.arch, draft.line.text)
    drafts = [draft for results in completed for draft in results]
    operand_types.settle(drafts)
    for draft in drafts:
        _settle_roles(draft)
        hardware.amend(draft)
    return drafts


def _opcodes(layout: Layout, formats: list[Layout]) -> Iterator[int]:
    """The opcodes whose words no narrower format claims."""
    narrower = [each for each in formats if each.mask.bit_count() > layout.mask.bit_count()]
    for opcode in range(layout.opcode.values + 1):
        word = layout.opcode.put(layout.bits, opcode)
        if word & layout.mask == layout.bits and not any(word & f.mask == f.bits for f in narrower):
            yield opcode


def _complete(draft: Draft) -> Probe[list[Draft]]:
    """The finished form; one for each wave size if they differ in more than the width of masks."""
    if draft.layout.format in IMAGE_FORMATS:
        return (yield from probe_images.find_templates(draft))
    drafts = [draft]
    if draft.layout.foreign:
        draft.facts["wave"] = 32
    elif len(draft.machine.wave_sizes) > 1 and re.search("v_s?wmma|_load_tr", draft.line.mnemonic):
        (line,) = yield from draft.show([draft.code(draft.word)], 64)
        assert line is not None
        machine = replace(draft.machine, wave_sizes=(64,))
        drafts.append(Draft(machine, draft.layout, draft.opcode, draft.fixed, draft.word, line))
        drafts[0].facts["wave"], drafts[1].facts["wave"] = 32, 64
    for each in drafts:
        yield from probe.find_slots(each)
        if not (yield from probe.find_example(each)):
            return []
        yield from probe_operands.find_immediates(each)
        yield from probe_bits.find_modifiers(each)
        yield from probe_operands.find_low_scalars(each)
        yield from probe_operands.find_accepted(each)
        if not each.layout.extension:
            yield from operand_types.find_types(each)
        yield from probe_operands.find_limits(each)
        operand_types.mark_masks(each)
    return drafts


def _settle_roles(draft: Draft) -> None:
    """One field is a result for some opcodes and a source for others."""
    mnemonic, format_name = draft.line.mnemonic, draft.layout.format
    for slot in draft.slots:
        if format_name == "SOPK" and slot.role == "sdst":
            if re.match(r"s_(cmpk|setreg|waitcnt|cbranch)", mnemonic):
                slot.role = "src0"
        elif format_name == "SMEM" and slot.role == "sdst":
            if slot.syntax != "code":
                slot.role = "simm16"
            elif re.search("store|atomic", mnemonic):
                slot.role = "sdata"
        elif format_name.startswith("SOP") and slot.syntax not in ("code", "literal"):
            slot.role = "simm16"
        elif slot.role == "vdata" and format_name.endswith("BUF") and "_load" in mnemonic:
            slot.role = "vdst"
        elif slot.role == "vdst" and "_async_to_lds" in mnemonic:
            slot.role = "vdata"


def form_of(draft: Draft) -> Form:
    layout = draft.layout
    modifiers = sorted(draft.modifiers.values(), key=lambda each: MODIFIER_ORDER.index(each.name))
    if layout.format == "VINTERP":  # the one format that prints clamp before op_sel
        modifiers.sort(key=lambda each: each.name != "clamp")
    if draft.line.mnemonic == "buffer_store_lds_dword":  # and this prints lds before cache bits
        modifiers.sort(key=lambda each: each.name not in ("offset", "lds"))
    used = layout.foreign
    for slot in draft.slots:
        used |= slot.field.mask | slot.neg | slot.abs | slot.sext | slot.half
    for modifier in modifiers:
        used |= modifier.field.mask
    everything = (1 << layout.size * 8) - 1
    mask = everything & ~used & ~draft.ignored | draft.fixed
    bits = draft.word & (~used | draft.fixed) & ~layout.opcode.mask
    return Form(
        draft.line.mnemonic, layout.format, draft.opcode, draft.line.suffix, layout.size,
        mask, bits, tuple(draft.slots), tuple(modifiers), draft.facts,
    )  # fmt: skip


def format_section(family: Family, forms: list[Form]) -> dict[str, str]:
    return {
        layout.format: "\t".join(
            [
                f"{layout.mask:08x}",
                f"{layout.bits:08x}",
                str(layout.opcode),
                " ".join(f"{name}={where}" for name, where in layout.fields.items()),
            ]
        )
        for layout in family.formats()
        if any(form.format == layout.format for form in forms)
    }


def form_sections(forms: list[Form]) -> tuple[dict[str, str], dict[str, str]]:
    """The opcodes, and the shapes that they share. A shape is named after its first user."""
    opcodes: dict[str, list[str]] = {}
    names: dict[str, str] = {}
    counts: dict[str, int] = {}
    # A form that fixes more of the operand fields must be tried before one that leaves them free.
    for form in sorted(forms, key=lambda f: (f.format, f.opcode, -f.size, -_fixed_operands(f))):
        shape = _shape(form)
        if shape not in names:
            counts[form.mnemonic] = counts.get(form.mnemonic, 0) + 1
            names[shape] = f"{form.mnemonic}.{counts[form.mnemonic]}"
        entry = opcodes.setdefault(f"{form.format} {form.opcode}", [form.mnemonic])
        if entry[0] != form.mnemonic:
            raise ValueError(f"{entry[0]} and {form.mnemonic} share an opcode")
        entry.append(names[shape])
    return (
        {key: f"{mnemonic}\t{' '.join(shapes)}" for key, (mnemonic, *shapes) in opcodes.items()},
        {name: shape for shape, name in names.items()},
    )


def _fixed_operands(form: Form) -> int:
    return sum(slot.syntax == "off" for slot in form.slots)


def _shape(form: Form) -> str:
    facts = [
        f"{name}={hex(value) if name == 'addresses' else value}"
        for name, value in sorted(form.facts.items())
    ]
    head = " ".join(
        [form.suffix or "-", str(form.size), f"{form.mask:x}", f"{form.bits:x}", *facts]
    )
    slots, modifiers = (" ".join(map(str, each)) or "-" for each in (form.slots, form.modifiers))
    return "\t".join([head, slots, modifiers])
