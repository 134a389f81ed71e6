"""Arrays of other libraries, and arguments as one block of bytes."""

import gc
import struct
import weakref
from functools import cache
from importlib import import_module

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import build, need_module

SOURCE = """
#define ID __builtin_amdgcn_workitem_id_x()
kernel void copy(global uchar *to, global uchar *from) { to[ID] = from[ID]; }
kernel void fill(global float *out, float value) { out[ID] = value; }
kernel void width(global uint *out, uint n) { *out = __builtin_amdgcn_workgroup_size_x() + n; }
"""
BARE = """
k:  s_load_b128 s[0:3], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v1, s2
    global_store_b32 v0, v1, s[0:1]
    s_endpgm
.rodata
.amdhsa_kernel k
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size {}
    .amdhsa_next_free_vgpr 2
    .amdhsa_next_free_sgpr 4
.end_amdhsa_kernel
"""


@cache
def module():
    return wavesim.load(build(SOURCE))


class DLPack:
    def __init__(self, array, device=1):
        self.array, self.number = array, device

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.number, 0


class OldDLPack(DLPack):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class Interface:
    def __init__(self, array):
        self.array, self.__array_interface__ = array, array.__array_interface__


@pytest.fixture
def torch():
    need_module("torch")
    return import_module("torch")


@pytest.mark.parametrize("kind", [DLPack, OldDLPack, Interface])
def test_another_librarys_array_is_used_in_place_and_checked(kind):
    out = np.zeros(6, np.float32)
    module()["fill"].launch(1, 3, [kind(out[2:5]), 7])
    assert out.tolist() == [0, 0, 7, 7, 7, 0]
    with pytest.raises(wavesim.MemoryFault, match="past the end"):
        module()["fill"].launch(1, 4, [kind(out[2:5]), 7])
    with pytest.raises(wavesim.LaunchError, match="holds float64"):
        module()["fill"].launch(1, 1, [kind(np.zeros(2)), 7])
    with pytest.raises(wavesim.LaunchError, match="not C-contiguous"):
        module()["fill"].launch(1, 1, [kind(out[::2]), 7])


@pytest.mark.parametrize("kind", [DLPack, Interface])
def test_a_read_only_array_stays_so(kind):
    if kind is DLPack and np.lib.NumpyVersion(np.__version__) < "2.1.0":
        pytest.skip("this NumPy exports no read-only array")
    fixed, out = np.frombuffer(b"ab", np.uint8), np.zeros(2, np.uint8)
    module()["copy"].launch(1, 2, [out, kind(fixed)])
    assert out.tobytes() == b"ab"
    with pytest.raises(wavesim.MemoryFault, match="read-only"):
        module()["copy"].launch(1, 2, [kind(fixed), out])


@pytest.mark.thorough
@pytest.mark.parametrize("kind", [DLPack, Interface])
def test_a_mapped_array_lives_as_long_as_its_module(kind):
    own, array = wavesim.load(build(SOURCE)), np.zeros(1, np.float32)
    address, alive = own.map(kind(array)), weakref.ref(array)
    del array
    own["fill"].launch(1, 1, [address, 5])
    assert alive()[0] == 5
    del own
    gc.collect()
    assert alive() is None


def test_an_array_on_a_gpu_is_refused():
    with pytest.raises(wavesim.LaunchError, match=r"argument 0 of fill.*not the CPU"):
        module()["fill"].launch(1, 1, [DLPack(np.zeros(1, np.float32), device=10), 7])


@pytest.mark.clients
@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2fnuz", "int64", "bool"])
def test_a_torch_tensor_of_any_type_passes(torch, name):
    source = torch.tensor([0, 1.5, -2, 3]).to(getattr(torch, name))
    out = torch.zeros_like(source)
    arguments = [out[1:], source[1:]] if source.is_floating_point() else None
    arguments = arguments or [out[1:].view(torch.uint8), source[1:].view(torch.uint8)]
    module()["copy"].launch(1, 3 * source.element_size(), arguments)
    assert out.float().tolist() == source.float().tolist()


@pytest.mark.clients
def test_a_torch_tensor_is_checked_as_an_array_is(torch):
    weights = torch.zeros(2, requires_grad=True)
    module()["fill"].launch(1, 2, [weights, 3])
    assert weights.tolist() == [3, 3]
    for tensor, text in [
        (torch.zeros(4, dtype=torch.bfloat16), "holds bfloat16"),
        (torch.zeros(4, device="meta"), "on meta, not the CPU"),
        (torch.zeros(2, 2).T, "not C-contiguous"),
        (torch.zeros(4).to_sparse(), "shares no memory"),
        (torch.tensor([1j]).conj().imag, "negated view"),
    ]:
        with pytest.raises(wavesim.LaunchError, match=text):
            module()["fill"].launch(1, 1, [tensor, 3])


@pytest.mark.clients
def test_a_mapped_tensor_keeps_its_memory(torch):
    own, passed, mapped, replaced = wavesim.load(build(SOURCE)), *(torch.zeros(1) for _ in "abc")
    own["fill"].launch(1, 1, [passed, 1])
    assert passed.resize_(1000)[0] == 1
    own.map(mapped)
    with pytest.raises(RuntimeError, match="not resizable"):
        mapped.resize_(1000)
    address, old = own.map(replaced), weakref.ref(replaced.untyped_storage())
    replaced.set_(torch.zeros(1))
    own["fill"].launch(1, 1, [address, 1])
    assert old().tolist() == list(struct.pack("<f", 1))


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
@pytest.mark.parametrize("layout", ["<QI", "<QI4x"])
def test_a_block_of_bytes_leaves_the_hidden_arguments_to_the_launch(kind, layout):
    out = np.zeros(1, np.uint32)
    module()["width"].launch(1, 5, kind(struct.pack(layout, module().map(out), 100)))
    assert out[0] == 105


@pytest.mark.parametrize("size", [0, 8, 11, 17, 32])
def test_a_block_of_the_wrong_size_is_refused(size):
    with pytest.raises(wavesim.LaunchError, match=f"takes 12 bytes of arguments, not {size}"):
        module()["fill"].launch(1, 1, bytes(size))


def test_data_after_the_last_argument_is_refused():
    with pytest.raises(wavesim.LaunchError, match="takes 12 bytes of arguments, not 16"):
        module()["fill"].launch(1, 1, struct.pack("<Qd", 0, 1.0))


@pytest.mark.parametrize("declared", [0, 12, 16])
def test_a_kernel_without_metadata_takes_a_block(declared):
    own, out = wavesim.load(BARE.format(declared)), np.zeros(1, np.uint32)
    own["k"].launch(1, 1, struct.pack("<QI", own.map(out), 9))
    assert out[0] == 9


def test_each_of_many_mapped_arrays_is_found():
    own, arrays = wavesim.load(build(SOURCE)), [np.zeros(1, np.float32) for _ in range(1100)]
    addresses = [own.map(array) for array in arrays]
    for number in (0, 500, 1099):
        own["fill"].launch(1, 1, [addresses[number], number + 1])
    assert {n: a[0] for n, a in enumerate(arrays) if a[0]} == {0: 1, 500: 501, 1099: 1100}
    assert own.map(arrays[500]) == addresses[500]
