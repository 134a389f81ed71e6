"""A suite as a Triton user writes it. test_driver.py runs it with `-p wavesim.triton`."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import wavesim
import wavesim.triton
from tests.triton import kernels
from wavesim.machine.memory.space import AddressSpace
from wavesim.runtime.triton.tensors import map_apart, pointer_to

TARGET_AT_IMPORT = triton.runtime.driver.active.get_current_target()


@pytest.fixture(autouse=True)
def as_the_plugin_left_it():
    yield
    wavesim.triton.install("gfx942", check="races")


@triton.jit
def copy(out, x, offset, N: tl.constexpr):
    at = tl.arange(0, N)
    tl.store(out + at, tl.load(x + offset + at))


@triton.jit
def follow(out, table, offset, depth: tl.constexpr):
    address = tl.load(table)
    for _ in tl.static_range(depth):
        address = tl.load(address.to(tl.pointer_type(tl.int64)))
    at = address.to(tl.pointer_type(tl.float32)) + offset
    tl.store(out, tl.load(at))
    tl.store(at, -1.0)


def test_the_options_of_the_command_line_apply():
    assert (TARGET_AT_IMPORT.backend, TARGET_AT_IMPORT.arch) == ("hip", "gfx942")
    with pytest.raises(wavesim.CheckFailed, match="buffer 'out'"):
        kernels.program_number[(2,)](torch.zeros(1))


def test_libraries_find_an_amd_gpu():
    triton.runtime.driver.reset_active()
    active = triton.runtime.driver.active
    assert active.get_active_torch_device() == torch.device("cpu")
    assert active.utils.get_device_properties(0)["max_shared_mem"] == 65536
    assert [name for name, b in triton.backends.backends.items() if b.driver.is_active()] == ["amd"]


def test_install_changes_the_target_and_launch_follows():
    out = torch.full((2,), 9)
    for arch, expected in [("gfx942", 1), ("gfx1154", 0)]:
        wavesim.triton.install(arch)
        kernels.on_cdna3[(1,)](out)
        wavesim.triton.launch(kernels.on_cdna3, (1,), out[1:])
        assert out.tolist() == [expected] * 2


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fnuz])
def test_a_view_reaches_all_of_its_storage_and_no_more(dtype):
    x, out = torch.arange(8.0).to(dtype), torch.zeros(4, requires_grad=True)
    copy[(1,)](out, x[1:2], 1, 4)
    assert out.tolist() == [2, 3, 4, 5]
    with pytest.raises(wavesim.MemoryFault, match="past the end of buffer 'x'"):
        copy[(1,)](out, x[4:], 1, 4)


def test_a_stray_access_does_not_reach_another_argument():
    x, out = sorted([torch.zeros(4), torch.zeros(4)], key=torch.Tensor.data_ptr)
    with pytest.raises(wavesim.MemoryFault):
        copy[(1,)](out, x, (out.data_ptr() - x.data_ptr()) // 4 % 2**28, 4)


def test_a_kernel_sees_the_hosts_addresses():
    x, out = torch.zeros(8), torch.zeros(2, dtype=torch.uint64)
    kernels.addresses[(1,)](out, x[1:], x)
    assert out.tolist() == [x.data_ptr() + 4, x.data_ptr()]


@pytest.mark.parametrize("depth", [0, 2])
def test_tables_lead_to_tensors_that_are_no_arguments(depth):
    x, out = torch.arange(4.0), torch.zeros(1)
    tables = [torch.tensor([x[1:].data_ptr()])]
    for _ in range(depth):
        tables.append(torch.tensor([tables[-1].data_ptr()]))
    follow[(1,)](out, tables[-1], 2, depth)
    assert out.item() == 3 and x.tolist() == [0, 1, 2, -1]


def test_a_table_leads_to_a_gradient():
    weights, out = torch.ones(4, requires_grad=True), torch.zeros(1)
    (3 * weights).sum().backward()
    follow[(1,)](out, torch.tensor([weights.grad.data_ptr()]), 0, 0)
    assert out.item() == 3


def test_an_aligned_view_of_a_storage_that_is_not_stays_aligned():
    x = torch.from_numpy(torch.zeros(16).numpy()[1:])[3:]
    (address,) = map_apart(AddressSpace(), [pointer_to(x, "x")])
    assert (x.data_ptr() % 16, address % 16) == (0, 0)


def test_nothing_else_of_the_host_is_reached_from_a_table():
    x, other, array, out = torch.zeros(4), torch.ones(4), np.ones(4, np.float32), torch.zeros(1)
    table = torch.tensor([x.data_ptr()])
    for offset in (4, -2, (other.data_ptr() - x.data_ptr()) // 4):
        with pytest.raises(wavesim.MemoryFault):
            follow[(1,)](out, table, offset, 0)
    with pytest.raises(wavesim.MemoryFault):
        follow[(1,)](out, torch.tensor([array.ctypes.data]), 0, 0)
    assert (other == 1).all() and (array == 1).all()


def test_an_address_passes_as_a_number():
    @triton.jit
    def store(typed: tl.pointer_type(tl.float32), bare):
        tl.store(typed, 1.0)
        tl.store(bare.to(tl.int64).to(tl.pointer_type(tl.float32)), 2.0)

    x, y = torch.zeros(1), torch.zeros(1)
    store[(1,)](x.data_ptr(), y.data_ptr())
    assert (x.item(), y.item()) == (1, 2)


def test_a_descriptor_made_on_the_host():
    @triton.jit
    def move(out, x):
        out.store([0, 0], x.load([2, 4]))

    x, out = torch.arange(32.0).reshape(4, 8), torch.ones(4, 8)
    descriptors = [TensorDescriptor.from_tensor(each, [4, 8]) for each in (out, x)]
    expected = torch.nn.functional.pad(x[2:, 4:], (0, 4, 0, 2))
    move[(1,)](*descriptors)
    assert torch.equal(out, expected)
    wavesim.triton.launch(
        move, (1,), TensorDescriptor.from_tensor(out.fill_(1), [4, 8]), descriptors[1]
    )
    assert torch.equal(out, expected)


def test_a_tensor_on_another_device_is_refused():
    with pytest.raises(wavesim.LaunchError, match=r"'x' of copy.*on meta, not the CPU"):
        copy[(1,)](torch.zeros(4), torch.zeros(4, device="meta"), 0, 4)


@triton.jit
def count(total, calls, bins: tl.constexpr):
    tl.static_assert(bins != 1)
    counts = tl.histogram(tl.arange(0, 64) % 2, 2)
    spread = tl.gather(tl.arange(0, bins), tl.load(calls + tl.zeros([512], tl.int32)), 0)  # by LDS
    tl.atomic_add(total, tl.sum(counts) + tl.sum(spread))
    tl.atomic_add(calls + 1, 1)


@pytest.mark.parametrize("zeros", [torch.zeros, np.zeros])
def test_the_autotuner_takes_the_first_config_that_works(zeros, monkeypatch):
    def timer(*args, **kwargs):
        raise AssertionError("the choice would depend on time")

    monkeypatch.setattr(triton.knobs.autotuning, "cache", True)
    configs = [triton.Config({"bins": size}) for size in (1, 1 << 15, 1024, 2048)]
    hooks = {"reset_to_zero": ["total"], "restore_value": ["calls"], "do_bench": timer}
    tuned = triton.autotune(configs, key=[], **hooks)(count)
    dtype = torch.int32 if zeros is torch.zeros else np.int32
    for arch, best in [("gfx950", 1 << 15), ("gfx942", 1024)]:  # gfx950 has more LDS
        wavesim.triton.install(arch)
        total, calls = zeros(1, dtype=dtype), zeros(2, dtype=dtype)
        tuned[(1,)](total, calls=calls)
        assert (total[0], calls[1], tuned.best_config.kwargs) == (64, 1, {"bins": best})
    wavesim.triton.launch(tuned, (1,), total, calls)
    assert (total[0], calls[1]) == (128, 2)


def test_the_autotuner_hides_no_fault():
    tuned = triton.autotune([triton.Config({"N": 4}), triton.Config({"N": 8})], key=[])(copy)
    with pytest.raises(wavesim.MemoryFault):
        tuned[(1,)](torch.zeros(4), torch.zeros(8), 0)


def test_a_compiled_kernel_launches_by_itself_and_hooks_are_called(monkeypatch):
    x, out, names = torch.arange(4.0), torch.zeros(4), []
    monkeypatch.setattr(triton.knobs.runtime, "launch_exit_hook", lambda m: names.append(m.get()))
    compiled = copy.warmup(out, x, 0, 4, grid=(1,))
    compiled[1, 1, 1](out, x, 0, 4)
    assert torch.equal(out, x) and [each["name"] for each in names] == ["copy"]
    assert compiled.n_regs > 0 and compiled.n_spills == 0


def test_there_is_no_time_to_measure():
    with pytest.raises(wavesim.UsageError, match="does not model time"):
        triton.testing.do_bench(lambda: None)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"chek": "all"}, "no option 'chek'"),
        ({"check": "race"}, "no check"),
        ({"arch": "a"}, "'a'"),
    ],
)
def test_install_refuses_a_bad_option(options, text):
    with pytest.raises(wavesim.UsageError, match=text):
        wavesim.triton.install(**options)


def test_install_refuses_to_stand_behind_the_interpreter(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    with pytest.raises(wavesim.UsageError, match="TRITON_INTERPRET"):
        wavesim.triton.install()
    monkeypatch.undo()


def test_a_negated_view_is_refused():
    with pytest.raises(wavesim.LaunchError, match="resolve_neg"):
        copy[(1,)](torch.zeros(1), torch.tensor([1j]).conj().imag, 0, 1)
