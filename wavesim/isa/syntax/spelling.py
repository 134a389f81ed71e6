"""How modifiers are written and read: `glc`, `offset:16`, `op_sel:[0,1]`, `row_shl:1`, ...

A modifier's text is a key, then perhaps a colon and an argument. Readers raise ValueError with a
message for the user.
"""

from __future__ import annotations

from collections.abc import Mapping

from wavesim.isa.encoding.forms import Modifier
from wavesim.isa.encoding.tables import Tables
from wavesim.isa.syntax.immediates import Evaluate, check_range, look_up, split_list
from wavesim.isa.syntax.swizzle import read_swizzle, write_swizzle

Items = Mapping[str, str | None]  # the modifiers of a line: key, then argument

_DPP_KEYS = (
    "quad_perm row_shl row_shr row_ror row_mirror row_half_mirror row_share row_xmask row_bcast "
    "row_newbcast wave_shl wave_shr wave_rol wave_ror"
)
_NAMES = dict.fromkeys(_DPP_KEYS.split(), "dpp_ctrl")
_NAMES |= {"mul": "omod", "div": "omod", "inst_offset": "offset"}

_ENUMERATIONS = {
    "select": "BYTE_0 BYTE_1 BYTE_2 BYTE_3 WORD_0 WORD_1 DWORD",
    "dst_unused": "UNUSED_PAD UNUSED_SEXT UNUSED_PRESERVE",
    "scope": "SCOPE_CU SCOPE_SE SCOPE_DEV SCOPE_SYS",
    "dim": "1D 2D 3D CUBE 1D_ARRAY 2D_ARRAY 2D_MSAA 2D_MSAA_ARRAY",
    "matrix_fmt": "MATRIX_FMT_FP8 MATRIX_FMT_BF8 MATRIX_FMT_FP6 MATRIX_FMT_BF6 MATRIX_FMT_FP4",
    "matrix_scale": "MATRIX_SCALE_ROW0 MATRIX_SCALE_ROW1",
    "matrix_scale_fmt": "MATRIX_SCALE_FMT_E8 MATRIX_SCALE_FMT_E5M3 MATRIX_SCALE_FMT_E4M3",
}
_OMODS = ("mul:1", "mul:2", "mul:4", "div:2")
_DIM = "SQ_RSRC_IMG_"
_BYPASS = _SYSTEM = 3  # temporal hint 3 is named BYPASS at system scope, and only there

_DATA_FORMATS = (
    "INVALID 8 16 8_8 32 16_16 10_11_11 11_11_10 10_10_10_2 2_10_10_10 8_8_8_8 32_32 16_16_16_16 "
    "32_32_32 32_32_32_32 RESERVED_15"
)
_NUMBER_FORMATS = "UNORM SNORM USCALED SSCALED UINT SINT RESERVED_6 FLOAT"
_DATA = [f"BUF_DATA_FORMAT_{name}" for name in _DATA_FORMATS.split()]
_NUMBER = [f"BUF_NUM_FORMAT_{name}" for name in _NUMBER_FORMATS.split()]


def modifier_name(key: str) -> str:
    """The modifier that a key sets: omod for mul, dpp_ctrl for row_shl, glc for noglc."""
    return _NAMES.get(key) or key.removeprefix("no")


def write_modifier(modifier: Modifier, values: Mapping[str, int], tables: Tables) -> str:
    """The text of one of an instruction's modifiers, whose values are `values`."""
    name, syntax, value = modifier.name, modifier.syntax, values.get(modifier.name, 0)
    if syntax == "flag":
        return name
    if syntax == "omod":
        return _OMODS[value]
    if syntax == "dpp_ctrl":
        return tables.symbols(name)[value] if value > 255 else f"quad_perm:{_list(value, 4, 2)}"
    if syntax == "list":
        argument = f"[{','.join(str(value >> bit & 1) for bit in modifier.entries)}]"
    elif syntax == "dpp8":
        argument = _list(value, 8, 3)
    elif syntax in _ENUMERATIONS:
        argument = _DIM * (syntax == "dim") + _ENUMERATIONS[syntax].split()[value]
    elif name == "th":
        argument = _write_hint(syntax, value, values.get("scope", 0), tables)
    elif syntax == "format":
        argument = _write_format(value, tables)
    elif syntax == "swizzle":
        argument = write_swizzle(value)
    else:
        small = name == "bitop3" and value <= 10
        argument = hex(value) if syntax == "hex" and not small else str(value)
    return f"{name}:{argument}"


def read_modifier(
    modifier: Modifier, key: str, items: Items, tables: Tables, evaluate: Evaluate
) -> int:
    """The value that `key` gives."""
    argument = items[key]
    bare = modifier.syntax == "flag" or key in ("row_mirror", "row_half_mirror")
    if bare != (argument is None):
        raise ValueError(f"{key} takes no value" if bare else f"{key} needs a colon and a value")
    if modifier.syntax == "flag":
        return int(key == modifier.name)
    value = _read_value(modifier, key, items, tables, evaluate)
    if modifier.allows(value) and not modifier.unspoken:
        return value
    if modifier.syntax in ("number", "hex", "swizzle") and not modifier.ranges:
        top = modifier.field.values >> modifier.signed
        check_range(key, value, ~top if modifier.signed else 0, top)
    raise ValueError(f"this instruction cannot have {key}{'' if bare else f':{argument}'}")


def _read_value(
    modifier: Modifier, key: str, items: Items, tables: Tables, evaluate: Evaluate
) -> int:
    syntax, argument = modifier.syntax, (items[key] or "").strip()
    if syntax == "list":
        return _read_bits(modifier, argument, evaluate)
    if key in ("quad_perm", "dpp8"):
        return _read_lanes(key, argument, evaluate)
    if syntax in ("omod", "dpp_ctrl"):
        text = f"{key}:{evaluate(argument)}" if argument else key
        omods = {name: n for n, name in enumerate(_OMODS)} | {"div:1": 0}
        return look_up("modifier", text, omods if syntax == "omod" else tables.numbers(syntax))
    if syntax in _ENUMERATIONS:
        names = _ENUMERATIONS[syntax].split()
        if syntax != "dim" and not argument[:1].isalpha():
            return check_range(key, evaluate(argument), 0, len(names) - 1)
        return look_up(key, argument.removeprefix(_DIM), names)
    if key == "th":
        return _read_hint(syntax, argument, (items.get("scope") or "").strip(), tables)
    if syntax == "format":
        return _read_format(argument, tables, evaluate)
    if syntax == "swizzle":
        return read_swizzle(argument, evaluate)
    if key == "bound_ctrl":  # before RDNA3, bound_ctrl:0 is an old way to set the bit
        return tables.numbers(key)[str(check_range(key, evaluate(argument), 0, 1))]
    return evaluate(argument)


def _list(value: int, count: int, width: int) -> str:
    return f"[{','.join(str(value >> n * width & (1 << width) - 1) for n in range(count))}]"


def _entries(key: str, argument: str) -> list[str]:
    if not (argument.startswith("[") and argument.endswith("]")):
        raise ValueError(f"{key} takes a list in square brackets")
    return split_list(argument[1:-1])


def _read_bits(modifier: Modifier, argument: str, evaluate: Evaluate) -> int:
    """As in LLVM, missing entries are 0, and a list may run to four entries."""
    entries = _entries(modifier.name, argument)
    bits = [check_range(f"an entry of {modifier.name}", evaluate(entry), 0, 1) for entry in entries]
    if len(bits) > 4 or (any(bits[len(modifier.entries) :]) and not modifier.default):
        raise ValueError(f"{modifier.name} has {len(modifier.entries)} entries here")
    return sum(bit << at for bit, at in zip(bits, modifier.entries, strict=False))


def _read_lanes(key: str, argument: str, evaluate: Evaluate) -> int:
    count, width = (8, 3) if key == "dpp8" else (4, 2)
    lanes = [
        check_range("a lane", evaluate(entry), 0, count - 1) for entry in _entries(key, argument)
    ]
    if len(lanes) != count:
        raise ValueError(f"{key} takes {count} lanes, not {len(lanes)}")
    return sum(lane << n * width for n, lane in enumerate(lanes))


def _write_hint(syntax: str, value: int, scope: int, tables: Tables) -> str:
    if (value, scope) == (_BYPASS, _SYSTEM) and syntax != "th_atomic":
        return f"{syntax.upper()}_BYPASS"
    return tables.symbols(syntax)[value]


def _read_hint(syntax: str, name: str, scope: str, tables: Tables) -> int:
    hints = {**tables.numbers(syntax), "TH_DEFAULT": 0}
    if syntax == "th_atomic":
        return look_up("hint for an atomic", name, hints | {"TH_ATOMIC_RT_RETURN": 1})
    value = look_up(f"hint for a {syntax[3:]}", name, hints | {f"{syntax.upper()}_BYPASS": _BYPASS})
    if value == _BYPASS and name.endswith("BYPASS") != (scope == "SCOPE_SYS"):
        raise ValueError(f"{name} cannot go with {scope or 'SCOPE_CU'}")
    return value


def _write_format(value: int, tables: Tables) -> str:
    if unified := tables.symbols("format"):
        return f"[{unified[value]}]" if value in unified else str(value)
    data, number = value & 15, value >> 4
    return f"[{','.join([_DATA[data]] * (data != 1) + [_NUMBER[number]] * (number != 0))}]"


def _read_format(argument: str, tables: Tables, evaluate: Evaluate) -> int:
    if not argument.startswith("["):
        return evaluate(argument)
    names, unified = _entries("format", argument), tables.numbers("format")
    if len(names) == 1 and names[0].startswith("BUF_FMT"):
        return look_up("format", names[0], unified)
    for name in names:
        look_up("format", name, _DATA + _NUMBER)
    data, number = ([name for name in names if name in kind] for kind in (_DATA, _NUMBER))
    if len(data) > 1 or len(number) > 1:
        raise ValueError("a format has one data format and one number format")
    return split_format(
        _DATA.index(data[0]) if data else 1, _NUMBER.index(number[0]) if number else 0, tables
    )


def split_format(dfmt: int, nfmt: int, tables: Tables) -> int:
    """The format field for a data format and a number format, as in `dfmt:4, nfmt:7`."""
    check_range("dfmt", dfmt, 0, 15)
    check_range("nfmt", nfmt, 0, 7)
    if unified := tables.numbers("format"):
        name = f"BUF_FMT_{_DATA_FORMATS.split()[dfmt]}_{_NUMBER_FORMATS.split()[nfmt]}"
        return look_up("format", name.replace("INVALID_UNORM", "INVALID"), unified)
    return dfmt | nfmt << 4
