"""A framework's dtype suite, with no card: are its kernels right in every dtype?

Run it with `python examples/dtype_matrix.py [REPORT.html]`. It needs clang.
"""

import sys

import numpy as np

from wavesim.matrix import Compare, Exact, Exhaustive, Expression, KernelTemplate, Matrix, casts

RELU = KernelTemplate(
    """
    kernel void relu(global R *out, global const T *x) {
        size_t i = get_global_id(0);
        out[i] = x[i] > 0 ? x[i] : 0;
    }""",
    inputs=1,
)


def midpoint(a, b):
    total = a.astype(np.int64) + b
    return (total - np.fmod(total, 2)) // 2


kernels = Matrix(RELU, dtypes=["i8", "f16"], reference=lambda x: np.where(x > 0, x, 0))
# For i32 the sum can overflow. C leaves that undefined, so those cases are left out.
averages = Matrix(Expression("(a + b) / 2"), dtypes=["u8", "i32"], reference=midpoint)
conversions = Matrix(
    Expression("a", name="cast"),
    dtypes=casts(["u8", "f16", "bf16", "fp8"]),
    reference=Exact("cast"),
    inputs=Exhaustive(),
    compare=Compare(nans="any"),
)

report = (kernels + averages + conversions).run()
print(report)
report.save(*sys.argv[1:])
sys.exit(not report.ok)
