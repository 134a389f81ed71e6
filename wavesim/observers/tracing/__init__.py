"""The history of chosen waves."""
