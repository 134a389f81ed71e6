"""A wave must not overtake its own access to memory."""

import pytest

from tests.isa.semantics.tensor_model import Described
from tests.observers.checks.kernels import blamed, findings

TO_LDS = "s_mov_b32 m0, {}; global_load_lds_dword v1, s[4:5];"
BUFFER = "s_mov_b32 s6, 1024; s_mov_b32 s7, 0x31016000; s_mov_b32 m0, 0;"
BUFFER += "buffer_load_dword v1, s[4:7], 0 offen lds;"
COPY_IN = "global_load_async_to_lds_b32 v1, v1, s[4:5];"
NEXT_IN = "v_add_nc_u32 v3, 128, v1; global_load_async_to_lds_b32 v3, v1, s[4:5];"
COPY_OUT = "global_store_async_from_lds_b32 v1, v1, s[4:5];"
READ, OLD_READ, WRITE = "ds_load_b32 v2, v1", "ds_read_b32 v2, v1", "ds_store_b32 v1, v0;"
STORE, OLD_STORE = "global_store_b32 v1, v0, s[4:5];", "global_store_dword v1, v0, s[4:5];"
SCALAR = "s_load_b32 s6, s[4:5], 8;"


def tensor(mnemonic, **fields):
    words = Described(0, tile=(32,), tensor=(32,), **fields).words()[:12]
    lines = [f"s_mov_b32 s{8 + n}, {word};" for n, word in enumerate(words)]
    return (
        "".join(lines) + f"s_mov_b32 s10, s4; s_or_b32 s11, s11, s5; {mnemonic} s[8:11], s[12:19];"
    )


TILE_IN, TILE_OUT = tensor("tensor_load_to_lds"), tensor("tensor_store_from_lds")


def found(text, arch, **options):
    block = 64 if arch.startswith("gfx9") else 32
    settings = {"block": block, "group_segment_fixed_size": 1024, "next_free_sgpr": 24} | options
    return findings(text, "waits", arch=arch, **settings)


@pytest.mark.parametrize(
    ("arch", "text", "counter", "count"),
    [
        ("gfx950", TO_LDS.format(0) + "@" + OLD_READ, "vmcnt", 0),
        ("gfx942", TO_LDS.format(0) + TO_LDS.format(256) + "@" + OLD_READ, "vmcnt", 1),
        ("gfx942", TO_LDS.format(0) + "s_barrier; @ ds_write_b32 v1, v0", "vmcnt", 0),
        ("gfx1030", BUFFER + "@" + OLD_READ, "vmcnt", 0),
        ("gfx942", OLD_STORE + "@ s_load_dword s6, s[4:5], 8", "vmcnt", 0),
        ("gfx1100", STORE + "@" + SCALAR, "vscnt", 0),
        ("gfx1201", "global_atomic_add_u32 v1, v0, s[4:5]; @" + SCALAR, "storecnt", 0),
        ("gfx1250", COPY_IN + NEXT_IN + "@" + READ, "asynccnt", 1),
        ("gfx1250", COPY_IN + "@" + COPY_IN, "asynccnt", 0),
        ("gfx1250", COPY_IN + "@" + COPY_OUT, "asynccnt", 0),
        ("gfx1250", COPY_OUT + NEXT_IN + "@" + WRITE, "asynccnt", 0),
        ("gfx1250", COPY_OUT + "@ global_load_b32 v2, v1, s[4:5]", "asynccnt", 0),
        ("gfx1250", TILE_IN + "s_wait_asynccnt 0; @" + READ, "tensorcnt", 0),
        ("gfx1250", TILE_IN + "@" + STORE, "tensorcnt", 0),
        ("gfx1250", TILE_OUT + "@" + WRITE, "tensorcnt", 0),
        ("gfx1250", WRITE + "@" + TILE_OUT, "dscnt", 0),
        ("gfx1250", STORE + "@" + TILE_IN, "storecnt", 0),
    ],
)
def test_a_wait_must_cover_the_waves_own_access(arch, text, counter, count):
    older = {"vmcnt": "s_waitcnt vmcnt({})", "vscnt": "s_waitcnt_vscnt null, {}"}
    wait = older.get(counter, f"s_wait_{counter} {{}}")
    assert not found(text.replace("@", wait.format(count) + ";"), arch)
    (finding,) = found(text.replace("@", wait.format(count + 1) + ";"), arch)
    assert finding.hint == f"wait for {counter}({count}) first"


@pytest.mark.parametrize(
    ("arch", "text"),
    [
        ("gfx942", TO_LDS.format(256) + OLD_READ),
        ("gfx942", TO_LDS.format(0) * 2),
        ("gfx1100", STORE + "s_load_b32 s6, s[4:5], 128"),
        ("gfx1100", "v_lshlrev_b32 v1, 4, v0;" + STORE + SCALAR),  # between the lanes' bytes
        ("gfx1100", "s_mov_b32 exec_lo, 3;" + STORE + SCALAR),
        ("gfx1100", STORE + "global_load_b32 v2, v1, s[4:5]"),
        ("gfx1250", COPY_OUT + READ),
        ("gfx1250", TILE_IN + TILE_OUT),
    ],
)
def test_other_bytes_and_paths_that_keep_the_order_need_no_wait(arch, text):
    assert not found(text, arch)


def test_a_finding_has_the_lanes_and_the_address():
    (finding,) = found(TO_LDS.format(248) + OLD_READ, "gfx950")
    assert finding.message == "LDS is read while the wave's own write of it is outstanding"
    assert (finding.lanes, finding.space, finding.address) == ((62, 63), "lds", 248)
    assert finding.other.instruction.startswith("global_load_lds_dword")


def test_only_the_waves_that_skip_the_wait_are_blamed():
    text = TO_LDS.format(0) + "s_cmp_eq_u32 s2, 2; s_cbranch_scc1 on; s_waitcnt 0; on:" + OLD_READ
    assert not found(text, "gfx942", grid=2)
    assert [finding.workgroup for finding in found(text, "gfx942", grid=4)] == [(2, 0, 0)]


def test_a_barrier_in_lds_stands_for_the_wait():
    arrive = COPY_IN + "v_mov_b32 v5, 512; ds_atomic_async_barrier_arrive_b64 v5;"
    assert not found(arrive + "ds_load_b32 v6, v5; s_wait_dscnt 0;" + READ, "gfx1250")
    assert found(arrive + "ds_load_b32 v6, v5 offset:8; s_wait_dscnt 0;" + READ, "gfx1250")
    assert found(arrive + NEXT_IN + "ds_load_b32 v6, v5; ds_load_b32 v2, v3", "gfx1250")


def test_a_line_in_the_scalar_cache_misses_a_vector_store():
    text = (
        "s_load_b32 s7, s[4:5], {}; s_waitcnt 0;" + STORE + "s_waitcnt_vscnt null, 0; {}" + SCALAR
    )
    (finding,) = found(text.format(60, ""), "gfx1100")
    assert "s_dcache_inv" in finding.hint
    assert not blamed(text.format(60, "s_dcache_inv; s_waitcnt 0;"))
    assert not blamed(text.format(60, "").removesuffix(";") + " glc")
    assert not blamed(text.format(512, ""))
