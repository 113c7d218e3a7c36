"""Kernels that make arrays, or move their elements without computing."""
