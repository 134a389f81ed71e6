// With small multiples of a quarter every result is exact, whatever is fused or folded into
// output modifiers. Built with -ffast-math, and with neither IEEE mode nor denormals.
template <class Real> __device__ void shapes(double *&out, Real a, Real b, Real c) {
    Real results[] = {
        (a + b) * 2,         (a * b) * 4,      (a - c) * (Real)0.5,
        a * b - c,           -abs(a) * b + 3, min(max(a * c, (Real)0), (Real)1),
        max(max(a, b), -c),  (Real)floor(a * 2) * 2, a > b ? abs(c) : -c,
        (Real)((float)(half)a * b + (half)c),
    };
    for (Real result : results) *out = result, out += blockDim.x;
}

extern "C" __global__ void fast_math(double *out, const float *in) {
    int i = threadIdx.x, n = blockDim.x;
    out += i;
    shapes<half>(out, in[i], in[n + i], in[2 * n + i]);
    shapes<float>(out, in[3 * n + i], in[4 * n + i], in[5 * n + i]);
    shapes<double>(out, in[6 * n + i], in[7 * n + i], in[8 * n + i]);
}
