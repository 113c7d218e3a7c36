"""The NumPy backend and its compiled tier."""
