"""Small files that would inflate, or multiply, past a limit are dealt with in little memory."""

import struct
import zlib

import pytest

from tests.limits.capped import capped, needs_caps
from tests.llvm_tools import build
from tests.manual.books import CHAPTER, make_markdown, make_pdf
from wavesim import limits
from wavesim.toolchain.loader.elf import Elf

pytestmark = [pytest.mark.thorough, needs_caps]

READERS = {
    "co": "wavesim.load({!r})._line_table(0).rows",
    "toml": "wavesim.matrix.load({!r})",
    "pdf": "wavesim.read_manual({!r})",
    "md": "wavesim.read_manual({!r})",
}
MOST_CALLS = 20_000_000  # for all the files of a test
ZLIB, ZSTD = 0, 1
MIB = 1 << 20


def repeated(method, byte, mebibytes, start=b""):
    """A stream that is made without being compressed, and so has no proper end."""
    if method == ZSTD:
        raw = (len(start) << 3).to_bytes(3, "little") + start
        run = (MIB // 8 << 3 | 2).to_bytes(3, "little") + byte
        return b"\x28\xb5\x2f\xfd\x00\x58" + raw + run * 8 * mebibytes
    packer = zlib.compressobj()
    head, run = (packer.compress(x) + packer.flush(zlib.Z_FULL_FLUSH) for x in (start, byte * MIB))
    return head + run * mebibytes


def bundle_bomb(method, claimed):
    return b"CCOB" + struct.pack("<HHQQQ", 3, method, 0, claimed, 0) + repeated(method, b"\0", 3000)


def dwarf_bomb(method):
    """A line table of 200 million rows."""
    data = bytearray(build("kernel void k() {}", flags=["-gdwarf-4"]).read_bytes())
    sections = Elf(memoryview(bytes(data))).sections
    index = [section.name for section in sections].index(".debug_line")
    header = bytes(sections[index].data[4:])
    start = struct.pack("<I", len(header) + 200 * MIB) + header
    packed = struct.pack("<I20x", 1 + method) + repeated(method, b"\x20", 200, start)
    row = struct.unpack_from("<Q", data, 40)[0] + 64 * index
    struct.pack_into("<4Q", data, row + 8, 0x800, 0, len(data), len(packed))
    return data + packed


def pdf_of(content, pages=1):
    packed = zlib.compress(content)
    return make_pdf([[CHAPTER]] * pages, pack=lambda own: packed)


def markdown_of(text):
    return (make_markdown({"v_toy": "D0 = 1;"}) + text).encode()


def toml_of(modes, tables=1):
    text = f"subjects = {['v_mov_b32'] * 1000}\nmodes = {list(range(modes))}\n"
    return (text + "[[matrix]]\n" * tables).encode()


LONG_TEXT = b"BT /prose 9 Tf (" + b"a" * 100_001 + b") Tj"
EMPTY_ENTRIES = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", 1 << 40) + bytes(MIB)

QUICK = {
    "honest-zlib.co": (lambda: bundle_bomb(ZLIB, 3000 * MIB), "past the limit"),
    "honest-zstd.co": (lambda: bundle_bomb(ZSTD, 3000 * MIB), "past the limit"),
    "lying-zlib.co": (lambda: bundle_bomb(ZLIB, 1000), "the 1,000 bytes that it says"),
    "lying-zstd.co": (lambda: bundle_bomb(ZSTD, 1000), "the 1,000 bytes that it says"),
    "entries.co": (lambda: EMPTY_ENTRIES, "the limit is 1,024"),
    "page.pdf": (lambda: make_pdf([[]], pack=lambda own: repeated(ZLIB, b" ", 3000)), "limit"),
    "pages.pdf": (lambda: make_pdf([[]]).replace(b"/Count 1 ", b"/Count 99999 "), "99,999 pages"),
    "cuts.md": (lambda: markdown_of("`a = 1;`\n" * 20_000), "read 1"),
    "words.md": (lambda: markdown_of("# V_B 1\n" + "example " * 100_000), "read 2"),
    "cells.toml": (lambda: toml_of(modes=1001), "over the limit"),
}
DWARF = {f"dwarf-{m}.co": (lambda m=m: dwarf_bomb(m), "read 0") for m in (ZLIB, ZSTD)}
SLOW = [
    DWARF,
    {"zlib.co": (lambda: bundle_bomb(ZLIB, limits.FILE_BYTES), "bytes that it says")},
    {"zstd.co": (lambda: bundle_bomb(ZSTD, limits.FILE_BYTES), "bytes that it says")},
    {"total.pdf": (lambda: pdf_of(b"%" + b" " * (MIB // 8), pages=1000), "past the limit")},
    {"glyphs.pdf": (lambda: pdf_of(LONG_TEXT), "100,000 characters")},
    {"twins.md": (lambda: markdown_of("# V_TOY 1\n`V_TOY(1) => 1`\n" * 100_000), "read 1")},
    {"tables.toml": (lambda: toml_of(modes=100, tables=1000), "over the limit")},
]


@pytest.mark.parametrize(
    "bombs",
    [QUICK, *(pytest.param(bomb, marks=pytest.mark.slow) for bomb in SLOW)],
    ids=lambda bombs: next(iter(bombs)),
)
def test_a_bomb_is_refused_or_read_within_the_caps(bombs, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, (make, _) in bombs.items():
        (tmp_path / name).write_bytes(make())
    reads = [READERS[name.rpartition(".")[2]].format(name) for name in bombs]
    outcomes = capped([f"'read %d' % len({read})" for read in reads], memory=768 * MIB)
    for (_, words), outcome in zip(bombs.values(), outcomes, strict=True):
        assert words in outcome.text and not outcome.out_of_memory
    assert sum(outcome.calls for outcome in outcomes) < MOST_CALLS, outcomes
