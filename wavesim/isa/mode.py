"""The MODE register, with its float fields by name."""

from __future__ import annotations

import operator
from typing import SupportsIndex

from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa.features import Features, LosingNan
from wavesim.numerics import mode as effective
from wavesim.numerics.mode import DEFAULT, DX10_CLAMP, FP16_OVFL, IEEE

ROUNDINGS = ("nearest_even", "toward_positive", "toward_negative", "toward_zero")
DENORMALS = ("flush", "flush_outputs", "flush_inputs", "keep")

_FIELDS = {
    "rounding_f32": (0, ROUNDINGS),
    "rounding_f16_f64": (2, ROUNDINGS),
    "denormals_f32": (4, DENORMALS),
    "denormals_f16_f64": (6, DENORMALS),
}
_FLAGS = {"ieee": IEEE, "dx10_clamp": DX10_CLAMP, "fp16_overflow": FP16_OVFL}


class Mode(int):
    """The MODE register as an integer: `value` (by default compiled code's) with fields replaced.

    Rounding is "nearest_even", "toward_positive", "toward_negative" or "toward_zero". Denormals are
    "keep", "flush", "flush_inputs" or "flush_outputs". f16 and f64 share their fields; `rounding`
    and `denormals` set those of all formats. `fp16_overflow` makes f16 results saturate.
    """

    def __new__(
        cls,
        value: SupportsIndex = DEFAULT,
        *,
        rounding: str | None = None,
        denormals: str | None = None,
        rounding_f32: str | None = None,
        rounding_f16_f64: str | None = None,
        denormals_f32: str | None = None,
        denormals_f16_f64: str | None = None,
        ieee: bool | None = None,
        dx10_clamp: bool | None = None,
        fp16_overflow: bool | None = None,
    ) -> Mode:
        if isinstance(value, bool) or not isinstance(value, SupportsIndex):
            raise UsageTypeError(f"a mode must be a wavesim.Mode or an integer, not {value!r}")
        bits = operator.index(value)
        if not 0 <= bits < 1 << 32:
            raise UsageError(f"mode {bits:#x} does not fit the register's 32 bits")
        own = (rounding_f32, rounding_f16_f64, denormals_f32, denormals_f16_f64)
        shared = (rounding, rounding, denormals, denormals)
        for (field, (low, names)), *choices in zip(_FIELDS.items(), shared, own, strict=True):
            for choice in choices:
                if choice is not None and choice not in names:
                    what = field.partition("_")[0]
                    raise UsageError(f"{what}={choice!r} is not valid", hint=f"use one of {names}")
                if choice is not None:
                    bits = bits & ~(3 << low) | names.index(choice) << low
        flags = (ieee, dx10_clamp, fp16_overflow)
        for (name, bit), flag in zip(_FLAGS.items(), flags, strict=True):
            if flag not in (None, False, True):
                raise UsageTypeError(f"{name} must be True or False, not {flag!r}")
            if flag is not None:
                bits = bits | bit if flag else bits & ~bit
        return super().__new__(cls, bits)

    def _field(self, name: str) -> str:
        low, names = _FIELDS[name]
        return names[self >> low & 3]

    @property
    def rounding_f32(self) -> str:
        return self._field("rounding_f32")

    @property
    def rounding_f16_f64(self) -> str:
        return self._field("rounding_f16_f64")

    @property
    def denormals_f32(self) -> str:
        return self._field("denormals_f32")

    @property
    def denormals_f16_f64(self) -> str:
        return self._field("denormals_f16_f64")

    @property
    def ieee(self) -> bool:
        return bool(self & IEEE)

    @property
    def dx10_clamp(self) -> bool:
        return bool(self & DX10_CLAMP)

    @property
    def fp16_overflow(self) -> bool:
        return bool(self & FP16_OVFL)

    def __repr__(self) -> str:
        """The shortest call that makes this mode."""
        default = Mode()
        fields = {name: getattr(self, name) for name in (*_FIELDS, *_FLAGS)}
        changed = {name: value for name, value in fields.items() if value != getattr(default, name)}
        if Mode(**changed) != self:
            return f"Mode({int(self):#x})"
        for name in ("denormals", "rounding"):
            if f"{name}_f32" in changed and changed[f"{name}_f32"] == changed.get(
                f"{name}_f16_f64"
            ):
                del changed[f"{name}_f16_f64"]
                changed = {name: changed.pop(f"{name}_f32"), **changed}
        return f"Mode({', '.join(f'{name}={value!r}' for name, value in changed.items())})"

    def __str__(self) -> str:
        return repr(self)


def effective_mode(mode: int, target: Features) -> int:
    """What a target does under a MODE. Fields that floats ignore are dropped."""
    return (
        mode & effective.FLOAT_FIELDS
        | (0 if target.ieee_mode_bits else effective.IEEE | effective.DX10_CLAMP)
        | (effective.ALWAYS_OMOD if target.always_omod else 0)
        | (0 if target.losing_nan is LosingNan.FIRST else effective.SECOND_NAN)
        | (effective.SATURATE_INFINITY if target.saturates_infinity else 0)
    )
