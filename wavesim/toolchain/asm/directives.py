"""The directives that make sections, symbols, data and kernels."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable, Iterator
from functools import partial

from wavesim import limits
from wavesim.errors import UsageError
from wavesim.isa.descriptor import ENTRY_OFFSET, SIZE
from wavesim.isa.targets import find_target
from wavesim.toolchain.asm import descriptor, macros
from wavesim.toolchain.asm.expressions import (
    as_float,
    parse_bounded,
    parse_constant,
    parse_expression,
)
from wavesim.toolchain.asm.lexer import Tokens, nearest
from wavesim.toolchain.asm.sections import fits
from wavesim.toolchain.asm.source import Line
from wavesim.toolchain.asm.unit import KernelBlock, Unit
from wavesim.toolchain.asm.values import Place, Value, combine, resolve

_S_NOP = 0xBF800000  # on every target
_HUGE = 1 << 62
_SECTION_FLAGS = {"text": "ax", "rodata": "a", "data": "aw", "bss": "aw"}
_SECTION = re.compile(r'\s*("[^"]*"|[^\s,]+)\s*(?:,\s*(?:"(\w*)"|(#[\w,#\s]*)).*)?')
_SYMBOL_TYPES = {"function": "func", "func": "func", "object": "object", "notype": "notype"}
_IGNORED = (
    *(".file", ".loc", ".loc_label", ".line", ".ident", ".addrsig", ".addrsig_sym", ".cg_profile"),
    *(".warning", ".print", ".list", ".nolist", ".title", ".extern", ".amd_amdgpu_isa"),
)
_DEBUG_SECTIONS = (".debug", ".stack_sizes")  # never loaded, so their data is not even read
_OLD_KERNELS = (".amd_kernel_code_t", ".hsa_code_object_version", ".amdgpu_hsa_kernel")


def run_directive(unit: Unit, expander: macros.Expander, line: Line, word: str, end: int) -> None:
    word = word.lower()
    if word in _IGNORED or word.startswith(".cfi_"):
        return
    tokens = Tokens(line, end)
    if word in _DATA:
        if unit.section.name.startswith(_DEBUG_SECTIONS) and "a" not in unit.section.flags:
            return
        _DATA[word](unit, tokens)
    elif word in _OTHERS:
        _OTHERS[word](unit, tokens)
    elif word == ".amdhsa_kernel":
        _kernel(unit, tokens, expander)
    elif word == ".amdgpu_metadata":
        if block := expander.block(line, (), (".end_amdgpu_metadata",)):
            unit.metadata.append(block)
    else:
        raise line.error(f"unknown directive {word}", hint=_hint(word))
    tokens.end()


def run_assignment(unit: Unit, name: str, tokens: Tokens) -> None:
    """What follows `name =`."""
    if name == ".":
        _origin(unit, tokens)
    else:
        unit.assign(name, parse_expression(tokens, unit), tokens.line)
    tokens.end()


def _hint(word: str) -> str | None:
    if word in _OLD_KERNELS:
        return "it belongs to code object version 2; describe the kernel with .amdhsa_kernel"
    if word.startswith(descriptor.PREFIX):
        return "kernel settings go between .amdhsa_kernel and .end_amdhsa_kernel"
    if word == "...":
        return "the listing leaves out zeros here; make it with llvm-objdump -z"
    blocks = (".amdhsa_kernel", ".amdgpu_metadata")
    return nearest(word, [*_DATA, *_OTHERS, *macros.DIRECTIVES, *blocks])


def _each(tokens: Tokens) -> Iterator[None]:
    """Loops once for each item of a list with commas."""
    if tokens.peek():
        yield
        while tokens.accept(","):
            yield


def _integers(size: int, unit: Unit, tokens: Tokens) -> None:
    for _ in _each(tokens):
        if size < 8 and as_float(tokens.peek()):
            raise tokens.error("expected an integer", hint="use .float or .double")
        unit.emit_value(parse_expression(tokens, unit), size, tokens.line)


def _floats(layout: str, unit: Unit, tokens: Tokens) -> None:
    for _ in _each(tokens):
        sign = -1.0 if tokens.accept("-") else 1.0
        tokens.accept("+")
        token = tokens.peek().lower()
        plain = token in ("inf", "infinity", "nan") or (token.isascii() and token.isdigit())
        value = float(token) if plain else as_float(token)
        if value is None:
            raise tokens.expected("a floating-point number")
        if layout == "<f" and not token.startswith("0x"):
            value = _rounded_to_odd(value, token)
        try:
            data = bytearray(struct.pack(layout, value))
        except OverflowError:
            raise tokens.error(f"{token} is too large for a 32-bit float") from None
        if token == "nan":  # LLVM sets every bit of the payload
            data[:] = b"\xff" * (len(data) - 1) + b"\x7f"
        data[-1] |= 0x80 * (sign < 0)
        tokens.take()
        unit.emit(bytes(data), tokens.line)


def _rounded_to_odd(value: float, digits: str) -> float:
    """The double for a decimal number that can be rounded again, to f32, with no second error."""
    if not 0 < value < math.inf or struct.pack("<d", value)[0] & 1:
        return value
    from decimal import Decimal

    exact, near = Decimal(digits), Decimal.from_float(value)
    return value if exact == near else math.nextafter(value, math.inf if exact > near else 0)


def _strings(end: bytes, unit: Unit, tokens: Tokens) -> None:
    for _ in _each(tokens):
        while not end and tokens.peek(1).startswith('"'):
            unit.emit(tokens.string(), tokens.line)
        unit.emit(tokens.string() + end, tokens.line)


def _pattern(unit: Unit, tokens: Tokens, size: int) -> bytes:
    at, value = tokens.index, parse_constant(tokens, unit)
    if not fits(value, 8 * size):
        raise tokens.error(f"{value} does not fit in {8 * size} bits", at)
    return (value % (1 << 8 * size)).to_bytes(size, "little")


def _space(unit: Unit, tokens: Tokens) -> None:
    count = parse_bounded(tokens, unit, "the size", 0, _HUGE)
    unit.emit(_pattern(unit, tokens, 1) if tokens.accept(",") else b"\0", tokens.line, count)


def _fill(unit: Unit, tokens: Tokens) -> None:
    count = parse_bounded(tokens, unit, "the count", 0, _HUGE)
    size = parse_bounded(tokens, unit, "the size", 1, 8) if tokens.accept(",") else 1
    pattern = _pattern(unit, tokens, min(size, 4)) if tokens.accept(",") else b""
    unit.emit(pattern.ljust(size, b"\0"), tokens.line, count)


def _origin(unit: Unit, tokens: Tokens) -> None:
    value = resolve(parse_expression(tokens, unit))
    if isinstance(value, Place) and value.section in (None, unit.section):
        value = value.offset
    if not isinstance(value, int) or value < len(unit.section.data):
        raise tokens.error(".org needs a later offset in this section", 0)
    pattern = _pattern(unit, tokens, 1) if tokens.accept(",") else b"\0"
    unit.emit(pattern, tokens.line, value - len(unit.section.data))


def _align(is_power: bool, size: int, unit: Unit, tokens: Tokens) -> None:
    if is_power:
        alignment = 1 << parse_bounded(tokens, unit, "the power of two", 0, 16)
    else:
        alignment = parse_bounded(tokens, unit, "the alignment", 0, 1 << 16) or 1
    if alignment.bit_count() != 1:
        raise tokens.error(f"the alignment must be a power of two, not {alignment}", 0)
    has_pattern = tokens.accept(",") and tokens.peek() != ","
    pattern = _pattern(unit, tokens, size) if has_pattern else b"\0"
    most = parse_constant(tokens, unit) if tokens.accept(",") else 0
    if "x" in unit.section.flags and not has_pattern:
        pattern = _S_NOP.to_bytes(4, "little")
    if alignment > unit.section.alignment:
        unit.charge(alignment, tokens.line)  # for the gap before the section
        unit.section.alignment = alignment
    gap = -len(unit.section.data) % alignment
    if not 0 < most < gap:
        unit.emit(bytes(gap % len(pattern)) + pattern * (gap // len(pattern)), tokens.line)


def _section(unit: Unit, tokens: Tokens) -> None:
    match = _SECTION.fullmatch(tokens.line.text, tokens.start)
    if match is None:
        raise tokens.error('expected a section: NAME, or NAME, "FLAGS"')
    name = match[1].strip('"')
    flags = _SECTION_FLAGS.get(name.split(".")[1], "") if name.startswith(".") else ""
    words = {"#alloc": "a", "#write": "w", "#execinstr": "x"}
    flags += (match[2] or "") + "".join(f for w, f in words.items() if w in (match[3] or ""))
    unit.switch_to(name, flags)
    if len(unit.sections) > limits.ASSEMBLY_SECTIONS:
        raise tokens.line.error(f"the limit is {limits.ASSEMBLY_SECTIONS} sections")
    while tokens.take():
        pass


def _standard_section(name: str, unit: Unit, _: Tokens) -> None:
    unit.switch_to(f".{name}", _SECTION_FLAGS[name])


def _push_section(unit: Unit, tokens: Tokens) -> None:
    unit.section_stack.append((unit.section, unit.previous))
    _section(unit, tokens)


def _pop_section(unit: Unit, tokens: Tokens) -> None:
    if not unit.section_stack:
        raise tokens.line.error(".popsection has no .pushsection before it")
    unit.section, unit.previous = unit.section_stack.pop()


def _previous_section(unit: Unit, _: Tokens) -> None:
    unit.section, unit.previous = unit.previous, unit.section


def _set(unit: Unit, tokens: Tokens, once: bool = False) -> None:
    name = tokens.name()
    if once and unit.defines(name):
        raise tokens.error(f"'{name}' is already defined", 0)
    if not tokens.accept("="):
        tokens.expect(",")
    run_assignment(unit, name, tokens)


def _mark(attribute: str, value: str, unit: Unit, tokens: Tokens) -> None:
    for _ in _each(tokens):
        setattr(unit.attributes_of(tokens.name()), attribute, value)


def _type(unit: Unit, tokens: Tokens) -> None:
    attributes = unit.attributes_of(tokens.name())
    tokens.accept(",")
    if tokens.peek() in ("@", "%", "#"):
        tokens.take()
    at, kind = tokens.index, tokens.name("@function or @object").lower().removeprefix("stt_")
    if kind not in _SYMBOL_TYPES:
        raise tokens.error("expected @function or @object", at)
    attributes.type = _SYMBOL_TYPES[kind]


def _size(unit: Unit, tokens: Tokens) -> None:
    attributes = unit.attributes_of(tokens.name())
    tokens.expect(",")
    attributes.size = parse_expression(tokens, unit)


def _common(binding: str, unit: Unit, tokens: Tokens) -> None:
    name = tokens.name()
    tokens.expect(",")
    size = parse_bounded(tokens, unit, "the size", 0, _HUGE)
    sections = unit.section, unit.previous
    _standard_section("bss", unit, tokens)
    if tokens.accept(","):
        _align(False, 1, unit, tokens)
    unit.add_label(name, tokens.line)
    unit.emit(b"\0", tokens.line, size)
    unit.section, unit.previous = sections
    attributes = unit.attributes_of(name)
    attributes.binding, attributes.type, attributes.size = binding, "object", size


def _error(_: Unit, tokens: Tokens) -> None:
    message = tokens.string().decode(errors="replace") if tokens.peek() else "the text says .error"
    raise tokens.line.error(message)


def _target(unit: Unit, tokens: Tokens) -> None:
    triple = tokens.string().decode(errors="replace")
    try:
        target = find_target(triple[max(triple.find("gfx"), 0) :].partition("+")[0])
    except UsageError as error:
        raise tokens.error(error.message, 0, error.hint) from None
    if target.name != unit.target.name and (unit.target_is_fixed or unit.statements):
        raise tokens.error(
            f"the text is for {target.name}, but it is being assembled for {unit.target.name}",
            0,
            hint=f"pass arch={target.name!r}, or change this line",
        )
    unit.target, unit.target_is_fixed = target, True


def _code_object_version(unit: Unit, tokens: Tokens) -> None:
    unit.code_object_version = parse_bounded(tokens, unit, "the code object version", 4, 6)


def _kernel(unit: Unit, tokens: Tokens, expander: macros.Expander) -> None:
    name, start = tokens.name("the kernel's name"), tokens.line
    if "a" not in unit.section.flags:
        raise start.error("a kernel descriptor must be in a loaded section, such as .rodata")
    settings: dict[str, tuple[Value, Line]] = {}
    for line, word, end in expander:
        if word.lower() == ".end_amdhsa_kernel":
            break
        if not word.lower().startswith(descriptor.PREFIX):
            raise line.error(f"expected {descriptor.PREFIX}... or .end_amdhsa_kernel")
        setting, rest = word.lower().removeprefix(descriptor.PREFIX), Tokens(line, end)
        if setting in settings:
            raise line.error(f"{word} is given twice")
        settings[setting] = parse_expression(rest, unit), line
        rest.end()
    else:
        raise start.error("this block has no .end_amdhsa_kernel")

    here = unit.section.here
    unit.add_label(f"{name}.kd", start)
    unit.kernels[name] = KernelBlock(here, settings, start)
    attributes = unit.attributes_of(f"{name}.kd")
    attributes.binding, attributes.type, attributes.size = "global", "object", SIZE
    unit.emit(bytes(ENTRY_OFFSET), start)
    unit.emit_value(combine("-", (unit.symbol(name, tokens, 0), here), tokens, 0), 8, start)
    unit.emit(bytes(SIZE - ENTRY_OFFSET - 8), start)


Handler = Callable[[Unit, Tokens], None]


def _by_name(handlers: dict[str, Handler]) -> dict[str, Handler]:
    return {name: handler for names, handler in handlers.items() for name in names.split()}


def _no_leb128(_: Unit, tokens: Tokens) -> None:
    raise tokens.line.error("LEB128 numbers are taken only in debug sections")


_DATA = _by_name(
    {
        ".byte": partial(_integers, 1),
        ".short .hword .2byte .value": partial(_integers, 2),
        ".long .int .4byte": partial(_integers, 4),
        ".quad .8byte": partial(_integers, 8),
        ".float .single": partial(_floats, "<f"),
        ".double": partial(_floats, "<d"),
        ".ascii": partial(_strings, b""),
        ".asciz .string": partial(_strings, b"\0"),
        ".uleb128 .sleb128": _no_leb128,
        ".zero .space .skip": _space,
        ".fill": _fill,
        ".org": _origin,
        ".align .balign": partial(_align, False, 1),
        ".balignw": partial(_align, False, 2),
        ".balignl": partial(_align, False, 4),
        ".p2align": partial(_align, True, 1),
        ".p2alignw": partial(_align, True, 2),
        ".p2alignl": partial(_align, True, 4),
    }
)
_OTHERS = _by_name(
    {
        **{f".{name}": partial(_standard_section, name) for name in _SECTION_FLAGS},
        ".section": _section,
        ".pushsection": _push_section,
        ".popsection": _pop_section,
        ".previous": _previous_section,
        ".set .equ": _set,
        ".equiv": partial(_set, once=True),
        ".globl .global": partial(_mark, "binding", "global"),
        ".weak": partial(_mark, "binding", "weak"),
        ".local": partial(_mark, "binding", "local"),
        ".hidden": partial(_mark, "visibility", "hidden"),
        ".protected": partial(_mark, "visibility", "protected"),
        ".internal": partial(_mark, "visibility", "internal"),
        ".type": _type,
        ".size": _size,
        ".comm": partial(_common, "global"),
        ".lcomm": partial(_common, "local"),
        ".error .err": _error,
        ".amdgcn_target": _target,
        ".amdhsa_code_object_version": _code_object_version,
    }
)
