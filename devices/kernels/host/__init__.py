"""NumPy as the kernels' namespace `xp`."""
