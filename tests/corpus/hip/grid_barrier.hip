// Every block waits for all the others, twice a round, polling as older code does.
__device__ void wait_for_grid(volatile unsigned *arrived, unsigned round) {
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd((unsigned *)arrived, 1u);
        while (*arrived < round * gridDim.x) {}
        __threadfence();
    }
    __syncthreads();
}

extern "C" __global__ void grid_barrier(unsigned *data, unsigned *arrived) {
    unsigned at = blockIdx.x * blockDim.x + threadIdx.x, count = gridDim.x * blockDim.x;
    for (unsigned round = 0; round < 2; round++) {
        unsigned far = data[count - 1 - at];
        wait_for_grid(arrived, 2 * round + 1);
        data[at] += 3 * far + round;
        wait_for_grid(arrived, 2 * round + 2);
    }
}
