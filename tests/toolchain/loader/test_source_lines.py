import json
import random

import pytest

import wavesim
from tests.llvm_tools import build, need_any_clang, run_tool
from wavesim.runtime.launch.functions import listing_of
from wavesim.toolchain.loader.elf import Elf

FIRST = "kernel void first(global uint *data) { *data = 1; }"
SOURCE = """
kernel void sum(global uint *data, uint n) {
    uint total = 0;
    for (uint i = 0; i < n; i++)
        total += data[i] * i;
#line 900
    data[0] = total;
}"""


def slow(*cases):
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def sources(kernel):
    listing = listing_of(kernel)
    return {address: listing.source(address) for address in listing.addresses}


@pytest.mark.parametrize(
    "flags", [["-gdwarf-5"], *slow(["-gdwarf-2"], ["-g", "-gdwarf64"], ["-g", "-gz=zlib"])]
)
def test_lines_are_those_that_llvm_finds_in_a_linked_object(flags):
    path = build(SOURCE, flags=flags)
    found = sources(wavesim.load(path)["sum"])
    arguments = ["--output-style=JSON", "--no-inlines", f"--obj={path}", *map(hex, found)]
    answers = [row["Symbol"][0] for row in json.loads(run_tool("llvm-symbolizer-22", *arguments))]
    expected = [(row["Line"], row["Column"]) if row["Line"] else None for row in answers]
    assert [source and source[1:3] for source in found.values()] == expected
    assert {5, 900} <= {source.line for source in found.values() if source}


@pytest.mark.parametrize(
    "flags", [["-gdwarf-4", "-ffunction-sections"], *slow(["-g"], ["-g", "-gz"])]
)
def test_each_kernel_of_a_relocatable_object_has_its_own_lines(flags):
    module = wavesim.load(build(FIRST + "\n" * 30 + SOURCE, flags=["-c", *flags]))
    entries = [module[name]._descriptor.entry for name in ("first", "sum")]
    lines = [module._line_table(entry).find(entry).line for entry in entries]
    assert lines[0] == 1 and lines[1] > 28


def test_hip_text_has_its_lines_and_built_ins_count_as_their_callers():
    need_any_clang()
    text = "__global__ void k(int *p) {\n  atomicAdd(p + threadIdx.x, 1);\n}"
    found = set(filter(None, sources(wavesim.compile(text, options=["-g"])["k"]).values()))
    assert {source.file for source in found} == {"<source>"}
    assert "atomicAdd(p + threadIdx.x, 1);" in {source.text for source in found}


@pytest.mark.parametrize(("name", "expected"), [("kernel.cl", "second"), ("private.txt", "")])
def test_text_is_read_only_from_files_that_are_named_like_source(name, expected, tmp_path):
    need_any_clang()
    (tmp_path / name).write_text("first\nsecond\n")
    text = f'#line 2 "{tmp_path / name}"\nkernel void k(global int *p) {{ *p = 1; }}'
    found = sources(wavesim.compile(text, options=["-g"])["k"])
    assert {source.text for source in found.values() if source} == {expected}


def test_code_without_dwarf_has_no_lines():
    assert not any(sources(wavesim.load(build(SOURCE))["sum"]).values())


def test_source_that_the_compiler_embedded_is_shown(tmp_path):
    path = tmp_path / "gone.cl"
    path.write_text(FIRST)
    data = build(path, flags=["-gdwarf-5", "-gembed-source"]).read_bytes()
    path.unlink()
    assert {s.text for s in sources(wavesim.load(data)["first"]).values() if s} == {FIRST}


def test_a_table_needs_no_compile_unit():
    data = build(SOURCE, flags=["-gdwarf-5"]).read_bytes()
    whole, bare = (wavesim.load(x)["sum"] for x in (data, data.replace(b"g_info", b"g_none")))
    assert any(sources(bare).values()) and sources(bare) == sources(whole)


def test_a_corrupt_table_counts_as_absent_or_is_read_and_never_crashes():
    data = build(SOURCE, flags=["-gdwarf-5"]).read_bytes()
    table = next(s.data for s in Elf(memoryview(data)).sections if s.name == ".debug_line")
    chance, absent = random.Random(0), 0
    for _ in range(100):
        damaged = bytearray(data)
        at = data.index(table) + chance.randrange(len(table))
        damaged[at] = chance.choice([0, 0xFF, chance.randrange(256)])
        absent += not wavesim.load(damaged)._line_table(0).rows
    assert 0 < absent < 100
