"""Kernels on sparse tensors, each given as its indices, its values and its dense shape."""
