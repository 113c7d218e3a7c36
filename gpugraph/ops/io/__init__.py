"""Ops that reach outside the graph: files, Python functions, the terminal and other ranks."""
