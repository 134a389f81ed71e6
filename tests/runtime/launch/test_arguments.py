"""Each argument arrives as the kernel expects it, or the launch is refused with nothing changed."""

import pickle
import struct
import threading

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import build

SOURCE = """
typedef int Opaque;
typedef struct { global int *cell; int value; } Link;
global int launches;
constant int table[4] = {1, 2, 3, 4};

kernel void fill(global int *out, int value) { out[__builtin_amdgcn_workitem_id_x()] = value; }
kernel void reals(global uint *out, float value) { *out = as_uint(value); }
kernel void opaque(global int *out, Opaque value) { *out = value; }
kernel void vector(global int4 *out, int3 value) { *out = (int4)(value, 9); }
kernel void quad(global float4 *out, float4 value) { *out = value; }
kernel void follow(Link link) { *link.cell = link.value; }
kernel void addresses(global ulong *out, global char *a, global char *b) {
    out[0] = (ulong)a, out[1] = (ulong)b;
}
kernel void locals(global uint *out, local char *small, local long *wide) {
    volatile local int fixed[5];
    fixed[out[0]] = 1;
    out[0] = (uint)small, out[1] = (uint)wide;
    out[2] = ((constant uint *)__builtin_amdgcn_dispatch_ptr())[7];
}
kernel void count(global int *out) { *out = ++launches + ((volatile constant int *)table)[2]; }
kernel void scribble(void) { *(volatile global int *)(ulong)table = 0; }
kernel __attribute__((reqd_work_group_size(4, 2, 1))) void shaped(void) {}
kernel void picture(read_only image2d_t image) {}
kernel void forever(volatile global int *flag) { while (!*flag) __builtin_amdgcn_s_barrier(); }
"""


@pytest.fixture
def module():
    return wavesim.load(build(SOURCE))


def ints(count=4):
    return np.zeros(count, np.int32)


@pytest.mark.parametrize(
    "value", [-7, np.int32(-7), np.uint32(2**32 - 7), np.void(b"\xf9\xff\xff\xff")]
)
def test_a_scalar_of_the_right_size_goes_by_value(module, value):
    out = ints()
    run = module["fill"].launch(1, 3, [out, value])
    assert out.tolist() == [-7, -7, -7, 0]
    assert 3 <= run.instructions < 20


@pytest.mark.parametrize(("value", "bits"), [(0.1, 0x3DCCCCCD), (2, 0x40000000), (-0.0, 1 << 31)])
def test_a_python_number_takes_the_type_that_the_metadata_names(module, value, bits):
    out = np.zeros(1, np.uint32)
    module["reals"].launch(1, 1, [out, value])
    assert out[0] == bits


@pytest.mark.parametrize("value", [(1, -2, 3), np.array([1, -2, 3])])
def test_a_vector_is_a_sequence_of_numbers(module, value):
    out = ints()
    module["vector"].launch(1, 1, [out, value])
    assert out.tolist() == [1, -2, 3, 9]


def test_a_mapped_address_works_inside_a_struct_and_as_a_pointer(module):
    cell = ints(1)
    address = module.map(cell)
    module["follow"].launch(1, 1, [np.void(struct.pack("<Qi4x", address, 5))])
    assert cell[0] == 5
    module["fill"].launch(1, 1, [address, 6])
    assert cell[0] == 6


def test_none_is_null_and_overlapping_arrays_keep_their_distance(module):
    out, data = np.zeros(2, np.uint64), np.zeros(64, np.uint8)
    module["addresses"].launch(1, 1, [out, None, data[:0]])
    assert out[0] == 0 != out[1]
    module["addresses"].launch(1, 1, [out, data[:40], data[24:]])
    assert out[1] - out[0] == 24


def test_local_memory_follows_the_static_part_aligned(module):
    out = np.zeros(3, np.uint32)
    module["locals"].launch(1, 1, [out, wavesim.Local(7), wavesim.Local(16)])
    small, wide, total = out.tolist()
    assert 20 <= small <= 32
    assert (wide, total) == (-(-(small + 7) // 8) * 8, wide + 16)


def test_globals_last_across_launches_and_belong_to_one_module(module):
    out = ints(1)
    module["count"].launch(1, 1, [out])
    module.globals["launches"].view(np.int32)[0] += 10
    module.globals["table"].view(np.int32)[2] = 100
    module["count"].launch(1, 1, [out])
    assert (out[0], module.globals["launches"].view(np.int32)[0]) == (112, 12)
    assert not wavesim.load(build(SOURCE)).globals["launches"].any()


def test_kernels_cannot_write_constants_or_read_only_arrays(module):
    with pytest.raises(wavesim.MemoryFault, match="rodata"):
        module["scribble"].launch(1, 1)
    frozen = ints()
    frozen.flags.writeable = False
    with pytest.raises(wavesim.MemoryFault, match="read-only"):
        module["fill"].launch(1, 1, [frozen, 1])
    assert not frozen.any()


def test_a_buffer_is_unmapped_after_its_launch(module):
    out, old = np.zeros(2, np.uint64), ints()
    module["addresses"].launch(1, 1, [out, ints(), old])
    with pytest.raises(wavesim.MemoryFault):
        module["fill"].launch(1, 1, [out[1], 1])
    assert not old.any()


OUT = object()


@pytest.mark.parametrize(
    ("kernel", "args", "cause"),
    [
        ("fill", [OUT], r"takes 2 arguments, not 1\n.*fill\(int\*, int\)"),
        ("fill", [OUT, 1, 2], "takes 2 arguments, not 3"),
        ("fill", np.zeros(2), "must be a list"),
        ("fill", [OUT, np.int64(1)], r"argument 1 .* has 8 bytes, not 4\n.*np.int32"),
        ("fill", [OUT, np.float32(1)], "would misread np.float32"),
        ("fill", [OUT, 1.0], "float is no value of type int32"),
        ("fill", [OUT, 2**31], "outside the range of int32"),
        ("fill", [OUT, ints()], "passed by value"),
        ("fill", [OUT, None], "passed by value"),
        ("fill", [OUT, np.str_("a")], "cannot read np.str_"),
        ("fill", [OUT, np.zeros(1, [("a", ">i4")])[0]], "big-endian"),
        ("fill", [[0, 0], 1], "list is not a buffer"),
        ("fill", [1000, 1], "int is not a buffer"),
        ("fill", [np.arange(4), 1], "holds int64, and the kernel reads int32"),
        ("quad", [np.arange(4), (0, 0, 0, 0)], "holds int64, and the kernel reads float32"),
        ("quad", [None, np.zeros((4, 1), np.float32)], "needs 4 numbers"),
        ("fill", [ints(8)[::2], 1], "not C-contiguous"),
        ("fill", [ints().astype(">i4"), 1], "big-endian"),
        ("fill", [np.zeros(2, object), 1], "Python objects"),
        ("reals", [OUT, 1e39], "outside the range of float32"),
        ("reals", [OUT, np.float64(1)], "np.float32"),
        ("opaque", [OUT, 1], r"does not name its type.*\n.*NumPy scalar"),
        ("vector", [OUT, (1, 2)], "needs 3 numbers"),
        ("follow", [np.void(bytes(12))], "12 bytes, not 16"),
        ("locals", [OUT, None, None], "wavesim.Local"),
        ("locals", [OUT, wavesim.Local(1 << 40), wavesim.Local(8)], "bytes of LDS"),
        ("picture", [OUT], "kind 'image'"),
    ],
)
def test_a_wrong_argument_is_refused_with_its_cause(module, kernel, args, cause):
    out = ints()
    if isinstance(args, list):
        args = [out if arg is OUT else arg for arg in args]
    with pytest.raises(wavesim.LaunchError, match=cause):
        module[kernel].launch(1, 1, args)
    assert not out.any()


@pytest.mark.parametrize(
    ("grid", "block", "options", "cause"),
    [
        (0, 1, {}, "grid must be an integer of at least 1, not 0"),
        (2.0, 1, {}, "grid must be an integer"),
        (True, 1, {}, "grid must be an integer"),
        ((1, 1, 1, 1), 1, {}, "one to three sizes"),
        (1, (), {}, "one to three sizes"),
        (1, (1, -1), {}, "block must be an integer"),
        (1, (16, 17), {}, "272 work-items, and fill allows 256"),
        ((1, 2**31), (1, 2), {}, "along y"),
        ((2**24, 2**31, 2**31), 1, {}, "over the limit"),
        (1, 1, {"shared_memory": 65537}, "65,537 bytes of LDS"),
        (1, 1, {"shared_memory": -1}, "shared_memory must be"),
        (1, 1, {"stack_size": 1 << 30}, "scratch"),
        (1, 1, {"max_steps": 0}, "max_steps must be"),
        (1, 1, {"progress": "yes"}, "progress must be"),
    ],
)
def test_an_impossible_launch_is_refused_with_its_cause(module, grid, block, options, cause):
    out = ints()
    with pytest.raises(wavesim.LaunchError, match=cause):
        module["fill"].launch(grid, block, [out, 1], **options)
    assert not out.any()


def test_the_largest_sizes_are_accepted(module):
    out = ints(256)
    module["fill"].launch(np.array([2]), [np.int64(256)], (out, 1), shared_memory=65536)
    assert out.all()


def test_a_required_block_is_the_only_one_allowed(module):
    module["shaped"].launch(1, (4, 2))
    with pytest.raises(wavesim.LaunchError, match=r"needs a block of \(4, 2, 1\)"):
        module["shaped"].launch(1, 8)


@pytest.mark.parametrize("size", [-1, 1.5, True])
def test_local_takes_only_a_size(size):
    with pytest.raises(wavesim.UsageError, match="number of bytes"):
        wavesim.Local(size)


def test_an_endless_loop_stops_at_max_steps_and_leaves_the_module_usable(module):
    with pytest.raises(wavesim.StepLimitExceeded):
        module["forever"].launch(2, 64, [ints()], max_steps=500)
    assert module["forever"].launch(2, 64, [ints() + 1], max_steps=500).instructions > 0


def test_progress_counts_up_to_all_workgroups(module):
    seen = []
    module["fill"].launch((50, 40), 1, [ints(), 1], progress=lambda *pair: seen.append(pair))
    assert seen == sorted(seen)
    assert seen[-1] == (2000, 2000)


def test_launches_from_several_threads_do_not_mix(module):
    wrong = []

    def work(number):
        for turn in range(100):
            out = ints(64)
            module["fill"].launch(1, 64, [out, 1000 * number + turn])
            wrong.extend(out[out != 1000 * number + turn])
        done.append(number)

    done = []
    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(done), wrong) == (4, [])


def test_a_kernel_tells_the_block_that_it_was_compiled_for(module):
    assert (module["shaped"].block, module["count"].block) == ((4, 2, 1), None)


@pytest.mark.parametrize("form", [np.asarray, list])
def test_the_nans_of_a_vector_keep_their_bits(module, form):
    bits, out = [0x7F800001, 0xFFC12345, 0x80000000, 1], np.zeros(4, np.uint32)
    module["quad"].launch(1, 1, [out, form(np.array(bits, np.uint32).view(np.float32))])
    assert out.tolist() == bits


def test_pickling_a_kernel_says_what_to_do_instead(module):
    with pytest.raises(wavesim.UsageError, match="load it again"):
        pickle.dumps(module["fill"])
