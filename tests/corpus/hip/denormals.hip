// Built to flush float denormals, which makes division switch MODE and back.
extern "C" __global__ void denormals(float *out, double *wide, const float *x, const float *y) {
    int i = threadIdx.x;
    out[i] = x[i] / y[i];
    out[i + blockDim.x] = x[i] * y[i];
    wide[i] = wide[i] / 3;
}
