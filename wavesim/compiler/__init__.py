"""An instruction to a graph, and a graph to Python."""
