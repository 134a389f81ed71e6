"""LLVM's own passes put the cures into short sequences, and the tables must ask for the same."""

import re
from itertools import product
from random import Random

import pytest

from tests.llvm_tools import run_tool
from tests.observers.checks.sequences import breaches

# Machine IR. `v0:4` is four registers from v0, `+E` an implicit EXEC, and `+M` MODE and EXEC.
SCALAR = [
    "s0 = S_MOV_B32 1",
    "s6 = S_MOV_B32 s0",
    "s0:2 = S_MOV_B64 $vcc",
    "$m0 = S_MOV_B32 1",
    "S_SETREG_B32 s6, 1, implicit-def $mode, implicit $mode",
    "s6 = S_GETREG_B32 1, implicit $mode",
    "s6 = S_MOVRELS_B32 s8, implicit $m0",
]
VECTOR = [
    "v0 = V_MOV_B32_e32 1 +E",
    "v9 = V_MOV_B32_e32 v0 +E",
    "v9 = V_MOV_B32_e32 s0 +E",
    "v0 = V_RCP_F32_e32 v9 +M",
    "v9 = V_SQRT_F32_e32 v0 +M",
    "s0 = V_READFIRSTLANE_B32 v0 +E",
    "s6 = V_READLANE_B32 v9, s0",
    "v0 = DS_READ_B32_gfx9 v9, 0, 0 +E",
    "DS_WRITE_B32_gfx9 v9, v0, 0, 0 +E",
    "GLOBAL_STORE_DWORDX4_SADDR v9, v0:4, s0:2, 0, 0 +E",
    "v0 = GLOBAL_LOAD_DWORD_SADDR s4:2, v9, 0, 0 +E",
]
CDNA = [
    *SCALAR,
    *VECTOR,
    "V_CMP_EQ_U32_e32 v0, v9, implicit-def $vcc +E",
    "V_CMPX_EQ_U32_e32 v0, v9, implicit-def $vcc, implicit-def $exec +E",
    "v9 = V_MOV_B32_e32 $vcc_lo +E",
    "v9 = V_DIV_FMAS_F32_e64 0, v8, 0, v8, 0, v8, 0, 0, implicit $mode, implicit $vcc +E",
    "v10 = V_MOV_B32_dpp v10, v0, 1, 15, 15, 0 +E",
    "v0 = V_MOV_B32_sdwa 0, v9, 0, 5, 0, 6 +E",
    "v0 = V_DOT4_I32_I8 8, v8, 8, v9, 8, v0, 0, 0, 0 +E",
    "v8 = V_DOT4_I32_I8 8, v0, 8, v9, 8, v10, 0, 0, 0 +E",
    "a0 = V_ACCVGPR_WRITE_B32_e64 v0 +E",
    "v0 = V_ACCVGPR_READ_B32_e64 a0 +E",
    "BUFFER_STORE_DWORDX4_OFFSET v0:4, s8:4, 0, 0, 0, 0 +E",
    "v10 = DS_READ_ADDTID_B32 0, 0, implicit $m0 +E",
]
# An opcode, and how many registers its result and its two factors have.
OLD_MFMA = {"F32_4X4X1F32": (4, 1), "F32_16X16X16F16": (4, 2), "F32_32X32X8F16": (16, 2)}
OLD_MFMA |= {"F32_16X16X4F32": (4, 1), "F32_32X32X4F16": (32, 2), "F32_4X4X4F16": (4, 2)}
F64 = {"F64_4X4X4F64": (2, 2), "F64_16X16X4F64": (8, 2)}
NEW_MFMA = {"I32_16X16X32I8": (4, 2), "F32_32X32X16_FP8_FP8": (16, 2), "F32_16X16X4F16": (16, 2)}
MFMA = {
    "gfx908": OLD_MFMA,
    "gfx90a": OLD_MFMA | F64,
    "gfx942": OLD_MFMA | F64 | NEW_MFMA | {"F32_16X16X8XF32": (4, 2)},
    "gfx950": OLD_MFMA | F64 | NEW_MFMA | {"F32_16X16X32_F16": (4, 4)},
}
MORE = {
    "gfx90a": ["v10:2 = V_FMA_F64_e64 0, v8:2, 0, v8:2, 0, v8:2, 0, 0 +M"],
    "gfx942": ["v0 = V_FMA_F16_gfx9_e64 8, v8, 0, v8, 0, v8, 0, 0, 0 +M"],
    "gfx950": ["v0, v9 = V_PERMLANE32_SWAP_B32_e32 v0, v9 +E"],
}


def matrix_instructions(arch):
    for name, (size, factor) in MFMA[arch].items():
        for result, a, addend in [(0, "v32", 0), (64, "a0", 64), (64, "v0", 2)]:
            operands = f"{a}:{factor}, v36:{factor}, a{addend}:{size}, 0, 0, 0 +M"
            yield f"a{result}:{size} = V_MFMA_{name}_e64 {operands}"
    if arch != "gfx908":
        yield "GLOBAL_STORE_DWORD_SADDR v9, a0, s4:2, 0, 0 +E"
        yield "a0 = GLOBAL_LOAD_DWORD_SADDR s4:2, v9, 0, 0 +E"


def machine_ir(line):
    def registers(match):
        file, first = {"v": "vgpr", "s": "sgpr", "a": "agpr"}[match[1]], int(match[2])
        return "$" + "_".join(f"{file}{first + n}" for n in range(int(match[3] or 1)))

    line = line.replace(" +M", ", implicit $mode +E").replace(" +E", ", implicit $exec")
    return re.sub(r"\b([vsa])(\d+)(?::(\d+))?\b", registers, line).replace("e32,", "e32")


def by_llc(arch, wave_size, sequences, *options):
    """The assembly of each, with its cures."""
    kernels = (
        f"  define amdgpu_kernel void @f{n}() {{ ret void }}\n" for n in range(len(sequences))
    )
    functions = "--- |\n" + "".join(kernels) + "...\n"
    functions += "".join(
        f"---\nname: f{n}\nmachineFunctionInfo: {{isEntryFunction: true}}\nbody: |\n  bb.0:\n"
        + "".join(f"    {machine_ir(line)}\n" for line in [*lines, "S_ENDPGM 0"])
        for n, lines in enumerate(sequences)
    )
    options = [*(options or ["-start-before=post-RA-hazard-rec"]), "-amdgpu-enable-delay-alu=0"]
    flags = ["-mtriple=amdgcn", f"-mcpu={arch}", f"-mattr=+wavefrontsize{wave_size}", *options]
    text = run_tool("llc-22", "-x=mir", *flags, input=functions.encode()).decode()
    bodies = re.findall(r"^f\d+:(.*?)\ts_endpgm", text, re.M | re.S)
    assert len(bodies) == len(sequences)
    return [re.findall(r"^\t([a-z][^;\n]*?) *(?:;.*)?$", body, re.M) for body in bodies]


# Where LLVM 22 waits and the manuals do not.
FEWER = [
    r"(read|load)\w* v\d+[^;]*; .*_dpp|v\[?10[^;]*; .*_dpp v10",  # DPP's source is no VALU result
    r"global_load.*; \w+_store",  # it ends a clause, for a replay after a page fault
    r"v_cmpx.*; (global|buffer)_",
    r"v_accvgpr_write.*; v_accvgpr_write",
]
# Where the manuals wait and LLVM 22 does not: results that are handed to another opcode.
MORE_THAN = [
    r"v_dot.*; v_mfma",
    r"(v_mfma\w+) .*; (?!\1 )v_mfma",
    r"f64_16x16x4.*; (v_accvgpr_write|global_load)",
]


@pytest.mark.parametrize(
    "arch",
    [
        pytest.param(a, marks=getattr(pytest.mark, "thorough" if a == "gfx950" else "slow"))
        for a in MFMA
    ],
)
def test_each_pair_needs_the_wait_states_that_llc_gives_it(arch):
    words = [*CDNA, *matrix_instructions(arch), *MORE.get(arch, [])]
    wrong, padded = [], 0
    for lines in by_llc(arch, 64, list(product(words, repeat=2))):
        theirs = sum(int(line.split()[1]) + 1 for line in lines[1:-1])
        ours = max((b.missing for b in breaches(arch, 64, [lines[0], lines[-1]])), default=0)
        pair = f"{lines[0]}; {lines[-1]}"
        padded += ours == theirs > 0
        known = FEWER if ours < theirs else MORE_THAN
        if ours != theirs and not re.search("|".join(known), pair):
            wrong.append(f"{pair}: {ours}, and not {theirs}")
    assert not wrong, "\n".join(wrong)
    assert padded > 100


def rdna_instructions(arch, wave_size):
    mask, suffix = ("s0", "B32") if wave_size == 32 else ("s0:2", "B64")
    whole = "$exec_lo" if wave_size == 32 else "$exec"
    yield from [*SCALAR[:3], *VECTOR, "s6 = S_LOAD_DWORD_IMM s0:2, 0, 0"]
    yield f"{whole} = S_MOV_{suffix} -1"
    yield f"{mask} = S_MOV_{suffix} {whole}"
    yield f"{mask} = V_CMP_EQ_U32_e64 v8, v9 +E"
    yield f"v8 = V_CNDMASK_B32_e64 0, v0, 0, v9, {mask} +E"
    yield "v9 = V_ADD_U32_e32 v0, v8 +E"
    yield "V_CMPX_EQ_U32_nosdst_e32 v8, v9, implicit-def $exec +E"
    yield "v10 = V_PERMLANE16_B32_e64 0, v8, 0, s8, 0, s9, v10, 0 +E"
    yield from WMMA.get((arch, wave_size), [])


def _wmma(opcode, result, a, b, rest):
    return [
        f"early-clobber v{to}:{result} = {opcode} 8, v{of}:{a}, 8, v48:{b}, "
        f"8, v{to}:{result}, {rest} +E"
        for to, of in [(0, 32), (16, 0)]
    ]


WMMA = {
    ("gfx1100", 32): _wmma("V_WMMA_F32_16X16X16_F16_twoaddr_w32", 8, 8, 8, "0, 0"),
    ("gfx1201", 32): _wmma("V_WMMA_F32_16X16X16_F16_w32_twoaddr", 8, 4, 4, "0, 0"),
    ("gfx1250", 32): _wmma("V_WMMA_F32_16X16X32_F16_w32_twoaddr", 8, 8, 8, "0, 0, 0, 0"),
}
CURE = re.compile(r"s_nop|v_nop|s_wait|s_mov_b32 null|v_mov_b32_e32 (v\d+), \1$")
RDNA = [("gfx1010", 32), ("gfx1100", 32), ("gfx1100", 64), ("gfx1151", 64)]
RDNA += [("gfx1201", 32), ("gfx1201", 64), ("gfx1250", 32)]
STRICTER = {"gfx1250": r"v_wmma.*v_(rcp|sqrt)"}
NEEDLESS = "|".join(
    [
        r"(?:ds|global)_.*sa_sdst\(0\); v_cmpx",  # the EXEC that governs an access is not read
        r"v_(?:rcp|sqrt|wmma)\w+ v\[?(\d+).*; \w+ v\1,",  # the result has been overwritten
        r"v_cndmask.* s\[0:1\].*depctr_[sv]a_sdst",  # LLVM waits even if nothing reads the mask
    ]
)


@pytest.mark.thorough
@pytest.mark.parametrize(("arch", "wave_size"), RDNA)
def test_what_llc_has_cured_is_clean_and_needs_its_cures(arch, wave_size):
    random, words = Random(0), list(rdna_instructions(arch, wave_size))
    sequences = [random.choices(random.sample(words, 6), k=8) for _ in range(300)]
    wrong, needed = [], 0
    for lines in by_llc(arch, wave_size, sequences):
        plain = [line for line in lines if not CURE.match(line)]
        is_needed = bool(breaches(arch, wave_size, plain))
        needed += is_needed
        text = "; ".join(lines)
        if breaches(arch, wave_size, lines) and not re.search(STRICTER.get(arch, "^$"), text):
            wrong.append(f"not clean: {text}")
        if plain != lines and not is_needed and not re.search(NEEDLESS, text):
            wrong.append(f"not needed: {text}")
    assert not wrong, f"{len(wrong)}\n" + "\n".join(wrong[:6])
    assert needed > 3


PIPELINES = [
    "v8 = V_MOV_B32_e32 1 +E",
    "v0 = V_DOT4_U32_U8 8, v40, 8, v41, 8, v42, 0, 0, 0 +E",
    "v0:2 = V_CVT_F64_F32_e32 v40 +M",
    "v2:2 = V_FMA_F64_e64 0, v40:2, 0, v40:2, 0, v40:2, 0, 0 +M",
]


@pytest.mark.thorough
@pytest.mark.parametrize("arch", ["gfx1201", "gfx1250"])
def test_what_llc_schedules_for_expert_mode_is_clean_and_needs_its_waits(arch):
    random, words = Random(0), [*VECTOR, *WMMA[arch, 32], *PIPELINES]
    sequences = [random.choices(random.sample(words, 5), k=8) for _ in range(250)]
    options = ["-start-before=si-insert-waitcnts", "-amdgpu-expert-scheduling-mode"]
    needed = 0
    for lines in by_llc(arch, 32, sequences, *options):
        found = [b for b in breaches(arch, 32, lines, expert=True) if b.pending.rule.expert]
        assert not found, "; ".join(lines)
        plain = [line for line in lines if not re.search("va_vdst|vm_vsrc", line)]
        needed += any(b.pending.rule.expert for b in breaches(arch, 32, plain, expert=True))
    assert needed > 100
