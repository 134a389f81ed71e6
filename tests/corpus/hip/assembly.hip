// Inline assembly with scalar, vector, tied and mask operands, under a partial EXEC.
extern "C" __global__ void assembly(unsigned *data, unsigned seed) {
    unsigned value = data[threadIdx.x], mixed;
    if (value % 3 == 0) return;
    asm("s_brev_b32 %0, %1\n s_lshr_b32 %0, %0, 3" : "=s"(mixed) : "s"(seed) : "scc");
    asm("v_mad_u32_u24 %0, %0, 5, %1" : "+v"(value) : "s"(mixed));
    auto odd = __ballot(value & 1);
#if __WAVESIM_WAVE_SIZE == 32
    asm("v_cndmask_b32 %0, %0, 7, %1" : "+v"(value) : "s"((unsigned)odd));
#else
    asm("v_cndmask_b32 %0, %0, 7, %1" : "+v"(value) : "s"(odd));
#endif
#ifdef __GFX9__
    unsigned kept;
    asm("v_accvgpr_write_b32 %0, %1" : "=a"(kept) : "v"(value));
    value = kept;
#endif
    data[threadIdx.x] = value;
}
