"""Random tensors and samplers."""
