"""The names that LLVM gives to numbers: operand codes, hardware registers, messages, formats."""

from __future__ import annotations

from scripts.tablegen.layouts import Family
from scripts.tablegen.llvm import Llvm


def find_codes(arch: str, wave_size: int, family: Family) -> dict[int, str]:
    """The source operand codes that are written as a word, from how a v_mov_b32 prints them."""
    llvm = Llvm(arch, wave_size)
    codes = [*range(100, 108), *range(124, 128), *range(230, 240), *range(251, 255)]
    words = [(0x7E000200 | code).to_bytes(4, "little") for code in codes]
    texts = [text or "" for text in llvm.disassemble(words)]
    names = {}
    for code, word, text, back in zip(
        codes, words, texts, llvm.assemble([t or "?" for t in texts]), strict=True
    ):
        name = text.rpartition(" ")[2]
        if back == word and name != f"s{code}":
            names[code] = name
    return names
