"""Updates to variables."""
