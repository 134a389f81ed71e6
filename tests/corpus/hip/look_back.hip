// A prefix sum in one pass. Each tile publishes its total, then its prefix, and looks back for one.
using Word = unsigned long long;
enum : Word { TOTAL = 1ull << 32, PREFIX = 2ull << 32 };

extern "C" __global__ void look_back(unsigned *data, Word *status, unsigned *tickets) {
    __shared__ unsigned tile, before, totals[32];
    if (threadIdx.x == 0) tile = atomicAdd(tickets, 1u);
    __syncthreads();
    unsigned at = tile * blockDim.x + threadIdx.x, sum = data[at], lane = __lane_id();
    for (int by = 1; by < warpSize; by *= 2) {
        unsigned other = __shfl_up(sum, by);
        if (lane >= by) sum += other;
    }
    if (lane == warpSize - 1) totals[threadIdx.x / warpSize] = sum;
    __syncthreads();
    for (unsigned wave = 0; wave < threadIdx.x / warpSize; wave++) sum += totals[wave];
    if (threadIdx.x == blockDim.x - 1) {
        unsigned earlier = 0;
        __scoped_atomic_store_n(status + tile, TOTAL | sum, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
        for (int other = tile - 1; other >= 0;) {
            Word seen = __scoped_atomic_load_n(status + other, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
            earlier += (unsigned)seen;
            other = seen & PREFIX ? -1 : other - (seen != 0);
        }
        atomicExch(status + tile, PREFIX | earlier + sum);
        before = earlier;
    }
    __syncthreads();
    data[at] = before + sum;
}
