"""Reads AMD's instruction set manuals, on the user's machine, as a source of definitions."""
