"""Directives, macros and expressions give the bytes that llvm-mc gives."""

import io

import msgpack
import pytest
from elftools.elf.elffile import ELFFile

import wavesim
from tests.llvm_tools import assemble_with_llvm
from wavesim.toolchain.asm.code_object import assemble_code_object


def loaded_sections(data):
    elf = ELFFile(io.BytesIO(data))
    sections = (s for s in elf.iter_sections() if s["sh_flags"] & 2 and s["sh_size"])
    return {section.name: section.data() for section in sections if section.name != ".note"}


def metadata(data):
    note = ELFFile(io.BytesIO(data)).get_section_by_name(".note").data()
    return msgpack.unpackb(note[20 : 20 + int.from_bytes(note[4:8], "little")])


SHOW = '.macro m a b=5 c\n.ascii "<\\a|\\b|\\c>"\n.endm\n'
TEXTS = {
    "precedence": ".quad 1+2*3, 1|2+3, 6&3+1, 1<<2+1, 2*3%4, 7-2-1, 1<2==-1, 1||0&&0, 5!3, 6^3&1",
    "signs": ".quad -7/2, -7%2, 7/-2, -1>>60, ~5, !0, !7, - -3, 1<<63, 3>=3, 2<>2, -1<0",
    "numbers": ".quad 0x1F, 0b101, 017, 0, 'a', '\\n', ';', 0xffffffffffffffff, 10ul",
    "functions": ".quad max(1, 7, 3), or(1, 4), alignto(13, 8), totalnumvgprs(5, 9), max(-1)",
    "forward": ".long a, b - c\n.set a, d + 1\nc: .long 0\nb:\nd = 4",
    "variables": "i = 1\n.long i\n.set i, i + 1\n.long i\n.equ j, i * 2\ni = 9\n.long j",
    "here": "a: .long . - a, . - a\n.short 1, 2\n.long . - a",
    "numbered labels": "1: s_branch 1f\n1: s_branch 1b\ns_branch 1f\ns_nop 0\n1: s_branch 1b",
    "integers": ".byte 255, -128\n.short 65535\n.2byte 1\n.int -1\n.4byte 2\n.8byte 3",
    "floats": ".float 1.5, -2, 1e-3, .5, inf, -inf, nan\n.double 0.1, -0.0, 0x1.8p1",
    "strings": '.ascii "a;b//c", "\\t\\101\\x42\\"\\\\"\n.asciz "\u00e9\u2212"\n.string ""',
    "space": ".zero 3\n.space 2, 7\n.skip 1\n.fill 2, 3, 0x010203\n.fill 2\n.fill 1, 8, 5\n.org 40",
    "code alignment": "s_endpgm\n.p2align 4\ns_endpgm\n.balign 32\n.p2alignl 6, 0xbf9f0000",
    "data alignment": ".data\n.byte 1\n.align 4\n.byte 2\n.p2align 3, 9\n.byte 3\n.p2align 4,,2",
    "sections": '.section .a,"a"\n.byte 1\n.pushsection .b,"aw"\n.byte 2\n.popsection\n.byte 3\n'
    ".data\n.byte 4\n.previous\n.byte 5\n.section .rodata.x\n.byte 6",
    "repeats": "i = 0\n.rept 3\n.rept 2\nv_mov_b32 v[i], i\ni = i + 1\n.endr\n.endr",
    "no repeats": ".rept 0\nnonsense\n.endr\n.long 1",
    "lists": ".irp r, v1, s2, 3\nv_mov_b32 v0, \\r\n.endr\n.irpc n, 123\ns_nop \\n\n.endr",
    "macros": ".macro m a, b=2, c:vararg\n.long \\a, \\b, \\c\n.endm\nm 1,,3, 4\nm 1 + 1 5, (6)",
    "keywords": ".macro m a:req b\n.long \\a\\()0, \\b\n.endm\nm b=1, a=2\n.purgem m",
    "unique labels": ".macro m\nl\\@: s_branch l\\@\n.long \\+\n.endm\nm\nm",
    "recursion": ".macro m n\n.if \\n == 0\n.exitm\n.endif\n.long \\n\nm (\\n-1)\n.endm\nm 5",
    "inner macros": ".macro outer n\n.macro m\\n\n.long \\n\n.endm\n.endm\nouter 3\nm3",
    "alternate macros": ".altmacro\n.macro m n\nv_mov_b32 v\\n, 0\n.endm\nm %1+2",
    "spaces beside operators": SHOW + "m 1 + 2 v0 -v1 (a + b)\nm v[1 + 2] 3\nm a == b, c = 1",
    "quoted arguments": SHOW + """m "a, b" a"b" ','\nm "", , "" """,
    "commas in square brackets": SHOW + "m [1, 2], 3",
    "rest by keyword": ".macro m a, b:vararg\n.long \\b\n.endm\nm 1, b=2, 3",
    "alternate arguments": ".altmacro\n.macro m x y\n.long \\x&\\y\n.endm\nm 7 %1+1\n"
    "m <1, 2>, <!> 2>\n.irp n, %1+1, 3\n.long n\n.endr",
    "counted lists": ".irp x, a, b\n.long \\+\n.endr\n.rept 2\n.long 1\\()2\n.endr",
    "a symbol set to nothing": "a = UNDEF\n.ifdef a\n.long 1\n.endif\n.long 2",
    "symbols named as modifiers": "offset = 4\nclamp = 5\nOFF = 6\nabs = 7\n"
    "s_load_b32 s0, s[0:1], offset + 4\n"
    "buffer_load_b32 v0, v1, s[0:3], offset offen offset:offset\n"
    "v_fma_f32 v0, OFF, clamp, v0 clamp\nv_mov_b32 v0, abs",
    "section start": "s_nop 0\n.fill (32 - (. - .text)) / 4, 4, 7\n. = . + 4\n.long 1",
    "a quote as a character": ".byte '\\'' ; it's 39",
    "joined strings": '.ascii "a" "b", "c"',
    "a float just past a tie": ".float 1.00000005960464478, 1.000000059604644775390625",
    "conditions": ".if 0\n.if 1\nx\n.else\ny\n.endif\n.elseif 2 > 1\n.long 1\n.else\nz\n.endif\n"
    "a = 0\n.ifdef a\n.long 2\n.endif\n.ifndef b\n.long 3\n.endif\n.ifc x, x\n.long 4\n.endif\n"
    '.ifb\n.long 5\n.endif\n.ifle a\n.long 6\n.endif\n.ifnes "a", "b"\n.long 7\n.endif',
    "comments": "# one\n.long 1 ; two\n.long /* three */ 2 // four\n/* five\n.long 9\n*/ .long 3",
    "unloaded data": ".section .x\na: .long 1, a\nb:\n.text\n.long b - a",
    "end": ".long 1\n.end\nnonsense",
    "target symbols": ".long .amdgcn.gfx_generation_number, .amdgcn.gfx_generation_minor",
    "register counts": "v_mov_b32 v9, s4\n.long .amdgcn.next_free_vgpr, .amdgcn.next_free_sgpr\n"
    ".set .amdgcn.next_free_vgpr, 0\nv_mov_b32 v1, vcc_lo\n.long .amdgcn.next_free_vgpr",
    "old target symbols": ".ifndef .option.machine_version_major\n"
    ".set .option.machine_version_major, 5\n.endif\n.long .option.machine_version_major",
    "a symbol named as a macro": ".macro m\n.long m\n.endm\nm = 3\nm",
    "late constants are literals": "s_mov_b32 s0, n-0\nn = 1\ns_mov_b32 s0, n",
    "long branch": "s_getpc_b64 s[0:1]\na: s_add_u32 s0, s0, (b-a)&4294967295\n"
    "s_addc_u32 s1, s1, (b-a)>>32\nb:",
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_text_assembles_to_llvms_sections(text):
    expected = loaded_sections(assemble_with_llvm(text + "\n"))
    assert expected
    assert loaded_sections(assemble_code_object(text)) == expected


def kernel(*settings):
    lines = "".join(f".amdhsa_{setting}\n" for setting in settings)
    return f"k: s_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel k\n{lines}.end_amdhsa_kernel\n"


COMMON = (
    "group_segment_fixed_size 4096, private_segment_fixed_size 80, kernarg_size 24, "
    "user_sgpr_dispatch_ptr 1, user_sgpr_queue_ptr 1, user_sgpr_kernarg_segment_ptr 1, "
    "user_sgpr_dispatch_id 1, user_sgpr_private_segment_size 1, user_sgpr_count 9, "
    "uses_dynamic_stack 1, system_sgpr_workgroup_id_x 0, system_sgpr_workgroup_id_y 1, "
    "system_sgpr_workgroup_id_z 1, system_sgpr_workgroup_info 1, system_vgpr_workitem_id 2, "
    "reserve_vcc 0, float_round_mode_32 1, float_round_mode_16_64 2, float_denorm_mode_32 3, "
    "float_denorm_mode_16_64 1, fp16_overflow 1, exception_fp_ieee_invalid_op 1, "
    "exception_fp_ieee_inexact 1, exception_int_div_zero 1"
)
RDNA = "workgroup_processor_mode 0, memory_ordered 0, forward_progress 0, wavefront_size32 0"
IEEE = "dx10_clamp 0, ieee_mode 0"
CDNA = "tg_split 1, user_sgpr_kernarg_preload_length 3, user_sgpr_kernarg_preload_offset 2"
SCRATCH = (
    "user_sgpr_private_segment_buffer 1, user_sgpr_flat_scratch_init 1, "
    "system_sgpr_private_segment_wavefront_offset 1, reserve_flat_scratch 0"
)
OWN_SETTINGS = {
    "gfx908": f"{IEEE}, {SCRATCH}",
    "gfx90a": f"{CDNA}, {IEEE}, {SCRATCH}",
    "gfx1010": f"{RDNA}, {IEEE}, {SCRATCH}",
    "gfx1030": f"{RDNA}, {IEEE}, {SCRATCH}",
    "gfx1100": f"{RDNA}, {IEEE}, enable_private_segment 1, inst_pref_size 63",
    "gfx1201": f"{RDNA}, enable_private_segment 1, inst_pref_size 255, round_robin_scheduling 1",
    "gfx942": f"{CDNA}, {IEEE}, enable_private_segment 1",
    "gfx950": CDNA,
    "gfx1250": "memory_ordered 0, forward_progress 0, enable_private_segment 1, inst_pref_size 255,"
    " round_robin_scheduling 1, named_barrier_count 4, user_sgpr_count 32,"
    " user_sgpr_kernarg_preload_length 30, user_sgpr_kernarg_preload_offset 2",
}


@pytest.mark.parametrize("arch", OWN_SETTINGS)
def test_each_kernel_setting_lands_where_llvm_puts_it(arch):
    needed = ["next_free_vgpr 41", "next_free_sgpr 27"]
    needed += ["accum_offset 12"] * (arch in ("gfx90a", "gfx942", "gfx950"))
    settings = f"{COMMON}, {OWN_SETTINGS[arch]}".split(", ")
    for flags in ([], ["-mattr=+wavefrontsize64"])[: 1 + (arch != "gfx1250")]:
        chosen = [s for s in settings if flags or s != "wavefront_size32 0"]
        texts = [kernel(*needed), *(kernel(*needed, setting) for setting in chosen)]
        text = "".join(
            ".text\n" + t.replace("k:", f"k{n}:").replace(" k\n", f" k{n}\n")
            for n, t in enumerate(texts)
        )
        ours = assemble_code_object(text, arch=arch, wave_size=64 if flags else None)
        assert loaded_sections(ours) == loaded_sections(assemble_with_llvm(text, arch, flags))


def test_metadata_keeps_names_as_text_and_drops_comments():
    text = """.amdgpu_metadata
---
amdhsa.version: [1, 0x2]   ; a comment
amdhsa.kernels:
  - {.name: n, .symbol: 'a;b', .uses_dynamic_stack: false, .args: [{.name: 1, .size: 8}]}
...
.end_amdgpu_metadata"""
    kernel = {".name": "n", ".symbol": "a;b", ".uses_dynamic_stack": False}
    assert metadata(assemble_code_object(text)) == {
        "amdhsa.version": [1, 2],
        "amdhsa.kernels": [kernel | {".args": [{".name": "1", ".size": 8}]}],
    }


def test_every_metadata_block_of_joined_files_is_kept():
    text = "".join(f".amdgpu_metadata\n{key}: 010\n.end_amdgpu_metadata\n" for key in "ab")
    note = ELFFile(io.BytesIO(assemble_code_object(text))).get_section_by_name(".note")
    found = [msgpack.unpackb(each["n_descdata"]) for each in note.iter_notes()]
    assert found == [{"a": 8}, {"b": 8}]


def test_an_included_file_includes_from_the_main_folder_or_its_own(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "a.inc").write_text('.include "lib/b.inc"\n.include "b.inc"')
    (tmp_path / "lib" / "b.inc").write_text('.include "../c.inc"')
    (tmp_path / "c.inc").write_text(".byte 7")
    data = assemble_code_object('.include "lib/a.inc"', filename=str(tmp_path / "main.s"))
    assert loaded_sections(data) == {".text": b"\7\7"}


def test_include_reads_only_below_the_files_own_folder(tmp_path):
    folder = tmp_path / "mes caf\u00e9s"
    (folder / "lib").mkdir(parents=True)
    (folder / "lib" / "one.inc").write_text(".long 1")
    (tmp_path / "outside.inc").write_text(".long 2")
    name = str(folder / "main.s")
    data = assemble_code_object('.include "lib/one.inc"', filename=name)
    assert loaded_sections(data) == {".text": b"\1\0\0\0"}
    with pytest.raises(wavesim.AssemblyError, match="in or below"):
        assemble_code_object('.include "../outside.inc"', filename=name)
    with pytest.raises(wavesim.AssemblyError, match="loaded by its path"):
        wavesim.assemble('.include "lib/one.inc"')


@pytest.mark.parametrize(("arch", "most"), [("gfx1100", 63), ("gfx1201", 255), ("gfx1250", 255)])
def test_instprefsize_counts_cache_lines_up_to_what_the_field_holds(arch, most):
    """LLVM 22 lacks the function, so the values are from its definition in later ones."""
    sizes = ", ".join(f"instprefsize({size})" for size in (0, 128, 129, 1 << 20))
    assert list(bytes(wavesim.assemble(f".byte {sizes}", arch=arch))) == [0, 1, 2, most]
