"""The NumPy backend and its JIT."""
