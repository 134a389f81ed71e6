// Buffer descriptors as libraries make them: lanes past the end load 0 and store nothing.
#if defined(__GFX9__)
#define FLAGS 0x00020000
#elif defined(__GFX10__)
#define FLAGS 0x31014000
#else
#define FLAGS 0x31004000
#endif
using Pair = unsigned __attribute__((vector_size(8)));

extern "C" __global__ void descriptors(unsigned *out, unsigned *in, int count) {
    int i = threadIdx.x, row = i % 3;  // a descriptor for each lane takes a loop over them
    auto from = __builtin_amdgcn_make_buffer_rsrc(in + row * count, 0, 4 * count, FLAGS);
    auto to = __builtin_amdgcn_make_buffer_rsrc(out, 0, 4 * 60, FLAGS);
    Pair pair = __builtin_amdgcn_raw_buffer_load_b64(from, 4 * i, 0, 0);
#ifdef __gfx1250__  // what a load that crosses the end keeps there is a guess
    if (i == count - 1) pair[0] = __builtin_amdgcn_raw_buffer_load_b32(from, 4 * i, 0, 0);
#endif
    unsigned char byte = __builtin_amdgcn_raw_buffer_load_b8(from, i - 5, 0, 0);
    __builtin_amdgcn_raw_buffer_store_b32(pair[0] - pair[1] + byte, to, 4 * i, 0, 0);
}
