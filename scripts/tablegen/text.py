"""Taking apart a line that llvm-mc printed."""

from __future__ import annotations

import re
from dataclasses import dataclass

from wavesim.isa.encoding.forms import PAIRS

# Every modifier, in the order that LLVM prints them.
MODIFIER_ORDER = """
    dmask dim unorm format idxen offen offset offset0 offset1 gds glc slc dlc scc sc0 nt sc1
    scale_offset th scope nv r128 a16 lds tfe lwe da d16 high bitop3 op_sel op_sel_hi index_key cbsz
    abid blgp matrix_a_fmt matrix_b_fmt matrix_a_scale matrix_b_scale matrix_a_scale_fmt
    matrix_b_scale_fmt matrix_a_reuse matrix_b_reuse neg neg_lo neg_hi scale_sel byte_sel clamp omod
    dst_sel dst_unused src0_sel src1_sel dpp_ctrl dpp8 row_mask bank_mask bound_ctrl fi wait_exp
    wait_vdst wait_va_vdst wait_vm_vsrc done compr vm row_en
""".split()  # noqa: SIM905

_DPP_CONTROLS = "quad_perm|row_(sh[lr]|ror|mirror|half_mirror|share|xmask|bcast|newbcast)|wave_.*"
_TOKEN = re.compile(r"(?:[^\s,(\[]|\([^)]*\)|\[(?:[^\[\]]|\[[^\]]*\])*\])+")
_REGISTER = re.compile(r"([vas])(?:(\d+)|\[(\d+):(\d+)\])(\.[lh])?")
_EXTENSIONS = {"dpp_ctrl": "_dpp", "dpp8": "_dpp", "src0_sel": "_sdwa"}
# LLVM reads _e64 on these, but does not print it.
_UNSUFFIXED = re.compile(r"^(v_(nop|pipeflush|clrexcp)$|v_cvt_pk_f16_(fp|bf)8\b)")
_SUFFIX = re.compile(r"(.*?)(_e32|_e64_dpp|_e64|_dpp|_sdwa)?")


@dataclass(frozen=True)
class Line:
    mnemonic: str
    suffix: str
    operands: tuple[str, ...]
    modifiers: dict[str, str]  # each one's whole text, by name
    text: str  # of both halves of a VOPD pair
    valid: bool  # LLVM's disassembler had no comment to make


def parse_line(text: str | None, format_name: str) -> Line | None:
    if text is None:
        return None
    if format_name == "VOP3":
        text = _UNSUFFIXED.sub(r"\1_e64", text)
    own = text.partition(" :: ")[2 if format_name in PAIRS.values() else 0]
    name, _, rest = re.sub(r"/\*.*?\*/|;.*", "", own).partition(" ")
    rest = rest or "0" * (name == "s_endpgm")  # LLVM leaves out its zero
    operands, modifiers = [], {}
    for token in [rest.strip()] if format_name == "SOPP" and rest else _TOKEN.findall(rest):
        key = token.partition(":")[0]
        key = "omod" if key in ("mul", "div") else key
        key = (
            "dpp_ctrl"
            if key.startswith(("quad", "row_", "wave_")) and re.fullmatch(_DPP_CONTROLS, key)
            else key
        )
        if key in MODIFIER_ORDER and (key != "a16" or name.startswith("image")):  # or an AGPR
            modifiers[key] = token
        else:
            operands.append(token)
    parts = _SUFFIX.fullmatch(name)
    assert parts is not None
    valid = "/*" not in text and ";" not in text
    # LLVM reads the suffix on a DPP compare or v_nop, but does not print it.
    implied = next((suffix for key, suffix in _EXTENSIONS.items() if key in modifiers), "")
    return Line(parts[1], parts[2] or implied, tuple(operands), modifiers, text, valid)


def parse_register(token: str) -> tuple[str, int, int] | None:
    """File, first register and count."""
    found = _REGISTER.fullmatch(token)
    if found is None:
        return None
    first = int(found[2] or found[3])
    return found[1], first, int(found[4] or first) - first + 1


def replace_operand(line: Line, position: int, token: str, format_name: str) -> str:
    """The line's text with another operand in one place."""
    start = line.text.index(" :: ") + 4 if format_name in PAIRS.values() else 0
    found = list(_TOKEN.finditer(line.text, start))[1 + position]
    return line.text[: found.start()] + token + line.text[found.end() :]
