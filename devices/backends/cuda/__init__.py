"""The CuPy backend and its JIT. Only `probing` may be imported where there is no CuPy."""
