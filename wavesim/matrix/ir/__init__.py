"""LLVM IR as a subject: its signature, and the two ways to run it as it is written."""
