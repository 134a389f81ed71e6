"""Turns text as people have it into clean lines that know where they came from."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from wavesim import limits
from wavesim.errors import AssemblyError, UsageTypeError
from wavesim.isa.instruction import Instruction
from wavesim.support.files import decode_text

_SHOWN_WIDTH = 200

# Undecodable bytes arrive as surrogates: U+DCA0 and U+DC96 are Windows-1252's hard space and dash.
_LOOKALIKES = str.maketrans(
    dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000, 0xDCA0, 0x0B, 0x0C], " ")
    | dict.fromkeys([*range(0x2010, 0x2015), 0x2212, 0xFE63, 0xFF0D, 0xDC96], "-")
    | dict.fromkeys([0x201C, 0x201D], '"')
    | dict.fromkeys([0x1A, 0xAD, 0x200B, 0x200C, 0x200D, 0x2060, 0xFEFF], "")
)
_COLOUR = re.compile(r"\x1b\[[\d;]*+[mK]")  # from a terminal
_PREPROCESSOR = re.compile(r"\s*+#(?:if|ifdef|ifndef|define|include)\b")
_LINE_END = re.compile("\r\n?|[\n\x85\u2028\u2029]")
_QUOTE_OR_COMMENT = re.compile(r""""(?:[^"\\]|\\.)*+"?|'\\''|'[^']*+'|;|//|/\*""")

_LISTING_TITLE = re.compile(r".*:\s+file format elf\S+\s*$|Disassembly of section \S+:\s*$")
_LISTING_LABEL = re.compile(r"\s*+(?:[0-9a-fA-F]++\s++)?<([^\"]+)>:\s*$")
_LISTING_COMMENT = re.compile(r"//\s*([0-9A-Fa-f]{8,16}):((?:\s+[0-9A-Fa-f]{8}\b)+)")
_LISTING_PREFIX = re.compile(
    r"\s*+[0-9a-fA-F]++:(?:(?:\s++[0-9a-fA-F]{8})++|(?:\s++[0-9a-fA-F]{2}\b){4,})\s"
)


@dataclass(slots=True)
class Line:
    text: str  # without its comment
    number: int | None = None
    filename: str | None = None
    caller: Line | None = None  # the macro call that produced it
    listed: tuple[int, bytes] | None = None  # the address and encoding that a listing gives
    built: Instruction | None = None  # what the builder made, in place of text

    def rewritten(self, text: str, caller: Line | None) -> Line:
        return Line(text, self.number, self.filename, caller or self.caller, built=self.built)

    def error(self, message: str, at: int | None = None, hint: str | None = None) -> AssemblyError:
        """An error at an index of the text; by default, where the text starts."""
        if at is None:
            at = len(self.text) - len(self.text.lstrip())
        if self.caller is not None:
            message += f" (in a macro called on line {self.caller.number})"
        text = self.text.rstrip()
        if len(text) > _SHOWN_WIDTH:
            text = text[: max(_SHOWN_WIDTH, at + 20)]
        return AssemblyError(
            _printable(message if len(message) < 400 else message[:400] + "..."),
            filename=self.filename,
            line=self.number,
            column=at + 1,
            text=_printable(text),
            hint=hint,
        )


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() or char == "\t" else "?" for char in text)


def read_lines(source: str | bytes, filename: str | None = None) -> list[Line]:
    """The lines that hold anything but comments."""
    lines = []
    open_comment: Line | None = None
    for number, text in enumerate(_LINE_END.split(_decode(source, filename)), 1):
        line = Line(text, number, filename)
        if open_comment is not None:
            end = text.find("*/")
            if end < 0:
                continue
            line.text = " " * (end + 2) + text[end + 2 :]
        open_comment = line if _strip_comments(line) else None
        if ":" in line.text:
            _strip_listing(line)
        if line.text and not line.text.isspace():
            lines.append(line)
    if open_comment is not None:
        raise open_comment.error("this /* comment has no */", len(open_comment.text))
    _restore_zeros(lines)
    return lines


def list_lines(items: list[Instruction | str]) -> list[Line]:
    """The lines of a list of built instructions and text, numbered by their place in it."""
    lines = []
    for number, item in enumerate(items, 1):
        if isinstance(item, Instruction):
            lines.append(Line(item.mnemonic, number, built=item))
        elif isinstance(item, str):
            lines += [replace(line, number=number) for line in read_lines(item)]
        else:
            raise UsageTypeError(
                f"item {number} of the program is {item!r:.80}, not an instruction or text",
                hint="a program is one flat list, and v_dual_ operations are paired with dual()",
            )
    return lines


def _restore_zeros(lines: list[Line]) -> None:
    """llvm-objdump prints a run of zeros as `...`, and the addresses around it give its length."""
    end, gap = None, None
    for line in lines:
        if line.listed is not None:
            address, code = line.listed
            if gap is not None and end is not None and address >= end:
                gap.text = f".zero {address - end}"
            end, gap = address + len(code), None
        elif end is not None and line.text.strip() == "...":
            line.text, gap = ".zero 0", line


def _decode(source: str | bytes, filename: str | None) -> str:
    if not isinstance(source, str | bytes | bytearray):
        raise UsageTypeError(f"assembly must be text, not {type(source).__name__}")
    if len(source) > limits.ASSEMBLY_BYTES:
        raise AssemblyError(f"the text is longer than the limit of {limits.ASSEMBLY_BYTES} bytes")
    try:  # surrogates keep the bytes of strings in any 8-bit encoding
        text = source if isinstance(source, str) else decode_text(source, "surrogateescape")
    except UnicodeDecodeError as error:
        raise AssemblyError(f"its UTF-16 is damaged: {error.reason}", filename=filename) from None
    if "\0" in text:
        raise AssemblyError(
            f"{filename or 'the text'} holds NUL bytes, so it is not assembly text",
            filename=filename,
            hint="if it is UTF-16 or UTF-32, save it as UTF-8",
        )
    return _COLOUR.sub("", text)


def _strip_comments(line: Line) -> bool:
    """Drop comments and replace look-alikes outside strings. True if a /* comment stays open."""
    text, pieces, start, is_open = line.text, [], 0, False
    if text.lstrip(" \t\ufeff\xa0").startswith("#"):
        if _PREPROCESSOR.match(text):  # as a comment, #if 0 would let its lines through
            raise line.error("this line is for the C preprocessor", hint="run clang -E on the file")
        line.text = ""
        return False
    while match := _QUOTE_OR_COMMENT.search(text, start):
        pieces.append(text[start : match.start()].translate(_LOOKALIKES))
        start = match.end()
        if match[0][0] in "\"'":
            pieces.append(match[0])
        elif match[0] == "/*" and (end := text.find("*/", start)) >= 0:
            start = end + 2
            pieces.append(" " * (start - match.start()))
        else:
            is_open = match[0] == "/*"
            if listed := _LISTING_COMMENT.match(text, match.start()):
                words = (int(word, 16).to_bytes(4, "little") for word in listed[2].split())
                line.listed = int(listed[1], 16), b"".join(words)
            break
    else:
        pieces.append(text[start:].translate(_LOOKALIKES))
    line.text = "".join(pieces)
    return is_open


def _strip_listing(line: Line) -> None:
    """Rewrite what llvm-objdump prints around instructions."""
    text = line.text
    if ">:" in text and (match := _LISTING_LABEL.match(text)):
        line.text = f'"{match[1]}":'
    elif ("file format" in text or "Disassembly" in text) and _LISTING_TITLE.match(text):
        line.text = ""
    elif match := _LISTING_PREFIX.match(text):
        line.text = " " * match.end() + text[match.end() :]
