"""Where a fragment of code that is a function returns to its caller, who is not there."""

from __future__ import annotations

from functools import cache

from wavesim.toolchain.asm.program import Program, assemble


def returns_in(program: Program) -> list[int]:
    """The offset after each word that reads as a return."""
    word, code = _encoding(program.arch), program.code
    ends = range(4, len(code) + 1, 4) if word in code else ()
    return [end for end in ends if code[end - 4 : end] == word]


@cache
def _encoding(arch: str) -> bytes:
    return assemble("s_setpc_b64 s[30:31]", arch=arch).code
