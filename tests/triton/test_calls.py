"""`wavesim.triton` takes a call as Triton's own launch does."""

import subprocess
import sys
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import need_module

pytestmark = pytest.mark.clients


@pytest.fixture
def kernels():
    need_module("triton")
    return import_module("tests.triton.kernels")


@pytest.fixture
def x():
    return np.arange(200, dtype=np.float32)


@pytest.fixture
def out():
    return np.zeros(200, np.float32)


def test_defaults_keywords_and_a_grid_function(kernels, out, x):
    def grid(meta):
        assert meta["x"] is x
        return (-(-meta["n"] // meta["BLOCK"]),)

    run = wavesim.triton.launch(kernels.affine, grid, out, n=np.int64(200), x=x)
    assert (out == 2 * x).all() and run.instructions > 0


@pytest.mark.parametrize("gain", [1, -3, 0.5, 2**40, 2**63, True, np.float16(3)], ids=repr)
def test_numbers_of_every_kind_arrive(kernels, out, x, gain):
    wavesim.triton.launch(kernels.affine, 4, out, x, 200, gain, bias=x)
    assert (out == x * np.float32(gain) + x).all()


def test_annotations_decide_a_numbers_type(kernels):
    out = np.zeros(4)
    wavesim.triton.launch(kernels.annotated, (1,), out, 0.1, 1 + 2**-7 - 2**-20, -5, 0.1)
    assert out.tolist() == [float(np.float16(0.1)), 1, -5, 0.1]  # the launcher truncates to bf16
    with pytest.raises(wavesim.LaunchError, match=r"'byte'.*range of int8"):
        wavesim.triton.launch(kernels.annotated, (1,), out, 0.1, 1.0, 300, 0.1)


def test_tuples_pass_their_members(kernels, out, x):
    pair = namedtuple("pair", "data offset")
    wavesim.triton.launch(kernels.from_tuples, (1,), (out, 1), pair(x, 7))
    assert out[:3].tolist() == [0, 7, 0]


def test_a_strided_view_is_read_in_place(kernels, out, x):
    wavesim.triton.launch(kernels.affine, (1,), out, x[1::4], 50, step=4)
    assert (out[:50] == 2 * x[1::4]).all()


def test_arguments_are_specialised_as_on_a_gpu(kernels, out, x):
    source = wavesim.triton.compile(kernels.affine, out, x[1:], 192, 3).src
    aligned, near = ["tt.divisibility", 16], ["tt.pointer_range", 32]
    assert [source.attrs[(i,)] for i in range(4)] == [[aligned, near], [near], [aligned], []]
    assert source.constants == {(4,): None, (5,): 1, (6,): 64}


def test_an_aligned_array_stays_aligned_after_a_view_of_it(kernels, x):
    addresses = np.zeros(2, np.uint64)
    wavesim.triton.launch(kernels.addresses, (1,), addresses, x[1:], x)
    assert (addresses % 16).tolist() == [4, 0]


def test_a_kernel_is_compiled_once_for_each_specialisation(kernels, out, x):
    def build(n, **options):
        return wavesim.triton.compile(kernels.affine, out, x, n, **options)

    assert build(199) is build(200)
    others = build(192), build(200, num_warps=1), build(200, arch="gfx942:xnack-")
    assert len({compiled.hash for compiled in (build(200), *others)}) == 4


def test_a_kernel_sees_its_target_from_any_thread_and_no_driver_stays(kernels):
    def is_cdna3(arch):
        out = np.full(1, 9, np.int32)
        wavesim.triton.launch(kernels.on_cdna3, (1,), out, arch=arch)
        return out[0]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(is_cdna3, ["gfx942", "gfx1100"] * 2)) == [1, 0] * 2
    assert import_module("triton.language.target_info").current_target() is None


def test_autotune_takes_the_first_config_left_and_heuristics_apply(kernels, out, x):
    triton, seen = import_module("triton"), []
    configs = [triton.Config({"BLOCK": size}, pre_hook=seen.append) for size in (16, 64, 128)]
    pruning = {"early_config_prune": lambda configs, arguments, **keywords: configs[1:]}
    inner = triton.heuristics({"gain": lambda meta: meta["BLOCK"] + meta["n"]})(kernels.affine)
    tuned = triton.autotune(configs, key=["n"], prune_configs_by=pruning)(inner)
    wavesim.triton.launch(tuned, lambda meta: (triton.cdiv(200, meta["BLOCK"]),), out, x, 200)
    assert (out == 264 * x).all() and [meta["BLOCK"] for meta in seen] == [64]
    with pytest.raises(wavesim.LaunchError, match="sets BLOCK already"):
        wavesim.triton.launch(tuned, (1,), out, x, 200, BLOCK=32)


def test_a_parameter_wins_over_an_option_of_its_name(kernels, out):
    wavesim.triton.launch(kernels.namesakes, (1,), out, max_steps=3, arch=4)
    assert out[0] == 7


def test_launch_options_reach_the_launch(kernels):
    total, held = np.zeros(256, np.int32), np.ones(1, np.int32)
    with pytest.raises(wavesim.StepLimitExceeded):
        wavesim.triton.launch(kernels.locked_sum, (1,), total, held, BLOCK=256, max_steps=500)


def test_checks_find_programs_that_write_the_same_element(kernels, out, x):
    wavesim.triton.launch(kernels.affine, (4,), out, x, 200, check="all")
    with pytest.raises(wavesim.CheckFailed, match="buffer 'out'"):
        wavesim.triton.launch(kernels.program_number, (2,), out, check="races")


def test_an_empty_grid_runs_nothing(kernels, out, x):
    assert wavesim.triton.launch(kernels.affine, (0,), out, x, 200).instructions == 0


def test_a_fault_names_the_parameter(kernels, x):
    with pytest.raises(wavesim.MemoryFault) as caught:
        wavesim.triton.launch(kernels.affine, (4,), np.zeros(199, np.float32), x, 200)
    assert caught.value.buffer == "out"


def test_a_failed_device_assert_is_explained(kernels, x):
    wavesim.triton.launch(kernels.positive, (1,), x[4:], debug=True)
    with pytest.raises(wavesim.Trap, match="x must be positive"):
        wavesim.triton.launch(kernels.positive, (1,), x, debug=True)


@pytest.mark.parametrize(
    ("change", "error", "text"),
    [
        ({"x": [1.0]}, wavesim.LaunchError, "'x' of affine: a kernel cannot take a list"),
        ({"x": np.zeros(4, complex)}, wavesim.LaunchError, "no element type for complex128"),
        ({"x": np.zeros(4, ">f4")}, wavesim.LaunchError, "no element type for >f4"),
        ({"x": np.zeros(4)[::-1]}, wavesim.LaunchError, "negative"),
        ({"BLOCK": np.zeros(4)}, wavesim.LaunchError, "cannot be a constexpr"),
        ({"num_wraps": 2}, wavesim.LaunchError, "num_wraps"),
        ({"BLOCK": 48}, wavesim.CompileError, "power of 2"),
        ({"num_warps": 3}, wavesim.CompileError, "power of 2"),
        ({"arch": "gfx1030"}, wavesim.CompileError, "RDNA2"),
        ({"arch": "gfx1010"}, wavesim.CompileError, "RDNA1"),
        ({"arch": "gfx940"}, wavesim.CompileError, "choose gfx942"),
        ({"arch": "sm_90"}, wavesim.UsageError, "no target 'sm_90'"),
    ],
)
def test_a_bad_call_is_refused_and_changes_nothing(kernels, out, x, change, error, text):
    with pytest.raises(error, match=text):
        wavesim.triton.launch(kernels.affine, (4,), **{"out": out, "x": x, "n": 200, **change})
    assert not out.any()


def test_a_missing_argument_and_a_plain_function_are_refused(kernels, out):
    with pytest.raises(wavesim.LaunchError, match="missing a required argument: 'x'"):
        wavesim.triton.launch(kernels.affine, (1,), out)
    with pytest.raises(TypeError, match=r"must be a @triton\.jit function"):
        wavesim.triton.launch(kernels.affine[(1,)], (1,), out)


def test_without_triton_the_import_says_what_to_install():
    program = "import sys; sys.modules['triton'] = None; import wavesim.triton"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install 'wavesim[triton]'" in done.stderr


def test_a_gluon_kernel_launches_the_same_way(kernels):
    out = np.zeros(128, np.int32)
    wavesim.triton.launch(kernels.count_in_gluon, (1,), out)
    assert out.tolist() == list(range(128))


def test_each_8_bit_float_keeps_its_own_format(kernels):
    import ml_dtypes

    import wavesim.triton

    for name in ("float8_e4m3fnuz", "float8_e4m3fn", "float8_e5m2fnuz", "float8_e5m2"):
        x, out = np.full(64, 1.5, getattr(ml_dtypes, name)), np.zeros(64, np.float32)
        wavesim.triton.launch(kernels.convert, (1,), out, x, BLOCK=64, arch="gfx942")
        assert (out == 1.5).all(), name


@pytest.mark.parametrize("arch", ["gfx942", "gfx1201"])
def test_the_bounds_check_finds_a_negative_offset_that_is_not_masked(kernels, out, x, arch):
    wavesim.triton.launch(kernels.shifted, 1, out, x, -2, 2, arch=arch, check="bounds")
    assert out[:3].tolist() == [0, 1, 0]
    with pytest.raises(wavesim.CheckFailed) as failed:
        wavesim.triton.launch(kernels.shifted, 1, out, x, -3, 2, arch=arch, check="bounds")
    assert [finding.message for finding in failed.value.findings] == [
        "a load at the negative offset -4 reads zero",
        "a store at the negative offset -4 is dropped",
    ]
