"""What an instruction is: targets, encodings and semantics."""
