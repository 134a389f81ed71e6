"""Where each generation keeps its opcodes and operands.

RDNA3 and RDNA3.5 take their fields from the PDF manuals. The other generations' are written here,
and a test holds them against the Markdown manuals. Only opcode, operand and selector fields and
the enumerations must be known: probing finds what every other bit does.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from wavesim.isa.encoding.forms import VGPR_CODE, Field, other_half, parse_field

IMAGE_FORMATS = ("MIMG", "VIMAGE", "VSAMPLE")

Fields = dict[str, dict[str, str]]

# The leading bits that identify a format. The manuals misprint several.
_SCALAR = {
    "SOP1": "101111101",
    "SOPC": "101111110",
    "SOPP": "101111111",
    "SOPK": "1011",
    "SOP2": "10",
}
_VECTOR = {"VOP1": "0111111", "VOPC": "0111110", "VOP2": "0"}
_RDNA = {"VOP3P": "11001100", "VOP3": "110101", "SMEM": "111101", "DS": "110110"}
_EXP = {"EXP": "111110"}
_DUAL = {"VOPDX": "110010", "VOPDY": "110010"}
_PIXELS = {"VINTERP": "11001101", "LDSDIR": "11001110"}
_FLAT12 = {"FLAT": "11101100", "SCRATCH": "11101101", "GLOBAL": "11101110"}
_MEMORY = {"MUBUF": "111000", "MTBUF": "111010"} | dict.fromkeys(
    ["FLAT", "SCRATCH", "GLOBAL"], "110111"
)
_CDNA = _MEMORY | {"VOP3P": "110100111", "VOP3": "110100", "SMEM": "110000", "DS": "110110"}


class Rules(NamedTuple):
    """What sets a family of encodings apart. A new one must answer each field."""

    prefixes: dict[str, str]  # of the formats that not every family has alike
    wave_sizes: tuple[int, ...]
    saddr_off: int  # the code for `off`
    scratch_no_address: tuple[int, ...]  # other codes of saddr in SCRATCH that name no register
    flat_saddr: bool  # FLAT can have a scalar base, as GLOBAL can
    scale_prefixes: dict[str, int]  # formats of scaled matrices, with the VOP3P opcode that leads
    vop3_dpp: bool
    vop3_literals: bool
    wide_literals: bool
    ignores_output_modifiers: bool  # where an opcode has no use for them
    zeroing: str | None  # the mnemonics whose 16-bit result, with no op_sel, clears the high half


# LLVM and Mesa agree that these keep it on gfx9. Only from CDNA3 on do the manuals say otherwise.
_BUT_MAC = "(?!v_(mac|madak|madmk)_f16)"

RULES = {
    "rdna1": Rules(
        _RDNA | _EXP | _MEMORY | {"VINTRP": "110010", "MIMG": "111100"},
        wave_sizes=(32, 64), saddr_off=125, scratch_no_address=(), flat_saddr=False,
        scale_prefixes={}, wide_literals=False,
        vop3_dpp=False, vop3_literals=True, ignores_output_modifiers=True, zeroing=None,
    ),
    "rdna2": Rules(
        _RDNA | _EXP | _MEMORY | {"VINTRP": "110010", "MIMG": "111100"},
        wave_sizes=(32, 64), saddr_off=125, scratch_no_address=(127,), flat_saddr=False,
        scale_prefixes={}, wide_literals=False,
        vop3_dpp=False, vop3_literals=True, ignores_output_modifiers=True, zeroing=None,
    ),
    "rdna3": Rules(
        _RDNA | _EXP | _DUAL | _PIXELS | _MEMORY | {"MIMG": "111100"},
        wave_sizes=(32, 64), saddr_off=124, scratch_no_address=(), flat_saddr=False,
        scale_prefixes={}, wide_literals=False,
        vop3_dpp=True, vop3_literals=True, ignores_output_modifiers=True, zeroing=None,
    ),
    "rdna4": Rules(
        _RDNA | _EXP | _DUAL | _PIXELS | _FLAT12 | {
            "MTBUF": "110001", "MUBUF": "110001", "VIMAGE": "110100", "VSAMPLE": "111001",
        },
        wave_sizes=(32, 64), saddr_off=124, scratch_no_address=(), flat_saddr=False,
        scale_prefixes={}, wide_literals=False,
        vop3_dpp=True, vop3_literals=True, ignores_output_modifiers=True, zeroing=None,
    ),
    "cdna1": Rules(
        _CDNA | {"VINTRP": "110101", "EXP": "110001", "MIMG": "111100"},
        wave_sizes=(64,), saddr_off=127, scratch_no_address=(), flat_saddr=False,
        scale_prefixes={}, wide_literals=False,
        vop3_dpp=False, vop3_literals=False, ignores_output_modifiers=False, zeroing=_BUT_MAC,
    ),
    "cdna2": Rules(
        _CDNA | {"MIMG": "111100"},
        wave_sizes=(64,), saddr_off=127, scratch_no_address=(), flat_saddr=False,
        scale_prefixes={}, wide_literals=False,
        vop3_dpp=False, vop3_literals=False, ignores_output_modifiers=False, zeroing=_BUT_MAC,
    ),
    "cdna": Rules(
        _CDNA,
        wave_sizes=(64,), saddr_off=127, scratch_no_address=(), flat_saddr=False,
        scale_prefixes={"VOP3PX": 44}, wide_literals=False,
        vop3_dpp=False, vop3_literals=False, ignores_output_modifiers=False, zeroing=".*",
    ),
    "cdna5": Rules(
        _RDNA | _DUAL | _FLAT12 | {
            "VOPD3X": "11001111", "VOPD3Y": "11001111", "MUBUF": "110001", "TENSOR": "110100",
        },
        wave_sizes=(32,), saddr_off=124, scratch_no_address=(), flat_saddr=True,
        scale_prefixes={"VOP3PX": 53, "VOP3PX16": 58}, wide_literals=True,
        vop3_dpp=True, vop3_literals=True, ignores_output_modifiers=True, zeroing=None,
    ),
}  # fmt: skip

_ALU_FIELDS = """
SOP2 ssrc0=7:0 ssrc1=15:8 sdst=22:16 op=29:23
SOPK simm16=15:0 sdst=22:16 op=27:23
SOP1 ssrc0=7:0 op=15:8 sdst=22:16
SOPC ssrc0=7:0 ssrc1=15:8 op=22:16
SOPP simm16=15:0 op=22:16
VOP2 src0=8:0 vsrc1=16:9 vdst=24:17 op=30:25
VOP1 src0=8:0 op=16:9 vdst=24:17
VOPC src0=8:0 vsrc1=16:9 op=24:17
VOP3 vdst=7:0 abs=10:8 opsel=14:11 clmp=15 op=25:16 src0=40:32 src1=49:41 src2=58:50
VOP3 omod=60:59 neg=63:61
VOP3SD vdst=7:0 sdst=14:8 clmp=15 op=25:16 src0=40:32 src1=49:41 src2=58:50 omod=60:59 neg=63:61
VOP3P vdst=7:0 neg_hi=10:8 opsel=13:11 opsel_hi2=14 clmp=15 op=22:16 src0=40:32 src1=49:41
VOP3P src2=58:50 opsel_hi=60:59 neg=63:61
DPP16 src0=39:32 dpp_ctrl=48:40 bank_mask=59:56 row_mask=63:60
"""
_SDWA_FIELDS = """
SDWA src0=39:32 dst_sel=42:40 dst_u=44:43 omod=47:46 src0_sel=50:48 src1_sel=58:56
SDWAB src0=39:32 sdst=46:40 sd=47 src0_sel=50:48 src1_sel=58:56
"""
_EXP_FIELDS = "EXP en=3:0 target=9:4 vsrc0=39:32 vsrc1=47:40 vsrc2=55:48 vsrc3=63:56\n"
_RDNA2_FIELDS = """
EXP compr=10
DPP8 src0=39:32
SMEM sbase=5:0 sdata=12:6 dlc=14 glc=16 op=25:18 offset=52:32 soffset=63:57
VINTRP vsrc=7:0 attr_chan=9:8 attr=15:10 op=17:16 vdst=25:18
DS offset0=7:0 offset1=15:8 gds=17 op=25:18 addr=39:32 data0=47:40 data1=55:48 vdst=63:56
MTBUF offset=11:0 offen=12 idxen=13 glc=14 dlc=15 op=18:16+53 format=25:19 vaddr=39:32
MTBUF vdata=47:40 srsrc=52:48 slc=54 soffset=63:56
MUBUF offset=11:0 offen=12 idxen=13 glc=14 dlc=15 lds=16 op=25:18 vaddr=39:32 vdata=47:40
MUBUF srsrc=52:48 slc=54 tfe=55 soffset=63:56
MIMG nsa=2:1 dim=5:3 dlc=7 dmask=11:8 unrm=12 glc=13 r128=15 tfe=16 lwe=17 op=24:18+0 slc=25
MIMG vaddr=39:32 vdata=47:40 srsrc=52:48 ssamp=57:53 a16=62 d16=63
FLAT offset=11:0 dlc=12 lds=13 seg=15:14 glc=16 slc=17 op=24:18 addr=39:32 data=47:40
FLAT saddr=54:48 vdst=63:56
"""
_GFX12_FIELDS = """
DPP8 src0=39:32
SMEM sbase=5:0 sdata=12:6 op=18:13 scope=22:21 th=24:23 ioffset=55:32 soffset=63:57
VOPD srcx0=8:0 vsrcx1=16:9 opy=21:17 opx=25:22 srcy0=40:32 vsrcy1=48:41 vdsty=55:49 vdstx=63:56
DS offset0=7:0 offset1=15:8 op=25:18 addr=39:32 data0=47:40 data1=55:48 vdst=63:56
VBUFFER soffset=6:0 op=21:14 tfe=22 vdata=39:32 rsrc=49:41 scope=51:50 th=54:52 format=61:55
VBUFFER offen=62 idxen=63 vaddr=71:64 ioffset=95:72
FLAT saddr=6:0 op=21:14 vdst=39:32 sve=49 scope=51:50 th=54:52 vsrc=62:55 vaddr=71:64 ioffset=95:72
"""
_RDNA4_FIELDS = """
VINTERP vdst=7:0 waitexp=10:8 opsel=14:11 op=20:16 src0=40:32 src1=49:41 src2=58:50 neg=63:61
LDSDIR vdst=7:0 attr_chan=9:8 attr=15:10 wait_va=19:16 op=21:20
VIMAGE dim=2:0 r128=4 d16=5 a16=6 op=21:14 dmask=25:22 vdata=39:32 rsrc=49:41 scope=51:50
VIMAGE th=54:52 tfe=55 vaddr4=63:56 vaddr0=71:64 vaddr1=79:72 vaddr2=87:80 vaddr3=95:88
VSAMPLE dim=2:0 tfe=3 r128=4 d16=5 a16=6 unrm=13 op=21:14 dmask=25:22 vdata=39:32 lwe=40
VSAMPLE rsrc=49:41 scope=51:50 th=54:52 samp=63:55 vaddr0=71:64 vaddr1=79:72 vaddr2=87:80
VSAMPLE vaddr3=95:88
"""
_CDNA5_FIELDS = """
SMEM nv=20 scale_offset=56
VOP3P op=23:16
VOPD3 srcx0=8:0 opy=17:12 opx=23:18 srcy0=40:32 negx=43:41 negy=46:44 vsrcx1=55:48 vsrcx2=63:56
VOPD3 vdstx=71:64 vsrcy1=79:72 vsrcy2=87:80 vdsty=95:88
VBUFFER nv=7
TENSOR nv=7 op=21:14 scope=51:50 th=54:52 vaddr0=71:64 vaddr1=79:72 vaddr2=87:80 vaddr3=95:88
FLAT nv=7 scale_offset=48
"""
_GFX9_FIELDS = """
SMEM sbase=5:0 sdata=12:6 soe=14 glc=16 imm=17 op=25:18 offset=52:32 soffset=63:57
"""
_CDNA1_FIELDS = """
EXP compr=10
VINTRP vsrc=7:0 attr_chan=9:8 attr=15:10 op=17:16 vdst=25:18
DS offset0=7:0 offset1=15:8 gds=16 op=24:17 addr=39:32 data0=47:40 data1=55:48 vdst=63:56
MTBUF offset=11:0 offen=12 idxen=13 glc=14 op=18:15 format=25:19 vaddr=39:32 vdata=47:40
MTBUF srsrc=52:48 slc=54 soffset=63:56
MUBUF offset=11:0 offen=12 idxen=13 glc=14 lds=16 slc=17 op=24:18 vaddr=39:32 vdata=47:40
MUBUF srsrc=52:48 tfe=55 soffset=63:56
MIMG dmask=11:8 unrm=12 glc=13 da=14 a16=15 tfe=16 lwe=17 op=24:18 slc=25 vaddr=39:32 vdata=47:40
MIMG srsrc=52:48 ssamp=57:53 d16=63
FLAT offset=12:0 lds=13 seg=15:14 glc=16 slc=17 op=24:18 addr=39:32 data=47:40
FLAT saddr=54:48 vdst=63:56
"""
_CDNA2_FIELDS = """
DS offset0=7:0 offset1=15:8 gds=16 op=24:17 acc=25 addr=39:32 data0=47:40 data1=55:48 vdst=63:56
MTBUF offset=11:0 offen=12 idxen=13 glc=14 op=18:15 format=25:19 vaddr=39:32 vdata=47:40
MTBUF srsrc=52:48 slc=54 acc=55 soffset=63:56
MUBUF offset=11:0 offen=12 idxen=13 glc=14 lds=16 slc=17 op=24:18 vaddr=39:32 vdata=47:40
MUBUF srsrc=52:48 acc=55 soffset=63:56
MIMG dmask=11:8 unrm=12 glc=13 da=14 a16=15 acc=16 lwe=17 op=24:18 slc=25 vaddr=39:32 vdata=47:40
MIMG srsrc=52:48 ssamp=57:53 d16=63
FLAT offset=12:0 lds=13 seg=15:14 glc=16 slc=17 op=24:18 addr=39:32 data=47:40
FLAT saddr=54:48 acc=55 vdst=63:56
"""
_CDNA_FIELDS = """
VOP3P-MAI cbsz=10:8 abid=14:11 acc_cd=15 acc=60:59 blgp=63:61
DS offset0=7:0 offset1=15:8 gds=16 op=24:17 acc=25 addr=39:32 data0=47:40 data1=55:48 vdst=63:56
MTBUF offset=11:0 offen=12 idxen=13 sc0=14 op=18:15 format=25:19 vaddr=39:32 vdata=47:40
MTBUF srsrc=52:48 sc1=53 nt=54 acc=55 soffset=63:56
MUBUF offset=11:0 offen=12 idxen=13 sc0=14 sc1=15 lds=16 nt=17 op=24:18 vaddr=39:32 vdata=47:40
MUBUF srsrc=52:48 acc=55 soffset=63:56
FLAT offset=12:0 sve=13 seg=15:14 sc0=16 nt=17 op=24:18 sc1=25 addr=39:32 data=47:40
FLAT saddr=54:48 acc=55 vdst=63:56
"""
_WRITTEN = {
    "rdna1": _ALU_FIELDS + _SDWA_FIELDS + _EXP_FIELDS + _RDNA2_FIELDS,
    "rdna2": _ALU_FIELDS + _SDWA_FIELDS + _EXP_FIELDS + _RDNA2_FIELDS,
    "rdna4": _ALU_FIELDS + _EXP_FIELDS + _GFX12_FIELDS + _RDNA4_FIELDS,
    "cdna1": _ALU_FIELDS + _SDWA_FIELDS + _GFX9_FIELDS + _EXP_FIELDS + _CDNA1_FIELDS,
    "cdna2": _ALU_FIELDS + _SDWA_FIELDS + _GFX9_FIELDS + _CDNA2_FIELDS,
    "cdna": _ALU_FIELDS + _SDWA_FIELDS + _GFX9_FIELDS + _CDNA_FIELDS,
    "cdna5": _ALU_FIELDS + _GFX12_FIELDS + _CDNA5_FIELDS,
}

# The role of each operand field. Probing settles the roles that depend on the opcode.
_ROLES = {
    "sdst": "sdst", "sdata": "sdst", "vdst": "vdst", "vdstx": "vdst", "vdsty": "vdst",
    "ssrc0": "src0", "src0": "src0", "srcx0": "src0", "srcy0": "src0",
    "vsrc": "src0", "vsrc0": "src0",
    "ssrc1": "src1", "src1": "src1", "vsrc1": "src1", "vsrcx1": "src1", "vsrcy1": "src1",
    "src2": "src2", "vsrc2": "src2", "vsrcx2": "src2", "vsrcy2": "src2", "vsrc3": "src3",
    "addr": "vaddr", "vaddr": "vaddr", "saddr": "saddr", "sbase": "sbase", "soffset": "soffset",
    "srsrc": "srsrc", "rsrc": "srsrc", "ssamp": "ssamp", "samp": "ssamp",
    "data": "vdata", "data0": "vdata", "vdata": "vdata", "data1": "vdata1",
    "simm16": "simm16", "target": "target", "attr": "attr",
}  # fmt: skip

# Modifiers whose values are not simply a number's bits, by their fields' names.
_ENUMERATIONS = {
    "dmask": "dmask", "dim": "dim",
    "omod": "omod", "format": "format", "th": "th", "scope": "scope", "dpp_ctrl": "dpp_ctrl",
    "dst_sel": "dst_sel", "dst_u": "dst_unused", "src0_sel": "src0_sel", "src1_sel": "src1_sel",
}  # fmt: skip

# What a WMMA keeps in the bits of op_sel, op_sel_hi, neg and neg_hi.
_MATRIX_FORMATS = {"matrix_a_fmt": "13:11", "matrix_b_fmt": "60:59+14"}
_MATRIX_SCALES = {
    "matrix_a_scale": "11", "matrix_b_scale": "59",
    "matrix_a_scale_fmt": "62:61", "matrix_b_scale_fmt": "9:8",
}  # fmt: skip

Choice = tuple[tuple[int, int], ...]  # (mask, bits) alternatives; (0, 0) leaves the bits free


@dataclass
class Layout:
    """A format, perhaps with an extension dword: what to probe for each of its opcodes."""

    rules: Rules
    format: str
    size: int
    mask: int
    bits: int
    opcode: Field
    fields: dict[str, Field]
    operands: dict[str, Field]
    enumerations: dict[str, Field]
    choices: list[Choice] = field(default_factory=list)  # bits that may change the operand list
    seeds: list[int] = field(
        default_factory=lambda: [0]
    )  # bits that some opcodes cannot do without
    extension: str = ""
    foreign: int = 0  # the bits of the other half of a VOPD pair


def written_fields(family: str) -> Fields:
    fields: Fields = {}
    for name, *pairs in (line.split() for line in _WRITTEN[family].splitlines() if line):
        for key, bits in (pair.split("=") for pair in pairs):
            fields.setdefault(name, {})[key] = bits
    return fields


def _fix(where: Field, value: int) -> tuple[int, int]:
    return where.mask, where.put(0, value)


def _shifted(where: Field, shift: int) -> Field:
    return Field(tuple((low + shift, ones, at) for low, ones, at in where.runs))


def _flag(where: Field) -> Choice:
    lowest = where.mask & -where.mask
    return (lowest, 0), (lowest, lowest)


class Family:
    """The layouts of one family of encodings, by its name in `RULES`."""

    def __init__(self, name: str, fields: Fields) -> None:
        self.rules = RULES[name]
        self._fields = {
            format_: {key: parse_field(bits) for key, bits in each.items() if key != "encoding"}
            for format_, each in fields.items()
        }

    def formats(self) -> list[Layout]:
        """One layout for each format, narrower formats first."""
        layouts = [self._plain(*pair) for pair in (_SCALAR | _VECTOR | self.rules.prefixes).items()]
        layouts += [self._scaled(*pair) for pair in self.rules.scale_prefixes.items()]
        return sorted(layouts, key=lambda layout: -layout.mask.bit_count())

    def variants(self, layout: Layout) -> Iterator[Layout]:
        """The layout itself, then with each extension that it can take."""
        yield layout
        short = layout.format in ("VOP1", "VOP2", "VOPC")
        if short or (layout.format in ("VOP3", "VOP3P") and self.rules.vop3_dpp):
            yield self._extended(layout, "DPP16", 250)
            if "DPP8" in self._fields:
                yield self._extended(layout, "DPP8", 233)
                yield self._extended(layout, "DPP8", 234)
        if short and "SDWA" in self._fields:
            yield self._extended(layout, "SDWAB" if layout.format == "VOPC" else "SDWA", 249)

    def for_mnemonic(self, layout: Layout, mnemonic: str) -> Layout:
        """The layout with what only some of its opcodes have."""
        if layout.format == "VOP3" and re.match(r"v_(.*_co_|div_scale|mad_[iu]64_)", mnemonic):
            carry = self._fields["VOP3SD"]["sdst"]
            return replace(layout, operands={**layout.operands, "sdst": carry})
        if mnemonic == "v_dual_bitop2_b32":  # its truth table is where a third source would be
            operands = {role: where for role, where in layout.operands.items() if role != "src2"}
            return replace(layout, operands=operands)
        if mnemonic == "tensor_save":  # its saddr cannot be off
            return replace(layout, choices=[])
        if re.match("v_wmma_(ld_)?scale", mnemonic):
            scales = {name: parse_field(bits) for name, bits in _MATRIX_SCALES.items()}
            layout = replace(layout, enumerations=scales)
        return self._with_formats(layout) if mnemonic.endswith("f8f6f4") else layout

    def _with_formats(self, layout: Layout) -> Layout:
        """Two fields give the formats, and so the widths, of A and B."""
        shift = (layout.size - 8) * 8
        if mfma := self._fields.get("VOP3P-MAI"):
            formats = {key: _shifted(mfma[key], shift) for key in ("cbsz", "blgp")}
        else:
            formats = {k: _shifted(parse_field(v), shift) for k, v in _MATRIX_FORMATS.items()}
        # LLVM crashes on these unless they are registers, so fix the bit that says so.
        a_and_b = {"src0": parse_field("39:32"), "src1": parse_field("48:41")}
        vector = (1 << 40 | 1 << 49) << shift
        return replace(
            layout,
            mask=layout.mask | vector,
            bits=layout.bits | vector,
            operands=layout.operands | {k: _shifted(v, shift) for k, v in a_and_b.items()},
            fields=layout.fields | formats,
            choices=[tuple(_fix(where, value) for value in range(5)) for where in formats.values()],
        )

    def _scaled(self, name: str, opcode: int) -> Layout:
        """What loads scales and the matrix instruction after it, which act as one."""
        scales = self._plain("VOP3P", self.rules.prefixes["VOP3P"])
        fields = {key: _shifted(where, 64) for key, where in scales.fields.items()}
        operands = {role: _shifted(where, 64) for role, where in scales.operands.items()}
        operands |= {"src3": scales.operands["src0"], "src4": scales.operands["src1"]}
        prefix = scales.opcode.put(scales.bits, opcode)
        if "VOP3P-MAI" in self._fields:
            scaled = 1 << 11  # abid
            mask, bits, seeds = 0xFFFC0000 | scaled, prefix | scaled, [0]
        else:
            mask, bits = scales.mask, scales.bits
            seeds = [scales.seeds[-1] | seed << 64 for seed in scales.seeds[:-1]]
        mask, bits = 0xFFFF0000 | mask << 64, prefix | bits << 64
        return Layout(
            self.rules, name, 16, mask, bits, fields["op"], fields, operands, {}, seeds=seeds
        )

    def _plain(self, name: str, prefix: str) -> Layout:
        fields = self._fields_of(name)
        mask, bits = (1 << 32) - (1 << 32 - len(prefix)), int(prefix, 2) << 32 - len(prefix)
        if "seg" in fields:
            mask |= fields["seg"].mask
            bits = fields["seg"].put(bits, ["FLAT", "SCRATCH", "GLOBAL"].index(name))
        if name == "MTBUF" and "VBUFFER" in self._fields:  # the upper half of one opcode space
            mask, bits = mask | 1 << 21, bits | 1 << 21
        end = max(where.mask.bit_length() for where in fields.values())
        operands = {_ROLES[key]: where for key, where in fields.items() if key in _ROLES}
        enumerations = {
            _ENUMERATIONS[k]: where for k, where in fields.items() if k in _ENUMERATIONS
        }
        size = 8 if name in ("MIMG", "VOPDX") else (end + 31) // 32 * 4
        opcode = fields.get("op", Field())
        layout = Layout(self.rules, name, size, mask, bits, opcode, fields, operands, enumerations)
        self._adjust(layout)
        return layout

    def _fields_of(self, name: str) -> dict[str, Field]:
        if name.startswith("VOPD"):
            half = name[-1].lower()
            own = {key: where for key, where in self._fields[name[:-1]].items() if half in key}
            return {"op" if key == f"op{half}" else key: where for key, where in own.items()}
        if name in ("GLOBAL", "SCRATCH", "FLAT"):
            return {"data" if k == "vsrc" else k: v for k, v in self._fields["FLAT"].items()}
        if name in ("MUBUF", "MTBUF") and "VBUFFER" in self._fields:
            return self._fields["VBUFFER"]
        return self._fields[name]

    def _adjust(self, layout: Layout) -> None:
        fields, name = layout.fields, layout.format
        if "attr" in fields:
            layout.operands["attr"] = parse_field(f"{fields['attr_chan']}+{fields['attr']}")
        if name in ("MUBUF", "MTBUF", "FLAT", "GLOBAL", "SCRATCH", "DS", "SMEM"):
            flags = ("idxen", "offen", "tfe", "lds", "sve", "gds", "imm", "soe")
            layout.choices = [_flag(fields[key]) for key in flags if key in fields]
        if name in ("FLAT", "GLOBAL", "SCRATCH"):
            returns = next(fields[key] for key in ("glc", "sc0", "th") if key in fields)
            off = [
                self.rules.saddr_off,
                *(self.rules.scratch_no_address if name == "SCRATCH" else ()),
            ]
            saddr = (*(_fix(fields["saddr"], code) for code in off), (0, 0))
            layout.choices.append(_flag(returns))
            if name == "FLAT" and not self.rules.flat_saddr:
                layout.seeds = [fields["saddr"].put(0, self.rules.saddr_off), 0]
            else:
                layout.choices.append(saddr)
        elif name == "VOP3P":
            layout.seeds = [0, fields["opsel_hi"].mask | fields["opsel_hi2"].mask]
            layout.seeds.append(fields["src2"].put(0, VGPR_CODE))  # as what loads scales has
        elif name == "VOP3":
            layout.seeds = [0, fields["vdst"].put(0, 126)]
        elif name in IMAGE_FORMATS:
            ray_bits = sum(fields[key].mask for key in ("dmask", "r128", "unrm") if key in fields)
            layout.seeds = [fields["dmask"].put(0, 1), ray_bits]
        elif name == "TENSOR":  # the groups of a descriptor, of which the last two can be left out
            layout.operands = {f"src{n}": fields[f"vaddr{n}"] for n in range(4)}
            rest = parse_field(f"{fields['vaddr2']}+{fields['vaddr3']}")
            layout.choices = [(_fix(rest, 124 << 8 | 124), (0, 0))]
            layout.seeds = [0x7C << 56 | 1 << 22 | 1]  # VADDR4, DMASK and DIM of an image
        elif name == "EXP":
            layout.choices = [tuple(_fix(fields["en"], value) for value in range(16))]
            layout.choices += [_flag(fields["compr"])] if "compr" in fields else []
        elif name.startswith("VOPD"):
            self._pair(layout)

    def _pair(self, layout: Layout) -> None:
        """Probe one half beside another whose registers are in other banks."""
        other = self._fields_of(other_half(layout.format))
        operands = {_ROLES[key]: where for key, where in other.items() if key in _ROLES}
        layout.foreign = sum(where.mask for where in other.values())
        if "src2" in operands:  # v_dual_fma_f32, with which LLVM cannot choose the shorter format
            layout.seeds = [
                other["op"].put(sum(v.put(0, 256 + 203) for v in operands.values()), 19)
            ]
        else:  # v_dual_mov_b32
            layout.seeds = [other["op"].put(operands["src0"].put(0, 256 + 201), 8)]

    def _extended(self, layout: Layout, name: str, code: int) -> Layout:
        shift = (layout.size - 4) * 8
        fields = {key: _shifted(where, shift) for key, where in self._fields[name].items()}
        mask, bits = _fix(layout.operands["src0"], code)
        extended = replace(
            layout,
            size=layout.size + 4,
            mask=layout.mask | mask,
            bits=layout.bits | bits,
            operands=layout.operands | {k: fields[k] for k in ("src0", "sdst") if k in fields},
            enumerations=layout.enumerations
            | {_ENUMERATIONS[key]: where for key, where in fields.items() if key in _ENUMERATIONS},
            choices=[_flag(fields["sd"])] if "sd" in fields else [],
            extension=name,
        )
        if name == "DPP8":
            extended.enumerations["dpp8"] = Field(
                ((fields["src0"].mask.bit_length(), 2**24 - 1, 0),)
            )
        elif name.startswith("SDWA"):  # a further bit makes each source a scalar
            extended.seeds = [fields["dst_sel"].put(0, 6)] if "dst_sel" in fields else [0]
            for role, bit in ("src0", 55), ("src1", 63):
                if role in extended.operands:
                    extended.operands[role] = parse_field(f"{extended.operands[role]}+{bit}")
        elif name == "DPP16":  # 64-bit operands take only row_newbcast, which CDNA1 lacks
            control = fields["dpp_ctrl"]
            extended.seeds = [control.put(seed, n) for n in (0x151, 0x140) for seed in layout.seeds]
        return extended
