// OpenCL C's types and built-in functions, without a device library.
#pragma once
#pragma clang system_header
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : enable  // OpenCL 1.1 has no static
#include "wavesim_core.h"

#define __WS_FUNCTION __WS_INLINE __attribute__((overloadable))

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __INTPTR_TYPE__ intptr_t;
typedef __UINTPTR_TYPE__ uintptr_t;

// A runtime defines the device's version, and clang's own header the features of OpenCL C 2.0.
#ifndef __OPENCL_VERSION__
#if __OPENCL_C_VERSION__ >= 300
#define __OPENCL_VERSION__ 300
#else
#define __OPENCL_VERSION__ 200
#endif
#endif
#if __OPENCL_C_VERSION__ >= 200
#define __opencl_c_atomic_order_acq_rel 1
#define __opencl_c_atomic_order_seq_cst 1
#define __opencl_c_atomic_scope_all_devices 1
#define __opencl_c_atomic_scope_device 1
#define __opencl_c_work_group_collective_functions 1
#endif
#if __OPENCL_C_VERSION__ == 200
#define __opencl_c_generic_address_space 1
#define __opencl_c_program_scope_global_variables 1
#elif __OPENCL_C_VERSION__ >= 300
#define __opencl_c_subgroups 1
#endif

#define cl_khr_subgroup_ballot 1
#define cl_khr_subgroup_shuffle 1
#define cl_khr_subgroup_shuffle_relative 1

// clang promises these, but we have none of their functions.
#undef cl_khr_3d_image_writes
#undef cl_khr_depth_images
#undef cl_khr_mipmap_image
#undef cl_khr_mipmap_image_writes
#undef __opencl_c_3d_image_writes
#undef __opencl_c_device_enqueue
#undef __opencl_c_images
#undef __opencl_c_pipes
#undef __opencl_c_read_write_images

#define __kernel_exec(items, type) \
    __kernel __attribute__((work_group_size_hint(items, 1, 1), vec_type_hint(type)))
#define kernel_exec __kernel_exec
#define FP_ILOGBNAN INT_MAX
#define DBL_RADIX 2
#define NULL ((void *)0)
#define MAXFLOAT FLT_MAX
#define HALF_DIG 3
#define HALF_MANT_DIG 11
#define HALF_RADIX 2
#define HALF_MAX_10_EXP 4
#define HALF_MIN_10_EXP (-4)
#define HALF_MAX_EXP 16
#define HALF_MIN_EXP (-13)
#define HALF_MAX ((half)0x1.ffcp15f)
#define HALF_MIN ((half)0x1p-14f)
#define HALF_EPSILON ((half)0x1p-10f)

#include "wavesim_opencl_names.h"  // written for each build by headers.py

// X(width, ...) for every vector width, and X(type, ...) for every type of a class.
#define __WS_WIDTHS(X, ...) \
    X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(8, __VA_ARGS__) X(16, __VA_ARGS__)
#define __WS_REALS(X, ...) X(half, __VA_ARGS__) X(float, __VA_ARGS__) X(double, __VA_ARGS__)
#define __WS_INTEGERS(X, ...)                                                             \
    X(char, __VA_ARGS__) X(uchar, __VA_ARGS__) X(short, __VA_ARGS__) X(ushort, __VA_ARGS__) \
    X(int, __VA_ARGS__) X(uint, __VA_ARGS__) X(long, __VA_ARGS__) X(ulong, __VA_ARGS__)
#define __WS_TYPES(X, ...) __WS_INTEGERS(X, __VA_ARGS__) __WS_REALS(X, __VA_ARGS__)

#define __WS_VECTOR(n, T) typedef T T##n __attribute__((ext_vector_type(n)));
#define __WS_VECTORS(T, _) __WS_WIDTHS(__WS_VECTOR, T)
__WS_TYPES(__WS_VECTORS, )

// Pointer parameters need a version for each address space, unless the language has a generic one.
#ifdef __opencl_c_generic_address_space
#define __WS_SPACES(X, ...) X(__generic, __VA_ARGS__)
#else
#define __WS_SPACES(X, ...) \
    X(__global, __VA_ARGS__) X(__local, __VA_ARGS__) X(__private, __VA_ARGS__)
#endif

// The body of a function that gives a vector of type V, whose element i is `element`.
#define __WS_EACH(V, n, element)                                          \
    {                                                                     \
        V result;                                                         \
        _Pragma("unroll") for (int i = 0; i < n; i++) result[i] = element; \
        return result;                                                    \
    }

#include "wavesim_printf.h"
#include "wavesim_opencl_math.h"
#include "wavesim_opencl_data.h"
#include "wavesim_opencl_groups.h"
#include "wavesim_opencl_media.h"

// In the user's source, -cl-single-precision-constant applies to M_PI and its kin too.
#undef __WS_DOUBLE
#define __WS_DOUBLE(literal) literal
