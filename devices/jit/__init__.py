"""The JIT: finds the hot segments of a Program, and traces them for a backend to compile."""
