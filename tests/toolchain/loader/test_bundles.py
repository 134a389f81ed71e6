"""Offload bundles, alone and inside HIP programs."""

import hashlib
import struct
import zlib

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

import wavesim
from tests.llvm_tools import build, run_tool, tool
from wavesim import limits
from wavesim.cli.demo import EXAMPLE

WHICH = "kernel void which(global int *out) { *out = NUMBER; }"
NUMBERS = {"gfx906": 906, "gfx1100": 1100, "gfx1151": 1151}


def result_of(kernel):
    out = np.zeros(1, np.int32)
    kernel.launch(1, 1, [out])
    return out[0]


def bundled_by_clang(folder, archs, version=22, flags=()):
    (folder / "host").touch()
    names = ["host-x86_64-unknown-linux-gnu", *(f"hipv4-amdgcn-amd-amdhsa--{a}" for a in archs)]
    inputs = [folder / "host", *(build(WHICH, a, flags=[f"-DNUMBER={NUMBERS[a]}"]) for a in archs)]
    command = ["-type=o", f"-targets={','.join(names)}", *(f"-input={path}" for path in inputs)]
    run_tool(f"clang-offload-bundler-{version}", *command, f"-output={folder / 'out'}", *flags)
    return folder / "out"


def bundle(content, name=b"hipv4-amdgcn-amd-amdhsa--gfx1100"):
    entry = struct.pack("<4Q", 1, 56 + len(name), len(content), len(name))
    return b"__CLANG_OFFLOAD_BUNDLE__" + entry + name + content


def compressed(data, version, method, claimed=None):
    body = zstandard.compress(data) if method else zlib.compress(data)
    size = claimed or len(data)
    sizes = {
        1: struct.pack("<I", size),
        2: struct.pack("<II", 24 + len(body), size),
        3: struct.pack("<QQ", 32 + len(body), size),
    }
    head = b"CCOB" + struct.pack("<HH", version, method) + sizes[version]
    return head + hashlib.md5(data).digest()[:8] + body


@pytest.mark.parametrize("version", [19, 22])
@pytest.mark.parametrize("flags", [[], ["-compress"]])
def test_arch_picks_from_a_bundle(tmp_path, version, flags):
    path = bundled_by_clang(tmp_path, NUMBERS, version, flags)
    assert path.read_bytes().startswith(b"CCOB") == bool(flags)
    assert result_of(wavesim.load(path, arch="gfx1151")["which"]) == 1151
    assert result_of(wavesim.load(path)["which"]) == 1100


@pytest.mark.parametrize(
    "triple",
    [
        "amdgpu11.00-amd-amdhsa-",
        "amdgpu-amd-amdhsa-",
        "amdgpu11-amd-amdhsa-unknown",
        "amdgcn-amd-amdhsa",
    ],
)
def test_each_spelling_of_the_triple_is_gpu_code(triple):
    assert "matmul" in wavesim.load(bundle(EXAMPLE.read_bytes(), f"hip-{triple}-gfx1100".encode()))


def test_the_only_modelled_entry_needs_no_arch(tmp_path):
    path = bundled_by_clang(tmp_path, ["gfx906", "gfx1151"])
    assert wavesim.load(path).arch == "gfx1151"
    with pytest.raises(wavesim.CodeObjectError, match="gfx906, gfx1151, not gfx1100"):
        wavesim.load(path, arch="gfx1100")


def test_a_bundle_of_unmodelled_targets_lists_them(tmp_path):
    with pytest.raises(wavesim.CodeObjectError, match="gfx906, which wavesim does not model"):
        wavesim.load(bundled_by_clang(tmp_path, ["gfx906"]))


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("method", [0, 1])
def test_compressed_bundles_of_each_kind_follow_one_another(version, method):
    one = compressed(bundle(EXAMPLE.read_bytes()), version, method)
    assert list(wavesim.load(one + bytes(77) + one)) == ["matmul", "matmul#2"]


def test_a_bundle_that_lies_about_its_size_is_refused(monkeypatch):
    with pytest.raises(wavesim.CodeObjectError, match="the 100 bytes that it says"):
        wavesim.load(compressed(bytes(1 << 24), 3, 0, claimed=100))
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    with pytest.raises(wavesim.CodeObjectError, match="limit of 1,000"):
        wavesim.load(compressed(bundle(EXAMPLE.read_bytes()), 3, 1))


@given(st.sampled_from([None, 0, 1]), st.integers(0, 120), st.binary(max_size=8), st.integers(0, 3))
def test_damaged_bundles_load_or_are_refused(method, at, new, cut):
    data = bundle(EXAMPLE.read_bytes())
    data = bytearray(data if method is None else compressed(data, 2, method))
    data[at : at + len(new)] = new
    try:
        assert list(wavesim.load(data[: len(data) - cut])) == ["matmul"]
    except wavesim.CodeObjectError as error:
        assert error.message


HIP_UNIT = """
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
__attribute__((device)) int offset_UNIT = 100 * UNIT;
__attribute__((managed)) int seven_UNIT = 7;
namespace {
__attribute__((global)) void hidden(int *out) { *out = UNIT; }
}
__attribute__((global)) void kernel_UNIT(int *out) { *out = offset_UNIT + seven_UNIT; }
void *keep_UNIT = (void *)hidden;
"""


@pytest.mark.parametrize(
    ("clang", "link", "flags"),
    [(19, "-shared", []), (22, "-pie", ["--offload-compress"])],
    ids=["library", "compressed executable"],
)
def test_a_hip_program_gives_the_kernels_of_all_its_source_files(tmp_path, clang, link, flags):
    tool(f"clang-offload-bundler-{clang}")
    command = ["-x", "hip", "-nogpuinc", "-nogpulib", "-nostdinc", "-O1", "-fPIC", "-c", *flags]
    command += ["--offload-arch=gfx1100,gfx906", "--target=x86_64-linux-gnu"]
    for unit in "12":
        (tmp_path / f"{unit}.hip").write_text(HIP_UNIT.replace("UNIT", unit))
        run_tool(f"clang-{clang}", *command, f"{unit}.hip", cwd=tmp_path)
    linking = [link, "--unresolved-symbols=ignore-all", "1.o", "2.o", "-o", "program"]
    run_tool(f"ld.lld-{clang}", *linking, cwd=tmp_path)

    module = wavesim.load(tmp_path / "program")
    module.globals["offset_2"].view(np.int32)[0] += 30
    module.globals["seven_2"].view(np.int32)[0] += 1
    assert [result_of(module[f"kernel_{unit}"]) for unit in "12"] == [107, 238]
    assert [result_of(module[name]) for name in module if "hidden" in name] == [1, 2]
    with pytest.raises(KeyError, match="2 kernels are named 'hidden'"):
        module["hidden"]


@given(st.integers(0, 1), st.integers(0, 100), st.binary(min_size=1, max_size=8))
def test_damage_under_a_good_checksum_loads_or_is_refused(method, at, new):
    data = bytearray(bundle(EXAMPLE.read_bytes()))
    data[at : at + len(new)] = new
    try:
        assert list(wavesim.load(compressed(data, 3, method))) == ["matmul"]
    except wavesim.CodeObjectError as error:
        assert error.message
