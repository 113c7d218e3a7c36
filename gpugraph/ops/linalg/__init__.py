"""Matmuls, solvers and decompositions."""
