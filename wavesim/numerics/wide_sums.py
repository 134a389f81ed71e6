"""The fast path of an adder that cuts nothing: BLAS, in the waves where float64 holds every sum.

Arrays here have the waves on their first axis.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from wavesim.numerics.encoding import FLOAT32, UINT32, Bits
from wavesim.numerics.exact_sums import as_matrices, rounded_steps, values_and_grains
from wavesim.numerics.formats import FloatFormat
from wavesim.numerics.fragments import Wiring


@dataclass(frozen=True)
class WideSum:
    """A x B + C as f32. In real data a few waves have a product that is too fine for float64.

    Those go to `plain` by themselves, or no large tile would ever be taken.
    """

    wiring: Wiring
    fmt: FloatFormat
    step: int
    plain: Callable[[Bits, Bits, Bits], Bits]

    def __call__(self, out: Bits, *operands: Sequence[Bits]) -> bool:
        inputs = zip(self.wiring.inputs, operands, strict=True)
        a, b, c = (fragment.read_by_wave(registers) for fragment, registers in inputs)
        (x, x_grain), (y, y_grain) = (values_and_grains(self.fmt, bits) for bits in (a, b))
        waves, depth = a.shape[:2]
        addends = c.view(FLOAT32).reshape(waves, -1)
        x_top, y_top, c_top = (np.abs(v).reshape(waves, -1).max(1) for v in (x, y, addends))
        # The margin is for the roundings on the way.
        bound = 1.001 * (c_top + depth * x_top * y_top)
        unit = np.maximum(np.frexp(bound)[1] - 53, -126)
        grains = [grain.reshape(waves, depth, -1).min(2) for grain in (x_grain, y_grain)]
        units = addends * np.ldexp(1.0, -unit)[:, None]
        is_exact = (bound < 2.0**120) & ((grains[0] + grains[1]).min(1) >= unit)
        is_exact &= (units == np.floor(units)).all(1)
        if 2 * is_exact.sum() < waves:
            return False
        total = rounded_steps(*as_matrices(x, y), c.view(FLOAT32), self.step).view(UINT32)
        if not is_exact.all():
            rest = (np.moveaxis(bits[~is_exact], 0, -1) for bits in (a, b, c))
            total[~is_exact] = np.moveaxis(self.plain(*rest), -1, 0)
        self.wiring.d.write_by_wave(total, out)
        return True
