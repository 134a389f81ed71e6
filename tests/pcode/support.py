"""Runs pseudocode of the tests' own in place of an instruction's."""

import textwrap

import wavesim
from wavesim.isa.semantics import Semantics, built_in
from wavesim.pcode.library import Library


def semantics_with(body, mnemonic="v_add3_u32", extra=""):
    library = Library(built_in().library)
    text = f"op {mnemonic} evidence: manual\n" + textwrap.indent(
        textwrap.dedent(body).strip(), "  "
    )
    library.read(f"{text}\n{textwrap.dedent(extra)}", "test.pcode")
    return Semantics(library)


def run_body(body, a=0, b=0, c=0, extra=""):
    """D0 in each of 32 lanes, from three 32-bit sources."""
    wave = wavesim.Wave(semantics=semantics_with(body, extra=extra))
    wave.v[1].b32, wave.v[2].b32, wave.v[3].b32 = a, b, c
    wave.run("v_add3_u32 v0, v1, v2, v3")
    return wave.v[0].u32.tolist()
