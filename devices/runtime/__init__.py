"""A Session's devices and variables, and the Programs that it has made ready to run."""
