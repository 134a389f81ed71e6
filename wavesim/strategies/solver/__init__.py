"""Proofs of rules: the graph that the emulator runs, written for the SMT solver Z3.

`claims` lowers a rule to one node that is set where it is wrong, `reader` writes nodes as terms,
`questions` asks the solver whether that node can be set, and `prover` runs what it answers.
"""
