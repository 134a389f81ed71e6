"""The headers that a source is compiled with: ours, and the few that are made for each build."""

from __future__ import annotations

import re
from functools import cache
from itertools import product
from pathlib import Path

INCLUDE = Path(__file__).parent / "include"

# Device code includes these out of habit. What it wants from them is in our header already.
_HABITUAL = (
    "hip/hip_runtime.h hip/hip_runtime_api.h hip/hip_bf16.h hip/hip_vector_types.h "
    "hip/hip_common.h hip/hip_version.h hip/hip_math_constants.h hip/device_functions.h "
    "hip/math_functions.h hip/amd_detail/amd_hip_bf16.h math.h cmath"
)
# So is what it wants from these, but the C++ library needs the real ones. It never gets the real
# <cmath>, whose constexpr functions would stand in for ours with rougher instructions.
_OF_C = (
    "float.h limits.h stddef.h stdint.h stdio.h stdlib.h string.h "
    "cfloat climits cstdint cstdio cstdlib cstring"
)
_IN_LIBRARY = "defined(__GLIBCXX__) || defined(_LIBCPP_VERSION) || defined(_FEATURES_H)"
_HALVES = "".join(
    f"#ifndef {name}\nusing {name} = __{name};\n#endif\n" for name in ("half", "half2")
)
_SHORT_FLOATS = {
    "hip/hip_fp16.h": _HALVES,
    "hip/hip_bfloat16.h": "#include <wavesim_hip_bfloat16.h>\n",
    "hip/hip_fp8.h": "#include <wavesim_hip_fp8.h>\n",
}
# Source that does not include hip_fp16.h may give these names to types of its own.
_OWN_HALF = re.compile(r"\b(using\s+half2?\s*=|typedef\b[^;{]{1,200}\bhalf2?\s*(;|__attribute__))")
_CONSTANTS = "E LOG2E LOG10E LN2 LN10 PI PI_2 PI_4 1_PI 2_PI 2_SQRTPI SQRT2 SQRT1_2"
_INTEGERS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
_WIDTHS = ("", "2", "3", "4", "8", "16")
_ROUNDINGS = ("", "_rte", "_rtz", "_rtp", "_rtn")


def generated(language: str) -> dict[str, str]:
    """The text of each header that is made for a build, by its name."""
    if language == "opencl":
        return {"wavesim_opencl_names.h": _opencl_names()}
    return {
        **dict.fromkeys(_HABITUAL.split(), ""),
        **{name: _passing_on(name, _IN_LIBRARY) for name in _OF_C.split()},
        **_SHORT_FLOATS,
        "cassert": "#include <assert.h>\n",
        "cstddef": _passing_on("cstddef", "1"),  # for std::byte
    }


def beside_rocm() -> dict[str, str]:
    """Ours for the short floats, which Triton's wheel leaves out."""
    texts = {"hip/hip_bf16.h": "", **_SHORT_FLOATS}
    return {name: "#include <wavesim_beside_rocm.h>\n" + text for name, text in texts.items()}


def is_ours(name: str) -> bool:
    """Whether including it reads nothing of the system's, unless another header has."""
    return name in (*_HABITUAL.split(), *_OF_C.split(), *_SHORT_FLOATS, "assert.h", "cassert")


def _passing_on(name: str, condition: str) -> str:
    return f"#if ({condition}) && __has_include_next(<{name}>)\n#include_next <{name}>\n#endif\n"


def after_definitions(language: str, source: str) -> str:
    """What is read between the user's -D options and the source."""
    if language == "opencl":
        return ""
    halves = "" if _OWN_HALF.search(source) else "#include <hip/hip_fp16.h>\n"
    return "#include <wavesim_hip_ndebug.h>\n" + halves


@cache
def _opencl_names() -> str:
    """OpenCL's hundreds of M_, convert_ and as_ names. The preprocessor cannot make up macros."""
    lines = []
    for name in _CONSTANTS.split():
        lines.append(f"#define M_{name}_F ((float)M_{name})")
        lines.append(f"#define M_{name}_H ((half)M_{name})")
    for name in ("size_t", "ptrdiff_t", "intptr_t", "uintptr_t"):
        lines.append(f"#define as_{name}(x) __builtin_astype((x), {name})")
    for element, width in product((*_INTEGERS, "half", "float", "double"), _WIDTHS):
        name, integer = element + width, element in _INTEGERS
        lines.append(f"#define as_{name}(x) __builtin_astype((x), {name})")
        for saturation, rounding in product(("", "_sat") if integer else ("",), _ROUNDINGS):
            mode = rounding or ("_rtz" if integer else "_rte")
            how = f"__ws_to_{element}{saturation}, __ws{mode}"
            body = f"__WS_CONVERT_VECTOR({name}, " if width else "__WS_CONVERT("
            lines.append(f"#define convert_{name}{saturation}{rounding}(x) {body}{how}, x)")
    return "\n".join(lines) + "\n"
