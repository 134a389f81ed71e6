"""Text and files to code: the assembler, clang and the loader."""
