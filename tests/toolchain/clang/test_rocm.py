"""`rocm=`, with the headers and the device library that Triton's wheel has."""

import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import need_module, tool
from wavesim.cli import main

WHOLE = """#include <hip/hip_runtime.h>
#include <iostream>
#include <vector>
__global__ void k(float *o) { o[0] = erfcinvf(o[0]); }
int main() {
    std::vector<float> host(1);
    float *p;
    if (hipMalloc(&p, 4) != hipSuccess) std::cerr << "no memory";
    k<<<1, 1>>>(p);
}"""
RUNTIME = "#include <cassert>\n#include <hip/hip_runtime.h>\n"


def tritons_rocm():
    need_module("triton")
    tool("clang-22")
    return Path(find_spec("triton").origin).parent


@pytest.fixture
def installation(tmp_path):
    """A copy that is laid out as /opt/rocm is."""
    wheel, folder = tritons_rocm() / "backends" / "amd", tmp_path / "my rocm"
    shutil.copytree(wheel / "include" / "hip", folder / "include" / "hip")
    (folder / "amdgcn" / "bitcode").mkdir(parents=True)
    for name in "ocml.bc", "ockl.bc":
        shutil.copy(wheel / "lib" / name, folder / "amdgcn" / "bitcode")
    return folder


def first_of(module, value=0.5):
    out = np.float32([value])
    module["k"].launch(1, 1, [out])
    return out[0]


@pytest.mark.clients
@pytest.mark.parametrize("arch", ["gfx90a", "gfx942", "gfx1010", "gfx1201"])
def test_a_whole_file_compiles(arch):
    module = wavesim.compile(WHOLE, arch=arch, rocm=tritons_rocm())
    assert first_of(module) == pytest.approx(0.4769362762, rel=1e-6)


@pytest.mark.clients
def test_the_command_line_takes_it(tmp_path, capsys):
    (tmp_path / "k.hip").write_text(WHOLE)
    main(["info", str(tmp_path / "k.hip"), "--rocm", str(tritons_rocm())])
    assert "_Z1kPf" in capsys.readouterr().out


@pytest.mark.clients
def test_ir_is_linked_with_the_device_library():
    text = """declare float @__ocml_exp2_f32(float)
    define amdgpu_kernel void @k(ptr addrspace(1) %p) {
      %x = load float, ptr addrspace(1) %p
      %y = call float @__ocml_exp2_f32(float %x)
      store float %y, ptr addrspace(1) %p
      ret void
    }"""
    assert first_of(wavesim.compile(text, language="llvm", rocm=tritons_rocm()), 3) == 8


@pytest.mark.clients
def test_the_cache_notices_a_change_in_a_header_or_in_the_library(installation):
    source = RUNTIME + "__global__ void k(float *o) { *o = HIP_VERSION_BUILD_ID + j0f(*o); }"
    assert first_of(wavesim.compile(source, rocm=installation), 0) == 1
    header = installation / "include" / "hip" / "hip_version.h"
    header.write_text(header.read_text().replace("BUILD_ID 0", "BUILD_ID 7"))
    assert first_of(wavesim.compile(source, rocm=installation), 0) == 8
    (installation / "amdgcn" / "bitcode" / "ocml.bc").write_bytes(b"damaged")
    with pytest.raises(wavesim.CompileError, match=r"(?s)no clang that can use.*ocml\.bc"):
        wavesim.compile(source, rocm=installation)


@pytest.mark.clients
@pytest.mark.parametrize(
    ("arch", "options"),
    [
        ("gfx942", []),
        ("gfx1100", []),
        ("gfx1201", ["-O0"]),
        ("gfx1100", ["-mprintf-kind=buffered"]),
    ],
)
def test_rocms_own_printf_and_assert_work_under_the_checks(arch, options):
    source = """__global__ void k(int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        printf("%d %s %.1f\\n", i, i % 2 ? "odd" : "a longer text, as is needed for a second packet of seven words", 0.5);
        assert(i != n);
    }"""  # noqa: E501
    module = wavesim.compile(RUNTIME + source, arch=arch, options=options, rocm=tritons_rocm())
    lines = module["k"].launch(3, 96, [-1], check="all").output.splitlines()
    assert [line.split()[0] for line in lines] == [str(i) for i in range(288)]
    assert lines[1] == "1 odd 0.5" and lines[2].endswith("seven words 0.5")
    if not options:
        with pytest.raises(
            wavesim.Trap, match=r"<source>:6: void k\(int\).*`i != n' failed"
        ) as trap:
            module["k"].launch(3, 96, [97])
        assert (trap.value.workgroup, trap.value.lanes) == ((1, 0, 0), (1,))


@pytest.mark.clients
@pytest.mark.parametrize("size", [4, 1 << 20])
def test_rocms_malloc_is_refused_by_name(size):
    source = RUNTIME + "__global__ void k(void **p, int n) { *p = malloc(n); }"
    kernel = wavesim.compile(source, rocm=tritons_rocm())["k"]
    with pytest.raises(wavesim.UnsupportedInstruction, match="malloc"):
        kernel.launch(1, 1, [np.zeros(1, np.uint64), size])


@pytest.mark.clients
def test_a_clang_that_cannot_read_the_library_is_named():
    tool("clang-19")
    with pytest.raises(wavesim.CompileError, match=r"(?s)no clang that can use.*clang-19"):
        wavesim.compile(WHOLE, rocm=tritons_rocm(), compiler="clang-19")


def test_such_a_clang_is_named_whatever_it_prints_for_the_file(tmp_path):
    (tmp_path / "lib").mkdir()
    for name in "opencl.bc", "ocml.bc", "ockl.bc":
        (tmp_path / "lib" / name).touch()
    clang = tmp_path / "clang"
    clang.write_text(
        "#!/bin/sh\necho \"fatal error: cannot link module '<U+0010>Ze\n5<D9>/ockl<U+0000>': "
        "Invalid record (Producer: 'LLVM20.0.0git' Reader: 'LLVM 19.1.7')\" >&2\nexit 1\n"
    )
    clang.chmod(0o755)
    with pytest.raises(
        wavesim.CompileError, match=r"LLVM 19\.1\.7, and the library is from LLVM20"
    ):
        wavesim.compile("kernel void k() {}", rocm=tmp_path, compiler=str(clang))


def test_a_folder_that_is_no_rocm_is_refused(tmp_path):
    with pytest.raises(wavesim.CompileError, match="not a folder"):
        wavesim.compile(WHOLE, rocm=tmp_path / "absent")
    with pytest.raises(wavesim.CompileError, match=r"has no ocml\.bc"):
        wavesim.compile(WHOLE, rocm=tmp_path)
    with pytest.raises(wavesim.UsageError, match="must be a folder"):
        wavesim.compile(WHOLE, rocm=True)


@pytest.mark.parametrize(
    ("source", "suggests"),
    [
        ("__global__ void k(float *o) { *o = j0f(*o); }", True),
        ("#include <hip/hip_cooperative_groups.h>\n__global__ void k() {}", True),
        ("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }", True),
        ("__global__ void k() { return }", False),
    ],
)
def test_an_error_suggests_it_where_our_headers_may_fall_short(source, suggests):
    with pytest.raises(wavesim.CompileError) as caught:
        wavesim.compile(source)
    assert ("rocm=" in str(caught.value)) == suggests
