"""Graphs, operations, tensors, shapes, dtypes and the definitions that ops are made from."""
