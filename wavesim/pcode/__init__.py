"""The pseudocode language: grammar, tree, types, and its typed form as a graph of bit vectors."""
