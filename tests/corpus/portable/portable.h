// What lets one kernel build for a GPU and for the host. Each work-item has a row of each buffer.
#include "prelude.h"
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#ifndef __AMDGCN__
uint host_local_id(uint), host_group_id(uint), host_local_size(uint), host_num_groups(uint);
void host_barrier(void);
#define get_local_id host_local_id
#define get_group_id host_group_id
#define get_local_size host_local_size
#define get_num_groups host_num_groups
#define barrier(flags) host_barrier()
#undef device_fence
#define device_fence()
#endif

#define ROW 128
#define FLAT(id, size) ((id(2) * size(1) + id(1)) * size(0) + id(0))
#define ITEM FLAT(get_local_id, get_local_size)
#define GROUP FLAT(get_group_id, get_num_groups)
#define ITEMS (get_local_size(0) * get_local_size(1) * get_local_size(2))

#define KERNEL                                                                          \
    kernel void test(global uint *restrict outputs, const global uint *restrict inputs, \
                     global uint *restrict shared)
// `same` is a row that the whole workgroup reads, so the compiler keeps it in scalar registers.
#define FIND_ROWS                                          \
    uint row = (GROUP * ITEMS + ITEM) * ROW;               \
    global uint *out = outputs + row;                      \
    const global uint *in = inputs + row, *same = inputs + GROUP * ROW

#define LOAD(T, p, i) (*(const global T *)((p) + (i)))
// Appends the bytes of a value to the work-item's row.
#define PUT(value)                                     \
    do {                                               \
        __auto_type put_ = (value);                    \
        __builtin_memcpy(out, &put_, sizeof put_);     \
        out += (sizeof put_ + 3) / 4;                  \
    } while (0)
#define EACH(name) __builtin_elementwise_##name
#define CONVERT __builtin_convertvector
#define RELAXED __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE
