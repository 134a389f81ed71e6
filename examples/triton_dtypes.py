"""One Triton kernel over dtypes and operators, as a framework's dtype suite would run it.

Run it with `python examples/triton_dtypes.py [REPORT.html]`. It needs the [triton] extra.
"""

import sys
from functools import partial

import numpy as np
import triton
import triton.language as tl

import wavesim.triton
from wavesim.matrix import Compare, Edges, Exact, Matrix, Random


@triton.jit
def elementwise(out, a, b, n, operator: tl.constexpr, block: tl.constexpr):
    i = tl.program_id(0) * block + tl.arange(0, block)
    x, y = tl.load(a + i, i < n), tl.load(b + i, i < n)
    if operator == "add":
        result = x + y
    elif operator == "mul":
        result = x * y
    elif operator == "div":
        result = x / y
    else:
        result = x < y
    tl.store(out + i, result, i < n)


def launch(operator, a, b, *, arch):
    out = np.empty(len(a), bool if operator == "lt" else a.dtype)
    grid = (triton.cdiv(len(a), 256),)
    wavesim.triton.launch(elementwise, grid, out, a, b, len(a), operator, 256, arch=arch)
    return out


def suite(operator, dtypes, reference=None):
    compare = dict.fromkeys(FLOATS, Compare(nans="any"))
    return Matrix(
        partial(launch, operator),
        dtypes=dtypes,
        reference=reference or Exact(operator),
        compare=compare,
        inputs=[Edges(), Random(4096)],
        name="Triton",
    )


FLOATS = ["f16", "bf16", "f32"]
DTYPES = ["i8", "u32", "i64", *FLOATS]
matrix = suite("add", DTYPES) + suite("mul", DTYPES) + suite("div", FLOATS)
matrix += suite("lt", [f"{name}->bool" for name in DTYPES])
matrix += suite("mul", ["f32,i8", "f32,f16"], np.multiply)

report = matrix.run(workers=1)
print(report)
report.save(*sys.argv[1:])
sys.exit(not report.ok)
