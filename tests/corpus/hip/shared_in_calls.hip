// Functions that two kernels call find their LDS, static and dynamic, through a table.
extern __shared__ double tail[];

template <int length> __device__ __noinline__ int turned(int value) {
    __shared__ int cells[length];
    cells[threadIdx.x] = value;
    __syncthreads();
    return cells[(threadIdx.x + length) % blockDim.x];
}

__device__ __noinline__ int mirrored(int value) {
    tail[threadIdx.x] = value;
    __syncthreads();
    return tail[blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void other(int *data) {
    data[threadIdx.x] = mirrored(turned<81>(turned<75>(1)));
}

extern "C" __global__ void shared_in_calls(int *data) {
    __shared__ char own[71];
    int *cell = data + blockIdx.x * blockDim.x + threadIdx.x;
    own[threadIdx.x] = *cell;
    int (*volatile last)(int) = mirrored;
    *cell = last(turned<75>(turned<81>(*cell))) + own[threadIdx.x ^ 1];
}
