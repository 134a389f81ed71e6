"""Device variables are constructed when their module loads."""

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import need_any_clang, run_tool, tool
from tests.sampling import every

# Each constructor appends its digit to `order`.
UNIT = """
#define DEVICE __attribute__((device))
extern DEVICE int order;
struct Mark { int digit; DEVICE Mark(int d) : digit(d) { order = 10 * order + d; } };
"""
FIRST = f"""{UNIT}
DEVICE int order;
DEVICE Mark plain(4);
DEVICE __attribute__((init_priority(1000))) Mark late(3);
DEVICE __attribute__((init_priority(200))) Mark early(1);
__attribute__((global)) void k(int *out) {{ out[0] = order; out[1] = plain.digit; }}
"""
SECOND = f"""{UNIT}
DEVICE Mark other(5);
DEVICE __attribute__((init_priority(300))) Mark between(2);
"""
ALLOW = "-fgpu-allow-device-init"


def result_of(module):
    out = np.zeros(2, np.int32)
    module["k"].launch(1, 1, [out])
    return out.tolist()


@pytest.mark.parametrize(
    ("arch", "level"), every(7, ["gfx1030", "gfx1100", "gfx1201", "gfx942"], ["-O0", "-O2"])
)
def test_constructors_run_once_in_order_of_priority(arch, level):
    need_any_clang()
    module = wavesim.compile(FIRST, language="hip", arch=arch, options=[level, ALLOW])
    assert result_of(module) == result_of(module) == [134, 4]


@pytest.mark.parametrize("version", [19, 22])
def test_those_of_every_linked_file_run(tmp_path, version):
    flags = ["-x", "hip", "--cuda-device-only", "--offload-arch=gfx1100", "-nogpulib", "-nogpuinc"]
    flags += ["-fgpu-rdc", "--no-gpu-bundle-output", "-O0", ALLOW, "-c", "-emit-llvm"]
    for name, text in {"first": FIRST, "second": SECOND}.items():
        (tmp_path / f"{name}.hip").write_text(text)
        run_tool(f"clang-{version}", *flags, f"{name}.hip", "-o", f"{name}.bc", cwd=tmp_path)
    link = [tool(f"ld.lld-{version}"), "-shared", "-plugin-opt=mcpu=gfx1100", "--lto-O0"]
    run_tool(*link, "first.bc", "second.bc", "-o", "both.hsaco", cwd=tmp_path)
    assert result_of(wavesim.load(tmp_path / "both.hsaco")) == [12345, 4]


def test_a_constructor_that_faults_fails_the_load():
    need_any_clang()
    source = """__device__ int *nowhere;
        struct S { __device__ S() { *nowhere = 1; } }; __device__ S s; __global__ void k() {}"""
    with pytest.raises(wavesim.CompileError, match=r"constructor failed.*null pointer"):
        wavesim.compile(source, options=["-O0", ALLOW])
