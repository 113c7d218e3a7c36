"""The rarer kernels of networks, which load on first use."""
