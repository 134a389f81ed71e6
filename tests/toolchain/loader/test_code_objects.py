"""Code objects in each form load, and what is not one is refused."""

import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wavesim
from tests.corpus import check_case
from tests.corpus.cases import CASES
from tests.llvm_tools import CORPUS, assemble_with_llvm, build, run_tool
from wavesim import limits
from wavesim.cli.demo import EXAMPLE

CASE = {case.name: case for case in CASES}
EXAMPLE_BYTES = EXAMPLE.read_bytes()


def patched(offset, layout, value):
    data = bytearray(EXAMPLE_BYTES)
    struct.pack_into(layout, data, offset, value)
    return data


@pytest.mark.parametrize("name", ["globals", "recursion"])
@pytest.mark.parametrize(
    "flags",
    [["-c"], ["-c", "-ffunction-sections", "-fdata-sections", "-g"], ["-Wl,-q"], ["-Wl,-s"]],
)
def test_relocations_are_applied_linked_or_not(name, flags):
    check_case(CASE[name], wavesim.load(build(CASE[name].source, flags=flags)))


@pytest.mark.parametrize("version", [4, 5, 6])
def test_each_code_object_version_launches(version):
    path = build(CORPUS / "grid.cl", clang=22, flags=[f"-mcode-object-version={version}"])
    assert path.read_bytes()[8] == version - 2
    check_case(CASE["grid_3d"], wavesim.load(path))


@pytest.mark.parametrize("flags", [["-c"], []])
def test_variables_are_reached_through_the_offset_table(flags):
    source = """
        __attribute__((visibility("default"))) global int shared_value = 41;
        kernel void get(global int *out) { *out = shared_value + 1; }"""
    assert "gotpcrel" in build(source, flags=["-S"]).read_text()
    out = np.zeros(1, np.int32)
    wavesim.load(build(source, flags=flags))["get"].launch(1, 1, [out])
    assert out[0] == 42


def test_objects_that_were_linked_together_keep_all_their_kernels(tmp_path):
    objects = [build(CORPUS / f"{name}.cl", flags=["-c"]) for name in ("hash", "globals")]
    run_tool("ld.lld-19", "-shared", *objects, "-o", tmp_path / "both")
    module = wavesim.load(tmp_path / "both")
    assert list(module) == ["hash", "globals"]
    check_case(CASE["hash"], module)
    check_case(CASE["globals"], module)


def test_common_symbols_get_zeroed_room():
    module = wavesim.load(assemble_with_llvm(".comm first, 12, 4\n.comm second, 8, 8"))
    module.globals["first"][:] = 255
    assert module.globals["second"].tolist() == [0] * 8


def test_an_undefined_symbol_is_named():
    path = build("int helper(void); kernel void k(global int *p) { *p = helper(); }", flags=["-c"])
    with pytest.raises(wavesim.CodeObjectError, match="'helper', which it does not define"):
        wavesim.load(path)


def test_paths_and_buffers_of_every_kind_load(tmp_path):
    path = tmp_path / "mes noyaux é" / "K.HSACO"
    path.parent.mkdir()
    path.write_bytes(EXAMPLE_BYTES)
    for source in (path, str(path), bytearray(EXAMPLE_BYTES), memoryview(EXAMPLE_BYTES)):
        assert list(wavesim.load(source)) == ["matmul"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"kernel void k() {}", "wavesim.compile takes"),
        (b"%PDF-1.7\n\0", "not a code object"),
        (b"BC\xc0\xde" + bytes(60), "LLVM bitcode"),
        (EXAMPLE_BYTES[:40], "ELF header"),
        (EXAMPLE_BYTES[:-1], "truncated"),
        (patched(4, "B", 1), "64-bit"),
        (patched(7, "B", 65), "HSA"),
        (patched(8, "B", 1), "version 3"),
        (patched(8, "B", 5), "version 7"),
        (patched(16, "<H", 4), "neither a linked nor a relocatable"),
        (patched(18, "<H", 62), "X86_64"),
        (patched(60, "<H", 0), "no section table"),
        (EXAMPLE_BYTES.replace(b"\xa9matmul.kd", b"\xa9matmuX.kd"), "describes 'matmuX.kd'"),
        (EXAMPLE_BYTES.replace(b"\xa7.offset\x08", b"\xa7.offset\xff"), "bad value for .offset"),
        (EXAMPLE_BYTES.replace(b"\xa7.offset\x08", b"\xa7.offset\xc1"), "not MessagePack"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_code_object_is_refused_with_its_cause(data, cause):
    with pytest.raises(wavesim.CodeObjectError, match=cause):
        wavesim.load(data)


def test_a_path_that_cannot_be_read_is_named(tmp_path):
    for path in (tmp_path / "absent.hsaco", tmp_path, "nul\0"):
        with pytest.raises(wavesim.CodeObjectError, match="cannot read"):
            wavesim.load(path)
    with pytest.raises(TypeError, match="path or bytes"):
        wavesim.load(3)


def test_an_unmodelled_target_is_refused_by_name_with_those_we_have():
    with pytest.raises(wavesim.CodeObjectError, match=r"(?s)for gfx906.*gfx1100"):
        wavesim.load(build("kernel void k() {}", "gfx906"))


def test_arch_must_agree_with_a_code_object():
    assert wavesim.load(EXAMPLE, arch="gfx1100:xnack-").arch == "gfx1100"
    with pytest.raises(wavesim.CodeObjectError, match="for gfx1100, not gfx1151"):
        wavesim.load(EXAMPLE, arch="gfx1151")


def test_sizes_past_the_limits_are_refused_before_anything_is_allocated(monkeypatch):
    with pytest.raises(wavesim.CodeObjectError, match="limit"):
        wavesim.load(assemble_with_llvm(".comm vast, 0x10000000000, 4"))
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    with pytest.raises(wavesim.CodeObjectError, match="limit is 100"):
        wavesim.load(EXAMPLE)


@settings(max_examples=400)
@given(st.data())
def test_damaged_code_objects_load_or_are_refused(data):
    linked = data.draw(st.booleans())
    damaged = bytearray(build(CORPUS / "globals.cl").read_bytes() if linked else EXAMPLE_BYTES)
    changes = st.tuples(st.integers(0, len(damaged) - 1), st.binary(min_size=1, max_size=8))
    for at, new in data.draw(st.lists(changes, min_size=1, max_size=12)):
        damaged[at : at + len(new)] = new
    try:
        module = wavesim.load(damaged)
    except wavesim.CodeObjectError as error:
        assert error.message
    else:
        assert all(isinstance(kernel, wavesim.Kernel) for kernel in module.values())
