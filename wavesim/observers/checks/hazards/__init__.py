"""Finds instructions that follow another too soon. `cdna` and `rdna` have the tables."""
