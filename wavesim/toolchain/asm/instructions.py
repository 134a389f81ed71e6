"""Encodes one line: finds the mnemonic's forms and takes the first that holds the operands."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from wavesim.errors import AssemblyError, DecodeError
from wavesim.isa.encoding.constraints import violation
from wavesim.isa.encoding.decode import decode
from wavesim.isa.encoding.encode import Refusal
from wavesim.isa.encoding.forms import PAIRS, Form
from wavesim.isa.encoding.tables import Tables, load_tables
from wavesim.isa.instruction import Instruction, Register
from wavesim.isa.syntax.spelling import modifier_name
from wavesim.isa.targets import Target
from wavesim.support.host_floats import check_host_floats
from wavesim.toolchain.asm.lexer import Tokens, is_name
from wavesim.toolchain.asm.matching import Match, Matcher, Mismatch
from wavesim.toolchain.asm.source import Line
from wavesim.toolchain.asm.suggestions import explain_unknown, full_suffix, split_suffix
from wavesim.toolchain.asm.unit import Unit
from wavesim.toolchain.asm.values import Value

_PREFERENCE = ("_e32", "_e64", "_sdwa", "_dpp", "_e64_dpp")
_LONGEST_CACHED = 300  # characters


@dataclass(frozen=True, slots=True)
class Encoded:
    instruction: Instruction  # with zeros in place of `branch` and `literal`
    next_free: dict[str, int]
    branch: Value | None = None
    literal: Value | None = None
    literal_size: int = 0


class _NeedsSymbols(Exception):
    """The line's meaning depends on the program around it."""


@dataclass(frozen=True)
class _NoSymbols:
    target: Target

    def symbol(self, name: str, tokens: Tokens, at: int) -> Value:
        raise _NeedsSymbols

    def defines(self, name: str) -> bool:
        raise _NeedsSymbols


def encode_line(line: Line, start: int, unit: Unit) -> Encoded:
    """The instruction that starts at an index of a line."""
    if line.built is not None:
        return _as_built(line.built, line, unit)
    tables, text = load_tables(unit.target, unit.wave_size), line.text[start:].rstrip()
    encoded = _encode_alone(text, tables) if len(text) <= _LONGEST_CACHED else None
    encoded = encoded or _encode(Matcher(Tokens(line, start), unit, tables))
    if line.listed and len(line.listed[1]) != len(encoded.instruction.code):
        encoded = _as_listed(Matcher(Tokens(line, start), unit, tables), line.listed[1]) or encoded
    return encoded


def build_instruction(text: str, tables: Tables) -> Instruction:
    """The instruction for one line that uses no symbols."""
    check_host_floats()
    encoded = _encode_alone(text, tables) if len(text) <= _LONGEST_CACHED else None
    if encoded is None:
        line, unit = Line(text), Unit(tables.target.name, tables.wave_size, None)
        encoded = _encode(Matcher(Tokens(line), unit, tables))
        if encoded.branch is not None or encoded.literal is not None:
            raise line.error("an instruction on its own cannot refer to a symbol")
    return encoded.instruction


@lru_cache(maxsize=1 << 14)
def _encode_alone(text: str, tables: Tables) -> Encoded | None:
    """None if the line has to be read in its place, for its symbols or to report an error."""
    try:
        return _encode(Matcher(Tokens(Line(text)), _NoSymbols(tables.target), tables))
    except (_NeedsSymbols, AssemblyError):
        return None


def _as_built(instruction: Instruction, line: Line, unit: Unit) -> Encoded:
    try:
        is_same = decode(instruction.code, 0, unit.target, unit.wave_size) == instruction
    except DecodeError:
        is_same = False
    if not is_same:
        raise line.error(
            f"this instruction was not built for {unit.target.name} in wave{unit.wave_size}",
            hint="give wavesim.builder.Builder and assemble the same arch and wave_size",
        )
    return Encoded(instruction, _next_free(instruction, unit.target))


def _next_free(instruction: Instruction, target: Target) -> dict[str, int]:
    """One past the highest register of each file that an instruction names."""
    ends = {"v": 0, "s": 0, "a": 0}
    partner = instruction.partner.operands if instruction.partner else ()
    for operand in (*instruction.operands, *partner):
        value = operand.value
        if isinstance(value, Register) and (value.file != "s" or value.index < target.sgpr_count):
            ends[value.file] = max(ends[value.file], value.index + value.count)
    return ends


def _as_listed(matcher: Matcher, listed: bytes) -> Encoded | None:
    """A listing's text hides the size of a literal or a pair; to change that would move labels."""
    matcher.listed = listed
    try:
        encoded = _encode(matcher)
    except AssemblyError:
        return None
    return encoded if len(encoded.instruction.code) == len(listed) else None


@lru_cache(maxsize=1 << 12)
def find_forms(word: str, tables: Tables) -> tuple[Form, ...]:
    """The forms that a mnemonic, with or without a suffix, can mean, in the order to try them."""
    name, suffix = split_suffix(word.lower())
    forms = tables.forms(tables.aliases.get(name, name))
    named = (form for form in forms if suffix in ("", form.suffix, full_suffix(form)))
    return tuple(sorted(named, key=lambda form: _PREFERENCE.index(full_suffix(form))))


def _encode(matcher: Matcher) -> Encoded:
    tokens, at = matcher.tokens, matcher.tokens.index
    forms = _forms_written(matcher)
    if forms[0].encoding != "VOPD":
        return _finish(matcher, _match(matcher, forms))
    errors = []
    firsts = [form for form in forms if form.format in PAIRS]  # the shorter format comes first
    if listed := int.from_bytes(matcher.listed, "little"):  # unless a listing has the other
        firsts.sort(key=lambda form: not form.matches(listed))
    for first in firsts:
        tokens.index = at
        try:
            return _finish(matcher, _match_pair(matcher, first))
        except AssemblyError as error:
            errors.append((tokens.index, error))
    if not errors:
        raise tokens.error(f"{tokens.peek()} can only be the second half of a pair", at)
    raise max(reversed(errors), key=lambda each: each[0])[1]  # of the one that got furthest


def _finish(matcher: Matcher, match: Match) -> Encoded:
    tokens, tables = matcher.tokens, matcher.tables
    tokens.end()
    try:
        instruction = decode(bytes(match.encoding), 0, tables.target, tables.wave_size)
    except DecodeError as error:
        raise tokens.error(error.message.partition(": ")[2], 0) from None
    if problem := violation(instruction, tables):
        raise tokens.error(problem, 0)
    next_free, literal = _next_free(instruction, tables.target), match.encoding.literal
    size = literal.size if literal else 0
    return Encoded(instruction, next_free, match.branch, match.literal, size)


def _match_pair(matcher: Matcher, form: Form) -> Match:
    tokens = matcher.tokens
    first = _match(matcher, [form])
    if not tokens.accept("::"):
        raise tokens.expected("'::' and the second half of the pair")
    at, forms = tokens.index, _forms_written(matcher)
    if forms[0].encoding != "VOPD":
        raise tokens.error("expected a v_dual_ operation", at)
    partners = [each for each in forms if each.format == PAIRS[form.format]]
    if not partners:
        raise tokens.error(f"{forms[0].mnemonic} cannot be second to this {form.mnemonic}", at)
    second = _match(matcher, partners)
    try:
        first.encoding.join(second.encoding)
    except Refusal as refusal:
        raise tokens.error(refusal.message, at, refusal.hint) from None
    first.literal = first.literal or second.literal
    return first


def _forms_written(matcher: Matcher) -> Sequence[Form]:
    """The forms that the next word can mean."""
    tokens, tables = matcher.tokens, matcher.tables
    word = tokens.peek()
    if not is_name(word):
        raise tokens.expected("an instruction")
    forms = find_forms(word[:100], tables)
    if not forms:
        message, hint = explain_unknown(word, tables)
        raise tokens.error(message, tokens.index, hint)
    return _with_dpp_as_written(forms, tokens)


def _match(matcher: Matcher, candidates: Sequence[Form]) -> Match:
    """Read what follows the mnemonic into the first form that holds it."""
    tokens, at = matcher.tokens, matcher.tokens.index
    best: Mismatch | None = None
    for form in candidates:
        try:
            return matcher.match(form, at + 1)
        except Mismatch as mismatch:
            if best is None or mismatch.at > best.at or (mismatch.at == best.at and _is_wide(form)):
                best = mismatch
    for form in candidates:  # LLVM lets the text leave out a vcc that the encoding implies
        is_ambiguous = form.format == "VOPC" and form.modifier("src0_sel")  # src1 can be scalar
        if not is_ambiguous and any(slot.syntax == "vcc" for slot in form.slots):
            with suppress(Mismatch):
                return matcher.match(form, at + 1, skip_vcc=True)
    assert best is not None
    raise tokens.error(best.refusal.message, best.at, best.refusal.hint)


def _is_wide(form: Form) -> bool:
    """Whether a form takes whatever the mnemonic's shorter one does, so that its refusal stands."""
    return full_suffix(form).startswith("_e64")


def _with_dpp_as_written(forms: tuple[Form, ...], tokens: Tokens) -> Sequence[Form]:
    if len(forms) == 1:
        return forms
    names = {modifier_name(word.lower()) for word in tokens.items if len(word) > 3}
    if control := next((name for name in ("dpp8", "dpp_ctrl") if name in names), None):
        return [form for form in forms if form.modifier(control)] or forms
    return [form for form in forms if not full_suffix(form).endswith("_dpp")] or forms
