// Narrow arguments, which CDNA can preload into SGPRs, and a struct that is indexed and changed.
struct Table {
    char tag;
    short steps[301];
    double scale;
};

__device__ __noinline__ int sum_down(const Table &table, int at) {
    return at < 0 ? table.tag : table.steps[at] - 2 * sum_down(table, at - 50);
}

extern "C" __global__ void arguments(double *out, signed char a, unsigned short b, bool c, half d,
                                     long long e, float f, Table table) {
    int i = threadIdx.x;
    table.steps[i] += a;
    out[i] = sum_down(table, 4 * i) * table.scale + b + c + (double)d + (e >> 33) + f;
}
