"""Files saved in any way, or damaged, through `load`, `compile` and the command."""

import errno
import os
import tempfile

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import need_any_clang
from wavesim.cli import main
from wavesim.cli.demo import EXAMPLE
from wavesim.support.disk_cache import DiskCache

KERNEL = """\
; caf\u00e9
.p2align 8
put:
    s_load_b64 s[0:1], s[0:1], 0
    v_mov_b32 v1, 7
    s_waitcnt lgkmcnt(0)
    {middle}
    global_store_b32 v0, v1, s[0:1]
    s_endpgm
table:
    .long 0xffffffff
.rodata
.p2align 6
.amdhsa_kernel put
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr 2
    .amdhsa_next_free_sgpr 2
.end_amdhsa_kernel
"""
OPENCL = "// caf\u00e9\n#define VALUE \\\n 7\nkernel void put(global int *out) { *out = VALUE; }\n"
SAVED = [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]


def stored_by(module):
    (kernel,), out = module.values(), np.zeros(1, np.int32)
    kernel.launch(1, 1, [out])
    return out[0]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    path = tmp_path / "mes noyaux \u00e9"
    path.mkdir()
    monkeypatch.chdir(path)
    return path


@pytest.mark.parametrize("case", [str, str.upper], ids=["as it is", "capitals"])
@pytest.mark.parametrize(("encoding", "end"), SAVED)
def test_an_assembly_file_loads_however_it_was_saved(folder, encoding, end, case):
    (folder / "Put.S").write_text(case(KERNEL.format(middle="")), encoding, newline=end)
    assert stored_by(wavesim.load(folder / "Put.S")) == 7


@pytest.mark.parametrize(("encoding", "end"), SAVED)
def test_kernel_source_compiles_however_it_was_saved(folder, encoding, end):
    need_any_clang()
    (folder / "Put.CL").write_text(OPENCL, encoding, newline=end)
    assert stored_by(wavesim.compile(folder / "Put.CL")) == 7


@pytest.mark.parametrize(
    ("jump", "error", "cause"),
    [
        ("s_branch table", wavesim.DecodeError, r"no gfx1100 instruction(?s:.*)table\+0x0"),
        ("s_setpc_b64 s[0:1]", wavesim.Trap, "not in its code"),
    ],
    ids=["among the code", "in a buffer"],
)
def test_a_jump_into_data_is_named_and_leaves_the_library_usable(jump, error, cause):
    with pytest.raises(error, match=cause):
        stored_by(wavesim.load(KERNEL.format(middle=jump)))
    assert stored_by(wavesim.load(KERNEL.format(middle=""))) == 7


def test_an_empty_buffer_is_taken_and_a_store_to_it_names_it():
    kernel = wavesim.load(KERNEL.format(middle=""))["put"]
    with pytest.raises(wavesim.MemoryFault, match=r"'argument 0' \(0 bytes\)"):
        kernel.launch(1, 1, [np.zeros(0, np.int32)])


DAMAGED = {
    "truncated": EXAMPLE.read_bytes()[:1000],
    "foreign": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
    "a cut bundle": b"__CLANG_OFFLOAD_BUNDLE__\2" + bytes(9),
    "a cut PDF": b"%PDF-1.7\n1 0 obj\n<< /Length",
}


@pytest.mark.parametrize("data", DAMAGED.values(), ids=DAMAGED)
@pytest.mark.parametrize(
    "command",
    [
        "info input.dat",
        "disasm input.dat",
        "run input.dat --block 1 zeros:i32:1 --output 0=out.npy",
        "asm input.dat -o out.o",
        "manual check input.dat",
        "matrix input.dat -o out.json",
        "matrix v_mov_b32 --checkpoint input.dat -o out.json",
    ],
)
def test_every_command_refuses_a_damaged_file_by_name_and_writes_nothing(
    folder, capsys, command, data
):
    (folder / "input.dat").write_bytes(data)
    assert main(command.split()) == 1
    errors = capsys.readouterr().err
    assert "input.dat" in errors and len(errors.splitlines()) <= 5
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"input.dat": data}


def read_only(*args, **options):
    raise OSError(errno.EROFS, os.strerror(errno.EROFS))


def test_a_cache_on_a_read_only_disk_still_gives_what_it_has(monkeypatch, tmp_path):
    monkeypatch.setenv("WAVESIM_CACHE", str(tmp_path))
    cache = DiskCache("things", capacity=1000)
    cache.put(b"old", b"kept")
    monkeypatch.setattr(os, "replace", read_only)  # permissions would not stop root
    cache.put(b"new", b"lost")
    assert (cache.get(b"old"), cache.get(b"new")) == (b"kept", None)
    assert len(os.listdir(tmp_path / "things")) == 1


def test_compiling_with_nowhere_to_write_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("WAVESIM_CACHE", str(tmp_path))
    monkeypatch.setattr(tempfile, "mkdtemp", read_only)
    with pytest.raises(wavesim.CompileError, match="temporary folder"):
        wavesim.compile(OPENCL)
