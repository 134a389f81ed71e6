"""Small manuals in AMD's layout, with text of our own."""

import os
import zlib
from pathlib import Path

import pytest

FONTS = {"heading": "Times-Bold", "prose": "Times-Roman", "code": "Courier"}
TITLE = '"RDNA3" Instruction Set Architecture'
CHAPTER = ("heading", "Chapter 9. Instructions")


def real_manual(name):
    path = Path(os.environ.get("WAVESIM_MANUALS", ""), name)
    if "WAVESIM_MANUALS" not in os.environ or not path.exists():
        pytest.skip(f"needs {name} in the folder that WAVESIM_MANUALS names")
    return path


def code(text):
    return [("code", row) for row in text.strip().splitlines()]


def make_pdf(pages, title=TITLE, pack=zlib.compress, fonts="", more=()):
    """Each page is a list of (kind, text), and gets a running head and foot.

    `fonts` and `more` objects, which follow the pages', are added as they stand.
    """
    fonts += "".join(
        f"/{kind} << /Type /Font /Subtype /Type1 /BaseFont /{name} /Encoding /WinAnsiEncoding >> "
        for kind, name in FONTS.items()
    )
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 612 792] "
        f"/Resources << /Font << {fonts} >> >> >>",
        f"<< /Title <{title.encode().hex()}> >>",
    ]
    for n, lines in enumerate(pages):
        placed = [("prose", "A running head", 770), ("prose", f"{n + 1} of {len(pages)}", 15)]
        placed += [(kind, text, 730 - 12 * row) for row, (kind, text) in enumerate(lines)]
        stream = "\n".join(
            f"BT /{kind} 9 Tf 58 {y} Td <{text.encode().hex()}> Tj ET" for kind, text, y in placed
        )
        objects.append(f"<< /Type /Page /Parent 2 0 R /Contents {5 + 2 * n} 0 R >>")
        stream = pack(stream.encode()).decode("latin-1")
        head = f"<< /Length {len(stream)} /Filter /FlateDecode >>"
        objects.append(f"{head}\nstream\n{stream}\nendstream")
    objects += more
    text, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R /Info 3 0 R >>\n"
    return f"{text}{table}{trailer}startxref\n{len(text)}\n%%EOF\n".encode("latin-1")


def make_markdown(definitions, title=TITLE):
    """`definitions` maps mnemonics to the Markdown under their headings, or to bare pseudocode."""
    text = f"# {title}\n\n# <span id='page-1-0'></span>**{CHAPTER[1]}**\n\n"
    for opcode, (mnemonic, body) in enumerate(definitions.items()):
        escaped = mnemonic.upper().replace("_", "\\_")
        body = body if "`" in body else f"```text\n{body}\n```"
        text += f"#### **{escaped} {opcode}**\n\nSome prose.\n\n{body}\n\n"
    return text
