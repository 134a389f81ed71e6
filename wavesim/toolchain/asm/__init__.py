"""The assembler: text in LLVM's syntax to programs and code objects."""
