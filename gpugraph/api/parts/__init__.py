"""The names that each part of the library exports."""
