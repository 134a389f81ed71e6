"""What watches a run from outside the machine, and changes no result."""
