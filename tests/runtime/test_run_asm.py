import ctypes
import mmap
import sys

import numpy as np
import pytest

import wavesim

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc/self/maps")

STORE = """
    s_load_dwordx2 s[2:3], s[0:1], 0
    {body}
    v_lshlrev_b32 v0, 2, v0
    s_waitcnt 0
    global_store_dword v0, v1, s[2:3]
    s_endpgm"""


def code_of(body, arch="gfx1151"):
    return np.frombuffer(
        bytearray(bytes(wavesim.assemble(STORE.format(body=body), arch=arch))), np.uint8
    )


def run(code, address, *more, block=(4, 1, 1), grid=(1, 1, 1), **options):
    args = np.array([address], np.uint64)
    if "valid_mem_ranges" in options:
        options["valid_mem_ranges"] += [(args.ctypes.data, 8)]
    return wavesim.run_asm(
        code.ctypes.data, code.size, *grid, *block, args.ctypes.data, *more, **options
    )


@pytest.mark.parametrize(
    ("arch", "target", "y"),
    [("rdna3", "gfx1151", "s15"), ("rdna4", "gfx1201", "ttmp7"), ("cdna", "gfx950", "s15")],
)
def test_the_default_rsrc2_gives_workgroup_ids_and_packed_work_item_ids(arch, target, y):
    body = f"v_mov_b32 v1, v0\nv_lshrrev_b32 v0, 10, v0\nv_lshl_or_b32 v0, {y}, 1, v0"
    out = np.zeros(6, np.uint32)
    assert (
        run(code_of(body, target), out.ctypes.data, block=(1, 2, 1), grid=(1, 3, 1), arch=arch) == 0
    )
    assert out.tolist() == [0, 1024] * 3


def test_user_data_lds_and_scratch_come_from_the_arguments():
    body = """
        v_mov_b32 v2, s4
        ds_store_b32 v3, v2 offset:1020
        ds_load_b32 v2, v3 offset:1020
        scratch_store_b32 off, v2, off offset:60
        scratch_load_b32 v1, off, off offset:60"""
    out = np.zeros(4, np.uint32)
    args = np.array([out.ctypes.data], np.uint64)
    user_data = [*np.uint64([args.ctypes.data]).view(np.uint32).tolist(), 0, 0, 77]
    run(code_of(body), 0, 0x19C | 2 << 15, 64, "gfx1100", user_data)
    assert out.tolist() == [77] * 4


@pytest.mark.parametrize(("mode", "expected"), [(None, 2), (0x3C0, 0)])
def test_denormals_are_kept_unless_the_mode_says_otherwise(mode, expected):
    out = np.ones(4, np.uint32)
    run(code_of("v_add_f32 v1, 1, 1"), out.ctypes.data, mode=mode)
    assert out.tolist() == [expected] * 4


@pytest.mark.parametrize(
    ("arch", "size"),
    [("gfx1030", 2048), ("gfx1100", 2048), ("gfx1201", 2048), ("gfx942", 2048), ("gfx950", 5120)],
)
def test_rsrc2_counts_lds_in_the_targets_unit(arch, size):
    store, load, output = "ds_store_b32", "ds_load_b32", "global_store_b32"
    if arch not in ("gfx1100", "gfx1201"):
        store, load, output = "ds_write_b32", "ds_read_b32", "global_store_dword"
    text = f"""v_lshlrev_b32 v0, 2, v0
        v_mov_b32 v1, 7
        {store} v0, v1 offset:{size - 4}
        {load} v1, v0 offset:{size - 4}
        {output} v0, v1, s[0:1]
        s_endpgm"""
    code = np.frombuffer(bytes(wavesim.assemble(text, arch=arch)), np.uint8)
    out = np.ones(2, np.uint32)
    sizes = 1, 1, 1, 2, 1, 1
    wavesim.run_asm(code.ctypes.data, code.size, *sizes, out.ctypes.data, 4 | 4 << 15, arch=arch)
    assert out.tolist() == [7, 0]


def test_rdna4_refuses_workgroup_ids_that_would_wrap():
    with pytest.raises(wavesim.LaunchError, match="gy"):
        run(code_of("", "gfx1201"), 0, grid=(1, 65537, 1), arch="rdna4")


def test_code_is_decoded_lazily_and_an_address_can_be_reused():
    memory, out = np.full(4096, 0xFF, np.uint8), np.zeros(4, np.uint32)
    for value in (1, 2, 2, 1):
        code = code_of(f"v_mov_b32 v1, {value}")
        memory[: code.size] = code
        run(memory, out.ctypes.data)
        assert out.tolist() == [value] * 4


def test_an_address_outside_the_given_ranges_faults_and_writes_nothing():
    code, out = code_of("v_mov_b32 v1, 5"), np.zeros(4, np.uint32)
    with pytest.raises(wavesim.MemoryFault) as caught:
        run(code, out.ctypes.data, valid_mem_ranges=[(out.ctypes.data, 12)])
    assert caught.value.lanes == (3,) and not out.any()
    run(code, out.ctypes.data, valid_mem_ranges=[(out.ctypes.data, 6), (out.ctypes.data + 6, 10)])
    assert out.tolist() == [5] * 4


def test_a_scalar_load_that_llvm_widened_may_end_past_its_range():
    memory = np.frombuffer(mmap.mmap(-1, 4096), np.uint32)[6:]
    memory[:4] = [1, 2, 3, 4]
    code = code_of("s_load_b128 s[4:7], s[2:3]\nv_add_nc_u32 v1, s6, s7")
    run(code, memory.ctypes.data, block=(1, 1, 1), valid_mem_ranges=[(memory.ctypes.data, 12)])
    assert memory[0] == 3


@pytest.mark.parametrize("address", [0, 4096, 1 << 47, 2**64 - 8])
def test_an_unmapped_address_faults_instead_of_crashing(address):
    with pytest.raises(wavesim.MemoryFault):
        run(code_of(""), address)


def test_read_only_and_unreadable_pages_and_those_past_a_files_end_fault(tmp_path):
    (path := tmp_path / "short").write_bytes(bytes(8192))
    with path.open("r+b") as file:
        shrunk = np.frombuffer(mmap.mmap(file.fileno(), 8192), np.uint8)
        file.truncate(1)
    pages = [
        mmap.mmap(-1, 4096, prot=prot)
        for prot in (mmap.PROT_READ, mmap.PROT_READ | mmap.PROT_WRITE)
    ]
    read_only, hidden = (np.frombuffer(page, np.uint8).ctypes.data for page in pages)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(hidden), 4096, 0) == 0
    for address in (read_only, hidden, shrunk.ctypes.data + 4096):
        with pytest.raises(wavesim.MemoryFault):
            run(code_of(""), address)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"block": (0, 1, 1)}, "1 to 1024 work-items, not 0"),
        ({"block": (64, 64, 1)}, "1 to 1024 work-items, not 4096"),
        ({"grid": (-1, 1, 1)}, "gx must be"),
        ({"arch": "vega"}, "no target 'vega'"),
        ({"user_data": [1 << 32]}, "each word of user_data must be"),
        ({"valid_mem_ranges": [4]}, "valid_mem_ranges must be"),
        ({"scratch_size": 1.5}, "scratch_size must be"),
        ({"max_steps": 0}, "max_steps must be"),
    ],
)
def test_bad_arguments_are_refused_by_name(options, cause):
    with pytest.raises(wavesim.WavesimError, match=cause):
        run(code_of(""), 0, **options)


def test_an_endless_loop_stops_at_max_steps():
    with pytest.raises(wavesim.StepLimitExceeded, match="after 50 instructions"):
        run(code_of("again: s_branch again"), 0, max_steps=50)


def test_code_at_an_unmapped_address_faults():
    with pytest.raises(wavesim.MemoryFault, match="not in mapped memory"):
        wavesim.run_asm(4096, 64, 1, 1, 1, 1, 1, 1, 0)
