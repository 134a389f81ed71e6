// The extensions cl_amd_media_ops and cl_amd_media_ops2. Most are one instruction.
#pragma clang system_header

// name(x, y, z) on T, U and V, giving T, and on all their vectors.
#define __WS_MAP_MIXED(n, T, U, V, name) \
    __WS_FUNCTION T##n name(T##n x, U##n y, V##n z) __WS_EACH(T##n, n, name(x[i], y[i], z[i]))
#define __WS_MEDIA(T, U, V, name, value)                  \
    __WS_FUNCTION T name(T x, U y, V z) { return value; } \
    __WS_WIDTHS(__WS_MAP_MIXED, T, U, V, name)

__WS_TERNARY(uint, amd_bitalign, __builtin_amdgcn_alignbit(x, y, z))
__WS_TERNARY(uint, amd_bytealign, __builtin_amdgcn_alignbyte(x, y, z))
__WS_TERNARY(uint, amd_lerp, __builtin_amdgcn_lerp(x, y, z))
__WS_TERNARY(uint, amd_sad, __builtin_amdgcn_sad_u8(x, y, z))
__WS_TERNARY(uint, amd_sadhi, __builtin_amdgcn_sad_hi_u8(x, y, z))
__WS_TERNARY(uint, amd_sadw, __builtin_amdgcn_sad_u16(x, y, z))
__WS_TERNARY(uint, amd_sadd, abs_diff(x, y) + z)
__WS_TERNARY(uint, amd_msad, __builtin_amdgcn_msad_u8(x, y, z))
__WS_MEDIA(ulong, uint, ulong, amd_qsad, __builtin_amdgcn_qsad_pk_u16_u8(x, y, z))
__WS_MEDIA(ulong, uint, ulong, amd_mqsad, __builtin_amdgcn_mqsad_pk_u16_u8(x, y, z))
__WS_TERNARY(uint, amd_bfe, __builtin_amdgcn_ubfe(x, y, z))
__WS_MEDIA(int, uint, uint, amd_bfe, __builtin_amdgcn_sbfe(x, y, z))
__WS_BINARY(uint, amd_bfm, ((1u << x) - 1) << y)

__WS_FUNCTION uint amd_sad4(uint4 x, uint4 y, uint sum) {
    return __builtin_reduce_add(amd_sad(x, y, (uint4)0)) + sum;
}
__WS_FUNCTION uint amd_pack(float4 x) {
    uint bytes = 0;
    _Pragma("unroll") for (int i = 0; i < 4; i++)
        bytes = __builtin_amdgcn_cvt_pk_u8_f32(x[i], i, bytes);
    return bytes;
}
#define __WS_UNPACK(byte) __WS_DEFINE1(float, uint, amd_unpack##byte, x >> 8 * byte & 255)
__WS_UNPACK(0) __WS_UNPACK(1) __WS_UNPACK(2) __WS_UNPACK(3)

#define __WS_OF_THREE(T, median)                 \
    __WS_TERNARY(T, amd_min3, min(min(x, y), z)) \
    __WS_TERNARY(T, amd_max3, max(max(x, y), z)) \
    __WS_TERNARY(T, amd_median3, median)
__WS_OF_THREE(int, clamp(z, min(x, y), max(x, y)))
__WS_OF_THREE(uint, clamp(z, min(x, y), max(x, y)))
__WS_OF_THREE(float, __builtin_amdgcn_fmed3f(x, y, z))
