"""Where llvm-mc 22 and our assembler are known to disagree on a line, and why."""

import re
from typing import NamedTuple


class Excuse(NamedTuple):
    """It holds only for lines that match `line`, and only if they disagree in the way it says."""

    reason: str
    line: str
    llvm_says: str | None = None  # LLVM refuses with this, where we give bytes
    we_say: str | None = None  # we refuse with this, where LLVM gives bytes
    mend: tuple[str, str] | None = None  # takes the cause out, after which the two must agree
    generation: str | None = None  # the only one on which it holds

    def covers(self, line, ours, theirs):
        """`ours` and `theirs` are bytes, or a refusal's message."""
        outcomes = (ours, self.we_say), (theirs, self.llvm_says)
        return re.search(self.line, line) and all(
            isinstance(got, bytes) if said is None else re.search(said, str(got))
            for got, said in outcomes
        )


LLVM_CANNOT_READ_OURS = [
    Excuse(
        "with no literal to fall back on, LLVM refuses 1/(2 pi) for a 16-bit integer source",
        r"^v_\w*([iub]16|ldexp_f16|align)\w*_(dpp|sdwa) .*0\.15915494",
        llvm_says="invalid operand",
        mend=(r"0\.15915494\d*", "1"),
    ),
    Excuse(
        "nor does it take 1/(2 pi) for the bf16 addend of a matrix instruction",
        r"^v_wmma_bf16_\w+ .*0\.15915494",
        llvm_says="invalid operand",
        mend=(r"0\.15915494\d*", "1.0"),
    ),
    Excuse(
        "LLVM takes an atomic's hint 3 for BYPASS, and so refuses it at system scope",
        r"TH_ATOMIC_NT_RETURN scope:SCOPE_SYS",
        llvm_says="scope and th",
        mend=("SCOPE_SYS", "SCOPE_DEV"),
    ),
    Excuse(
        "LLVM cannot parse sext() around a constant in v_ldexp_f16's SDWA form",
        r"^v_ldexp_f16_sdwa .*sext\(-?\d",
        llvm_says="failed parsing operand",
        mend=(r"sext\(-?\d[^)]*\)", "sext(v1)"),
    ),
    Excuse(
        "LLVM cannot parse lit() in the 32-bit form of a packed accumulation",
        r"^v_(dot\d(c|acc)|pk_fmac)_\w+ .*lit\(",
        llvm_says="failed parsing operand",
        mend=(r"lit\([^)]*\)", "0x1234"),
    ),
    Excuse(
        "LLVM drops sc1 from a returning f64 atomic on AGPRs",
        r"^(flat|global)_atomic_(add|min|max)_f64 a.* sc1",
        mend=(" sc1", ""),
    ),
    Excuse(
        "RDNA4's manual lets both halves of a VOPD read one VGPR, and later LLVMs emit that",
        r"^v_dual.*\b(v\d+)\b.* :: .*\b\1\b",
        llvm_says="src[01] operands must use different VGPR banks",
        generation="rdna4",
    ),
    Excuse(
        "on gfx1250, LLVM gives lit() 64 bits in a 64-bit operand, even in VOP3, which has no room "
        "for them, and without moving a double's high half up",
        r"^([sv]_\w*[biuf]64|v_perm_pk16|v_m?qsad)\w* .*lit\(",
        mend=(r"lit\([^)]+\)", "1"),
        generation="cdna5",
    ),
]
WE_READ_LLVMS_DIFFERENTLY = [
    *LLVM_CANNOT_READ_OURS,
    Excuse(
        "LLVM forgets lit() between bars; we keep the literal",
        r"\|lit\(",
        mend=(r"\|(lit\(\w+\))\|", r"abs(\1)"),
    ),
    Excuse(
        "so it does not count that literal on the constant bus either",
        r"\|lit\(",
        we_say="constant bus",
        mend=(r"\|(lit\(\w+\))\|", r"abs(\1)"),
    ),
    Excuse(
        "LLVM cannot read the f64 literal with neg or abs that it prints; we can",
        r"_f64\w* .*(neg\(|\|)(lit\()?0x",
        llvm_says="invalid operand",
        mend=(r"(?:neg\(|-?\|)(lit\(\w+\)|0x\w+)[)|]", r"\1"),
    ),
    Excuse(
        "LLVM prints s_setreg_imm32_b32's constant as a float, then assembles that to 0",
        r"^s_setreg_imm32_b32 .*, -?\d\.\d+$",
        mend=(r"-?\d\.\d+$", "0x1234"),
    ),
    Excuse(
        "LLVM lets scc, vccz, execz and apertures be destinations",
        r"^v_\w+ src_",
        we_say="sdst cannot be (scc|vccz|an aperture|src_)",
    ),
    Excuse(
        "LLVM lets a VGPR with neg or abs into a scalar f16 transcendental",
        r"^v_s_\w+_f16 \w+, [-|]+v",
        we_say="src0 cannot be a VGPR",
    ),
    Excuse(
        "LLVM leaves RDNA4's dual dot products in CDNA5, whose manual has none",
        r"v_dual_dot2acc",
        we_say="has no instruction v_dual_dot2acc",
        generation="cdna5",
    ),
    Excuse(
        "LLVM gives one number both sizes of literal in an instruction, which the manual forbids",
        r"^s_\w+64 .*\b(0x[89a-f][0-9a-f]{7}), \1$",
        we_say="only one literal",
        mend=(r"0x\w+$", "1"),
        generation="cdna5",
    ),
    Excuse(
        "LLVM lets lds_direct into a VOPD pair on generations that have none",
        r"^v_dual.*src_lds_direct",
        we_say="symbol",
        mend=("src_lds_direct", "1"),
    ),
    Excuse(
        "LLVM takes a literal beside DPP, and then leaves it out",
        r"^v_cndmask_b16_e64_dpp .*0x[0-9a-f]{4}\b",
        we_say="src1 cannot be a literal",
        mend=(r"0x[0-9a-f]{4}\b", "1"),
    ),
    Excuse(
        "LLVM does not count an inline float's f16 bits beside lit(), and leaves one literal out",
        r"^(v_\w*([iub]16|align)\w*|s_cmp_\w+_f16) (?=.*lit\()"
        r".*\b0x(3118|[3b][8c]00|[4c][04]00)\b",
        we_say="only one literal",
        mend=(r"0x(3118|[3b][8c]00|[4c][04]00)\b", "1"),
    ),
    Excuse(
        "LLVM ignores a compressed export's second and fourth operands, even to print them",
        r"^exp \w+ (?!(\w+), \1, (\w+), \2 ).* compr",
        we_say="cannot have compr|does not go with|expected off",
    ),
]
