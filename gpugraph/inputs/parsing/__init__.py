"""Tensors from Example messages, CSV and raw bytes."""
