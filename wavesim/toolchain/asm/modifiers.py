"""Reads modifiers and symbolic operands, by handing their text to the ISA's spelling rules."""

from __future__ import annotations

from typing import NamedTuple

from wavesim.errors import AssemblyError
from wavesim.isa.encoding.encode import Refusal
from wavesim.isa.encoding.forms import Form, Modifier, Slot
from wavesim.isa.encoding.tables import Tables
from wavesim.isa.syntax.immediates import read_immediate
from wavesim.isa.syntax.spelling import modifier_name, read_modifier, split_format
from wavesim.toolchain.asm.expressions import Scope, parse_constant
from wavesim.toolchain.asm.lexer import Tokens, is_name, nearest
from wavesim.toolchain.asm.source import Line

SPLIT_FORMAT = ("dfmt", "nfmt")
_LISTS = ("waitcnt", "depctr", "delay_alu")  # run to the end of the line, commas and all
_PLAIN = ("number", "hex", "signed", "unsigned", "optional", "list", "dpp8", "dpp_ctrl", "omod")
_LOWER_CASE = ("attr", "target", "interp_slot")
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")


class Item(NamedTuple):
    """A modifier as it is written: the token of its key, and the token after its argument."""

    at: int
    end: int


class ModifierReader:
    def __init__(self, tokens: Tokens, scope: Scope, tables: Tables) -> None:
        self.tokens, self.scope, self.tables = tokens, scope, tables

    def is_next(self, form: Form) -> bool:
        """Whether a modifier comes next, rather than an operand such as a symbol named offset."""
        key = self.tokens.peek()
        if self.tokens.peek(1) == ":":
            return True
        modifier = form.modifier(modifier_name(key.lower()))
        if modifier is None:
            return False
        is_policy = modifier.syntax == "flag" and form.format == "SMEM"  # soffset is optional there
        return is_policy or not self.scope.defines(key)

    def take(self, items: dict[str, Item]) -> None:
        """Add the next modifier to a line's."""
        tokens = self.tokens
        at, key = tokens.index, tokens.peek().lower()
        if not is_name(key):
            raise Refusal("too many operands") if key.isascii() else tokens.expected("a modifier")
        if key in items:
            raise Refusal(f"{key} is given twice")
        tokens.take()
        if tokens.accept(":"):
            self._skip_value()
        items[key] = Item(at, tokens.index)
        tokens.accept(",")

    def value(self, form: Form, key: str, items: dict[str, Item]) -> tuple[Modifier, int]:
        modifier = form.modifier("format" if key in SPLIT_FORMAT else modifier_name(key))
        if modifier is None or (modifier.syntax != "flag" and key == "no" + modifier.name):
            hint = nearest(key, [each.name for each in form.modifiers])
            raise Refusal(f"{form.mnemonic}{form.suffix} cannot have {key}", hint)
        arguments = {
            name: self._argument(items[name], modifier.syntax)
            for name in (key, "scope", *SPLIT_FORMAT)
            if name in items
        }
        try:
            if key not in SPLIT_FORMAT:
                return modifier, read_modifier(
                    modifier, key, arguments, self.tables, self._evaluate
                )
            dfmt = self._evaluate(arguments.get("dfmt", "1") or "")
            nfmt = self._evaluate(arguments.get("nfmt", "0") or "")
            return modifier, split_format(dfmt, nfmt, self.tables)
        except ValueError as error:
            raise Refusal(str(error)) from None

    def denies_other_form(self, form: Form, key: str, items: dict[str, Item]) -> bool:
        """Whether an item such as noglc, fi:0 or cbsz:0 turns off what selects another form."""
        name = modifier_name(key)
        if form.modifier(name) is not None or (key != name and name in items):
            return False
        for sibling in self.tables.forms(form.mnemonic):
            modifier = sibling.modifier(name)
            is_alike = (sibling.suffix, sibling.size) == (form.suffix, form.size)
            if is_alike and modifier and modifier.field.mask & sibling.mask:
                return self.value(sibling, key, items)[1] == 0
        return False

    def immediate(self, slot: Slot) -> int:
        tokens, start = self.tokens, self.tokens.index
        if slot.syntax in _LISTS:
            while tokens.take():
                pass
        else:
            self._skip_value()
        text = self._text(start, tokens.index, slot.syntax)
        try:
            return read_immediate(slot, text, self.tables, self._evaluate)
        except ValueError as error:
            raise Refusal(str(error)) from None

    def _skip_value(self) -> None:
        """A value ends at a comma, or where a word follows it with no operator between."""
        tokens, depth, complete = self.tokens, 0, False
        while token := tokens.peek():
            is_word = token[-1].isalnum() or len(token) > 2 or is_name(token)
            if depth <= 0 and (token in (",", "::") or (complete and is_word)):
                break
            depth += (token in _OPENERS) - (token in _CLOSERS)
            complete = is_word or token in _CLOSERS
            tokens.take()

    def _argument(self, item: Item, syntax: str) -> str | None:
        return None if item.end == item.at + 1 else self._text(item.at + 2, item.end, syntax)

    def _text(self, start: int, end: int, syntax: str) -> str:
        """The text of some tokens, with names other than the user's in the case that LLVM wants."""
        words = list(self.tokens.items[start : end + 1])
        if syntax not in _PLAIN:
            for index, word in enumerate(words[:-1]):
                is_lower = syntax in _LOWER_CASE or words[index + 1] in ("(", ":")
                folded = word.lower() if is_lower else word.upper()
                is_symbolic = is_name(word) or syntax == "dim"
                if folded != word and is_symbolic and not self.scope.defines(word):
                    words[index] = folded
        return " ".join(words[:-1])

    def _evaluate(self, text: str) -> int:
        tokens = Tokens(Line(text))
        try:
            value = parse_constant(tokens, self.scope)
            tokens.end()
        except AssemblyError as error:
            raise Refusal(
                error.message.replace("the line ends", "there is none"), error.hint
            ) from None
        return value
