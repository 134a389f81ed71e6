"""Waves start with what the descriptor asks for, on every generation."""

import numpy as np
import pytest

import wavesim
from tests.corpus import check_case
from tests.corpus.cases import ARCHS, CASES
from tests.llvm_tools import CORPUS, assemble_with_llvm, build

CASE = {case.name: case for case in CASES}

# Stores its second and third arguments, and has no metadata to say where they are.
BARE = """
.text
.globl bare
.p2align 8
.type bare,@function
bare:
    s_load_b64 s[4:5], s[0:1], 0
    s_load_b128 s[8:11], s[0:1], 8
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v0, 0
    v_mov_b32 v1, s8
    v_mov_b32 v2, s10
    v_mov_b32 v3, s11
    global_store_b96 v0, v[1:3], s[4:5]
    s_endpgm
.rodata
.p2align 6
.amdhsa_kernel bare
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr 4
    .amdhsa_next_free_sgpr 12
    .amdhsa_wavefront_size32 1
    .amdhsa_kernarg_size 24
.end_amdhsa_kernel
"""


@pytest.mark.parametrize("form", [assemble_with_llvm, str, lambda text: text.encode("utf-16")])
def test_without_metadata_arguments_are_laid_out_as_in_c(form):
    kernel, out = wavesim.load(form(BARE))["bare"], np.zeros(3, np.uint32)
    kernel.launch(1, 1, [out, np.uint16(7), np.uint64(9 << 32 | 8)])
    assert out.tolist() == [7, 8, 9]
    with pytest.raises(wavesim.LaunchError, match="24 bytes of arguments, not 10"):
        kernel.launch(1, 1, [out, np.uint16(7)])
    with pytest.raises(wavesim.LaunchError, match="NumPy scalar"):
        kernel.launch(1, 1, [out, 7, np.uint64(1)])


def mode_seen(kernel):
    out = np.zeros(1, np.uint32)
    kernel.launch(1, 1, [out])
    return out[0]


GET_MODE = "kernel void mode(global uint *out) { *out = __builtin_amdgcn_s_getreg(31 << 11 | 1); }"


@pytest.mark.parametrize("arch", ARCHS)
def test_mode_comes_from_the_descriptor(arch):
    others = {"gfx1201": 0, "gfx1250": 1 << 25}.get(arch, 0x300)  # clang sets REPLAY_MODE
    assert mode_seen(wavesim.load(build(GET_MODE, arch))["mode"]) == others | 0xF0
    flushing = build(GET_MODE, arch, flags=["-cl-denorms-are-zero"])
    assert mode_seen(wavesim.load(flushing)["mode"]) == others | 0xC0


@pytest.mark.parametrize(
    ("directive", "old", "new", "mode"),
    [
        ("float_round_mode_32", 0, 2, 0x3F2),
        ("float_round_mode_16_64", 0, 3, 0x3FC),
        ("float_denorm_mode_16_64", 3, 1, 0x370),
        ("dx10_clamp", 1, 0, 0x2F0),
        ("ieee_mode", 1, 0, 0x1F0),
        ("fp16_overflow", 0, 1, 0x8003F0),
        ("exception_fp_ieee_div_zero", 0, 1, 0x43F0),
    ],
)
def test_each_float_setting_reaches_its_bit_of_mode(directive, old, new, mode):
    text = build(GET_MODE, clang=22, flags=["-S"]).read_text()
    text = text.replace(f"{directive} {old}", f"{directive} {new}")
    assert mode_seen(wavesim.load(assemble_with_llvm(text))["mode"]) == mode


@pytest.mark.parametrize("arch", ARCHS)
def test_the_dispatch_packet_and_hidden_arguments_give_the_geometry(arch):
    check_case(CASE["dispatch_info"], wavesim.load(build(CORPUS / "dispatch_info.cl", arch)))


@pytest.mark.parametrize(("grid", "block", "rank"), [(2, 1, 1), ((2, 1), 1, 2), (2, (1, 1, 1), 3)])
def test_a_launch_has_as_many_dimensions_as_were_given(grid, block, rank):
    source = '#include "prelude.h"\nkernel void rank(global int *out) { *out = get_work_dim(); }'
    out = np.zeros(1, np.int32)
    wavesim.load(build(source))["rank"].launch(grid, block, [out])
    assert out[0] == rank


@pytest.mark.parametrize(
    ("arch", "clang"), [("gfx90a", 22), ("gfx942", 19), ("gfx942", 22), ("gfx950", 22)]
)
def test_preloaded_arguments_arrive_in_registers(arch, clang):
    flags = ["-mllvm", "-amdgpu-kernarg-preload-count=16"]
    text = build(CORPUS / "hash.cl", arch, clang=clang, flags=[*flags, "-S"]).read_text()
    assert "kernarg_preload_length 0" not in text
    check_case(
        CASE["hash"], wavesim.load(build(CORPUS / "hash.cl", arch, clang=clang, flags=flags))
    )


@pytest.mark.parametrize("arch", ["gfx1030", "gfx1100", "gfx90a", "gfx942"])
def test_stack_size_bounds_a_dynamic_stack(arch):
    module = wavesim.load(build(CORPUS / "recursion.cl", arch))
    check_case(CASE["recursion"], module, stack_size=1024)
    with pytest.raises(wavesim.MemoryFault, match="stack_size"):
        check_case(CASE["recursion"], module, stack_size=8)


@pytest.mark.parametrize(
    ("generic", "member"),
    [
        ("gfx10-1-generic", "gfx1012"),
        ("gfx10-3-generic", "gfx1031"),
        ("gfx11-generic", "gfx1151"),
        ("gfx12-generic", "gfx1200"),
        ("gfx9-4-generic", "gfx950"),
    ],
)
def test_generic_code_runs_for_a_member_of_its_family(generic, member):
    module = wavesim.load(build(CORPUS / "globals.cl", generic, clang=22), arch=member)
    assert module.arch == generic
    check_case(CASE["globals"], module)


def test_generic_code_has_the_lds_of_the_member_that_runs_it():
    source = "kernel void k(global int *o, volatile local int *l) { l[40000] = 5; *o = l[40000]; }"
    path, out = build(source, "gfx9-4-generic"), np.zeros(1, np.int32)
    wavesim.load(path, arch="gfx950")["k"].launch(1, 1, [out, wavesim.Local(160 << 10)])
    assert out[0] == 5
    for arch in ("gfx942", None):
        with pytest.raises(wavesim.LaunchError, match="allows 65,536"):
            wavesim.load(path, arch=arch)["k"].launch(1, 1, [out, wavesim.Local(160 << 10)])


def test_a_newer_generic_version_is_refused():
    data = bytearray(build("kernel void idle(void) {}", "gfx11-generic", clang=22).read_bytes())
    assert data[51] == 1  # the top byte of e_flags
    data[51] = 2
    with pytest.raises(wavesim.CodeObjectError, match="version 2 of gfx11-generic"):
        wavesim.load(data)


def test_rdna4_refuses_a_grid_whose_ids_would_not_fit():
    kernel = wavesim.load(build("kernel void idle(void) {}", "gfx1201"))["idle"]
    assert kernel.launch((1, 65536), 1).instructions >= 65536
    with pytest.raises(wavesim.LaunchError, match="65536 workgroups along z"):
        kernel.launch((1, 1, 65537), 1)
