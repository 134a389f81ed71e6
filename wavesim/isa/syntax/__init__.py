"""Instructions as text, in LLVM's syntax."""
