"""Fourier transforms, and the features of speech."""
