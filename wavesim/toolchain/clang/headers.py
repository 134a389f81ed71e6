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
    "hip/hip_common.h hip/hip_version.h hip/hip_math_constants.h "
    "float.h limits.h math.h stddef.h stdint.h stdio.h stdlib.h string.h "
    "cfloat climits cmath cstddef cstdint cstdio cstdlib cstring"
)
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
    return dict.fromkeys(_HABITUAL.split(), "") | {
        "cassert": "#include <assert.h>\n",
        "hip/hip_fp16.h": "".join(
            f"#ifndef {name}\nusing {name} = __{name};\n#endif\n" for name in ("half", "half2")
        ),
    }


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
