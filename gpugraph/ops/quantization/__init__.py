"""Quantized numbers, and their simulation in floats."""
