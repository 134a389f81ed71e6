"""Small kernels in assembly, and what the checks say about them."""

import numpy as np

import wavesim

# s[4:5] points to the buffer, s2 is the workgroup, v0 the work-item and v1 four times that.
TEMPLATE = """
.amdgcn_target "amdgcn-amd-amdhsa--{arch}"
.text
k:
    {load} s[4:5], s[0:1], 0
    {wait} 0
    v_lshlrev_b32 v1, 2, v0
{body}
    s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 8
{settings}
.end_amdhsa_kernel
"""


def kernel(body, arch="gfx1100", **settings):
    cdna = arch.startswith("gfx9")
    defaults = {"next_free_vgpr": 32, "next_free_sgpr": 16, "group_segment_fixed_size": 256}
    defaults |= {} if cdna else {"wavefront_size32": 1}
    defaults |= {"accum_offset": 16} if cdna and arch != "gfx908" else {}
    text = TEMPLATE.format(
        arch=arch,
        load="s_load_dwordx2" if cdna or arch.startswith("gfx10") else "s_load_b64",
        wait="s_wait_kmcnt" if arch == "gfx1250" else "s_waitcnt",
        body=body.replace(";", "\n"),
        settings="\n".join(f".amdhsa_{k} {v}" for k, v in (defaults | settings).items()),
    )
    return wavesim.load(text)["k"]


def findings(body, check="all", grid=1, block=32, **options):
    """Instructions are separated by semicolons."""
    try:
        kernel(body, **options).launch(grid, block, [np.zeros(256, np.uint32)], check=check)
    except wavesim.CheckFailed as failure:
        return list(failure.findings)
    return []


def blamed(*arguments, **options):
    """Each finding's kind, and the mnemonics of its two instructions."""
    return [
        (f.kind, f.instruction.split()[0], f.other and f.other.instruction.split()[0])
        for f in findings(*arguments, **options)
    ]
