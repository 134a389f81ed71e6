"""The layouts of a matrix instruction, turned to the axes in which `matmul.py` multiplies."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from wavesim.numerics import layouts
from wavesim.numerics.fragments import Fragment, Wiring
from wavesim.numerics.layouts import Indices, Layout, Shape


@lru_cache(maxsize=256)
def wire(
    shape: Shape,
    a_bits: int,
    b_bits: int,
    d_bits: int,
    *,
    high_half: bool = False,
    key: int = 0,
    broadcast: tuple[int, int, int] = (0, 0, 0),
    scale_choices: tuple[int, int] = (0, 0),
) -> Wiring:
    a, b = layouts.routed_factors(shape, a_bits, b_bits, *broadcast)
    d = layouts.result_layout(shape, d_bits, high_half)
    if shape.family == "rdna3":
        # Each 16 lanes compute their own rows from their own copy, as if they were a block.
        rows = np.arange(16).reshape(-1, shape.lanes // 16).T
        a, d = _pick(a, (rows % len(rows), rows)), _pick(d, (0, rows))
    index = _a_fragment(layouts.index_layout(shape, a_bits, key), shape) if shape.sparse else None
    scales = _scale_fragments(shape, scale_choices) if shape.scale_block else None
    return Wiring(
        _a_fragment(a, shape), _b_fragment(b, shape), Fragment(d, shape.lanes), index, scales
    )


def _scale_fragments(shape: Shape, choices: tuple[int, int]) -> tuple[Fragment, Fragment]:
    """With a scale for each factor."""
    a, b = layouts.scale_layouts(shape, *choices)
    block = np.arange(shape.depth) // shape.scale_block
    return _a_fragment(_pick(a, np.s_[..., block]), shape), _b_fragment(
        _pick(b, np.s_[:, block]), shape
    )


def _rearranged(layout: Layout, move: Callable[[Indices], Indices]) -> Layout:
    return replace(layout, lane=move(layout.lane), offset=move(layout.offset))


def _pick(layout: Layout, index: Any) -> Layout:
    return _rearranged(layout, lambda places: places[index])


def _a_fragment(a: Layout, shape: Shape) -> Fragment:
    return Fragment(
        _rearranged(a, lambda places: places.transpose(2, 0, 1)[..., None]), shape.lanes
    )


def _b_fragment(b: Layout, shape: Shape) -> Fragment:
    return Fragment(_rearranged(b, lambda places: places.swapaxes(0, 1)[:, :, None]), shape.lanes)
