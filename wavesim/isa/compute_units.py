"""What a compute unit holds and how it serves memory. No result depends on any of it.

docs/guide/profiling.md credits the measurements, and says which rules are borrowed.
"""

from __future__ import annotations

from typing import NamedTuple


class Phase(NamedTuple):
    """LDS serves a wave in phases, and only lanes of one phase can meet in a bank."""

    banks: int  # of a dword each
    lanes: tuple[int, ...]  # those served with lane 0; XOR with a constant gives any other phase


def _in_order(banks: int, count: int) -> Phase:
    return Phase(banks, tuple(range(count)))


class Banks(NamedTuple):
    """The phases of accesses of one, two, three and four dwords."""

    loads: tuple[Phase, ...]
    stores: tuple[Phase, ...]  # and atomics


_IN_ORDER_32 = tuple(_in_order(32, count) for count in (32, 16, 8, 8))
_IN_ORDER_64 = tuple(_in_order(64, count) for count in (64, 32, 16, 16))
_CROSSED_32 = Phase(32, (*range(4), *range(20, 24)))
_CROSSED_64 = Phase(64, (*range(4), *range(12, 16), *range(20, 28)))

_CDNA3_BANKS = Banks((*_IN_ORDER_32[:2], _CROSSED_32, _CROSSED_32), _IN_ORDER_32)
_CDNA4_BANKS = Banks((*_IN_ORDER_64[:2], _CROSSED_32, _CROSSED_64), _IN_ORDER_32)
_CDNA5_BANKS = Banks((*_IN_ORDER_64[:2], _CROSSED_64, _CROSSED_64), _IN_ORDER_64)
_RDNA4_BANKS = Banks(_IN_ORDER_32, _IN_ORDER_32)


class ComputeUnit(NamedTuple):
    """A workgroup processor is two of them."""

    simds: int
    waves: int  # on each SIMD
    vgprs: int  # of each SIMD, for waves of the default size
    vgpr_granule: int  # what such a wave is given is a multiple of this
    sgprs: int | None  # of each SIMD, if they can run out
    lds: int
    barriers: int  # a workgroup of several waves takes one
    banks: Banks
    cache_line: int  # of the nearest vector cache, in bytes


CDNA1 = ComputeUnit(
    simds=4, waves=10, vgprs=256, vgpr_granule=4, sgprs=800, lds=65536, barriers=16,
    banks=_CDNA3_BANKS, cache_line=64,
)  # fmt: skip
CDNA2 = CDNA1._replace(waves=8, vgprs=512, vgpr_granule=8)
CDNA3 = CDNA2._replace(cache_line=128)
CDNA4 = CDNA3._replace(lds=163840, banks=_CDNA4_BANKS)
CDNA5 = ComputeUnit(
    simds=4, waves=16, vgprs=1024, vgpr_granule=16, sgprs=None, lds=327680, barriers=32,
    banks=_CDNA5_BANKS, cache_line=128,
)  # fmt: skip
RDNA1 = ComputeUnit(
    simds=2, waves=20, vgprs=1024, vgpr_granule=8, sgprs=None, lds=65536, barriers=16,
    banks=_CDNA3_BANKS, cache_line=128,
)  # fmt: skip
RDNA2 = RDNA1._replace(waves=16, vgpr_granule=16)
RDNA3 = RDNA2._replace(vgprs=1536, vgpr_granule=24)
RDNA4 = RDNA3._replace(banks=_RDNA4_BANKS)
