"""OpenCL C kernels with NumPy references, and a way to run one."""

import numpy as np


def check_case(case, module, *, seed=0, scale=1, **options):
    """Launch a case from `module`. Outputs must match, and other buffers must be untouched."""
    launch = case.make(np.random.default_rng(seed), scale)
    args = fresh_arguments(launch)
    run = module[case.kernel].launch(launch.grid, launch.block, args, **options)
    check_results(launch, args)
    return run


def fresh_arguments(launch):
    return [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in launch.args]


def check_results(launch, args):
    for index, got in enumerate(args):
        if not isinstance(got, np.ndarray):
            continue
        got, want = got.ravel(), launch.expected.get(index, launch.args[index]).ravel()
        where = f"argument {index}"
        if index in launch.expected and (launch.rtol or launch.atol):
            np.testing.assert_allclose(got, want, launch.rtol, launch.atol, err_msg=where)
        else:
            bits = f"u{got.itemsize}"
            np.testing.assert_array_equal(got.view(bits), want.view(bits), err_msg=where)
