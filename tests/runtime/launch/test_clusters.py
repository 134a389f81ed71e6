"""Clusters of workgroups: their ids, their sizes, and that each is resident as a whole."""

from functools import cache

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import tool
from tests.observers.checks.kernels import kernel
from wavesim.cli import main
from wavesim.debug import Debugger
from wavesim.runtime import dispatch

SOURCE = """
#define AXES(name) name##_x(), name##_y(), name##_z()
__device__ void write_ids(unsigned *out) {
    unsigned ids[] = {
        AXES(__builtin_amdgcn_workgroup_id), AXES(__builtin_amdgcn_cluster_id),
        AXES(__builtin_amdgcn_cluster_workgroup_id), __builtin_amdgcn_cluster_workgroup_flat_id(),
        AXES(__builtin_amdgcn_cluster_workgroup_max_id),
        __builtin_amdgcn_cluster_workgroup_max_flat_id()};
    out += 14 * ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x);
    if (threadIdx.x == 0) for (int i = 0; i < 14; i++) out[i] = ids[i];
}
__global__ void any(unsigned *out) { write_ids(out); }
__global__ __cluster_dims__(2, 3) void fixed(unsigned *out) { write_ids(out); }
__global__ void plain(unsigned *out) { if (threadIdx.x == 0) out[blockIdx.x] = blockIdx.x; }

__device__ void sync_cluster() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "cluster");
    __builtin_amdgcn_s_cluster_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "cluster");
}
// Each workgroup adds the next one's row to its own, twice.
__global__ void rotate(unsigned *data) {
    unsigned own = __builtin_amdgcn_cluster_workgroup_flat_id();
    unsigned size = __builtin_amdgcn_cluster_workgroup_max_flat_id() + 1;
    unsigned *rows = data + (blockIdx.x - own) * blockDim.x + threadIdx.x;
    for (int round = 0; round < 2; round++) {
        unsigned next = rows[(own + 1) % size * blockDim.x];
        sync_cluster();
        rows[own * blockDim.x] += next;
        sync_cluster();
    }
}

// The first wave makes values, and the second takes them. The others have nothing to wait for.
__global__ void hand_over(unsigned *data) {
    __shared__ __amdgpu_named_workgroup_barrier_t full, empty;
    __shared__ unsigned slot[32];
    unsigned wave = __builtin_amdgcn_readfirstlane(threadIdx.x / 32), lane = threadIdx.x % 32;
    if (wave == 0) {
        __builtin_amdgcn_s_barrier_init(&full, 2);
        __builtin_amdgcn_s_barrier_init(&empty, 2);
    }
    if (wave < 2) __builtin_amdgcn_s_barrier_join(wave ? &full : &empty);
    __syncthreads();
    data += blockIdx.x * 128 + lane;
    for (int i = 0; i < 4 && wave < 2; i++) {
        if (wave == 0) slot[lane] = data[i * 32] + i;
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
        __builtin_amdgcn_s_barrier_signal_var(&full, 0);
        if (wave == 1) {
            __builtin_amdgcn_s_barrier_wait(1);
            __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
            data[i * 32] = slot[31 - lane];
            __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
        }
        __builtin_amdgcn_s_barrier_signal_var(&empty, 0);
        if (wave == 0) __builtin_amdgcn_s_barrier_wait(1);
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
    }
}"""


@cache
def module():
    return wavesim.compile(SOURCE, language="hip", arch="gfx1250", compiler=tool("clang-22"))


def expected_ids(grid, cluster):
    rows = []
    for z, y, x in np.ndindex(grid[::-1]):
        outer, inner = np.divmod((x, y, z), cluster)
        flat = inner[0] + cluster[0] * (inner[1] + cluster[1] * inner[2])
        rows.append([x, y, z, *outer, *inner, flat, *np.subtract(cluster, 1), np.prod(cluster) - 1])
    return rows


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(dispatch, "BATCH_LANES", 5 * 64)


@pytest.mark.parametrize("cluster", [(1, 1, 1), (4, 1, 1), (1, 3, 1), (2, 3, 2), (16, 1, 1)])
def test_each_workgroup_knows_its_place(cluster, small_batches):
    grid, out = (16, 6, 2), np.zeros((192, 14), np.uint32)
    module()["any"].launch(grid, 40, [out], cluster=cluster)
    assert out.tolist() == expected_ids(grid, cluster)


def test_a_kernel_that_fixes_its_cluster_gets_that_one():
    fixed, out = module()["fixed"], np.zeros((24, 14), np.uint32)
    assert (fixed.cluster, module()["any"].cluster) == ((2, 3, 1), None)
    fixed.launch((4, 6), 32, [out], check="all")
    assert out.tolist() == expected_ids((4, 6, 1), (2, 3, 1))
    with pytest.raises(wavesim.LaunchError, match=r"needs a cluster of \(2, 3, 1\), not \(2, 1, 1"):
        fixed.launch((4, 6), 32, [out], cluster=2)


@pytest.mark.parametrize("cluster", [None, 2])
def test_a_kernel_that_ignores_clusters_runs_with_or_without(cluster):
    out = np.zeros(6, np.uint32)
    module()["plain"].launch(6, 32, [out], cluster=cluster, check="all")
    assert out.tolist() == list(range(6))


@pytest.mark.parametrize("check", [None, "all"])
@pytest.mark.parametrize(("size", "block"), [(3, 96), (8, 32), (16, 64)])
def test_workgroups_meet_at_their_clusters_barrier(size, block, check, small_batches):
    data = np.random.default_rng(0).integers(2**32, size=(3, size, block), dtype=np.uint32)
    expected = data + 2 * np.roll(data, -1, axis=1) + np.roll(data, -2, axis=1)
    module()["rotate"].launch(3 * size, block, [data], cluster=size, check=check)
    assert (data == expected).all()


@pytest.mark.parametrize("check", [None, "all"])
def test_compiled_waves_hand_values_over_at_named_barriers(check):
    data = np.arange(3 * 128, dtype=np.uint32).reshape(3, 4, 32)
    expected = data[..., ::-1] + np.arange(4)[:, None]
    module()["hand_over"].launch(3, 128, [data], check=check)
    assert (data == expected).all()


@pytest.mark.parametrize(
    ("arch", "cluster", "message"),
    [
        ("gfx1250", 4, r"grid \(6, 6, 1\) is not a whole number of clusters of \(4, 1, 1\)"),
        ("gfx1250", (1, 1, 2), "not a whole number"),
        ("gfx1250", (6, 3), "has 18 workgroups, and gfx1250 allows 16"),
        ("gfx1250", 0, "cluster must be"),
        ("gfx1250", 2.0, "cluster must be"),
        ("gfx1250", (), "one to three sizes"),
        ("gfx1201", 2, "gfx1201 has no clusters"),
    ],
)
def test_a_bad_cluster_is_refused(arch, cluster, message):
    with pytest.raises(wavesim.WavesimError, match=message):
        kernel("", arch).launch((6, 6), 32, [None], cluster=cluster)


def test_waves_keep_their_numbers_in_the_grid(small_batches):
    loaded = kernel("s_mov_b32 s8, ttmp6; s_mov_b32 s9, ttmp9", "gfx1250")
    run = loaded.launch((4, 4), 64, [None], cluster=(2, 2), trace=[5, ((1, 3, 0), 0)])
    stop = Debugger(loaded, (4, 4), 64, [None], cluster=(2, 2), wave=15).resume()
    states = [*(trace.state() for trace in run.traces), stop.state]
    assert [(state.sgpr[8] & 0xFF, state.sgpr[9]) for state in states] == [(0, 1), (17, 0), (17, 1)]


def test_an_error_names_the_workgroup_by_its_place_in_the_grid():
    body = "s_and_b32 s8, ttmp6, 0xff; s_add_co_u32 s8, s8, ttmp9; s_cmp_eq_u32 s8, 0x12; "
    with pytest.raises(wavesim.Trap) as caught:
        kernel(body + "s_cbranch_scc0 1; s_trap 2", "gfx1250").launch(
            (4, 2), 1, [None], cluster=(2, 2)
        )
    assert caught.value.workgroup == (3, 1, 0)


def test_the_command_takes_a_cluster(tmp_path):
    (source := tmp_path / "ids.hip").write_text(SOURCE)
    tool("clang-22")
    arguments = ["zeros:u32:4x14", "--grid", "4", "--block", "1", "--cluster", "2"]
    output = tmp_path / "out.npy"
    main(
        [
            "run",
            str(source),
            "--arch",
            "gfx1250",
            "--kernel",
            "any",
            *arguments,
            "-o",
            f"0={output}",
        ]
    )
    assert np.load(output).tolist() == expected_ids((4, 1, 1), (2, 1, 1))
