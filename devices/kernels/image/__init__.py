"""Kernels on images and boxes."""
