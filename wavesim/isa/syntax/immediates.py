"""How operands that are plain numbers are written and read: hwreg(...), vmcnt(0), attr0.x, ...

Readers raise ValueError with a message for the user. `evaluate` gives an expression's value.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise

from wavesim.isa.encoding.forms import Slot
from wavesim.isa.encoding.tables import Tables

Evaluate = Callable[[str], int]

_CALL = re.compile(r"(\w++)\s*+\(")
_NEXT_CALL = re.compile(r"\s*+[&|,]?\s*+" + _CALL.pattern)
_MARK = re.compile(r"[(),]")
_DELAYS = {
    "instid0": ("instid", 0, 15),
    "instskip": ("instskip", 4, 7),
    "instid1": ("instid", 7, 15),
}
_INDEX_MODES = ("SRC0", "SRC1", "SRC2", "DST")
_INTERP_SLOTS = ("p10", "p20", "p0")
_VERSION_BITS = {
    "UC_VERSION_W64_BIT": 0x2000,
    "UC_VERSION_W32_BIT": 0x4000,
    "UC_VERSION_MDP_BIT": 0x8000,
}


def write_immediate(slot: Slot, value: int, tables: Tables) -> str:
    """A value's symbolic text if that says all of it, and otherwise the number."""
    if slot.syntax in _WRITERS:
        with suppress(ValueError, LookupError):
            text = _WRITERS[slot.syntax](value, tables)
            if read_immediate(slot, text, tables, partial(int, base=0)) == value:
                return text
    if slot.syntax == "signed" and value > slot.field.values >> 1:
        return hex(value - slot.field.values - 1)
    decimal = slot.syntax in ("branch", "optional") or (
        slot.syntax not in ("hex", "signed", "unsigned") and value <= 64
    )
    return str(value) if decimal else hex(value)


def read_immediate(slot: Slot, text: str, tables: Tables, evaluate: Evaluate) -> int:
    """The raw field for an operand's text. A branch's label is the caller's to resolve."""
    reader = _READERS.get(slot.syntax)
    value = reader(text.strip(), tables, evaluate) if reader else None
    if value is None:
        value = evaluate(text)
        top = slot.field.values
        unsigned = (
            slot.syntax in ("optional", "unsigned", "hwreg", "sendmsg", "gpr_idx") or top < 0xFFFF
        )
        highest = top >> (slot.syntax == "signed")
        check_range("the operand", value, 0 if unsigned else ~(top >> 1), highest)
        return value & top
    return check_range("the operand", value, 0, slot.field.values)


def check_range(what: str, value: int, low: int, high: int) -> int:
    if not low <= value <= high:
        raise ValueError(f"{what} must be from {low} to {high}, not {value}")
    return value


def look_up(what: str, name: str, numbers: Mapping[str, int] | Sequence[str]) -> int:
    """The number of a name. In a sequence, that is its position."""
    name = name.strip()
    if name not in numbers:
        from difflib import get_close_matches

        close = get_close_matches(name.upper(), numbers, 1) or get_close_matches(name, numbers, 1)
        advice = f"; did you mean {close[0]}?" if close else ""
        raise ValueError(f"this target has no {what} {name!r}{advice}")
    return numbers.index(name) if isinstance(numbers, Sequence) else numbers[name]


def call_arguments(function: str, text: str) -> list[str] | None:
    """The arguments of `function(a, b)`, or None if the text is something else."""
    found = re.fullmatch(rf"{function}\s*\((.*)\)", text.strip(), re.DOTALL)
    return split_list(found[1]) if found else None


def split_list(text: str) -> list[str]:
    """The parts between commas that are not in parentheses."""
    cuts = [at for at, mark, depth in _marks(text, 0) if mark == "," and depth == 0]
    return [text[start + 1 : end].strip() for start, end in pairwise([-1, *cuts, len(text)])]


def _marks(text: str, start: int) -> Iterator[tuple[int, str, int]]:
    """Each comma and parenthesis, with its place and the depth after it."""
    depth = 0
    for found in _MARK.finditer(text, start):
        depth += (found[0] == "(") - (found[0] == ")")
        yield found.start(), found[0], depth


def _calls(text: str) -> list[tuple[str, str]] | None:
    """The parts of `vmcnt(0) & lgkmcnt(1)`, or None if the text is something else."""
    calls: list[tuple[str, str]] = []
    end = 0
    while found := (_NEXT_CALL if calls else _CALL).match(text, end):
        close = next((at for at, _, depth in _marks(text, found.end()) if depth < 0), None)
        if close is None:
            return None
        calls.append((found[1], text[found.end() : close]))
        end = close + 1
    return calls if calls and end == len(text) else None


def _write_hwreg(value: int, tables: Tables) -> str:
    number, offset, size = value & 63, value >> 6 & 31, (value >> 11) + 1
    name = tables.symbols("hwreg").get(number, number)
    return f"hwreg({name})" if (offset, size) == (0, 32) else f"hwreg({name}, {offset}, {size})"


def _read_hwreg(text: str, tables: Tables, evaluate: Evaluate) -> int | None:
    arguments = call_arguments("hwreg", text)
    if text.startswith("{") and text.endswith("}"):
        pairs = (item.partition(":") for item in split_list(text[1:-1]))
        given = {key.strip(): value for key, _, value in pairs}
        if "id" not in given or given.keys() - {"id", "offset", "size"}:
            raise ValueError("expected {id: ..., offset: ..., size: ...}")
        arguments = [given["id"].strip(), given.get("offset", "0"), given.get("size", "32")]
    if arguments is None:
        return None
    if len(arguments) not in (1, 3):
        raise ValueError("hwreg takes a register, or a register, a bit offset and a size")
    name, offset, size = [*arguments, "0", "32"][:3]
    named = name.startswith("HW_REG")
    number = (
        look_up("hardware register", name, tables.numbers("hwreg")) if named else evaluate(name)
    )
    return (
        check_range("a hardware register's number", number, 0, 63)
        | check_range("the bit offset", evaluate(offset), 0, 31) << 6
        | check_range("the size", evaluate(size), 1, 32) - 1 << 11
    )


def _write_sendmsg(value: int, tables: Tables) -> str:
    if name := tables.symbols("sendmsg").get(value):
        return f"sendmsg({name.replace(',', ', ')})"
    if _has_operations(tables):
        return f"sendmsg({value & 15}, {value >> 4 & 7}, {value >> 8})"
    return f"sendmsg({value}, 0, 0)"


def _has_operations(tables: Tables) -> bool:
    """Older generations' messages have 4 bits, then an operation and a stream."""
    return any("," in name for name in tables.numbers("sendmsg"))


def _read_sendmsg(text: str, tables: Tables, evaluate: Evaluate) -> int | None:
    arguments = call_arguments("sendmsg", text)
    if arguments is None:
        return None
    if len(arguments) > 3:
        raise ValueError("sendmsg takes a message, an operation and a stream at most")
    id_mask = 15 if _has_operations(tables) else 255
    known = [(name.split(","), value) for name, value in tables.numbers("sendmsg").items()]
    messages = {parts[0]: value & id_mask for parts, value in known}
    operations = {parts[1]: value >> 4 & 7 for parts, value in known if len(parts) > 1}
    message, operation, stream = [*arguments, "0", "0"][:3]
    named = message.startswith("MSG_")
    value = look_up("message", message, messages) if named else evaluate(message)
    check_range("a message's number", value, 0, id_mask)
    number = (
        look_up("operation", operation, operations) if "_OP_" in operation else evaluate(operation)
    )
    value |= check_range("the operation", number, 0, 7) << 4
    value |= check_range("the stream", evaluate(stream), 0, 3) << 8
    takes = tables.symbols("sendmsg").get(value, "").count(",") + 1
    if named and (
        value not in tables.symbols("sendmsg") or not min(takes, 2) <= len(arguments) <= takes
    ):
        raise ValueError(f"{message} does not take this operation and stream")
    return value


def _write_counters(kind: str, value: int, tables: Tables) -> str:
    fields = tables.counters(kind)
    waits = [name for name, field in fields.items() if field.get(value) != field.values]
    return " ".join(f"{name}({fields[name].get(value)})" for name in waits or fields)


def _read_counters(kind: str, text: str, tables: Tables, evaluate: Evaluate) -> int | None:
    calls = _calls(text)
    if calls is None:
        return None
    fields, masks = tables.counters(kind), tables.numbers(kind)
    value = sum(masks.values()) | tables.numbers(f"{kind}_spare").get("ones", 0)
    if kind == "depctr" and len(dict(calls)) < len(calls):
        raise ValueError("a counter is named twice")
    for name, argument in calls:
        counter = name.removesuffix("_sat") if kind == "waitcnt" else name
        look_up("counter", counter, masks)
        field, count = fields[counter], evaluate(argument)
        count = count if counter == name or 0 <= count <= field.values else field.values
        value = field.put(value, check_range(counter, count, 0, field.values))
    return value


def _write_delay(value: int, tables: Tables) -> str:
    parts = [
        f"{name}({tables.symbols(kind)[value >> shift & mask]})"
        for name, (kind, shift, mask) in _DELAYS.items()
        if value >> shift & mask
    ]
    return " | ".join(parts) or "0"


def _read_delay(text: str, tables: Tables, evaluate: Evaluate) -> int | None:
    calls = _calls(text)
    if calls is None:
        return None
    value = 0
    for name, argument in calls:
        look_up("delay field", name, list(_DELAYS))
        kind, shift, _ = _DELAYS[name]
        value |= look_up(f"{kind} value", argument, tables.numbers(kind)) << shift
    return value


def _write_index_modes(value: int, tables: Tables) -> str:
    return f"gpr_idx({','.join(name for bit, name in enumerate(_INDEX_MODES) if value >> bit & 1)})"


def _read_index_modes(text: str, tables: Tables, evaluate: Evaluate) -> int:
    arguments = call_arguments("gpr_idx", text)
    if arguments is None:
        return check_range("the index mode", evaluate(text), 0, 15)
    if len(set(arguments)) < len(arguments):
        raise ValueError("an index mode is named twice")
    names = [] if arguments == [""] else arguments
    return sum(1 << look_up("index mode", name, _INDEX_MODES) for name in names)


def _write_version(value: int, tables: Tables) -> str:
    version = tables.symbols("version").get(value & 0xFF, str(value & 0xFF))
    return "|".join([version, *(name for name, bit in _VERSION_BITS.items() if value & bit)])


def _read_version(text: str, tables: Tables, evaluate: Evaluate) -> int:
    names = {**tables.numbers("version"), **_VERSION_BITS}
    numeric = re.sub(r"UC_VERSION_\w+", lambda name: str(look_up("version", name[0], names)), text)
    value = 0
    for part in [numeric] if "(" in numeric else numeric.split("|"):
        value |= evaluate(part)
    return value


def _read_attribute(text: str, tables: Tables, evaluate: Evaluate) -> int:
    found = re.fullmatch(r"attr([0-9]{1,3})\.([xyzw])", text)
    if found is None:
        raise ValueError("expected an attribute and a channel, such as attr0.x")
    return check_range("the attribute", int(found[1]), 0, 32) << 2 | "xyzw".index(found[2])


_WRITERS: dict[str, Callable[[int, Tables], str]] = {
    "hwreg": _write_hwreg,
    "sendmsg": _write_sendmsg,
    "waitcnt": partial(_write_counters, "waitcnt"),
    "depctr": partial(_write_counters, "depctr"),
    "delay_alu": _write_delay,
    "gpr_idx": _write_index_modes,
    "version": _write_version,
    "attr": lambda value, _: f"attr{value >> 2}.{'xyzw'[value & 3]}",
    "target": lambda value, tables: tables.symbols("target")[value],
    "interp_slot": lambda value, _: _INTERP_SLOTS[value],
}
_READERS: dict[str, Callable[[str, Tables, Evaluate], int | None]] = {
    "hwreg": _read_hwreg,
    "sendmsg": _read_sendmsg,
    "waitcnt": partial(_read_counters, "waitcnt"),
    "depctr": partial(_read_counters, "depctr"),
    "delay_alu": _read_delay,
    "gpr_idx": _read_index_modes,
    "version": _read_version,
    "attr": _read_attribute,
    "target": lambda text, tables, _: look_up("export target", text, tables.numbers("target")),
    "interp_slot": lambda text, *_: look_up("slot", text, _INTERP_SLOTS),
}
