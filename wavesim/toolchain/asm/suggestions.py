"""What to tell someone whose mnemonic the target does not have."""

from __future__ import annotations

import re

from wavesim.isa.encoding.forms import Form
from wavesim.isa.encoding.tables import Tables, load_tables
from wavesim.isa.targets import TARGETS
from wavesim.toolchain.asm.lexer import nearest

_SUFFIXED = re.compile(r"(.*?)(_e32|_e64_dpp|_e64|_dpp|_sdwa)?", re.DOTALL)


def split_suffix(word: str) -> tuple[str, str]:
    match = _SUFFIXED.fullmatch(word)
    assert match is not None
    return match[1], match[2] or ""


def full_suffix(form: Form) -> str:
    """The suffix that selects a form. LLVM does not print it where there is nothing to select."""
    if form.suffix:
        return form.suffix
    is_wide = form.format.startswith(("VOP3", "VINTERP"))
    if form.modifier("dpp_ctrl") or form.modifier("dpp8"):
        return "_e64_dpp" if is_wide else "_dpp"
    return "_sdwa" if form.modifier("src0_sel") else "_e64" if is_wide else "_e32"


def explain_unknown(word: str, tables: Tables) -> tuple[str, str | None]:
    """A message and a hint."""
    name, suffix = split_suffix(word.lower())
    name, target = tables.aliases.get(name, name), tables.target.name
    if forms := tables.forms(name):
        choices = dict.fromkeys(name + form.suffix for form in forms)
        return f"{name} has no {suffix} encoding on {target}", "it has " + ", ".join(choices)
    if name in tables.mnemonics:
        return f"{name} does not exist in wave{tables.wave_size}", "assemble it with wave_size=32"
    if name.endswith((".s", ".asm")):
        return f"unknown instruction {word}", "pass a file's text, or its path to wavesim.load"
    similar = nearest(name, [*tables.mnemonics, *tables.aliases])
    if others := _targets_with(name):
        hint = f"it exists on {', '.join(others)}: pass arch={others[0]!r}"
        return f"{target} has no instruction {name}", f"{hint}, or {similar}" if similar else hint
    return f"unknown instruction {word}", similar


def _targets_with(name: str) -> list[str]:
    """One target of each generation that has a mnemonic, or takes it as an older name."""
    found: dict[str, str] = {}
    for target in TARGETS.values():
        if target.generation not in found:
            tables = load_tables(target)
            if name in tables.mnemonics or name in tables.aliases:
                found[target.generation] = target.name
    return list(found.values())
