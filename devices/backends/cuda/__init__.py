"""The CuPy backend and its compiled tier. Only `probing` may be imported where there is no CuPy."""
