"""Finding a compiler, giving it the source, and remembering what it made."""

import importlib.util
import shutil

import numpy as np
import pytest

import wavesim
from tests.corpus import check_case
from tests.corpus.cases import CASES
from tests.llvm_tools import missing, tool
from wavesim.toolchain.clang import compilers
from wavesim.toolchain.clang.build import Build

OPENCL = "kernel void put(global int *out) { *out = VALUE; }"
HIP = "#include <hip/hip_runtime.h>\n__global__ void put(int *out) { *out = VALUE; }"


def value_of(module):
    out = np.zeros(1, np.int32)
    module["put"].launch(1, 1, [out])
    return out[0]


@pytest.fixture
def runs(monkeypatch, tmp_path):
    """An empty cache, and a list that gets the arguments of each run of a compiler."""
    monkeypatch.setenv("WAVESIM_CACHE", str(tmp_path / "cache"))
    calls, run = [], compilers.run
    monkeypatch.setattr(compilers, "run", lambda *args: (calls.append(args), run(*args)))
    return calls


def test_definitions_reach_the_source_and_not_our_header():
    options = ["-Dx=5", "-D", "T=int", "-DVALUE=(T)(x+ON)", "-DON", "-Dn", "-Un"]
    assert value_of(wavesim.compile(OPENCL, options=options)) == 6


def test_definitions_reach_a_header_that_an_option_includes(tmp_path):
    (tmp_path / "value.h").write_text(
        "#ifdef FAST\n#define VALUE 1\n#else\n#define VALUE 2\n#endif"
    )
    options = ["-DFAST", "-include", str(tmp_path / "value.h")]
    assert value_of(wavesim.compile(OPENCL, options=options)) == 1


def test_arch_and_wave_size_are_obeyed():
    module = wavesim.compile(HIP, arch="gfx1151", wave_size=64, options=["-DVALUE=warpSize"])
    assert (module.arch, module["put"].wave_size, value_of(module)) == ("gfx1151", 64, 64)
    assert module["put"].arch == "gfx1151"


def test_a_file_is_compiled_again_only_when_it_or_its_header_changes(runs, tmp_path):
    folder = tmp_path / "mes noyaux é"
    folder.mkdir()
    source = folder / "Put.HIP"
    source.write_text(f'// café\n#include "value.h"\n{HIP}', encoding="utf-16", newline="\r\n")
    (folder / "value.h").write_text("#define VALUE 1")
    assert value_of(wavesim.compile(source)) == 1
    runs.clear()
    assert value_of(wavesim.compile(str(source))) == 1
    assert ["-E" in args for args in runs] == [True]
    (folder / "value.h").write_text("#define VALUE 2")
    assert value_of(wavesim.compile(source)) == 2


@pytest.mark.parametrize("source", [OPENCL, HIP], ids=["opencl", "hip"])
def test_a_source_with_no_header_of_the_users_needs_no_compiler_the_second_time(runs, source):
    wavesim.compile(source, options=["-O1", "-DVALUE=6"])
    runs.clear()
    assert (value_of(wavesim.compile(source, options=["-O1", "-DVALUE=6"])), runs) == (6, [])


@pytest.mark.thorough
@pytest.mark.parametrize("source", [OPENCL, HIP], ids=["opencl", "hip"])
def test_a_change_in_our_own_flags_is_noticed(runs, monkeypatch, source):
    source, flags = source.replace("VALUE", "OURS"), Build._flags
    for value in (1, 2):
        monkeypatch.setattr(Build, "_flags", lambda self, n=value: [*flags(self), f"-DOURS={n}"])
        assert value_of(wavesim.compile(source)) == value


def test_a_change_in_a_header_that_we_generate_is_noticed(runs, monkeypatch):
    for value in (1, 2):
        text = f"#define VALUE {value}"
        monkeypatch.setattr(
            "wavesim.toolchain.clang.headers.after_definitions", lambda *_, text=text: text
        )
        assert value_of(wavesim.compile(OPENCL)) == value


def test_flags_that_clang_takes_from_the_environment_are_noticed(runs, monkeypatch):
    for value in (1, 2):
        monkeypatch.setenv("CCC_OVERRIDE_OPTIONS", f"+-DVALUE={value}")
        assert value_of(wavesim.compile(OPENCL)) == value


@pytest.fixture
def headers(monkeypatch, tmp_path):
    """The current folder has a value.h that gives 1 in one/, and one that gives 2 in two/."""
    monkeypatch.chdir(tmp_path)
    for value, name in enumerate(["one", "two"], 1):
        (tmp_path / name).mkdir()
        (tmp_path / name / "value.h").write_text(f"#define VALUE {value}\n")
    return tmp_path


@pytest.mark.parametrize(
    "lines",
    [
        '#include "value.h"',
        '#if __has_include("value.h")\n#define VALUE 2\n#else\n#define VALUE 1\n#endif',
    ],
    ids=["hiding another", "asked for"],
)
def test_a_new_header_is_noticed(headers, lines):
    source, options = f"{lines}\n{HIP}", ["-Ione"] * ("has" not in lines)
    assert value_of(wavesim.compile(source, options=options)) == 1
    shutil.copy("two/value.h", ".")
    assert value_of(wavesim.compile(source, options=options)) == 2


def test_a_new_search_path_is_noticed(headers, monkeypatch):
    for value, name in enumerate(["one", "two"], 1):
        monkeypatch.setenv("CPATH", name)
        assert value_of(wavesim.compile(f"#include <value.h>\n{HIP}")) == value


def test_a_changed_file_of_options_is_noticed(headers):
    for value in (1, 2):
        (headers / "flags").write_text(f"-DVALUE={value}")
        assert value_of(wavesim.compile(HIP, options=["@flags"])) == value


def test_a_changed_file_that_inline_assembly_includes_is_noticed(headers):
    source = r"""__global__ void put(int *out) {
        asm(".include \"value.s\"\nv_mov_b32 %0, VALUE" : "=v"(*out));
    }"""
    for value in (1, 2):
        (headers / "value.s").write_text(f"VALUE = {value}\n")
        assert value_of(wavesim.compile(source)) == value


@pytest.mark.parametrize("name", ["math.h", "definitions"])
def test_a_users_header_wins_over_one_of_ours_with_its_name(tmp_path, name):
    (tmp_path / name).write_text("#define VALUE 7")
    (tmp_path / "put.hip").write_text(f'#include "{name}"\n{HIP}')
    assert value_of(wavesim.compile(tmp_path / "put.hip")) == 7


def test_text_compiles_in_a_folder_that_was_deleted(runs, monkeypatch, tmp_path):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    assert value_of(wavesim.compile(HIP, options=["-DVALUE=8"])) == 8


def test_a_damaged_or_unwritable_cache_only_costs_time(runs, tmp_path):
    wavesim.compile(HIP, options=["-DVALUE=3"])
    (entry,) = (tmp_path / "cache" / "kernels").iterdir()
    entry.write_bytes(entry.read_bytes()[:-9] + bytes(9))
    assert value_of(wavesim.compile(HIP, options=["-DVALUE=3"])) == 3
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").touch()
    assert value_of(wavesim.compile(HIP, options=["-DVALUE=3"])) == 3


def test_an_error_shows_the_line_as_the_user_numbers_it():
    with pytest.raises(wavesim.CompileError, match=r"(?s)<source>:2:.*undeclared.*\^") as caught:
        wavesim.compile(HIP, options=["-DOTHER"])
    assert "1 error generated" in caught.value.diagnostics


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("__global__ void k(void **p) { *p = malloc(4); }", "no device heap for malloc"),
        ("__global__ void k(int **p) { *p = new int; }", "no device heap for malloc or new"),
        ("__device__ int absent(); __global__ void k(int *p) { *p = absent(); }", "absent"),
    ],
)
def test_what_needs_a_device_library_is_refused(source, cause):
    with pytest.raises(wavesim.CompileError, match=cause):
        wavesim.compile(source)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (OPENCL, {"language": "cuda"}, "'opencl', 'hip' or 'llvm'"),
        (OPENCL, {"options": "-O2"}, "list of strings"),
        (OPENCL, {"options": None}, "list of strings"),
        (OPENCL, {"options": iter(["-O0"])}, "list of strings"),
        (OPENCL, {"arch": "gfx600"}, "no target"),
        (OPENCL, {"wave_size": 16}, "wave_size"),
        (OPENCL, {"options": ["-mcpu=gfx942"]}, "contradicts the arch gfx1100"),
        (HIP, {"options": ["--offload-arch=gfx942"]}, "contradicts the arch"),
        (HIP, {"wave_size": 32, "options": ["-mwavefrontsize64"]}, "contradicts the wave size"),
        ("absent.cl", {}, "cannot read absent.cl"),
        ("\x7fELF\0\0\n", {}, "not text"),
        (None, {}, "text or a path"),
    ],
)
def test_wrong_arguments_are_refused_before_any_compiler_runs(runs, source, options, cause):
    with pytest.raises(wavesim.WavesimError, match=cause):
        wavesim.compile(source, **options)
    assert runs == []


def test_with_no_compiler_the_error_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(compilers, "find_spec", lambda name: None)
    with pytest.raises(wavesim.CompileError, match=r"(?s)found no clang.*ziglang"):
        wavesim.compile(OPENCL)


def test_a_target_that_a_clang_lacks_asks_for_a_newer_one(monkeypatch):
    monkeypatch.setenv("WAVESIM_CLANG", tool("clang-19"))
    with pytest.raises(wavesim.CompileError, match="install clang 20 or newer"):
        wavesim.compile(OPENCL, arch="gfx950")


def test_a_clang_that_cannot_build_for_gpus_is_passed_over(runs, monkeypatch, tmp_path):
    (tmp_path / "clang-19").symlink_to(tool("clang-19"))
    (tmp_path / "clang").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert value_of(wavesim.compile(HIP, options=["-DVALUE=4"])) == 4
    assert runs[-1][0] == (str(tmp_path / "clang-19"),)


@pytest.mark.parametrize("source", [OPENCL, HIP], ids=["opencl", "hip"])
def test_ziglang_serves_when_path_has_no_clang(monkeypatch, tmp_path, source):
    if not importlib.util.find_spec("ziglang"):
        missing("ziglang")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert value_of(wavesim.compile(source, options=["-DVALUE=5"])) == 5


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=case.name, marks=() if case.name == "casts" else pytest.mark.slow)
        for case in CASES
    ],
)
def test_sources_that_bring_their_own_built_ins_compile_too(case):
    arch, wave_size = next((t for t in case.targets() if t[0] == "gfx1100"), case.targets()[0])
    check_case(case, wavesim.compile(case.source, arch=arch, wave_size=wave_size))
