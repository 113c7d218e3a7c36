"""Traces, and the fusion and memory planning that the backends share to compile them."""
