import re
import subprocess

import pytest

import wavesim
from tests.llvm_tools import tool
from tests.sampling import every
from wavesim.isa.targets import TARGETS
from wavesim.notebook import show

UNKNOWN_TO_CLANG = ("gfx940", "gfx941", "gfx1154")
KERNEL = "kernel __attribute__((reqd_work_group_size({}, 1, 1))) void {}(global int *p) {{ {} }}\n"


def using(register):
    return f'__asm volatile("" ::: "{register}");'


def with_lds(words):
    return f"local volatile int t[{words}]; t[*p] = 1; *p = t[1];"


def occupancy(kernel):
    return re.search(r"occupancy=(.*)", str(show(kernel)))[1]


@pytest.mark.parametrize("arch", every(7, [n for n in TARGETS if n not in UNKNOWN_TO_CLANG]))
def test_it_is_what_clang_works_out(arch):
    bodies = [using(f"v{last}") for last in (1, 40, 63, 100, 130, 255)]
    bodies += [with_lds(words) for words in (5120, 16000)]
    bodies += [using("a99"), using("s99")] * TARGETS[arch].agprs
    source = "".join(KERNEL.format(256, f"k{n}", body) for n, body in enumerate(bodies))
    command = [tool("clang-22"), "-x", "cl", "-target", "amdgcn-amd-amdhsa", f"-mcpu={arch}"]
    command += ["-mcode-object-version=6", "-nogpulib", "-cl-no-stdinc", "-O1", "-S", "-o-", "-"]
    text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    found = [float(occupancy(kernel).split()[0]) for kernel in wavesim.load(text).values()]
    # clang counts waves that fit, though the rest of their workgroup does not.
    whole = 64 // TARGETS[arch].wave_sizes[0]
    assert found == [int(n) // whole * whole for n in re.findall(r"; Occupancy: (\d+)", text)]


@pytest.mark.parametrize(
    ("arch", "block", "body", "expected"),
    [
        ("gfx942", 256, "", "8 of 8 waves a SIMD, in blocks of 256"),
        ("gfx942", 256, using("v200"), "2 of 8 waves a SIMD, limited by VGPRs, in blocks of 256"),
        ("gfx942", 64, with_lds(8192), "0.5 of 8 waves a SIMD, limited by LDS, in blocks of 64"),
        ("gfx90a", 256, with_lds(9000), "1 of 8 waves a SIMD, limited by LDS, in blocks of 256"),
        ("gfx1100", 256, with_lds(9000), "6 of 16 waves a SIMD, limited by LDS, in blocks of 256"),
        (
            "gfx942",
            768,
            "",
            "6 of 8 waves a SIMD, limited by the workgroup's size, in blocks of 768",
        ),
    ],
)
def test_a_kernels_view_says_what_limits_it(arch, block, body, expected):
    assert occupancy(wavesim.compile(KERNEL.format(block, "k", body), arch=arch)["k"]) == expected


def test_a_profile_counts_the_block_and_the_lds_of_its_launch():
    kernel = wavesim.compile("kernel void k() {}", arch="gfx942")["k"]
    run = kernel.launch(1, 128, shared_memory=16384, profile=True)
    assert "occupancy=2 of 8 waves a SIMD, limited by LDS" in str(run.profile)
