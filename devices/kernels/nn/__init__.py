"""The kernels of neural networks."""
