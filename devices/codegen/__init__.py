"""Traces: how kernels record one, and the fusion and memory planning that the backends share to compile it."""
